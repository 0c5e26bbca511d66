"""The arguments that every score metric shares, read and checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftkit.columns.amounts import amounts_of, finite_numbers
from liftkit.columns.groups import Groups
from liftkit.columns.names import as_names
from liftkit.columns.outcomes import binary_outcome, one_class
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.customers import customer_column, customer_keys, named_customer
from liftkit.data.dataset import Dataset
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.partitions import Partitioned, only_part
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table
from liftkit.metrics.clusters import Dependence, Observations, dependence_of
from liftkit.metrics.ranking.sort import ScoreRows
from liftkit.notes import merged_notes
from liftkit.phrases import listed
from liftkit.stats.design_effect import WeightSummary
from liftkit.validation import check_base_rate

# A column's name or, where `data` is left out, its values.
Column: TypeAlias = Any

AMOUNTS = "\0amounts"  # which no score is named

_ARRAY_NAMES = {"by": "group"}


@dataclass(frozen=True)
class _Part:
    scores: dict[str, Floats]
    rows: ScoreRows  # with the first score
    amounts: Floats | None
    customers: Ints | None
    notes: list[str]

    def weighed(self) -> tuple[Flags, WeightSummary]:
        """Also which classes have any weight."""
        return np.array([not self.rows.events.all(), self.rows.events.any()]), WeightSummary.of(self.rows.weights)

    def observations(self) -> Observations:
        amounts = {} if self.amounts is None else {AMOUNTS: self.amounts}
        return Observations(self.rows, self.customers, self.scores | amounts)


@dataclass(frozen=True)
class Scored:
    scores: list[tuple[str, pl.DataType]]
    groups: Groups | None
    counts_are_whole: bool
    notes: list[str]
    _parts: Partitioned[_Part]
    unit: float  # the weight of one observation
    dependence: Dependence | None  # whose sample's columns are the scores, and any amounts

    def parts(self, name: str) -> Partitioned[ScoreRows]:
        progress.begin(f"Ranking {name!r}")
        return self._parts.map(lambda part: replace(part.rows, scores=part.scores[name]))

    @property
    def only_score(self) -> str:
        if len(self.scores) != 1:
            raise DataError(f"Name one score, not {len(self.scores)}. Only evaluate and compare take several.")
        return self.scores[0][0]

    def only_rows(self) -> ScoreRows:
        return only_part(self.parts(self.only_score))

    def with_amounts(self) -> Partitioned[tuple[ScoreRows, Floats]]:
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
    customer: Column = None,
) -> Scored:
    check_base_rate(base_rate)
    if outcome is None or score is None:
        raise DataError("Both outcome and score are needed: (data, 'bought', 'score'), or (outcome=y, score=p).")
    table, names = open_roles(data, outcome=outcome, score=score, by=by, weight=weight, value=value, customer=customer)
    if not names["score"]:
        raise DataError("Name at least one score.")
    every = [name for each in names.values() for name in each]
    batches = Dataset(
        table, every, labels=names["outcome"] + names["by"], passing=names["customer"], may_stream=may_stream
    )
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
        weights, customers = weights_of(frame), [customer_keys(frame.get_column(name)) for name in names["customer"]]
        if weights is not None and (kept := kept_rows(frame)) is not None:
            events, weights, amounts = events[kept], weights[kept], [each[kept] for each in amounts]
            scores = {name: each[kept] for name, each in scores.items()}
            customers = [each[kept] for each in customers]
        rows = ScoreRows(scores[names["score"][0]], events, weights, groups_of(frame), group_count, base_rate)
        return _Part(scores, rows, next(iter(amounts), None), next(iter(customers), None), notes)

    parts, notes = batches.converted(part), list(target.notes)
    if names["value"]:
        notes += merged_notes(parts.collect(lambda part: part.notes))
    weighed = WeightSummary.of(None)
    if names["weight"]:
        has_classes, weighed = parts.reduce(_Part.weighed)
        if not has_classes.all():
            raise one_class(outcomes.values.name, outcomes.values.filter(target.events == has_classes[1])[0])
    notes += groups.notes if groups else []
    scores = [(name, batches.empty.get_column(name).dtype) for name in names["score"]]
    dependence = None
    if names["customer"] or weighed.are_sampling:
        dependence = dependence_of(parts.map(_Part.observations), are_sampling=weighed.are_sampling)
    notes += repeat_notes(dependence, names["customer"], customer)
    return Scored(scores, groups, weight is None and base_rate is None, notes, parts, weighed.unit, dependence)


def repeat_notes(dependence: Dependence | None, used: list[str], asked: Column) -> list[str]:
    """A column that the caller did not name is reported, if it made a difference."""
    if dependence is None or not dependence.has_repeats or not _is_auto(asked):
        return []
    return [
        f"Intervals allow for customers with several rows, by {used[0]!r}. customer=None takes rows as independent."
    ]


def _is_auto(customer: Column) -> bool:
    return isinstance(customer, str) and customer == "auto"


def read_roles(data: Data, **roles: Column) -> tuple[dict[str, list[pl.Series]], ParseOptions]:
    table, names = open_roles(data, **roles)
    frame = table.read([name for each in names.values() for name in each])
    return {role: [frame.get_column(name) for name in each] for role, each in names.items()}, table.spelling


def open_roles(data: Data, **roles: Column) -> tuple[Table, dict[str, list[str]]]:
    """Each role's columns: by name or, with no data, from an array or a dict of arrays. Only some take several."""
    is_auto = _is_auto(roles.get("customer"))
    if isinstance(roles.get("customer"), str):
        roles["customer"] = next(iter(named_customer(roles["customer"])), None)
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
        if role not in ("score", "by", "strata") and len(each) != 1 and roles[role] is not None:
            raise DataError(f"Name one column as {role}; got {listed(each)}.")
    table = open_table(data, every)
    return table, names | ({"customer": as_names(customer_column(table, "auto", apart=every))} if is_auto else {})


def _by_name(role: str, values: Column) -> Mapping[object, Column]:
    if values is None:
        return {}
    return values if isinstance(values, Mapping) else {_ARRAY_NAMES.get(role, role): values}
