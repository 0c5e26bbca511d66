"""Generates the rules that meet a query's filters, above a threshold or as the `top` few with no threshold."""

import math
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from liftkit.association.itemsets import Itemsets, too_many
from liftkit.association.mining.mine import mine
from liftkit.association.rules import kernels, significance
from liftkit.association.rules.measures import Measures, compute_measures
from liftkit.association.rules.redundancy import best_sub_rules, improves_significantly
from liftkit.association.rules.rule_set import Rules
from liftkit.association.rules.table import RuleView, measure_values, rule_table
from liftkit.association.transactions import GroupedTransactions, Transactions
from liftkit.engine import progress
from liftkit.engine.arrays import Ints
from liftkit.engine.config import thread_count
from liftkit.engine.parallel import chunk_slices, in_parallel
from liftkit.errors import LimitError
from liftkit.limits import MAX_RESULTS, MAX_TOP_ITEMSETS
from liftkit.messages import Option
from liftkit.notes import note, warn

_RULES_A_TASK = 2**16
_AT_MOST_THE_COUNT = ("excess", "count", "support")


@dataclass(frozen=True)
class RuleFilters:
    min_support: float | None
    min_count: int | None
    max_len: int | None
    max_q: float | None
    min_confidence: float = 0
    min_lift: float | None = None
    antecedent: Ints = field(default_factory=lambda: np.empty(0, np.uint32))  # the codes that each side must hold
    consequent: Ints = field(default_factory=lambda: np.empty(0, np.uint32))
    max_results: int = MAX_RESULTS
    max_consequent: int | None = 1
    redundant: bool = True

    @property
    def has_threshold(self) -> bool:
        return self.min_support is not None or self.min_count is not None

    @property
    def default_sort(self) -> str:
        return "lift" if self.has_threshold else "excess"

    @property
    def required(self) -> Ints:
        return np.append(self.antecedent, self.consequent)

    def longest_consequent(self, length: int) -> int:
        return min(max(self.max_consequent or length, len(self.consequent)), length - 1)


def search_rules(
    loaded: GroupedTransactions, filters: RuleFilters, view: RuleView, is_default_sort: bool
) -> pl.DataFrame:
    """The table of `Baskets.rules` or `Baskets.pairs`, over all groups."""
    floors = [1]

    def table(transactions: Transactions) -> pl.DataFrame:
        if filters.has_threshold:
            return rule_table(find_rules(transactions, filters), view)
        rules, floor = _find_top(transactions, filters, view)
        floors.append(floor)
        return rule_table(rules, view)

    result = loaded.for_each_group(table, filters.max_results)
    if is_default_sort and not filters.has_threshold:
        text = "Ranked by excess: a rule's baskets beyond those expected by chance. "
        warn([note("ranked_by_excess", text, Option("sort", ...), " picks another measure.")])
    if max(floors) > (1 if filters.max_q is None else 2):  # a rule in one basket could not be significant
        where = " in some groups" if loaded.groups else ""
        text = f"Rules in fewer than {max(floors):,} baskets were not all searched{where}. Set "
        warn([note("search_stopped", text, Option("max_len"), " to search deeper, or ", Option("min_count"), ".")])
    return result


def find_rules(transactions: Transactions, filters: RuleFilters) -> Rules:
    min_count = transactions.least_count(filters.min_support, filters.min_count)
    # Many sets may give few rules, so a low limit on rules must not limit the sets.
    sets = _find_itemsets(transactions, min_count, filters, max(filters.max_results, MAX_RESULTS))
    return _split_into_rules(transactions, sets, filters)


def _find_top(transactions: Transactions, filters: RuleFilters, view: RuleView) -> tuple[Rules, int]:
    """Lower the threshold until no rarer rule could enter the top, or until the search would grow too large.

    Also returns the count below which rules might have been missed, which is 1 if none were.
    """
    assert view.top is not None and view.sort is not None
    limit = max(MAX_TOP_ITEMSETS * (10 if filters.max_len == 2 else 1), 4 * view.top)
    required = filters.required
    highest = transactions.counter.count(required) if len(required) else int(transactions.items.counts.max(initial=0))
    floor, too_low = highest + 1, 0
    sets, rules = _find_itemsets(transactions, floor, filters, limit), None
    while floor - too_low > max(1, floor // 16):
        trial = (floor + too_low) // 2
        try:
            sets, floor, rules = _find_itemsets(transactions, trial, filters, limit), trial, None
        except LimitError:
            too_low = trial
            continue
        if view.sort in _AT_MOST_THE_COUNT:
            rules = _split_into_rules(transactions, sets, filters)
            key = "excess" if view.sort == "excess" else "count"
            rules = compute_measures(rules, [key])
            if np.count_nonzero(measure_values(rules, key, view.level) >= floor) >= view.top:
                return rules, 1
    return _split_into_rules(transactions, sets, filters) if rules is None else rules, floor


def _find_itemsets(transactions: Transactions, min_count: int, filters: RuleFilters, limit: int) -> Itemsets:
    """Find the frequent sets that hold the required items, and all their subsets."""
    labels, required = transactions.items.labels, filters.required
    if not len(required):
        return mine(transactions, min_count, filters.max_len, limit)

    room = None if filters.max_len is None else filters.max_len - len(required)
    if transactions.counter.count(required) < min_count or (room is not None and room < 0):
        return transactions.counter.collect([])[0]
    if 2 ** len(required) > limit:
        raise too_many("itemsets", limit, "Name fewer items")
    others: list[Ints] = [np.empty((1, 0), np.uint32)]
    if room != 0:  # only the baskets that hold the required items are searched
        hidden = np.isin(np.arange(len(labels.values)), required)
        with_required = Transactions(
            transactions.counter.baskets_with(required), transactions.shard_count, labels, hidden
        )
        found = mine(with_required, min_count, room, limit >> len(required))
        others += [found.matrix(length) for length in range(1, found.longest + 1)]
    parts = [part for size in range(len(required) + 1) for part in combinations(required, size)]
    matrices = [
        np.hstack([matrix, np.tile(np.array(part, np.uint32), (len(matrix), 1))]) for matrix in others for part in parts
    ]
    return transactions.counter.collect([np.sort(matrix, axis=1) for matrix in matrices if matrix.size])[0]


def _split_into_rules(transactions: Transactions, sets: Itemsets, filters: RuleFilters) -> Rules:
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
        rules = Rules(transactions, sets, numbers if used == len(numbers) else numbers[:used].copy())
        if filters.min_lift is not None:
            rules = rules[Measures(rules, 0.95)["lift"] >= filters.min_lift]
        if not filters.redundant:
            rules = rules[best_sub_rules(rules, stop_at_own=True) < Measures(rules, 0.95)["confidence"]]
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
    rules = Rules(transactions, sets, np.concatenate(parts), min_confidence=filters.min_confidence)

    if filters.max_q is not None:
        rules = significance.with_tests(rules)
        rules = rules[rules.known["q_value"] <= filters.max_q]
        if not filters.redundant:
            rules = rules[improves_significantly(rules, filters.max_q)]
        _check_size(len(rules), filters.max_results)
    return rules


def _check_size(rules: int, limit: int) -> None:
    if rules > limit:
        thresholds = Option("min_support") + ", " + Option("min_count") + " or " + Option("min_confidence")
        raise too_many("rules", limit, "Raise " + thresholds)


def _splits(length: int, filters: RuleFilters) -> int:
    """The most rules that one set can give."""
    return sum(math.comb(length, size) for size in range(1, filters.longest_consequent(length) + 1))
