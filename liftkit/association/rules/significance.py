"""Each rule's expected count, p-value and q-value: whether more baskets hold the rule than chance would give."""

import numpy as np

from liftkit.association.rules.repeat_customers import design_effects, with_repeats
from liftkit.association.rules.rule_set import ANTECEDENT, CONSEQUENT, SET, Rules
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, parallel_take, run_all
from liftkit.stats.distributions import binomial_at_least, binomial_at_most
from liftkit.stats.multiple_testing import q_values

_RULES_A_TASK = 2**15


def is_pair(rules: Rules) -> Flags:
    return np.asarray(rules.numbers[:, SET] < rules.sets.numbers(2).stop)


def trials(rules: Rules, with_a: Floats, with_b: Floats) -> Floats:
    """The number of baskets that could hold the rule. Its count varies no more than a binomial count of these."""
    fewer: Floats = np.minimum(with_a, with_b)
    return fewer if rules.sets.longest <= 2 else np.where(is_pair(rules), fewer, with_a)


def with_expectations(rules: Rules) -> Rules:
    if "expected_count" in rules.known:
        return rules
    null_model, sets = rules.transactions.null_model, rules.sets
    pairs = sets.matrix(2)
    chunks = run_all(lambda rows: null_model.pair_counts(*pairs[rows].T), chunk_slices(len(pairs), _RULES_A_TASK))
    by_pair = np.concatenate([[], *chunks, [0]])
    expected = parallel_take(by_pair, rules.numbers[:, SET] - np.uint32(sets.numbers(2).start))
    if sets.longest > 2 and len(longer := np.flatnonzero(~is_pair(rules))):
        expected[longer] = _longer_expectations(rules[longer])
    return rules.with_known(expected_count=expected)


def _longer_expectations(rules: Rules) -> Floats:
    """Expected counts given the antecedent's baskets, so that association within the antecedent does not count."""
    progress.begin("Adjusting for basket size")
    sets, counter, null_model = rules.sets, rules.transactions.counter, rules.transactions.null_model
    sizes = counter.sizes
    order = np.argsort(rules.numbers[:, ANTECEDENT], kind="stable")

    def task(rows: slice) -> Floats:
        numbers = rules.numbers[order[rows]]
        antecedents, of_row = np.unique(numbers[:, ANTECEDENT], return_inverse=True)
        given = sets.flat(antecedents)
        return null_model.expected_counts(
            sizes, counter.by_size(*given), given, sets.flat(numbers[:, CONSEQUENT]), of_row
        )

    expected = np.empty(len(rules))
    expected[order] = np.concatenate(list(map(task, chunk_slices(len(rules), counter.sets_a_pass))))

    # The association within a consequent must not count either, so scale by its own count over its expected count.
    several = np.flatnonzero(rules.has_several(CONSEQUENT))
    if len(several):
        consequents, of_row = np.unique(rules.numbers[several, CONSEQUENT], return_inverse=True)
        everything = rules.transactions.items.by_size[sizes].astype(np.uint32)[None]
        nothing, zeros = (np.zeros(2, np.int64), np.empty(0, np.uint32)), np.zeros(len(consequents), np.int64)
        alone = null_model.expected_counts(sizes, everything, nothing, sets.flat(consequents), zeros)
        expected[several] *= np.nan_to_num(ratio(sets.counts[consequents], alone))[of_row]
    return np.minimum(expected, sets.counts[rules.numbers[:, ANTECEDENT]])


def with_tests(rules: Rules, *, shortfall: bool = False, keep_p: bool = True) -> Rules:
    """Add q-values for too many baskets or, with `shortfall`, too few. No rule may be listed twice."""
    if "q_value" in rules.known:
        return rules
    rules = with_repeats(with_expectations(rules))
    progress.begin("Testing rules")
    representatives, test_of_rule = _distinct_tests(rules.numbers, rules.sets.numbers(2).stop)

    def task(rows: slice) -> Floats:
        tested = rules[representatives[rows]]
        both, with_a, with_b = tested.counts()
        most = trials(tested, with_a, with_b)
        effects, chances = (
            design_effects(tested, shortfall=shortfall),
            tested.known["expected_count"] / np.maximum(most, 1),
        )
        if shortfall:
            return binomial_at_most(both / effects, most / effects, chances)
        return np.maximum(binomial_at_least(both / effects, most / effects, chances), tested.known.get("is_habit", 0))

    p_values = np.concatenate([[], *run_all(task, chunk_slices(len(representatives), _RULES_A_TASK))])
    q = q_values_by_shape(rules, representatives, p_values)
    rules = rules.with_known(q_value=parallel_take(q, test_of_rule))
    return rules.with_known(p_value=parallel_take(p_values, test_of_rule)) if keep_p else rules


@kernel
def _distinct_tests(numbers: Ints, pairs_end: int) -> tuple[Ints, Ints]:
    """Returns a rule to represent each test, and each rule's test. A pair's two directions share one test."""
    representatives, test_of_rule = np.empty(len(numbers), np.uint32), np.empty(len(numbers), np.uint32)
    test_of_pair, tests = np.zeros(pairs_end + 1, np.uint32), 0  # from 1; the last entry is for any longer set
    for rule in range(len(numbers)):
        pair = min(numbers[rule, SET], pairs_end)
        if pair == pairs_end or not test_of_pair[pair]:
            representatives[tests], tests = rule, tests + 1
            test_of_pair[pair] = tests
        test_of_rule[rule] = test_of_pair[pair] - 1
    return representatives[:tests], test_of_rule


def q_values_by_shape(rules: Rules, rows: Ints, p_values: Floats) -> Floats:
    """Benjamini and Hochberg's q-values. A rule's family is every possible rule with sides of the same lengths."""
    transactions, sets = rules.transactions, rules.sets
    if sets.longest <= 2:
        return q_values(p_values, transactions.possible_rules(2, 1))
    shapes = sets.lengths(rules.numbers[rows, SET]) * len(sets.firsts) + sets.lengths(rules.numbers[rows, CONSEQUENT])
    q = np.empty(len(rows))
    for shape in np.flatnonzero(np.bincount(shapes)).tolist():
        family = np.flatnonzero(shapes == shape)
        q[family] = q_values(p_values[family], transactions.possible_rules(*divmod(shape, len(sets.firsts))))
    return q
