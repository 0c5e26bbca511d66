"""Numbering the groups that the `by` columns define."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import combine_codes, encode_labels, in_natural_order
from liftkit.columns.value_counts import ValueCounts
from liftkit.engine.arrays import Ints
from liftkit.errors import DataError
from liftkit.messages import Option


@dataclass(frozen=True)
class Groups:
    """Groups come in sorted order, with null as the last."""

    codes: Ints
    keys: pl.DataFrame  # one row for each group
    notes: list[str]

    def beside(self, table: pl.DataFrame, group_of_row: Ints) -> pl.DataFrame:
        """Put the keys of each row's group in front of a result table."""
        if clashes := [name for name in self.keys.columns if name in table.columns]:
            finding = Option("by", clashes[0]) + " has the name of a result column."
            raise DataError(finding, " Rename it first.", columns=clashes)
        return self.keys[group_of_row].hstack(table)


def find_groups(columns: list[pl.Series], counts: Ints | None = None) -> Groups:
    parts = [in_natural_order(encode_labels(ValueCounts(column, counts))) for column in columns]
    codes, size = combine_codes(parts)
    member = np.empty(size, np.int64)
    member[codes] = np.arange(len(codes))
    places = [pl.Series(part.codes[member]).replace(-1, None) for part in parts]
    keys = {part.values.name: safely_named(part.values).gather(own) for part, own in zip(parts, places, strict=True)}
    return Groups(codes, pl.DataFrame(keys), [note for part in parts for note in part.notes])
