"""`svm`: a support-vector machine on standardised terms. scikit-learn solves the exact one."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from liftkit.columns.names import Names
from liftkit.engine import progress
from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import InMemory
from liftkit.errors import DataError, needs_extra
from liftkit.io.source import Data
from liftkit.models.base import Summary
from liftkit.models.features.encoder import Standardiser, some_rows
from liftkit.models.features.linear_predictor import Coefficients
from liftkit.models.features.standardise import standardised_terms
from liftkit.models.learner import BinaryLearner
from liftkit.models.read_training import FeatureOptions, read_training
from liftkit.models.svm.results import KERNELS, Kernel, Support, SvmModel
from liftkit.models.training_data import TrainingData, TrainingParts, base_rate_shift
from liftkit.notes import note
from liftkit.stats.folds import stratified_order
from liftkit.stats.logit import logistic_lines, logit
from liftkit.stats.optimize.newton import Derivatives, maximise
from liftkit.validation import check_amount, check_choice

_FOLDS = 5
_EXACT_ROWS = 10_000
_EXACT_WORK = 5e9  # rows squared times terms
_EXACT_STEPS = 2e9  # iterations times rows
_MOST_STEPS = 5_000_000
_ROUGH, _FINE = 1e-3, 1e-6  # tolerances of the exact solver
_LANDMARKS = 500
_MATRIX_CELLS = 2.5e7  # the most that the approximate solver is given


def svm(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    kernel: str = "linear",
    c: float = 1.0,
    gamma: float | None = None,
    degree: int = 3,
    exclude: Names = (),
    categorical: Names = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    base_rate: float | None = None,
    seed: int = 0,
) -> SvmModel:
    """Which side of a boundary is a row on? `kernel` is "linear", "poly" or "rbf"; `gamma` defaults to 1 / terms.

    `decision` gives the distance from the boundary, and `predict` a probability calibrated out of fold. On many rows
    the fit is approximate, and the notes say so. The other arguments are those of `logistic`. Needs scikit-learn.

        lk.svm(customers, "responded", ["age", "average_spend"], kernel="rbf").decision(prospects)
    """
    learner = SvmLearner(kernel, c, gamma, degree, positive=positive, base_rate=base_rate, seed=seed)
    options = FeatureOptions(features, exclude, categorical, weight, missing)
    return learner.fit(read_training(data, outcome, learner.read_classes, options))


@dataclass(frozen=True)
class SvmLearner(BinaryLearner):
    kernel: str = "linear"
    c: float = 1.0
    gamma: float | None = None
    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel != "polynomial":  # another name for "poly"
            check_choice("kernel", self.kernel, KERNELS)
        check_amount("c", self.c, "the cost of a row on the wrong side", positive=True)
        check_amount("gamma", 1 if self.gamma is None else self.gamma, "the kernel's sharpness", positive=True)
        check_choice("degree", self.degree, tuple(range(2, 7)))
        with needs_extra("sklearn", "An SVM"):
            import sklearn.svm  # noqa: F401

    def fit(self, training: TrainingParts) -> SvmModel:
        return _fit(training.drop_unusable().in_memory(), self)


def _fit(training: TrainingData, options: SvmLearner) -> SvmModel:
    encoder, encode, deviations, notes = standardised_terms(TrainingParts.of(training))
    name, c, seed = "poly" if options.kernel == "polynomial" else options.kernel, float(options.c), options.seed
    kernel = Kernel(name, float(options.gamma or 1 / np.count_nonzero(deviations)), int(options.degree))

    width = len(deviations) if name == "linear" else max(len(deviations), _LANDMARKS)
    rows, weights = _sample(training, int(_MATRIX_CELLS // width), seed)
    if len(rows) < training.size:
        notes.append(note("sampled", f"The SVM is fitted on a random {len(rows):,} of the {training.size:,} rows."))
    folds = replace(training.take(rows), weights=weights).make_folds(_FOLDS, seed)
    if folds.fewest_folds(training.classes.codes[rows])[1] < 2:
        raise DataError("An SVM needs at least two rows of each class.", columns=[training.outcome])
    encoded = encode(training)
    matrix = Standardiser(encoder, deviations).matrix(some_rows(encoded.columns, rows), len(rows))
    held = np.zeros((_FOLDS, len(rows)))
    held[folds.folds, folds.rows] = folds.weights
    machine = _SvmProblem(matrix, training.classes.codes[rows] == 1, weights, held[held.any(axis=1)], kernel, c)
    progress.begin("Fitting")
    try:
        found = machine.exact()
    except _NoExactFit as reason:
        found = machine.approximate()
        through = "" if name == "linear" else f", and approximates the kernel by {len(found.weights)} rows (Nyström)"
        text = f"An exact SVM would {reason} here. This one uses the squared hinge loss{through}."
        notes.append(note("approximate_svm", text))
    is_held = machine.held > 0
    events = np.broadcast_to(machine.events, is_held.shape)[is_held]
    intercept, slope = _calibration(found.held_out[is_held], events, machine.held[is_held], notes)

    solution: Coefficients | Support = Support(deviations, found.vectors, found.weights, found.intercept)
    if name == "linear":
        slopes = found.weights @ found.vectors / np.where(deviations > 0, deviations, np.inf)
        solution = Coefficients(np.array([found.intercept]), slopes[None])
    shift, shift_notes = base_rate_shift(options.base_rate, totals := training.class_totals())
    notes = training.model_notes(training.event_meaning(), *notes, *shift_notes)
    summary = Summary(float(totals.sum()), float(totals[1]))
    return SvmModel(
        training.outcome, training.classes.names, encoder, summary, notes, kernel, c, solution, intercept + shift, slope
    ).with_importance(InMemory(encoded))


def _sample(training: TrainingData, most: int, seed: int) -> tuple[Ints, Floats]:
    """Choose at most `most` rows, and their weights. They come by class, in random order within each.

    If some rows must be left out, the commoner class loses more.
    """
    classes = training.classes.codes
    by_class = np.split(stratified_order(training.hashes(seed), classes), [np.count_nonzero(classes == 0)])
    room = max(most // 2, most - min(map(len, by_class)))
    rows = np.concatenate([each[:room] for each in by_class])
    weights = np.ones(len(rows)) if training.weights is None else training.weights[rows]
    return rows, weights * (training.class_totals() / np.bincount(classes[rows], weights))[classes[rows]]


class _NoExactFit(Exception):
    """The exact fit is not used. The argument completes the sentence "An exact SVM would ..."."""


@dataclass(frozen=True)
class _Solution:
    vectors: Floats
    weights: Floats
    intercept: float
    held_out: Floats  # by fold and row: the decision of the model fitted without that fold


@dataclass(frozen=True)
class _SvmProblem:
    matrix: Floats
    events: Flags
    weights: Floats
    held: Floats  # by fold and row: the weight held out
    kernel: Kernel
    c: float

    def _weights_without(self, fold: int | None) -> Floats:
        return self.weights if fold is None else np.delete(self.held, fold, axis=0).sum(axis=0)

    def exact(self) -> _Solution:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVC

        rows, kernel = len(self.events), self.kernel
        if rows > _EXACT_ROWS or rows * self.matrix.size > _EXACT_WORK:
            raise _NoExactFit("take too long")
        held_out = np.zeros(self.held.shape)

        def fit_without(fold: int | None, tolerance: float = _ROUGH) -> SVC:
            machine = SVC(C=self.c, kernel=kernel.name, gamma=kernel.gamma, degree=kernel.degree, coef0=1)
            machine.set_params(tol=tolerance, max_iter=int(min(_EXACT_STEPS // rows, _MOST_STEPS)))
            is_left = (weights := self._weights_without(fold)) > 0
            machine.fit(self.matrix[is_left], self.events[is_left], weights[is_left])
            if fold is not None:
                held_out[fold, self.held[fold] > 0] = machine.decision_function(self.matrix[self.held[fold] > 0])
            return machine

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rough = fit_without(None)
            if rough.fit_status_:
                raise _NoExactFit("take too long")
            # Where events are in the minority everywhere, the best line under the hinge loss is no line at all.
            if kernel.name == "linear" and np.std(self.matrix @ rough.coef_[0]) < 10 * _ROUGH:
                raise _NoExactFit("give every row the same decision")
            folds = [None, *range(len(self.held))]
            fine = run_all(lambda fold: fit_without(fold, _FINE if fold is None else _ROUGH), folds)[0]
        whole = rough if fine.fit_status_ else fine
        return _Solution(whole.support_vectors_, whole.dual_coef_[0], float(whole.intercept_[0]), held_out)

    def approximate(self) -> _Solution:
        """Fit a linear SVM to the terms, or to a Nyström approximation of the kernel from a few landmark rows."""
        vectors, whitening, features = np.eye(self.matrix.shape[1]), np.eye(self.matrix.shape[1]), self.matrix
        if self.kernel.name != "linear":
            vectors = self.matrix[:: -(-len(self.matrix) // _LANDMARKS)]
            strengths, axes = np.linalg.eigh(self.kernel.between(vectors, vectors))
            is_kept = strengths > 1e-10 * strengths.max()
            whitening = axes[:, is_kept] / np.sqrt(strengths[is_kept])
            features = self.kernel.between(self.matrix, vectors) @ whitening
        rows = np.column_stack([np.ones(len(features)), features]) * np.where(self.events, 1, -1)[:, None]
        whole = _squared_hinge(rows, self.c * self.weights, np.zeros(rows.shape[1]))
        costs = (self.c * self._weights_without(fold) for fold in range(len(self.held)))
        trained = np.array([_squared_hinge(rows, each, whole) for each in costs])
        held_out = trained[:, :1] + trained[:, 1:] @ features.T
        return _Solution(vectors, whitening @ whole[1:], float(whole[0]), held_out)


def _squared_hinge(rows: Floats, costs: Floats, start: Floats) -> Floats:
    """Minimise |w|^2 / 2 + sum(cost * max(0, 1 - row @ w)^2). The intercept comes first and has almost no penalty."""
    ridge, unit = np.append(1e-6, np.ones(len(start) - 1)), float(costs.mean())

    def expand(point: Floats) -> Derivatives:
        shortfalls = 1 - rows @ point
        is_active = (shortfalls > 0) & (costs > 0)
        roots = np.sqrt(2 * costs[is_active] / unit)
        active, shortfalls, pull = rows[is_active], shortfalls[is_active] * roots, ridge * point / unit
        active *= roots[:, None]
        value = -float(shortfalls @ shortfalls + point @ pull) / 2
        return Derivatives(value, shortfalls @ active - pull, active.T @ active + np.diag(ridge / unit))

    return maximise(expand, start, tolerance=1e-3).point


def _calibration(decisions: Floats, events: Flags, weights: Floats, notes: list[str]) -> tuple[float, float]:
    """Platt scaling: a logistic fit to held-out decisions. The targets lie just inside 0 and 1, so it stays finite."""
    others_seen, events_seen = np.maximum(np.bincount(events), np.bincount(events, weights))
    targets = np.where(events, (events_seen + 1) / (events_seen + 2), 1 / (others_seen + 2))
    intercept, slope = logistic_lines(decisions, targets, weights, np.array([0, len(events)]), True)[0]
    if not slope > 0:
        text = "The SVM finds no boundary that holds out of fold, so every row gets the overall rate."
        notes.append(note("no_boundary", text))
        return logit(float(np.average(events, weights=weights))), 0.0
    return float(intercept), float(slope)
