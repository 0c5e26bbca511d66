"""Calibration slope and intercept: the logistic regression of the outcome on a score's log odds."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats, Ints, offsets_of
from liftkit.engine.jit import summing_kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.metrics.ranking.kernels import LEAST_PROBABILITY
from liftkit.metrics.ranking.sort import Ranking
from liftkit.stats.logit import logistic_lines

_STRETCH = 0.004  # the width of a stretch in log odds; the fits are then right to about eight places
_ROWS_A_TASK = 2**16


@dataclass(frozen=True)
class CalibrationPoints:
    """Weighted points that summarise the rows of some groups. Run `2 * group + class` ends at `ends[run + 1]`."""

    chances: Floats
    weights: Floats
    ends: Ints

    def lines(self, class_weights: Floats) -> Floats:
        """Fit the slope, and the intercept with the slope held at 1. Scores of 0 or 1 have no log odds."""
        is_event = np.repeat(np.arange(len(self.ends) - 1) % 2, np.diff(self.ends))
        has_odds = (self.chances > 0) & (self.chances < 1)
        chances, is_event, ends = self.chances[has_odds], is_event[has_odds], offsets_of(has_odds)[self.ends]
        weights = self.weights[has_odds] * class_weights[is_event]
        points = np.log(chances / (1 - chances)), is_event.astype(np.float64), weights
        free, held = (logistic_lines(*points, ends[::2].copy(), is_free) for is_free in (True, False))
        return np.column_stack([free[:, 1], held[:, 0]])

    def __add__(self, other: "CalibrationPoints") -> "CalibrationPoints":
        """Combine two sets of points of the same single group."""
        runs = [(each, slice(*each.ends[kind : kind + 2])) for kind in (0, 1) for each in (self, other)]
        chances = np.concatenate([each.chances[run] for each, run in runs])
        weights = np.concatenate([each.weights[run] for each, run in runs])
        return CalibrationPoints(chances, weights, self.ends + other.ends)


def calibration_points(ranking: Ranking, groups: slice) -> CalibrationPoints:
    runs = ranking.bounds[2 * groups.start : 2 * groups.stop + 1]
    return CalibrationPoints(*_summary_points(ranking.keys, ranking.running, runs))


def calibration(ranking: Ranking) -> Floats:
    """The slope and the intercept, with one row per group."""
    size = -(-ranking.group_count * _ROWS_A_TASK // len(ranking.keys))
    tasks = chunk_slices(ranking.group_count, size)
    return np.vstack(run_all(lambda groups: calibration_points(ranking, groups).lines(ranking.class_weights), tasks))


@summing_kernel
def _summary_points(keys: Floats, running: Floats, runs: Ints) -> tuple[Floats, Floats, Ints]:
    """Replace each narrow stretch of a run by two points that keep its weight, mean and variance."""
    room = min(runs[-1] - runs[0], 2 * len(runs) * int(100 / _STRETCH))
    chances, weights, ends, used = np.empty(room), np.empty(room), np.zeros(len(runs), np.int64), 0
    for run in range(len(runs) - 1):
        low = runs[run]
        while low < runs[run + 1]:
            first = keys[low]
            reach = first + _STRETCH * max(-first * (1 + first), LEAST_PROBABILITY)
            high, stride = low + 1, 1
            while stride:  # find the stretch's end by exponential search
                fits = high + stride <= runs[run + 1] and keys[high + stride - 1] <= reach
                high, stride = (high + stride, 2 * stride) if fits else (high, stride // 2)
            part, weight, total, squares = keys[low:high], float(high - low), 0.0, 0.0
            if len(running):
                weight = running[high - 1] - (running[low - 1] if low > runs[run] else 0.0)
                for row in range(1, len(part)):
                    own = (running[low + row] - running[low + row - 1]) * (part[row] - first)
                    total, squares = total + own, squares + own * (part[row] - first)
            else:
                for row in range(len(part)):
                    total, squares = total + (part[row] - first), squares + (part[row] - first) ** 2
            mean = total / weight if total else 0.0
            # One point stays at the stretch's first score, so that neither point lies outside the stretch.
            if mean:
                chances[used], weights[used] = -first - squares / total, total * total / squares
                weight -= weights[used]
                used += 1
            chances[used], weights[used] = -first, max(weight, 0.0)
            low, used = high, used + 1
        ends[run + 1] = used
    return chances[:used], weights[:used], ends
