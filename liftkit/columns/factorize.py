"""Factorizing a column: finding its distinct values, and an integer code for each row."""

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
    """The values are in order of first appearance, and may include null."""

    values: pl.Series
    counts: Ints
    codes: Ints


def safely_named(column: pl.Series) -> pl.Series:
    """Add a space to a name such as `^a$`, which polars takes for a pattern.

    Most methods of a Series select it by name, and so fail on such a name. With the space it still reads well in
    messages.
    """
    return column.alias(f"{column.name} ") if column.name.startswith("^") and column.name.endswith("$") else column


def distinct(column: pl.Series, rows: Ints | None = None) -> Distinct:
    """Match rows by hash, then check them against their value. A collision costs one more try.

    `rows` gives the number of rows that each element stands for.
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
    """Run `work` on chunks in parallel, because polars uses only one thread for an operation on one column."""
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
    """Return each row's code, each code's first row, and each code's number of rows."""
    codes, firsts, counts = np.empty(len(hashes), np.uint32), np.empty(0, np.uint32), np.empty(0, np.uint32)
    row = found = 0
    while row < len(hashes):  # each turn enlarges the hash table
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
