"""How well a score ranks, and how its inputs have moved."""

import polars as pl

from liftkit import plot
from liftkit.analyses.content import Content, Figure, result
from liftkit.analyses.formats import Style, percent
from liftkit.metrics.drift import has_shifted
from liftkit.models.base import Model
from liftkit.phrases import listed
from liftkit.stats.intervals import effective_trials

TOP_DEPTHS = [0.1, 0.2]


def ranking(top: pl.DataFrame) -> Content:
    """`top` is the gains table at `TOP_DEPTHS`."""
    tenth, fifth, whole = top.rows(named=True)
    are_chances = whole["score_min"] >= 0 and tenth["score_max"] <= 1
    finding = (
        f"The top 20% of customers hold {percent(fifth['capture'])} of responders. The top 10% respond at "
        f"{percent(tenth['rate'])}, {tenth['lift']:.1f} times the average of {percent(whole['cum_rate'])}."
    )
    figures = [
        Figure("top_lift", "Lift of the top 10%", tenth["lift"], Style.RATIO),
        Figure("capture", "Top 20% hold", fifth["capture"], Style.SHARE),
        Figure("rate", "Response rate", whole["cum_rate"], Style.SHARE),
        Figure("n", "Customers", whole["cum_n"], Style.COUNT),
    ]
    expected = float((top["mean_score"] * top["n"]).sum()) if are_chances else None
    measures = {
        "n": whole["cum_n"],
        "events": whole["cum_events"],
        "expected": expected,
        "top_lift": tenth["lift"],
        "top_trials": effective_trials(tenth["capture"], tenth["lift_high"] * tenth["depth"], whole["cum_events"]),
        "rate_trials": effective_trials(whole["cum_rate"], whole["cum_rate_high"], whole["cum_n"]),
    }
    return Content([finding], figures, measures=measures)


def gains(table: pl.DataFrame, suffix: str = "") -> Content:
    shown = ("depth", "n", "events", "rate", "lift", "cum_lift", "capture", "value", "value_capture")
    return Content(
        charts=[plot.gains(table), plot.lift(table)],
        results=[result("Response by depth", table, "bin", *shown, suffix=suffix)],
    )


def metrics(table: pl.DataFrame, suffix: str = "") -> Content:
    shown = ("score", "n", "events", "auc", "brier", "calibration_slope", "threshold", "precision", "recall")
    return Content(results=[result("Metrics", table, "score", *shown[table["score"].n_unique() == 1 :], suffix=suffix)])


def discrimination(overall: pl.DataFrame, measures: dict[str, float | str | None]) -> Content:
    """From one row of `evaluate`, and the measures of its `ranking`."""
    row, expected, events = overall.row(0, named=True), measures["expected"], measures["events"]
    finding = f"A responder outscores a non-responder {percent(row['auc'])} of the time (AUC {row['auc']:.3f})."
    if isinstance(expected, float) and isinstance(events, float):
        finding += f" The scores expected {expected:,.0f} responders, and there were {events:,.0f}."
    return Content([finding], [Figure("auc", "AUC", row["auc"], Style.SCORE)])


def curves(table: pl.DataFrame, threshold: float | None = None) -> Content:
    return Content(charts=[plot.roc(table), plot.precision_recall(table), plot.scores(table, threshold)])


def terms(model: Model, suffix: str = "") -> Content:
    table = model.terms
    if table.is_empty():
        return Content()
    charts = [plot.odds_ratios(model)] if table.height > 1 else []
    return Content(
        charts=charts, results=[result("Terms", table, "term", "term", "odds_ratio", "p_value", suffix=suffix)]
    )


def drift(table: pl.DataFrame, suffix: str = "") -> Content:
    by_size = table.sort("psi", descending=True, maintain_order=True)
    real, moved = by_size.filter(has_shifted(by_size, 0)), by_size.filter(has_shifted(by_size))["column"]
    finding = "No column has shifted much from the reference."
    if len(moved):
        finding = f"{listed(moved)} {'has' if len(moved) == 1 else 'have'} shifted from the reference."
    worst = real.row(0, named=True) if real.height else {"psi": 0.0, "column": None}
    shown = ("column", "psi", "p_value", "null_rate_reference", "null_rate_current", "unseen_rate")
    return Content(
        [finding],
        [Figure("psi", "Largest drift (PSI)", max(table["psi"], default=None), Style.SCORE)],
        [plot.drift(table)],
        [result("Drift", table, "column", *shown, suffix=suffix)],
        measures={"psi": worst["psi"], "drifted": worst["column"]},
    )
