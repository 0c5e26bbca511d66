"""The arguments that every score metric shares, read and checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftkit.data.batches import Batches
from liftkit.data.sources.opening import Data, open_table
from liftkit.data.table import Spelling, Table, as_names
from liftkit.data.values.columns import amounts_of, finite_numbers
from liftkit.data.values.groups import Groups
from liftkit.data.values.outcomes import binary_outcome, one_class
from liftkit.errors import DataError, listed, merged_notes
from liftkit.evaluation.ranking import Rows
from liftkit.runtime import progress
from liftkit.runtime.arrays import Flags, Floats, Ints
from liftkit.runtime.parts import Parts, whole
from liftkit.stats.checks import check_base_rate

# A column's name or, where `data` is left out, its values.
Column: TypeAlias = Any

_ARRAY_NAMES = {"by": "group"}


@dataclass(frozen=True)
class _Part:
    scores: dict[str, Floats]
    rows: Rows  # with the first score
    amounts: Floats | None
    notes: list[str]

    def has_classes(self) -> Flags:
        return np.array([not self.rows.events.all(), self.rows.events.any()])


@dataclass(frozen=True)
class Scored:
    scores: list[tuple[str, pl.DataType]]
    groups: Groups | None
    counts_are_whole: bool
    notes: list[str]
    _parts: Parts[_Part]

    def parts(self, name: str) -> Parts[Rows]:
        progress.begin(f"Ranking {name!r}")
        return self._parts.map(lambda part: replace(part.rows, scores=part.scores[name]))

    @property
    def only_score(self) -> str:
        if len(self.scores) != 1:
            raise DataError(f"Name one score, not {len(self.scores)}. Only evaluate and compare take several.")
        return self.scores[0][0]

    def only_rows(self) -> Rows:
        return whole(self.parts(self.only_score))

    def with_amounts(self) -> Parts[tuple[Rows, Floats]]:
        return self._parts.map(lambda part: (part.rows, np.asarray(part.amounts)))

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
    *,
    may_stream: bool = False,
) -> Scored:
    check_base_rate(base_rate)
    if outcome is None or score is None:
        raise DataError("Both outcome and score are needed: (data, 'bought', 'score'), or (outcome=y, score=p).")
    table, names = open_roles(data, outcome=outcome, score=score, by=by, weight=weight, value=value)
    if not names["score"]:
        raise DataError("Name at least one score.")
    every = [name for each in names.values() for name in each]
    batches = Batches(table, every, labels=names["outcome"] + names["by"], may_stream=may_stream)
    outcomes = batches.tally(names["outcome"][0])
    target = binary_outcome(outcomes, positive)
    spellings = {name: batches.number_spelling(name) for name in names["score"] + names["weight"] + names["value"]}
    weights_of = batches.weights(next(iter(names["weight"]), None))

    def kept_rows(frame: pl.DataFrame) -> Flags | None:
        weights = weights_of(frame)
        return None if weights is None or weights.min(initial=1) > 0 else weights > 0

    groups, groups_of = batches.groups(names["by"], kept_rows) if names["by"] else (None, lambda _: None)
    group_count = groups.keys.height if groups else 1

    def part(frame: pl.DataFrame) -> _Part:
        events, notes = outcomes.spread(frame, target.events), list[str]()
        amounts = [amounts_of(frame.get_column(name), spellings[name], events, notes) for name in names["value"]]
        scores = {name: finite_numbers(frame.get_column(name), spellings[name], "score") for name in names["score"]}
        weights = weights_of(frame)
        if weights is not None and (kept := kept_rows(frame)) is not None:
            events, weights, amounts = events[kept], weights[kept], [each[kept] for each in amounts]
            scores = {name: each[kept] for name, each in scores.items()}
        rows = Rows(scores[names["score"][0]], events, weights, groups_of(frame), group_count, base_rate)
        return _Part(scores, rows, next(iter(amounts), None), notes)

    parts, notes = batches.converted(part), list(target.notes)
    if names["value"]:
        notes += merged_notes(parts.each(lambda part: part.notes))
    if names["weight"]:
        has_classes = parts.total(_Part.has_classes)
        if not has_classes.all():
            raise one_class(outcomes.values.name, outcomes.values.filter(target.events == has_classes[1])[0])
    notes += groups.notes if groups else []
    scores = [(name, batches.empty.get_column(name).dtype) for name in names["score"]]
    return Scored(scores, groups, weight is None and base_rate is None, notes, parts)


def read_roles(data: Data, **roles: Column) -> tuple[dict[str, list[pl.Series]], Spelling]:
    table, names = open_roles(data, **roles)
    frame = table.read([name for each in names.values() for name in each])
    return {role: [frame.get_column(name) for name in each] for role, each in names.items()}, table.spelling


def open_roles(data: Data, **roles: Column) -> tuple[Table, dict[str, list[str]]]:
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
    return open_table(data, every), names


def _by_name(role: str, values: Column) -> Mapping[object, Column]:
    if values is None:
        return {}
    return values if isinstance(values, Mapping) else {_ARRAY_NAMES.get(role, role): values}
