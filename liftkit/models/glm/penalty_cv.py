"""The strength of a penalty, chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.partitions import InMemory
from liftkit.errors import DataError
from liftkit.models.glm import separation
from liftkit.models.glm.design_blocks import TermRows
from liftkit.models.glm.design_matrix import DesignBatch
from liftkit.models.glm.likelihood import Likelihood
from liftkit.models.glm.penalties import Objective, Penalty
from liftkit.models.glm.problem import Problem
from liftkit.stats.optimize.newton import maximise

FOLDS = 5

_STEPS_A_DECADE = 5
_LASSO_DECADES = 4
_RIDGE_DECADES, _STRONGEST_RIDGE = 8, 100.0
_PATIENCE = 3  # weaker penalties that do no better, before the search stops
_ROUGH = 1e-2  # held-out losses need no tighter fits than this


def chosen_strengths(problem: Problem) -> tuple[float, float]:
    """From strong to weak, each fit starting at the last; the l1 and l2 with the least held-out log loss win."""
    design = problem.design
    counts, weights = design.rows.reduce(lambda rows: _by_fold(rows, problem.family.classes))
    if np.count_nonzero(counts, axis=0).min() < 2 or (not design.is_weighted and counts.sum(axis=0).min() < FOLDS):
        raise DataError(f"'cv' needs {FOLDS} rows of every class, one for each fold. Give the strength as a number.")
    priors = separation.priors(design, dict(problem.wide.items()))
    whole = problem.objective(priors + problem.elastic_net(1, 1))
    pieces, parameters = np.flatnonzero(counts.any(axis=1)).tolist(), whole.likelihood.parameters
    shares, may_hold = 1 - weights[pieces] / design.total_weight, isinstance(design.rows, InMemory)

    def batches(rows: TermRows, fold: int) -> Sequence[DesignBatch]:
        assert rows.pieces is not None
        own = np.flatnonzero(rows.pieces.folds == fold)
        own_weights = None if rows.pieces.weights is None else rows.pieces.weights[own]
        return design.batches_of(rows, rows.pieces.rows[own], weights=own_weights, may_hold=may_hold)

    by_fold = design.rows.map(lambda rows: [batches(rows, fold) for fold in pieces])

    def likelihood(places: list[int]) -> Likelihood:
        return Likelihood(by_fold.map(lambda each: [batch for place in places for batch in each[place]]), parameters)

    held_out = [likelihood([own]) for own in range(len(pieces))]
    trained = [likelihood([place for place in range(len(pieces)) if place != own]) for own in range(len(pieces))]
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


def _by_fold(rows: TermRows, classes: int) -> tuple[Ints, Floats]:
    """The pieces of each class, and the weight."""
    assert rows.pieces is not None
    folds = rows.pieces.folds.astype(np.intp)
    counts = np.bincount(folds * classes + rows.classes.take(rows.pieces.rows), minlength=FOLDS * classes)
    return counts.reshape(FOLDS, classes), np.bincount(folds, rows.pieces.weights, FOLDS).astype(np.float64)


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
    from liftkit.models.glm.first_order import gradient_ascent

    point = gradient_ascent(problem.design, objective, start, _ROUGH).point
    return point, point
