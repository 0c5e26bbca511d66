"""Wilson's interval, and the critical values and p-values of normal and chi-square tests. NaN in gives NaN out."""

import math
from statistics import NormalDist

import numpy as np

from liftkit.engine.arrays import Floats, read_only
from liftkit.engine.jit import kernel


def z_value(level: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def with_interval(name: str, estimate: Floats, low: Floats, high: Floats) -> dict[str, Floats]:
    """The three result columns of an estimate and its interval."""
    return {name: estimate, f"{name}_low": low, f"{name}_high": high}


def two_sided_p(z: Floats) -> Floats:
    return _two_sided_p(read_only(z.astype(np.float64, copy=False).ravel())).reshape(z.shape)


@kernel
def _two_sided_p(z: Floats) -> Floats:
    # scipy has this function, but importing scipy would slow every small command.
    return np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z])


def chi_square_p(statistic: Floats | float, degrees: Floats | float) -> Floats:
    from scipy.special import chdtrc

    return np.asarray(np.where(np.greater(degrees, 0), chdtrc(degrees, np.maximum(statistic, 0)), np.nan))


def wilson(share: Floats, trials: Floats, level: float) -> tuple[Floats, Floats]:
    """Wilson's score interval for a share. With infinitely many trials it is the share itself."""
    shares, trials = np.broadcast_arrays(share, trials)
    low, high = _wilson(read_only(shares.ravel()), read_only(trials.ravel()), z_value(level))
    return low.reshape(shares.shape), high.reshape(shares.shape)


@kernel
def _wilson(shares: Floats, trials: Floats, z: float) -> tuple[Floats, Floats]:
    low, high = np.empty(len(shares)), np.empty(len(shares))
    for row in range(len(shares)):
        share, pull = shares[row], z * z / 2 / trials[row]
        reach = np.sqrt(pull * (2 * abs(share * (1 - share)) + pull))
        low[row] = np.minimum(np.maximum((share + pull - reach) / (1 + 2 * pull), 0), share)
        high[row] = np.minimum(np.maximum((share + pull + reach) / (1 + 2 * pull), share), 1)
    return low, high


def effective_trials(share: float, high: float, rows: float) -> float:
    """The number of trials whose 95% Wilson interval ends at `high`. It reflects any weights and repeat customers."""
    return z_value(0.95) ** 2 * high * (1 - high) / (high - share) ** 2 if share + 1e-9 < high < 1 else rows
