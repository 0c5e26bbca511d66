"""Are the probabilities right? The logistic line from a score's log odds to the outcome."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats, Ints, offsets_of
from liftkit.engine.jit import summing_kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.metrics.ranking.kernels import LEAST_PROBABILITY
from liftkit.metrics.ranking.sort import Ranking
from liftkit.stats.logit import logistic_lines

_STRETCH = 0.004  # in log odds; the lines are then right to about eight places
_ROWS_A_TASK = 2**16


@dataclass(frozen=True)
class CalibrationPoints:
    """Stand-ins for the rows of some groups. Run `2 * group + class` ends at `ends[run + 1]`."""

    chances: Floats
    weights: Floats
    ends: Ints

    def lines(self, class_weights: Floats) -> Floats:
        """The slope, and the intercept with the slope held at 1. Scores of exactly 0 or 1 have no log odds."""
        is_event = np.repeat(np.arange(len(self.ends) - 1) % 2, np.diff(self.ends))
        has_odds = (self.chances > 0) & (self.chances < 1)
        chances, is_event, ends = self.chances[has_odds], is_event[has_odds], offsets_of(has_odds)[self.ends]
        weights = self.weights[has_odds] * class_weights[is_event]
        points = np.log(chances / (1 - chances)), is_event.astype(np.float64), weights
        free, held = (logistic_lines(*points, ends[::2].copy(), is_free) for is_free in (True, False))
        return np.column_stack([free[:, 1], held[:, 0]])

    def __add__(self, other: "CalibrationPoints") -> "CalibrationPoints":
        """Of one group."""
        runs = [slice(*each.ends[kind : kind + 2]) for kind in (0, 1) for each in (self, other)]
        chances, weights = (
            np.concatenate([each[run] for each, run in zip(both * 2, runs, strict=True)])
            for both in ((self.chances, other.chances), (self.weights, other.weights))
        )
        return CalibrationPoints(chances, weights, self.ends + other.ends)


def calibration_points(ranking: Ranking, groups: slice) -> CalibrationPoints:
    return CalibrationPoints(
        *_summary_points(ranking.keys, ranking.running, ranking.bounds[2 * groups.start : 2 * groups.stop + 1])
    )


def calibration(ranking: Ranking) -> Floats:
    """A row a group."""
    size = -(-ranking.group_count * _ROWS_A_TASK // len(ranking.keys))
    tasks = chunk_slices(ranking.group_count, size)
    return np.vstack(run_all(lambda groups: calibration_points(ranking, groups).lines(ranking.class_weights), tasks))


@summing_kernel
def _summary_points(keys: Floats, running: Floats, runs: Ints) -> tuple[Floats, Floats, Ints]:
    """For each narrow stretch of a run, two points with its weight, mean and variance; and where each run ends."""
    room = min(runs[-1] - runs[0], 2 * len(runs) * int(100 / _STRETCH))
    chances, weights, ends, used = np.empty(room), np.empty(room), np.zeros(len(runs), np.int64), 0
    for run in range(len(runs) - 1):
        low = runs[run]
        while low < runs[run + 1]:
            first = keys[low]
            reach = first + _STRETCH * max(-first * (1 + first), LEAST_PROBABILITY)
            high, stride = low + 1, 1
            while stride:  # gallop out, then close in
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
            # One point stays at the stretch's own first score, so that no stand-in lies outside it.
            if mean:
                chances[used], weights[used] = -first - squares / total, total * total / squares
                weight -= weights[used]
                used += 1
            chances[used], weights[used] = -first, max(weight, 0.0)
            low, used = high, used + 1
        ends[run + 1] = used
    return chances[:used], weights[:used], ends
