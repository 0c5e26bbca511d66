"""Totals of a column, such as spend, above each cut of a ranking."""

from functools import reduce

import numpy as np

from liftkit.evaluation.cuts import Cuts
from liftkit.evaluation.ranking import Rows
from liftkit.runtime.arrays import Flags, Floats, Ints, frozen
from liftkit.runtime.jit import kernel
from liftkit.runtime.parts import Parts
from liftkit.runtime.settings import thread_count
from liftkit.runtime.threads import SCAN_ROWS, in_parallel, spans


def amounts_above(parts: Parts[tuple[Rows, Floats]], cuts: Cuts) -> Floats:
    """By group, cut, power (the total, then that of squares) and class. Rows tied across a cut are shared."""
    keys = np.ascontiguousarray(-cuts.scores)

    def tally(part: tuple[Rows, Floats]) -> Floats:
        rows, amounts = part
        chunks = spans(len(amounts), max(SCAN_ROWS, 32 * keys.size)) or [slice(0)]
        totals = in_parallel(
            lambda chunk: _tally(*rows.columns(chunk), frozen(amounts[chunk]), keys), chunks, ahead=2 * thread_count()
        )
        return reduce(np.add, totals)

    return totals_above(parts.total(tally), cuts)


def totals_above(by_band: Floats, cuts: Cuts) -> Floats:
    """`by_band` runs by group and cut; then over the rows since the last cut, and those tied at this; then anything."""
    ahead, at = np.moveaxis(by_band, 2, 0)
    keys, spread = -cuts.scores, (..., *[None] * (ahead.ndim - 2))
    # Several cuts may fall in one tie, whose rows are all at the first.
    is_first = np.diff(keys, axis=1, prepend=-np.inf) > 0
    first = np.maximum.accumulate(is_first * np.arange(keys.shape[1]), axis=1)
    tied = np.take_along_axis(at, first[spread], axis=1)
    return np.asarray(np.cumsum(ahead + at, axis=1) - (1 - cuts.share[spread]) * tied)


@kernel
def _tally(scores: Floats, events: Flags, groups: Ints, weights: Floats, amounts: Floats, keys: Floats) -> Floats:
    """For each cut: the total of the rows between it and the last, and of those with its very score."""
    totals = np.zeros((*keys.shape, 2, 2, 2))
    for row in range(len(scores)):
        if amounts[row]:
            group, key, low, size = groups[row] if len(groups) else 0, -scores[row], 0, keys.shape[1]
            while size > 1:
                low += size // 2 * (keys[group, low + size // 2 - 1] < key)
                size -= size // 2
            is_at, kind = np.int64(keys[group, low] == key), np.int64(events[row])
            weighted = amounts[row] * (weights[row] if len(weights) else 1.0)
            totals[group, low, is_at, 0, kind] += weighted
            totals[group, low, is_at, 1, kind] += weighted * amounts[row]
    return totals
