"""Compiled loops for the additive model.

Its design matrix is never built. Each term has one array of positions, and a run of coefficients that starts at its
offset. The position 2.25 gives a weight of 0.75 to the term's coefficient 2, and 0.25 to its coefficient 3. The
position of a level or of a table's cell is a whole number.
"""

import numpy as np

from liftkit.engine.arrays import Array, Floats, Ints
from liftkit.engine.jit import inner_kernel, kernel


@kernel
def locate(values: Floats, knots: Floats, positions: Array) -> None:
    """Each value's position among two or more knots. Values outside them take the nearest."""
    for row in range(len(values)):
        value, below = values[row], 0
        for knot in range(1, len(knots) - 1):
            below += value >= knots[knot]
        positions[row] = below + min(max((value - knots[below]) / (knots[below + 1] - knots[below]), 0.0), 1.0)


@kernel
def add_effects(positions: Array, offsets: Ints, start: int, coefficients: Floats, predictor: Floats) -> None:
    """Add the terms' effects for the rows from `start`. `coefficients` has one spare value at its end."""
    for term in range(len(positions)):
        own, places = coefficients[offsets[term] :], positions[term, start : start + len(predictor)]
        for row in range(len(predictor)):
            slot = np.uint32(places[row])
            predictor[row] += own[slot] + (places[row] - np.float32(slot)) * (own[slot + np.uint32(1)] - own[slot])


@kernel
def add_totals(positions: Array, offsets: Ints, start: int, values: Floats, totals: Floats) -> None:
    """The transpose of `add_effects`: share each row's value among the coefficients that the row uses."""
    for term in range(len(positions)):
        own, places = totals[offsets[term] :], positions[term, start : start + len(values)]
        for row in range(len(values)):
            slot = np.uint32(places[row])
            upper = (places[row] - np.float32(slot)) * values[row]
            own[slot] += values[row] - upper
            own[slot + np.uint32(1)] += upper


@kernel
def add_information(positions: Array, offsets: Ints, start: int, curvatures: Floats, information: Floats) -> None:
    """Add the lower triangle of X'WX."""
    slots, shares = np.empty(2 * len(positions), np.uint32), np.empty(2 * len(positions))
    for row in range(len(curvatures)):
        used = 0
        for term in range(len(positions)):
            position = positions[term, start + row]
            slot = np.int64(position)
            upper = position - np.float32(slot)
            slots[used], shares[used] = offsets[term] + slot, 1 - upper
            slots[used + 1], shares[used + 1] = offsets[term] + slot + 1, upper
            used += 1 + (upper > 0)
        for first in range(used):
            weight, line = curvatures[row] * shares[first], information[slots[first]]
            for second in range(first + 1):
                line[slots[second]] += weight * shares[second]


@inner_kernel
def _evidence(sums: Floats, cells: int, variances: Floats) -> tuple[float, float]:
    """The log Bayes factor for giving each cell an effect with a normal prior, at the best of the rising `variances`.

    A cell with gradient G and curvature H adds G^2 v / 2(1 + Hv) - log(1 + Hv) / 2.
    """
    best, best_variance = -np.inf, 0.0
    for variance in variances:
        fit, log_cost, cost = 0.0, 0.0, 1.0
        for cell in range(cells):
            spread = 1 + sums[cell, 1] * variance
            fit += sums[cell, 0] ** 2 / spread
            cost *= spread
            if cost > 1e200:  # one logarithm serves many cells
                log_cost, cost = log_cost + np.log(cost), 1.0
        evidence = (fit * variance - log_cost - np.log(cost)) / 2
        if evidence <= best:
            break
        best, best_variance = evidence, variance
    return best, best_variance


@kernel
def cross_totals(cells: Ints, count: int, bins: Ints, width: int, derivatives: Floats) -> Floats:
    """The sums of the gradient and the curvature, by cell and bin."""
    sums = np.zeros((count * width, 2))
    for row in range(len(cells)):
        place = np.uint64(cells[row]) * np.uint64(width) + bins[row]
        sums[place, 0] += derivatives[row, 0]
        sums[place, 1] += derivatives[row, 1]
    return sums.reshape(count, width, 2)


@kernel
def best_split(sums: Floats, groupings: Ints, variances: Floats) -> tuple[float, float, int]:
    """Split every cell by each grouping of the bins. Returns the best evidence, its variance and its grouping."""
    count, width = sums.shape[:2]
    merged, best = np.empty((count * width, 2)), (-np.inf, 0.0, 0)
    for choice in range(len(groupings)):
        groups, size = groupings[choice], 0
        for group in groups:
            size = max(size, group + 1)
        merged[: count * size] = 0
        for cell in range(count):
            for place in range(width):
                merged[cell * size + groups[place], 0] += sums[cell, place, 0]
                merged[cell * size + groups[place], 1] += sums[cell, place, 1]
        evidence, variance = _evidence(merged, count * size, variances)
        if evidence > best[0]:
            best = evidence, variance, choice
    return best


@kernel
def best_pair(
    first: Ints, second: Ints, first_groupings: Ints, second_groupings: Ints, derivatives: Floats, variances: Floats
) -> tuple[float, float, int, int]:
    """The best table of two features' bins: its evidence, its variance, and its grouping of each."""
    width = second_groupings.shape[1]
    sums = cross_totals(first, first_groupings.shape[1], second, width, derivatives)
    best = -np.inf, 0.0, 0, 0
    for choice in range(len(first_groupings)):
        groups, size = first_groupings[choice], 0
        for group in groups:
            size = max(size, group + 1)
        merged = np.zeros((size, width, 2))
        for place in range(len(groups)):
            for other in range(width):
                merged[groups[place], other, 0] += sums[place, other, 0]
                merged[groups[place], other, 1] += sums[place, other, 1]
        evidence, variance, second_choice = best_split(merged, second_groupings, variances)
        if evidence > best[0]:
            best = evidence, variance, choice, second_choice
    return best
