"""`Dataset`: the columns that an analysis uses, in memory if they fit and in partitions if not."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from operator import methodcaller
from typing import TypeVar

import numpy as np
import polars as pl

from liftkit.columns.amounts import no_weight, row_weights
from liftkit.columns.dates import ISO_DAY, infer_date_order
from liftkit.columns.factorize import safely_named
from liftkit.columns.groups import Groups, find_groups
from liftkit.columns.infer import CategoryColumn, LeftOut, NumberColumn, TypedColumn, read_as_number, read_column
from liftkit.columns.labels import comparable_ids, is_text
from liftkit.columns.names import named_like_id
from liftkit.columns.numbers import SURELY_DECIMAL, infer_decimal_mark
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.table_profile import TableProfile, count_values, merge_counts
from liftkit.columns.value_counts import ValueCounts
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import InMemory, Partitioned, keys_of, only_part, rows_by_key
from liftkit.errors import DataError, LimitError
from liftkit.io.table import Batch, Table, no_rows
from liftkit.messages import Count, RowNumber
from liftkit.phrases import counted, listed

_TEXT_BYTES = 32
_PROSE_BYTES = 256

Result = TypeVar("Result")
Reader = Callable[[pl.DataFrame], Result]


class Dataset:
    """Decides whatever depends on a whole column, so that a partition is parsed as it would be among all rows."""

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        *,
        labels: Iterable[str] = (),
        passing: Iterable[str] = (),
        may_stream: bool = True,
        allow_empty: bool = False,
    ) -> None:
        """Two hints save work. `labels` are sure to be labels, and `passing` columns are only passed through."""
        self._scan = (table if may_stream else replace(table, fetch_parts=None)).open(names)
        parts, self.empty = self._scan.parts(list(names)), self._scan.head.clear()
        self.table, self._parts, self._allow_empty = table.outline(), parts, allow_empty
        self.frame = parts.part.frame if isinstance(parts, InMemory) else None
        self._labels, self._passing = set(labels), set(passing) - set(labels)
        if self.frame is not None and self.frame.is_empty() and not allow_empty:
            raise no_rows(table.title)

    @property
    def rows(self) -> int:
        return self._profile.rows if self.frame is None else self.frame.height

    def size_of(self, names: Iterable[str]) -> int:
        """Estimate the bytes of these columns."""
        return self.rows * sum(_TEXT_BYTES if is_text(self.empty.get_column(name)) else 8 for name in names)

    def partitions_for(self, size: float) -> int:
        return self._parts.partitions_for(size)

    @property
    def is_in_memory(self) -> bool:
        return self.frame is not None

    def map(self, work: Reader[Result], names: list[str] | None = None) -> Partitioned[Result]:
        """Apply `work` to each partition's frame. If `names` is given, no other column needs to be read."""
        parts = self._parts if names is None else self._scan.parts(names)
        return parts.map(partial(_on_batch, work, None if self.is_in_memory else self.table.title))

    def map_cached(self, work: Reader[Result]) -> Partitioned[Result]:
        """Apply `work` once, and cache the results for several passes."""
        return self.map(work).cache()

    def for_columns(self, work: Callable[[str], Result], names: list[str]) -> list[Result]:
        """Columns in memory are processed in parallel. Streamed ones go one at a time, as each pass is parallel."""
        return run_all(work, names) if self.is_in_memory else list(map(work, names))

    @cached_property
    def _profile(self) -> TableProfile:
        def is_prose(name: str) -> bool:
            """A column of long text is most of the bytes and is seldom needed, so it is profiled only on demand."""
            return bool((self.first_texts(name).str.len_bytes() > _PROSE_BYTES).any())

        progress.begin(f"Reading {self.table.title}")
        texts = {each.name for each in self.empty if is_text(each)} - self._passing
        names = [name for name in self.empty.columns if name in self._labels or (name in texts and not is_prose(name))]
        parts = self.map(partial(TableProfile.of, self._labels, names), names or self.empty.columns[:1])
        found: TableProfile = parts.reduce(lambda profile: profile)
        if not (found.rows or self._allow_empty):
            raise no_rows(self.table.title)
        return found

    @cached_property
    def _first_values(self) -> dict[str, ValueCounts]:
        """Find the first value of each column that is not text. This seldom reads past the first partition."""
        found = {each.name: each for each in self.empty if not is_text(each)}

        def firsts(frame: pl.DataFrame) -> list[pl.Series]:
            return [safely_named(frame.get_column(name)).drop_nulls().head(1).rechunk().alias(name) for name in names]

        names = list(found)
        for values in self.map(firsts, names).collect(list):
            found |= {each.name: each for each in values if len(each)}
            if all(map(len, found.values())):
                break
        return {name: ValueCounts(each) for name, each in found.items()}

    def _count(self, read: Reader[pl.Series], names: list[str] | None, *, as_labels: bool) -> ValueCounts:
        add: Callable[[ValueCounts, ValueCounts], ValueCounts] = partial(merge_counts, as_labels=as_labels)
        return self.map(read, names).reduce(partial(count_values, as_labels=as_labels), add)

    def profile(self, name: str) -> ValueCounts:
        """Return enough of a column's values to decide how to parse it."""
        if self.frame is not None:
            return ValueCounts(self.frame.get_column(name))
        if name not in self._profile.counts:
            self._profile.counts[name] = self._count(methodcaller("get_column", name), [name], as_labels=False)
        counts = self._profile.counts[name]
        return counts if counts.is_complete else replace(counts, count_distinct=partial(self._count_distinct, name))

    def value_counts_of(self, name: str, *, as_labels: bool = True) -> ValueCounts:
        """Count every value of a column. Without `as_labels`, a column with many values is reduced to its shapes."""
        if not self.profile(name).is_complete:
            self._profile.counts[name] = self._count(methodcaller("get_column", name), [name], as_labels=as_labels)
        return self.profile(name)

    def _count_distinct(self, name: str) -> int:
        keys = self.partitions_for(size := 8 * self.rows)

        def split(column: pl.Series) -> Iterator[tuple[int, pl.DataFrame]]:
            return hash_partition(column.alias("id").drop_nulls().hash().unique().to_frame(), ["id"], keys)

        parts = self.map(methodcaller("get_column", name), [name])
        return sum(parts.shuffle(split, lambda _, pieces: pl.concat(pieces).n_unique(), keys, size).collect(int))

    def first_texts(self, name: str) -> pl.Series:
        """Return the first few values of a text column, without a pass."""
        column = safely_named(self._scan.head.get_column(name))
        return column.drop_nulls() if column.dtype == pl.String else pl.Series(column.name, [], pl.String)

    def number_options(self, name: str) -> ParseOptions:
        return self._spelling(name, infer_decimal_mark, SURELY_DECIMAL)

    def date_options(self, name: str) -> ParseOptions:
        return self._spelling(name, infer_date_order, ISO_DAY)

    def _spelling(self, name: str, infer: Callable[..., ParseOptions], proof: str) -> ParseOptions:
        """A value that matches `proof` can be read only one way, so finding one in the first rows saves a pass."""
        if self.is_in_memory or not is_text(self.empty.get_column(name)):
            return self.table.parsing
        proofs = [text for text in self.first_texts(name) if re.match(proof, text)]
        return infer(pl.Series(name, proofs) if proofs else self.profile(name).values, self.table.parsing)

    def weights(self, name: str | None) -> Reader[Floats | None]:
        if name is None:
            return lambda _: None
        parsing = self.number_options(name)

        def read(frame: pl.DataFrame) -> Floats:
            return row_weights(frame.get_column(name), parsing, allow_all_zero=True)

        weights = self.map(read, [name])
        if not weights.reduce(lambda each: bool(each.any())):
            raise no_weight(name)
        return (lambda _: only_part(weights)) if self.is_in_memory else read

    def infer_column(
        self, name: str, *, categorical: bool, optional: bool
    ) -> tuple[TypedColumn, Reader[TypedColumn]] | LeftOut:
        """Infer a column's type, and return it with a function that reads one partition as that type."""
        read = partial(read_column, parsing=self.table.parsing, categorical=categorical, optional=optional)
        counts = self.value_counts_of(name) if categorical else self._evidence(name, optional)
        found = read(counts)
        if isinstance(found, CategoryColumn) and not counts.is_complete:
            found = read(counts := self.value_counts_of(name))
        if isinstance(found, LeftOut):
            return found
        kind, is_date = found, isinstance(found, NumberColumn) and found.is_date
        if self.is_in_memory:
            return kind, lambda _: kind
        if isinstance(kind, CategoryColumn):
            labels = replace(kind.labels, values=kind.labels.values.clear(), spellings=None)
            return kind, lambda frame: CategoryColumn(name, replace(labels, codes=counts.per_row(frame, labels.codes)))
        parsing = self.date_options(name) if is_date else self.number_options(name)
        return kind, lambda frame: read_as_number(frame.get_column(name), parsing, is_date=is_date)

    def _evidence(self, name: str, optional: bool) -> ValueCounts:
        """Return the cheapest summary that shows a column's type."""
        empty = self.empty.get_column(name)
        if self.table.parsing.date_format == "%Y%m%d":  # shapes cannot show that every value is a date
            return self.value_counts_of(name, as_labels=False)
        is_typed = empty.dtype.is_numeric() or empty.dtype.is_temporal()
        if self.is_in_memory or not is_typed or (optional and named_like_id(name)):
            return self.profile(name)
        return self._first_values[name] if optional else ValueCounts(empty)

    def groups(self, names: list[str], kept: Reader[Flags | None] = lambda _: None) -> tuple[Groups, Reader[Ints]]:
        """Return the groups of the `kept` rows, and a function that gives the group of each kept row of a partition."""

        def chosen(frame: pl.DataFrame) -> list[pl.Series]:
            rows = kept(frame)
            return [frame.get_column(name) if rows is None else frame.get_column(name).filter(rows) for name in names]

        if self.frame is not None:
            whole = find_groups(chosen(self.frame))
            return whole, lambda _: whole.codes
        counts = [self.value_counts_of(name) for name in names]
        shape = [len(each.values) for each in counts]
        if np.prod(shape, dtype=float) >= 2**63:
            finding = f"{listed(names)} have too many values between them to be groups."
            raise LimitError(finding, " Name fewer columns.", columns=names)

        def combine(frame: pl.DataFrame) -> pl.Series:
            places = [each.places(column) for each, column in zip(counts, chosen(frame), strict=True)]
            return pl.Series(", ".join(names), np.ravel_multi_index(places, shape))

        seen = self._count(combine, None, as_labels=True)
        places = np.unravel_index(seen.values.to_numpy(), shape)
        groups = find_groups([each.values[own] for each, own in zip(counts, places, strict=True)], seen.counts)
        return groups, lambda frame: groups.codes.take(seen.places(combine(frame)))


def _on_batch(work: Reader[Result], title: str | None, batch: Batch) -> Result:
    """If an error counts or numbers the rows of one partition, say which partition of the table `title` that is."""
    try:
        return work(batch.frame)
    except DataError as error:
        if title is None or not any(isinstance(part, Count | RowNumber) for part in error.message.parts):
            raise
        first, height = batch.first or 0, batch.frame.height
        rows = f"In rows {first + 1:,} to {first + height:,}"
        rows = f"Among some {counted(height, 'row')}" if batch.first is None else rows
        message = error.message.reworded(
            lambda part: RowNumber(int(part.number) + first) if isinstance(part, RowNumber) else part
        )
        raise type(error)(f"{rows} of {title}: ", message) from None


def hash_partition(frame: pl.DataFrame, ids: list[str], count: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Split rows by the hash of their ids, into `count` keys. Rows with no id may be many, so they are spread."""
    if count == 1:
        return iter([(0, frame)])
    hashes, is_null = np.zeros(frame.height, np.uint64), np.zeros(frame.height, bool)
    for name in ids:
        column = comparable_ids(frame.get_column(name))
        hashes = hashes * np.uint64(31) + column.to_physical().hash(1).to_numpy()
        if column.has_nulls():
            is_null |= column.is_null().to_numpy()
    keys = keys_of(hashes, count)
    keys[is_null] = np.arange(np.count_nonzero(is_null)) % count
    frame = frame.rechunk()
    return ((key, frame[rows]) for key, rows in rows_by_key(keys, count))
