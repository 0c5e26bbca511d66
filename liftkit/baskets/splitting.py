"""Frequent itemsets split into an antecedent and a consequent, as kernels.

Both sides of a frequent set are frequent, so they are looked up among the sets already found: by a hash that is
the sum of the items' own, and then item by item.
"""

import numpy as np

from liftkit.runtime.arrays import Ints
from liftkit.runtime.jit import kernel


@kernel
def _hash(item: int) -> np.uint64:
    mixed = (np.uint64(item) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _home(total: np.uint64, size: int) -> np.uint64:
    return ((total >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)


@kernel
def fill_index(matrix: Ints, index: Ints) -> None:
    """Enter sets of one length, as their rows counted from 1, in a zeroed table with room to spare."""
    for row in range(len(matrix)):
        total = np.uint64(0)
        for place in range(matrix.shape[1]):
            total += _hash(matrix[row, place])
        slot = np.int64(_home(total, len(index)))
        while index[slot]:
            slot = (slot + 1) % len(index)
        index[slot] = row + 1


@kernel
def split(
    items: Ints, counts: Ints, firsts: Ints, first_cells: Ints, index: Ints, index_starts: Ints,
    length: int, first: int, last: int, max_consequent: int, min_confidence: float, rules: Ints,
) -> int:  # fmt: skip
    """Fill `rules` with the numbers of (set, antecedent, consequent), for the confident rules of some sets."""

    def number_of(cell: int, chosen: int, size: int, total: np.uint64) -> int:
        """The set made of those items from `cell` on whose bits are in `chosen`."""
        low, high = index_starts[size], index_starts[size + 1]
        slot = low + np.int64(_home(total, high - low))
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

    used, everything = 0, (1 << length) - 1
    hashes, places = np.empty(length, np.uint64), np.empty(length, np.int64)
    for row in range(first, last):
        number, cell = firsts[length] + row, first_cells[length] + row * length
        whole = moved = np.uint64(0)
        for place in range(length):
            hashes[place] = _hash(items[cell + place])
            whole += hashes[place]
        # Depth first over consequents. Moving one more item across never raises the confidence.
        size = place = chosen = 0
        while size or place < length:
            if place == length:
                size -= 1
                place = places[size]
                chosen, moved, place = chosen ^ (1 << place), moved - hashes[place], place + 1
                continue
            right, right_hash = chosen | (1 << place), moved + hashes[place]
            antecedent = number_of(cell, everything ^ right, length - size - 1, whole - right_hash)
            if counts[number] / counts[antecedent] >= min_confidence:
                rules[used, 0], rules[used, 1] = number, antecedent
                rules[used, 2] = number_of(cell, right, size + 1, right_hash)
                used += 1
                if size + 1 < min(max_consequent, length - 1):
                    places[size], chosen, moved, size = place, right, right_hash, size + 1
            place += 1
    return used
