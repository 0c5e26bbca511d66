"""The encoding behind every basket query: each basket's items, each item's baskets (tid lists), and bitsets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from liftkit.engine.arrays import Flags, Floats, Ints, offsets_of
from liftkit.engine.jit import kernel
from liftkit.errors import LimitError
from liftkit.limits import MAX_BASKET_ITEMS


@dataclass(frozen=True)
class Incidence:
    """One shard of a group's baskets, or all of them. Items are ranked by their counts in the whole group."""

    codes: Ints  # by rank: the item's place among the labels
    counts: Ints  # by rank
    starts: Ints  # by basket: where its items start
    items: Ints  # each basket's items, as ascending ranks
    tid_starts: Ints  # by rank: where the item's tid list starts
    tid_lists: Ints  # each item's baskets (transaction ids), ascending
    amounts: Floats | None  # one for each entry of `items`
    repeats: int  # lines that repeated an item within its basket
    is_same_customer: Flags | None  # by basket: whether the basket before it is the same customer's

    @property
    def n_baskets(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints, Ints]:
        return self.starts, self.items, self.tid_starts, self.tid_lists

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """A number for each basket's customer, rising from 1."""
        is_first = np.ones(self.n_baskets, bool) if self.is_same_customer is None else ~self.is_same_customer
        return np.cumsum(is_first, dtype=np.uint32)

    def to_raw(self, baskets: Ints | None = None) -> "RawBaskets":
        """These baskets, or all of them, in the form that `encode` takes."""
        if baskets is None:
            return RawBaskets(self.starts.copy(), self.codes[self.items], self.amounts, self.is_same_customer)
        starts = offsets_of(self.sizes[baskets])
        lines = np.repeat(self.starts[baskets] - starts[:-1], self.sizes[baskets]) + np.arange(starts[-1])
        return RawBaskets(starts, self.codes[self.items[lines]], None, None)


@dataclass(frozen=True)
class RawBaskets:
    """Each basket's item codes, in any order and with repeats. `encode` overwrites the arrays."""

    starts: Ints
    codes: Ints
    amounts: Floats | None
    is_same_customer: Flags | None

    def slice(self, first: int, last: int) -> "RawBaskets":
        lines = slice(self.starts[first], self.starts[last])
        amounts = None if self.amounts is None else self.amounts[lines]
        is_same_customer = None if self.is_same_customer is None else self.is_same_customer[first:last]
        return RawBaskets(self.starts[first : last + 1] - lines.start, self.codes[lines], amounts, is_same_customer)

    @staticmethod
    def empty(has_amounts: bool) -> "RawBaskets":
        return RawBaskets(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0) if has_amounts else None, None)

    @staticmethod
    def concat(parts: list["RawBaskets"]) -> "RawBaskets":
        starts = offsets_of(np.concatenate([np.diff(each.starts) for each in parts]))
        optional = zip(*((each.amounts, each.is_same_customer) for each in parts), strict=True)
        amounts, is_same_customer = (None if each[0] is None else np.concatenate(each) for each in optional)
        return RawBaskets(starts, np.concatenate([each.codes for each in parts]), amounts, is_same_customer)


def item_counts(rows: RawBaskets, hidden: Flags) -> Ints:
    """The number of baskets that hold each item, by code."""
    return _drop_repeats(rows.starts.copy(), rows.codes.copy(), hidden)[1].astype(np.int64)


def rank_items(counts: Ints, hidden: Flags) -> Ints:
    """The codes of the items sold, commonest first."""
    counts = np.where(hidden, 0, counts.astype(np.int64))
    sold = np.flatnonzero(counts)
    return sold[np.argsort(-counts[sold], kind="stable")].astype(np.uint32)


def encode(rows: RawBaskets, hidden: Flags, codes: Ints | None = None) -> Incidence:
    """Encode one shard. `codes` gives the ranks if there are other shards. A basket of hidden items still counts."""
    lines = None if rows.amounts is None else (rows.starts.copy(), rows.codes.copy(), rows.amounts)
    sizes, counts = _drop_repeats(rows.starts, rows.codes, hidden)
    if (largest := int(sizes.max(initial=0))) > MAX_BASKET_ITEMS:
        raise LimitError(
            f"A basket holds {largest:,} different items, past the limit of {MAX_BASKET_ITEMS:,}. Check that the "
            "basket column tells orders apart, and leave out any catch-all id, such as 0."
        )
    repeats = len(rows.codes) - int(counts.sum())
    codes = rank_items(counts, hidden) if codes is None else codes
    rank_of_code = np.zeros(len(counts), np.uint32)
    rank_of_code[codes] = np.arange(len(codes))
    # After two transposes, each basket's items come back in rank order.
    tid_starts, tid_lists = transpose(rows.starts, rank_of_code.take(rows.codes[: rows.starts[-1]]), counts[codes])
    starts, items = transpose(tid_starts, tid_lists, sizes)
    amounts = None if lines is None else _item_amounts(*lines, starts, codes[items], len(counts))
    return Incidence(
        codes, counts[codes], starts, items, tid_starts, tid_lists, amounts, repeats, rows.is_same_customer
    )


@kernel
def _item_amounts(
    line_starts: Ints, line_codes: Ints, line_amounts: Floats, starts: Ints, codes: Ints, code_count: int
) -> Floats:
    """Each basket's total for each of its items."""
    amounts, totals = np.empty(len(codes)), np.zeros(code_count)
    for basket in range(len(starts) - 1):
        for line in range(line_starts[basket], line_starts[basket + 1]):
            totals[line_codes[line]] += line_amounts[line]
        for place in range(starts[basket], starts[basket + 1]):
            amounts[place], totals[codes[place]] = totals[codes[place]], 0.0
    return amounts


@kernel
def _drop_repeats(starts: Ints, items: Ints, hidden: Flags) -> tuple[Ints, Ints]:
    """Remove repeated and hidden items in place. Returns the baskets' sizes and the items' counts."""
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


@intrinsic  # type: ignore[untyped-decorator]
def popcount(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def transpose(starts: Ints, values: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Turn each row's values into each value's rows, in order. `sizes` has the number of rows for each value."""
    new_starts, cursors = np.empty(len(sizes) + 1, np.int64), np.empty(len(sizes), np.uint64)
    new_starts[0] = 0
    for value in range(len(sizes)):
        cursors[value] = new_starts[value]
        new_starts[value + 1] = new_starts[value] + sizes[value]
    rows = np.empty(new_starts[-1], np.uint32)
    for row in range(len(starts) - 1):
        for place in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            value = values[place]
            rows[cursors[value]] = row
            cursors[value] += np.uint64(1)
    return new_starts, rows


@kernel
def as_bitsets(starts: Ints, items: Ints, width: int, room: int) -> Ints:
    """A bitset of baskets for each of the first `width` items, in `room` rows padded to whole vectors."""
    bits = np.empty((room, (len(starts) + 510) // 512 * 8), np.uint64)
    for slot in range(width):
        for word in range(bits.shape[1]):
            bits[slot, word] = 0
    for basket in range(len(starts) - 1):
        for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
            if items[place] >= width:
                break
            bits[items[place], basket >> 6] |= np.uint64(1) << np.uint64(basket & 63)
    return bits
