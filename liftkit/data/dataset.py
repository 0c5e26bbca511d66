"""Columns of any length: read whole if they fit and in parts if not, behind one way of working on them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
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
from liftkit.engine.partitions import InMemory, Partitioned, keys_of, rows_by_key
from liftkit.errors import DataError, LimitError
from liftkit.io.table import FIRST_TEXTS, Batch, Table, no_rows
from liftkit.phrases import counted, listed

_TEXT_BYTES = 32
_PROSE_BYTES = 256

Result = TypeVar("Result")
Reader = Callable[[pl.DataFrame], Result]


class Dataset:
    """Whatever depends on a whole column is settled here, so that each part then reads as it would among all rows."""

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
        """Two hints spare work: which columns are sure to be `labels`, and which are only `passing` through."""
        self._opened = (table if may_stream else replace(table, fetch_parts=None)).open(names)
        parts, self.empty = self._opened.parts(list(names)), self._opened.empty
        self.table, self._parts, self._allow_empty = table.outline(), parts, allow_empty
        self.frame = parts.part.frame if isinstance(parts, InMemory) else None
        self._labels, self._passing = set(labels), set(passing) - set(labels)
        if self.frame is not None and self.frame.is_empty() and not allow_empty:
            raise no_rows(table.title)

    @property
    def rows(self) -> int:
        return self._survey.rows if self.frame is None else self.frame.height

    def size_of(self, names: Iterable[str]) -> int:
        """In bytes, roughly."""
        return self.rows * sum(_TEXT_BYTES if is_text(self.empty.get_column(name)) else 8 for name in names)

    def partitions_for(self, size: float) -> int:
        return self._parts.partitions_for(size)

    @property
    def is_whole(self) -> bool:
        return self.frame is not None

    def map(self, work: Reader[Result], names: list[str] | None = None) -> Partitioned[Result]:
        """`names` are the only columns that the work needs."""
        parts = self._parts if names is None or self.is_whole else self._opened.parts(names)
        return parts.map(partial(_on_batch, work, None if self.is_whole else self.table.title))

    def converted(self, work: Reader[Result]) -> Partitioned[Result]:
        """For several passes."""
        return self.map(work).cache()

    def for_columns(self, work: Callable[[str], Result], names: list[str]) -> list[Result]:
        """On threads, unless a column may need a pass, which uses them itself."""
        return run_all(work, names) if self.is_whole else list(map(work, names))

    @cached_property
    def _survey(self) -> TableProfile:
        def is_prose(name: str) -> bool:
            """Such a column is most of the bytes and is seldom asked about, so it waits until it is."""
            return bool((self.first_texts(name).str.len_bytes() > _PROSE_BYTES).any())

        progress.begin(f"Reading {self.table.title}")
        names = [
            each.name
            for each in self.empty
            if each.name in self._labels
            or (is_text(each) and each.name not in self._passing and not is_prose(each.name))
        ]
        parts = self.map(partial(TableProfile.of, self._labels, names), names or self.empty.columns[:1])
        found: TableProfile = parts.reduce(lambda survey: survey)
        if not (found.rows or self._allow_empty):
            raise no_rows(self.table.title)
        return found

    @cached_property
    def _present(self) -> dict[str, ValueCounts]:
        """For each column, a value if it has any. Seldom does that take more than the first part."""
        found = {each.name: each for each in self.empty if not is_text(each)}

        def firsts(frame: pl.DataFrame) -> list[pl.Series]:
            return [safely_named(frame.get_column(name)).drop_nulls().head(1).rechunk().alias(name) for name in names]

        names = list(found)
        for values in self.map(firsts, names).collect(list):
            found |= {each.name: each for each in values if len(each)}
            if all(map(len, found.values())):
                break
        return {name: ValueCounts(each) for name, each in found.items()}

    def _tallied(self, read: Reader[pl.Series], names: list[str] | None, *, as_labels: bool) -> ValueCounts:
        add: Callable[[ValueCounts, ValueCounts], ValueCounts] = partial(merge_counts, as_labels=as_labels)
        return self.map(read, names).reduce(partial(count_values, as_labels=as_labels), add)

    def survey(self, name: str) -> ValueCounts:
        """Enough to decide how a column reads."""
        if self.frame is not None:
            return ValueCounts(self.frame.get_column(name))
        if name not in self._survey.tallies:
            self._survey.tallies[name] = self._tallied(lambda frame: frame.get_column(name), [name], as_labels=False)
        tally = self._survey.tallies[name]
        return tally if tally.is_complete else replace(tally, count_distinct=partial(self._count_distinct, name))

    def tally(self, name: str, *, as_labels: bool = True) -> ValueCounts:
        """Every value of a column of labels; of any other column, only if they are few."""
        if not self.survey(name).is_complete:
            self._survey.tallies[name] = self._tallied(
                lambda frame: frame.get_column(name), [name], as_labels=as_labels
            )
        return self.survey(name)

    def _count_distinct(self, name: str) -> int:
        keys = self._parts.partitions_for(8 * self.rows)

        def deal(frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
            return hash_partition(
                frame.get_column(name).alias("id").drop_nulls().hash().unique().to_frame(), ["id"], keys
            )

        counts = self.map(lambda frame: frame, [name]).shuffle(
            deal, lambda _, pieces: pl.concat(pieces).n_unique(), keys, 8 * self.rows
        )
        return sum(counts.collect(int))

    def first_texts(self, name: str) -> pl.Series:
        """A few values of a text column, for no pass."""
        if self.frame is not None:
            column: pl.Series = safely_named(self.frame.get_column(name)).head(FIRST_TEXTS).drop_nulls()
            return column
        return safely_named(pl.Series(name, self._opened.first_texts.get(name, []), pl.String))

    def number_spelling(self, name: str) -> ParseOptions:
        return self._spelling(name, infer_decimal_mark, SURELY_DECIMAL)

    def date_spelling(self, name: str) -> ParseOptions:
        return self._spelling(name, infer_date_order, ISO_DAY)

    def _spelling(
        self, name: str, settled: Callable[[pl.Series, ParseOptions], ParseOptions], proof: str
    ) -> ParseOptions:
        """One value like `proof` can be read only one way, and so spares a pass."""
        if self.is_whole or not is_text(self.empty.get_column(name)):
            return self.table.spelling
        proofs = [text for text in self.first_texts(name) if re.match(proof, text)]
        return settled(pl.Series(name, proofs) if proofs else self.survey(name).values, self.table.spelling)

    def weights(self, name: str | None) -> Reader[Floats | None]:
        if name is None:
            return lambda _: None
        spelling = self.number_spelling(name)
        if self.frame is not None:
            whole = row_weights(self.frame.get_column(name), spelling)
            return lambda _: whole
        weights = self.map(lambda frame: row_weights(frame.get_column(name), spelling, may_be_none=True), [name])
        if not weights.reduce(lambda each: bool(each.any())):
            raise no_weight(name)
        return lambda frame: row_weights(frame.get_column(name), spelling, may_be_none=True)

    def typed(
        self, name: str, *, categorical: bool, optional: bool
    ) -> tuple[TypedColumn, Reader[TypedColumn]] | LeftOut:
        """What kind of column it is, and how to read a part of it."""
        read = partial(read_column, spelling=self.table.spelling, categorical=categorical, optional=optional)
        tally = self.tally(name) if categorical else self._evidence(name, optional)
        found = read(tally)
        if isinstance(found, CategoryColumn) and not tally.is_complete:
            found = read(tally := self.tally(name))
        if isinstance(found, LeftOut):
            return found
        kind, is_date = found, isinstance(found, NumberColumn) and found.is_date
        if self.is_whole:
            return kind, lambda _: kind
        if isinstance(kind, CategoryColumn):
            labels = replace(kind.labels, values=kind.labels.values.clear(), spellings=None)
            return kind, lambda frame: CategoryColumn(name, replace(labels, codes=tally.spread(frame, labels.codes)))
        spelling = self.date_spelling(name) if is_date else self.number_spelling(name)
        return kind, lambda frame: read_as_number(frame.get_column(name), spelling, is_date=is_date)

    def _evidence(self, name: str, optional: bool) -> ValueCounts:
        """The least that shows what kind of column it is."""
        empty = self.empty.get_column(name)
        if self.table.spelling.date_format == "%Y%m%d":  # only every value can show that all are dates
            return self.tally(name, as_labels=False)
        is_typed = empty.dtype.is_numeric() or empty.dtype.is_temporal()
        if self.is_whole or not is_typed or (optional and named_like_id(name)):
            return self.survey(name)
        return self._present[name] if optional else ValueCounts(empty)

    def groups(self, names: list[str], kept: Reader[Flags | None] = lambda _: None) -> tuple[Groups, Reader[Ints]]:
        """The groups that the rows `kept` fall in, and how to find those of a part's kept rows."""

        def chosen(frame: pl.DataFrame) -> list[pl.Series]:
            rows = kept(frame)
            return [frame.get_column(name) if rows is None else frame.get_column(name).filter(rows) for name in names]

        if self.frame is not None:
            whole = find_groups(chosen(self.frame))
            return whole, lambda _: whole.codes
        tallies = [self.tally(name) for name in names]
        shape = [len(each.values) for each in tallies]
        if np.prod(shape, dtype=float) >= 2**63:
            raise LimitError(f"{listed(names)} have too many values between them to be groups. Name fewer columns.")

        def combined(frame: pl.DataFrame) -> pl.Series:
            places = [each.places(column) for each, column in zip(tallies, chosen(frame), strict=True)]
            return pl.Series(", ".join(names), np.ravel_multi_index(places, shape))

        seen = self._tallied(combined, None, as_labels=True)
        places = np.unravel_index(seen.values.to_numpy(), shape)
        groups = find_groups([each.values[own] for each, own in zip(tallies, places, strict=True)], seen.counts)
        return groups, lambda frame: groups.codes.take(seen.places(combined(frame)))


def _on_batch(work: Reader[Result], title: str | None, batch: Batch) -> Result:
    if title is None:
        return work(batch.frame)
    try:
        return work(batch.frame)
    except DataError as error:
        if not re.search(r"\d (row|line)s?\b", message := str(error)):
            raise
        if batch.first is None:
            raise DataError(f"Among some {counted(batch.frame.height, 'row')} of {title}: {message}") from None
        first, last = batch.first, batch.first + batch.frame.height
        message = re.sub(r"(?<= row )[\d,]*\d", lambda row: f"{int(row[0].replace(',', '')) + first:,}", message)
        raise DataError(f"In rows {first + 1:,} to {last:,} of {title}: {message}") from None


def hash_partition(frame: pl.DataFrame, ids: list[str], count: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Rows whose ids are the same label share a key. Those with no id, of which there may be many, are spread out."""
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
