"""Charts of a model: its terms, its mistakes and its inputs."""

import math
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from liftkit.metrics.drift import REAL_SHIFT, has_shifted
from liftkit.phrases import printable
from liftkit.plot.base import MOST_ROWS, chart, checked, forest, group_columns, label_axis, labels, rule_at, some_of
from liftkit.plot.theme import BLUE, INK, ORANGE, ROW, Chart, apply_theme

_WIDEST_RATIO = 1000.0
_TICKS = {  # by the widest ratio of the axis's ends
    1.6: [0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.4],
    5: [0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4],
    300: [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200],
    math.inf: [0.001, 0.01, 0.1, 1, 10, 100, 1000],
}
_MOST_CLASSES = 12


def ratio_axis(rows: pl.DataFrame, title: str) -> Any:
    """A log scale that holds `x`, `low`, `high` and 1."""
    values = np.append(rows.select("x", "low", "high").fill_null(1).to_numpy(), 1.0)
    low, high = float(values.min()), float(values.max())
    ticks = next(each for widest, each in _TICKS.items() if high / low <= widest)
    scale = alt.Scale(type="log", domain=[low / 1.05, high * 1.05], nice=False)
    return alt.X("x:Q", title=title, scale=scale, axis=alt.Axis(values=ticks, format="~g", labelOverlap=True))


def odds_ratios(terms: Any) -> Chart:
    """Each term's odds ratio, with its interval. From a model, or its `terms`."""
    table = checked(
        getattr(terms, "terms", terms), "model.terms", "term", "odds_ratio", "odds_ratio_low", "odds_ratio_high"
    )
    cuts = len(terms.classes) - 1 if getattr(terms, "kind", "") == "ordinal" else 0
    table = table[cuts:].filter((pl.col("term") != "intercept") & pl.col("odds_ratio").is_not_null())
    strength = (pl.col("estimate") / pl.col("std_error").fill_null(1)).abs()
    shown = table.filter(strength.rank("ordinal", descending=True) <= MOST_ROWS)
    ends = {
        name: pl.col(f"odds_ratio{side}").clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
        for name, side in (("x", ""), ("low", "_low"), ("high", "_high"))
    }
    rows = shown.select(labels([*group_columns(shown, "term"), shown["term"]], ": "), **ends)
    subtitle = "Per unit, or against the reference level"
    return forest(
        rows,
        ratio_axis(rows, "Odds ratio"),
        1,
        "What moves the odds",
        subtitle,
        some_of(MOST_ROWS, table.height, "clearest"),
    )


def confusion(result: Any) -> Chart:
    """The confusion matrix. From `confusion`, or one row of `evaluate` or `best_threshold`."""
    matrix = getattr(result, "matrix", result)
    if {"tp", "fp", "fn", "tn"} <= set(getattr(matrix, "columns", ())):
        tp, fp, fn, tn = matrix.select("tp", "fp", "fn", "tn").row(0)
        matrix = pl.DataFrame({"actual": ["Yes", "No"], "Yes": [tp, fp], "No": [fn, tn]})
    matrix = checked(matrix, "lk.confusion")
    size, names = min(matrix.height, _MOST_CLASSES), [printable(name) for name in matrix.columns[1:]]
    cells = [
        {
            "actual": names[row],
            "predicted": names[column],
            "count": f"{count:,.0f}",
            "share": count / (sum(counts) or 1),
        }
        for row, counts in enumerate(matrix[:size, 1:].rows())
        for column, count in enumerate(counts[:size])
    ]
    x = alt.X(
        "predicted:N", sort=None, title="Predicted", axis=alt.Axis(labelAngle=0 if size < 5 else -40, labelLimit=90)
    )
    base = chart(pl.DataFrame(cells)).encode(x=x, y=alt.Y("actual:N", sort=None, title="Actual"))
    layers = [
        base.mark_rect(stroke="white", strokeWidth=2).encode(
            color=alt.Color("share:Q", scale=alt.Scale(domain=[0, 1]), legend=None)
        ),
        base.mark_text(fontSize=14 if size < 6 else 10).encode(
            text="count:N", color=alt.when(alt.datum.share > 0.5).then(alt.value("white")).otherwise(alt.value(INK))
        ),
    ]
    subtitle = "Darker holds more of its row", some_of(size, matrix.height, "first")
    return apply_theme(layers, "Confusion matrix", *subtitle, width=max(300, 36 * size), height=max(230, 26 * size))


def drift(table: pl.DataFrame, limit: float = REAL_SHIFT) -> Chart:
    """Each column's stability index, against a limit. From `drift`."""
    checked(table, "lk.drift", "column", "psi", "p_value")
    colour = pl.when(has_shifted(table, limit)).then(pl.lit(ORANGE)).otherwise(pl.lit(BLUE))
    rows = table.select(labels([table["column"]]), "psi", colour=colour)
    rows, y = label_axis(rows.sort("psi", descending=True, maintain_order=True).head(MOST_ROWS))
    bars = (
        chart(rows)
        .mark_bar()
        .encode(x=alt.X("psi:Q", title="Population stability index"), y=y, color=alt.Color("colour:N", scale=None))
    )
    subtitle = f"Orange: past {limit:g}, and beyond chance", some_of(MOST_ROWS, table.height, "largest")
    return apply_theme(
        [bars, rule_at("x", limit)], "Drift by column", *subtitle, width=270, height=ROW * max(rows.height, 2)
    )
