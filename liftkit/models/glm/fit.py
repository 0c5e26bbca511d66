"""`logistic`, `multinomial` and `ordinal`: the public functions, their learners, and the notes about a fit."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from liftkit.columns.names import Names
from liftkit.columns.outcomes import Classes, binary_outcome, class_outcome, find_classes
from liftkit.columns.value_counts import ValueCounts
from liftkit.engine.parallel import single_threaded_blas
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.models.base import Summary
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.fit_encoder import fit_encoder
from liftkit.models.features.terms import Term
from liftkit.models.glm import penalty_cv
from liftkit.models.glm.base import Refit
from liftkit.models.glm.design_matrix import Levels, matrix_of
from liftkit.models.glm.families import Binomial, Family, Multinomial, Ordinal, TwoArms
from liftkit.models.glm.inference import Inference
from liftkit.models.glm.problem import FitOptions, Problem, Strength
from liftkit.models.glm.reference_share import with_reference_share
from liftkit.models.glm.results import LogisticModel, MultinomialModel, OrdinalModel
from liftkit.models.glm.solve import Fit, blas_for, solve
from liftkit.models.learner import Fitted
from liftkit.models.read_training import FeatureOptions, read_and_fit
from liftkit.models.training_data import TrainingParts, base_rate_shift
from liftkit.notes import note
from liftkit.phrases import listed
from liftkit.validation import check_base_rate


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
    learner = LogisticLearner(l1, l2, firth, solver, seed, level, positive, base_rate)
    return read_and_fit(learner, data, outcome, FeatureOptions(features, exclude, categorical, weight, missing))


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
    learner = MultinomialLearner(l1, l2, False, solver, seed, level, reference)
    return read_and_fit(learner, data, outcome, FeatureOptions(features, exclude, categorical, weight, missing))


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
    learner = OrdinalLearner(l1, l2, False, solver, seed, level, order)
    return read_and_fit(learner, data, outcome, FeatureOptions(features, exclude, categorical, weight, missing))


@dataclass(frozen=True)
class LogisticLearner(FitOptions):
    positive: object = None
    base_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_base_rate(self.base_rate)

    def read_classes(self, outcome: ValueCounts) -> Classes:
        return binary_outcome(outcome, self.positive).as_classes()

    def fit(self, training: TrainingParts) -> LogisticModel:
        return fit_glm(LogisticModel, Binomial(), training, self, training.metadata.event_meaning(), self.base_rate)


@dataclass(frozen=True)
class MultinomialLearner(FitOptions):
    reference: object = None

    def read_classes(self, outcome: ValueCounts) -> Classes:
        """The reference class comes first."""
        classes, name = class_outcome(outcome), outcome.values.name
        first = 0 if self.reference is None else find_classes([self.reference], classes.names)[0]
        if first is None:
            fault = f" is not a class of {name!r}, which holds {listed(classes.names)}."
            raise DataError(Option("reference", self.reference), fault, columns=[name])
        order = sorted(range(len(classes.names)), key=lambda place: place != first)
        codes = np.argsort(order).astype(np.uint8).take(classes.codes)
        return replace(classes, codes=codes, names=[classes.names[place] for place in order])

    def fit(self, training: TrainingParts) -> MultinomialModel:
        names = training.metadata.classes.names
        meaning = f"Estimates are the log odds of each class of {training.metadata.outcome!r} against {names[0]!r}."
        return fit_glm(MultinomialModel, Multinomial(len(names)), training, self, meaning)


@dataclass(frozen=True)
class OrdinalLearner(FitOptions):
    order: Sequence[object] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.order, str | set) or not hasattr(self.order, "__iter__"):
            fault = f" must list the classes from the lowest up, such as ['low', 'high']; got {self.order!r}."
            raise DataError(Option("order"), fault)

    def read_classes(self, outcome: ValueCounts) -> Classes:
        return class_outcome(outcome, list(self.order))

    def fit(self, training: TrainingParts) -> OrdinalModel:
        names = training.metadata.classes.names
        meaning = f"A positive estimate moves {training.metadata.outcome!r} up, from {names[0]!r} toward {names[-1]!r}."
        return fit_glm(OrdinalModel, Ordinal(len(names)), training, self, meaning)


def fit_glm(
    make_model: Callable[..., Fitted],
    family: Family,
    rows: TrainingParts,
    options: FitOptions,
    meaning: str,
    base_rate: float | None = None,
) -> Fitted:
    """Encode the features, solve, and compute the errors. `meaning` is the note that says how to read the model."""
    rows = rows.drop_unusable()
    rows = rows if options.is_penalised else with_reference_share(rows)
    if "cv" in (options.l1, options.l2):
        rows = rows.with_folds(penalty_cv.FOLDS, options.seed)
    rows, weights = rows.rescale_weights()
    training, (encoder, _, encoded, encoding_notes) = rows.metadata, fit_encoder(rows)
    with single_threaded_blas():
        problem = Problem(matrix_of(encoder, encoded, family.classes), family, options)
    shift, shift_notes = base_rate_shift(base_rate, problem.class_totals)
    with blas_for(problem):
        l1, l2 = options.l1, options.l2
        if isinstance(l1, str) or isinstance(l2, str):
            l1, l2 = penalty_cv.choose_strengths(problem)
        fit = solve(problem, l1, l2)
        inference = Inference(problem, fit, shift, are_sampling=weights.are_sampling)
        estimates = inference.estimates(options.level)
    notes = training.model_notes(meaning, *encoding_notes, *shift_notes, *_fit_notes(problem, fit, encoder))
    return make_model(
        training.outcome,
        training.classes.names,
        encoder,
        _summary(problem, fit, int(inference.is_estimated.sum()), float(l1), float(l2), weights.design_effect),
        notes + inference.notes,
        inference.coefficients,
        inference.increments,
        estimates,
        inference.uncertainty(),
        options.level,
        Refit(training.weight, training.missing, bool(options.firth)),
    ).with_importance(encoded)


def _summary(problem: Problem, fit: Fit, parameters: int, l1: float, l2: float, scale: float) -> Summary:
    """The figures of the fit. Multiplying by `scale` undoes the rescaling of sampling weights."""
    totals, n = problem.class_totals * scale, problem.design.total_weight * scale
    log_likelihood = fit.log_likelihood * scale
    events = float(totals[1]) if isinstance(problem.family, Binomial) else None
    if not problem.design.is_weighted:
        n, events = int(n), events and int(events)
    peers = (
        totals.reshape(2, 2) if isinstance(problem.family, TwoArms) else totals[None]
    )  # the null model knows each row's arm
    null_log_likelihood = float((peers * np.log(peers / peers.sum(axis=1, keepdims=True))).sum())
    is_shrunk = l1 or l2 or problem.wide  # if so, counting the parameters overstates them
    return Summary(
        n=n,
        events=events,
        log_likelihood=log_likelihood,
        aic=None if is_shrunk else 2 * parameters - 2 * log_likelihood,
        bic=None if is_shrunk else math.log(n) * parameters - 2 * log_likelihood,
        pseudo_r2=1 - log_likelihood / null_log_likelihood,
        iterations=int(fit.iterations),
        solver=problem.solver,
        l1=l1,
        l2=l2,
    )


def _fit_notes(problem: Problem, fit: Fit, encoder: Encoder) -> list[str]:
    notes, options = list[str](), problem.options
    is_estimated = problem.is_estimated[problem.design.coefficient_columns[1:]]
    if aliased := [encoder.coefficient_names[place] for place in np.flatnonzero(~is_estimated)]:
        text = f"Aliased (constant, or determined by earlier terms), so not estimated: {listed(aliased, 20)}."
        terms = [term for term, own in zip(encoder.terms, encoder.by_term(is_estimated), strict=True) if not own.all()]
        notes.append(note("aliased", text, columns=_columns_of(terms)))
    constant = problem.constant_in_an_arm() if fit.separating else []
    causes = defaultdict(list)
    for block in fit.separating:
        cause = "it does not vary in one arm" if block in constant else "it predicts some rows perfectly"
        if isinstance(block, Levels) and block in problem.one_sided:
            levels = encoder.cell_names(block.term, block.cells[problem.one_sided[block]])
            cause = f"{problem.family.one_sided_fault} at {listed(levels)}"
        causes[cause].append(block.term)
    for cause, terms in causes.items():
        remedy = "A weak prior keeps its effects finite; their intervals and p-values are approximate."
        for group in [[term] for term in terms] if len(set(map(encoder.term_name, terms))) < 4 else [terms]:
            names = listed(dict.fromkeys(map(encoder.term_name, group)), 20)
            notes.append(note("separation", f"Separation in {names}: {cause}. {remedy}", columns=_columns_of(group)))
    for wide, deviation in problem.wide.items():
        text = (
            f"{wide.term.feature!r} has {len(wide.cells):,} levels. Each is shrunk toward their average, the more so "
            f"the fewer rows it has (a normal prior with a standard deviation of {deviation:.2g} in log odds)."
        )
        notes.append(note("levels_shrunk", text, columns=wide.term.columns))
    if options.is_penalised:
        is_tuned = "cv" in (options.l1, options.l2)
        how = f", with its strength chosen by {penalty_cv.FOLDS}-fold cross-validation" if is_tuned else ""
        text = f"The fit is penalised{how}. Estimates are shrunk on purpose, and have no errors or p-values."
        notes.append(note("penalised", text))
    elif fit.optimum is None:
        notes.append(note("no_standard_errors", "The model is too wide for standard errors."))
    if options.firth:
        notes.append(note("firth", "Firth's penalty is on: intervals and p-values come from the profile likelihood."))
    return list(dict.fromkeys(notes))


def _columns_of(terms: list[Term]) -> list[str]:
    return [name for term in terms for name in term.columns]
