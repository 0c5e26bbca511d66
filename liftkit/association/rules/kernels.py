"""Kernels that split frequent itemsets into an antecedent and a consequent, and that find a rule's sub-rules.

Both sides of a frequent set are frequent, so they are looked up among the sets already found. A set's hash is the sum
of its items' hashes, and a match is confirmed item by item. `sets` is `Itemsets.lookup`.
"""

import numpy as np

from liftkit.association.incidence import popcount
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.jit import inner_kernel, kernel


@kernel
def _hash(item: int) -> np.uint64:
    mixed = (np.uint64(item) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _home_slot(total: np.uint64, size: int) -> np.uint64:
    return ((total >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)


@kernel
def fill_index(matrix: Ints, index: Ints) -> None:
    """Enter sets of one length in a zeroed hash table that has room to spare. Entries are rows, counted from 1."""
    for row in range(len(matrix)):
        total = np.uint64(0)
        for place in range(matrix.shape[1]):
            total += _hash(matrix[row, place])
        slot = np.int64(_home_slot(total, len(index)))
        while index[slot]:
            slot = (slot + 1) % len(index)
        index[slot] = row + 1


@inner_kernel
def _number_of(sets: tuple[Ints, ...], cell: int, length: int, chosen: int, size: int, total: np.uint64) -> int:
    """The number of a subset. The bits of `chosen` pick its `size` items from the set of `length` at `cell`."""
    items, _, firsts, first_cells, singles, index, index_starts = sets
    if size == 1:
        return int(singles[items[cell + popcount(np.uint64(chosen - 1))]])
    low, high = index_starts[size], index_starts[size + 1]
    slot = low + np.int64(_home_slot(total, high - low))
    while True:
        row = np.int64(index[slot]) - 1
        other, differences = first_cells[size] + row * size, 0
        for place in range(length):
            if chosen >> place & 1:
                differences |= items[other] ^ items[cell + place]
                other += 1
        if differences == 0:
            return int(firsts[size] + row)
        slot = slot + 1 if slot + 1 < high else low


@inner_kernel
def split(
    sets: tuple[Ints, ...], length: int, first: int, last: int, max_consequent: int, min_confidence: float,
    left: Ints, right: Ints, hashes: Ints, places: Ints, rules: Ints,
) -> int:  # fmt: skip
    """Fill `rules` with the numbers of (set, antecedent, consequent), for the confident rules of some sets.

    Antecedents must hold the items `left`, and consequents the items `right`. `hashes` and `places` are workspace.
    """
    items, counts, firsts, first_cells = sets[:4]
    used, everything = 0, (1 << length) - 1
    for row in range(first, last):
        number, cell = firsts[length] + row, first_cells[length] + row * length
        whole = moved = np.uint64(0)
        stays = moves = missing = 0
        for place in range(length):
            hashes[place] = _hash(items[cell + place])
            whole += hashes[place]
            for item in left:
                stays, missing = stays | (item == items[cell + place]) << place, missing - (item == items[cell + place])
            for item in right:
                moves, missing = moves | (item == items[cell + place]) << place, missing - (item == items[cell + place])
        if missing + len(left) + len(right):
            continue
        # Depth first over consequents. Moving one more item into the consequent never raises the confidence.
        size = place = chosen = 0
        while size or place < length:
            if place == length:
                size -= 1
                place = places[size]
                chosen, moved, place = chosen ^ (1 << place), moved - hashes[place], place + 1
                continue
            trial, trial_hash = chosen | (1 << place), moved + hashes[place]
            antecedent = _number_of(sets, cell, length, everything ^ trial, length - size - 1, whole - trial_hash)
            if not trial & stays and counts[number] / counts[antecedent] >= min_confidence:
                if trial & moves == moves:
                    rules[used, 0], rules[used, 1] = number, antecedent
                    rules[used, 2] = _number_of(sets, cell, length, trial, size + 1, trial_hash)
                    used += 1
                if size + 1 < min(max_consequent, length - 1):
                    places[size], chosen, moved, size = place, trial, trial_hash, size + 1
            place += 1
    return used


@inner_kernel
def _locate(sets: tuple[Ints, ...], number: int) -> tuple[int, int]:
    """A set's first cell and its length."""
    firsts, length = sets[2], 1
    while firsts[length + 1] <= number:
        length += 1
    return sets[3][length] + (number - firsts[length]) * length, length


@inner_kernel
def _sub_rule(sets: tuple[Ints, ...], cell: int, length: int, left: int, right: int) -> tuple[int, int]:
    """The numbers of two subsets, given as bits: `left` together with `right`, and `left` alone."""
    left_hash = right_hash = np.uint64(0)
    left_size = right_size = 0
    for place in range(length):
        if left >> place & 1:
            left_hash, left_size = left_hash + _hash(sets[0][cell + place]), left_size + 1
        elif right >> place & 1:
            right_hash, right_size = right_hash + _hash(sets[0][cell + place]), right_size + 1
    whole = _number_of(sets, cell, length, left | right, left_size + right_size, left_hash + right_hash)
    return whole, _number_of(sets, cell, length, left, left_size, left_hash)


@inner_kernel
def _sides(sets: tuple[Ints, ...], whole: int, consequent: int) -> tuple[int, int, int, int]:
    """A rule's first cell and length, and the bits of its antecedent and consequent."""
    (cell, length), (right_cell, right_length) = _locate(sets, whole), _locate(sets, consequent)
    right = matched = 0
    for place in range(length):
        if matched < right_length and sets[0][cell + place] == sets[0][right_cell + matched]:
            right, matched = right | 1 << place, matched + 1
    return cell, length, ((1 << length) - 1) ^ right, right


@kernel
def best_sub_rules(sets: tuple[Ints, ...], rules: Ints, stop_at_own: bool) -> Floats:
    """The highest confidence among each rule's sub-rules.

    With `stop_at_own`, the search stops at the first sub-rule that reaches the rule's own confidence.
    """
    counts, best = sets[1], np.zeros(len(rules))
    for rule in range(len(rules)):
        cell, length, left, right = _sides(sets, rules[rule, 0], rules[rule, 2])
        own, dropped = counts[rules[rule, 0]] / counts[rules[rule, 1]], -left & left
        while dropped != left and not (stop_at_own and best[rule] >= own):
            whole, antecedent = _sub_rule(sets, cell, length, left ^ dropped, right)
            if counts[antecedent]:
                best[rule] = max(best[rule], counts[whole] / counts[antecedent])
            dropped = (dropped - left) & left
    return best


@kernel
def sub_rules(sets: tuple[Ints, ...], rules: Ints, count: int) -> Ints:
    """List all `count` sub-rules of some rules, as (the rule's row, set, antecedent)."""
    found, used = np.empty((count, 3), np.int64), 0
    for rule in range(len(rules)):
        cell, length, left, right = _sides(sets, rules[rule, 0], rules[rule, 2])
        part = (left - 1) & left
        while part:
            found[used, 0] = rule
            found[used, 1], found[used, 2] = _sub_rule(sets, cell, length, part, right)
            used, part = used + 1, (part - 1) & left
    return found
