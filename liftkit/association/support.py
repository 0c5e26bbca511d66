"""Support counting: each item's totals, and the baskets, customers and amounts of any given itemsets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from liftkit.association.incidence import Incidence, RawBaskets, as_bitsets, popcount
from liftkit.association.itemsets import Itemsets
from liftkit.columns.labels import Labels
from liftkit.engine.arrays import Array, Floats, Ints, offsets_of
from liftkit.engine.jit import inner_kernel, kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.engine.partitions import Partitioned

CUSTOMERS, SQUARES, LARGEST = 0, 1, 2

_BITSET_SHARE = 128  # an item gets a bitset if one basket in this many holds it, which bounds the bitsets' memory
_BASKETS_A_TASK = 2**25
_CELLS_A_PASS = 2**22
_WALKS_A_TASK = 256


@dataclass(frozen=True)
class ItemTotals:
    """Items are in order of rank: commonest first, with ties in label order."""

    labels: Labels
    codes: Ints  # by rank: the item's place in `labels`
    counts: Ints  # by rank
    amounts: Floats | None  # by rank
    by_size: Ints  # entry k is the number of baskets with k items

    @cached_property
    def n_baskets(self) -> int:
        return int(self.by_size.sum())

    @cached_property
    def ranks(self) -> Ints:
        """For each code, and for the code after the last: the item's rank, or -1 if no basket here holds it."""
        ranks = np.full(len(self.labels.values) + 1, -1, np.int64)
        ranks[self.codes] = np.arange(len(self.codes))
        return ranks

    def table(self) -> pl.DataFrame:
        counts = self.counts.astype(np.int64)
        table = {"item": self.labels.values[self.codes], "count": counts, "support": counts / self.n_baskets}
        return pl.DataFrame(table if self.amounts is None else table | {"amount": self.amounts})


class _Shard:
    def __init__(self, incidence: Incidence, stratum_of_size: Ints) -> None:
        self.incidence, self._stratum_of_size = incidence, stratum_of_size

    @cached_property
    def arrays(self) -> tuple[Ints, ...]:
        incidence = self.incidence
        common = int(np.count_nonzero(incidence.counts.astype(np.int64) * _BITSET_SHARE >= incidence.n_baskets))
        bits = as_bitsets(incidence.starts, incidence.items, common, common)
        return *incidence.arrays, bits

    @cached_property
    def strata(self) -> Ints:
        """For each basket, the place of its size in `SupportCounter.sizes`."""
        return self._stratum_of_size.take(self.incidence.sizes)

    def for_sets(self, work: Callable[..., Array], offsets: Ints, ranks: Ints, *more: object) -> Array:
        sets_a_task = int(np.clip(_BASKETS_A_TASK // max(self.incidence.n_baskets, 1), 1, 256))
        arrays, tasks = self.arrays, chunk_slices(len(offsets) - 1, sets_a_task) or [slice(0, 0)]
        return np.vstack(run_all(lambda sets: work(arrays, offsets[sets.start : sets.stop + 1], ranks, *more), tasks))


def _baskets_with(shard: _Shard, ranks: Ints) -> Ints:
    found = np.empty(shard.incidence.n_baskets + 1, np.uint32)
    return found[: _find(shard.arrays, ranks, found)]


def _by_customer(ranks: Ints, shard: _Shard) -> Floats:
    arrays, owners = shard.arrays, shard.incidence.owners
    walks = np.flatnonzero(np.append(True, (ranks[1:, 1:] != ranks[:-1, 1:]).any(axis=1)))
    tasks = np.split(ranks, walks[_WALKS_A_TASK::_WALKS_A_TASK])
    return np.vstack(run_all(lambda some: _count_customers(arrays, owners, some), tasks))


def _with_largest(first: Floats, second: Floats) -> Floats:
    both = first + second
    both[:, LARGEST] = np.maximum(first[:, LARGEST], second[:, LARGEST])
    return both


class SupportCounter:
    def __init__(self, items: ItemTotals, shards: Partitioned[Incidence]) -> None:
        self._items = items
        self.sizes = np.flatnonzero(items.by_size)  # the sizes that baskets have, ascending
        stratum_of_size = (np.cumsum(items.by_size > 0) - 1).astype(np.uint32)
        self._shards = shards.map(lambda incidence: _Shard(incidence, stratum_of_size))
        self.sets_a_pass = _CELLS_A_PASS // len(self.sizes)  # how many sets to give `by_size` at once

    def count(self, codes: Ints) -> int:
        ranks = self._items.ranks[codes]
        return self._shards.reduce(lambda shard: len(_baskets_with(shard, ranks)))

    def baskets_with(self, codes: Ints) -> Partitioned[RawBaskets]:
        """The baskets that hold these items."""
        ranks = self._items.ranks[codes]
        return self._shards.map(lambda shard: shard.incidence.to_raw(_baskets_with(shard, ranks)))

    def by_size(self, offsets: Ints, codes: Ints) -> Ints:
        """For each set, how many baskets of each size hold it."""
        ranks, count = self._items.ranks[codes], len(self.sizes)
        return self._shards.reduce(lambda shard: shard.for_sets(_count_by_stratum, offsets, ranks, shard.strata, count))

    def amounts(self, sets: Itemsets, numbers: Ints) -> Floats:
        """For each set, total two amounts over its baskets: that of its own items, and that of all items."""
        offsets, codes = sets.flat(numbers)
        ranks = self._items.ranks[codes]

        def totals(shard: _Shard) -> Floats:
            own = shard.incidence
            by_basket = np.bincount(np.repeat(np.arange(own.n_baskets), own.sizes), own.amounts, own.n_baskets)
            return shard.for_sets(_sum_amounts, offsets, ranks, own.amounts, by_basket.astype(np.float64, copy=False))

        return self._shards.reduce(totals)

    def by_customer(self, sets: Itemsets, numbers: Ints) -> Floats:
        """For each set, count each customer's baskets. Returns the customers, the sum of squares and the largest.

        `numbers` must ascend. Sets that differ only in their commonest item share one walk over the others' baskets.
        """
        sums = np.zeros((len(numbers), 3))
        for length in range(1, sets.longest + 1):
            own = sets.numbers(length)
            rows = np.arange(*np.searchsorted(numbers, [own.start, own.stop]))
            rows = rows[sets.counts[numbers[rows]] > 0]
            if len(rows):
                ranks = np.sort(self._items.ranks[sets.matrix(length)[numbers[rows] - own.start]], axis=1)
                small = np.min_scalar_type(len(self._items.codes))  # which numpy sorts by radix
                order = np.lexsort(ranks.T[min(1, length - 1) :].astype(small))
                sums[rows[order]] = self._shards.reduce(partial(_by_customer, ranks[order]), _with_largest)
        return sums

    def collect(self, matrices: Sequence[Ints]) -> tuple[Itemsets, list[Ints]]:
        """Count any sets, given as matrices with sorted rows. Also returns each row's number in the result."""
        longest = max((matrix.shape[1] for matrix in matrices), default=0)
        numbers: list[Ints] = [np.empty(len(matrix), np.int64) for matrix in matrices]
        levels = [np.empty((0, 0), np.uint32)]
        for length in range(1, longest + 1):
            alike = [place for place, matrix in enumerate(matrices) if matrix.shape[1] == length]
            rows = np.vstack([np.empty((0, length), int), *(matrices[place] for place in alike)]).astype(np.uint32)
            order = np.lexsort(rows.T[::-1])
            is_new = np.append(True, np.diff(rows[order], axis=0).any(axis=1))[: len(rows)]
            found = np.empty(len(rows), np.int64)
            found[order] = np.cumsum(is_new) - 1 + sum(map(len, levels))
            for place in alike:
                numbers[place], found = np.split(found, [len(matrices[place])])
            levels.append(rows[order[is_new]])

        items, heights = np.concatenate([level.ravel() for level in levels]), np.array(list(map(len, levels)))
        offsets, ranks = offsets_of(np.repeat(np.arange(len(levels)), heights)), self._items.ranks[items]

        def count(shard: _Shard) -> Ints:
            return shard.for_sets(_count_by_stratum, offsets, ranks, np.zeros(shard.incidence.n_baskets, np.uint32), 1)

        counts = self._shards.reduce(count).ravel()
        return Itemsets(self._items.labels.values, items, counts, offsets_of(heights)), numbers


@inner_kernel
def _place_in(starts: Ints, items: Ints, basket: int, rank: int) -> int:
    """The place in `items` where a basket has this item, or -1."""
    low, high = starts[basket], starts[basket + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if items[middle] < rank else (low, middle)
    return int(low) if low < starts[basket + 1] and items[low] == rank else -1


@inner_kernel
def _find(arrays: tuple[Ints, ...], ranks: Ints, found: Ints) -> int:
    """Write the baskets that hold all of these items, and return how many."""
    starts, items, tid_starts, tid_lists, bits = arrays
    rarest = used = 0
    for rank in ranks:
        if rank < 0:
            return 0
        rarest = max(rarest, rank)
    if rarest < len(bits) and len(ranks) > 1:
        for word in range(bits.shape[1]):
            shared = bits[rarest, word]
            for rank in ranks:
                shared &= bits[np.uint64(rank), word]
            while shared:
                lower = shared - np.uint64(1)
                found[used] = 64 * word + popcount(lower & ~shared)
                used, shared = used + 1, shared & lower
        return used
    for basket in tid_lists[tid_starts[rarest] : tid_starts[rarest + 1]]:
        holds = True
        for rank in ranks:
            if rank < len(bits):
                holds &= bits[rank, basket >> 6] >> np.uint64(basket & 63) & np.uint64(1) != 0
            elif holds and rank != rarest:
                holds = _place_in(starts, items, basket, rank) >= 0
        found[used] = basket
        used += holds
    return used


@kernel
def _count_by_stratum(arrays: tuple[Ints, ...], offsets: Ints, ranks: Ints, strata: Ints, stratum_count: int) -> Ints:
    sums, found = np.zeros((len(offsets) - 1, stratum_count), np.uint32), np.empty(len(strata) + 1, np.uint32)
    for row in range(len(sums)):
        for basket in found[: _find(arrays, ranks[offsets[row] : offsets[row + 1]], found)]:
            sums[row, strata[basket]] += 1
    return sums


@kernel
def _sum_amounts(
    arrays: tuple[Ints, ...], offsets: Ints, ranks: Ints, amounts: Floats, basket_totals: Floats
) -> Floats:
    totals, found = np.zeros((len(offsets) - 1, 2)), np.empty(len(basket_totals) + 1, np.uint32)
    for row in range(len(totals)):
        own = ranks[offsets[row] : offsets[row + 1]]
        for basket in found[: _find(arrays, own, found)]:
            for rank in own:
                totals[row, 0] += amounts[_place_in(arrays[0], arrays[1], basket, rank)]
            totals[row, 1] += basket_totals[basket]
    return totals


@kernel
def _count_customers(arrays: tuple[Ints, ...], owners: Ints, ranks: Ints) -> Floats:
    """`ranks` has a row for each set, commonest item first. Rows that agree in the other items must be adjacent."""
    starts, items, tid_starts = arrays[0], arrays[1], arrays[2]
    sums, found = np.zeros((len(ranks), 3)), np.empty(len(owners) + 1, np.uint32)
    # By item: its latest customer, that customer's baskets so far, the customers, and the largest count.
    seen, squares = np.zeros((len(tid_starts), 4), np.uint32), np.zeros(len(tid_starts), np.uint64)
    first = 0
    while first < len(ranks):
        last, highest, is_alike = first, 0, True
        while is_alike:
            item, last = ranks[last, 0], last + 1
            seen[item, 0] = seen[item, 2] = seen[item, 3] = squares[item] = 0
            highest, is_alike = max(highest, item), last < len(ranks)
            for place in range(1, ranks.shape[1] if is_alike else 0):
                is_alike &= ranks[last, place] == ranks[first, place]
        is_single = ranks.shape[1] == 1
        for walked in range(len(owners) if is_single else _find(arrays, ranks[first, 1:], found)):
            basket = np.uint64(walked) if is_single else np.uint64(found[walked])
            owner = owners[basket]
            for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + np.uint64(1)])):
                other = items[place]
                if other > highest:
                    break
                before = seen[other, 1] * np.uint32(seen[other, 0] == owner)
                seen[other, 0], seen[other, 1] = owner, before + np.uint32(1)
                seen[other, 2] += np.uint32(before == 0)
                seen[other, 3] = max(seen[other, 3], seen[other, 1])
                squares[other] += np.uint64(2) * before + np.uint64(1)
        for row in range(first, last):
            item = ranks[row, 0]
            sums[row, CUSTOMERS], sums[row, LARGEST] = seen[item, 2], seen[item, 3]
            sums[row, SQUARES] = squares[item]
        first = last
    return sums
