"""One product beside every other, including those that it is never bought with."""

import numpy as np

from liftkit.baskets import evidence
from liftkit.baskets.itemsets import Itemsets
from liftkit.baskets.mining import too_many
from liftkit.baskets.population import Population
from liftkit.baskets.rules import Rules
from liftkit.runtime.arrays import Ints
from liftkit.runtime.jit import kernel
from liftkit.runtime.limits import MAX_RESULTS
from liftkit.runtime.threads import in_parallel, thread_count
from liftkit.stats.tails import binomial_at_most


def bought_with(population: Population, code: int, min_count: int) -> Rules:
    rank = population.encoding.ranks[code]
    counts = _shared_baskets(population, rank, len(population.encoding.codes))
    counts[rank : rank + 1] = 0
    others = np.flatnonzero(counts >= min_count)
    return _pair_rules(population, np.full(len(others), rank), others, counts[others])


def substitutes(population: Population, code: int | None, max_q: float | None) -> Rules:
    """For one item or, without one, for every pair once."""
    encoding, chance = population.encoding, population.chance

    def fewer_than_expected(rank: int) -> Ints:
        others = np.arange(len(encoding.codes) if code is not None else rank)
        counts = _shared_baskets(population, rank, len(others))
        expected = chance.pair_counts(encoding.codes[rank : rank + 1], encoding.codes[others])
        others = others[(counts < expected * (1 - 1e-6)) & (others != rank) & (expected > least_expected)]
        return np.stack([np.full(len(others), rank), others, counts[others]])

    # Even no basket at all is no evidence unless one or more were expected.
    least_expected = 0.0 if code is not None else 0.5
    if code is None:
        ranks = np.flatnonzero(chance.pair_counts(encoding.codes[:1], encoding.codes) > least_expected).tolist()
    else:
        ranks = [rank for rank in [int(encoding.ranks[code])] if rank >= 0]
    parts: list[Ints] = [np.empty((3, 0), np.int64)]
    total = 0
    for part in in_parallel(fewer_than_expected, ranks, ahead=16 * thread_count()):
        parts.append(part)
        if (total := total + part.shape[1]) > MAX_RESULTS:
            raise too_many("pairs", MAX_RESULTS, "Name an item, or roll the items up", adjustable=False)
    rules = evidence.with_tests(_pair_rules(population, *np.hstack(parts)), binomial_at_most)
    return rules if max_q is None else rules[rules.known["q_value"] <= max_q]


def _shared_baskets(population: Population, rank: int, ranks_below: int) -> Ints:
    """How many baskets this item shares with each of the commonest."""
    encoding = population.encoding
    baskets = encoding.holders[encoding.holder_starts[rank] : encoding.holder_starts[rank + 1] if rank >= 0 else 0]
    return _count_items(encoding.starts, encoding.items, baskets, len(encoding.codes))[:ranks_below]


def _pair_rules(population: Population, first: Ints, second: Ints, counts: Ints) -> Rules:
    """Items are given by rank, which is also their number as sets."""
    encoding = population.encoding
    codes, singles = (encoding.codes[first], encoding.codes[second]), len(encoding.codes)
    pairs = np.column_stack([np.minimum(*codes), np.maximum(*codes)])
    sets = Itemsets(
        encoding.labels.values,
        np.append(encoding.codes, pairs),
        np.append(encoding.counts, counts.astype(np.uint32)),
        np.array([0, 0, singles, singles + len(pairs)]),
    )
    return Rules(population, sets, np.column_stack([singles + np.arange(len(pairs)), first, second]).astype(np.uint32))


@kernel
def _count_items(starts: Ints, items: Ints, baskets: Ints, item_count: int) -> Ints:
    counts = np.zeros(item_count, np.uint32)
    for basket in baskets:
        for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
            counts[items[place]] += np.uint32(1)
    return counts
