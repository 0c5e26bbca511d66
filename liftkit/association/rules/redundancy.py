"""Finds redundant rules. A sub-rule has the same consequent and part of the antecedent, and a rule must beat it."""

import numpy as np

from liftkit.association.rules import kernels
from liftkit.association.rules.repeat_customers import design_effects
from liftkit.association.rules.rule_set import ANTECEDENT, SET, Rules
from liftkit.association.rules.significance import q_values_by_shape
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints, offsets_of
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.stats.distributions import binomial_at_least

_TESTS_A_TASK = 2**11


def best_sub_rules(rules: Rules, *, stop_at_own: bool = False) -> Floats:
    lookup, tasks = rules.sets.lookup, chunk_slices(len(rules), max(2**20 >> rules.sets.longest, 64))
    best = run_all(lambda rows: kernels.best_sub_rules(lookup, rules.numbers[rows], stop_at_own), tasks)
    return np.concatenate([[], *best])


def improves_significantly(rules: Rules, max_q: float) -> Flags:
    """Whether each tested rule is significant and also beats every sub-rule, under one false-discovery control.

    Against a sub-rule S -> B, the rest of the antecedent must go with B among the baskets that hold S, comparing
    only baskets of one size. That assumes nothing about how S acts on B.
    """
    progress.begin("Comparing rules with their sub-rules")
    sets, counter = rules.sets, rules.transactions.counter
    longer = np.flatnonzero(rules.has_several(ANTECEDENT))
    sub_rule_counts = 2 ** sets.lengths(rules.numbers[longer, ANTECEDENT]) - 2
    lookup, effects = sets.lookup, np.broadcast_to(design_effects(rules), len(rules))

    def task(places: Ints) -> Floats:
        numbers, counts = rules.numbers[longer[places]], sub_rule_counts[places]
        rule, whole, part = kernels.sub_rules(lookup, numbers, int(counts.sum())).T
        used, rows = np.unique(np.stack([part, whole, numbers[rule, ANTECEDENT]]), return_inverse=True)
        by_size, rows = counter.by_size(*sets.flat(used)), rows.reshape(3, -1)

        def test(tests: slice) -> Floats:
            fewest, most, mean = _overlap_ranges(by_size, rows[:, tests].copy())
            seen, room = sets.counts[numbers[rule[tests], SET]] - fewest, most - fewest
            own = effects[longer[places[rule[tests]]]]
            return binomial_at_least(seen / own, room / own, (mean - fewest) / np.maximum(room, 1))

        p_values = np.concatenate(run_all(test, chunk_slices(len(rule), _TESTS_A_TASK)))
        return np.maximum.reduceat(p_values, offsets_of(counts)[:-1])

    keep = np.ones(len(rules), bool)
    if len(longer):
        edges = np.flatnonzero(np.diff(np.cumsum(sub_rule_counts) // counter.sets_a_pass)) + 1
        weakest = np.concatenate(list(map(task, np.split(np.arange(len(longer)), edges))))
        keep[longer] = q_values_by_shape(rules, longer, np.maximum(weakest, rules.known["p_value"][longer])) <= max_q
    return keep


@kernel
def _overlap_ranges(by_size: Ints, rows: Ints) -> Floats:
    """The least, most and mean overlap of two subsets of a set, placed at random within each size of basket."""
    ranges = np.zeros((3, rows.shape[1]))
    for test in range(rows.shape[1]):
        for size in range(by_size.shape[1]):
            second = 1.0 * by_size[rows[2, test], size]
            if second > 0:
                total, first = 1.0 * by_size[rows[0, test], size], 1.0 * by_size[rows[1, test], size]
                ranges[0, test] += max(first + second - total, 0.0)
                ranges[1, test] += min(first, second)
                ranges[2, test] += first * second / total
    return ranges
