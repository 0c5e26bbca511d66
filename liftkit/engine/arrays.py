"""Aliases for numpy's array types, and small operations on arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def read_only(array: Array) -> Array:
    """Return a contiguous read-only view, since numba compiles a kernel again for each mix of writable arguments."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def offsets_of(sizes: Array) -> Ints:
    """Given the sizes of consecutive runs, return where each starts and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ratio(top: Array | float, bottom: Array | float) -> Floats:
    """Divide, giving NaN where `bottom` is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(bottom, 0), np.nan, np.divide(top, bottom))


def weight_by_code(codes: Ints, weights: Floats | None, size: int) -> Floats:
    """Run `np.bincount` one chunk at a time, since it first copies every code into eight bytes."""
    totals, step = np.zeros(size), max(2**16, 4 * size)
    for start in range(0, len(codes), step):
        rows = slice(start, start + step)
        totals += np.bincount(codes[rows], None if weights is None else weights[rows], size)
    return totals
