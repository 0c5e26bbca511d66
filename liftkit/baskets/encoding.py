"""The one encoding behind every basket query: each basket's items, and each item's baskets."""

from dataclasses import dataclass

import numpy as np

from liftkit.baskets.search import transpose
from liftkit.data.labels import Labels
from liftkit.runtime.arrays import Flags, Ints, frozen
from liftkit.runtime.jit import kernel


@dataclass(frozen=True)
class Encoding:
    """Items go by rank, commonest first, with ties in label order."""

    n_baskets: int
    labels: Labels
    codes: Ints  # by rank: the item's place in `labels`
    counts: Ints  # by rank
    starts: Ints
    items: Ints
    holder_starts: Ints
    holders: Ints

    def holding(self, ranks: Ints) -> Ints:
        """The baskets that hold all of these items."""
        lists = [self.holders[self.holder_starts[rank] : self.holder_starts[rank + 1]] for rank in np.sort(ranks)]
        baskets = lists.pop()
        for others in lists:
            baskets = baskets[others.take(np.searchsorted(others, baskets), mode="clip") == baskets]
        return baskets


def encode(baskets: Ints, basket_count: int, labels: Labels, hidden: Flags) -> tuple[Encoding, int]:
    """Also counts the lines that repeat an item within its basket.

    A line with a negative basket or item is passed over. A basket with only hidden items still counts.
    """
    starts, items = _group(frozen(baskets.astype(np.int32, copy=False)), basket_count, frozen(labels.codes))
    lines = len(items)
    sizes, counts = _drop_repeats(starts, items, hidden)
    repeats = lines - int(counts.sum())
    counts[hidden] = 0
    codes = np.argsort(-counts.astype(np.int64), kind="stable")[: np.count_nonzero(counts)].astype(np.uint32)
    rank_of_code = np.zeros(len(counts), np.uint32)
    rank_of_code[codes] = np.arange(len(codes))
    # Turned twice, each basket's items come back in rank order.
    holder_starts, holders = transpose(starts, rank_of_code.take(items[: starts[-1]]), counts[codes])
    starts, items = transpose(holder_starts, holders, sizes)
    return Encoding(len(sizes), labels, codes, counts[codes], starts, items, holder_starts, holders), repeats


@kernel
def _group(baskets: Ints, basket_count: int, items: Ints) -> tuple[Ints, Ints]:
    """Where each basket that has a line starts, and the lines' items in that order."""
    cursors = np.zeros(basket_count, np.int64)
    for line in range(len(items)):
        if baskets[line] >= 0 and items[line] >= 0:
            cursors[np.uint32(baskets[line])] += 1
    starts = np.zeros(basket_count + 1, np.int64)
    filled = 0
    for basket in range(basket_count):
        size, cursors[basket] = cursors[basket], starts[filled]
        starts[filled + 1] = starts[filled] + size
        filled += size > 0
    grouped = np.empty(starts[filled], np.uint32)
    for line in range(len(items)):
        if baskets[line] >= 0 and items[line] >= 0:
            owner = np.uint32(baskets[line])
            grouped[np.uint64(cursors[owner])] = items[line]
            cursors[owner] += 1
    return starts[: filled + 1], grouped


@kernel
def _drop_repeats(starts: Ints, items: Ints, hidden: Flags) -> tuple[Ints, Ints]:
    """Close up repeated and hidden items in place. Returns the baskets' sizes and the items' counts."""
    sizes, counts = np.empty(len(starts) - 1, np.uint32), np.zeros(len(hidden), np.uint32)
    last_seen = np.zeros(len(hidden), np.uint32)
    kept = begin = np.uint64(0)
    for basket in range(1, len(starts)):
        end = np.uint64(starts[basket])
        for line in range(begin, end):
            item = items[line]
            is_new = last_seen[item] != basket
            last_seen[item] = basket
            counts[item] += is_new
            items[kept] = item
            kept += np.uint64(is_new and not hidden[item])
        begin, starts[basket] = end, kept
        sizes[basket - 1] = starts[basket] - starts[basket - 1]
    return sizes, counts
