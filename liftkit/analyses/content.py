"""What a section has to say, before any format is chosen."""

from dataclasses import dataclass, field

import polars as pl

from liftkit.analyses.formats import Style, styles_of
from liftkit.models.base import Model
from liftkit.plot.theme import Chart


@dataclass(frozen=True)
class Figure:
    """A headline number, which history keeps under its key."""

    key: str
    label: str
    value: float | None
    style: Style


@dataclass(frozen=True)
class Result:
    """A table. The page shows `columns` of its first rows, or of `excerpt`'s."""

    title: str
    rows: pl.DataFrame
    columns: list[str]
    styles: dict[str, Style]
    suffix: str = ""  # after the section's name, for all but its main table
    excerpt: pl.DataFrame | None = None
    own_names: list[str] = field(default_factory=list)  # the user's, which stay as they are


def result(
    title: str,
    rows: pl.DataFrame,
    first_own: str,
    *columns: str,
    suffix: str = "",
    shares: bool = False,
    excerpt: pl.DataFrame | None = None,
) -> Result:
    """One of liftkit's tables, whose `by` columns stand before `first_own`."""
    groups = rows.columns[: rows.columns.index(first_own)]
    styles = {name: style for name, style in styles_of(rows, shares=shares).items() if name not in groups}
    return Result(
        title, rows, [*groups, *(name for name in columns if name in rows.columns)], styles, suffix, excerpt, groups
    )


@dataclass
class Content:
    findings: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)  # the first gets a trend chart
    charts: list[Chart] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    measures: dict[str, float | str | None] = field(default_factory=dict)  # for alerts
    # Rows of customers go to files of their own, by suffix, and never to the page, the workbook or the mail.
    customers: dict[str, pl.DataFrame] = field(default_factory=dict)
    lists: dict[str, pl.DataFrame] = field(default_factory=dict)
    model: Model | None = None

    def __add__(self, other: "Content") -> "Content":
        joined = {name: own + vars(other)[name] for name, own in vars(self).items() if isinstance(own, list)}
        merged = {name: own | vars(other)[name] for name, own in vars(self).items() if isinstance(own, dict)}
        return Content(**joined, **merged, model=self.model or other.model)
