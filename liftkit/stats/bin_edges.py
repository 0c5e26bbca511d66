"""The edges of quantile bins for a column of numbers."""

import numpy as np

from liftkit.engine.arrays import Floats

_FEWEST_BINS, _ROWS_A_BIN = 4, 20  # limits for binning the values that remain once the common ones have bins
_SLACK = 1e-6  # so that a value is in the same bin after a trip through float32


def quantile_edges(in_order: Floats, bins: int) -> Floats:
    """Where each bin after the first starts. A value that fills a bin gets its own, and the last bin is for NaN."""
    values = in_order[: np.searchsorted(in_order, np.nan)]
    starts = np.unique(_quantiles(values, bins))
    lows, highs = np.searchsorted(values, starts), np.searchsorted(values, starts, "right")
    is_common = (highs - lows) * bins >= len(values)
    common = starts[is_common]
    if len(common):
        rest = np.concatenate(np.split(values, np.column_stack([lows, highs])[is_common].ravel())[::2])
        rest_bins = max(bins * len(rest) // len(values), min(_FEWEST_BINS, len(rest) // _ROWS_A_BIN))
        starts = np.append(common, _quantiles(rest, rest_bins))
    padded = np.concatenate([[-np.inf], values, [np.inf]])
    with np.errstate(invalid="ignore"):
        below = np.minimum(_SLACK * np.abs(starts), (starts - padded[np.searchsorted(values, starts)]) / 2)
        above = np.minimum(_SLACK * np.abs(common), (padded[highs[is_common] + 1] - common) / 2)
        edges = np.append(np.fmin(starts, starts - below), np.nextafter(np.fmax(common, common + above), np.inf))
    return np.append(np.unique(edges), np.nan)


def _quantiles(in_order: Floats, bins: int) -> Floats:
    bins = max(min(bins, len(in_order)), 1)
    return in_order[np.arange(1, bins) * len(in_order) // bins]
