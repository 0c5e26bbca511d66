"""A column too long to hold, as its values and how many rows have each.

How to read a column depends on all of it: which mark is the decimal one, which spelling of a label is the commonest.
A tally adds up over parts, and the readers take it in the column's place.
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
    is_complete: bool = True  # or else a value stands for all that are written like it
    count_distinct: Callable[[], int] | None = None  # where it is not complete

    def rows(self, chosen: Flags | pl.Series | None = None) -> int:
        """How many rows have these values, or any."""
        if chosen is None:
            return len(self.values) if self.counts is None else int(self.counts.sum())
        return int(chosen.sum() if self.counts is None else self.counts[np.asarray(chosen)].sum())

    @property
    def present(self) -> int:
        return self.values.count() if self.counts is None else self.rows(self._is_present)

    @property
    def _is_present(self) -> pl.Series:
        return safely_named(self.values).is_not_null()

    def glance(self, size: int) -> pl.Series:
        """The values of about so many rows, none null."""
        if self.counts is None:
            present = safely_named(self.values).drop_nulls()
            return present if len(present) <= size else present[np.arange(0, len(present), len(present) // size + 1)]
        running = np.cumsum(self.counts * self._is_present.to_numpy())
        return safely_named(self.values)[
            np.searchsorted(running, np.arange(0, running[-1], running[-1] // size + 1), "right")
        ]

    def places(self, column: pl.Series) -> Ints:
        """Where each of some rows stands among the values."""
        found = distinct(column)
        known = pl.DataFrame({"value": self.values}).with_row_index()
        places = pl.DataFrame({"value": found.values}).join(
            known, "value", "left", nulls_equal=True, maintain_order="left"
        )
        if places["index"].has_nulls():
            raise DataError(f"{column.name!r} changed while it was being read. Run this again on a source at rest.")
        return np.asarray(places["index"].to_numpy().take(found.codes))

    def spread(self, frame: pl.DataFrame, by_value: Array) -> Array:
        """What was found for each value, for each of a part's rows."""
        return by_value if self.counts is None else by_value.take(self.places(frame.get_column(self.values.name)))


def as_value_counts(column: pl.Series | ValueCounts) -> ValueCounts:
    return column if isinstance(column, ValueCounts) else ValueCounts(column)
