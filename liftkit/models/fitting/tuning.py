"""The strength of a penalty, chosen by cross-validation."""

from dataclasses import replace

import numpy as np

from liftkit.errors import DataError
from liftkit.models.fitting import separation
from liftkit.models.fitting.likelihood import Likelihood
from liftkit.models.fitting.objective import Objective, Penalty
from liftkit.models.fitting.problem import Problem
from liftkit.runtime.arrays import Floats
from liftkit.stats.folds import Folds
from liftkit.stats.newton import maximise

FOLDS = 5

_STEPS_A_DECADE = 5
_LASSO_DECADES = 4
_RIDGE_DECADES, _STRONGEST_RIDGE = 8, 100.0
_PATIENCE = 3  # weaker penalties that do no better, before the search stops
_ROUGH = 1e-2  # held-out losses need no tighter fits than this


def chosen_strengths(problem: Problem, folds: Folds) -> tuple[float, float]:
    """From strong to weak, each fit starting at the last; the l1 and l2 with the least held-out log loss win."""
    design = problem.design
    if folds.fewest_folds(design.classes)[1] < 2 or (
        design.weights is None and np.bincount(design.classes).min() < FOLDS
    ):
        raise DataError(f"'cv' needs {FOLDS} rows of every class, one for each fold. Give the strength as a number.")
    priors = separation.priors(design, dict(problem.wide.items()))
    whole = problem.objective(priors + problem.elastic_net(1, 1))
    pieces = [np.flatnonzero(folds.folds == fold) for fold in np.unique(folds.folds)]
    weights = [None if folds.weights is None else folds.weights[each] for each in pieces]
    batches = [design.batches(folds.rows[each], weights=own) for each, own in zip(pieces, weights, strict=True)]
    shares = [
        1 - (len(each) if own is None else own.sum()) / design.total_weight
        for each, own in zip(pieces, weights, strict=True)
    ]
    parameters = whole.likelihood.parameters
    held_out = [Likelihood(each, parameters) for each in batches]
    trained = [Likelihood([b for each in batches if each is not own for b in each], parameters) for own in batches]

    points = [problem.flat_point(parameters)] * len(pieces)
    path = _path(problem, whole, points[0])
    values: list[float] = []
    for strengths in path:
        value = 0.0
        for fold in range(len(pieces)):
            penalty: Penalty = priors + problem.elastic_net(*strengths) * shares[fold]
            points[fold], top = _rough_fit(
                problem, replace(whole, likelihood=trained[fold], penalty=penalty), points[fold]
            )
            value += held_out[fold].slope(top).value
        values.append(value)
        if len(values) - 1 - np.argmax(values) >= _PATIENCE:
            break
    return path[int(np.argmax(values))]


def _path(problem: Problem, whole: Objective, flat: Floats) -> list[tuple[float, float]]:
    """A lasso starts where every term is zero. With both to choose, they are equal."""
    l1, l2 = problem.options.l1, problem.options.l2
    strongest, decades = _STRONGEST_RIDGE, _RIDGE_DECADES
    if l1 == "cv":
        pulls, is_lasso = np.abs(whole.slope(flat).gradient), whole.l1 > 0
        strongest, decades = float((pulls[is_lasso] / whole.l1[is_lasso]).max(initial=0)) or 1.0, _LASSO_DECADES
    steps = (strongest * 10 ** (-np.arange(decades * _STEPS_A_DECADE + 1) / _STEPS_A_DECADE)).tolist()
    return [(step if l1 == "cv" else l1, step if l2 == "cv" else l2) for step in steps]


def _rough_fit(problem: Problem, objective: Objective, start: Floats) -> tuple[Floats, Floats]:
    """Where the next fit should start, and the top."""
    if problem.solver == "newton":
        top = maximise(objective.expansion, start, l1=objective.l1, tolerance=_ROUGH)
        return top.anchor, top.point
    from liftkit.models.fitting.descent import gradient_ascent

    point = gradient_ascent(problem.design, objective, start, _ROUGH).point
    return point, point
