"""Rules sorted, measured and labelled."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.baskets.measures import LOWEST_FIRST, ON_TESTS, Measures, prepared
from liftkit.baskets.rules import ANTECEDENT, CONSEQUENT, Rules
from liftkit.runtime import progress
from liftkit.runtime.arrays import Floats, Ints
from liftkit.runtime.threads import run_all, spans
from liftkit.stats.ordering import descending_order

_CHUNK_ROWS = 2**15


@dataclass(frozen=True)
class View:
    """How rules are shown."""

    columns: list[str]
    level: float
    sort: str | None = None
    top: int | None = None
    single_items: bool = False


def measured(rules: Rules, name: str, level: float) -> Floats:
    """One measure of prepared rules."""
    values = np.empty(len(rules))

    def fill(rows: slice) -> None:
        values[rows] = Measures(rules[rows], level)[name]

    run_all(fill, spans(len(rules), _CHUNK_ROWS))
    return values


def rule_table(rules: Rules, view: View, *, with_sides: bool = True) -> pl.DataFrame:
    # A q-value depends on the other rules, so it comes before the cut; everything else can wait until after.
    rules = prepared(rules, [*ON_TESTS.intersection(view.columns), view.sort or "count"])
    progress.begin("Making the table")
    if view.sort is None:
        order: Ints = np.arange(len(rules))
    else:
        keys = measured(rules, view.sort, view.level)
        order = descending_order(np.negative(keys, out=keys) if view.sort in LOWEST_FIRST else keys)
    if view.top is not None:
        rules, order = rules[order[: view.top]], np.arange(min(view.top, len(rules)))
    rules = prepared(rules, view.columns)
    if "p_value" not in view.columns:  # one fewer array to put in order
        rules = replace(rules, known={name: each for name, each in rules.known.items() if name != "p_value"})

    sets = rules.sets
    singles = sets.matrix(1).ravel().astype(np.uint32)

    def side(numbers: Ints) -> pl.Series:
        return sets.labels.gather(pl.Series(singles.take(numbers))) if view.single_items else sets.lists(numbers)

    def chunk(rows: slice) -> pl.DataFrame:
        chosen = rules[order[rows]]
        measures = Measures(chosen, view.level)
        sides = {"antecedent": ANTECEDENT, "consequent": CONSEQUENT} if with_sides else {}
        columns = [side(chosen.numbers[:, place]).alias(name) for name, place in sides.items()]
        return pl.DataFrame(columns + [column(name, measures[name]) for name in view.columns])

    return pl.concat(run_all(chunk, spans(len(order), _CHUNK_ROWS) or [slice(0)]))


def column(name: str, values: Floats) -> pl.Series:
    """Undefined as null."""
    return pl.Series(name, values, nan_to_null=values.dtype.kind == "f" and bool(np.isnan(values).any()))
