"""Rules and pairs from frequent itemsets, filtered, sorted and labelled."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.baskets import splitting
from liftkit.baskets.itemsets import CHUNK_ROWS, Itemsets, too_many
from liftkit.baskets.measures import SORT_KEYS, Measures
from liftkit.errors import DataError
from liftkit.runtime import progress
from liftkit.runtime.arrays import Ints, offsets_of
from liftkit.runtime.threads import in_parallel, run_all, spans, thread_count
from liftkit.stats.checks import check_choice, check_count, check_level, is_number
from liftkit.stats.ordering import descending_order

_SET, _ANTECEDENT, _CONSEQUENT = 0, 1, 2
_RULES_A_TASK = 2**16


@dataclass(frozen=True)
class RuleQuery:
    min_confidence: float
    min_lift: float | None
    max_consequent: int | None
    sort: str
    level: float
    max_results: int

    def __post_init__(self) -> None:
        if not (is_number(self.min_confidence) and 0 <= self.min_confidence <= 1):
            raise DataError(
                "min_confidence is the share of the antecedent's baskets that also hold the consequent, from 0 to 1 "
                f"(0.8 for 80%); got {self.min_confidence!r}."
            )
        if self.min_lift is not None and not (is_number(self.min_lift) and self.min_lift >= 0):
            raise DataError(f"min_lift must be a number from 0 up, where 1 is independence; got {self.min_lift!r}.")
        check_count("max_consequent", self.max_consequent)
        check_count("max_results", self.max_results)
        check_choice("sort", self.sort, SORT_KEYS)
        check_level(self.level)


def rule_table(sets: Itemsets, n_baskets: int, query: RuleQuery, side: Callable[[Ints], pl.Series]) -> pl.DataFrame:
    """`side` labels the sets with the given numbers."""
    progress.begin("Making rules")

    def measures(rules: Ints) -> Measures:
        both, with_a, with_b = sets.counts.take(rules.T).astype(np.float64, order="C")
        return Measures(both, with_a, with_b, n_baskets, query.level)

    index, index_starts = _index(sets)

    def candidates(task: tuple[int, slice]) -> tuple[Ints, Ints]:
        length, rows = task
        rules = np.empty(((rows.stop - rows.start) * _splits(length, query), 3), np.uint32)
        used = splitting.split(
            sets.items, sets.counts, sets.firsts, sets.first_cells, index, index_starts, length, rows.start, rows.stop,
            min(query.max_consequent or length, length), float(query.min_confidence), rules,
        )  # fmt: skip
        rules = rules[:used]
        rules = rules.copy() if query.min_lift is None else rules[measures(rules).lift >= query.min_lift]
        return rules, getattr(measures(rules), query.sort).astype(np.float64, copy=False)

    tasks = [
        (length, rows)
        for length in range(2, sets.longest + 1)
        for rows in spans(len(sets.matrix(length)), _RULES_A_TASK // _splits(length, query) + 1)
    ]
    parts, total = [], 0
    for part in in_parallel(candidates, tasks or [(2, slice(0, 0))], ahead=4 * thread_count()):
        parts.append(part)
        total += len(part[0])
        if total > query.max_results:
            raise too_many("rules", query.max_results, "Raise min_support, min_count or min_confidence")
    rules, keys = (np.concatenate(each) for each in zip(*parts, strict=True))
    del parts
    order = descending_order(keys)

    def chunk(rows: slice) -> pl.DataFrame:
        chosen = rules.take(order[rows], axis=0)
        sides = {"antecedent": side(chosen[:, _ANTECEDENT]), "consequent": side(chosen[:, _CONSEQUENT])}
        return pl.DataFrame(sides | measures(chosen).columns())

    return pl.concat(run_all(chunk, spans(total, CHUNK_ROWS) or [slice(0)]))


def _splits(length: int, query: RuleQuery) -> int:
    """The most rules that one set can give."""
    return sum(math.comb(length, size) for size in range(1, min(query.max_consequent or length, length - 1) + 1))


def _index(sets: Itemsets) -> tuple[Ints, Ints]:
    """A hash table for each length that can be one side of a rule, end to end."""
    starts = offsets_of(3 * np.diff(sets.firsts)[:-1])
    index = np.zeros(starts[-1], np.uint32)
    run_all(
        lambda length: splitting.fill_index(sets.matrix(length), index[starts[length] : starts[length + 1]]),
        range(1, sets.longest),
    )
    return index, starts
