"""Rows gathered by key, as a shuffle needs them."""

from collections.abc import Iterator

import numpy as np

from liftkit.runtime.arrays import Ints
from liftkit.runtime.jit import kernel


def rows_by_key(keys: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """For each key under `count` that has rows: those rows, in order."""
    order, ends = _by_key(keys.astype(np.uint32, copy=False), count)
    for key, (start, stop) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        if stop > start:
            yield key, order[start:stop]


def keys_of(hashes: Ints, count: int) -> Ints:
    """Equal ranges of a 64-bit hash."""
    return np.asarray((hashes >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))


@kernel
def _by_key(keys: Ints, count: int) -> tuple[Ints, Ints]:
    cursors, order = np.zeros(count + 1, np.int64), np.empty(len(keys), np.uint32)
    for key in keys:
        cursors[key + 1] += 1
    for key in range(count):
        cursors[key + 1] += cursors[key]
    for row in range(len(keys)):
        order[cursors[keys[row]]] = row
        cursors[keys[row]] += 1
    return order, cursors[:count]
