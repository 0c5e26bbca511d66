"""How linear predictors become class probabilities, and what each row then says about them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from liftkit.engine.arrays import Flags, Floats, Ints
from liftkit.stats.logit import expit

LEAST_GAP = 1e-12


@dataclass(frozen=True)
class RowTerms:
    """A batch's log-likelihood and its derivatives, weighted."""

    value: float
    residuals: Floats  # a row a predictor
    curvature: Callable[[int, int], Floats]  # between two predictors
    gap_gradient: Floats = field(default_factory=lambda: np.zeros(0))
    gap_curvature: Callable[[], tuple[Floats, Floats]] | None = None  # against the predictor, by row; among gaps
    gap_residuals: Callable[[], Floats] | None = None  # each row's part of `gap_gradient`

    def outer_products(self) -> "RowTerms":
        """With each row's gradient times itself in place of its curvature: the filling of a sandwich variance."""

        def of_gaps() -> tuple[Floats, Floats]:
            assert self.gap_residuals
            by_row = self.gap_residuals()
            return by_row * self.residuals[0], by_row @ by_row.T

        return replace(
            self,
            curvature=lambda first, second: self.residuals[first] * self.residuals[second],
            gap_curvature=self.gap_curvature and of_gaps,
        )


def _logistic_terms(margins: Floats, weights: Floats | None) -> tuple[float, Floats, Floats]:
    """The sum of log expit(margin), and each row's slope and curvature. In this form nothing overflows or cancels."""
    small = np.exp(-np.abs(margins))
    likely = 1 / (1 + small)
    unlikely = small * likely
    values = np.minimum(margins, 0) - np.log1p(small)
    slopes, curvatures = np.where(margins < 0, likely, unlikely), likely * unlikely
    if weights is not None:
        values, slopes, curvatures = (each * weights for each in (values, slopes, curvatures))
    return float(values.sum()), slopes, curvatures


@dataclass(frozen=True)
class Binomial:
    classes = 2
    predictors = 1
    gaps = 0

    def flat_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        """The intercepts and gaps that fit these class totals."""
        return np.log(totals[1:] / totals[0]), np.zeros(0)

    def is_one_sided(self, present: Flags) -> Flags:
        """Which levels, given the classes present in each, have no finite effect."""
        return np.asarray(~present.all(axis=1))

    def probabilities(self, predictors: Floats, gaps: Floats) -> Floats:
        return expit(np.vstack([-predictors, predictors]))

    def terms(self, predictors: Floats, gaps: Floats, classes: Ints, weights: Floats | None) -> RowTerms:
        signs = classes * 2.0 - 1.0
        value, slopes, curvatures = _logistic_terms(predictors[0] * signs, weights)
        return RowTerms(value, (slopes * signs)[None], lambda *_: curvatures)


@dataclass(frozen=True)
class Multinomial:
    """Each predictor is the log odds of a class against the first."""

    classes: int
    gaps = 0

    @property
    def predictors(self) -> int:
        return self.classes - 1

    def flat_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        return Binomial().flat_fit(totals)

    def is_one_sided(self, present: Flags) -> Flags:
        return Binomial().is_one_sided(present)

    def probabilities(self, predictors: Floats, gaps: Floats) -> Floats:
        chances = np.vstack([np.zeros(predictors.shape[1]), predictors])
        chances -= chances.max(axis=0)
        np.exp(chances, out=chances)
        chances *= 1 / chances.sum(axis=0)
        return chances

    def terms(self, predictors: Floats, gaps: Floats, classes: Ints, weights: Floats | None) -> RowTerms:
        chances = self.probabilities(predictors, gaps)
        rows = len(classes)
        own = classes.astype(np.intp) * rows + np.arange(rows)
        values = np.log(np.maximum(chances.ravel().take(own), 1e-300))
        residuals = np.negative(chances)
        # The other classes' share, summed, keeps digits that 1 - p would lose.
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

        return RowTerms(float(values.sum()), residuals[1:], curvature)


@dataclass(frozen=True)
class Ordinal:
    """The first cut is at zero, the predictor has an intercept, and the gaps lead to the other cuts.

    A row between two cuts has probability expit(upper - x) expit(x - lower) (1 - exp(-gap)): two logistic terms.
    """

    classes: int
    predictors = 1

    @property
    def gaps(self) -> int:
        return self.classes - 2

    def flat_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        cuts = np.log(np.cumsum(totals)[:-1] / np.cumsum(totals[::-1])[-2::-1])
        return -cuts[:1], np.diff(cuts)

    def is_one_sided(self, present: Flags) -> Flags:
        return np.asarray(~(present[:, 1:].any(axis=1) & present[:, :-1].any(axis=1)))

    def probabilities(self, predictors: Floats, gaps: Floats) -> Floats:
        cuts = _cuts(gaps)[:, None]
        widths = np.concatenate([[1.0], -np.expm1(-gaps), [1.0]])[:, None]
        return np.asarray(expit(cuts[1:] - predictors) * expit(predictors - cuts[:-1]) * widths)

    def terms(self, predictors: Floats, gaps: Floats, classes: Ints, weights: Floats | None) -> RowTerms:
        gaps, classes = np.maximum(gaps, LEAST_GAP), classes.astype(np.intp)
        cuts = _cuts(gaps)
        upper_value, upper_slopes, upper_curvatures = _logistic_terms(cuts[1:].take(classes) - predictors[0], weights)
        lower_value, lower_slopes, lower_curvatures = _logistic_terms(predictors[0] - cuts.take(classes), weights)
        between, width = np.bincount(classes, weights, self.classes)[1:-1], -np.expm1(-gaps)

        def past_each_gap(upper: Floats, lower: Floats) -> Floats:
            """A gap moves every cut after it."""
            by_cut = np.bincount(classes, upper, self.classes)[:-1] + np.bincount(classes, lower, self.classes)[1:]
            return np.cumsum(by_cut[::-1])[-2::-1] if self.gaps else np.zeros(0)

        def gap_curvature() -> tuple[Floats, Floats]:
            gap = np.arange(self.gaps)[:, None]
            among = past_each_gap(upper_curvatures, lower_curvatures)[np.maximum(gap, gap.T)]
            by_row = -(upper_curvatures * (classes > gap) + lower_curvatures * (classes > gap + 1))
            return by_row, among + np.diag(between * np.exp(-gaps) / width**2)

        def gap_residuals() -> Floats:
            gap = np.arange(self.gaps)[:, None]
            own = (classes == gap + 1) * (np.exp(-gaps) / width)[:, None] * (1 if weights is None else weights)
            return np.asarray(upper_slopes * (classes > gap) - lower_slopes * (classes > gap + 1) + own)

        return RowTerms(
            upper_value + lower_value + float(between @ np.log(width)),
            (lower_slopes - upper_slopes)[None],
            lambda *_: upper_curvatures + lower_curvatures,
            past_each_gap(upper_slopes, -lower_slopes) + between * np.exp(-gaps) / width,
            gap_curvature if self.gaps else None,
            gap_residuals,
        )


def _cuts(gaps: Floats) -> Floats:
    return np.concatenate([[-np.inf, 0.0], np.cumsum(gaps), [np.inf]])


@dataclass(frozen=True)
class TwoArms:
    """A logistic model in each arm of a trial. A row's class is twice its arm (1 if treated) plus its outcome.

    The first predictor is the control's log odds. The second is the treated arm's, or how much higher those are.
    """

    is_interaction: bool
    classes = 4
    predictors = 2
    gaps = 0

    def by_arm(self, predictors: Floats) -> Floats:
        return np.cumsum(predictors, axis=0) if self.is_interaction else predictors

    def flat_fit(self, totals: Floats) -> tuple[Floats, Floats]:
        control, treated = np.log(totals[1::2] / totals[::2])
        return np.array([control, treated - control * self.is_interaction]), np.zeros(0)

    def is_one_sided(self, present: Flags) -> Flags:
        return Binomial().is_one_sided(present)

    def probabilities(self, predictors: Floats, gaps: Floats) -> Floats:
        """Of the event in each arm, and then their difference."""
        control, treated = expit(self.by_arm(predictors))
        return np.array([control, treated, treated - control])

    def terms(self, predictors: Floats, gaps: Floats, classes: Ints, weights: Floats | None) -> RowTerms:
        is_treated = classes > 1
        loads = np.array([~is_treated | self.is_interaction, is_treated], np.float64)
        own = Binomial().terms((predictors * loads).sum(axis=0, keepdims=True), gaps, classes & 1, weights)
        return RowTerms(
            own.value, own.residuals * loads, lambda one, other: own.curvature(0, 0) * loads[one] * loads[other]
        )


Family: TypeAlias = Binomial | Multinomial | Ordinal | TwoArms
