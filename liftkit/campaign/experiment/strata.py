"""Detects and corrects unequal chances of treatment between strata, such as a smaller holdout in a top tier."""

import numpy as np

from liftkit.engine.arrays import Array, Flags, Floats, Ints, ratio
from liftkit.stats.bin_edges import quantile_edges
from liftkit.stats.intervals import chi_square_p

BY_CHANCE = 1e-4

_BANDS = 20
_CONTROLS_A_BAND = 25


def shares_differ(treated: Array, control: Array) -> float:
    """The p-value of Pearson's test that each stratum, of these sizes, had the same chance of being treated."""
    sizes = treated + control
    share = treated.sum() / sizes.sum()
    statistic = np.nansum(ratio((treated - share * sizes) ** 2, sizes * share * (1 - share)))
    degrees = int(np.count_nonzero(sizes)) - 1
    return float(chi_square_p(statistic, degrees)) if statistic > degrees > 0 else 1.0


def score_bands(scores: Floats, is_treated: Flags) -> Ints:
    """Number each row's band of score. The bands are large enough to hold both arms."""
    smaller = min(np.count_nonzero(is_treated), np.count_nonzero(~is_treated))
    edges = quantile_edges(np.sort(scores), int(np.clip(smaller // _CONTROLS_A_BAND, 2, _BANDS)))
    return np.searchsorted(edges, scores, "right")


def balancing_weights(strata: Ints, is_treated: Flags, weights: Floats | None) -> Floats:
    """Weights that give the control the treated arm's mix of strata. A stratum that lacks an arm gets weight 0."""
    cells = 2 * strata.astype(np.intp) + is_treated
    control, treated = np.bincount(cells, weights, cells.max() // 2 * 2 + 2).reshape(-1, 2).T
    treated, control = treated * (control > 0), control * (treated > 0)
    factors = np.column_stack([ratio(treated * control.sum(), control * treated.sum()), treated > 0])
    return np.asarray(np.nan_to_num(factors).take(cells) * (1 if weights is None else weights))
