"""The frequent-itemset search, as kernels.

Items are ranked commonest first, and a set grows only by items ranked ahead of its last. Each step keeps just the
baskets that hold the set so far, and in them just the items that are still frequent: as lists while those are
sparse, and as bitsets once they are dense. An item in every one of those baskets is not searched: the sets with
it are copies of the sets without.

Sets come out depth first, as rows of (length, last item, count). A set's other items are the last items of the
nearest shorter rows above it.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from liftkit.runtime.arrays import Ints
from liftkit.runtime.jit import kernel

LENGTH, ITEM, COUNT = 0, 1, 2

_UNUSED = np.uint32(2**32 - 1)
_DEEPEST = 64  # a search gets this deep only after finding 2**64 sets
_CHARGE_EVERY = 4096
_FOUND, _CHARGED = 0, 1


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def _subtract_atomically(typing_context: Any, cell: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("sub", address, arguments[1], "monotonic")

    return types.int64(cell, types.int64), generate


@kernel
def transpose(starts: Ints, values: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Rows of values as, for each value, the rows that hold it, in order. `sizes` has how many those are."""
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
def _grown(found: Ints, used: int, needed: int) -> Ints:
    larger = np.empty((2 * needed, 3), np.uint32)
    old, new = found.ravel(), larger.ravel()
    for cell in range(3 * used):
        new[cell] = old[cell]
    return larger


@kernel
def _charge(tally: Ints, budget: Ints) -> None:
    """The threads share one budget of sets. Overdrawn, by them or by Ctrl-C, it stops them all."""
    _subtract_atomically(budget, tally[_FOUND] - tally[_CHARGED])
    tally[_CHARGED] = tally[_FOUND]


@kernel
def _add_copies(found: Ints, tally: Ints, budget: Ints, parent: int, items: Ints, max_len: int) -> Ints:
    """Extend the set in row `parent`, and every set under it, by items that all of its baskets hold."""
    for item in items:
        end = used = tally[_FOUND]
        if 2 * end - parent > len(found):
            found = _grown(found, end, 2 * end - parent)
        for row in range(parent, end):
            found[used, LENGTH] = found[row, LENGTH] + 1
            found[used, ITEM], found[used, COUNT] = found[row, ITEM], found[row, COUNT]
            used += found[row, LENGTH] < max_len
        found[end, ITEM] = item
        tally[_FOUND] = used
        if used - tally[_CHARGED] > _CHARGE_EVERY:
            _charge(tally, budget)
            if budget[0] < 0:
                break
    return found


@kernel
def _companions(
    starts: Ints, items: Ints, baskets: Ints, item: int, min_count: int, counts: Ints, frequent: Ints
) -> tuple[Ints, Ints, int]:
    """The frequent items ahead of `item` in its baskets, their counts, and how many lines were read.

    `counts` and `frequent` are workspace; `counts` comes and goes zeroed.
    """
    lines, last = np.int64(0), np.uint32(item)
    for basket in baskets:
        place = first = np.uint64(starts[basket])
        while items[place] < last:
            counts[items[place]] += np.uint32(1)
            place += np.uint64(1)
        lines += np.int64(place - first)

    size = 0
    if item < 16 * lines:
        for other in range(item):
            frequent[0, size], frequent[1, size] = other, counts[other]
            size += counts[other] >= min_count
            counts[other] = 0
    else:  # among very many items, reading the baskets again beats scanning the counts
        for basket in baskets:
            place = np.uint64(starts[basket])
            while items[place] < last:
                ahead = items[place]
                if counts[ahead] >= min_count:
                    slot = size
                    while slot and frequent[0, slot - 1] > ahead:
                        frequent[0, slot], frequent[1, slot] = frequent[0, slot - 1], frequent[1, slot - 1]
                        slot -= 1
                    frequent[0, slot], frequent[1, slot] = ahead, counts[ahead]
                    size += 1
                counts[ahead] = 0
                place += np.uint64(1)
    return frequent[0, :size], frequent[1, :size], int(lines)


@kernel
def _project(starts: Ints, items: Ints, baskets: Ints, item: int, lines: int, slots: Ints) -> tuple[Ints, Ints, int]:
    """The baskets left with two or more items that have a slot, renumbered; and the pairs within them."""
    new_starts, new_items = np.empty(len(baskets) + 1, np.int64), np.empty(lines + 1, np.uint32)
    new_starts[0] = kept = pairs = 0
    last = np.uint32(item)
    for basket in baskets:
        place, end = np.uint64(starts[basket]), np.uint64(new_starts[kept])
        while items[place] < last:
            slot = slots[items[place]]
            new_items[end] = slot
            end += np.uint64(slot != _UNUSED)
            place += np.uint64(1)
        size = np.int64(end) - new_starts[kept]
        new_starts[kept + 1] = end
        kept += size > 1
        pairs += size * (size - 1) // 2
    return new_starts[: kept + 1], new_items[: new_starts[kept]], pairs


@kernel
def _search_bitsets(
    starts: Ints, items: Ints, first_names: Ints, first_counts: Ints, length: int, min_count: int, max_len: int,
    found: Ints, tally: Ints, budget: Ints,
) -> Ints:  # fmt: skip
    """Everything under a set of `length` items, given its projected baskets."""
    width, words = len(first_names), (len(starts) + 510) // 512 * 8
    deepest = min(width, max_len - length, _DEEPEST)
    room = width * deepest + 1
    bits = np.empty((room, words), np.uint64)
    names, counts, always = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint32)
    for slot in range(width):
        names[slot], counts[slot] = first_names[slot], first_counts[slot]
        for word in range(words):
            bits[slot, word] = 0
    for basket in range(len(starts) - 1):
        for place in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
            bits[items[place], basket >> 6] |= np.uint64(1) << np.uint64(basket & 63)

    # Each depth has its candidates in slots low to high, and its always-present items on top of `always`.
    stack = np.empty((deepest + 1, 5), np.int64)
    depth = low = slot = always_low = always_high = parent = 0
    high, used = width, tally[_FOUND]
    if used + width > len(found):
        found = _grown(found, used, used + width)
    while budget[0] >= 0:
        if slot == high:
            if depth == 0:
                break
            if always_high > always_low:
                tally[_FOUND] = used
                found = _add_copies(found, tally, budget, parent, always[always_low:always_high], max_len)
                used, always_high = tally[_FOUND], always_low
            depth -= 1
            low, high, slot = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            always_low, parent = stack[depth, 3], stack[depth, 4]
            continue
        if used == len(found):
            found = _grown(found, used, used + 1)
        own, count = np.uint64(slot), counts[slot]
        found[used, LENGTH], found[used, ITEM], found[used, COUNT] = length + depth + 1, names[slot], count
        used, slot = used + 1, slot + 1
        if slot - 1 == low or length + depth + 1 == max_len:
            continue
        if used - tally[_CHARGED] > _CHARGE_EVERY:
            tally[_FOUND] = used
            _charge(tally, budget)

        stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, high, slot
        stack[depth, 3], stack[depth, 4] = always_low, parent
        depth, always_low, parent = depth + 1, always_high, used - 1
        top = np.uint64(high)
        for other in range(np.uint64(low), own):
            shared = 0
            for word in range(words):
                both = bits[other, word] & bits[own, word]
                bits[top, word] = both
                shared += _popcount(both)
            names[top], counts[top], always[always_high] = names[other], shared, names[other]
            always_high += shared == count
            top += np.uint64((shared >= min_count) & (shared < count))
        low, slot, high = high, high, int(np.int64(top))
    tally[_FOUND] = used
    return found


@kernel
def search(
    starts: Ints, items: Ints, holder_starts: Ints, holders: Ints, names: Ints, counts: Ints,
    first: int, last: int, min_count: int, max_len: int, budget: Ints,
) -> Ints:  # fmt: skip
    """The frequent sets whose rarest item ranks from `first` up to `last`. They are reported by `names`.

    `starts` and `items` give each basket's items in rank order; `holder_starts` and `holders`, each item's baskets.
    """
    found: Ints = np.empty((1024, 3), np.uint32)
    tally = np.zeros(2, np.int64)
    scratch, frequent, slots = np.zeros(last, np.uint32), np.empty((2, last + 1), np.uint32), np.empty(last, np.uint32)
    for item in range(last):
        slots[item] = _UNUSED
    stack = [(starts, items, holder_starts, holders, names[:last], counts, names[:0])]
    cursors, parents = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST, np.int64)
    cursors[0] = first
    while len(stack) and budget[0] >= 0:
        length = len(stack)
        starts, items, holder_starts, holders, names, counts, always = stack[-1]
        item = cursors[length - 1]
        if item == len(names):
            found = _add_copies(found, tally, budget, parents[length - 1], always, max_len)
            stack.pop()
            continue
        cursors[length - 1] += 1
        if tally[_FOUND] - tally[_CHARGED] > _CHARGE_EVERY:
            _charge(tally, budget)

        baskets = holders[holder_starts[item] : holder_starts[item + 1] if length < max_len else 0]
        ahead, shared, lines = _companions(starts, items, baskets, item, min_count, scratch, frequent)
        row = tally[_FOUND]
        if row + 1 + len(ahead) > len(found):
            found = _grown(found, row, row + 1 + len(ahead))
        found[row, LENGTH], found[row, ITEM], found[row, COUNT] = length, names[item], counts[item]
        tally[_FOUND] += 1
        if len(ahead) < 2 or length + 1 == max_len:
            for other in range(len(ahead)):
                leaf = row + 1 + other
                found[leaf, LENGTH], found[leaf, ITEM], found[leaf, COUNT] = (
                    length + 1,
                    names[ahead[other]],
                    shared[other],
                )
            tally[_FOUND] += len(ahead)
            continue

        sub_names, sub_counts, always = np.empty((3, len(ahead)), np.uint32)
        width = 0
        for other in range(len(ahead)):
            if shared[other] == counts[item]:
                always[other - width] = names[ahead[other]]
            else:
                slots[ahead[other]], sub_names[width], sub_counts[width] = width, names[ahead[other]], shared[other]
                width += 1
        sub_names, sub_counts, always = sub_names[:width], sub_counts[:width], always[: len(ahead) - width]
        sub_starts, sub_items, pairs = _project(starts, items, baskets, item, lines, slots)
        for other in range(len(ahead)):
            slots[ahead[other]] = _UNUSED

        # Rough cycles for the next level each way. This also keeps bitsets within a multiple of the lines.
        if width * width * (len(sub_starts) // 512 + 4) <= 3 * pairs + 30 * len(sub_items) + 200 * width:
            found = _search_bitsets(
                sub_starts, sub_items, sub_names, sub_counts, length, min_count, max_len, found, tally, budget
            )
            found = _add_copies(found, tally, budget, row, always, max_len)
        else:
            sizes = np.zeros(width, np.uint32)
            for slot in sub_items:
                sizes[slot] += 1
            holder_starts, holders = transpose(sub_starts, sub_items, sizes)
            stack.append((sub_starts, sub_items, holder_starts, holders, sub_names, sub_counts, always))
            cursors[length], parents[length] = 0, row
    _charge(tally, budget)
    return found[: tally[_FOUND]]
