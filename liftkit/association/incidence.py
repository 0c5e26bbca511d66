"""The one encoding behind every basket query: each basket's items, and each item's baskets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liftkit.association.mining.eclat import transpose
from liftkit.engine.arrays import Flags, Floats, Ints, offsets_of, read_only
from liftkit.engine.jit import kernel
from liftkit.errors import LimitError
from liftkit.limits import MAX_BASKET_ITEMS


@dataclass(frozen=True)
class Encoding:
    """Of all of a population's baskets, or of a shard of them. Items go by the population's ranks."""

    codes: Ints  # by rank: the item's place among the labels
    counts: Ints  # by rank
    starts: Ints  # each basket's items
    items: Ints
    holder_starts: Ints  # each item's baskets
    holders: Ints
    amounts: Floats | None  # beside `items`
    repeats: int  # lines that repeated an item within its basket
    comes_back: Flags | None  # by basket: whether the basket before it is the same customer's

    @property
    def n_baskets(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """Numbers the baskets' customers, rising from 1."""
        is_first = np.ones(self.n_baskets, bool) if self.comes_back is None else ~self.comes_back
        return np.cumsum(is_first, dtype=np.uint32)

    def rows(self, baskets: Ints | None = None) -> "Rows":
        """These baskets, or all, ready to be encoded anew."""
        if baskets is None:
            return Rows(self.starts.copy(), self.codes[self.items], self.amounts, self.comes_back)
        starts = offsets_of(self.sizes[baskets])
        lines = np.repeat(self.starts[baskets] - starts[:-1], self.sizes[baskets]) + np.arange(starts[-1])
        return Rows(starts, self.codes[self.items[lines]], None, None)


@dataclass(frozen=True)
class Rows:
    """Each basket's item codes, in any order and with repeats. Encoding overwrites them."""

    starts: Ints
    codes: Ints
    amounts: Floats | None
    comes_back: Flags | None

    def part(self, first: int, last: int) -> "Rows":
        lines = slice(self.starts[first], self.starts[last])
        amounts = None if self.amounts is None else self.amounts[lines]
        comes_back = None if self.comes_back is None else self.comes_back[first:last]
        return Rows(self.starts[first : last + 1] - lines.start, self.codes[lines], amounts, comes_back)

    @staticmethod
    def none(has_amounts: bool) -> "Rows":
        return Rows(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0) if has_amounts else None, None)

    @staticmethod
    def joined(parts: list["Rows"]) -> "Rows":
        starts = offsets_of(np.concatenate([np.diff(each.starts) for each in parts]))
        optional = zip(*((each.amounts, each.comes_back) for each in parts), strict=True)
        amounts, comes_back = (None if each[0] is None else np.concatenate(each) for each in optional)
        return Rows(starts, np.concatenate([each.codes for each in parts]), amounts, comes_back)


def group_lines(baskets: Ints, basket_count: int, codes: Ints, amounts: Floats | None) -> tuple[Rows, Ints]:
    """Lines as rows, and which baskets those are. A line with a negative basket or item is passed over."""
    line_amounts = read_only(np.empty(0) if amounts is None else amounts)
    starts, kept, grouped, grouped_amounts = _group(
        read_only(baskets.astype(np.int32, copy=False)), basket_count, read_only(codes), line_amounts
    )
    return Rows(starts, grouped, None if amounts is None else grouped_amounts, None), kept


def item_counts(rows: Rows, hidden: Flags) -> Ints:
    """By code."""
    return _drop_repeats(rows.starts.copy(), rows.codes.copy(), hidden)[1].astype(np.int64)


def ranked(counts: Ints, hidden: Flags) -> Ints:
    """The codes of the items sold, commonest first."""
    counts = np.where(hidden, 0, counts.astype(np.int64))
    sold = np.flatnonzero(counts)
    return sold[np.argsort(-counts[sold], kind="stable")].astype(np.uint32)


def encode(rows: Rows, hidden: Flags, codes: Ints | None = None) -> Encoding:
    """A basket with only hidden items still counts. `codes` ranks the items, where there are other shards."""
    lines = None if rows.amounts is None else (rows.starts.copy(), rows.codes.copy(), rows.amounts)
    sizes, counts = _drop_repeats(rows.starts, rows.codes, hidden)
    if (largest := int(sizes.max(initial=0))) > MAX_BASKET_ITEMS:
        raise LimitError(
            f"A basket holds {largest:,} different items, past the limit of {MAX_BASKET_ITEMS:,}. Check that the "
            "basket column tells orders apart, and leave out any catch-all id, such as 0."
        )
    repeats = len(rows.codes) - int(counts.sum())
    codes = ranked(counts, hidden) if codes is None else codes
    rank_of_code = np.zeros(len(counts), np.uint32)
    rank_of_code[codes] = np.arange(len(codes))
    # Turned twice, each basket's items come back in rank order.
    holder_starts, holders = transpose(rows.starts, rank_of_code.take(rows.codes[: rows.starts[-1]]), counts[codes])
    starts, items = transpose(holder_starts, holders, sizes)
    amounts = None if lines is None else _item_amounts(*lines, starts, codes[items], len(counts))
    return Encoding(codes, counts[codes], starts, items, holder_starts, holders, amounts, repeats, rows.comes_back)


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
def _group(baskets: Ints, basket_count: int, items: Ints, amounts: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """For the baskets that have a line: where each starts, which they are, and their lines' items and amounts."""
    cursors = np.zeros(basket_count, np.int64)
    for line in range(len(items)):
        if baskets[line] >= 0 and items[line] >= 0:
            cursors[np.uint32(baskets[line])] += 1
    starts, kept = np.zeros(basket_count + 1, np.int64), np.empty(basket_count + 1, np.int32)
    filled = 0
    for basket in range(basket_count):
        size, cursors[basket] = cursors[basket], starts[filled]
        starts[filled + 1], kept[filled] = starts[filled] + size, basket
        filled += size > 0
    grouped, grouped_amounts = np.empty(starts[filled], np.uint32), np.empty(starts[filled] if len(amounts) else 0)
    for line in range(len(items)):
        if baskets[line] >= 0 and items[line] >= 0:
            owner = np.uint32(baskets[line])
            place = np.uint64(cursors[owner])
            grouped[place], cursors[owner] = items[line], cursors[owner] + 1
            if len(amounts):
                grouped_amounts[place] = amounts[line]
    return starts[: filled + 1], kept[:filled], grouped, grouped_amounts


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
