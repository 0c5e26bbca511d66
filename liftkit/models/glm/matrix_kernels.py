"""Numba kernels for X b, X'r and X'WX, where the design matrix X is never built.

A batch is `numbers` and `codes`, with one array row for each number or category. The columns of X are the intercept,
the numbers, and then every level of every category. The columns of category `c` begin at `starts[c]`.
"""

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.jit import summing_kernel

_TILE = 512  # the weighted copy of this many rows stays in the processor's nearest caches


@summing_kernel
def times(numbers: Floats, codes: Ints, starts: Ints, coefficients: Floats, result: Floats) -> None:
    """Put X b in `result`."""
    rows = len(result)
    for row in range(rows):
        result[row] = coefficients[0]
    for feature in range(len(numbers)):
        values, slope = numbers[feature], coefficients[1 + feature]
        for row in range(rows):
            result[row] += slope * values[row]
    for category in range(len(codes)):
        levels, effects = codes[category], coefficients[starts[category] :]
        for row in range(rows):
            result[row] += effects[levels[row]]


@summing_kernel
def add_transposed_times(
    numbers: Floats, codes: Ints, starts: Ints, residuals: Floats, squared: bool, totals: Floats
) -> None:
    """Add X'r to `totals`, or the same with each entry of X squared."""
    total = 0.0
    for row in range(len(residuals)):
        total += residuals[row]
    totals[0] += total
    for feature in range(len(numbers)):
        values, total = numbers[feature], 0.0
        for row in range(len(residuals)):
            total += values[row] * residuals[row] * (values[row] if squared else 1.0)
        totals[1 + feature] += total
    for category in range(len(codes)):
        levels, by_level = codes[category], totals[starts[category] :]
        for row in range(len(residuals)):
            by_level[levels[row]] += residuals[row]


@summing_kernel
def add_cross_products(numbers: Floats, codes: Ints, starts: Ints, weights: Floats, gram: Floats) -> None:
    """Add X'WX to the lower triangle of `gram`."""
    dense = len(numbers) + 1
    padded = (dense + 3) // 4 * 4
    plain, weighted = np.zeros((padded, _TILE)), np.zeros((padded, _TILE))
    dense_gram = np.zeros((padded, padded))
    by_level = np.zeros((len(gram), padded))
    by_row = np.zeros((_TILE, padded))
    ones = np.ones(_TILE)

    for first in range(0, len(weights), _TILE):
        last = min(first + _TILE, len(weights))
        rows = last - first
        tile_weights = weights[first:last]
        for column in range(dense):
            values = numbers[column - 1, first:last] if column else ones[:rows]
            for row in range(rows):
                plain[column, row] = values[row]
                weighted[column, row] = values[row] * tile_weights[row]
        for left in range(0, padded, 4):
            for right in range(0, left + 1, 4):
                _add_four_by_four(plain, left, weighted, right, rows, dense_gram)
        if len(codes) == 0:
            continue
        for row in range(rows):
            for column in range(padded):
                by_row[row, column] = weighted[column, row]
        for category in range(len(codes)):
            _add_by_level(codes[category, first:last], by_row, by_level[starts[category] :])

    for left in range(dense):
        for right in range(left + 1):
            gram[left, right] += dense_gram[left, right]
    for column in range(dense, len(gram)):
        gram[column, column] += by_level[column, 0]
        for right in range(dense):
            gram[column, right] += by_level[column, right]
    for category in range(len(codes)):
        levels = codes[category]
        for other in range(category):
            other_levels, block = codes[other], gram[starts[category] :, starts[other] :]
            for row in range(len(weights)):
                block[levels[row], other_levels[row]] += weights[row]


@summing_kernel
def _add_by_level(levels: Ints, by_row: Floats, totals: Floats) -> None:
    for row in range(len(levels)):
        level = levels[row]
        for quad in range(by_row.shape[1] // 4):
            column = np.uint64(4 * quad)
            one, two, three = column + np.uint64(1), column + np.uint64(2), column + np.uint64(3)
            # Four loads, then four stores, compile to one vector addition.
            a = totals[level, column] + by_row[row, column]
            b = totals[level, one] + by_row[row, one]
            c = totals[level, two] + by_row[row, two]
            d = totals[level, three] + by_row[row, three]
            totals[level, column], totals[level, one], totals[level, two], totals[level, three] = a, b, c, d


@summing_kernel
def _add_four_by_four(plain: Floats, left: int, weighted: Floats, right: int, rows: int, gram: Floats) -> None:
    """Sixteen dot products at once, so that each value loaded is used four times."""
    a, b, c, d = plain[left], plain[left + 1], plain[left + 2], plain[left + 3]
    w, x, y, z = weighted[right], weighted[right + 1], weighted[right + 2], weighted[right + 3]
    aw = ax = ay = az = bw = bx = by = bz = cw = cx = cy = cz = dw = dx = dy = dz = 0.0
    for i in range(rows):
        aw, ax, ay, az = aw + a[i] * w[i], ax + a[i] * x[i], ay + a[i] * y[i], az + a[i] * z[i]
        bw, bx, by, bz = bw + b[i] * w[i], bx + b[i] * x[i], by + b[i] * y[i], bz + b[i] * z[i]
        cw, cx, cy, cz = cw + c[i] * w[i], cx + c[i] * x[i], cy + c[i] * y[i], cz + c[i] * z[i]
        dw, dx, dy, dz = dw + d[i] * w[i], dx + d[i] * x[i], dy + d[i] * y[i], dz + d[i] * z[i]
    sums = (aw, ax, ay, az, bw, bx, by, bz, cw, cx, cy, cz, dw, dx, dy, dz)
    for cell in range(16):
        gram[left + cell // 4, right + cell % 4] += sums[cell]
