"""A table of any origin, reduced to its column names and a way to read some of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from liftkit.errors import DataError, did_you_mean, listed
from liftkit.runtime import progress


@dataclass(frozen=True)
class Spelling:
    """How to read the numbers and dates that a table holds as text."""

    untyped: bool = False  # text says nothing about a column's kind, as in CSV
    decimal: str | None = None
    date_format: str | None = None
    points_may_group: bool = False  # files with `;` between fields often write 1234 as 1.234


def name_key(name: str) -> str:
    return name.strip().casefold()


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """One column name, several or none, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    fetch: Callable[[list[str]], pl.DataFrame]
    spelling: Spelling = field(default_factory=Spelling)

    def matches(self, name: str) -> list[str]:
        """The columns with exactly this name or, failing that, with it in any case and spacing."""
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if name_key(column) == name_key(name)]

    def resolve(self, name: str) -> str:
        """The table's own spelling of a column name."""
        if not isinstance(name, str):
            raise DataError(f"One column of {self.title} is needed here, by name; got {name!r}.")
        found = self.matches(name)
        if not found:
            raise DataError(
                f"There is no column {name!r} in {self.title}.{did_you_mean(name, self.columns)} "
                f"Its columns are {listed(self.columns, 30) or 'none: it is empty'}."
            )
        if len(found) > 1:
            raise DataError(f"{len(found)} columns of {self.title} are named {name!r}. Rename all but one.")
        return found[0]

    def read(self, names: Sequence[str], *, allow_empty: bool = False) -> pl.DataFrame:
        """These columns, each once, under the names asked for."""
        own = {name: self.resolve(name) for name in names}
        progress.begin(f"Reading {self.title}")
        frame = self.fetch(list(dict.fromkeys(own.values())))
        if frame.is_empty() and not allow_empty:
            raise DataError(f"There are no rows in {self.title}. Check the export or the filter that made it.")
        return pl.DataFrame({name: frame.get_column(column) for name, column in own.items()})


def table_of_series(title: str, series: list[tuple[str, pl.Series]], spelling: Spelling | None = None) -> Table:
    by_name = dict(series)
    return Table(
        title,
        [name for name, _ in series],
        lambda names: pl.DataFrame({name: by_name[name] for name in names}),
        spelling or Spelling(),
    )


def frame_table(frame: pl.DataFrame, title: str = "the table", spelling: Spelling | None = None) -> Table:
    return table_of_series(title, [(column.name, column) for column in frame], spelling)
