"""The arguments that every score metric shares, read and checked once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftkit.data.columns import amounts_of, finite_numbers, row_weights
from liftkit.data.groups import Groups, find_groups
from liftkit.data.outcomes import binary_outcome, one_class
from liftkit.data.sources import Data, open_table
from liftkit.data.table import Spelling, as_names
from liftkit.errors import DataError, listed
from liftkit.evaluation.ranking import Rows
from liftkit.runtime import progress
from liftkit.runtime.arrays import Flags, Floats, Ints
from liftkit.stats.checks import check_base_rate

# A column's name or, where `data` is left out, its values.
Column: TypeAlias = Any

_ARRAY_NAMES = {"by": "group"}


@dataclass(frozen=True)
class Scored:
    scores: list[pl.Series]
    spelling: Spelling
    events: Flags
    weights: Floats | None
    amounts: Floats | None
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
            raise DataError(f"Name one score, not {len(self.scores)}. Only evaluate and compare take several.")
        return self.rows(self.scores[0])

    def table(self, columns: dict[str, Any], group_of_row: Ints) -> pl.DataFrame:
        """A result, with undefined as null and each row's group in front."""
        table = pl.DataFrame(columns, nan_to_null=True)
        return self.groups.beside(table, group_of_row) if self.groups else table


def read_scored(
    data: Data,
    outcome: Column,
    score: Column,
    by: Column,
    weight: Column,
    positive: object,
    base_rate: float | None,
    value: Column = None,
) -> Scored:
    check_base_rate(base_rate)
    if outcome is None or score is None:
        raise DataError("Both outcome and score are needed: (data, 'bought', 'score'), or (outcome=y, score=p).")
    columns, spelling = read_roles(data, outcome=outcome, score=score, by=by, weight=weight, value=value)
    if not columns["score"]:
        raise DataError("Name at least one score.")
    target = binary_outcome(columns["outcome"][0], positive)
    events, weights, kept, by_columns, notes = target.events, None, None, columns["by"], list(target.notes)
    amounts = None if value is None else amounts_of(columns["value"][0], spelling, events, notes)
    if weight is not None:
        weights = row_weights(columns["weight"][0], spelling)
        if not weights.all():
            kept = weights > 0
            events, weights, by_columns = events[kept], weights[kept], [column.filter(kept) for column in by_columns]
            amounts = None if amounts is None else amounts[kept]
            if np.count_nonzero(events) in (0, len(events)):
                raise one_class(columns["outcome"][0].name, columns["outcome"][0].filter(kept)[0])
    groups = find_groups(by_columns) if by_columns else None
    notes += groups.notes if groups else []
    return Scored(columns["score"], spelling, events, weights, amounts, kept, groups, base_rate, notes)


def read_roles(data: Data, **roles: Column) -> tuple[dict[str, list[pl.Series]], Spelling]:
    """Each role's columns: by name or, with no data, from an array or a dict of arrays. Only some take several."""
    if data is None:
        if any(isinstance(values, str) for values in roles.values()):
            raise DataError("Column names need data. Without it, pass arrays: (outcome=y, score=p).")
        arrays = {role: _by_name(role, values) for role, values in roles.items()}
        data = {str(name): values for named in arrays.values() for name, values in named.items()}
        roles = {role: list(map(str, named)) or None for role, named in arrays.items()}
        if len(data) < sum(map(len, arrays.values())):
            raise DataError(f"Give the arrays names other than {listed(roles)}.")
    names = {role: as_names(each) for role, each in roles.items()}
    every = [name for each in names.values() for name in each]
    if not all(isinstance(name, str) for name in every):
        raise DataError("With data, name its columns. To pass arrays, leave data out: (outcome=y, score=p).")
    for role, each in names.items():
        if role not in ("score", "by") and len(each) != 1 and roles[role] is not None:
            raise DataError(f"Name one column as {role}; got {listed(each)}.")
    table = open_table(data, every)
    frame = table.read(every)
    return {role: [frame.get_column(name) for name in each] for role, each in names.items()}, table.spelling


def _by_name(role: str, values: Column) -> Mapping[object, Column]:
    if values is None:
        return {}
    return values if isinstance(values, Mapping) else {_ARRAY_NAMES.get(role, role): values}
