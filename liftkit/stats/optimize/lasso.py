"""Coordinate ascent for the lasso: maximises a concave quadratic minus an L1 penalty."""

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.engine.jit import summing_kernel

_DAMPING = 1e-11  # pulls toward the start, so that duplicate terms still have a unique solution
_CONVERGED = 1e-10
_SWEEPS = 10
_MAX_ROUNDS = 200


def solve_lasso(information: Floats, gradient: Floats, start: Floats, l1: Floats) -> Floats:
    """`information` has a unit diagonal and `gradient` is taken at `start`.

    Coordinate ascent finds which terms are zero; one linear solve then finds the rest, however correlated they are.
    """
    information = information + _DAMPING * np.eye(len(start))
    point, gradient = start.copy(), gradient.copy()
    for _ in range(_MAX_ROUNDS):
        if _sweep(information, gradient, point, l1) < _CONVERGED * (1 + np.abs(point).max()):
            break
        active = np.flatnonzero((point != 0) | (l1 == 0))
        held = point[active]
        step = np.linalg.solve(information[np.ix_(active, active)], gradient[active] - l1[active] * np.sign(held))
        # The solve holds only until a penalised term reaches zero.
        reach = np.divide(-held, step, out=np.ones(len(held)), where=(l1[active] > 0) & (held * (held + step) < 0))
        step = np.where((reach == reach.min()) & (reach < 1), -held, step * reach.min())
        point[active] += step
        gradient -= step @ information[active]
    return point


@summing_kernel
def _sweep(information: Floats, gradient: Floats, point: Floats, l1: Floats) -> float:
    """Maximise over each term in turn, for several sweeps. Returns the largest move."""
    largest = 0.0
    for _ in range(_SWEEPS):
        for term in range(len(point)):
            row, curvature = information[term], information[term, term]
            pull = gradient[term] + curvature * point[term]
            best = np.sign(pull) * max(abs(pull) - l1[term], 0.0) / curvature
            move, point[term] = best - point[term], best
            if move:
                largest = max(largest, abs(move))
                for other in range(len(point)):
                    gradient[other] -= move * row[other]
    return largest
