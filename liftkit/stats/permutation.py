"""A studentised permutation test for skewed spend: how Welch's t would vary if the arms were drawn again.

A small control group usually misses the few large spenders, so its mean and its variance are both too low, and t is far
from Student's. We pool the customers of both arms and reassign them at random, one bin of a histogram at a time.
Histograms add up, so the rows need never be in one place.
"""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from liftkit.engine.arrays import Floats, Ints, ratio, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import run_all

_SIDE = 40  # bins on each side of the mean, two for each doubling, from a sixteenth of a standard deviation
_DRAWS = 8192
_ORDERS = 101
_LEAST_SKEW = 0.04  # if the difference is less skewed than this, Student's t is as exact as the draws
_KNOTS = np.array([-2.75, -2.3, -1.96, -1.6, -1.1, -0.6, 0.0, 0.6, 1.1, 1.6, 1.96, 2.3, 2.75])
_FAR = 40.0
_NORMAL_FROM = 100  # from this variance up, a skew-corrected normal replaces a bin's binomial


def histogram(cells: Ints, cell_count: int, deviations: Floats, counts: Floats | None) -> Floats:
    """Each bin's count and total, by cell. `deviations` are from the mean, in standard deviations."""
    totals = np.zeros((cell_count, 2, 2 * _SIDE + 1))
    counts = np.empty(0) if counts is None else counts
    _fill(totals, read_only(cells.astype(np.int64, copy=False)), deviations, read_only(counts))
    return totals


@dataclass(frozen=True)
class NullDistribution:
    """The distribution of one comparison's t, as the values of asinh(t) at some normal scores."""

    scores: Floats
    values: Floats

    def t_at(self, z: float) -> float:
        return math.sinh(np.interp(z, self.scores, self.values))

    def z_of(self, t: float) -> float:
        return float(np.interp(math.asinh(t), self.values, self.scores))


def null_distributions(comparisons: list[tuple[Floats, Floats, Floats]]) -> list[NullDistribution | None]:
    """The distribution of t for each comparison, or None where the skew is too slight to matter.

    A comparison has three arrays by stratum: the treated arm's histogram, the control's histogram, and how far a unit
    of the stratum's deviations moves the difference.
    """
    return run_all(lambda each: _null_distribution(*each), comparisons)


def _null_distribution(treated: Floats, control: Floats, scales: Floats) -> NullDistribution | None:
    counts, totals = np.moveaxis(treated + control, 1, 0)
    sizes = counts.sum(axis=1, keepdims=True)
    values = np.nan_to_num(ratio(totals, counts) - ratio(totals.sum(axis=1, keepdims=True), sizes)) * scales[:, None]
    shares = np.nan_to_num(ratio(control[:, 0].sum(axis=1, keepdims=True), sizes))
    moves, spread = np.nan_to_num(ratio(values, sizes * shares * (1 - shares))), counts * shares * (1 - shares)
    skew = ratio((spread * (1 - 2 * shares) * moves**3).sum(), (spread * moves**2).sum() ** 1.5)
    if not abs(skew) > _LEAST_SKEW:
        return None
    draws = _permuted_t(np.round(counts), values, shares.ravel(), *_tables())
    draws = np.sort(draws[np.isfinite(draws)])
    if len(draws) < _DRAWS // 4:
        return None
    knots = draws[(np.array([NormalDist().cdf(z) for z in _KNOTS]) * len(draws)).astype(int)]
    middle, steps = len(knots) // 2, np.maximum(np.diff(knots), np.diff(_KNOTS) / 4)  # ties must not look like tails
    running = np.append(0, np.cumsum(steps))
    knots = np.arcsinh(knots[middle] + running - running[middle])
    # Each tail is extrapolated from its last knots, and is never lighter than the normal's.
    low, high = np.maximum((knots[[2, -1]] - knots[[0, -3]]) / (_KNOTS[2] - _KNOTS[0]), 1 / 3) * _FAR
    scores = np.concatenate([_KNOTS[:1] - _FAR, _KNOTS, _KNOTS[-1:] + _FAR])
    return NullDistribution(scores, np.concatenate([knots[:1] - low, knots, knots[-1:] + high]))


@cache
def _tables() -> tuple[Ints, Floats]:
    """Fixed shuffles and normal quantiles. A bin's draws are its quantiles, shuffled, so results never change."""
    random = np.random.RandomState(0)
    orders = np.array([random.permutation(_DRAWS) for _ in range(_ORDERS)], np.uint16)
    return orders, np.array([NormalDist().inv_cdf((draw + 0.5) / _DRAWS) for draw in range(_DRAWS)])


@kernel
def _fill(totals: Floats, cells: Ints, deviations: Floats, counts: Floats) -> None:
    bits = deviations.view(np.int64)
    for row in range(len(cells)):
        # A float's exponent and first mantissa bit give its bin, with two bins for each doubling.
        size = min(max(int(bits[row] >> 51 & 4095) - 2 * 1019 + 1, 0), _SIDE)
        place, count = _SIDE + (size if deviations[row] > 0 else -size), counts[row] if len(counts) else 1.0
        totals[cells[row], 0, place] += count
        totals[cells[row], 1, place] += count * deviations[row]


@kernel
def _binomial_quantiles(trials: float, chance: float, normal: Floats, into: Floats) -> None:
    variance, rarer = trials * chance * (1 - chance), min(chance, 1 - chance)
    if variance > _NORMAL_FROM:
        for draw, z in enumerate(normal):
            into[draw] = trials * chance + math.sqrt(variance) * z + (1 - 2 * chance) * (z * z - 1) / 6
        return
    count, mass = 0.0, (1 - rarer) ** trials
    reached = mass
    for draw in range(len(into)):
        while reached * len(into) < draw + 0.5 and count < trials:
            mass *= (trials - count) / (count + 1) * rarer / (1 - rarer)
            reached, count = reached + mass, count + 1
        into[draw] = count if rarer == chance else trials - count


@kernel
def _permuted_t(counts: Floats, values: Floats, shares: Floats, orders: Ints, normal: Floats) -> Floats:
    """Welch's t, over the strata, for each draw of the control group."""
    size = len(normal)
    differences, variances, quantiles, held = np.zeros(size), np.zeros(size), np.empty(size), np.empty((size, 3))
    for stratum in range(len(counts)):
        held[:] = 0
        everyone = total = squares = 0.0
        for place in range(counts.shape[1]):
            count, value = counts[stratum, place], values[stratum, place]
            if count > 0:
                everyone, total, squares = everyone + count, total + count * value, squares + count * value**2
                _binomial_quantiles(count, shares[stratum], normal, quantiles)
                order, turn = orders[(place + 37 * stratum) % len(orders)], 1543 * stratum % size
                for draw in range(size):
                    taken = quantiles[order[draw + turn - size * (draw + turn >= size)]]
                    held[draw, 0] += taken
                    held[draw, 1] += taken * value
                    held[draw, 2] += taken * value**2
        for draw in range(size):
            control, own, own_squares = held[draw, 0], held[draw, 1], held[draw, 2]
            treated, rest = everyone - control, total - own
            if min(control, treated) >= 2:
                differences[draw] += rest / treated - own / control
                variances[draw] += (own_squares - own**2 / control) / control / (control - 1)
                variances[draw] += (squares - own_squares - rest**2 / treated) / treated / (treated - 1)
    for draw in range(size):
        differences[draw] = differences[draw] / math.sqrt(variances[draw]) if variances[draw] > 1e-20 else np.nan
    return differences
