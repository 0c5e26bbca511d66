"""A table of any origin, reduced to its column names and a way to read some of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from liftkit.columns.names import name_key, word_key
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine import progress
from liftkit.engine.partitions import InMemory, Partitioned
from liftkit.errors import DataError
from liftkit.phrases import did_you_mean, listed

FIRST_TEXTS = 32  # rows that are looked at before any pass


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    first: int | None = None  # how many rows come before it, where rows have an order


@dataclass(frozen=True)
class Scan:
    """Some columns of a table, in as many parts as it takes."""

    empty: pl.DataFrame
    parts: Callable[[list[str]], Partitioned[Batch]]  # that hold at least these of them
    first_texts: dict[str, list[str]] = field(default_factory=dict)  # a few from each text column, if at hand

    @staticmethod
    def whole(frame: pl.DataFrame) -> "Scan":
        return Scan(frame.clear(), lambda _: InMemory(Batch(frame)))


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    fetch: Callable[[list[str]], pl.DataFrame]
    spelling: ParseOptions = field(default_factory=ParseOptions)
    fetch_parts: Callable[[list[str]], Scan] | None = None  # where the rows may not fit in memory
    _indexes: dict[object, dict[str, list[str]]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def matches(self, name: str) -> list[str]:
        """The columns with exactly this name or, failing that, with it in any case and spacing."""
        keys: tuple[Callable[[str], str], ...] = (str, name_key, word_key)
        found = (self._by_key(key).get(key(name)) for key in keys)
        return next(filter(None, found), [])

    def _by_key(self, key: Callable[[str], str]) -> dict[str, list[str]]:
        if key not in self._indexes:
            index = defaultdict(list)
            for column in self.columns:
                index[key(column)].append(column)
            self._indexes[key] = dict(index)
        return self._indexes[key]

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
            raise no_rows(self.title)
        return _renamed(frame, own)

    def open(self, names: Sequence[str]) -> Scan:
        if self.fetch_parts is None:
            return Scan.whole(self.read(names, allow_empty=True))
        own = {name: self.resolve(name) for name in names}
        progress.begin(f"Reading {self.title}")
        opened = self.fetch_parts(list(dict.fromkeys(own.values())))

        def parts(some: list[str]) -> Partitioned[Batch]:
            wanted = {name: own[name] for name in some}
            found = opened.parts(list(dict.fromkeys(wanted.values())))
            return found.map(lambda batch: replace(batch, frame=_renamed(batch.frame, wanted)))

        texts = {name: opened.first_texts.get(column, []) for name, column in own.items()}
        return Scan(_renamed(opened.empty, own), parts, texts)

    def outline(self) -> "Table":
        """Its names and spelling without its rows, which work on a part can take to another process."""
        return Table(self.title, self.columns, pl.DataFrame, self.spelling)


def _renamed(frame: pl.DataFrame, own: dict[str, str]) -> pl.DataFrame:
    return pl.DataFrame({name: frame.get_column(column) for name, column in own.items()})


def no_rows(title: str) -> DataError:
    return DataError(f"There are no rows in {title}. Check the export or the filter that made it.")


def table_of_series(title: str, series: list[tuple[str, pl.Series]], spelling: ParseOptions | None = None) -> Table:
    by_name = dict(series)
    return Table(
        title,
        [name for name, _ in series],
        lambda names: pl.DataFrame({name: by_name[name] for name in names}),
        spelling or ParseOptions(),
    )


def frame_table(frame: pl.DataFrame, title: str = "the table", spelling: ParseOptions | None = None) -> Table:
    return table_of_series(title, [(column.name, column) for column in frame], spelling)
