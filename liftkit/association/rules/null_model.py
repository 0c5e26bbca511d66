"""The null model behind adjusted lift: the counts that chance gives if baskets keep their sizes and items their totals.

This is conditional Poisson sampling: a basket of size k is a set of k items, drawn with probability proportional to
the product of their weights. With e_k the weights' elementary symmetric polynomials and r_k = e_k / e_(k-1), an item of
weight w is in such a basket with probability p(k) = (w / r_k) (1 - p(k - 1)). Only the ratios r are ever held, so
nothing overflows. Items with equal counts share a weight, and make one class.
"""

import math

import numpy as np

from liftkit.association.support import ItemTotals
from liftkit.engine import progress
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.jit import inner_kernel, kernel, summing_kernel
from liftkit.engine.parallel import chunk_slices, run_all

_TOLERANCE = 1e-7  # the relative error allowed in each item's expected total
_MAX_ROUNDS = 300  # reached only where the totals force some items in or out, and then the weights are near enough
_DAMPING = 0.85  # used once full steps stop helping, since they can swing for ever between two classes
_LARGEST_STEP = 2.0
_SAME_WEIGHT = 1e-7
_STEPS_A_TASK, _ROWS_A_TASK = 2**17, 2**10


class NullModel:
    def __init__(self, sold: ItemTotals) -> None:
        progress.begin("Working out what chance would give")
        n_baskets = sold.n_baskets
        totals, class_of_rank, members = np.unique(sold.counts, return_inverse=True, return_counts=True)
        # An item in every basket is not there by chance. It only takes one of each basket's places.
        self.ever_present = int(members[totals == n_baskets].sum())
        totals, members = totals[totals < n_baskets], members[totals < n_baskets]
        by_size = sold.by_size[self.ever_present :].astype(np.float64)
        self._weights, self._ratios, fitted = _fit(totals, members, by_size)

        # The two classes after the last are the ever-present items and those that no basket here holds.
        self._class_of_code = np.append(class_of_rank, len(totals) + 1)[sold.ranks]
        self._free_items = int(members.sum())
        self._pairs = _pair_expectations(
            self._weights, members, self._ratios, self._free_items, by_size, fitted, n_baskets
        )

    def pair_counts(self, first: Ints, second: Ints) -> Floats:
        """The baskets expected to hold both of two items, given by code."""
        cells: Ints = self._class_of_code.take(first) * len(self._pairs) + self._class_of_code.take(second)
        return self._pairs.take(cells)

    def expected_counts(
        self, sizes: Ints, held: Ints, given: tuple[Ints, Ints], added: tuple[Ints, Ints], given_of_row: Ints
    ) -> Floats:
        """For each row, how many of the baskets with the `given` items are expected to hold the `added` items too.

        `held` counts those baskets by size, with a row for each set of given items. Sets are passed as offsets and
        codes.
        """
        weights = np.append(self._weights, [np.inf, 0.0])[self._class_of_code]
        model = self._ratios, self._free_items, sizes - self.ever_present, held, given[0], weights[given[1]]
        starts, added_weights = added[0], weights[added[1]]

        def task(rows: slice) -> Floats:
            return _expected_counts(*model, starts[rows.start : rows.stop + 1], added_weights, given_of_row[rows])

        return np.concatenate(run_all(task, chunk_slices(len(given_of_row), _ROWS_A_TASK)))


def _fit(totals: Ints, members: Ints, by_size: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit weights that make each class's expected total its real one. Also returns the ratios and those totals."""
    weights, items, largest = totals / by_size.sum(), int(members.sum()), len(by_size) - 1
    damping, worst = 1.0, np.inf
    for _ in range(_MAX_ROUNDS):
        ratios = _ratios(weights, members, _reach(largest, items))
        fitted, variance = _totals(weights, ratios, items, by_size)
        misfit = np.log(totals / fitted)
        last_worst, worst = worst, np.abs(misfit).max(initial=0)
        if worst < _TOLERANCE:
            break
        damping = damping if worst < last_worst / 2 else _DAMPING
        step = np.clip(damping * misfit * fitted / np.maximum(variance, 1e-300), -_LARGEST_STEP, _LARGEST_STEP)
        last, weights = weights, np.clip(weights * np.exp(step), 1e-60, 1e60)
    else:
        weights = last
    return weights, ratios, fitted


def _totals(weights: Floats, ratios: Floats, items: int, by_size: Floats) -> Floats:
    tasks = chunk_slices(len(weights), _STEPS_A_TASK // len(ratios) + 1) or [slice(0)]
    return np.hstack(run_all(lambda classes: _totals_by_class(weights[classes], ratios, items, by_size), tasks))


@inner_kernel
def _reach(size: int, items: int) -> int:
    """How far past a size the downward recursion must start for its first guess to be forgotten."""
    return min(items, size + 10 + int(6 * math.sqrt(size)))


@summing_kernel
def _ratios(weights: Floats, members: Ints, reach: int) -> Floats:
    """r_k for k up to `reach`, adding one item at a time. Every term is positive, so nothing cancels."""
    old, new = np.zeros(reach + 2), np.zeros(reach + 2)
    for kind, weight in enumerate(weights):
        for _ in range(members[kind]):
            new[1] = old[1] + weight
            lower, upper, into = old[1:-1], old[2:], new[2:]
            for size in range(reach):
                into[size] = lower[size] * (upper[size] + weight) / (lower[size] + weight)
            old, new = new, old
    return old


@summing_kernel
def _totals_by_class(weights: Floats, ratios: Floats, items: int, by_size: Floats) -> Floats:
    """The mean and variance of the number of baskets that hold an item of each class."""
    totals, largest = np.zeros((2, len(weights))), len(by_size) - 1
    inside, outside = np.zeros((2, len(ratios)))
    for kind, weight in enumerate(weights):
        _include(weight, ratios, _reach(largest, items), largest, inside, outside)
        mean = variance = 0.0
        for size in range(largest + 1):
            mean += by_size[size] * inside[size]
            variance += by_size[size] * inside[size] * outside[size]
        totals[0, kind], totals[1, kind] = mean, variance
    return totals


@inner_kernel
def _include(weight: float, ratios: Floats, top: int, needed: int, inside: Floats, outside: Floats) -> None:
    """One item's p(k) and 1 - p(k) for k up to `needed`, from ratios that are known up to `top` + 1.

    The recursion multiplies errors by w / r_k going up and by the inverse going down, so each p(k) is taken from the
    side that shrinks them.
    """
    inside[0], outside[0], absent, size = 0.0, 1.0, 1.0, np.uint64(1)
    while size <= needed and weight <= ratios[size]:
        present = weight / ratios[size] * absent
        absent = 1 - present
        inside[size], outside[size], size = present, absent, size + np.uint64(1)
    if size <= needed:
        present, per_weight = weight / (weight + math.sqrt(ratios[top] * ratios[top + 1])), 1 / weight
        inside[top], outside[top] = present, 1 - present  # a guess, but exact if a basket holds every item
        for steps in range(top - np.int64(size)):
            below = np.uint64(top - 1 - steps)
            absent = present * (ratios[below + np.uint64(1)] * per_weight)
            present = 1 - absent
            inside[below], outside[below] = present, absent


@inner_kernel
def _remove(weight: float, ratios: Floats, top: int, inside: Floats, outside: Floats) -> int:
    """Take one item out of the ratios, in place, and return their new top."""
    _include(weight, ratios, top, top, inside, outside)
    for size in range(1, top + 1):
        ratios[size] = weight * outside[size] / inside[size]
    return top - 1


@kernel
def _pair_expectations(
    weights: Floats, members: Ints, ratios: Floats, items: int, by_size: Floats, fitted: Floats, n_baskets: int
) -> Floats:
    classes, largest = len(weights), len(by_size) - 1
    expected = np.zeros((classes + 2, classes + 2))
    first, second, outside = np.zeros((3, len(ratios)))
    for a in range(classes):
        for b in range(a + (members[a] > 1)):
            if abs(weights[a] - weights[b]) > _SAME_WEIGHT * weights[a]:
                both = (weights[a] * fitted[b] - weights[b] * fitted[a]) / (weights[a] - weights[b])
            else:  # the same quantity, as p_a(k) times p_b(k - 1) among the other items
                others, both = ratios.copy(), 0.0
                top = _remove(weights[a], others, _reach(largest, items), first, outside)
                _include(weights[b], others, top, largest - 1, second, outside)
                for size in range(2, largest + 1):
                    both += by_size[size] * first[size] * second[size - 1]
            expected[a, b] = expected[b, a] = both if largest > 1 and both > 0 else 0.0
        expected[a, classes] = expected[classes, a] = fitted[a]
    expected[classes, classes] = n_baskets
    return expected


@kernel
def _expected_counts(
    all_ratios: Floats, items: int, sizes: Ints, held: Ints, given_starts: Ints, given: Floats, added_starts: Ints,
    added: Floats, given_of_row: Ints,
) -> Floats:  # fmt: skip
    """Rows with the same given items must be adjacent. They share the work of removing those items from the ratios."""
    expected = np.zeros(len(given_of_row))
    without_given, ratios, inside, outside = np.zeros((4, len(all_ratios)))
    shares = np.empty(len(sizes))
    strata = taken = given_top = 0
    for row, own in enumerate(given_of_row):
        if row == 0 or own != given_of_row[row - 1]:
            strata, taken = len(sizes), 0
            while strata and not held[own, strata - 1]:
                strata -= 1
            given_top = _reach(sizes[strata - 1], items) if strata else 0
            for size in range(given_top + 2):
                without_given[size] = all_ratios[size]
            for weight in given[given_starts[own] : given_starts[own + 1] if strata else 0]:
                if weight < np.inf:
                    given_top, taken = _remove(weight, without_given, given_top, inside, outside), taken + 1

        for stratum in range(strata):
            shares[stratum] = held[own, stratum]
        used, top, current = taken, given_top, without_given
        for place in range(added_starts[row], added_starts[row + 1] if strata else 0):
            weight, room = added[place], sizes[strata - 1] - used
            if weight == np.inf:
                continue
            if weight == 0 or room < 1:
                shares[:strata] = 0.0
                break
            if place + 1 < added_starts[row + 1]:
                for size in range(top + 2):
                    ratios[size] = current[size]
                current, top = ratios, _remove(weight, ratios, top, inside, outside)
            else:
                _include(weight, current, top, room, inside, outside)
            for stratum in range(strata):
                shares[stratum] *= inside[max(sizes[stratum] - used, 0)]
            used += 1
        for stratum in range(strata):
            expected[row] += shares[stratum]
    return expected
