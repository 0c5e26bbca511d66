"""Exact tail probabilities: the binomial test and Fisher's exact test."""

import math

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.engine.jit import kernel

_NEGLIGIBLE = 1e-11
_SMALL_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(4096)])


@kernel
def _log_factorial(n: float) -> float:
    return _SMALL_LOG_FACTORIALS[int(n)] if n < len(_SMALL_LOG_FACTORIALS) and n == int(n) else math.lgamma(n + 1)


@kernel
def _log_choose(n: float, k: float) -> float:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


@kernel
def _binomial_from(count: float, trials: float, chance: float) -> float:
    """P(X >= count), for a count that is not below the mean by more than about one.

    This is the incomplete beta function, by its continued fraction, so the count and the trials need not be whole.
    """
    if count >= trials + 1 or chance <= 0:
        return 0.0
    log_first = _log_choose(trials, count) + count * math.log(chance) + (trials - count + 1) * math.log1p(-chance)
    upper, lower = 1.0, 1 / (1 - (trials + 1) * chance / (count + 1))
    total, step, change = lower, 0.0, 0.0
    while abs(change - 1) > _NEGLIGIBLE:
        step, at = step + 1, count + 2 * (step + 1)
        even = step * (trials - count + 1 - step) * chance / ((at - 1) * at)
        odd = -(count + step) * (trials + 1 + step) * chance / (at * (at + 1))
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            change = upper * lower
            total *= change
    return math.exp(log_first) * total


@kernel
def binomial_at_least(counts: Floats, trials: Floats, chances: Floats) -> Floats:
    tails = np.ones(len(counts))
    for row, count in enumerate(counts):
        if count > 0 and count + 1 > (trials[row] + 3) * chances[row] and chances[row] < 1:
            tails[row] = _binomial_from(count, trials[row], chances[row])
        elif count > 0 and chances[row] < 1:
            tails[row] = 1 - _binomial_from(trials[row] - count + 1, trials[row], 1 - chances[row])
    return tails


def binomial_at_most(counts: Floats, trials: Floats, chances: Floats) -> Floats:
    return binomial_at_least(trials - counts, trials, 1 - chances)


@kernel
def _hypergeometric_from(both: float, first: float, second: float, n: float) -> float:
    if both > min(first, second):
        return 0.0
    log_first = _log_choose(first, both) + _log_choose(n - first, second - both) - _log_choose(n, second)
    term = total = 1.0
    while term > _NEGLIGIBLE * total:
        term *= (first - both) * (second - both) / ((both + 1) * (n - first - second + both + 1))
        total, both = total + term, both + 1
    return math.exp(log_first) * total


@kernel
def fisher_at_least(both: Floats, first: Floats, second: Floats, n: float) -> Floats:
    """Fisher's one-sided exact test that two sets of these sizes, out of `n`, share this many or more."""
    tails = np.empty(len(both))
    for row, shared in enumerate(both):
        if shared * n > first[row] * second[row]:
            tails[row] = _hypergeometric_from(shared, first[row], second[row], n)
        else:
            tails[row] = 1 - _hypergeometric_from(first[row] - shared + 1, first[row], n - second[row], n)
    return tails
