"""The sums over a ranking that `evaluate` needs. Those of separate ranges of score add up."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.metrics.calibration import Points, calibration, points_of
from liftkit.metrics.ranking import kernels
from liftkit.metrics.ranking.partitioned import Range, Ranges
from liftkit.metrics.ranking.sort import EVENTS, OTHERS, Ranking

_PIECE_ROWS = 2**18


@dataclass(frozen=True)
class Sums:
    """Each has a row a group."""

    order: Floats  # the columns of `walks.order_sums` that add
    gap: Floats  # its last
    flagged: Floats  # by class: the weight at the threshold or above
    certain: Floats  # by class: the weight that is given a probability of 0
    losses: Floats  # by class and loss; NaN if any score is no probability
    lines: Floats  # of calibration


def sums_of(ranges: Ranges, threshold: float) -> Sums:
    count = len(ranges.totals)
    total = Sums(*(np.zeros((count, *shape)) for shape in ((4,), (), (2,), (2,), (2, 2), (2,))))
    unfinished: dict[int, Points] = {}
    for groups, sums, points in ranges.parts.collect(lambda part: _sums(part, threshold)):
        for name in ("order", "flagged", "certain", "losses"):
            getattr(total, name)[groups] += getattr(sums, name)
        total.gap[groups], total.lines[groups] = np.maximum(total.gap[groups], sums.gap), sums.lines
        for group, each in points.items():
            unfinished[group] = unfinished[group] + each if group in unfinished else each
    if np.isnan(total.losses).any():
        total.losses[:] = total.lines[:] = np.nan
    else:
        for group, each in unfinished.items():
            total.lines[group] = each.lines(ranges.class_weights)
    return total


def _sums(part: Range, threshold: float) -> tuple[slice, Sums, dict[int, Points]]:
    """Also the points of calibration for the groups that go on in another range."""
    ranking, pieces = part.ranking, _pieces(part.ranking)
    arrays, count = (ranking.keys, ranking.running, ranking.bounds), ranking.group_count
    others_worth = float(ranking.class_weights[OTHERS] / ranking.class_weights[EVENTS])
    order = np.vstack(
        run_all(lambda task: kernels.order_sums(*arrays, part.ahead, part.totals, others_worth, *task), pieces.tasks())
    )
    from_zero = _weight_from(ranking, 0)
    at_zero = from_zero - _weight_from(ranking, 0, inclusive=False)
    certain = np.column_stack([_weight_from(ranking, 1)[:, OTHERS], at_zero[:, EVENTS]])
    losses, lines, points = np.full((count, 2, 2), np.nan), np.full((count, 2), np.nan), {}
    if not (_weight_from(ranking, 1, inclusive=False).any() or (from_zero < ranking.seen).any()):
        losses = pieces.by_group(np.vstack(run_all(lambda task: kernels.loss_sums(*arrays, *task), pieces.tasks())))
        shared = [each for each in {0, count - 1} if not np.allclose(ranking.seen[each], part.totals[each], 1e-12, 0)]
        points = {part.first_group + each: points_of(ranking, slice(each, each + 1)) for each in shared}
        lines = calibration(ranking) if len(shared) < count else lines
    gap, flagged = pieces.by_group(order[:, 4], np.maximum), _weight_from(ranking, threshold)
    return part.groups, Sums(pieces.by_group(order[:, :4]), gap, flagged, certain, losses, lines), points


def _weight_from(ranking: Ranking, score: float, inclusive: bool = True) -> Floats:
    """The weight of each group's classes that score at least this."""
    groups = np.arange(ranking.group_count)
    sought = np.full(len(groups), -float(score))
    return kernels.locate(ranking.keys, ranking.running, ranking.bounds, groups, sought, inclusive)[1]


@dataclass(frozen=True)
class _Pieces:
    """Ranges of score within groups, as places in both classes' runs. Their sums add up to the group's."""

    groups: Ints
    lows: Ints
    highs: Ints

    def tasks(self) -> list[tuple[Ints, Ints, Ints]]:
        rows = np.cumsum((self.highs - self.lows).sum(axis=1))
        edges = np.flatnonzero(np.diff(rows // _PIECE_ROWS)) + 1
        return list(zip(*(np.split(each, edges) for each in (self.groups, self.lows, self.highs)), strict=True))

    def by_group(self, sums: Floats, combine: np.ufunc = np.add) -> Floats:
        return combine.reduceat(sums, np.flatnonzero(np.diff(self.groups, prepend=-1)))


def _pieces(ranking: Ranking) -> _Pieces:
    every = np.arange(_PIECE_ROWS, len(ranking.keys), _PIECE_ROWS)
    groups = np.append(np.arange(ranking.group_count), (np.searchsorted(ranking.bounds, every, "right") - 1) // 2)
    keys = np.append(np.full(ranking.group_count, -np.inf), ranking.keys[every])
    order = np.lexsort((keys, groups))
    groups, keys = groups[order], keys[order]
    ends = np.where(np.diff(groups, append=-1) == 0, np.roll(keys, -1), np.inf)
    arrays = ranking.keys, ranking.running, ranking.bounds, groups
    return _Pieces(groups, kernels.locate(*arrays, keys, False)[0], kernels.locate(*arrays, ends, False)[0])
