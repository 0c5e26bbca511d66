"""Multiple testing: q-values (Benjamini and Hochberg's false discovery rate) and Holm's adjusted p-values."""

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.stats.argsort import descending_order

MAX_Q = 0.05  # a finding stands out from chance if its q-value is no higher


def q_values(p_values: Floats, tests: int) -> Floats:
    """Benjamini and Hochberg's q-values in a family of `tests` tests. Tests that are not given count as p = 1."""
    family = float(min(max(tests, len(p_values)), 10**300))
    q = np.ones(len(p_values))
    hopeful = np.flatnonzero(p_values * family < len(p_values))  # the rest have q = 1 at any rank
    order = hopeful[descending_order(p_values[hopeful])]
    q[order] = np.minimum(np.minimum.accumulate(p_values[order] * family / np.arange(len(order), 0, -1)), 1)
    return q


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values, which bound the chance of any false finding. NaN stays NaN, and is not a test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
