"""Charts of baskets: rules, a heat map of pairs, an item network, `bought_with` and `changes`.

Each chart draws the table's top rows, so sort or filter the table first.
"""

from collections import Counter

import altair as alt
import numpy as np
import polars as pl

from liftkit.plot.base import (
    MOST_ROWS,
    chart,
    check_table,
    count_shown,
    forest,
    group_columns,
    label_axis,
    labels,
    percent_axis,
    ratio_axis,
    row_colour,
)
from liftkit.plot.theme import BLUE, BLUES, GREY, INK, ORANGE, ROW, Chart, apply_theme
from liftkit.stats.multiple_testing import MAX_Q

_MOST_POINTS = 1000
_HEAT_ITEMS, _NETWORK_ITEMS = 14, 24
_PAIRS_SEARCHED = 5000
_LEAST_LIFT = 1e-3  # a log scale has no 0


def _measure(table: pl.DataFrame) -> tuple[str, str]:
    name = "adjusted_lift" if "adjusted_lift" in table.columns else "lift"
    check_table(table, "rules or pairs", "antecedent", "consequent", name)
    return name, name.replace("_", " ").capitalize()


def _shade(title: str) -> alt.Color:
    scale = alt.Scale(type="log", range=BLUES[1:], nice=False)
    return alt.Color("lift:Q", title=title, scale=scale, legend=alt.Legend(format=".2~r"))


def rules(table: pl.DataFrame) -> Chart:
    """Rules by support and confidence, shaded by lift. From `rules` or `pairs`."""
    name, title = _measure(check_table(table, "rules or pairs", "support", "confidence"))
    shown = table.head(_MOST_POINTS).filter(pl.col(name) > 0)
    names = labels([shown["antecedent"], shown["consequent"]], " → ")
    rows = shown.select(names, "support", "confidence", lift=name).sort("lift")
    points = chart(rows).encode(
        x=percent_axis(alt.X, "support", "Share of baskets (support)", zero=True),
        y=percent_axis(alt.Y, "confidence", "Confidence", domain=[0, 1]),
        color=_shade(title),
        tooltip=alt.Tooltip("label:N", title="Rule"),
    )
    subtitle = (
        "A point a rule: commoner to the right, surer at the top",
        count_shown(_MOST_POINTS, table.height, "first"),
    )
    return apply_theme([points.mark_circle(size=55 if rows.height < 200 else 28, opacity=0.75)], "Rules", *subtitle)


def _links(table: pl.DataFrame, most: int) -> tuple[list[str], dict[tuple[str, str], float]]:
    """Return up to `most` items from the top rows, with linked items side by side, and the lift of each pair."""
    name, _ = _measure(table)
    table = table.head(_PAIRS_SEARCHED).filter(pl.col(name) > 0)
    groups = group_columns(table, "antecedent")
    sides = (labels([*groups, table[side]], ": ") for side in ("antecedent", "consequent"))
    found, clusters = list(zip(*sides, table[name], strict=True)), list[list[str]]()
    for first, second, _ in found:
        joined = [cluster for cluster in clusters if first in cluster or second in cluster]
        merged = list(dict.fromkeys([*(item for cluster in joined for item in cluster), first, second]))
        others = [cluster for cluster in clusters if cluster not in joined]
        if len(merged) + sum(map(len, others)) > most:
            break
        others.insert(clusters.index(joined[0]) if joined else len(others), merged)
        clusters = others
    items = [item for cluster in clusters for item in cluster]
    return items, {(min(pair), max(pair)): lift for *pair, lift in found[::-1] if set(pair) <= set(items)}


def pairs(table: pl.DataFrame) -> Chart:
    """A heat map of lift between the items in the table's top rows. From `pairs`."""
    items, lifts = _links(table, _HEAT_ITEMS)
    cells = [
        (row, column + 1, lifts.get((min(row, other), max(row, other))))
        for row in items
        for column, other in enumerate(items)
    ]
    rows = pl.DataFrame(cells, {"item": pl.String, "place": pl.Int64, "lift": pl.Float64}, orient="row")
    rows = rows.with_columns(label=pl.format("{} · {}", "item", pl.int_range(pl.len()) // max(len(items), 1) + 1))
    x = alt.X("place:O", title=None, axis=alt.Axis(labelAngle=0, orient="top"))
    y = alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelColor=INK, labelLimit=300))
    layers = [
        chart(rows.drop("lift")).mark_rect(color="#f3f5f7", stroke="white").encode(x=x, y=y),
        chart(rows.drop_nulls()).mark_rect(stroke="white").encode(x=x, y=y, color=_shade(_measure(table)[1])),
    ]
    side, subtitle = ROW * max(len(items), 2), "Darker pairs share more baskets than chance would give"
    return apply_theme(layers, "Lift between items", subtitle, width=side, height=side)


def network(table: pl.DataFrame) -> Chart:
    """The top rows' items on a ring, joined by lines that are thicker for more lift. From `pairs` or `rules`."""
    items, lifts = _links(table, _NETWORK_ITEMS)
    # Items are evenly spaced down the right side and up the left, so that their labels never collide.
    right = (len(items) + 1) // 2
    heights = np.concatenate([np.linspace(0.95, -0.95, right), np.linspace(-0.95, 0.95, len(items) - right)])
    signs = np.where(np.arange(len(items)) < right, 1, -1)
    places = dict(zip(items, np.column_stack([signs * np.sqrt(1 - 0.55 * heights**2), heights]), strict=True))
    paths = []
    for link, ((first, second), lift) in enumerate(lifts.items()):
        start, end = places[first], places[second]
        is_same_side = start[0] * end[0] > 0
        pull = np.array([max(0.72 - abs(start[1] - end[1]) / 2, 0.1) if is_same_side else 0.2, 1])
        points = (start, start * pull, end * pull, end)
        paths += [(link, step, *point.tolist(), lift) for step, point in enumerate(points)]
    schema = {"link": pl.Int64, "step": pl.Int64, "x": pl.Float64, "y": pl.Float64, "lift": pl.Float64}
    scale = alt.Scale(domain=[-1, 1])
    x, y = alt.X("x:Q", axis=None, scale=scale), alt.Y("y:Q", axis=None, scale=scale)
    thickness = alt.StrokeWidth("lift:Q", scale=alt.Scale(type="log", range=[1, 4]), legend=None)
    lines = chart(pl.DataFrame(paths, schema, orient="row")).mark_line(interpolate="basis", opacity=0.45)
    degrees = Counter(item for pair in lifts for item in pair)
    nodes = pl.DataFrame(
        [(item, *place.tolist(), 45 + 12 * min(degrees[item], 8)) for item, place in places.items()],
        {"item": pl.String, "x": pl.Float64, "y": pl.Float64, "size": pl.Int64},
        orient="row",
    )
    layers = [
        lines.encode(x=x, y=y, detail="link:N", order="step:Q", strokeWidth=thickness),
        chart(nodes).mark_circle(opacity=1).encode(x=x, y=y, size=alt.Size("size:Q", scale=None)),
        chart(nodes[:right]).mark_text(align="left", dx=10, limit=250).encode(x=x, y=y, text="item:N"),
        chart(nodes[right:]).mark_text(align="right", dx=-10, limit=250).encode(x=x, y=y, text="item:N"),
    ]
    return apply_theme(layers, "Item network", "Thicker lines have more lift", width=190, height=max(26 * right, 120))


def bought_with(table: pl.DataFrame) -> Chart:
    """Each item's lift with the chosen item, and its interval. From `bought_with` or `substitutes`."""
    name, title = _measure(table)
    shown = table.drop_nulls(name).head(MOST_ROWS)
    ends = {
        end: (pl.col(column) if column in table.columns else pl.lit(None, pl.Float64)).clip(_LEAST_LIFT)
        for end, column in (("x", name), ("low", f"{name}_low"), ("high", f"{name}_high"))
    }
    rows = shown.select(labels([*group_columns(shown, "antecedent"), shown["consequent"]], ": "), **ends)
    if "q_value" in table.columns:
        rows = rows.with_columns(is_clear=shown["q_value"] <= MAX_Q)
    subtitle = "1 is what chance would give. Grey may be chance", count_shown(MOST_ROWS, table.height, "first")
    return forest(rows, ratio_axis(rows, title), 1, "Bought in the same basket", *subtitle)


def changes(table: pl.DataFrame) -> Chart:
    """How each rule's adjusted lift moved. From `changes`."""
    check_table(table, "changes", "antecedent", "consequent", "adjusted_lift", "adjusted_lift_earlier", "q_value")
    shown = table.head(MOST_ROWS)
    antecedents = labels([*group_columns(shown, "antecedent"), shown["antecedent"]], ": ")
    names = antecedents + "\n→ " + labels([shown["consequent"]])
    has_risen = pl.col("adjusted_lift") > pl.col("adjusted_lift_earlier")
    direction = pl.when(has_risen).then(pl.lit(BLUE)).otherwise(pl.lit(ORANGE))
    colour = pl.when(pl.col("q_value") <= MAX_Q).then(direction).otherwise(pl.lit(GREY))
    rows, y = label_axis(shown.select(names, now="adjusted_lift", before="adjusted_lift_earlier", colour=colour))
    y = y.axis(labelLimit=260, labelColor=INK, labelOffset=-7, labelExpr="split(datum.label, '\\n')")
    base = chart(rows).encode(y=y, color=row_colour())
    layers = [
        base.mark_rule().encode(x=alt.X("now:Q", title="Adjusted lift"), x2="before:Q"),
        base.mark_point(fill="white", size=45, opacity=1).encode(x="before:Q"),
        base.mark_point(filled=True, size=75, opacity=1).encode(x="now:Q"),
    ]
    key = "Blue rose, orange fell, grey may be chance"
    subtitle = "From before (open) to now (filled)", key, count_shown(MOST_ROWS, table.height, "first")
    return apply_theme(layers, "Rules that changed", *subtitle, width=200, height=1.7 * ROW * max(rows.height, 2))
