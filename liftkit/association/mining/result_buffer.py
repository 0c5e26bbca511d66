"""The rows in which Eclat writes its itemsets, and the budget that limits their number.

Sets come out depth first, as rows of (length, last item, count). A set's other items are the last items of the
nearest shorter rows above it. A row that only leads to a closed or maximal set has a count of zero.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from liftkit.engine.arrays import Ints
from liftkit.engine.jit import inner_kernel, kernel

LENGTH, ITEM, COUNT = 0, 1, 2
WRITTEN, CHARGED = 0, 1  # in `row_counts`: the rows written, and those that are charged or have a count of zero
CHARGE_EVERY = 4096


@intrinsic  # type: ignore[untyped-decorator]
def _subtract_atomically(typing_context: Any, cell: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("sub", address, arguments[1], "monotonic")

    return types.int64(cell, types.int64), generate


@kernel
def grow(matrix: Ints, used: int, needed: int) -> Ints:
    larger = np.empty((2 * needed, matrix.shape[1]), matrix.dtype)
    old, new = matrix.ravel(), larger.ravel()
    for cell in range(used * matrix.shape[1]):
        new[cell] = old[cell]
    return larger


@inner_kernel
def charge(row_counts: Ints, budget: Ints) -> None:
    """Charge new sets to the budget that all threads share. They stop when it is negative, as Ctrl-C makes it."""
    _subtract_atomically(budget, row_counts[WRITTEN] - row_counts[CHARGED])
    row_counts[CHARGED] = row_counts[WRITTEN]


@kernel
def add_copies(found: Ints, row_counts: Ints, budget: Ints, parent: int, items: Ints, max_len: int) -> Ints:
    """Extend the set in row `parent`, and every set under it, by items that all of its baskets hold."""
    for item in items:
        end = used = row_counts[WRITTEN]
        if 2 * end - parent > len(found):
            found = grow(found, end, 2 * end - parent)
        for row in range(parent, end):
            found[used, LENGTH] = found[row, LENGTH] + 1
            found[used, ITEM], found[used, COUNT] = found[row, ITEM], found[row, COUNT]
            used += found[row, LENGTH] < max_len
        found[end, ITEM] = item
        row_counts[WRITTEN] = used
        if used - row_counts[CHARGED] > CHARGE_EVERY:
            charge(row_counts, budget)
            if budget[0] < 0:
                break
    return found


@kernel
def add_path(found: Ints, row_counts: Ints, length: int, item: int, always: Ints, count: int) -> Ints:
    """Write rows for an item and the items that `always` come with it. Only the last row gets the `count`."""
    row = row_counts[WRITTEN]
    if row + 1 + len(always) > len(found):
        found = grow(found, row, row + 1 + len(always))
    for step in range(1 + len(always)):
        found[row + step, LENGTH], found[row + step, COUNT] = length + step, 0
        found[row + step, ITEM] = always[step - 1] if step else item
    found[row + len(always), COUNT] = count
    row_counts[WRITTEN] += 1 + len(always)
    row_counts[CHARGED] += len(always) + (count == 0)
    return found


@inner_kernel
def drop_dead_end(found: Ints, row_counts: Ints, first_row: int) -> None:
    if found[row_counts[WRITTEN] - 1, COUNT] == 0:
        row_counts[CHARGED] -= row_counts[WRITTEN] - first_row
        row_counts[WRITTEN] = first_row
