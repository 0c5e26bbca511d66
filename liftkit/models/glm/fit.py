"""`logistic`, `multinomial` and `ordinal`: from a table to a fitted model."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from liftkit.columns.names import Names
from liftkit.columns.outcomes import Classes, binary_outcome, class_outcome, find_classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.engine.parallel import single_threaded_blas
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.models.base import Summary
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.fit_encoder import learn_encoder
from liftkit.models.glm import penalty_cv
from liftkit.models.glm.anova import Refit
from liftkit.models.glm.design_blocks import Levels, matrix_of
from liftkit.models.glm.families import Binomial, Family, Multinomial, Ordinal, TwoArms
from liftkit.models.glm.inference import Results
from liftkit.models.glm.problem import FitOptions, Problem, Strength
from liftkit.models.glm.results import LogisticModel, MultinomialModel, OrdinalModel, Regression
from liftkit.models.glm.solve import Fit, blas_for, solve
from liftkit.models.read_training import read_training
from liftkit.models.training_data import Training, TrainingParts, shift_to
from liftkit.models.uplift import UpliftModel
from liftkit.phrases import listed
from liftkit.validation import check_base_rate, check_level

Fitted = TypeVar("Fitted", bound=Regression)


@spill_scope()
def logistic(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    exclude: Names = (),
    categorical: Names = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    l1: Strength = 0,
    l2: Strength = 0,
    firth: bool = False,
    base_rate: float | None = None,
    solver: str = "auto",
    level: float = 0.95,
    seed: int = 0,
) -> LogisticModel:
    """Who is likely to respond? By default the unpenalised maximum-likelihood fit, equal to R's `glm`.

    `features=None` takes every other column except identifiers and `exclude`; a feature may also be `"spline(age)"`
    or `"month:channel"`. Text is a category, and so is any column in `categorical`. With `missing="keep"` a null gets
    a term of its own; `"drop"` leaves its row out. `l1` (lasso) and `l2` (ridge) are strengths or `"cv"`. If events
    were oversampled, `base_rate` is the population's true rate. Read the model's `notes`.

        model = lk.logistic("customers.csv", "responded", ["spline(age)", "region"])
        model.terms
        model.predict(prospects)
    """
    options = FitOptions(l1, l2, firth, solver, seed)
    check_base_rate(base_rate)
    check_level(level)
    training = read_training(
        data, outcome, features, lambda column: binary_outcome(column, positive).as_classes(),
        exclude=exclude, categorical=categorical, weight=weight, missing=missing, may_stream=True,
    )  # fmt: skip
    return _regress(LogisticModel, Binomial(), training, options, level, training.outline.event_note(), base_rate)


@spill_scope()
def multinomial(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    reference: object = None,
    exclude: Names = (),
    categorical: Names = (),
    weight: str | None = None,
    missing: str = "keep",
    l1: Strength = 0,
    l2: Strength = 0,
    solver: str = "auto",
    level: float = 0.95,
    seed: int = 0,
) -> MultinomialModel:
    """Which of several classes is likely? Each class's log odds against `reference`, by default the first.

    The other arguments are those of `logistic`. `terms` adds `class`, and `predict` gives a column a class.

        lk.multinomial(customers, "channel", ["age", "region"], reference="store")
    """
    options = FitOptions(l1, l2, False, solver, seed)
    check_level(level)
    training = read_training(
        data, outcome, features, lambda column: _reference_first(column, reference),
        exclude=exclude, categorical=categorical, weight=weight, missing=missing, may_stream=True,
    )  # fmt: skip
    names = training.outline.classes.names
    note = f"Estimates are the log odds of each class of {training.outline.outcome!r} against {names[0]!r}."
    return _regress(MultinomialModel, Multinomial(len(names)), training, options, level, note)


@spill_scope()
def ordinal(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    order: Sequence[object],
    exclude: Names = (),
    categorical: Names = (),
    weight: str | None = None,
    missing: str = "keep",
    l1: Strength = 0,
    l2: Strength = 0,
    solver: str = "auto",
    level: float = 0.95,
    seed: int = 0,
) -> OrdinalModel:
    """How high up a scale is a row likely to be? Proportional odds: logit P(Y <= j) = cut_j - x'b.

    `order` lists every class from the lowest up. The other arguments are those of `logistic`. `terms` starts with the
    cuts, named like `low|medium`, and `predict` gives a column a class.

        lk.ordinal(survey, "rating", ["age", "region"], order=["low", "medium", "high"])
    """
    options = FitOptions(l1, l2, False, solver, seed)
    check_level(level)
    if isinstance(order, str | set) or not hasattr(order, "__iter__"):
        raise DataError(f"order must list the classes from the lowest up, such as ['low', 'high']; got {order!r}.")
    training = read_training(
        data, outcome, features, lambda column: class_outcome(column, list(order)),
        exclude=exclude, categorical=categorical, weight=weight, missing=missing, may_stream=True,
    )  # fmt: skip
    names = training.outline.classes.names
    note = f"A positive estimate moves {training.outline.outcome!r} up, from {names[0]!r} toward {names[-1]!r}."
    return _regress(OrdinalModel, Ordinal(len(names)), training, options, level, note)


def fit_uplift(training: Training, is_interaction: bool, options: FitOptions, level: float, note: str) -> UpliftModel:
    """`training` has the classes of `TwoArms`."""
    kind = partial(UpliftModel, is_interaction=is_interaction)
    return _regress(kind, TwoArms(is_interaction), TrainingParts.of(training), options, level, note)


def _reference_first(column: ValueCounts, reference: object) -> Classes:
    classes = class_outcome(column)
    first = 0 if reference is None else find_classes([reference], classes.names)[0]
    if first is None:
        raise DataError(
            f"reference={reference!r} is not a class of {column.values.name!r}, which holds {listed(classes.names)}."
        )
    order = sorted(range(len(classes.names)), key=lambda place: place != first)
    codes = np.argsort(order).astype(np.uint8).take(classes.codes)
    return replace(classes, codes=codes, names=[classes.names[place] for place in order])


def _regress(
    kind: Callable[..., Fitted],
    family: Family,
    rows: TrainingParts,
    options: FitOptions,
    level: float,
    first_note: str,
    base_rate: float | None = None,
) -> Fitted:
    rows = rows.usable()
    if "cv" in (options.l1, options.l2):
        rows = rows.with_folds(penalty_cv.FOLDS, options.seed)
    rows, weights = rows.effective()
    training, (encoder, _, coded, encoding_notes) = rows.outline, learn_encoder(rows)
    with single_threaded_blas():
        problem = Problem(matrix_of(encoder, coded, family.classes), family, options)
    shift, shift_notes = shift_to(base_rate, problem.class_totals)
    with blas_for(problem):
        l1, l2 = options.l1, options.l2
        if isinstance(l1, str) or isinstance(l2, str):
            l1, l2 = penalty_cv.chosen_strengths(problem)
        fit = solve(problem, l1, l2)
        results = Results(problem, fit, shift, are_sampling=weights.are_sampling)
        estimates = results.estimates(level)
    notes = [first_note, *training.notes, *encoding_notes, *shift_notes, *_fit_notes(problem, fit, encoder)]
    return kind(
        training.outcome,
        training.classes.names,
        encoder,
        _summary(problem, fit, int(results.is_estimated.sum()), float(l1), float(l2), weights.design_effect),
        notes + results.notes,
        results.coefficients,
        results.gaps,
        estimates,
        results.uncertainty(),
        level,
        Refit(training.weight, training.missing, bool(options.firth)),
    )


def _summary(problem: Problem, fit: Fit, parameters: int, l1: float, l2: float, scale: float) -> Summary:
    """`scale` takes the fit's weights back to those given."""
    totals, n, log_likelihood = (
        problem.class_totals * scale,
        problem.design.total_weight * scale,
        fit.log_likelihood * scale,
    )
    events = float(totals[1]) if isinstance(problem.family, Binomial) else None
    if not problem.design.is_weighted:
        n, events = int(n), events and int(events)
    peers = totals.reshape(2, 2) if isinstance(problem.family, TwoArms) else totals[None]  # the arms are given
    flat_log_likelihood = float((peers * np.log(peers / peers.sum(axis=1, keepdims=True))).sum())
    is_shrunk = l1 or l2 or problem.wide  # then the terms are fewer than they look
    return Summary(
        n=n,
        events=events,
        log_likelihood=log_likelihood,
        aic=None if is_shrunk else 2 * parameters - 2 * log_likelihood,
        bic=None if is_shrunk else math.log(n) * parameters - 2 * log_likelihood,
        pseudo_r2=1 - log_likelihood / flat_log_likelihood,
        iterations=int(fit.iterations),
        solver=problem.solver,
        l1=l1,
        l2=l2,
    )


def _fit_notes(problem: Problem, fit: Fit, encoder: Encoder) -> list[str]:
    notes, options = [], problem.options
    is_estimated = problem.is_estimated[problem.design.term_slots[1:]]
    if aliased := [encoder.terms[place] for place in np.flatnonzero(~is_estimated)]:
        notes.append(f"Aliased (constant, or determined by earlier terms), so not estimated: {listed(aliased, 20)}.")
    flat = problem.flat_in_an_arm() if fit.separating else []
    causes = defaultdict(list)
    for block in fit.separating:
        part, cause = block.part, "it does not vary in one arm" if block in flat else "it predicts some rows perfectly"
        if isinstance(block, Levels) and block in problem.one_sided:
            faults = {Multinomial: "a class is absent", TwoArms: "an arm has one outcome only, or no row,"}
            fault = faults.get(type(problem.family), "every row has the same outcome")
            cause = f"{fault} at {listed(encoder.cell_names(part, block.cells[problem.one_sided[block]]))}"
        causes[cause].append(encoder.part_name(part))
    for cause, names in causes.items():
        notes += [
            f"Separation in {each}: {cause}. A weak prior keeps its effects finite; their intervals and p-values are "
            "approximate."
            for each in (map(repr, names) if len(set(names)) < 4 else [listed(dict.fromkeys(names), 20)])
        ]
    notes += [
        f"{levels.part.feature!r} has {len(levels.cells):,} levels. Each is shrunk toward their average, the more so "
        f"the fewer rows it has (a normal prior with a standard deviation of {deviation:.2g} in log odds)."
        for levels, deviation in problem.wide.items()
    ]
    if options.is_penalised:
        is_tuned = "cv" in (options.l1, options.l2)
        how = f", with its strength chosen by {penalty_cv.FOLDS}-fold cross-validation" if is_tuned else ""
        notes.append(f"The fit is penalised{how}. Estimates are shrunk on purpose, and have no errors or p-values.")
    elif fit.top is None:
        notes.append("The model is too wide for standard errors.")
    if options.firth:
        notes.append("Firth's penalty is on: intervals and p-values come from the profile likelihood.")
    return list(dict.fromkeys(notes))
