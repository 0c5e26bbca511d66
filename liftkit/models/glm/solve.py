"""The fit of a problem, with a weak prior on whatever turns out to separate the classes."""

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
from liftkit.models.glm import separation
from liftkit.models.glm.design_blocks import Levels, Number
from liftkit.models.glm.design_matrix import BatchParts, DesignBatch
from liftkit.models.glm.firth import firth_objective
from liftkit.models.glm.likelihood import Likelihood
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

_THREADED_BLAS_FROM = 1000  # coefficients, from which solving outweighs the passes over the rows

_CHEAP_HESSIAN = 500  # coefficients

_SAMPLE_TOLERANCE = 1.0
_SAMPLE_PRIOR = 0.25  # keeps levels that the sample lacks or separates near zero
_NEAR_TOP = 0.05  # a gain in log-likelihood this small, for a large step, is separation


@dataclass(frozen=True)
class Fit:
    objective: Objective
    point: Floats
    log_likelihood: float
    iterations: int
    top: Optimum | None  # where there is a Hessian of every parameter
    separating: list[Number | Levels]


def blas_for(problem: Problem) -> AbstractContextManager[None]:
    is_threaded = problem.solver == "newton" and problem.size >= _THREADED_BLAS_FROM
    return nullcontext() if is_threaded else single_threaded_blas()


def solve(problem: Problem, l1: float = 0, l2: float = 0) -> Fit:
    if problem.options.firth:
        return _firth(problem)
    separating: list[Number | Levels] = []
    if not (l1 or l2):
        separating += [*(each for each in problem.one_sided if each not in problem.wide), *problem.flat_in_an_arm()]
    if problem.solver == "newton":
        return _with_priors(problem, l1, l2, separating, _newton)
    # Which features get the blame depends on the way a solver runs off, so where it is cheap Newton's method decides.
    is_settled = bool(l1 or l2)
    if not is_settled and problem.size <= _CHEAP_HESSIAN:
        is_settled, separating = True, _with_priors(problem, l1, l2, separating, _newton).separating
    return _with_priors(problem, l1, l2, separating, partial(_without_hessian, is_bounded=is_settled))


def _with_priors(
    problem: Problem, l1: float, l2: float, separating: list[Number | Levels], run: Callable[[Problem, Objective], Fit]
) -> Fit:
    design = problem.design
    while True:
        deviations = {**dict.fromkeys(separating, separation.WEAK_PRIOR)}
        deviations.update(problem.wide.items())
        objective = problem.objective(separation.priors(design, deviations) + problem.elastic_net(l1, l2))
        try:
            return replace(run(problem, objective), separating=separating)
        except Unbounded as unbounded:
            direction = objective.likelihood.parameters.coefficients(unbounded.direction)[0]
            culprits = separation.at_fault(design, direction, [each for each in design.slots if each not in deviations])
            if not culprits:
                raise not_converged() from None
            separating = separating + culprits


def _newton(problem: Problem, objective: Objective) -> Fit:
    start = _warm_start(problem, objective)
    top = maximise(objective.expansion, start, is_large=objective.likelihood.is_large, l1=objective.l1)
    return Fit(objective, top.point, objective.log_likelihood(top.anchor, top.expansion.value), top.iterations, top, [])


def _firth(problem: Problem) -> Fit:
    objective = problem.objective(problem.elastic_net(0, 0))
    top = newton_with_bfgs_fallback(firth_objective(objective), _warm_start(problem, objective))
    return Fit(objective, top.point, objective.likelihood.slope(top.point).value, top.iterations, top, [])


def _warm_start(problem: Problem, objective: Objective) -> Floats:
    """A rough fit on the sample, after which a few passes over all rows suffice."""
    flat = problem.flat_point(objective.likelihood.parameters)
    if problem.sample is not None:
        return _rough_top(objective, problem.sample, 1 / SAMPLE_EVERY, flat)
    return _from_parts(problem, objective, flat) if problem.batches.pass_rows and not objective.l1.any() else flat


def _rough_top(objective: Objective, batches: BatchParts, share: float, flat: Floats) -> Floats:
    some = Objective(Likelihood(batches, objective.likelihood.parameters), objective.penalty * share, objective.unit)
    try:
        return maximise(_near(flat, some.expansion), flat, l1=some.l1, tolerance=_SAMPLE_TOLERANCE).point
    except DataError:  # only the fit on all rows can say that there is no fit
        return flat


def _from_parts(problem: Problem, objective: Objective, flat: Floats) -> Floats:
    """Where a pass is dear: each part's quadratic about its own rough top, and then the top of their sum."""
    parameters, size = objective.likelihood.parameters, problem.design.size

    def quadratic(batches: Sequence[DesignBatch]) -> Derivatives:
        held = list(batches)
        top = _rough_top(objective, InMemory(held[:1]), sum(len(each.classes) for each in held[:1]) / size, flat)
        share = sum(len(each.classes) for each in held) / size
        here = Objective(Likelihood(InMemory(held), parameters), objective.penalty * share, objective.unit).expansion(
            top
        )
        return Derivatives(0.0, here.gradient + here.information @ (top - flat), here.information)

    total = problem.batches.reduce(quadratic)
    step = newton_step(replace(total, information=total.information + _SAMPLE_PRIOR * np.eye(len(flat))))
    return flat if step is None or (flat + step < parameters.floors).any() else flat + step


def _near(centre: Floats, expand: Callable[[Floats], Derivatives]) -> Callable[[Floats], Derivatives]:
    def with_prior(point: Floats) -> Derivatives:
        pull = _SAMPLE_PRIOR * (point - centre)
        return expand(point) + Derivatives(
            -float((point - centre) @ pull) / 2, -pull, _SAMPLE_PRIOR * np.eye(len(point))
        )

    return with_prior


def _without_hessian(problem: Problem, objective: Objective, is_bounded: bool) -> Fit:
    from liftkit.models.glm import first_order  # scipy loads only for these

    design, parameters = problem.design, objective.likelihood.parameters
    start = problem.flat_point(parameters)
    if problem.solver == "sgd":
        found = first_order.stochastic_ascent(design, objective, start, problem.options.seed)
    else:
        found = first_order.gradient_ascent(design, objective, start)

    top, narrow = None, parameters.within(design.narrow_count)
    if not problem.options.is_penalised:
        # These solvers slow down under separation as they do at a top. One Hessian tells the two apart.
        width = design.slot_count if len(parameters) <= MAX_HESSIAN // 2 else design.narrow_count
        here = objective.expansion(found.point, width)
        places = narrow if width < design.slot_count else np.arange(len(parameters))
        step = np.zeros(len(parameters))
        full_step = newton_step(here)
        step[places] = (found.point - start)[places] if full_step is None else full_step
        is_flat = full_step is None or full_step @ here.gradient < _NEAR_TOP
        if is_flat and not is_bounded and objective.likelihood.is_large(step):
            raise Unbounded(step)
        if width == design.slot_count and full_step is not None:
            top = Optimum(found.point, found.point, here, found.iterations)
    if not found.has_converged:
        raise not_converged("" if problem.options.solver == "auto" else "Try solver='auto'. ")
    return Fit(objective, found.point, objective.likelihood.slope(found.point).value, found.iterations, top, [])
