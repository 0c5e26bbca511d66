"""Charts of metrics: gains, lift, ROC, precision-recall, calibration, scores, confusion, drift, a report's trend."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.metrics.drift import REAL_SHIFT, has_shifted
from liftkit.phrases import printable
from liftkit.plot.base import (
    DEPTH_TITLE,
    MOST_ROWS,
    chart,
    check_table,
    count_shown,
    label_axis,
    labels,
    percent_axis,
    reference_line,
    row_colour,
    rule_at,
    thin,
    with_series,
)
from liftkit.plot.theme import BLUE, GREY, INK, ORANGE, PALETTE, ROW, Chart, apply_theme
from liftkit.validation import check_amount, is_number

_POINTS = 300  # along each axis of a curve
_MOST_BARS, _MOST_CLASSES = 25, 12
_SCORE_BINS = 30


def _curves(table: pl.DataFrame, x: str, y: str, *, from_origin: bool) -> tuple[pl.DataFrame, dict[str, object], str]:
    """Like `with_series`, but with the columns `x`, `y` and `step`, and only the points that visibly move a curve."""
    rows, colour, left_out = with_series(table, "bin" if "bin" in table.columns else "threshold")
    along = (pl.col("depth") * _POINTS).floor() + (pl.col("capture").fill_null(0) * _POINTS).floor()
    is_kept = (along != along.shift(1)) | (along != along.shift(-1))
    rows = rows.filter(is_kept.fill_null(True)).select("series", x=x, y=y)
    if from_origin:
        rows = pl.concat([rows.select(pl.col("series").unique(maintain_order=True), x=0.0, y=0.0), rows])
    return rows.with_row_index("step"), colour, left_out


def _unit_square(rows: pl.DataFrame, colour: dict[str, object], x_title: str, y_title: str) -> Chart:
    x, y = percent_axis(alt.X, "x", x_title, domain=[0, 1]), percent_axis(alt.Y, "y", y_title, domain=[0, 1])
    return chart(rows).mark_line().encode(x=x, y=y, order="step:Q", **colour)


def _diagonal() -> list[Chart]:
    return reference_line([(0, 0), (1, 1)], "Random", (0.6, 0.6))


def gains(table: pl.DataFrame) -> Chart:
    """Cumulative gains, between a random list and a perfect one. From `gains` or `curve`."""
    check_table(table, "lk.gains or lk.curve", "depth", "capture", "cum_n")
    rows, colour, left_out = _curves(table, "depth", "capture", from_origin=True)
    layers = [_unit_square(rows, colour, DEPTH_TITLE, "Share of responders"), *_diagonal()]
    ends = table.filter(pl.col("depth") > 1 - 1e-9)
    if ends.height == 1:  # several groups would each need a perfect line of their own
        rate = ends["cum_rate" if "cum_rate" in ends.columns else "precision"][0]
        layers += reference_line([(0, 0), (rate, 1), (1, 1)], "Perfect", (min(rate, 0.8), 1))
    return apply_theme(layers, "Cumulative gains", "Responders reached by contacting down to each depth", left_out)


def lift(table: pl.DataFrame) -> Chart:
    """Each bin's lift, with its interval. From `gains`."""
    rows, colour, left_out = with_series(check_table(table, "lk.gains", "bin", "lift", "lift_low", "lift_high"), "bin")
    rows, y = rows.select("series", "bin", "lift", "lift_low", "lift_high"), alt.Y("lift:Q", title="Lift")
    x_title = "Bin, best scores first"
    if colour or rows.height > _MOST_BARS:
        x = alt.X("bin:Q", title=x_title).scale(nice=False, zero=False).axis(tickMinStep=1, format="d")
        base = chart(thin(rows)).encode(x=x, **colour)
        estimate = base.mark_line()
        interval = base.mark_area(opacity=0.15).encode(y=alt.Y("lift_low:Q", stack=None), y2="lift_high:Q")
    else:
        base = chart(rows).encode(x=alt.X("bin:O", title=x_title, axis=alt.Axis(labelAngle=0, labelOverlap=True)))
        estimate = base.mark_bar(opacity=0.85)
        interval = base.mark_rule(color=INK, strokeWidth=1.3).encode(y="lift_low:Q", y2="lift_high:Q")
    layers = [estimate.encode(y=y), interval, rule_at("y", 1)]
    return apply_theme(layers, "Lift by bin", "Response against the average (1), with its interval", left_out)


def roc(table: pl.DataFrame) -> Chart:
    """The ROC curve. From `curve`."""
    check_table(table, "lk.curve", "fpr", "recall", "depth", "capture")
    rows, colour, left_out = _curves(table, "fpr", "recall", from_origin=True)
    line = _unit_square(rows, colour, "Non-responders flagged (false-positive rate)", "Responders flagged (recall)")
    return apply_theme([line, *_diagonal()], "ROC curve", "Better toward the top left", left_out)


def precision_recall(table: pl.DataFrame) -> Chart:
    """Precision against recall. From `curve`."""
    check_table(table, "lk.curve", "precision", "recall", "depth", "capture")
    rows, colour, left_out = _curves(table, "recall", "precision", from_origin=False)
    rows = rows.filter(pl.col("x") > 0.002)  # the precision of the first few rows is noise
    layers = [_unit_square(rows, colour, "Responders flagged (recall)", "Flagged who respond (precision)")]
    if not colour:
        rate = table["precision"][-1]
        layers += reference_line([(0, rate), (1, rate)], "Random", (0, rate), dy=-8)
    return apply_theme(layers, "Precision and recall", "Better toward the top right", left_out)


def calibration(table: pl.DataFrame) -> Chart:
    """Each bin's response against its mean score. From `gains`."""
    check_table(table, "lk.gains", "mean_score", "rate", "rate_low", "rate_high")
    rows, colour, left_out = with_series(table, "bin")
    rows = thin(rows).select("series", "rate_low", "rate_high", x="mean_score", y="rate")
    top = min(float(np.nanmax(rows.select("x", "rate_high").to_numpy())) * 1.05, 1)
    base = chart(rows).encode(x=percent_axis(alt.X, "x", "Predicted", zero=True), **colour)
    layers = [
        base.mark_point(filled=True, size=45, opacity=1).encode(y=percent_axis(alt.Y, "y", "Observed")),
        base.mark_rule(**{} if colour else {"color": BLUE}).encode(y="rate_low:Q", y2="rate_high:Q"),
        *reference_line([(0, 0), (top, top)], "As predicted", (top, top), align="right", dx=-14, dy=0),
    ]
    return apply_theme(layers, "Calibration", "Each bin's response rate, with its interval", left_out)


def scores(table: pl.DataFrame, threshold: float | None = 0.5) -> Chart:
    """How each class's scores are spread, and the threshold. From `curve`; groups are pooled."""
    if threshold is not None and not is_number(threshold):
        raise DataError(Option("threshold"), f" must be a number, or None for no line; got {threshold!r}.")
    check_table(table, "lk.curve", "threshold", "tp", "fp")
    values, starts = table["threshold"].to_numpy(), np.append(True, table["depth"].to_numpy()[:-1] > 1 - 1e-12)
    edges, parts = np.histogram_bin_edges(values, _SCORE_BINS), []
    for name, column in (("Responders", "tp"), ("Others", "fp")):
        running = table[column].to_numpy().astype(np.float64)
        counts = np.histogram(values, edges, weights=np.where(starts, running, np.diff(running, prepend=0)))[0]
        shares = np.append(counts, counts[-1]) / (counts.sum() or 1)
        parts.append(pl.DataFrame({"class": name, "x": edges, "y": shares}))
    colour = alt.Color("class:N", title=None, scale=alt.Scale(domain=["Responders", "Others"], range=PALETTE[:2]))
    x = alt.X("x:Q", title="Score", scale=alt.Scale(zero=False, nice=False))
    base = chart(pl.concat(parts)).encode(
        x=x, y=percent_axis(alt.Y, "y", "Share of the class").stack(None), color=colour
    )
    layers = [
        base.mark_area(interpolate="step-after", opacity=0.25).encode(color=colour.legend(None)),
        base.mark_line(interpolate="step-after", strokeWidth=1.6),
    ]
    if threshold is not None:
        is_right = threshold > edges.mean()
        label = chart(pl.DataFrame({"x": [float(threshold)]})).mark_text(
            text=f"Threshold {threshold:g}", color=GREY, align="right" if is_right else "left", dx=-5 if is_right else 5
        )
        layers += [rule_at("x", threshold), label.encode(x="x:Q", y=alt.value(8))]
    themed = apply_theme(layers, "Scores by class", "The less they overlap, the better the score")
    return themed.resolve_legend(color="independent")


def confusion(result: Any) -> Chart:
    """The confusion matrix. From `confusion`, or one row of `evaluate` or `best_threshold`."""
    matrix = getattr(result, "matrix", result)
    if {"tp", "fp", "fn", "tn"} <= set(getattr(matrix, "columns", ())):
        tp, fp, fn, tn = matrix.select("tp", "fp", "fn", "tn").row(0)
        matrix = pl.DataFrame({"actual": ["Yes", "No"], "Yes": [tp, fp], "No": [fn, tn]})
    matrix = check_table(matrix, "lk.confusion")
    size, names = min(matrix.height, _MOST_CLASSES), [printable(name) for name in matrix.columns[1:]]
    cells = [
        (names[row], names[column], f"{count:,.0f}", count / (sum(counts) or 1))
        for row, counts in enumerate(matrix[:size, 1:].rows())
        for column, count in enumerate(counts[:size])
    ]
    rows = pl.DataFrame(cells, ["actual", "predicted", "count", "share"], orient="row")
    x = alt.X("predicted:N", sort=None, title="Predicted").axis(labelAngle=0 if size < 5 else -40, labelLimit=90)
    base = chart(rows).encode(x=x, y=alt.Y("actual:N", sort=None, title="Actual"))
    shade = alt.Color("share:Q", scale=alt.Scale(domain=[0, 1]), legend=None)
    ink = alt.when(alt.datum.share > 0.5).then(alt.value("white")).otherwise(alt.value(INK))
    layers = [
        base.mark_rect(stroke="white", strokeWidth=2).encode(color=shade),
        base.mark_text(fontSize=14 if size < 6 else 10).encode(text="count:N", color=ink),
    ]
    subtitle = "Darker holds more of its row", count_shown(size, matrix.height, "first")
    return apply_theme(layers, "Confusion matrix", *subtitle, width=max(300, 36 * size), height=max(230, 26 * size))


def drift(table: pl.DataFrame, limit: float = REAL_SHIFT) -> Chart:
    """Each column's population stability index (PSI), against a limit. From `drift`."""
    check_amount("limit", limit, "the PSI above which a column has shifted")
    check_table(table, "lk.drift", "column", "psi", "p_value")
    colour = pl.when(has_shifted(table, limit)).then(pl.lit(ORANGE)).otherwise(pl.lit(BLUE))
    rows = table.select(labels([table["column"]]), "psi", colour=colour)
    rows, y = label_axis(rows.sort("psi", descending=True, maintain_order=True).head(MOST_ROWS))
    bars = chart(rows).mark_bar().encode(x=alt.X("psi:Q", title="Population stability index"), y=y, color=row_colour())
    subtitle = f"Orange: past {limit:g}, and beyond chance", count_shown(MOST_ROWS, table.height, "largest")
    height = ROW * max(rows.height, 2)
    return apply_theme([bars, rule_at("x", limit)], "Drift by column", *subtitle, width=270, height=height)


def trend(periods: list[str], values: list[float | None], title: str, *, is_share: bool = False) -> Chart:
    """One figure of a report over time. `periods` holds the labels in order, and a null value leaves a gap."""
    rows = pl.DataFrame({"period": periods, "y": values}, {"period": pl.String, "y": pl.Float64})
    x = alt.X("period:O", sort=None, title=None, axis=alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=12))
    base = chart(rows).encode(
        x=x, y=alt.Y("y:Q", title=None, axis=alt.Axis(format="~%" if is_share else ",~r", tickCount=4))
    )
    return apply_theme([base.mark_line(), base.mark_circle(size=40, opacity=1)], printable(title), height=120)
