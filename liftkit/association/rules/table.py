"""Turns rules into a table: sorts them, keeps the top, and adds their labels and measures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.association.rules.measures import LOWEST_FIRST, ON_TESTS, Measures, compute_measures
from liftkit.association.rules.rule_set import ANTECEDENT, CONSEQUENT, Rules
from liftkit.engine import progress
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.stats.argsort import descending_order

_CHUNK_ROWS = 2**15


@dataclass(frozen=True)
class RuleView:
    columns: list[str]
    level: float
    sort: str | None = None
    top: int | None = None
    single_items: bool = False


def measure_values(rules: Rules, name: str, level: float) -> Floats:
    """One measure of rules that have been through `compute_measures`."""
    values = np.empty(len(rules))

    def fill(rows: slice) -> None:
        values[rows] = Measures(rules[rows], level)[name]

    run_all(fill, chunk_slices(len(rules), _CHUNK_ROWS))
    return values


def rule_table(rules: Rules, view: RuleView, *, with_sides: bool = True) -> pl.DataFrame:
    # A q-value depends on the other rules, so it is computed before the cut to `top`. Other measures can wait.
    rules = compute_measures(rules, [*ON_TESTS.intersection(view.columns), view.sort or "count"])
    progress.begin("Making the table")
    if view.sort is None:
        order: Ints = np.arange(len(rules))
    else:
        keys = measure_values(rules, view.sort, view.level)
        order = descending_order(np.negative(keys, out=keys) if view.sort in LOWEST_FIRST else keys)
    if view.top is not None:
        rules, order = rules[order[: view.top]], np.arange(min(view.top, len(rules)))
    rules = compute_measures(rules, view.columns)

    sets = rules.sets
    singles = sets.matrix(1).ravel().astype(np.uint32)

    def labeller(side: int) -> Callable[[Ints], pl.Series]:
        if view.single_items:
            return lambda numbers: sets.labels[singles.take(numbers)]
        return sets.labeller(rules.numbers[:, side])

    places = {"antecedent": ANTECEDENT, "consequent": CONSEQUENT} if with_sides else {}
    sides = [(name, place, labeller(place)) for name, place in places.items()]

    def chunk(rows: slice) -> pl.DataFrame:
        chosen = rules[order[rows]]
        measures = Measures(chosen, view.level)
        columns = [label(chosen.numbers[:, place]).alias(name) for name, place, label in sides]
        return pl.DataFrame(columns + [measure_column(name, measures[name]) for name in view.columns])

    return pl.concat(run_all(chunk, chunk_slices(len(order), _CHUNK_ROWS) or [slice(0)]))


def measure_column(name: str, values: Floats) -> pl.Series:
    """A column in which undefined and infinite values are null."""
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return pl.Series(name, values)
    return pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
