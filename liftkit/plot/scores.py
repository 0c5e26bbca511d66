"""Charts of a score: from `gains` and `curve`."""

import altair as alt
import numpy as np
import polars as pl

from liftkit.phrases import printable
from liftkit.plot.base import DEPTH_TITLE, chart, checked, guide, percent, rule_at, with_series
from liftkit.plot.theme import BLUE, GREY, INK, PALETTE, Chart, apply_theme

_POINTS = 300  # along each axis of a curve
_MOST_BARS = 25
_SCORE_BINS = 30


def _curves(
    table: pl.DataFrame, x: str, y: str, start: tuple[float, float] | None
) -> tuple[pl.DataFrame, dict[str, object], str]:
    """`series`, `x`, `y` and `step`, keeping only points that move the curve by enough to see."""
    rows, colour, left_out = with_series(table, "bin" if "bin" in table.columns else "threshold")
    along = (pl.col("depth") * _POINTS).floor() + (pl.col("capture").fill_null(0) * _POINTS).floor()
    is_kept = (along != along.shift(1)) | (along != along.shift(-1))
    rows = rows.filter(is_kept.fill_null(True)).select("series", x=x, y=y)
    if start is not None:
        origins = rows.select(pl.col("series").unique(maintain_order=True), x=float(start[0]), y=float(start[1]))
        rows = pl.concat([origins, rows])
    return rows.with_row_index("step"), colour, left_out


def _unit_square(rows: pl.DataFrame, colour: dict[str, object], x_title: str, y_title: str) -> Chart:
    x, y = percent(alt.X, "x", x_title, domain=[0, 1]), percent(alt.Y, "y", y_title, domain=[0, 1])
    return chart(rows).mark_line().encode(x=x, y=y, order="step:Q", **colour)


def gains(table: pl.DataFrame) -> Chart:
    """Cumulative gains, between a random list and a perfect one. From `gains` or `curve`."""
    checked(table, "lk.gains or lk.curve", "depth", "capture", "cum_n")
    rows, colour, left_out = _curves(table, "depth", "capture", (0, 0))
    layers = [
        _unit_square(rows, colour, DEPTH_TITLE, "Share of responders"),
        *guide([(0, 0), (1, 1)], "Random", (0.6, 0.6)),
    ]
    ends = table.filter(pl.col("depth") > 1 - 1e-9)
    if ends.height == 1:  # each group has a perfect line of its own
        rate = ends["cum_rate" if "cum_rate" in ends.columns else "precision"][0]
        layers += guide([(0, 0), (rate, 1), (1, 1)], "Perfect", (min(rate, 0.8), 1))
    return apply_theme(layers, "Cumulative gains", "Responders reached by contacting down to each depth", left_out)


def lift(table: pl.DataFrame) -> Chart:
    """Each bin's lift, with its interval. From `gains`."""
    rows, colour, left_out = with_series(checked(table, "lk.gains", "bin", "lift", "lift_low", "lift_high"), "bin")
    rows, y = rows.select("series", "bin", "lift", "lift_low", "lift_high"), alt.Y("lift:Q", title="Lift")
    if colour or rows.height > _MOST_BARS:
        rows = rows.gather_every(rows.height // 2000 + 1)
        base = chart(rows).encode(
            x=alt.X(
                "bin:Q",
                title="Bin, best scores first",
                scale=alt.Scale(nice=False, zero=False),
                axis=alt.Axis(tickMinStep=1, format="d"),
            ),
            **colour,
        )
        layers = [
            base.mark_line().encode(y=y),
            base.mark_area(opacity=0.15).encode(y=alt.Y("lift_low:Q", stack=None), y2="lift_high:Q"),
        ]
    else:
        base = chart(rows).encode(
            x=alt.X("bin:O", title="Bin, best scores first", axis=alt.Axis(labelAngle=0, labelOverlap=True))
        )
        layers = [
            base.mark_bar(opacity=0.85).encode(y=y),
            base.mark_rule(color=INK, strokeWidth=1.3).encode(y="lift_low:Q", y2="lift_high:Q"),
        ]
    return apply_theme(
        [*layers, rule_at("y", 1)], "Lift by bin", "Response against the average (1), with its interval", left_out
    )


def roc(table: pl.DataFrame) -> Chart:
    """The ROC curve. From `curve`."""
    rows, colour, left_out = _curves(
        checked(table, "lk.curve", "fpr", "recall", "depth", "capture"), "fpr", "recall", (0, 0)
    )
    line = _unit_square(rows, colour, "Non-responders flagged (false-positive rate)", "Responders flagged (recall)")
    return apply_theme(
        [line, *guide([(0, 0), (1, 1)], "Random", (0.6, 0.6))], "ROC curve", "Better toward the top left", left_out
    )


def precision_recall(table: pl.DataFrame) -> Chart:
    """Precision against recall. From `curve`."""
    rows, colour, left_out = _curves(
        checked(table, "lk.curve", "precision", "recall", "depth", "capture"), "recall", "precision", None
    )
    rows = rows.filter(pl.col("x") > 0.002)  # the precision of the first few rows is noise
    layers = [_unit_square(rows, colour, "Responders flagged (recall)", "Flagged who respond (precision)")]
    if not colour:
        rate = table["precision"][-1]
        layers += guide([(0, rate), (1, rate)], "Random", (0, rate), dy=-8)
    return apply_theme(layers, "Precision and recall", "Better toward the top right", left_out)


def calibration(table: pl.DataFrame) -> Chart:
    """Each bin's response against its mean score. From `gains`."""
    rows, colour, left_out = with_series(
        checked(table, "lk.gains", "mean_score", "rate", "rate_low", "rate_high"), "bin"
    )
    rows = rows.gather_every(rows.height // 2000 + 1).select(
        "series", "rate_low", "rate_high", x="mean_score", y="rate"
    )
    top = min(float(np.nanmax(rows.select("x", "rate_high").to_numpy())) * 1.05, 1)
    base = chart(rows).encode(x=percent(alt.X, "x", "Predicted", zero=True), **colour)
    layers = [
        base.mark_point(filled=True, size=45, opacity=1).encode(y=percent(alt.Y, "y", "Observed")),
        base.mark_rule(**{} if colour else {"color": BLUE}).encode(y="rate_low:Q", y2="rate_high:Q"),
        *guide([(0, 0), (top, top)], "As predicted", (top, top), align="right", dx=-14, dy=0),
    ]
    return apply_theme(layers, "Calibration", "Each bin's response rate, with its interval", left_out)


def scores(table: pl.DataFrame, threshold: float | None = 0.5) -> Chart:
    """How each class's scores are spread, and the threshold. From `curve`; groups are pooled."""
    checked(table, "lk.curve", "threshold", "tp", "fp")
    values, starts = table["threshold"].to_numpy(), np.append(True, table["depth"].to_numpy()[:-1] > 1 - 1e-12)
    edges, parts = np.histogram_bin_edges(values, _SCORE_BINS), []
    for name, column in (("Responders", "tp"), ("Others", "fp")):
        running = table[column].to_numpy().astype(np.float64)
        counts = np.histogram(values, edges, weights=np.where(starts, running, np.diff(running, prepend=0)))[0]
        parts.append(
            pl.DataFrame({"class": name, "x": edges, "y": np.append(counts, counts[-1]) / (counts.sum() or 1)})
        )
    colour = alt.Color("class:N", title=None, scale=alt.Scale(domain=["Responders", "Others"], range=PALETTE[:2]))
    x = alt.X("x:Q", title="Score", scale=alt.Scale(zero=False, nice=False))
    base = chart(pl.concat(parts)).encode(x=x, y=percent(alt.Y, "y", "Share of the class").stack(None), color=colour)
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
    return apply_theme(layers, "Scores by class", "The less they overlap, the better the score").resolve_legend(
        color="independent"
    )


def trend(periods: list[str], values: list[float | None], title: str, *, is_share: bool = False) -> Chart:
    """`periods` are labels, in order. A period with no value leaves a gap."""
    rows = pl.DataFrame({"period": periods, "y": values}, {"period": pl.String, "y": pl.Float64})
    x = alt.X("period:O", sort=None, title=None, axis=alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=12))
    base = chart(rows).encode(
        x=x, y=alt.Y("y:Q", title=None, axis=alt.Axis(format="~%" if is_share else ",~r", tickCount=4))
    )
    return apply_theme([base.mark_line(), base.mark_circle(size=40, opacity=1)], printable(title), height=120)
