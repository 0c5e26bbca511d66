"""Reads and checks the columns that the score metrics share: outcome, scores, groups, weights and customers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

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
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Table
from liftkit.messages import Option, PythonAdvice
from liftkit.metrics.clusters import Dependence, Observations, find_dependence
from liftkit.metrics.ranking.sort import ScoreRows
from liftkit.notes import merged_notes, note
from liftkit.phrases import listed
from liftkit.stats.design_effect import WeightSummary
from liftkit.validation import check_base_rate

# A column's name or, where `data` is left out, its values.
Column: TypeAlias = Any
ScoreCount: TypeAlias = Literal["one", "one or more", "two or more"]

AMOUNTS = "\0amounts"  # a key that cannot be the name of a score

_PASS_ARRAYS = PythonAdvice("(outcome=y, score=p)", "a column for each")


class Roles(NamedTuple):
    outcome: Column
    score: Column
    by: Column = None
    weight: Column = None
    value: Column = None
    customer: Column = None


@dataclass(frozen=True)
class _Partition:
    scores: dict[str, Floats]
    rows: ScoreRows  # with the first score
    amounts: Floats | None
    customers: Ints | None
    notes: list[str]

    def weight_summary(self) -> tuple[Flags, WeightSummary]:
        """Returns whether each class has any weight, and a summary of the weights."""
        return np.array([not self.rows.events.all(), self.rows.events.any()]), WeightSummary.of(self.rows.weights)

    def observations(self) -> Observations:
        amounts = {} if self.amounts is None else {AMOUNTS: self.amounts}
        return Observations(self.rows, self.customers, self.scores | amounts)


@dataclass(frozen=True)
class ScoredData:
    scores: list[tuple[str, pl.DataType]]
    groups: Groups | None
    counts_are_whole: bool
    notes: list[str]
    _parts: Partitioned[_Partition]
    unit: float  # the weight of one observation
    dependence: Dependence | None  # its sample's columns are the scores and any amounts

    def parts(self, name: str | None = None) -> Partitioned[ScoreRows]:
        """The rows with one of the scores, by default the first."""
        score = self.scores[0][0] if name is None else name
        progress.begin(f"Ranking {score!r}")
        return self._parts.map(lambda part: replace(part.rows, scores=part.scores[score]))

    def with_amounts(self) -> Partitioned[tuple[ScoreRows, Floats]]:
        return self._parts.map(lambda part: (part.rows, np.asarray(part.amounts)))

    def table(self, columns: dict[str, Any], group_of_row: Ints) -> pl.DataFrame:
        """Build a result, with NaN as null and each row's group in the first columns."""
        table = pl.DataFrame(columns, nan_to_null=True)
        return self.groups.beside(table, group_of_row) if self.groups else table


def read_scored(
    data: Data,
    roles: Roles,
    positive: object,
    base_rate: float | None = None,
    *,
    scores: ScoreCount = "one",
    may_stream: bool = False,
) -> ScoredData:
    check_base_rate(base_rate)
    if roles.outcome is None or roles.score is None:
        raise DataError("Both outcome and score are needed: (data, 'bought', 'score'), or ", _PASS_ARRAYS, ".")
    table, names = open_roles(data, roles._asdict(), scores)
    every, labels = [name for role in Roles._fields for name in names[role]], names["outcome"] + names["by"]
    dataset = Dataset(table, every, labels=labels, passing=names["customer"], may_stream=may_stream)
    outcomes = dataset.value_counts_of(names["outcome"][0])
    target = binary_outcome(outcomes, positive)
    spellings = {name: dataset.number_options(name) for name in names["score"] + names["weight"] + names["value"]}
    weights_of = dataset.weights(next(iter(names["weight"]), None))

    def kept_rows(frame: pl.DataFrame) -> Flags | None:
        weights = weights_of(frame)
        return None if weights is None or weights.min(initial=1) > 0 else weights > 0

    groups, groups_of = dataset.groups(names["by"], kept_rows) if names["by"] else (None, lambda _: None)
    group_count = groups.keys.height if groups else 1

    def part(frame: pl.DataFrame) -> _Partition:
        events, notes = outcomes.per_row(frame, target.events), list[str]()
        amounts = [amounts_of(frame.get_column(name), spellings[name], events, notes) for name in names["value"]]
        scores = {name: finite_numbers(frame.get_column(name), spellings[name], "score") for name in names["score"]}
        weights, customers = weights_of(frame), [customer_keys(frame.get_column(name)) for name in names["customer"]]
        if weights is not None and (kept := kept_rows(frame)) is not None:
            events, weights, amounts = events[kept], weights[kept], [each[kept] for each in amounts]
            scores = {name: each[kept] for name, each in scores.items()}
            customers = [each[kept] for each in customers]
        rows = ScoreRows(scores[names["score"][0]], events, weights, groups_of(frame), group_count, base_rate)
        return _Partition(scores, rows, next(iter(amounts), None), next(iter(customers), None), notes)

    parts, notes = dataset.map_cached(part), list(target.notes)
    if names["value"]:
        notes += merged_notes(parts.collect(lambda part: part.notes))
    weighting = WeightSummary.of(None)
    if names["weight"]:
        has_classes, weighting = parts.reduce(_Partition.weight_summary)
        if not has_classes.all():
            raise one_class(outcomes.values.name, outcomes.values.filter(target.events == has_classes[1])[0])
    notes += groups.notes if groups else []
    dtypes = [(name, dataset.empty.get_column(name).dtype) for name in names["score"]]
    dependence = find_dependence(parts.map(_Partition.observations), bool(names["customer"]), weighting.are_sampling)
    notes += repeat_notes(dependence, names["guessed"])
    are_whole = roles.weight is None and base_rate is None
    return ScoredData(dtypes, groups, are_whole, notes, parts, weighting.unit, dependence)


def repeat_notes(dependence: Dependence | None, guessed: list[str]) -> list[str]:
    """Report a customer column that was guessed from its name, if it changed the intervals."""
    if dependence is None or dependence.design.customers is None or not guessed:
        return []
    text = f"Intervals allow for customers with several rows, by {guessed[0]!r}. " + Option("customer", None)
    return [note("repeat_customers", text, " takes rows as independent.", columns=guessed)]


def read_roles(data: Data, **roles: Column) -> tuple[dict[str, list[pl.Series]], ParseOptions]:
    table, names = open_roles(data, roles)
    frame = table.read([name for each in names.values() for name in each])
    return {role: [frame.get_column(name) for name in each] for role, each in names.items()}, table.parsing


def open_roles(data: Data, roles: dict[str, Column], scores: ScoreCount = "one") -> tuple[Table, dict[str, list[str]]]:
    """Open the table and name each role's columns. With no data, each role is an array or a dict of arrays.

    The extra role "guessed" repeats the customer column, if `customer="auto"` found one.
    """
    is_auto = False
    if isinstance(customer := roles.get("customer"), str):
        is_auto, roles["customer"] = customer == "auto", next(iter(named_customer(customer)), None)
    if data is None:
        if any(isinstance(values, str) for values in roles.values()):
            raise DataError("Column names need data. Without it, pass arrays: ", _PASS_ARRAYS, ".")
        arrays = {role: _by_name(role, values) for role, values in roles.items()}
        data = {str(name): values for named in arrays.values() for name, values in named.items()}
        roles = {role: list(map(str, named)) or None for role, named in arrays.items()}
        if len(data) < sum(map(len, arrays.values())):
            raise DataError(f"Give the arrays names other than {listed(roles)}.")
    names = {role: as_names(each) for role, each in roles.items()}
    every = [name for each in names.values() for name in each]
    if not all(isinstance(name, str) for name in every):
        raise DataError("With data, name its columns. To pass arrays, leave data out: ", _PASS_ARRAYS, ".")
    for role, each in names.items():
        if role not in ("score", "by", "strata") and len(each) != 1 and roles[role] is not None:
            raise DataError("Name one column as ", Option(role), f"; got {listed(each)}.")
    if "score" in names:
        _check_score_count(names["score"], scores)
    table = open_table(data, every)
    guessed = as_names(customer_column(table, "auto", apart=every)) if is_auto else []
    return table, names | {"customer": guessed or names.get("customer", []), "guessed": guessed}


def _check_score_count(names: list[str], wanted: ScoreCount) -> None:
    if not names:
        raise DataError("Name at least one score.")
    if wanted == "one" and len(names) > 1:
        raise DataError(f"Name one score, not {len(names)}. Only evaluate and compare take several.")
    if wanted == "two or more" and len(set(names)) < max(len(names), 2):
        raise DataError("Name two or more different scores to compare, as in ", Option("scores", ["new", "old"]), ".")


def _by_name(role: str, values: Column) -> Mapping[object, Column]:
    if values is None:
        return {}
    return values if isinstance(values, Mapping) else {"group" if role == "by" else role: values}
