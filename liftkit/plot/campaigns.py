"""Charts of a campaign: profit by depth, the Qini curve, and uplift by arm or segment."""

import altair as alt
import polars as pl

from liftkit.plot.base import (
    DEPTH_TITLE,
    MOST_ROWS,
    chart,
    check_table,
    count_shown,
    forest,
    group_columns,
    labels,
    percent_axis,
    reference_line,
    rule_at,
    thin,
    with_series,
)
from liftkit.plot.theme import FAINT, GREY, ORANGE, Chart, apply_theme
from liftkit.validation import check_level


def _with_band(rows: pl.DataFrame, title: str, **colour: object) -> list[Chart]:
    base = chart(thin(rows)).encode(x=percent_axis(alt.X, "x", DEPTH_TITLE, domain=[0, 1]), **colour)
    return [
        base.mark_line().encode(y=alt.Y("y:Q", title=title, scale=alt.Scale(padding=14), axis=alt.Axis(format=",~r"))),
        base.mark_area(opacity=0.13).encode(y=alt.Y("low:Q", stack=None), y2="high:Q"),
    ]


def profit(table: pl.DataFrame) -> Chart:
    """Profit by depth, with its interval, the best depth and the budget. From `profit`."""
    check_table(table, "lk.profit", "depth", "profit", "profit_low", "profit_high", "best", "within_budget")
    rows = table.select("best", "within_budget", x="depth", y="profit", low="profit_low", high="profit_high")
    layers, best = [*_with_band(rows, "Profit"), rule_at("y", 0)], rows.filter("best")
    if not rows["within_budget"].all():
        beyond = chart(rows.filter("within_budget").tail(1).with_columns(end=1.0))
        layers += [
            beyond.mark_rect(color=FAINT, opacity=0.55).encode(x="x:Q", x2="end:Q"),
            beyond.mark_text(text="Over budget", color=GREY, align="right", dx=-5).encode(x="end:Q", y=alt.value(10)),
        ]
    depth, top = best["x"][0], chart(best).encode(x="x:Q", y="y:Q")
    align = "left" if depth < 0.15 else "right" if depth > 0.85 else "center"
    dy = 18 if depth else -13
    label = top.mark_text(text=f"Best: {depth:.0%}", color=ORANGE, fontWeight="bold", align=align, dy=dy)
    layers += [top.mark_point(color=ORANGE, filled=True, size=90, opacity=1), label]
    return apply_theme(layers, "Profit by depth", "What contact adds, less its cost, with its interval")


def qini(table: pl.DataFrame) -> Chart:
    """The Qini curve, against a random list. From `uplift_gains`."""
    check_table(table, "lk.uplift_gains", "depth", "cum_incremental", "cum_random")
    rows, colour, left_out = with_series(table, "bin")
    rows = rows.select("series", x="depth", y="cum_incremental", low="cum_incremental_low", high="cum_incremental_high")
    origins = rows.select(pl.col("series").unique(maintain_order=True), x=0.0, y=0.0, low=0.0, high=0.0)
    layers = _with_band(pl.concat([origins, rows]), "Added by contact", **colour)
    for total in rows.filter(pl.col("x") == 1)["y"]:
        layers += reference_line([(0, 0), (1, total)], "" if colour else "Random", (0.6, 0.6 * total))
    return apply_theme(layers, "Qini curve", "Outcome added by contacting down to each depth", left_out)


def uplift(table: pl.DataFrame, *, as_share: bool = False, level: float = 0.95) -> Chart:
    """Each arm's and segment's uplift, with its interval. From `uplift`.

    A row is grey unless its `p_adjusted` is below 1 - `level`. `as_share` shows percentages, for a yes/no outcome.
    """
    check_level(level)
    shown = check_table(table, "lk.uplift", "arm", "uplift", "uplift_low", "uplift_high", "p_adjusted").head(MOST_ROWS)
    groups = group_columns(shown, "arm")
    names = groups if groups and table["arm"].n_unique() == 1 else [*groups, shown["arm"]]
    is_clear = pl.col("p_adjusted") < 1 - level
    rows = shown.select(labels(names), x="uplift", low="uplift_low", high="uplift_high", is_clear=is_clear)
    x = alt.X("x:Q", title="Difference from control, per customer", axis=alt.Axis(format="~%" if as_share else ",~r"))
    title = "Uplift by segment" if groups else "Uplift by arm"
    subtitle = "Grey: no clear difference" + (f", allowing for {table.height:,} comparisons" * (table.height > 1))
    return forest(rows, x, 0, title, subtitle, count_shown(MOST_ROWS, table.height, "first"))
