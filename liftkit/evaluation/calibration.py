"""Are the probabilities right? The logistic line from a score's log odds to the outcome."""

import numpy as np

from liftkit.evaluation.ranking import Ranking
from liftkit.evaluation.walks import LEAST_PROBABILITY
from liftkit.runtime.arrays import Array, Floats, Ints, offsets_of
from liftkit.runtime.jit import summing_kernel
from liftkit.runtime.threads import run_all, spans
from liftkit.stats.log_odds import logistic_lines

CALIBRATION = ("calibration_slope", "calibration_intercept")

_STRETCH = 0.004  # in log odds; the lines are then right to about eight places
_ROWS_A_TASK = 2**16


def calibration(ranking: Ranking) -> dict[str, Array]:
    """The slope, and the intercept with the slope held at 1. Scores of exactly 0 or 1 have no log odds."""

    def lines(groups: slice) -> Floats:
        runs = ranking.bounds[2 * groups.start : 2 * groups.stop + 1]
        chances, weights, ends = _stand_ins(ranking.keys, ranking.running, runs)
        is_event = np.repeat(np.arange(len(ends) - 1) % 2, np.diff(ends))
        has_odds = (chances > 0) & (chances < 1)
        chances, weights, is_event, ends = (
            chances[has_odds],
            weights[has_odds],
            is_event[has_odds],
            offsets_of(has_odds)[ends],
        )
        points = np.log(chances / (1 - chances)), is_event.astype(np.float64), weights * ranking.class_weights[is_event]
        free, held = (logistic_lines(*points, ends[::2].copy(), is_free) for is_free in (True, False))
        return np.array([free[:, 1], held[:, 0]])

    size = -(-ranking.group_count * _ROWS_A_TASK // len(ranking.keys))
    return dict(zip(CALIBRATION, np.hstack(run_all(lines, spans(ranking.group_count, size))), strict=True))


@summing_kernel
def _stand_ins(keys: Floats, running: Floats, runs: Ints) -> tuple[Floats, Floats, Ints]:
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
