"""What chance would give each rule, and whether its count is more than chance."""

import numpy as np

from liftkit.association.rules import kernels
from liftkit.association.rules.repeat_customers import design_effects, with_repeats
from liftkit.association.rules.rule_set import ANTECEDENT, CONSEQUENT, SET, Rules
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints, offsets_of, ratio
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, parallel_take, run_all
from liftkit.stats.distributions import binomial_at_least, binomial_at_most
from liftkit.stats.multitest import q_values

_RULES_A_TASK = 2**15


def is_pair(rules: Rules) -> Flags:
    return np.asarray(rules.numbers[:, SET] < rules.sets.numbers(2).stop)


def trials(rules: Rules, with_a: Floats, with_b: Floats) -> Floats:
    """The baskets that could hold the rule. Its count varies no more than a binomial count of these would."""
    fewer: Floats = np.minimum(with_a, with_b)
    return fewer if rules.sets.longest <= 2 else np.where(is_pair(rules), fewer, with_a)


def with_expectations(rules: Rules) -> Rules:
    if "expected" in rules.known:
        return rules
    chance, sets = rules.population.chance, rules.sets
    pairs = sets.matrix(2)
    by_pair = np.concatenate(
        [[], *run_all(lambda rows: chance.pair_counts(*pairs[rows].T), chunk_slices(len(pairs), _RULES_A_TASK)), [0]]
    )
    expected = parallel_take(by_pair, rules.numbers[:, SET] - np.uint32(sets.numbers(2).start))
    if sets.longest > 2 and len(longer := np.flatnonzero(~is_pair(rules))):
        expected[longer] = _longer_expectations(rules[longer])
    return rules.knowing(expected=expected)


def _longer_expectations(rules: Rules) -> Floats:
    """The antecedent's baskets are taken as they are, so its items' own association plays no part."""
    progress.begin("Adjusting for basket size")
    sets, holding, chance = rules.sets, rules.population.holding, rules.population.chance
    sizes = holding.sizes
    order = np.argsort(rules.numbers[:, ANTECEDENT], kind="stable")

    def task(rows: slice) -> Floats:
        numbers = rules.numbers[order[rows]]
        antecedents, of_row = np.unique(numbers[:, ANTECEDENT], return_inverse=True)
        given = sets.flat(antecedents)
        return chance.joining(sizes, holding.by_size(*given), given, sets.flat(numbers[:, CONSEQUENT]), of_row)

    expected = np.empty(len(rules))
    expected[order] = np.concatenate(holding.run(task, chunk_slices(len(rules), holding.sets_a_task)))

    # Nor does that of a longer consequent's items: scale by how far they go together beyond chance.
    several = np.flatnonzero(rules.numbers[:, CONSEQUENT] >= sets.numbers(1).stop)
    if len(several):
        consequents, of_row = np.unique(rules.numbers[several, CONSEQUENT], return_inverse=True)
        everything, nothing = (
            rules.population.items.by_size[sizes].astype(np.uint32)[None],
            (np.zeros(2, np.int64), np.empty(0, np.uint32)),
        )
        alone = chance.joining(sizes, everything, nothing, sets.flat(consequents), np.zeros(len(consequents), np.int64))
        expected[several] *= np.nan_to_num(ratio(sets.counts[consequents], alone))[of_row]
    return np.minimum(expected, sets.counts[rules.numbers[:, ANTECEDENT]])


def with_tests(rules: Rules, *, shortfall: bool = False, keep_p: bool = True) -> Rules:
    """For too many baskets or, with `shortfall`, too few. Only a pair, in its two directions, may be listed twice."""
    if "q_value" in rules.known:
        return rules
    rules = with_repeats(with_expectations(rules))
    progress.begin("Testing rules")
    stand_ins, test_of_rule = _tests(rules.numbers, rules.sets.numbers(2).stop)

    def task(rows: slice) -> Floats:
        tested = rules[stand_ins[rows]]
        both, with_a, with_b = tested.counts()
        most = trials(tested, with_a, with_b)
        effects, chances = design_effects(tested, shortfall=shortfall), tested.known["expected"] / np.maximum(most, 1)
        if shortfall:
            return binomial_at_most(both / effects, most / effects, chances)
        return np.maximum(binomial_at_least(both / effects, most / effects, chances), tested.known.get("is_habit", 0))

    p_values = np.concatenate([[], *run_all(task, chunk_slices(len(stand_ins), _RULES_A_TASK))])
    q = _controlled(rules, stand_ins, p_values)
    rules = rules.knowing(q_value=parallel_take(q, test_of_rule))
    return rules.knowing(p_value=parallel_take(p_values, test_of_rule)) if keep_p else rules


@kernel
def _tests(numbers: Ints, pairs_end: int) -> tuple[Ints, Ints]:
    """A rule to stand for each test, and each rule's test."""
    stand_ins, test_of_rule = np.empty(len(numbers), np.uint32), np.empty(len(numbers), np.uint32)
    test_of_pair, tests = np.zeros(pairs_end + 1, np.uint32), 0  # counted from 1; the last stands for any longer set
    for rule in range(len(numbers)):
        pair = min(numbers[rule, SET], pairs_end)
        if pair == pairs_end or not test_of_pair[pair]:
            stand_ins[tests], tests = rule, tests + 1
            test_of_pair[pair] = tests
        test_of_rule[rule] = test_of_pair[pair] - 1
    return stand_ins[:tests], test_of_rule


def _controlled(rules: Rules, rows: Ints, p_values: Floats) -> Floats:
    """The q-values of these rows, each among every possible rule with sides as long as its own."""
    population, sets = rules.population, rules.sets
    if sets.longest <= 2:
        return q_values(p_values, population.possible_rules(2, 1))
    shapes = sets.lengths(rules.numbers[rows, SET]) * len(sets.firsts) + sets.lengths(rules.numbers[rows, CONSEQUENT])
    q = np.empty(len(rows))
    for shape in np.flatnonzero(np.bincount(shapes)).tolist():
        family = np.flatnonzero(shapes == shape)
        q[family] = q_values(p_values[family], population.possible_rules(*divmod(shape, len(sets.firsts))))
    return q


def best_sub_rules(rules: Rules, *, stop_at_own: bool = False) -> Floats:
    lookup = rules.sets.lookup
    tasks = chunk_slices(len(rules), max(2**20 >> rules.sets.longest, 64))
    return np.concatenate(
        [[], *run_all(lambda rows: kernels.best_sub_rules(lookup, rules.numbers[rows], stop_at_own), tasks)]
    )


def improves_significantly(rules: Rules, max_q: float) -> Flags:
    """Whether each tested rule is significant and also beats every sub-rule, under one false-discovery control.

    Against a sub-rule S -> B, the rest of the antecedent must go with B among the baskets that hold S, comparing
    only baskets of one size. That assumes nothing about how S acts on B.
    """
    progress.begin("Comparing rules with their sub-rules")
    sets, holding = rules.sets, rules.population.holding
    longer = np.flatnonzero(rules.numbers[:, ANTECEDENT] >= sets.numbers(1).stop)
    sub_rule_counts = 2 ** sets.lengths(rules.numbers[longer, ANTECEDENT]) - 2
    lookup, effects = sets.lookup, np.broadcast_to(design_effects(rules), len(rules))

    def task(places: Ints) -> Floats:
        numbers, counts = rules.numbers[longer[places]], sub_rule_counts[places]
        rule, whole, part = kernels.sub_rules(lookup, numbers, int(counts.sum())).T
        used, rows = np.unique(np.stack([part, whole, numbers[rule, ANTECEDENT]]), return_inverse=True)
        fewest, most, mean = _overlap_ranges(holding.by_size(*sets.flat(used)), rows.reshape(3, -1))
        seen = sets.counts[numbers[rule, SET]] - fewest
        room, own = most - fewest, effects[longer[places][rule]]
        p_values = binomial_at_least(seen / own, room / own, (mean - fewest) / np.maximum(room, 1))
        return np.maximum.reduceat(p_values, offsets_of(counts)[:-1])

    keep = np.ones(len(rules), bool)
    if len(longer):
        edges = np.flatnonzero(np.diff(np.cumsum(sub_rule_counts) // holding.sets_a_task)) + 1
        weakest = np.concatenate(holding.run(task, np.split(np.arange(len(longer)), edges)))
        keep[longer] = _controlled(rules, longer, np.maximum(weakest, rules.known["p_value"][longer])) <= max_q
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
