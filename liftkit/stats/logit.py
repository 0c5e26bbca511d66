"""The logit and its inverse, and logistic regression on a single variable."""

import math

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.jit import kernel

_MAX_STEPS = 100


def logit(rate: float) -> float:
    return math.log(rate) - math.log1p(-rate)


def expit(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


@kernel
def logistic_lines(x: Floats, events: Floats, weights: Floats, bounds: Ints, free_slope: bool) -> Floats:
    """Fit an intercept and slope to each run of points, or NaN if no fit is finite. A slope that is not free is 1."""
    lines = np.full((len(bounds) - 1, 2), np.nan)
    for run in range(len(lines)):
        rows = slice(bounds[run], bounds[run + 1])
        if _has_fit(x[rows], events[rows], free_slope):
            lines[run, 0], lines[run, 1] = _line(x[rows], events[rows], weights[rows], free_slope)
    return lines


@kernel
def _has_fit(x: Floats, events: Floats, free_slope: bool) -> bool:
    """Both classes are needed and, for a slope, they must overlap."""
    lowest_event = lowest_other = np.inf
    highest_event = highest_other = -np.inf
    for row in range(len(x)):
        if events[row] > 0:
            lowest_event, highest_event = min(lowest_event, x[row]), max(highest_event, x[row])
        if events[row] < 1:
            lowest_other, highest_other = min(lowest_other, x[row]), max(highest_other, x[row])
    if free_slope:
        return bool(lowest_event < highest_other and lowest_other < highest_event)
    return bool(lowest_event < np.inf and lowest_other < np.inf)


@kernel
def _line(x: Floats, events: Floats, weights: Floats, free_slope: bool) -> tuple[float, float]:
    """Fit by Newton's method, with x centred on its mean. A step that overshoots is halved."""
    total = centre = rate = 0.0
    for row in range(len(x)):
        total, centre, rate = total + weights[row], centre + weights[row] * x[row], rate + weights[row] * events[row]
    centre, rate = centre / total, rate / total
    height, slope = math.log(rate / (1 - rate)), 0.0 if free_slope else 1.0
    rise, turn, best = 0.0, 0.0, -np.inf
    for _ in range(_MAX_STEPS):
        value = pull = twist = mass = moment = spread = 0.0
        for row in range(len(x)):
            offset, weight = x[row] - centre, weights[row] / total
            log_odds = height + rise + (slope + turn) * offset
            small = math.exp(-abs(log_odds))
            residual = weight * (events[row] - (1.0 if log_odds > 0 else small) / (1 + small))
            curvature = weight * small / (1 + small) ** 2
            value += weight * (events[row] * log_odds - max(log_odds, 0.0) - math.log1p(small))
            pull, twist = pull + residual, twist + residual * offset
            mass, moment, spread = mass + curvature, moment + curvature * offset, spread + curvature * offset**2
        if not value >= best - 1e-13:
            rise, turn = rise / 2, turn / 2
            continue
        height, slope, best = height + rise, slope + turn, value
        turn = (twist - pull * moment / mass) / (spread - moment**2 / mass) if free_slope else 0.0
        rise = (pull - turn * moment) / mass
        if rise * pull + turn * twist < 1e-12 * mass:
            return height + rise - (slope + turn) * centre, slope + turn
        if not free_slope:
            rise = min(max(rise, -4.0), 4.0)
    return np.nan, np.nan
