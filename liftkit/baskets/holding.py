"""The baskets that hold given sets of items, counted and totalled."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from liftkit.baskets.encoding import Encoding
from liftkit.baskets.itemsets import Itemsets
from liftkit.baskets.search import as_bitsets, popcount
from liftkit.runtime.arrays import Floats, Ints, offsets_of
from liftkit.runtime.jit import inner_kernel, kernel
from liftkit.runtime.threads import run_all, spans

_BITSET_SHARE = 128  # items in at least one basket of this many get a bitset, so bitsets grow with the lines
_BASKETS_A_TASK = 2**25


class Holding:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self.sets_a_task = int(np.clip(_BASKETS_A_TASK // max(encoding.n_baskets, 1), 1, 2048))

    @cached_property
    def _arrays(self) -> tuple[Ints, ...]:
        encoding = self._encoding
        common = int(np.count_nonzero(encoding.counts.astype(np.int64) * _BITSET_SHARE >= encoding.n_baskets))
        bits = as_bitsets(encoding.starts, encoding.items, common, common)
        return encoding.starts, encoding.items, encoding.holder_starts, encoding.holders, bits

    @cached_property
    def strata(self) -> tuple[Ints, Ints]:
        """The sizes that baskets have, rising, and each basket's place among them."""
        occurs = np.bincount(self._encoding.sizes) > 0
        return np.flatnonzero(occurs), (np.cumsum(occurs) - 1).astype(np.uint32)[self._encoding.sizes]

    def baskets(self, codes: Ints) -> Ints:
        found = np.empty(self._encoding.n_baskets + 1, np.uint32)
        return found[: _find(self._arrays, self._encoding.ranks[codes], found)]

    def by_size(self, offsets: Ints, codes: Ints) -> Ints:
        """For each set, how many baskets of each size hold it."""
        sizes, strata = self.strata
        return _tally(self._arrays, offsets, self._encoding.ranks[codes], strata, len(sizes))

    def amounts(self, sets: Itemsets, numbers: Ints) -> Floats:
        """For each set, over the baskets that hold it: the amount of its own items, and of everything."""
        encoding = self._encoding
        assert encoding.amounts is not None
        amounts = encoding.amounts
        totals = np.bincount(np.repeat(np.arange(encoding.n_baskets), encoding.sizes), amounts, encoding.n_baskets)

        def task(rows: slice) -> Floats:
            offsets, codes = sets.flat(numbers[rows])
            return _total(self._arrays, offsets, encoding.ranks[codes], amounts, totals.astype(np.float64, copy=False))

        return np.vstack(run_all(task, spans(len(numbers), self.sets_a_task) or [slice(0)]))

    def collect(self, matrices: Sequence[Ints]) -> tuple[Itemsets, list[Ints]]:
        """Any sets, given as matrices with sorted rows, counted; and the number that each row has among them."""
        longest = max((matrix.shape[1] for matrix in matrices), default=0)
        numbers: list[Ints] = [np.empty(len(matrix), np.int64) for matrix in matrices]
        levels = [np.empty((0, 0), np.uint32)]
        for length in range(1, longest + 1):
            alike = [place for place, matrix in enumerate(matrices) if matrix.shape[1] == length]
            rows = np.vstack([np.empty((0, length), np.uint32), *(matrices[place] for place in alike)]).astype(
                np.uint32
            )
            order = np.lexsort(rows.T[::-1])
            is_new = np.append(True, np.diff(rows[order], axis=0).any(axis=1))[: len(rows)]
            found = np.empty(len(rows), np.int64)
            found[order] = np.cumsum(is_new) - 1 + sum(map(len, levels))
            for place, first in zip(
                alike, offsets_of(np.array([len(matrices[each]) for each in alike], int)), strict=False
            ):
                numbers[place] = found[first : first + len(matrices[place])]
            levels.append(rows[order[is_new]])

        def count(matrix: Ints) -> Ints:
            offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
            return _tally(arrays, offsets, self._encoding.ranks[matrix.ravel()], one_stratum, 1).ravel()

        arrays, one_stratum = self._arrays, np.zeros(self._encoding.n_baskets, np.uint32)
        chunks = [level[rows] for level in levels for rows in spans(len(level), self.sets_a_task)]
        counts = np.concatenate([np.empty(0, np.uint32), *run_all(count, chunks)]).astype(np.uint32)
        items, firsts = (
            np.concatenate([level.ravel() for level in levels]),
            offsets_of(np.array(list(map(len, levels)))),
        )
        return Itemsets(self._encoding.labels.values, items, counts, firsts), numbers


@inner_kernel
def _place_in(starts: Ints, items: Ints, basket: int, rank: int) -> int:
    """Where a basket has this item, or -1."""
    low, high = starts[basket], starts[basket + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if items[middle] < rank else (low, middle)
    return int(low) if low < starts[basket + 1] and items[low] == rank else -1


@inner_kernel
def _find(arrays: tuple[Ints, ...], ranks: Ints, found: Ints) -> int:
    """Write the baskets that hold all of these items, and return how many."""
    starts, items, holder_starts, holders, bits = arrays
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
    for basket in holders[holder_starts[rarest] : holder_starts[rarest + 1]]:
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
def _tally(arrays: tuple[Ints, ...], offsets: Ints, ranks: Ints, strata: Ints, stratum_count: int) -> Ints:
    tallies, found = np.zeros((len(offsets) - 1, stratum_count), np.uint32), np.empty(len(strata) + 1, np.uint32)
    for row in range(len(tallies)):
        for basket in found[: _find(arrays, ranks[offsets[row] : offsets[row + 1]], found)]:
            tallies[row, strata[basket]] += 1
    return tallies


@kernel
def _total(arrays: tuple[Ints, ...], offsets: Ints, ranks: Ints, amounts: Floats, basket_totals: Floats) -> Floats:
    totals, found = np.zeros((len(offsets) - 1, 2)), np.empty(len(basket_totals) + 1, np.uint32)
    for row in range(len(totals)):
        own = ranks[offsets[row] : offsets[row + 1]]
        for basket in found[: _find(arrays, own, found)]:
            for rank in own:
                totals[row, 0] += amounts[_place_in(arrays[0], arrays[1], basket, rank)]
            totals[row, 1] += basket_totals[basket]
    return totals
