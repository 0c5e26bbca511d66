"""Axes, labels, reference lines and forest plots that charts share.

Users' text goes into a chart only as data. It never becomes a field's name or a Vega expression.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from liftkit.columns.labels import as_text
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError
from liftkit.phrases import listed, printable
from liftkit.plot.theme import BLUE, GREY, INK, PALETTE, ROW, Chart, apply_theme

DEPTH_TITLE = "Share of customers, best scores first"
MOST_ROWS = 25  # in a chart that gives each label a row
_RATIO_TICKS = {  # an axis takes the first list whose key is at least the ratio of its two ends
    1.6: [0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.4],
    5: [0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4],
    300: [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200],
    math.inf: [0.001, 0.01, 0.1, 1, 10, 100, 1000],
}


def check_table(table: pl.DataFrame, source: str, *columns: str) -> pl.DataFrame:
    """Return the table if it has the `columns` that the call named by `source` would have given it."""
    check_fork()
    takes = f"This chart takes the table from {source}"
    if not isinstance(table, pl.DataFrame):
        raise DataError(f"{takes}; got {type(table).__name__}.")
    if absent := [name for name in columns if name not in table.columns]:
        raise DataError(f"{takes}, and this one lacks {listed(absent)}.", columns=absent)
    return table


def chart(rows: pl.DataFrame) -> Chart:
    """A chart of these rows with no mark yet. NaN and infinity become null, because JSON has neither."""
    rows = rows.with_columns(
        pl.when(pl.col(name).is_finite()).then(name) for name, kind in rows.schema.items() if kind.is_float()
    )
    return alt.Chart({"values": rows.to_dicts()})


def thin(rows: pl.DataFrame) -> pl.DataFrame:
    """At most 2,000 evenly spaced rows."""
    return rows.gather_every(rows.height // 2000 + 1)


def row_colour() -> alt.Color:
    """The encoding for rows that name their own colour, in a `colour` column."""
    return alt.Color("colour:N", scale=None)


def labels(columns: Sequence[pl.Series], separator: str = ", ") -> pl.Series:
    """Each row's values as one line of text."""

    def text(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.List):
            return column.cast(pl.List(pl.String)).list.join(" + ")
        return as_text(column).fill_null("(missing)")

    rows = zip(*map(text, columns), strict=True)
    return pl.Series("label", [printable(separator.join(row)) for row in rows], pl.String)


def shortened(label: str, most: int) -> str:
    """Cut out the middle, because long names often differ only in their ends."""
    head = most // 2
    return label if len(label) <= most else f"{label[:head]}\N{HORIZONTAL ELLIPSIS}{label[head + 1 - most :]}"


def group_columns(table: pl.DataFrame, first_own: str) -> list[pl.Series]:
    """The `by` columns of a result, which are all the columns before `first_own`."""
    return table.get_columns()[: table.columns.index(first_own)]


def with_series(table: pl.DataFrame, first_own: str) -> tuple[pl.DataFrame, dict[str, Any], str]:
    """Return the rows with their group's name in `series`, the colour encoding of that column, and a subtitle.

    Only as many groups are kept as the palette has colours. The subtitle says so, and is otherwise empty.
    """
    groups = group_columns(table, first_own)
    own = table.select(pl.nth(list(range(len(groups), table.width))))
    if not groups:
        return own.with_columns(series=pl.lit("")), {}, ""
    runs = pl.DataFrame(groups).to_struct().rle_id()
    count, kept = int(runs[-1]) + 1 if len(runs) else 0, runs < len(PALETTE)
    names = labels([column.filter(runs.is_first_distinct() & kept) for column in groups])
    legend = alt.Legend(title=printable(", ".join(column.name for column in groups)), columns=3, labelLimit=110)
    left_out = f"The first {len(PALETTE)} of {count:,} groups" if count > len(PALETTE) else ""
    colour = {"color": alt.Color("series:N", sort=None, legend=legend)}
    return own.filter(kept).with_columns(series=names[runs.filter(kept)]), colour, left_out


def percent_axis(channel: Any, field: str, title: str, **scale: Any) -> Any:
    return channel(f"{field}:Q", title=title, axis=alt.Axis(format="~%"), scale=alt.Scale(**scale))


def reference_line(points: list[tuple[float, float]], label: str, at: tuple[float, float], **text: Any) -> list[Chart]:
    """A dashed reference line through `points`, with its label beside the point `at`."""
    line, anchor = (pl.DataFrame(each, {"x": pl.Float64, "y": pl.Float64}, orient="row") for each in (points, [at]))
    return [
        chart(line).mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1.2).encode(x="x:Q", y="y:Q"),
        chart(anchor)
        .mark_text(text=label, color=GREY, **{"align": "left", "dx": 6, "dy": 10} | text)
        .encode(x="x:Q", y="y:Q"),
    ]


def rule_at(axis: str, value: float) -> Chart:
    return chart(pl.DataFrame({"at": [float(value)]})).mark_rule(color=GREY, strokeDash=[4, 4]).encode(**{axis: "at:Q"})


def label_axis(rows: pl.DataFrame) -> tuple[pl.DataFrame, Any]:
    """A y axis that lists the labels in order. Zero-width spaces stop equal labels from sharing a row."""
    seen: Counter[str] = Counter()
    unique = []
    for label in rows["label"]:
        unique.append(label + "\u200b" * seen[label])
        seen[label] += 1
    axis = alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelColor=INK))
    return rows.with_columns(label=pl.Series(unique, dtype=pl.String)), axis


def ratio_axis(rows: pl.DataFrame, title: str) -> Any:
    """An x axis on a log scale, wide enough for 1 and for the columns `x`, `low` and `high`."""
    values = np.append(rows.select("x", "low", "high").fill_null(1).to_numpy(), 1.0)
    low, high = float(values.min()), float(values.max())
    ticks = next(each for widest, each in _RATIO_TICKS.items() if high / low <= widest)
    scale = alt.Scale(type="log", domain=[low / 1.05, high * 1.05], nice=False)
    return alt.X("x:Q", title=title, scale=scale, axis=alt.Axis(values=ticks, format="~g", labelOverlap=True))


def forest(rows: pl.DataFrame, x: Any, neutral: float, title: str, *subtitle: str) -> Chart:
    """A forest plot of the columns `label`, `x`, `low` and `high`.

    A row is blue if its `is_clear` is true. Without that column, a row is blue if its interval excludes `neutral`.
    """
    by_interval = (pl.col("low") > neutral) | (pl.col("high") < neutral)
    is_clear = pl.col("is_clear").fill_null(False) if "is_clear" in rows.columns else by_interval
    colour = pl.when(is_clear.not_()).then(pl.lit(GREY)).otherwise(pl.lit(BLUE))
    rows, y = label_axis(rows.with_columns(colour=colour))
    base = chart(rows).encode(y=y, color=row_colour())
    layers = [
        base.mark_point(filled=True, size=70, opacity=1).encode(x=x),
        base.mark_rule(strokeWidth=2).encode(x="low:Q", x2="high:Q"),
        rule_at("x", neutral),
    ]
    return apply_theme(layers, title, *subtitle, width=270, height=max(ROW * rows.height, 3 * ROW))


def count_shown(shown: int, total: int, what: str) -> str:
    """A subtitle such as "The first 25 of 40", which is empty if no row was left out."""
    return f"The {what} {shown:,} of {total:,}" if total > shown else ""
