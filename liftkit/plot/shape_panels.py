"""The chart of an additive model's shapes: a small panel for each feature, all on one scale of effect."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.plot.base import chart, check_table, count_shown, group_columns, label_axis, labels, rule_at, shortened
from liftkit.plot.theme import BLUE, INK, MUTED, Chart, apply_theme, apply_theme_to_panels
from liftkit.validation import check_count

_TITLE = "How each feature moves the score"
_COLUMNS, _WIDTH, _HEIGHT = 3, 190, 132
_FONT, _LETTER = 11, 6.2  # the size of a label's text, and the width of one of its letters
_MOST_LEVELS = 12
_LONGEST_TITLE, _LONGEST_LEVEL = 28, 18
_CURVE_BESIDE_NULLS = 0.7  # of a panel's width
_CROWDED = 0.35  # knots are spaced evenly if their median gap is below this share of their mean gap
_ENDS = {"effect": "effect", "low": "effect_low", "high": "effect_high"}


def shapes(model: Any, *, top: int = 9) -> Chart:
    """The curves and level effects of the `top` most important features, with intervals. From a model, or its `shapes`.

    A very skewed number is drawn with its knots evenly spaced, and says so. Of many levels, the 12 that move the most
    customers furthest are drawn. To choose the features, pass some rows of `shapes`.
    """
    check_count("top", top, optional=False)
    is_model = hasattr(model, "has_shapes")
    if is_model and not model.has_shapes:
        raise DataError(f"A {model.kind} model has no shapes. Draw it with lk.plot.importance, or fit lk.gam.")
    table = model.shapes if is_model else model
    table = check_table(table, "model.shapes", "feature", "value", "number", "n", *_ENDS.values())
    parts = [each.name for each in group_columns(table, "feature")]
    features = table.partition_by(*parts, "feature", maintain_order=True) if table.height else []
    if is_model and parts:  # each part lists its own features in order
        order = model.importance["feature"].to_list()
        features.sort(key=lambda rows: order.index(rows["feature"][0]))
    if not features:
        return apply_theme([chart(table).mark_point()], _TITLE)

    drawn = [rows if _is_curve(rows) else _largest_levels(rows) for rows in features[:top]]
    values = np.append(pl.concat(drawn).select(_ENDS.values()).fill_null(0).to_numpy(), [-0.1, 0.1])
    scale = alt.Scale(domain=[1.05 * values.min(), 1.05 * values.max()], nice=False)
    panels = []
    for rows, whole in zip(drawn, features, strict=False):
        own = rows.select(labels([rows["value"]]), "number", "n", **_ENDS)
        layers, remark = _curve(own, scale) if _is_curve(own) else _levels(own, whole.height, scale)
        name = shortened(labels([rows["feature"][:1]])[0], _LONGEST_TITLE)
        remarks = ", ".join(filter(None, [*(labels([rows[each][:1]])[0] for each in parts), remark]))
        title = alt.Title(name, subtitle=remarks or " ", fontSize=12, subtitleFontSize=_FONT, offset=4, frame="group")
        panels.append(alt.LayerChart(layer=layers, title=title, width=_WIDTH, height=_HEIGHT))
    unit = "each part, on a log scale" if parts else "the log odds"
    meaning = f"Effect on {unit}, with its interval. Zero is the average"
    left_out = count_shown(top, len(features), "most important" if is_model else "first")
    return apply_theme_to_panels(panels, _COLUMNS, _TITLE, meaning, left_out)


def _is_curve(rows: pl.DataFrame) -> bool:
    """A number with two values is a flag, and a line between them would show values that it cannot take."""
    return rows["number"].count() > 2


def _largest_levels(rows: pl.DataFrame) -> pl.DataFrame:
    largest = rows.sort(pl.col("n") * pl.col("effect").abs(), descending=True, maintain_order=True).head(_MOST_LEVELS)
    return largest.sort("effect", descending=True, maintain_order=True)


def _effect_axis(channel: Any, scale: alt.Scale) -> Any:
    return channel("effect:Q", title=None, scale=scale, axis=alt.Axis(labelFontSize=_FONT, format=".3~r", tickCount=4))


def _levels(rows: pl.DataFrame, levels: int, scale: alt.Scale) -> tuple[list[Chart], str]:
    rows = label_axis(rows.with_columns(label=pl.Series([shortened(each, _LONGEST_LEVEL) for each in rows["label"]])))[
        0
    ]
    y = alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelColor=INK, labelFontSize=_FONT, labelOverlap=False))
    base = chart(rows).encode(y=y)
    layers = [
        base.mark_point(filled=True, size=36, opacity=1).encode(x=_effect_axis(alt.X, scale)),
        base.mark_rule(color=BLUE, strokeWidth=1.6).encode(x="low:Q", x2="high:Q"),
        rule_at("x", 0),
    ]
    return layers, f"{rows.height} of {levels:,} levels" if levels > rows.height else ""


def _curve(rows: pl.DataFrame, scale: alt.Scale) -> tuple[list[Chart], str]:
    """The x axis runs from 0 to 1 and is labelled at some knots, so that dates, nulls and uneven scales all fit it."""
    knots, nulls = rows.drop_nulls("number").sort("number"), rows.filter(pl.col("number").is_null())
    places, is_uneven = _places(knots["number"].to_numpy())
    knots = knots.with_columns(x=places * (_CURVE_BESIDE_NULLS if nulls.height else 1), label=_knot_labels(knots))
    nulls = nulls.with_columns(x=pl.lit(0.98), label=pl.lit("missing"))
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-0.04, 1.04], nice=False))
    line, points = chart(knots).encode(x=x), pl.concat([knots, nulls])
    ticks = chart(_ticks(knots, nulls)).mark_text(fontSize=_FONT, color=MUTED, baseline="top")
    layers = [
        line.mark_line().encode(y=_effect_axis(alt.Y, scale)),
        line.mark_area(opacity=0.16).encode(y=alt.Y("low:Q", stack=None), y2="high:Q"),
        chart(points).mark_point(filled=True, size=20, opacity=1).encode(x=x, y="effect:Q"),
        chart(nulls).mark_rule(color=BLUE, strokeWidth=1.6).encode(x=x, y="low:Q", y2="high:Q"),
        ticks.encode(x=x, y=alt.value(_HEIGHT + 5), text="label:N"),
        rule_at("y", 0),
    ]
    return layers, "uneven scale" if is_uneven else ""


def _places(knots: Floats) -> tuple[Floats, bool]:
    """Where the knots go, from 0 to 1, and whether that is out of proportion to their values."""
    places = (knots / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2)  # the whole range might overflow
    gaps = np.diff(places)
    is_uneven = bool(np.quantile(gaps, 0.5, method="lower") < _CROWDED * gaps.mean())
    return np.linspace(0, 1, len(knots)) if is_uneven else places, is_uneven


def _knot_labels(knots: pl.DataFrame) -> pl.Series:
    """A date's day, or a number in the fewest digits that tell it from the others."""
    if knots["label"].cast(pl.Float64, strict=False).has_nulls():
        days = knots["label"].str.split(" ").list.first()
        return days if days[0] != days[-1] else knots["label"].str.split(" ").list.last()
    for digits in range(3, 18):
        texts = pl.Series([_short_number(each, digits) for each in knots["number"]])
        if texts.n_unique() == knots.height:
            break
    return texts


def _short_number(value: float, digits: int) -> str:
    unit, suffix = next(
        ((unit, suffix) for unit, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")) if abs(value) >= unit), (1, "")
    )
    if 100 <= abs(value) < 1e4:  # a year or a code such as 9999 is best left whole
        text = f"{value:.{digits - 3}f}"
    else:
        text = f"{value / unit:.{digits}g}{suffix}" if abs(value) < 1e12 else f"{value:.{digits}g}"
    return text.replace("-", "\N{MINUS SIGN}", value < 0)


def _ticks(knots: pl.DataFrame, nulls: pl.DataFrame) -> pl.DataFrame:
    """As many labels as have room. The ends come first, then the knots with the most rows, such as a special code."""
    wanted = pl.concat([nulls, knots[:1], knots[-1:], knots.sort("n", descending=True, maintain_order=True)])
    kept: list[tuple[float, str]] = []
    for x, label in wanted.select("x", "label").iter_rows():
        if all(abs(x - at) * _WIDTH / 1.08 >= _LETTER * (len(label) + len(other)) / 2 + 9 for at, other in kept):
            kept.append((x, label))
    return pl.DataFrame(sorted(kept), ["x", "label"], orient="row")
