"""`Baskets.bought_with` and `Baskets.substitutes`, which count an item's pairs, even those never bought."""

from functools import partial

import numpy as np

from liftkit.association.incidence import Incidence
from liftkit.association.itemsets import Itemsets, too_many
from liftkit.association.rules import significance
from liftkit.association.rules.rule_set import Rules
from liftkit.association.transactions import Transactions
from liftkit.engine.arrays import Ints
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.limits import MAX_RESULTS

_CELLS_A_PASS = 2**22


def bought_with(transactions: Transactions, code: int, min_count: int) -> Rules:
    rank = int(transactions.items.ranks[code])
    counts = _shared_baskets(transactions, [rank])[0]
    counts[rank : rank + 1] = 0
    others = np.flatnonzero(counts >= min_count)
    return _pair_rules(transactions, np.full(len(others), rank), others, counts[others])


def substitutes(transactions: Transactions, code: int | None, max_q: float | None) -> Rules:
    """Find the pairs with too few baskets: those of one item or, with no `code`, every pair once."""
    items, null_model = transactions.items, transactions.null_model

    def fewer_than_expected(some: list[int]) -> Ints:
        found = []
        for rank, counts in zip(some, _shared_baskets(transactions, some), strict=True):
            others = np.arange(len(items.codes) if code is not None else rank)
            expected = null_model.pair_counts(items.codes[rank : rank + 1], items.codes[others])
            is_fewer = counts[: len(others)] < expected * (1 - 1e-6)
            others = others[is_fewer & (others != rank) & (expected > least_expected)]
            found.append(np.stack([np.full(len(others), rank), others, counts[others]]))
        return np.hstack(found)

    # Among all pairs, those expected in half a basket or less are skipped: even a count of zero is no evidence.
    least_expected = 0.0 if code is not None else 0.5
    if code is None:
        ranks = np.flatnonzero(null_model.pair_counts(items.codes[:1], items.codes) > least_expected).tolist()
    else:
        ranks = [rank for rank in [int(items.ranks[code])] if rank >= 0]
    parts: list[Ints] = [np.empty((3, 0), np.int64)]
    total = 0
    for some in chunk_slices(len(ranks), _CELLS_A_PASS // (len(items.codes) + 1) + 1):
        parts.append(fewer_than_expected(ranks[some]))
        if (total := total + parts[-1].shape[1]) > MAX_RESULTS:
            raise too_many("pairs", MAX_RESULTS, "Name an item, or roll the items up", adjustable=False)
    rules = significance.with_tests(_pair_rules(transactions, *np.hstack(parts)), shortfall=True)
    return rules if max_q is None else rules[rules.known["q_value"] <= max_q]


def _shared_baskets(transactions: Transactions, ranks: list[int]) -> Ints:
    """How many baskets each of these items shares with every item."""

    def count(shard: Incidence, rank: int) -> Ints:
        baskets = shard.tid_lists[shard.tid_starts[rank] : shard.tid_starts[rank + 1] if rank >= 0 else 0]
        return _count_items(shard.starts, shard.items, baskets, len(shard.codes))

    return transactions.shards.reduce(lambda shard: np.array(run_all(partial(count, shard), ranks)))


def _pair_rules(transactions: Transactions, first: Ints, second: Ints, counts: Ints) -> Rules:
    """Make the rules `first` -> `second`. Items are given by rank, which is also their number as sets of one."""
    items = transactions.items
    codes, singles = (items.codes[first], items.codes[second]), len(items.codes)
    pairs = np.column_stack([np.minimum(*codes), np.maximum(*codes)])
    sets = Itemsets(
        items.labels.values,
        np.append(items.codes, pairs),
        np.append(items.counts, counts.astype(np.uint32)),
        np.array([0, 0, singles, singles + len(pairs)]),
    )
    return Rules(
        transactions, sets, np.column_stack([singles + np.arange(len(pairs)), first, second]).astype(np.uint32)
    )


@kernel
def _count_items(starts: Ints, items: Ints, baskets: Ints, item_count: int) -> Ints:
    counts = np.zeros(item_count, np.uint32)
    for basket in baskets:
        for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
            counts[items[place]] += np.uint32(1)
    return counts
