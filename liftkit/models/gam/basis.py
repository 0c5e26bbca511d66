"""How one feature enters the additive model: its knots or levels, the priors on its effects, and its coarser bins."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats, Ints, read_only
from liftkit.models.features.columns import CategoryInput, EncodedColumn, Input
from liftkit.models.gam.predictor import positions_of, slots_of

DENSE_LEVELS = 128  # a category with more levels is fitted apart from the other features

_KNOTS = 17
_TAIL = 0.005  # a curve is flat over this share of the rows at each end, so outliers have no pull
_BY_DISTINCT_VALUES = 0.3  # knots follow the distinct values by this much, and the rows by the rest
_SPIKES, _SPIKE_SHARE, _SPIKE_RATIO = 3, 0.01, 8  # a spike is a value much commoner than the others, such as 0 or 999
_LEAST_VARIANCE = 0.15  # of a step of size 1. It keeps a rare level from getting a huge prior
# The depths at which a table may cut a number: once, or into quarters, eighths or sixteenths.
_CUTS = *([depth] for depth in (0.5, 0.15, 0.3, 0.7, 0.85)), *(np.arange(1, parts) / parts for parts in (4, 8, 16))
_TABLE_LEVELS = 40  # in a table, rarer levels than these share a cell


@dataclass(frozen=True)
class Basis:
    """A feature has a coefficient for each slot: each knot and then nulls, or each level and then new levels."""

    source: Input
    knots: Floats  # empty for a category
    shares: Floats  # of the rows, by slot
    priors: dict[str, Floats]  # by kind of pattern, a covariance over the slots. The fit finds a scale for each
    bin_of_slot: Ints  # bins are the finest cells that a table can have
    groupings: Ints  # each row is a way to merge the bins


def make_basis(source: Input, column: EncodedColumn, weights: Floats) -> Basis | None:
    """None if the feature is the same in every row."""
    if isinstance(source, CategoryInput):
        shares = np.bincount(column.codes, weights, len(source.cells) + 1) / weights.sum()
        return _category_basis(source, shares) if len(source.cells) > 1 else None
    is_present = column.codes == 0 if source.had_nulls else slice(None)
    distinct, totals = _distinct(column.values[is_present].astype(np.float64), weights[is_present])
    if len(distinct) < 2 and not source.had_nulls:
        return None
    knots, spikes = _place_knots(distinct, totals) if len(distinct) else (np.array([source.mean]), np.zeros(0, int))
    slots = slots_of(positions_of(source, knots, column, np.float32))
    return _number_basis(source, knots, spikes, np.bincount(slots, weights, len(knots) + 1) / weights.sum())


def _distinct(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    if not len(values) or weights.min() == weights.max():
        distinct, counts = np.unique(values, return_counts=True)
        return distinct, counts * weights[:1].sum()
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, weights).astype(np.float64)


def _place_knots(distinct: Floats, totals: Floats) -> tuple[Floats, Ints]:
    """The knots, and which of them are spikes. A spike's neighbours are knots too, so that its effect is its own."""
    if len(distinct) <= _KNOTS:
        return distinct, np.zeros(0, int)
    shares = totals / totals.sum()
    by_rows = np.cumsum(shares)
    first, last = np.searchsorted(by_rows, [_TAIL + 1e-9, 1 - _TAIL - 1e-9])
    blended = (1 - _BY_DISTINCT_VALUES) * by_rows + _BY_DISTINCT_VALUES * np.linspace(0, 1, len(distinct) + 1)[1:]
    if first == last:  # nearly every row has one value
        first, last = 0, len(distinct) - 1
    inner = np.searchsorted(blended, np.linspace(blended[first], blended[last], _KNOTS)[1:-1] + 1e-9)
    spikes = np.flatnonzero(shares >= max(_SPIKE_SHARE, _SPIKE_RATIO * np.median(shares)) * (1 + 1e-9))
    spikes = spikes[np.argsort(-shares[spikes].round(12), kind="stable")[:_SPIKES]]
    places = np.unique(np.concatenate([[first, last], inner, spikes - 1, spikes, spikes + 1]).clip(first, last))
    return distinct[places], np.flatnonzero(np.isin(places, spikes))


def _prior(patterns: Floats, shares: Floats) -> Floats:
    """The covariance of a random mix of the patterns, scaled so that its effect on the rows has a variance of 1."""
    centred = patterns - shares @ patterns
    variance = max(float((shares @ centred**2).sum()), _LEAST_VARIANCE * float((np.ptp(patterns, axis=0) ** 2).sum()))
    return np.asarray(centred @ centred.T / variance)


def _category_basis(source: Input, shares: Floats) -> Basis:
    size = len(shares)
    ranks = np.argsort(np.argsort(-shares.round(12), kind="stable"))
    priors = {"trend" if size == 3 else "levels": _prior(np.eye(size)[:, :-1], shares)} if size <= DENSE_LEVELS else {}
    groupings = np.arange(min(size, _TABLE_LEVELS))[None]
    return Basis(source, np.zeros(0), shares, priors, np.minimum(ranks, _TABLE_LEVELS - 1), read_only(groupings))


def _number_basis(source: Input, knots: Floats, spikes: Ints, shares: Floats) -> Basis:
    size, present = len(knots), np.maximum(shares[:-1], 1e-12) / np.maximum(shares[:-1], 1e-12).sum()
    ranks, steps = np.arange(size, dtype=float)[:, None], np.tril(np.ones((size, size - 1)), -1)
    patterns = {"trend": ranks} if size > 1 else {}
    if size > 2:
        patterns |= {"line": (knots[:, None] / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2), "steps": steps}
    if size > 3:
        bends, lines = np.cumsum(steps, axis=0)[:, 1:], np.hstack([np.ones((size, 1)), ranks])
        roots = np.sqrt(present)[:, None]
        patterns["bends"] = bends - lines @ np.linalg.lstsq(lines * roots, bends * roots)[0]
    if len(spikes):
        patterns["spikes"] = np.eye(size)[:, spikes]
    priors = {kind: np.pad(_prior(each, present), (0, 1)) for kind, each in patterns.items()}
    if source.had_nulls:
        priors["nulls"] = np.diag(np.arange(size + 1) == size).astype(float)

    below = np.cumsum(present)[:-1]
    all_cuts = (
        [np.unique(np.abs(below[:, None] - depths).round(9).argmin(axis=0)) for depths in _CUTS] if size > 1 else []
    )
    all_cuts += [np.arange(size - 1)] * (size <= 8)
    groups = (np.searchsorted(cuts, np.arange(size)) for cuts in all_cuts)
    groupings = np.unique([[*each, each[-1] + 1] for each in groups], axis=0)  # nulls are a group of their own
    return Basis(source, knots, shares, priors, np.arange(size + 1), read_only(groupings))
