"""Solving a regression: the warm start, the call to a solver, and a weak prior on any feature that separates."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.engine.parallel import single_threaded_blas
from liftkit.engine.partitions import InMemory
from liftkit.errors import DataError
from liftkit.limits import MAX_HESSIAN
from liftkit.messages import Option
from liftkit.models.glm import separation
from liftkit.models.glm.design_matrix import BatchParts, DesignBatch, Levels, Number
from liftkit.models.glm.firth import firth_objective
from liftkit.models.glm.penalties import Objective
from liftkit.models.glm.problem import SAMPLE_EVERY, Problem
from liftkit.stats.optimize.newton import (
    Derivatives,
    Optimum,
    Unbounded,
    maximise,
    newton_step,
    newton_with_bfgs_fallback,
    not_converged,
)

_THREADED_BLAS_FROM = 1000  # from this many coefficients, solving costs more than the passes over the rows

_CHEAP_HESSIAN = 500  # coefficients

_SAMPLE_TOLERANCE = 1.0
_SAMPLE_PRIOR = 0.25  # holds a level near zero if the sample lacks it, or if it separates the sample
_NEAR_OPTIMUM = 0.05  # a large step that gains less log-likelihood than this shows separation


@dataclass(frozen=True)
class Fit:
    objective: Objective
    point: Floats
    log_likelihood: float
    iterations: int
    optimum: Optimum | None  # None unless there is a Hessian of every parameter
    separating: list[Number | Levels]


def blas_for(problem: Problem) -> AbstractContextManager[None]:
    is_threaded = problem.solver == "newton" and problem.size >= _THREADED_BLAS_FROM
    return nullcontext() if is_threaded else single_threaded_blas()


def solve(problem: Problem, l1: float = 0, l2: float = 0) -> Fit:
    if problem.options.firth:
        return _firth(problem)
    separating: list[Number | Levels] = []
    if not (l1 or l2):
        separating += [*(each for each in problem.one_sided if each not in problem.wide), *problem.constant_in_an_arm()]
    if problem.solver == "newton":
        return _with_priors(problem, l1, l2, separating, _newton)
    # Solvers can diverge in different directions, so Newton's method finds the separating features if that is cheap.
    is_bounded = bool(l1 or l2)
    if not is_bounded and problem.size <= _CHEAP_HESSIAN:
        is_bounded, separating = True, _with_priors(problem, l1, l2, separating, _newton).separating
    return _with_priors(problem, l1, l2, separating, partial(_without_hessian, is_bounded=is_bounded))


def _with_priors(
    problem: Problem, l1: float, l2: float, separating: list[Number | Levels], run: Callable[[Problem, Objective], Fit]
) -> Fit:
    design = problem.design
    while True:
        deviations = dict([*((each, separation.WEAK_PRIOR) for each in separating), *problem.wide.items()])
        objective = problem.objective(separation.priors(design, deviations) + problem.elastic_net(l1, l2))
        try:
            return replace(run(problem, objective), separating=separating)
        except Unbounded as unbounded:
            direction = objective.likelihood.parameters.coefficients(unbounded.direction)[0]
            suspects = [each for each in design.columns if each not in deviations]
            culprits = separation.separating_blocks(design, direction, suspects)
            if not culprits:
                raise not_converged() from None
            separating = separating + culprits


def _newton(problem: Problem, objective: Objective) -> Fit:
    start = _warm_start(problem, objective)
    optimum = maximise(objective.derivatives, start, is_large=objective.likelihood.is_large, l1=objective.l1)
    log_likelihood = objective.log_likelihood(optimum.anchor, optimum.derivatives.value)
    return Fit(objective, optimum.point, log_likelihood, optimum.iterations, optimum, [])


def _firth(problem: Problem) -> Fit:
    objective = problem.objective(problem.elastic_net(0, 0))
    optimum = newton_with_bfgs_fallback(firth_objective(objective), _warm_start(problem, objective))
    return Fit(objective, optimum.point, objective.likelihood.value_at(optimum.point), optimum.iterations, optimum, [])


def _warm_start(problem: Problem, objective: Objective) -> Floats:
    """A starting point from a rough fit to the sample, after which a few passes over all rows suffice."""
    null = problem.null_point(objective.likelihood.parameters)
    if problem.sample is not None:
        return _rough_optimum(objective, problem.sample, 1 / SAMPLE_EVERY, null)
    saves_passes = problem.batches.pass_rows and not objective.l1.any()
    return _start_from_partitions(problem, objective, null) if saves_passes else null


def _rough_optimum(objective: Objective, batches: BatchParts, share: float, null: Floats) -> Floats:
    some = objective.on_rows(batches, share)
    try:
        return maximise(_with_prior_at(null, some.derivatives), null, l1=some.l1, tolerance=_SAMPLE_TOLERANCE).point
    except DataError:  # a failure on the sample does not show that all rows have no fit
        return null


def _start_from_partitions(problem: Problem, objective: Objective, null: Floats) -> Floats:
    """A start for when passes are slow: maximise the sum of each partition's quadratic about its own rough optimum."""
    parameters, size = objective.likelihood.parameters, problem.design.size

    def quadratic(batches: Sequence[DesignBatch]) -> Derivatives:
        held = list(batches)
        first_share, share = (sum(len(each.classes) for each in some) / size for some in (held[:1], held))
        optimum = _rough_optimum(objective, InMemory(held[:1]), first_share, null)
        here = objective.on_rows(InMemory(held), share).derivatives(optimum)
        return Derivatives(0.0, here.gradient + here.information @ (optimum - null), here.information)

    total = problem.batches.reduce(quadratic)
    step = newton_step(replace(total, information=total.information + _SAMPLE_PRIOR * np.eye(len(null))))
    return null if step is None or (null + step < parameters.floors).any() else null + step


def _with_prior_at(centre: Floats, expand: Callable[[Floats], Derivatives]) -> Callable[[Floats], Derivatives]:
    def with_prior(point: Floats) -> Derivatives:
        pull = _SAMPLE_PRIOR * (point - centre)
        prior = Derivatives(-float((point - centre) @ pull) / 2, -pull, _SAMPLE_PRIOR * np.eye(len(point)))
        return expand(point) + prior

    return with_prior


def _without_hessian(problem: Problem, objective: Objective, is_bounded: bool) -> Fit:
    from liftkit.models.glm import first_order  # only these solvers need scipy

    design, parameters = problem.design, objective.likelihood.parameters
    start = problem.null_point(parameters)
    if problem.solver == "sgd":
        found = first_order.stochastic_ascent(design, objective, start, problem.options.seed)
    else:
        found = first_order.gradient_ascent(design, objective, start)

    optimum, narrow = None, parameters.within(design.narrow_count)
    if not problem.options.is_penalised:
        # These solvers slow down under separation, as they do near an optimum. One Hessian tells which it is.
        width = design.column_count if len(parameters) <= MAX_HESSIAN // 2 else design.narrow_count
        here = objective.derivatives(found.point, width)
        places = narrow if width < design.column_count else np.arange(len(parameters))
        step = np.zeros(len(parameters))
        full_step = newton_step(here)
        step[places] = (found.point - start)[places] if full_step is None else full_step
        is_flat = full_step is None or full_step @ here.gradient < _NEAR_OPTIMUM
        if is_flat and not is_bounded and objective.likelihood.is_large(step):
            raise Unbounded(step)
        if width == design.column_count and full_step is not None:
            optimum = Optimum(found.point, found.point, here, found.iterations)
    if not found.has_converged:
        raise not_converged("" if problem.options.solver == "auto" else "Try " + Option("solver", "auto") + ". ")
    return Fit(objective, found.point, objective.likelihood.value_at(found.point), found.iterations, optimum, [])
