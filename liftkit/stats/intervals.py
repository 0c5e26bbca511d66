"""Normal-theory intervals and tests. NaN in gives NaN out."""

import math
from statistics import NormalDist

import numpy as np

from liftkit.runtime.arrays import Floats, frozen
from liftkit.runtime.jit import kernel


def z_value(level: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def two_sided_p(z: Floats) -> Floats:
    return np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z.ravel().tolist()]).reshape(z.shape)


def chi_square_p(statistic: Floats | float, degrees: Floats | float) -> Floats:
    from scipy.special import chdtrc

    return np.asarray(np.where(np.greater(degrees, 0), chdtrc(degrees, np.maximum(statistic, 0)), np.nan))


def wilson(share: Floats, trials: Floats, level: float) -> tuple[Floats, Floats]:
    """Wilson's score interval for a share. With infinitely many trials it is the share itself."""
    shares, trials = np.broadcast_arrays(share, trials)
    low, high = _wilson(frozen(shares.ravel()), frozen(trials.ravel()), z_value(level))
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
