"""`Table`, the interface that every source meets: files, globs, duckdb, frames and Spark."""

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

HEAD_ROWS = 32  # how many rows are looked at before any pass


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    first: int | None = None  # the number of rows before this batch, or None if the rows have no order


@dataclass(frozen=True)
class Scan:
    """Some columns of a table, in one partition if they fit in memory and in several if not."""

    head: pl.DataFrame  # the first rows, if they cost nothing to get; otherwise only the columns' types
    parts: Callable[[list[str]], Partitioned[Batch]]  # the batches hold at least the columns named

    @staticmethod
    def whole(frame: pl.DataFrame) -> "Scan":
        return Scan(frame.head(HEAD_ROWS), lambda _: InMemory(Batch(frame)))


@dataclass(frozen=True)
class Fingerprint:
    """Two fingerprints of a source differ if its rows may have changed in between."""

    written_at: float = 0  # the time of the last change, in seconds since 1970
    state: object = None


@dataclass(frozen=True)
class Table:
    """What every source provides: its column names, a way to read some columns, and a fingerprint.

    `fetch` returns the named columns whole. A source that may not fit in memory also gives `fetch_parts`, most easily
    through `Stream.table`. Callers use `read` and `open`, which accept a name in any case and spacing.
    """

    title: str  # how messages name the table
    columns: list[str]
    fetch: Callable[[list[str]], pl.DataFrame]
    parsing: ParseOptions = field(default_factory=ParseOptions)
    fetch_parts: Callable[[list[str]], Scan] | None = None
    fingerprint: Callable[[], Fingerprint] = Fingerprint
    _indexes: dict[object, dict[str, list[str]]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def matches(self, name: str) -> list[str]:
        """Return the columns with exactly this name or, if there are none, with this name in any case and spacing."""
        for key in (str, name_key, word_key):
            if key not in self._indexes:
                index = defaultdict(list)
                for column in self.columns:
                    index[key(column)].append(column)
                self._indexes[key] = index
            if found := self._indexes[key].get(key(name)):
                return found
        return []

    def resolve(self, name: str) -> str:
        """Return the table's own spelling of a column name."""
        if not isinstance(name, str):
            raise DataError(f"One column of {self.title} is needed here, by name; got {name!r}.")
        found = self.matches(name)
        if not found:
            finding = f"There is no column {name!r} in {self.title}.{did_you_mean(name, self.columns)}"
            others = f" Its columns are {listed(self.columns, 30) or 'none: it is empty'}."
            raise DataError(finding, others, code="no_such_column", columns=[name])
        if len(found) > 1:
            finding = f"{len(found)} columns of {self.title} are named {name!r}."
            raise DataError(finding, " Rename all but one.", code="repeated_column", columns=found)
        return found[0]

    def read(self, names: Sequence[str], *, allow_empty: bool = False) -> pl.DataFrame:
        """Read these columns into memory, each once, under the names that the caller used."""
        own = {name: self.resolve(name) for name in names}
        progress.begin(f"Reading {self.title}")
        frame = self.fetch(list(dict.fromkeys(own.values())))
        if frame.is_empty() and not allow_empty:
            raise no_rows(self.title)
        return _rename(frame, own)

    def open(self, names: Sequence[str]) -> Scan:
        if self.fetch_parts is None:
            return Scan.whole(self.read(names, allow_empty=True))
        own = {name: self.resolve(name) for name in names}
        progress.begin(f"Reading {self.title}")
        scan = self.fetch_parts(list(dict.fromkeys(own.values())))

        def parts(some: list[str]) -> Partitioned[Batch]:
            wanted = {name: own[name] for name in some}
            found = scan.parts(list(dict.fromkeys(wanted.values())))
            return found.map(lambda batch: replace(batch, frame=_rename(batch.frame, wanted)))

        return Scan(_rename(scan.head, own), parts)

    def outline(self) -> "Table":
        """Return a copy without the rows, which is small enough to send to another process."""
        return Table(self.title, self.columns, pl.DataFrame, self.parsing)


def _rename(frame: pl.DataFrame, own: dict[str, str]) -> pl.DataFrame:
    return pl.DataFrame({name: frame.get_column(column) for name, column in own.items()})


def no_rows(title: str) -> DataError:
    return DataError(f"There are no rows in {title}. Check the export or the filter that made it.", code="no_rows")


def frame_table(frame: pl.DataFrame, title: str = "the table", parsing: ParseOptions | None = None) -> Table:
    def fetch(names: list[str]) -> pl.DataFrame:
        return _rename(frame, {name: name for name in names})

    return Table(title, frame.columns, fetch, parsing or ParseOptions())
