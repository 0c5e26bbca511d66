"""What an analysis has to say on a page, before any format is chosen."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from liftkit.analyses.base import Call
from liftkit.display.layouts import Layout
from liftkit.display.numbers import Style, styles_of

if TYPE_CHECKING:
    from liftkit.models.base import Model
    from liftkit.plot.theme import Chart


@dataclass(frozen=True)
class Figure:
    """A headline number. A report's history keeps it under its key."""

    key: str
    label: str
    value: float | None
    style: Style


@dataclass(frozen=True)
class Result:
    """A table. The page shows these `columns` of its first rows, or of the `excerpt` if there is one."""

    title: str
    rows: pl.DataFrame
    columns: list[str]
    styles: dict[str, Style]
    suffix: str = ""  # follows the section's name in a file's name. The main table has none
    excerpt: pl.DataFrame | None = None
    user_columns: list[str] = field(default_factory=list)  # their names are shown as they are


def result(
    layout: Layout, rows: pl.DataFrame, suffix: str = "", *, shares: bool = False, excerpt: pl.DataFrame | None = None
) -> Result:
    shown, styles = layout.shown(rows.columns), styles_of(rows, layout, shares=shares)
    user_columns = layout.user_columns(rows.columns)
    if layout.first_column is None:
        styles = {name: Style.PLAIN for name, kind in rows.schema.items() if kind.is_float()}
    return Result(layout.title, rows, shown, styles, suffix, excerpt, user_columns)


@dataclass
class Content:
    findings: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)  # a report charts the first one's trend
    charts: "list[Chart]" = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    measures: dict[str, float | str | None] = field(default_factory=dict)  # what alerts look at
    # Rows of customers go to files of their own, by suffix, and never to the page, the workbook or the mail.
    customers: dict[str, pl.DataFrame] = field(default_factory=dict)
    lists: dict[str, pl.DataFrame] = field(default_factory=dict)
    model: "Model | None" = None

    def __add__(self, other: "Content") -> "Content":
        joined = {name: own + vars(other)[name] for name, own in vars(self).items() if isinstance(own, list)}
        merged = {name: own | vars(other)[name] for name, own in vars(self).items() if isinstance(own, dict)}
        return Content(**joined, **merged, model=self.model or other.model)


def describe_table(call: Call) -> Content:
    """The page of an analysis that has no sentences or charts of its own."""
    return Content(results=[result(call.layout, call.result)])
