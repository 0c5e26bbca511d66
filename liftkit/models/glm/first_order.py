"""Solvers that need no Hessian: L-BFGS on all rows, and variance-reduced stochastic gradient on mini-batches."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import InMemory, only_part
from liftkit.models.glm.design_matrix import Design
from liftkit.models.glm.penalties import Objective
from liftkit.stats.optimize.newton import limit_step

# A fit has converged when no parameter, moved alone, is this many standard errors from its best value.
_TOLERANCE = 1e-5
_STALLED = 1e-3  # the tolerance when rounding in the log-likelihood hides any further gain, or the epochs run out

_RESCALINGS = (10, 30, 100, *[300] * 30)  # the iterations between one rescaling and the next
_MEMORY = 30
_NUDGE = 1e-3

_MINI_BATCHES = (8, 128)
_MINI_BATCH_ROWS = 2048
_MAX_EPOCHS = 2000


@dataclass(frozen=True)
class SolverResult:
    point: Floats
    iterations: int
    has_converged: bool


def _distance(objective: Objective, point: Floats, gradient: Floats, curvature: Floats) -> float:
    l1 = objective.l1
    unmet = np.where(point == 0, np.maximum(np.abs(gradient) - l1, 0), gradient - l1 * np.sign(point))
    return float(np.abs(unmet / np.sqrt(curvature)).max())


def _reference_moves(design: Design, objective: Objective) -> sparse.csc_array:
    """For each category and predictor, the direction that moves only the reference level, which has no parameter."""
    parameters, moves = objective.likelihood.parameters, []
    for levels in design.levels:
        columns = design.columns[levels]
        if len(levels.cells) > 2 and not objective.penalty.l1[columns].any():
            for row in range(parameters.family.predictors):
                move = np.zeros((parameters.row_count, parameters.column_count))
                move[row, 0], move[row, columns] = 1, -1
                moves.append(sparse.csc_array(parameters.point(move)[:, None]))
    return sparse.hstack([sparse.csc_array((len(parameters), 0)), *moves], format="csc")


def _curvatures_along(objective: Objective, point: Floats, gradient: Floats, moves: sparse.csc_array) -> Floats:
    columns = (moves[:, [place]].toarray().ravel() for place in range(moves.shape[1]))
    bends = [move @ (gradient - objective.gradient_at(point + _NUDGE * move).gradient) / _NUDGE for move in columns]
    return np.asarray(np.maximum(bends, 1e-3))


def gradient_ascent(design: Design, objective: Objective, start: Floats, tolerance: float = _TOLERANCE) -> SolverResult:
    """L-BFGS in rounds. Each round rescales the parameters by their curvature at its starting point."""
    point, iterations, moves, steps = start, 0, _reference_moves(design, objective), 1
    for budget in _RESCALINGS:
        here = objective.gradient_at(point, diagonal=True)
        curvature = np.maximum(here.information, 1e-12)
        distance = _distance(objective, point, here.gradient, curvature)
        if distance < tolerance or not steps:
            return SolverResult(point, iterations, distance < max(_STALLED, tolerance))
        scaled_moves = moves * _curvatures_along(objective, point, here.gradient, moves) ** -0.5
        point, steps = _lbfgs(objective, point, curvature**-0.5, scaled_moves, budget, tolerance / 2)
        iterations += steps
    return SolverResult(point, iterations, False)


def _lbfgs(
    objective: Objective, start: Floats, scales: Floats, moves: sparse.csc_array, budget: int, tolerance: float
) -> tuple[Floats, int]:
    """One round. A lasso coefficient is the difference of two non-negative variables, so its penalty is linear."""
    is_lasso, scaling = objective.l1 > 0, sparse.diags_array(scales, format="csc")
    basis = sparse.hstack([scaling, -scaling[:, is_lasso], moves], format="csr")
    others = np.zeros(moves.shape[1])
    scaled, costs = start / scales, objective.l1 * scales
    first = np.concatenate(
        [np.where(is_lasso, np.maximum(scaled, 0), scaled), np.maximum(-scaled[is_lasso], 0), others]
    )
    floors = np.where(is_lasso, 0, objective.likelihood.parameters.floors / scales)
    floors = np.concatenate([floors, floors[is_lasso], others - np.inf])
    costs = np.concatenate([costs, costs[is_lasso], others])

    def loss(variables: Floats) -> tuple[float, Floats]:
        here = objective.gradient_at(basis @ variables)
        return float(costs @ variables) - here.value, costs - here.gradient @ basis

    options: Any = {"maxiter": budget, "maxcor": _MEMORY, "gtol": tolerance, "ftol": 0}
    result = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=Bounds(floors, np.inf), options=options)
    return basis @ result.x, result.nit if result.fun < loss(first)[0] else 0


def stochastic_ascent(design: Design, objective: Objective, start: Floats, seed: int) -> SolverResult:
    """SVRG: a step follows the full gradient at the epoch's start, plus how one mini-batch's has changed since.

    The noise therefore dies out at the optimum. An extrapolation follows each epoch. An epoch or an extrapolation that
    lowers the objective is undone.
    """
    random, parameters = np.random.default_rng(seed), objective.likelihood.parameters
    rows, moves = design.size, _reference_moves(design, objective)
    size = -(-rows // int(np.clip(rows // _MINI_BATCH_ROWS, *_MINI_BATCHES)))
    order = random.permutation(rows)
    order = np.concatenate([np.sort(order[first : first + size]) for first in range(0, rows, size)])
    batches = design.batches_of(only_part(design.rows), order, size)
    minis = [objective.on_rows(InMemory([batch]), 1 / len(batches)) for batch in batches]

    point, fallback, rate, history = start, start, 0.5, deque[tuple[Floats, Floats]](maxlen=_MEMORY)
    best, best_value, distance = start, -np.inf, np.inf
    for epoch in range(1, _MAX_EPOCHS + 1):
        at_start = [piece.gradient_at(point, diagonal=True) for piece in minis]
        here = sum(at_start[1:], at_start[0])
        value = here.value - float(objective.l1 @ np.abs(point))
        if not value >= best_value - 1e-13 * abs(best_value):
            if point is fallback:  # the epoch made it worse, and not only the extrapolation
                rate, fallback = rate / 2, best
            point = fallback
            history.clear()
            continue
        best, best_value = point, value
        distance = _distance(objective, point, here.gradient, np.maximum(here.information, 1e-12))
        if distance < _TOLERANCE:
            return SolverResult(point, epoch, True)
        history.append((point, here.gradient))

        # A rare level has all its curvature in one mini-batch, whose step must not overshoot.
        steps = rate / np.maximum(len(minis) * np.max([each.information for each in at_start], axis=0), 1e-12)
        if epoch.bit_count() == 1:
            move_curvatures = _curvatures_along(objective, point, here.gradient, moves) + len(minis) / 4
        for place in random.permutation(len(minis)):
            change = minis[place].gradient_at(point).gradient - at_start[place].gradient
            gradient = here.gradient + len(minis) * change
            point = point + steps * gradient + moves @ (rate * (gradient @ moves) / move_curvatures)
            point = np.maximum(np.sign(point) * np.maximum(np.abs(point) - steps * objective.l1, 0), parameters.floors)
        fallback, rate = point, min(rate * 1.05, 1.0)
        point = _extrapolate(objective, point, history)
    return SolverResult(best, _MAX_EPOCHS, distance < _STALLED)


def _extrapolate(objective: Objective, end: Floats, history: Iterable[tuple[Floats, Floats]]) -> Floats:
    """Maximise the quadratic that the gradients of earlier epochs describe, within the span of their steps."""
    gradient, signs = objective.gradient_at(end).gradient, np.sign(end) * (objective.l1 > 0)
    alike = [each for each in history if (np.sign(each[0]) * (objective.l1 > 0) == signs).all()]
    if not alike:
        return end
    points, gradients = (np.array(each) for each in zip(*alike, (end, gradient), strict=True))
    ways, bends = np.diff(points, axis=0), -np.diff(gradients, axis=0)
    lengths = np.sqrt(np.maximum(np.einsum("ij,ij->i", ways, bends), 1e-300))[:, None]
    ways, bends = ways / lengths, bends / lengths
    curvatures, axes = np.linalg.eigh((ways @ bends.T + bends @ ways.T) / 2)
    # Negative curvature shows how far the history is from a quadratic. Trust only directions that curve more.
    is_sound = curvatures > max(1e-10, -10 * curvatures[0])
    ways = axes[:, is_sound].T @ ways
    optimum = end + limit_step(ways @ (gradient - objective.l1 * signs) / curvatures[is_sound] @ ways, end)
    return np.maximum(np.where(optimum * signs < 0, 0, optimum), objective.likelihood.parameters.floors)
