"""`ValueCounts`, which stands in for a column that is too long to hold: its values, and how many rows have each.

How a column is parsed depends on all of its rows, such as which mark is the decimal one and which spelling of a label
is the commonest. Value counts add up over partitions, and the parsers accept them in place of the column.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.factorize import distinct, safely_named
from liftkit.engine.arrays import Array, Flags, Ints
from liftkit.errors import DataError


@dataclass(frozen=True)
class ValueCounts:
    values: pl.Series
    counts: Ints | None = None  # None if `values` is the column itself
    is_complete: bool = True  # if not, each value stands for all that have its shape; see `shapes_of`
    count_distinct: Callable[[], int] | None = None  # given when the values are not complete

    def rows(self, chosen: Flags | pl.Series | None = None) -> int:
        """Count the rows that have the `chosen` values, or all rows."""
        if chosen is None:
            return len(self.values) if self.counts is None else int(self.counts.sum())
        return int(chosen.sum() if self.counts is None else self.counts[np.asarray(chosen)].sum())

    @property
    def present(self) -> int:
        return self.values.count() if self.counts is None else self.rows(self._is_present)

    @property
    def _is_present(self) -> pl.Series:
        return safely_named(self.values).is_not_null()

    def sample(self, size: int) -> pl.Series:
        """Return the values of up to `size` evenly spaced rows, without nulls."""
        if self.counts is None:
            present = safely_named(self.values).drop_nulls()
            return present if len(present) <= size else present[np.arange(0, len(present), len(present) // size + 1)]
        running = np.cumsum(self.counts * self._is_present.to_numpy())
        rows = np.arange(0, running[-1], running[-1] // size + 1)
        return safely_named(self.values)[np.searchsorted(running, rows, "right")]

    def places(self, column: pl.Series) -> Ints:
        """Return the index in `values` of each row of `column`."""
        found = distinct(column)
        wanted, known = found.values.to_frame("value"), self.values.to_frame("value").with_row_index()
        places = wanted.join(known, "value", "left", nulls_equal=True, maintain_order="left")
        if places["index"].has_nulls():
            raise DataError(f"{column.name!r} changed while it was being read. Run this again.", code="source_changed")
        return np.asarray(places["index"].to_numpy().take(found.codes))

    def per_row(self, frame: pl.DataFrame, by_value: Array) -> Array:
        """Given a result for each value, return the result for each row of one partition."""
        return by_value if self.counts is None else by_value.take(self.places(frame.get_column(self.values.name)))


def as_value_counts(column: pl.Series | ValueCounts) -> ValueCounts:
    return column if isinstance(column, ValueCounts) else ValueCounts(column)
