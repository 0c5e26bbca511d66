"""Pieces that several charts use. Users' text is only ever data, never a field's name or an expression."""

import os
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from liftkit.columns.labels import as_text
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError
from liftkit.io.write import atomic_write
from liftkit.phrases import listed, printable
from liftkit.plot.theme import BLUE, GREY, INK, PALETTE, ROW, Chart, apply_theme, to_svg

DEPTH_TITLE = "Share of customers, best scores first"
MOST_ROWS = 25  # of a chart with a row a label


def checked(table: pl.DataFrame, source: str, *columns: str) -> pl.DataFrame:
    check_fork()
    if not isinstance(table, pl.DataFrame):
        raise DataError(f"This chart takes the table from {source}; got {type(table).__name__}.")
    if absent := [name for name in columns if name not in table.columns]:
        raise DataError(f"This chart takes the table from {source}, and this one lacks {listed(absent)}.")
    return table


def chart(rows: pl.DataFrame) -> Chart:
    rows = rows.with_columns(
        pl.when(pl.col(name).is_finite()).then(name) for name, kind in rows.schema.items() if kind.is_float()
    )
    return alt.Chart({"values": rows.to_dicts()})


def labels(columns: Sequence[pl.Series], separator: str = ", ") -> pl.Series:
    """Each row's values as one line of text."""

    def text(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.List):
            return column.cast(pl.List(pl.String)).list.join(" + ")
        return as_text(column).fill_null("(missing)")

    return pl.Series(
        "label", [printable(separator.join(row)) for row in zip(*map(text, columns), strict=True)], pl.String
    )


def group_columns(table: pl.DataFrame, first_own: str) -> list[pl.Series]:
    """`by` columns stand in front of a result's own."""
    return table.get_columns()[: table.columns.index(first_own)]


def with_series(table: pl.DataFrame, first_own: str) -> tuple[pl.DataFrame, dict[str, Any], str]:
    """The rows with their `series`, for as many groups as there are colours; its encoding; and what was left out."""
    groups = group_columns(table, first_own)
    own = table.select(pl.nth(list(range(len(groups), table.width))))
    if not groups:
        return own.with_columns(series=pl.lit("")), {}, ""
    runs = pl.DataFrame(groups).to_struct().rle_id()
    count, kept = int(runs[-1]) + 1 if len(runs) else 0, runs < len(PALETTE)
    names = labels([column.filter(runs.is_first_distinct() & kept) for column in groups])
    legend = alt.Legend(title=printable(", ".join(column.name for column in groups)), columns=3, labelLimit=110)
    left_out = f"The first {len(PALETTE)} of {count:,} groups" if count > len(PALETTE) else ""
    return (
        own.filter(kept).with_columns(series=names[runs.filter(kept)]),
        {"color": alt.Color("series:N", sort=None, legend=legend)},
        left_out,
    )


def percent(channel: Any, field: str, title: str, **scale: Any) -> Any:
    return channel(f"{field}:Q", title=title, axis=alt.Axis(format="~%"), scale=alt.Scale(**scale))


def guide(points: list[tuple[float, float]], label: str, at: tuple[float, float], **text: Any) -> list[Chart]:
    """A dashed line to compare against, named where it lies."""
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
    """A row a label, in the rows' order. Equal labels stay apart."""
    seen: Counter[str] = Counter()
    unique = []
    for label in rows["label"]:
        unique.append(label + "\u200b" * seen[label])
        seen[label] += 1
    return rows.with_columns(label=pl.Series(unique, dtype=pl.String)), alt.Y(
        "label:N", sort=None, title=None, axis=alt.Axis(labelColor=INK)
    )


def forest(rows: pl.DataFrame, x: Any, neutral: float, title: str, *subtitle: str) -> Chart:
    """`rows` has `label`, `x`, `low` and `high`. A row is grey unless it `is_clear`, by default by its interval."""
    by_interval = (pl.col("low") > neutral) | (pl.col("high") < neutral)
    is_clear = pl.col("is_clear").fill_null(False) if "is_clear" in rows.columns else by_interval
    colour = pl.when(is_clear.not_()).then(pl.lit(GREY)).otherwise(pl.lit(BLUE))
    rows, y = label_axis(rows.with_columns(colour=colour))
    base = chart(rows).encode(y=y, color=alt.Color("colour:N", scale=None))
    layers = [
        base.mark_point(filled=True, size=70, opacity=1).encode(x=x),
        base.mark_rule(strokeWidth=2).encode(x="low:Q", x2="high:Q"),
        rule_at("x", neutral),
    ]
    return apply_theme(layers, title, *subtitle, width=270, height=max(ROW * rows.height, 3 * ROW))


def some_of(shown: int, total: int, what: str) -> str:
    return f"The {what} {shown:,} of {total:,}" if total > shown else ""


_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><link rel="icon" href="data:,"><style>svg {{ max-width: 100%; height: auto }}</style>
{svg}
</html>
"""


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Write a chart as .svg, .png or .html. Unlike Altair's own `save`, the page needs no network and no script."""
    suffix = Path(path).suffix.lower()
    if suffix == ".png":
        content = vl_convert.svg_to_png(to_svg(chart), scale=2)
    elif suffix == ".html":
        content = _PAGE.format(title=escape(Path(path).stem), svg=to_svg(chart)).encode()
    elif suffix == ".svg":
        content = to_svg(chart).encode()
    else:
        raise DataError(f"A chart is saved as .svg, .png or .html; got {os.fspath(path)!r}.")
    with atomic_write(path) as draft:
        draft.write_bytes(content)
