"""A column's distinct values, and which of them each row has."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from liftkit.engine.arrays import Ints
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all

_CHUNK_ROWS = 2**16
_TEXT_ROWS = 2**17


@dataclass(frozen=True)
class Distinct:
    """Values, null among them, in order of first appearance."""

    values: pl.Series
    counts: Ints
    codes: Ints


def safely_named(column: pl.Series) -> pl.Series:
    """Most methods of a Series select it by name, and fail on one such as `^a$`, which polars takes for a pattern.

    A space at its end mends that, and leaves it fit for messages.
    """
    return column.alias(f"{column.name} ") if column.name.startswith("^") and column.name.endswith("$") else column


def distinct(column: pl.Series, rows: Ints | None = None) -> Distinct:
    """Rows are matched by hash, then checked against their value; a collision costs one more try.

    `rows` says how many rows each stands for.
    """
    physical = safely_named(column).to_physical()
    for seed in count():
        codes, firsts, counts = _number_hashes(_hashes(physical, seed))
        if _rows_match(physical, physical[firsts], codes):
            break
    if rows is not None:
        counts = np.bincount(codes, rows, len(counts)).astype(np.int64)
    return Distinct(column[firsts], counts, codes.view(np.int32))


def in_chunks(work: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    """polars gives an operation on one column one thread."""
    if len(column) <= _TEXT_ROWS:
        return work(column)
    return pl.concat(run_all(lambda rows: work(column[rows]), chunk_slices(len(column), _TEXT_ROWS)))


def _hashes(column: pl.Series, seed: int) -> Ints:
    hashes = np.empty(len(column), np.uint64)
    run_all(
        lambda rows: np.copyto(hashes[rows], column[rows].hash(seed).to_numpy()), chunk_slices(len(column), _TEXT_ROWS)
    )
    return hashes


def _rows_match(column: pl.Series, values: pl.Series, codes: Ints) -> bool:
    return all(run_all(lambda rows: column[rows].equals(values[codes[rows]]), chunk_slices(len(column), _CHUNK_ROWS)))


@kernel
def _number_hashes(hashes: Ints) -> tuple[Ints, Ints, Ints]:
    """Each row's code; and for each code, its first row and how many it has."""
    codes, firsts, counts = np.empty(len(hashes), np.uint32), np.empty(0, np.uint32), np.empty(0, np.uint32)
    row = found = 0
    while row < len(hashes):  # once for each size of the table
        room = max(1024, 4 * found)
        firsts, old_firsts, counts, old_counts = np.empty(room, np.uint32), firsts, np.zeros(room, np.uint32), counts
        keys, slots, mask = np.empty(room, np.uint64), np.zeros(4 * room, np.uint32), np.uint64(4 * room - 1)
        for old in range(found):
            firsts[old], counts[old], keys[old] = old_firsts[old], old_counts[old], hashes[old_firsts[old]]
            slot = keys[old] & mask
            while slots[slot]:
                slot = (slot + np.uint64(1)) & mask
            slots[slot] = old + 1
        while row < len(hashes) and found < room:
            key = hashes[np.uint64(row)]
            slot = key & mask
            while slots[slot] and keys[np.uint32(slots[slot] - 1)] != key:
                slot = (slot + np.uint64(1)) & mask
            if not slots[slot]:
                firsts[found], keys[found], slots[slot] = row, key, found + 1
                found += 1
            codes[np.uint64(row)] = code = np.uint32(slots[slot] - 1)
            counts[code] += 1
            row += 1
    return codes, firsts[:found], counts[:found]
