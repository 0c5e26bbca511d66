"""How far two tables differ over a category's levels, however few rows each level has.

With shares p and q, a level adds 2 (p - q)² / (p + q) to the divergence. That is never more than it adds to the PSI,
is the same for a small shift, and stays finite for a level that one table lacks. Over thin levels most of the sum is
noise. If the tables are alike, a level's rows fall in one or the other as by the toss of a coin, which gives the
noise's mean, variance and skew.
"""

import math

import numpy as np

from liftkit.runtime.arrays import Floats
from liftkit.stats.intervals import chi_square_p

_MOST = 4.0  # the divergence of tables that share no level
_MARGIN = 3  # standard deviations of noise that are taken off, besides its mean
_REACH = 9  # of a binomial, in standard deviations and again in rows
_LEAST_SKEW = 0.01


def divergence(counts: Floats) -> tuple[float, float]:
    """From counts by table and level: the divergence that chance cannot explain, and a p-value."""
    counts, sizes = counts[:, counts.any(axis=0)], counts.sum(axis=1)
    mean, variance, third = _noise(counts.sum(axis=0), sizes)
    if variance < 1e-24:  # each level has one row, so that no split differs from another
        return 0.0, math.nan
    excess, deviation = float(_terms(counts[0], counts[1], sizes).sum()) - mean, math.sqrt(variance)
    degrees = 8 / max(third / deviation**3, _LEAST_SKEW) ** 2  # of the chi-square with this skew
    p_value = chi_square_p(degrees + excess / deviation * math.sqrt(2 * degrees), degrees)
    # Noise leaves a real shift less room to show in, so the excess is taken as a share of that room.
    return max(excess - _MARGIN * deviation, 0) * _MOST / (_MOST - mean), float(p_value)


def _terms(old: Floats, new: Floats, sizes: Floats) -> Floats:
    p, q = old / sizes[0], new / sizes[1]
    return np.asarray(2 * (p - q) ** 2 / (p + q))


def _noise(totals: Floats, sizes: Floats) -> tuple[float, float, float]:
    """The mean, variance and third moment of the divergence, if levels of these totals were split at random."""
    from scipy.special import gammaln

    total, repeats = np.unique(totals, return_counts=True)
    share = sizes[1] / sizes.sum()
    reach = _REACH * (np.sqrt(total * share * (1 - share)) + 1)
    first, last = np.floor(np.maximum(total * share - reach, 0)), np.ceil(np.minimum(total * share + reach, total))
    # A place for each total and each likely split of it.
    owner = np.repeat(np.arange(len(total)), (last - first + 1).astype(np.intp))
    new = first[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner)
    old = total[owner] - new
    ways = gammaln(old + new + 1) - gammaln(old + 1) - gammaln(new + 1)
    chance = np.exp(ways + old * math.log1p(-share) + new * math.log(share))

    terms, weights, surplus = _terms(old, new, sizes), chance * repeats[owner], new - total[owner] * share
    noise = terms - np.bincount(owner, chance * terms)[owner]
    # The tables' sizes are given, so the surpluses add up to nothing, and noise that follows them cancels.
    noise -= surplus * (weights @ (noise * surplus)) / (weights @ surplus**2)
    return float(weights @ terms), float(weights @ noise**2), float(weights @ noise**3)
