"""Normal-theory intervals and tests. NaN in gives NaN out."""

import math
from statistics import NormalDist

import numpy as np

from liftkit.runtime.arrays import Floats


def z_value(level: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def two_sided_p(z: Floats) -> Floats:
    return np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z])


def wilson(share: Floats, trials: Floats, level: float) -> tuple[Floats, Floats]:
    """Wilson's score interval for a share. With infinitely many trials it is the share itself."""
    z = z_value(level)
    pull = z * z / trials
    middle = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * (np.maximum(share * (1 - share), 0) + pull / 4)) / (1 + pull)
    return np.clip(middle - reach, 0, share), np.clip(middle + reach, share, 1)
