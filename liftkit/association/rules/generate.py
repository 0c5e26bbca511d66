"""The rules that meet a query, with a threshold or with only a number wanted."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from liftkit.association.itemsets import Itemsets
from liftkit.association.mining.mine import mine, too_many
from liftkit.association.rules import kernels, significance
from liftkit.association.rules.measures import Measures, compute_measures
from liftkit.association.rules.rule_set import Rules
from liftkit.association.rules.table import View, measured
from liftkit.association.transactions import Transactions
from liftkit.engine import progress
from liftkit.engine.arrays import Ints
from liftkit.engine.config import thread_count
from liftkit.engine.parallel import chunk_slices, in_parallel
from liftkit.errors import LimitError
from liftkit.limits import MAX_RESULTS, MAX_TOP_ITEMSETS

_RULES_A_TASK = 2**16
_AT_MOST_THE_COUNT = ("excess", "count", "support")


@dataclass(frozen=True)
class Filters:
    min_confidence: float
    min_lift: float | None
    max_len: int | None
    max_consequent: int | None
    antecedent: Ints  # codes that each side must hold
    consequent: Ints
    max_q: float | None
    redundant: bool
    max_results: int

    @property
    def required(self) -> Ints:
        return np.append(self.antecedent, self.consequent)

    def longest_consequent(self, length: int) -> int:
        return min(self.max_consequent or length, length - 1)


def find_rules(population: Transactions, min_count: int, filters: Filters) -> Rules:
    # Many sets may give few rules, so a low limit on rules is no limit on the sets behind them.
    sets = _sets(population, min_count, filters, max(filters.max_results, MAX_RESULTS))
    return _rules(population, sets, filters)


def find_top(population: Transactions, filters: Filters, view: View) -> tuple[Rules, int]:
    """Lower the threshold until no rarer rule could enter the top, or until the search would grow too large.

    Also returns the count below which rules might have been missed, which is 1 if none were.
    """
    assert view.top is not None and view.sort is not None
    limit = max(MAX_TOP_ITEMSETS * (10 if filters.max_len == 2 else 1), 4 * view.top)
    required = filters.required
    highest = population.holding.count(required) if len(required) else int(population.items.counts.max(initial=0))
    floor, too_low = highest + 1, 0
    sets, rules = _sets(population, floor, filters, limit), None
    while floor - too_low > max(1, floor // 16):
        trial = (floor + too_low) // 2
        try:
            sets, floor, rules = _sets(population, trial, filters, limit), trial, None
        except LimitError:
            too_low = trial
            continue
        if view.sort in _AT_MOST_THE_COUNT:
            rules = _rules(population, sets, filters)
            key = "excess" if view.sort == "excess" else "count"
            rules = compute_measures(rules, [key])
            if np.count_nonzero(measured(rules, key, view.level) >= floor) >= view.top:
                return rules, 1
    return _rules(population, sets, filters) if rules is None else rules, floor


def _sets(population: Transactions, min_count: int, filters: Filters, limit: int) -> Itemsets:
    """The frequent sets that hold the required items, and all their subsets."""
    labels, required = population.items.labels, filters.required
    if not len(required):
        return mine(population, min_count, filters.max_len, limit)

    room = None if filters.max_len is None else filters.max_len - len(required)
    if population.holding.count(required) < min_count or (room is not None and room < 0):
        return population.holding.collect([])[0]
    if 2 ** len(required) > limit:
        raise too_many("itemsets", limit, "Name fewer items")
    others: list[Ints] = [np.empty((1, 0), np.uint32)]
    if room != 0:  # only the baskets that hold the required items are searched
        hidden = np.isin(np.arange(len(labels.values)), required)
        holders = Transactions(population.holding.rows(required), population.shard_count, labels, hidden)
        found = mine(holders, min_count, room, limit >> len(required))
        others += [found.matrix(length) for length in range(1, found.longest + 1)]
    parts = [part for size in range(len(required) + 1) for part in combinations(required, size)]
    matrices = [
        np.hstack([matrix, np.tile(np.array(part, np.uint32), (len(matrix), 1))]) for matrix in others for part in parts
    ]
    return population.holding.collect([np.sort(matrix, axis=1) for matrix in matrices if matrix.size])[0]


def _rules(population: Transactions, sets: Itemsets, filters: Filters) -> Rules:
    progress.begin("Making rules")
    lookup = sets.lookup
    limit = filters.max_results if filters.max_q is None else max(filters.max_results, MAX_RESULTS)

    def candidates(task: tuple[int, slice]) -> Ints:
        length, rows = task
        numbers = np.empty(((rows.stop - rows.start) * _splits(length, filters), 3), np.uint32)
        used = kernels.split(
            lookup, length, rows.start, rows.stop, filters.longest_consequent(length),
            float(filters.min_confidence), filters.antecedent, filters.consequent,
            np.empty(length, np.uint64), np.empty(length, np.int64), numbers,
        )  # fmt: skip
        rules = Rules(population, sets, numbers if used == len(numbers) else numbers[:used].copy())
        if filters.min_lift is not None:
            rules = rules[Measures(rules, 0.95)["lift"] >= filters.min_lift]
        if not filters.redundant:
            rules = rules[significance.best_sub_rules(rules, stop_at_own=True) < Measures(rules, 0.95)["confidence"]]
        return rules.numbers

    tasks = [
        (length, rows)
        for length in range(2, sets.longest + 1)
        for rows in chunk_slices(len(sets.matrix(length)), _RULES_A_TASK // _splits(length, filters) + 1)
    ]
    parts: list[Ints] = [np.empty((0, 3), np.uint32)]
    total = 0
    for part in in_parallel(candidates, tasks, ahead=4 * thread_count()):
        parts.append(part)
        _check_size(total := total + len(part), limit)
    rules = Rules(population, sets, np.concatenate(parts), min_confidence=filters.min_confidence)

    if filters.max_q is not None:
        rules = significance.with_tests(rules)
        rules = rules[rules.known["q_value"] <= filters.max_q]
        if not filters.redundant:
            rules = rules[significance.improves_significantly(rules, filters.max_q)]
        _check_size(len(rules), filters.max_results)
    return rules


def _check_size(rules: int, limit: int) -> None:
    if rules > limit:
        raise too_many("rules", limit, "Raise min_support, min_count or min_confidence")


def _splits(length: int, filters: Filters) -> int:
    """The most rules that one set can give."""
    return sum(math.comb(length, size) for size in range(1, filters.longest_consequent(length) + 1))
