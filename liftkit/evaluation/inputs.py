"""The arguments that every score metric shares, read and checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftkit.data.columns import finite_numbers, row_weights
from liftkit.data.groups import Groups, find_groups
from liftkit.data.outcomes import binary_outcome, one_class
from liftkit.data.sources import Data, open_table
from liftkit.data.table import Spelling, as_names
from liftkit.errors import DataError
from liftkit.evaluation.ranking import Rows
from liftkit.runtime import progress
from liftkit.runtime.arrays import Flags, Floats, Ints
from liftkit.stats.checks import check_base_rate

# A column's name or, where `data` is left out, its values.
Column: TypeAlias = Any


@dataclass(frozen=True)
class Scored:
    scores: list[pl.Series]
    spelling: Spelling
    events: Flags
    weights: Floats | None
    kept: Flags | None  # None for all rows
    groups: Groups | None
    base_rate: float | None
    notes: list[str]

    @property
    def counts_are_whole(self) -> bool:
        return self.weights is None and self.base_rate is None

    def rows(self, score: pl.Series) -> Rows:
        progress.begin(f"Ranking {score.name!r}")
        values = finite_numbers(score, self.spelling, "score")
        values = values if self.kept is None else values[self.kept]
        codes, size = (self.groups.codes, self.groups.keys.height) if self.groups else (None, 1)
        return Rows(values, self.events, self.weights, codes, size, self.base_rate)

    def only_rows(self) -> Rows:
        if len(self.scores) != 1:
            raise DataError(f"Name one score, not {len(self.scores)}. Only evaluate takes several.")
        return self.rows(self.scores[0])

    def table(self, columns: dict[str, Any], group_of_row: Ints) -> pl.DataFrame:
        """A result, with undefined as null and each row's group in front."""
        table = pl.DataFrame(columns, nan_to_null=True)
        return self.groups.beside(table, group_of_row) if self.groups else table


def read_scored(
    data: Data, outcome: Column, score: Column, by: Column, weight: Column, positive: object, base_rate: float | None
) -> Scored:
    check_base_rate(base_rate)
    if outcome is None or score is None:
        raise DataError("Both outcome and score are needed: (data, 'bought', 'score'), or (outcome=y, score=p).")
    if data is None:
        data, (outcome, score, by, weight) = _named_arrays(outcome=outcome, score=score, by=by, weight=weight)
    score_names, by_names = as_names(score), as_names(by)
    names = [outcome, *score_names, *by_names, *as_names(weight)]
    if not score_names or not all(isinstance(name, str) for name in names):
        raise DataError("With data, name its columns. To pass arrays, leave data out: (outcome=y, score=p).")
    table = open_table(data, names)
    frame = table.read(names)

    target = binary_outcome(frame.get_column(outcome), positive)
    events, weights, kept = target.events, None, None
    by_columns = [frame.get_column(name) for name in by_names]
    if weight is not None:
        weights = row_weights(frame.get_column(weight), table.spelling)
        if not weights.all():
            kept = weights > 0
            events, weights, by_columns = events[kept], weights[kept], [column.filter(kept) for column in by_columns]
            if np.count_nonzero(events) in (0, len(events)):
                raise one_class(outcome, frame.get_column(outcome).filter(kept)[0])
    groups = find_groups(by_columns) if by_columns else None
    scores = [frame.get_column(name) for name in score_names]
    notes = target.notes + (groups.notes if groups else [])
    return Scored(scores, table.spelling, events, weights, kept, groups, base_rate, notes)


def _named_arrays(**arrays: Column) -> tuple[dict[str, Column], Sequence[Any]]:
    if any(isinstance(values, str) for values in arrays.values()):
        raise DataError("Column names need data. Without it, pass arrays: (outcome=y, score=p).")
    names = {role: None if values is None else "group" if role == "by" else role for role, values in arrays.items()}
    return {name: arrays[role] for role, name in names.items() if name}, list(names.values())
