"""Newton's method for maximising a concave objective, and the test for collinear terms."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Flags, Floats
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.stats.optimize.lasso import solve_lasso

MAX_ITERATIONS = 100

# These three thresholds apply to twice the gain in log-likelihood that a full step promises.
_CONVERGED = 1e-15
_NEARLY_FLAT = 1e-9
_ROUGHLY_FLAT = 1e-5  # the log-determinant of an ill-conditioned matrix is no more exact

_TINY_STEP = 1e-9
_STABLE = 0.25
_SINGULAR_PIVOT = 1e-14
_SAFE_STEP = 4.0
_MAX_HALVINGS = 30
_PATIENCE, _RESTARTS = 30, 5
_PANEL = 128


@dataclass(frozen=True)
class Derivatives:
    """An objective's value and derivatives at a point. Those of separate partitions add up."""

    value: float
    gradient: Floats
    information: Floats  # minus the Hessian

    def __add__(self, other: "Derivatives") -> "Derivatives":
        gradient, information = self.gradient + other.gradient, self.information + other.information
        return Derivatives(self.value + other.value, gradient, information)


@dataclass(frozen=True)
class Optimum:
    point: Floats
    anchor: Floats  # the point before the last small step, where `expansion` was computed
    derivatives: Derivatives
    iterations: int


def inverse(information: Floats) -> Floats:
    unit, scale = _unit_diagonal(information)
    return np.asarray(np.linalg.inv(unit) * np.outer(scale, scale))


class Unbounded(Exception):
    """The objective keeps rising, ever more slowly, along `direction`."""

    def __init__(self, direction: Floats) -> None:
        self.direction = direction


def maximise(
    expand: Callable[[Floats], Derivatives],
    start: Floats,
    *,
    is_large: Callable[[Floats], bool] = lambda _: False,
    l1: Floats | None = None,
    tolerance: float = _CONVERGED,
    most: int = MAX_ITERATIONS,
) -> Optimum:
    """Maximise the objective minus `l1 @ abs(point)`.

    `is_large` says whether a step still changes the fit. A large step that gains nothing raises `Unbounded`.
    """
    l1 = np.zeros_like(start) if l1 is None else l1
    point, here = start, expand(start)
    step, last_gain, last_curvature = np.zeros_like(start), np.inf, np.zeros_like(start)
    for iteration in range(1, most + 1):
        full_step = _lasso_step(here, point, l1) if l1.any() else newton_step(here)
        if full_step is None:
            break
        step = full_step
        gain = float(step @ here.gradient - l1 @ (np.abs(point + step) - np.abs(point)))
        if gain < _NEARLY_FLAT and is_large(step):
            break
        # Rounding puts a floor under the gain when terms are nearly collinear. And while one outlier dominates a term's
        # curvature, the gain is tiny far from the optimum, so the curvature must be stable too.
        curvature = np.diag(here.information)
        is_stable = (np.abs(curvature - last_curvature) <= _STABLE * curvature).all()
        # The information is that of the point before the last step, so for exact errors that step must be tiny.
        is_exact = last_gain < tolerance or np.abs(step).max() < _TINY_STEP
        is_near = gain < tolerance and (tolerance > _CONVERGED or is_exact)
        if is_stable and (is_near or _NEARLY_FLAT > gain > last_gain / 2):
            return Optimum(point + step, point, here, iteration)
        last_gain, last_curvature = gain, curvature
        point, here = _line_search(expand, point, here, step, l1)
    if is_large(step):
        raise Unbounded(step)
    raise not_converged()


def newton_with_bfgs_fallback(
    expand: Callable[[Floats], Derivatives], start: Floats, tolerance: float = _CONVERGED
) -> Optimum:
    """Maximise when the information only approximates the curvature. If Newton's method is slow, BFGS takes over."""
    with suppress(DataError):
        return maximise(expand, start, tolerance=tolerance, most=_PATIENCE)
    from scipy.optimize import minimize

    point, iterations = start, _PATIENCE
    for _ in range(_RESTARTS):
        if (step := newton_step(here := expand(point))) is None:
            break
        if iterations > _PATIENCE and step @ here.gradient < _ROUGHLY_FLAT:
            return Optimum(point, point, here, iterations)
        unit, scale = _unit_diagonal(here.information)
        curvatures, axes = np.linalg.eigh(unit)
        whitening = scale[:, None] * axes / np.sqrt(np.maximum(curvatures, _SINGULAR_PIVOT))

        def loss(moves: Floats, point: Floats = point, whitening: Floats = whitening) -> tuple[float, Floats]:
            there = expand(point + whitening @ moves)
            return min(-there.value, 1e30), -there.gradient @ whitening

        result = minimize(loss, np.zeros(len(point)), jac=True, method="BFGS", options={"gtol": 1e-7})
        point, iterations = point + whitening @ result.x, iterations + result.nit + 1
    raise not_converged("Try leaving out " + Option("firth") + ". ")


def not_converged(first_resort: str = "") -> DataError:
    return DataError(
        "The fit did not converge. " + first_resort + "Look for features that nearly repeat each other, and for "
        "extreme values such as 999999999 standing in for a null.",
        code="not_converged",
    )


def limit_step(step: Floats, point: Floats) -> Floats:
    """Cap a step's size. A rare level can ask for a huge step, and the gain in other terms would hide the damage."""
    return step / max(1.0, float(np.max(np.abs(step) / (_SAFE_STEP + np.abs(point)))))


def _line_search(
    expand: Callable[[Floats], Derivatives], point: Floats, here: Derivatives, step: Floats, l1: Floats
) -> tuple[Floats, Derivatives]:
    step = limit_step(step, point)
    for _ in range(_MAX_HALVINGS):
        there = expand(point + step)
        if there.value - l1 @ (np.abs(point + step) - np.abs(point)) >= here.value - 1e-11 * (1 + abs(here.value)):
            return point + step, there
        step = step / 2
    raise not_converged()


def _unit_diagonal(matrix: Floats) -> tuple[Floats, Floats]:
    scale = 1 / np.sqrt(np.maximum(np.diag(matrix), 1e-300))
    return matrix * scale * scale[:, None], scale


def _lasso_step(here: Derivatives, point: Floats, l1: Floats) -> Floats:
    unit, scale = _unit_diagonal(here.information)
    return solve_lasso(unit, here.gradient * scale, point / scale, l1 * scale) * scale - point


def newton_step(here: Derivatives) -> Floats | None:
    """The full Newton step, or None if the information is singular."""
    unit, scale = _unit_diagonal(here.information)
    try:
        factor = np.linalg.cholesky(unit)
    except np.linalg.LinAlgError:
        return None
    if not np.diag(factor).min() ** 2 > _SINGULAR_PIVOT:
        return None
    return np.asarray(scale * np.linalg.solve(unit, scale * here.gradient))


def independent_columns(gram: Floats, least_residual: Floats) -> Flags:
    """Flag the columns whose residual sum of squares, given the earlier columns, is above `least_residual`.

    This is a Cholesky factorisation that skips dependent columns. As in R, the later of two copies is dropped.
    """
    size = len(gram)
    factor = np.zeros((size, size), order="F")
    kept = np.zeros(size, bool)
    for first in range(0, size, _PANEL):
        last = min(first + _PANEL, size)
        panel = gram[first:, first:last] - factor[first:, :first] @ factor[first:last, :first].T
        for column in range(first, last):
            within = column - first
            residual = panel[within:, within] - factor[column:, first:column] @ factor[column, first:column]
            if residual[0] > least_residual[column]:
                kept[column] = True
                factor[column:, column] = residual / np.sqrt(residual[0])
    return kept
