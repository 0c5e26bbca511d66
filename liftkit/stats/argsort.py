"""A stable descending argsort, several times faster than numpy's."""

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.jit import kernel


def descending_order(values: Floats) -> Ints:
    """Equal values keep their order, and NaN comes last. Overwrites NaN with minus infinity."""
    # A float's bits sort as the float does, once those of negative values are flipped. The row number replaces the
    # lowest bits, so that numpy's vectorised sort applies. `_unpack` reorders values that differ only in those bits.
    row_mask = np.uint64(2 ** len(values).bit_length() - 1)
    packed = _pack(values, row_mask)
    packed.sort()
    _unpack(packed, row_mask, values)
    return packed.view(np.int64)


@kernel
def _pack(values: Floats, row_mask: np.uint64) -> Ints:
    bits = values.view(np.uint64)
    packed, sign = np.empty(len(bits), np.uint64), np.uint64(1 << 63)
    for row in range(len(bits)):
        values[row] = -np.inf if np.isnan(values[row]) else values[row] + 0.0
        falling = bits[row] if bits[row] & sign else ~bits[row] ^ sign
        packed[row] = falling & ~row_mask | np.uint64(row)
    return packed


@kernel
def _unpack(packed: Ints, row_mask: np.uint64, values: Floats) -> None:
    last = np.uint64(0)
    for place in range(len(packed)):
        row, slot = packed[place] & row_mask, place
        is_near = (packed[place] ^ last) <= row_mask
        last = packed[place]
        while is_near and slot and values[packed[slot - 1]] < values[row]:
            packed[slot] = packed[slot - 1]
            slot -= 1
        packed[slot] = row
