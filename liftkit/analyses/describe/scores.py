"""Pages about scores: how well they rank, where to cut them, and how their inputs have moved."""

from dataclasses import replace

import polars as pl

from liftkit import plot
from liftkit.analyses.base import Call
from liftkit.analyses.content import Content, Figure, result
from liftkit.analyses.describe.sentences import group_prefixes
from liftkit.analyses.run import MODEL_AMOUNT, arguments_for
from liftkit.columns.names import as_names
from liftkit.display import layouts
from liftkit.display.numbers import Style, percent
from liftkit.metrics.curve import curve
from liftkit.metrics.drift import has_shifted
from liftkit.metrics.evaluate import evaluate
from liftkit.metrics.gains import gains
from liftkit.phrases import listed
from liftkit.plot.theme import Chart
from liftkit.stats.intervals import effective_trials

TOP_DEPTHS = [0.1, 0.2]


def describe_gains(call: Call) -> Content:
    return _top_of_first_score(call) + gains_content(call.result)


def describe_metrics(call: Call) -> Content:
    """The table has every score and group. The sentences and charts are of the first score, over all rows."""
    first = arguments_for(evaluate, call.arguments, "by")
    first["score"] = as_names(first["score"])[0]
    overall = call.result if call.result.height == 1 else evaluate(call.data, **first)
    top, auc = _top_of_first_score(call), overall["auc"][0]
    expected, events = top.measures["expected"], top.measures["events"]
    finding = f"A responder outscores a non-responder {percent(auc)} of the time (AUC {auc:.3f})."
    charts = _curves(curve(call.data, **arguments_for(curve, first)), overall["threshold"][0])
    if expected is not None:
        finding += f" The scores expected {expected:,.0f} responders, and there were {events:,.0f}."
        charts.append(plot.calibration(gains(call.data, **arguments_for(gains, first))))
    own = Content([finding], [Figure("auc", "AUC", auc, Style.SCORE)], [*charts, plot.confusion(overall)])
    return own + replace(top, findings=[]) + metrics_content(call.result)


def describe_curve(call: Call) -> Content:
    """The table has a row for each distinct score, so it goes to the files and stays off the page."""
    return Content(charts=_curves(call.result), results=[replace(result(layouts.CURVE, call.result), columns=[])])


def describe_threshold(call: Call) -> Content:
    table = call.result
    findings = [
        f"{where}No threshold meets the rule."
        if row["threshold"] is None or row["precision"] is None
        else f"{where}A threshold of {row['threshold']:.4g} flags {percent(row['depth'])} of customers and finds "
        f"{percent(row['recall'])} of responders. Of those flagged, {percent(row['precision'])} respond."
        for where, row in group_prefixes(table, "rule")
    ]
    content = Content(findings, results=[result(layouts.THRESHOLD, table)])
    if table.height == 1 and table["threshold"][0] is not None:
        content.figures.append(Figure("threshold", "Best threshold", table["threshold"][0], Style.SCORE))
        content.charts.append(plot.confusion(table))
    return content


def describe_comparison(call: Call) -> Content:
    findings = []
    for where, row in group_prefixes(call.result, "first"):
        if row["auc_difference"] == 0:
            findings.append(f"{where}{row['first']!r} and {row['second']!r} have the same AUC, {row['auc_first']:.3f}.")
        elif row["auc_difference"] is not None:
            sides = [(row["auc_first"], row["first"]), (row["auc_second"], row["second"])]
            (low, worse), (high, better) = sorted(sides)
            is_clear = row["p_adjusted"] is not None and row["p_adjusted"] < 1 - call.arguments.get("level", 0.95)
            verb = "ranks better than" if is_clear else "does not rank clearly better than"
            findings.append(f"{where}{better!r} {verb} {worse!r}: its AUC of {high:.3f} is higher by {high - low:.2g}.")
    return Content(findings, results=[result(layouts.COMPARISON, call.result)])


def describe_confusion(call: Call) -> Content:
    found = call.result
    return Content(
        [f"The predicted class is right for {percent(found.accuracy)} of customers."],
        [Figure("accuracy", "Accuracy", found.accuracy, Style.SHARE)],
        [plot.confusion(found)],
        [
            replace(result(layouts.PLAIN, found.matrix), columns=[]),  # the chart shows it
            result(layouts.CLASSES, found.classes, "classes"),
            result(layouts.AVERAGES, found.averages, "averages"),
        ],
    )


def describe_drift(call: Call) -> Content:
    return drift_content(call.result)


def _top_of_first_score(call: Call) -> Content:
    arguments = arguments_for(gains, call.arguments, "by", "bins", "value", "level")
    arguments["score"] = as_names(arguments["score"])[0]
    content = top_content(gains(call.data, bins=TOP_DEPTHS, **arguments))
    if arguments["score"] == MODEL_AMOUNT:  # small amounts may all lie between 0 and 1
        content.measures["expected"] = None
    return content


def top_content(top: pl.DataFrame) -> Content:
    """What the top tenth and fifth hold. `top` is a gains table cut at `TOP_DEPTHS`."""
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


def gains_content(table: pl.DataFrame) -> Content:
    return Content(charts=[plot.gains(table), plot.lift(table)], results=[result(layouts.GAINS, table)])


def metrics_content(table: pl.DataFrame, suffix: str = "") -> Content:
    """The score's name is shown only if there are several."""
    metrics, has_one_score = result(layouts.METRICS, table, suffix), table["score"].n_unique() == 1
    shown = [name for name in metrics.columns if not (name == "score" and has_one_score)]
    return Content(results=[replace(metrics, columns=shown)])


def _curves(table: pl.DataFrame, threshold: float | None = None) -> list[Chart]:
    return [plot.roc(table), plot.precision_recall(table), plot.scores(table, threshold)]


def drift_content(table: pl.DataFrame, suffix: str = "") -> Content:
    by_size = table.sort("psi", descending=True, maintain_order=True)
    real, moved = by_size.filter(has_shifted(by_size, 0)), by_size.filter(has_shifted(by_size))["column"]
    finding = "No column has shifted much from the reference."
    if len(moved):
        finding = f"{listed(moved)} {'has' if len(moved) == 1 else 'have'} shifted from the reference."
    worst = real.row(0, named=True) if real.height else {"psi": 0.0, "column": None}
    return Content(
        [finding],
        [Figure("psi", "Largest drift (PSI)", max(table["psi"], default=None), Style.SCORE)],
        [plot.drift(table)],
        [result(layouts.DRIFT, table, suffix)],
        measures={"psi": worst["psi"], "drifted": worst["column"]},
    )
