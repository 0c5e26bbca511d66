"""`l1="cv"` and `l2="cv"`: choosing the strength of a penalty by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.errors import DataError
from liftkit.models.glm import separation
from liftkit.models.glm.design_matrix import DesignBatch, TermRows
from liftkit.models.glm.likelihood import Likelihood
from liftkit.models.glm.penalties import Objective, Penalty
from liftkit.models.glm.problem import Problem
from liftkit.stats.optimize.newton import maximise

FOLDS = 5

_STEPS_A_DECADE = 5
_LASSO_DECADES = 4
_RIDGE_DECADES, _STRONGEST_RIDGE = 8, 100.0
_PATIENCE = 3  # the search stops after this many weaker penalties have done no better
_ROUGH = 1e-2  # held-out losses need no tighter fits than this


def choose_strengths(problem: Problem) -> tuple[float, float]:
    """The l1 and l2 with the least held-out log loss. Fits run from strong to weak, each starting at the last."""
    design = problem.design
    counts, weights = design.rows.reduce(lambda rows: _by_fold(rows, problem.family.classes))
    if np.count_nonzero(counts, axis=0).min() < 2 or (not design.is_weighted and counts.sum(axis=0).min() < FOLDS):
        raise DataError(f"'cv' needs {FOLDS} rows of every class, one for each fold. Give the strength as a number.")
    priors = separation.priors(design, dict(problem.wide.items()))
    whole = problem.objective(priors + problem.elastic_net(1, 1))
    folds, parameters = np.flatnonzero(counts.any(axis=1)).tolist(), whole.likelihood.parameters
    shares = 1 - weights[folds] / design.total_weight

    def batches(rows: TermRows, fold: int) -> Sequence[DesignBatch]:
        assert rows.cv_folds is not None
        own = np.flatnonzero(rows.cv_folds.folds == fold)
        own_weights = None if rows.cv_folds.weights is None else rows.cv_folds.weights[own]
        return design.batches_of(rows, rows.cv_folds.rows[own], weights=own_weights)

    by_fold = design.rows.map(lambda rows: [batches(rows, fold) for fold in folds])

    def likelihood(places: list[int]) -> Likelihood:
        return Likelihood(by_fold.map(lambda each: [batch for place in places for batch in each[place]]), parameters)

    held_out = [likelihood([own]) for own in range(len(folds))]
    trained = [likelihood([place for place in range(len(folds)) if place != own]) for own in range(len(folds))]
    points = [problem.null_point(parameters)] * len(folds)
    path = _path(problem, whole, points[0])
    values: list[float] = []
    for strengths in path:
        value = 0.0
        for fold in range(len(folds)):
            penalty: Penalty = priors + problem.elastic_net(*strengths) * shares[fold]
            objective = replace(whole, likelihood=trained[fold], penalty=penalty)
            points[fold], optimum = _rough_fit(problem, objective, points[fold])
            value += held_out[fold].value_at(optimum)
        values.append(value)
        if len(values) - 1 - np.argmax(values) >= _PATIENCE:
            break
    return path[int(np.argmax(values))]


def _by_fold(rows: TermRows, classes: int) -> tuple[Ints, Floats]:
    """For each fold, the number of rows of each class, and the total weight."""
    assert rows.cv_folds is not None
    folds = rows.cv_folds.folds.astype(np.intp)
    counts = np.bincount(folds * classes + rows.classes.take(rows.cv_folds.rows), minlength=FOLDS * classes)
    return counts.reshape(FOLDS, classes), np.bincount(folds, rows.cv_folds.weights, FOLDS).astype(np.float64)


def _path(problem: Problem, whole: Objective, null: Floats) -> list[tuple[float, float]]:
    """The strengths to try. A lasso starts where every coefficient is zero. If both are "cv", they are equal."""
    l1, l2 = problem.options.l1, problem.options.l2
    strongest, decades = _STRONGEST_RIDGE, _RIDGE_DECADES
    if l1 == "cv":
        pulls, is_lasso = np.abs(whole.gradient_at(null).gradient), whole.l1 > 0
        strongest, decades = float((pulls[is_lasso] / whole.l1[is_lasso]).max(initial=0)) or 1.0, _LASSO_DECADES
    steps = (strongest * 10 ** (-np.arange(decades * _STEPS_A_DECADE + 1) / _STEPS_A_DECADE)).tolist()
    return [(step if l1 == "cv" else l1, step if l2 == "cv" else l2) for step in steps]


def _rough_fit(problem: Problem, objective: Objective, start: Floats) -> tuple[Floats, Floats]:
    """Return the point at which the next fit should start, and the optimum."""
    if problem.solver == "newton":
        optimum = maximise(objective.derivatives, start, l1=objective.l1, tolerance=_ROUGH)
        return optimum.anchor, optimum.point
    from liftkit.models.glm.first_order import gradient_ascent

    point = gradient_ascent(problem.design, objective, start, _ROUGH).point
    return point, point
