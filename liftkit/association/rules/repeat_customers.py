"""Design effects, which discount the part of a rule's count that is the same customers coming back.

A customer with k of the baskets is one piece of evidence, of size k. The count then varies as that of
sum(k)^2 / sum(k^2) independent baskets would, so tests and intervals divide counts by sum(k^2) / sum(k). This is
Kish's design effect. It is 1 where nobody repeats.
"""

import numpy as np

from liftkit.association.rules.rule_set import SET, Rules
from liftkit.association.support import CUSTOMERS, LARGEST, SQUARES
from liftkit.engine import progress
from liftkit.engine.arrays import Floats


def with_repeats(rules: Rules) -> Rules:
    """Add `customers`, `design_effect`, `shortfall_design_effect` and `is_habit`, if any customer has two baskets."""
    transactions, sets = rules.transactions, rules.sets
    if "design_effect" in rules.known or not transactions.has_repeat_customers:
        return rules
    progress.begin("Counting customers")
    is_used = np.zeros(len(sets.counts), bool)
    is_used[rules.numbers] = True
    used, rows = np.flatnonzero(is_used), (np.cumsum(is_used) - 1).take(rules.numbers.T)
    sums, counts = transactions.counter.by_customer(sets, used), sets.counts[used].astype(np.float64)
    effects = np.maximum(sums[:, SQUARES], 1) / np.maximum(counts, 1)
    # A habit that is absent leaves no trace in the count. Each side's own repeats show how much could be missing.
    both, with_a, with_b = counts.take(rows)
    loyalty_a, loyalty_b = ((effects - 1) / np.maximum(counts - 1, 1)).take(rows[1:])
    same_basket, same_customer, same_customer_for_pairs = transactions.concentration
    loyalty = np.minimum(loyalty_a * loyalty_b / same_customer, np.maximum(loyalty_a, loyalty_b))
    loyalty *= same_customer_for_pairs / same_customer  # heavy buyers have more of the pairs
    by_chance = with_a * with_b * same_basket
    effect = effects.take(rows[SET])
    return rules.with_known(
        customers=sums[:, CUSTOMERS].astype(np.int64).take(rows[SET]),
        design_effect=effect,
        shortfall_design_effect=effect + np.maximum(both, by_chance) * loyalty,
        is_habit=(2 * sums[:, LARGEST] > np.maximum(counts, 2)).take(rows[SET]),
    )


def design_effects(rules: Rules, *, shortfall: bool = False) -> Floats | float:
    """The design effects of rules that have been through `with_repeats`. `shortfall` is for claiming a low count."""
    return rules.known.get("shortfall_design_effect" if shortfall else "design_effect", 1.0)
