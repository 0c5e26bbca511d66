"""A stable descending order, several times faster than an argsort."""

import numpy as np

from liftkit.runtime.arrays import Floats, Ints
from liftkit.runtime.jit import kernel


def descending_order(values: Floats) -> Ints:
    """For values that are not negative. Equal values keep their order."""
    # The bits of such floats sort as the floats do. The lowest make room for the row number, so that
    # numpy's vectorised sort applies; the few values that they alone told apart are put right after.
    row_mask = np.uint64(2 ** len(values).bit_length() - 1)
    packed = ~(values.view(np.uint64) | row_mask) | np.arange(len(values), dtype=np.uint64)
    packed.sort()
    _unpack(packed, row_mask, values)
    return packed.view(np.int64)


@kernel
def _unpack(packed: Ints, row_mask: np.uint64, values: Floats) -> None:
    for place in range(len(packed)):
        row, slot = packed[place] & row_mask, place
        while slot and values[packed[slot - 1]] < values[row]:
            packed[slot] = packed[slot - 1]
            slot -= 1
        packed[slot] = row
