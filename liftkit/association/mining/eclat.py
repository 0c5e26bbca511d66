"""Eclat: the kernels that search for frequent, closed and maximal itemsets.

Items are ranked commonest first, and a set grows only by items ranked ahead of its last. Each step keeps only the
baskets that hold the set so far, and in them only the items that are still frequent. These are kept as tid lists while
they are sparse, and as bitsets once they are dense. An item that is in all of those baskets is not searched, because
the sets with it are copies of the sets without it.

A search for closed or maximal sets also keeps the items ranked behind. If one of them is in every basket, the set and
all sets under it belong to another branch. If no item behind or ahead is frequent, the set is maximal.
"""

from typing import Any

import numpy as np

from liftkit.association.incidence import as_bitsets, popcount, transpose
from liftkit.association.mining.result_buffer import (
    CHARGE_EVERY,
    CHARGED,
    COUNT,
    ITEM,
    LENGTH,
    WRITTEN,
    add_copies,
    add_path,
    charge,
    drop_dead_end,
    grow,
)
from liftkit.engine.arrays import Ints
from liftkit.engine.jit import inner_kernel, kernel

CLOSED, MAXIMAL = 1, 2

_UNUSED = np.uint32(2**32 - 1)
_MAX_DEPTH = 64  # a search for all frequent sets gets this deep only after finding 2**64


@kernel
def _frequent_companions(
    starts: Ints, items: Ints, baskets: Ints, limit: int, min_count: int, counts: Ints, frequent: Ints
) -> tuple[Ints, Ints, int]:
    """The items ranked under `limit` that are frequent in these baskets, their counts, and the lines read.

    `counts` and `frequent` are workspace; `counts` comes and goes zeroed.
    """
    lines, last = 0, np.uint32(limit)
    for basket in baskets:
        for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
            if items[place] >= last:
                break
            counts[items[place]] += np.uint32(1)
            lines += 1

    size = 0
    if limit < 16 * lines:
        for other in range(limit):
            frequent[0, size], frequent[1, size] = other, counts[other]
            size += counts[other] >= min_count
            counts[other] = 0
    else:  # among very many items, reading the baskets again beats scanning the counts
        for basket in baskets:
            for other in items[starts[basket] : starts[basket + 1]]:
                if other >= last:
                    break
                if counts[other] >= min_count:
                    slot = size
                    while slot and frequent[0, slot - 1] > other:
                        frequent[0, slot], frequent[1, slot] = frequent[0, slot - 1], frequent[1, slot - 1]
                        slot -= 1
                    frequent[0, slot], frequent[1, slot] = other, counts[other]
                    size += 1
                counts[other] = 0
    return frequent[0, :size], frequent[1, :size], lines


@kernel
def _project(starts: Ints, items: Ints, baskets: Ints, limit: int, lines: int, slots: Ints) -> tuple[Ints, Ints, int]:
    """Keep only the items that have a slot, and the baskets left with two or more. Also counts their pairs."""
    new_starts, new_items = np.empty(len(baskets) + 1, np.int64), np.empty(lines + 1, np.uint32)
    new_starts[0] = kept = pairs = 0
    last = np.uint32(limit)
    for basket in baskets:
        end = np.uint64(new_starts[kept])
        for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
            if items[place] >= last:
                break
            slot = slots[items[place]]
            new_items[end] = slot
            end += np.uint64(slot != _UNUSED)
        size = np.int64(end) - new_starts[kept]
        new_starts[kept + 1] = end
        kept += size > 1
        pairs += size * (size - 1) // 2
    return new_starts[: kept + 1], new_items[: new_starts[kept]], pairs


@inner_kernel
def _intersect(bits: Ints, first: Any, second: Any, into: Any) -> int:
    shared, left, right, result = 0, bits[np.uint64(first)], bits[np.uint64(second)], bits[np.uint64(into)]
    for word in range(len(result)):
        result[word] = both = left[word] & right[word]
        shared += popcount(both)
    return shared


@kernel
def _frequent_in_bitsets(
    starts: Ints, items: Ints, first_names: Ints, first_counts: Ints, length: int, min_count: int, max_len: int,
    found: Ints, row_counts: Ints, budget: Ints,
) -> Ints:  # fmt: skip
    """Find every frequent set that extends a set of `length` items, given that set's projected baskets."""
    width = len(first_names)
    deepest = min(width, max_len - length, _MAX_DEPTH)
    room = width * deepest + 1
    bits = as_bitsets(starts, items, width, room)
    names, counts, always = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint32)
    for slot in range(width):
        names[slot], counts[slot] = first_names[slot], first_counts[slot]

    # Each depth has its candidates in slots low to high, and its always-present items on top of `always`.
    stack = np.empty((deepest + 1, 5), np.int64)
    depth = low = slot = always_low = always_high = parent = 0
    high, used = width, row_counts[WRITTEN]
    if used + width > len(found):
        found = grow(found, used, used + width)
    while budget[0] >= 0:
        if slot == high:
            if depth == 0:
                break
            if always_high > always_low:
                row_counts[WRITTEN] = used
                found = add_copies(found, row_counts, budget, parent, always[always_low:always_high], max_len)
                used, always_high = row_counts[WRITTEN], always_low
            depth -= 1
            low, high, slot = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            always_low, parent = stack[depth, 3], stack[depth, 4]
            continue
        if used == len(found):
            found = grow(found, used, used + 1)
        own, count = np.uint64(slot), counts[slot]
        found[used, LENGTH], found[used, ITEM], found[used, COUNT] = length + depth + 1, names[slot], count
        used, slot = used + 1, slot + 1
        if slot - 1 == low or length + depth + 1 == max_len:
            continue
        if used - row_counts[CHARGED] > CHARGE_EVERY:
            row_counts[WRITTEN] = used
            charge(row_counts, budget)

        stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, high, slot
        stack[depth, 3], stack[depth, 4] = always_low, parent
        depth, always_low, parent = depth + 1, always_high, used - 1
        top = np.uint64(high)
        for other in range(np.uint64(low), own):
            shared = _intersect(bits, other, own, top)
            names[top], counts[top], always[always_high] = names[other], shared, names[other]
            always_high += shared == count
            top += np.uint64((shared >= min_count) & (shared < count))
        low, slot, high = high, high, int(np.int64(top))
    row_counts[WRITTEN] = used
    return found


@inner_kernel
def _sort_by_count(entries: Ints, low: int, high: int) -> None:
    """Sort the entries rarest first, which keeps the search tree narrow."""
    for place in range(low + 1, high):
        while place > low and entries[place - 1, 2] > entries[place, 2]:
            for field in range(3):
                entries[place - 1, field], entries[place, field] = entries[place, field], entries[place - 1, field]
            place -= 1


@inner_kernel
def _all_together(bits: Ints, entries: Ints, low: int, high: int, min_count: int) -> int:
    """Count the baskets with all of these items, and leave them in row `high`. Returns 0 if they are too few."""
    so_far, shared = np.int64(entries[low, 0]), 0
    for place in range(low + 1, high):
        into = high + (high - 1 - place) % 2  # two rows alternate, ending with row `high`
        shared, so_far = _intersect(bits, so_far, entries[place, 0], into), np.int64(into)
        if shared < min_count:
            return 0
    return shared


@kernel
def _closed_in_bitsets(
    bits: Ints, first_names: Ints, first_counts: Ints, first: int, ahead: int, length: int, min_count: int,
    max_len: int, kind: int, found: Ints, row_counts: Ints, budget: Ints,
) -> Ints:  # fmt: skip
    """The closed or maximal sets under a set of `length` items whose next item ranks from `first` up to `ahead`."""
    width = len(first_names)
    # Each depth lists its items from low to high, rarest first, as (row of `bits`, name, count).
    entries: Ints = np.empty((len(bits), 3), np.uint32)
    always = np.empty(width + 1, np.uint32)
    for place in range(width):
        slot = width - 1 - place
        entries[place, 0], entries[place, 1], entries[place, 2] = slot, first_names[slot], first_counts[slot]
    stack = np.empty((ahead + 1, 5), np.int64)
    depth, low, high, place, first_row = 0, 0, width, width - ahead, 0
    while budget[0] >= 0:
        if place == (high if depth else width - first):
            if depth == 0:
                break
            drop_dead_end(found, row_counts, first_row)
            depth -= 1
            low, high, place = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            length, first_row = stack[depth, 3], stack[depth, 4]
            continue
        if 2 * high - low + 1 >= len(bits):
            bits, entries = grow(bits, high, 2 * high), grow(entries, high, 2 * high)
        own, name, count = entries[place, 0], entries[place, 1], entries[place, 2]
        top, behind, always_count, is_elsewhere = high, high, 0, False
        for other in range(low, high):
            if other == place:
                behind = top
                continue
            shared = _intersect(bits, entries[other, 0], own, top)
            if shared == count and other < place:
                is_elsewhere = True
                break
            entries[top, 0], entries[top, 1], entries[top, 2] = top, entries[other, 1], shared
            always[always_count] = entries[other, 1]
            always_count += shared == count
            top += (shared >= min_count) & (shared < count)
        place += 1
        if is_elsewhere:
            continue
        _sort_by_count(entries, behind, top)
        together = _all_together(bits, entries, behind, top, min_count) if kind == MAXIMAL and top - behind > 1 else 0
        if together:
            # With all candidates frequent together, only that set can be maximal.
            for other in range(high, behind):
                is_elsewhere |= _intersect(bits, entries[other, 0], top, top + 1) >= min_count
            for other in range(behind, top):
                always[always_count], always_count = entries[other, 1], always_count + 1
            count, top, behind = together, high, high
        if is_elsewhere or length + 1 + always_count > max_len:
            continue
        is_wanted = kind == CLOSED or top == high
        if is_wanted or top > behind:
            row = row_counts[WRITTEN]
            found = add_path(found, row_counts, length + 1, name, always[:always_count], count * is_wanted)
            if row_counts[WRITTEN] - row_counts[CHARGED] > CHARGE_EVERY:
                charge(row_counts, budget)
            if top > behind:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, high, place
                stack[depth, 3], stack[depth, 4] = length, first_row
                depth, length, first_row = depth + 1, length + 1 + always_count, row
                low, high, place = high, top, behind
    return found


@kernel
def search_dense(
    bits: Ints, names: Ints, counts: Ints, first: int, last: int, min_count: int, max_len: int, kind: int, budget: Ints
) -> Ints:
    """Like `search`, for closed or maximal sets where the baskets are dense from the start."""
    found, row_counts = np.empty((1024, 3), np.uint32), np.zeros(2, np.int64)
    own_bits = grow(bits, len(names), 2 * len(names))
    rows = _closed_in_bitsets(
        own_bits, names, counts, first, last, 0, min_count, max_len, kind, found, row_counts, budget
    )
    charge(row_counts, budget)
    return rows[: row_counts[WRITTEN]]


@kernel
def search(
    starts: Ints, items: Ints, tid_starts: Ints, tid_lists: Ints, names: Ints, counts: Ints,
    first: int, last: int, min_count: int, max_len: int, kind: int | None, budget: Ints,
) -> Ints:  # fmt: skip
    """Find the sets whose rarest item ranks from `first` up to `last`. `names` has the codes of the frequent items.

    The first four arrays are those of an `Incidence`. `kind` is None for all frequent sets, which spares numba
    compiling the search for closed ones.
    """
    found: Ints = np.empty((1024, 3), np.uint32)
    row_counts, scratch = np.zeros(2, np.int64), np.zeros(len(names), np.uint32)
    frequent, slots = np.empty((2, len(names) + 1), np.uint32), np.full(len(names), _UNUSED)
    stack = [(starts, items, tid_starts, tid_lists, names, counts, names[:0])]
    # For each depth: the next item and the last, the length of the set so far, and its first row.
    cursors, ends, lengths, rows = np.zeros((4, _MAX_DEPTH), np.int64)
    cursors[0], ends[0] = first, last
    while len(stack) and budget[0] >= 0:
        depth = len(stack) - 1
        starts, items, tid_starts, tid_lists, names, counts, always = stack[-1]
        item, length = cursors[depth], lengths[depth] + 1
        if item == ends[depth]:
            if kind is None:
                found = add_copies(found, row_counts, budget, rows[depth], always, max_len)
            elif depth:
                drop_dead_end(found, row_counts, rows[depth])
            stack.pop()
            continue
        cursors[depth] += 1
        if row_counts[WRITTEN] - row_counts[CHARGED] > CHARGE_EVERY:
            charge(row_counts, budget)

        limit = len(names) if kind is not None else item if length < max_len else 0
        baskets = tid_lists[tid_starts[item] : tid_starts[item + 1] if limit else 0]
        others, shared, lines = _frequent_companions(starts, items, baskets, limit, min_count, scratch, frequent)
        row = row_counts[WRITTEN]
        if kind is None:
            found = add_path(found, row_counts, length, names[item], names[:0], counts[item])
            if len(others) < 2 or length + 1 == max_len:
                if row + 1 + len(others) > len(found):
                    found = grow(found, row + 1, row + 1 + len(others))
                for leaf, other in enumerate(others, row + 1):
                    found[leaf, LENGTH], found[leaf, ITEM] = length + 1, names[other]
                    found[leaf, COUNT] = shared[leaf - row - 1]
                row_counts[WRITTEN] += len(others)
                continue

        sub_names, sub_counts, always = np.empty((3, len(others)), np.uint32)
        width, ahead, always_count, is_elsewhere = 0, 0, 0, False
        for place, other in enumerate(others):
            if other != item and shared[place] == counts[item]:
                always[always_count] = names[other]
                always_count, is_elsewhere = always_count + 1, other > item
            elif other != item:
                slots[other], sub_names[width], sub_counts[width] = width, names[other], shared[place]
                width, ahead = width + 1, ahead + (other < item)
        sub_names, sub_counts, always = sub_names[:width], sub_counts[:width], always[:always_count]
        if kind is not None:
            if is_elsewhere or length + always_count > max_len:
                ahead = 0
            elif kind == CLOSED or width == 0 or ahead:
                found = add_path(
                    found, row_counts, length, names[item], always, counts[item] * (kind == CLOSED or width == 0)
                )
            length += always_count
        sub_starts, sub_items, pairs = _project(starts, items, baskets if ahead else baskets[:0], limit, lines, slots)
        for other in others:
            slots[other] = _UNUSED

        # Compare the rough cost of the next level as bitsets and as lists. This also bounds the bitsets' memory.
        is_dense = width * width * (len(sub_starts) // 512 + 4) <= 3 * pairs + 30 * len(sub_items) + 200 * width
        if ahead and not is_dense and depth + 1 < _MAX_DEPTH:
            sizes = np.zeros(width, np.uint32)
            for slot in sub_items:
                sizes[slot] += 1
            tid_starts, tid_lists = transpose(sub_starts, sub_items, sizes)
            stack.append((sub_starts, sub_items, tid_starts, tid_lists, sub_names, sub_counts, always))
            cursors[depth + 1], ends[depth + 1], lengths[depth + 1], rows[depth + 1] = 0, ahead, length, row
        elif kind is None:
            found = _frequent_in_bitsets(
                sub_starts, sub_items, sub_names, sub_counts, length, min_count, max_len, found, row_counts, budget
            )
            found = add_copies(found, row_counts, budget, row, always, max_len)
        elif ahead:
            bits = as_bitsets(sub_starts, sub_items, width, 4 * width)
            found = _closed_in_bitsets(
                bits, sub_names, sub_counts, 0, ahead, length, min_count, max_len, kind, found, row_counts, budget
            )  # fmt: skip
            drop_dead_end(found, row_counts, row)
    charge(row_counts, budget)
    return found[: row_counts[WRITTEN]]
