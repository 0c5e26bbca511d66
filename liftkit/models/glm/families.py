"""The binomial, multinomial, ordinal and two-arm families: class probabilities, log-likelihoods and derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.stats.logit import expit

LEAST_INCREMENT = 1e-12


@dataclass(frozen=True)
class RowDerivatives:
    """A batch's weighted log-likelihood, and each row's derivatives of it."""

    value: float
    residuals: Floats  # one array row for each predictor
    curvature: Callable[[int, int], Floats]  # between two predictors
    increment_gradient: Floats = field(default_factory=lambda: np.zeros(0))
    increment_curvature: Callable[[], tuple[Floats, Floats]] | None = None  # with the predictor; with each other
    increment_residuals: Callable[[], Floats] | None = None  # each row's part of `increment_gradient`

    def outer_products(self) -> "RowDerivatives":
        """Replace each row's curvature by the outer product of its gradient, as a sandwich variance needs."""

        def of_increments() -> tuple[Floats, Floats]:
            assert self.increment_residuals
            by_row = self.increment_residuals()
            return by_row * self.residuals[0], by_row @ by_row.T

        return replace(
            self,
            curvature=lambda first, second: self.residuals[first] * self.residuals[second],
            increment_curvature=self.increment_curvature and of_increments,
        )


def _log_expit(margins: Floats, weights: Floats | None) -> tuple[float, Floats, Floats]:
    """The sum of log expit(margin), and each row's slope and curvature, in a form that cannot overflow or cancel."""
    small = np.exp(-np.abs(margins))
    likely = 1 / (1 + small)
    unlikely = small * likely
    values = np.minimum(margins, 0) - np.log1p(small)
    slopes, curvatures = np.where(margins < 0, likely, unlikely), likely * unlikely
    if weights is not None:
        values, slopes, curvatures = (each * weights for each in (values, slopes, curvatures))
    return float(values.sum()), slopes, curvatures


class _Family:
    """What the families share, unless they override it."""

    one_sided_fault = "every row has the same outcome"

    @property
    def increment_count(self) -> int:
        return 0

    def null_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        """The intercepts and increments of the model with no features, from the weight of each class."""
        return np.log(totals[1:] / totals[0]), np.zeros(0)

    def is_one_sided(self, present: Flags) -> Flags:
        """Which levels have no finite effect, given which classes are present in each."""
        return np.asarray(~present.all(axis=1))


@dataclass(frozen=True)
class Binomial(_Family):
    classes = 2
    predictors = 1

    def probabilities(self, predictors: Floats, increments: Floats) -> Floats:
        return expit(np.vstack([-predictors, predictors]))

    def derivatives(
        self, predictors: Floats, increments: Floats, classes: Ints, weights: Floats | None
    ) -> RowDerivatives:
        signs = classes * 2.0 - 1.0
        value, slopes, curvatures = _log_expit(predictors[0] * signs, weights)
        return RowDerivatives(value, (slopes * signs)[None], lambda *_: curvatures)


@dataclass(frozen=True)
class Multinomial(_Family):
    """Each predictor is the log odds of a class against the first."""

    classes: int
    one_sided_fault = "a class is absent"

    @property
    def predictors(self) -> int:
        return self.classes - 1

    def probabilities(self, predictors: Floats, increments: Floats) -> Floats:
        chances = np.vstack([np.zeros(predictors.shape[1]), predictors])
        chances -= chances.max(axis=0)
        np.exp(chances, out=chances)
        chances *= 1 / chances.sum(axis=0)
        return chances

    def derivatives(
        self, predictors: Floats, increments: Floats, classes: Ints, weights: Floats | None
    ) -> RowDerivatives:
        chances = self.probabilities(predictors, increments)
        rows = len(classes)
        own = classes.astype(np.intp) * rows + np.arange(rows)
        values = np.log(np.maximum(chances.ravel().take(own), 1e-300))
        residuals = np.negative(chances)
        # Summing the other classes' probabilities keeps digits that 1 - p would lose.
        residuals.ravel()[own] = 0
        rest = -residuals.sum(axis=0)
        residuals.ravel()[own] = rest
        weighted = chances
        if weights is not None:
            values, residuals, weighted = values * weights, residuals * weights, chances * weights

        def curvature(first: int, second: int) -> Floats:
            if first != second:
                return np.asarray(-weighted[first + 1] * chances[second + 1])
            return np.asarray(weighted[first + 1] * np.where(classes == first + 1, rest, 1 - chances[first + 1]))

        return RowDerivatives(float(values.sum()), residuals[1:], curvature)


@dataclass(frozen=True)
class Ordinal(_Family):
    """Proportional odds. The first cut is at zero, and each later cut lies one increment above the one before.

    The predictor has an intercept. A row between two cuts has the probability expit(upper - x) expit(x - lower) (1 -
    exp(-increment)), so its log-likelihood has two logistic terms.
    """

    classes: int
    predictors = 1

    @property
    def increment_count(self) -> int:
        return self.classes - 2

    def null_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        cuts = np.log(np.cumsum(totals)[:-1] / np.cumsum(totals[::-1])[-2::-1])
        return -cuts[:1], np.diff(cuts)

    def is_one_sided(self, present: Flags) -> Flags:
        return np.asarray(~(present[:, 1:].any(axis=1) & present[:, :-1].any(axis=1)))

    def probabilities(self, predictors: Floats, increments: Floats) -> Floats:
        cuts = _cuts(increments)[:, None]
        widths = np.concatenate([[1.0], -np.expm1(-increments), [1.0]])[:, None]
        return np.asarray(expit(cuts[1:] - predictors) * expit(predictors - cuts[:-1]) * widths)

    def derivatives(
        self, predictors: Floats, increments: Floats, classes: Ints, weights: Floats | None
    ) -> RowDerivatives:
        increments, classes = np.maximum(increments, LEAST_INCREMENT), classes.astype(np.intp)
        cuts = _cuts(increments)
        upper_value, upper_slopes, upper_curvatures = _log_expit(cuts[1:].take(classes) - predictors[0], weights)
        lower_value, lower_slopes, lower_curvatures = _log_expit(predictors[0] - cuts.take(classes), weights)
        between, width = np.bincount(classes, weights, self.classes)[1:-1], -np.expm1(-increments)

        def by_increment(upper: Floats, lower: Floats) -> Floats:
            """Sum the rows' derivatives for each increment, which moves every cut after it."""
            by_cut = np.bincount(classes, upper, self.classes)[:-1] + np.bincount(classes, lower, self.classes)[1:]
            return np.cumsum(by_cut[::-1])[-2::-1] if self.increment_count else np.zeros(0)

        def increment_curvature() -> tuple[Floats, Floats]:
            increment = np.arange(self.increment_count)[:, None]
            among = by_increment(upper_curvatures, lower_curvatures)[np.maximum(increment, increment.T)]
            by_row = -(upper_curvatures * (classes > increment) + lower_curvatures * (classes > increment + 1))
            return by_row, among + np.diag(between * np.exp(-increments) / width**2)

        def increment_residuals() -> Floats:
            increment = np.arange(self.increment_count)[:, None]
            pulls = (np.exp(-increments) / width)[:, None]
            own = (classes == increment + 1) * pulls * (1 if weights is None else weights)
            return np.asarray(upper_slopes * (classes > increment) - lower_slopes * (classes > increment + 1) + own)

        return RowDerivatives(
            upper_value + lower_value + float(between @ np.log(width)),
            (lower_slopes - upper_slopes)[None],
            lambda *_: upper_curvatures + lower_curvatures,
            by_increment(upper_slopes, -lower_slopes) + between * np.exp(-increments) / width,
            increment_curvature if self.increment_count else None,
            increment_residuals,
        )


def _cuts(increments: Floats) -> Floats:
    return np.concatenate([[-np.inf, 0.0], np.cumsum(increments), [np.inf]])


@dataclass(frozen=True)
class TwoArms(_Family):
    """A logistic model in each arm of a trial. A row's class is twice its arm (1 if treated) plus its outcome.

    The first predictor is the control's log odds. The second is the treated arm's, or with `is_interaction` the excess.
    """

    is_interaction: bool
    classes = 4
    predictors = 2
    one_sided_fault = "an arm has one outcome only, or no row,"

    def by_arm(self, predictors: Floats) -> Floats:
        return np.cumsum(predictors, axis=0) if self.is_interaction else predictors

    def null_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        control, treated = np.log(totals[1::2] / totals[::2])
        return np.array([control, treated - control * self.is_interaction]), np.zeros(0)

    def probabilities(self, predictors: Floats, increments: Floats) -> Floats:
        """The probability of the event in each arm, and then the difference."""
        control, treated = expit(self.by_arm(predictors))
        return np.array([control, treated, treated - control])

    def derivatives(
        self, predictors: Floats, increments: Floats, classes: Ints, weights: Floats | None
    ) -> RowDerivatives:
        is_treated = classes > 1
        loads = np.array([~is_treated | self.is_interaction, is_treated], np.float64)
        own = Binomial().derivatives((predictors * loads).sum(axis=0, keepdims=True), increments, classes & 1, weights)
        return RowDerivatives(
            own.value, own.residuals * loads, lambda one, other: own.curvature(0, 0) * loads[one] * loads[other]
        )


Family: TypeAlias = Binomial | Multinomial | Ordinal | TwoArms
