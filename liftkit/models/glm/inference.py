"""Standard errors, confidence intervals and p-values of a regression's coefficients, in the columns' own units."""

import math
from contextlib import suppress
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from liftkit.engine import progress
from liftkit.engine.arrays import Floats, Ints
from liftkit.errors import DataError
from liftkit.models.features.linear_predictor import Coefficients
from liftkit.models.glm.families import Ordinal
from liftkit.models.glm.firth import firth_objective
from liftkit.models.glm.problem import Problem
from liftkit.models.glm.solve import Fit
from liftkit.notes import note
from liftkit.phrases import counted
from liftkit.stats.intervals import two_sided_p, z_value
from liftkit.stats.optimize.newton import inverse
from liftkit.stats.optimize.profile_likelihood import Profile

_KEPT_CORRELATIONS = 500  # with more coefficients than this, their correlation matrix would swamp a saved model
_PROFILE_WORK = 4e9  # in the units of `_profiles_affordable`; about half a minute


@dataclass(frozen=True)
class Estimates:
    """The columns of `terms`."""

    estimate: list[float | None]
    low: list[float | None]
    high: list[float | None]
    std_error: list[float | None]
    p_value: list[float | None]

    def __post_init__(self) -> None:
        if len({len(getattr(self, each.name)) for each in fields(self)}) > 1:
            raise ValueError("the estimates differ in length")

    def table(self, labels: dict[str, list[str]]) -> pl.DataFrame:
        estimate, low, high = (np.array(each, float) for each in (self.estimate, self.low, self.high))
        with np.errstate(over="ignore"):
            columns = {
                "estimate": estimate,
                "estimate_low": low,
                "estimate_high": high,
                "std_error": np.array(self.std_error, float),
                "odds_ratio": np.exp(estimate),
                "odds_ratio_low": np.exp(low),
                "odds_ratio_high": np.exp(high),
                "p_value": np.array(self.p_value, float),
            }
        return pl.DataFrame({**labels, **columns}, nan_to_null=True)


def estimates_of(*columns: Floats) -> Estimates:
    return Estimates(*([value if math.isfinite(value) else None for value in each.tolist()] for each in columns))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Standard errors and correlations of each predictor's baseline and slopes, and then of the increments."""

    errors: Floats
    correlations: Floats

    def __post_init__(self) -> None:
        if self.errors.ndim != 1 or self.correlations.shape != 2 * self.errors.shape:
            raise ValueError("the correlations do not fit the terms")


class Inference:
    """Works on arrays that hold each predictor's intercept and coefficients, and then the threshold increments."""

    def __init__(self, problem: Problem, fit: Fit, shift: float, *, are_sampling: bool) -> None:
        """`shift` is added to the intercept. If `are_sampling`, the weights are sampling weights, and not counts."""
        self._problem, self._fit, self._shift = problem, fit, shift
        design, family, columns = problem.design, problem.family, problem.design.coefficient_columns
        numbers, levels = design.numbers, design.levels
        zeros = [np.zeros(len(each.cells)) for each in levels]
        # The design's rows for a customer whose features are all zero, and for the average customer.
        self._at_zero = design.by_column(1, [-each.centre / each.scale for each in numbers], zeros)[columns]
        self._at_mean = design.by_column(
            1, [(each.mean - each.centre) / each.scale for each in numbers], [each.shares for each in levels]
        )[columns]
        units = design.units[columns]

        def throughout(by_term: Floats, increments: float) -> Floats:
            return np.append(np.tile(by_term, family.predictors), np.full(family.increment_count, increments))

        self._units = throughout(units, 1)
        self.is_estimated = throughout(problem.is_estimated[columns].astype(float), 1) > 0
        self._is_shrunk = throughout((columns >= design.narrow_count).astype(float), 0) > 0
        table, self.increments = fit.objective.likelihood.parameters.coefficients(fit.point)
        self._values = np.append(table[:, columns], self.increments)
        # Use the memory layout of a loaded model, because BLAS may round each layout differently.
        slopes = np.ascontiguousarray((table[:, columns] / units)[:, 1:])
        self.coefficients = Coefficients(table[:, columns] @ self._at_mean + shift, slopes)
        self._intercepts = np.arange(family.predictors) * len(columns)
        has_errors = fit.optimum and not problem.options.is_penalised
        self._covariance = self._design_covariance(are_sampling and not problem.options.firth) if has_errors else None
        self.notes: list[str] = []

    def _point_indices(self) -> tuple[Ints, Ints]:
        """Each coefficient's index in a point, and its index for the reference class. The point's length means none."""
        parameters, family = self._fit.objective.likelihood.parameters, self._problem.family
        places = np.full((family.predictors + 1, parameters.column_count), len(parameters))
        places[parameters.rows, parameters.columns] = np.arange(len(parameters.columns))
        places = places[:, self._problem.design.coefficient_columns]
        increments = np.arange(len(parameters.columns), len(parameters))
        reference = np.append(np.tile(places[-1], family.predictors), np.full(family.increment_count, len(parameters)))
        return np.append(places[:-1], increments), reference

    def _design_covariance(self, is_robust: bool) -> Floats:
        assert self._fit.optimum
        own, reference = self._point_indices()
        optimum, likelihood = self._fit.optimum, self._fit.objective.likelihood
        covariance = inverse(optimum.derivatives.information) / self._problem.unit
        if is_robust:  # the sandwich estimator, in which a prior counts as it does in the information
            assumed = likelihood.derivatives(optimum.anchor, likelihood.parameters.column_count).information
            covariance += covariance @ (likelihood.gradient_variance(optimum.point) - assumed) @ covariance
        padded = np.pad(covariance, (0, 1))
        rows = padded[own] - padded[reference]
        return np.asarray(rows[:, own] - rows[:, reference])

    def _move_intercepts(self, row: Floats, values: Floats) -> Floats:
        """Replace each intercept by the predictor's value at this row of the design. Works along the first axis."""
        moved = values.copy()
        for first in self._intercepts:
            moved[first] = row @ values[first : first + len(row)]
        return moved

    def _as_reported(self, values: Floats) -> Floats:
        """Arrange values as `terms` shows them, in design units. An ordinal model has cuts in place of an intercept."""
        values = self._move_intercepts(self._at_zero, values)
        if not isinstance(self._problem.family, Ordinal):
            return values
        slopes, increments = np.split(values[1:], [len(self._at_zero) - 1])
        return np.concatenate([-values[:1], np.cumsum(increments, axis=0) - values[0], slopes])

    def uncertainty(self) -> Uncertainty | None:
        if self._covariance is None or len(self._covariance) > _KEPT_CORRELATIONS:
            return None
        covariance = self._move_intercepts(self._at_mean, self._move_intercepts(self._at_mean, self._covariance).T)
        errors = np.sqrt(np.diag(covariance))
        divisors = np.where(errors > 0, errors, 1)
        return Uncertainty(errors / self._units, covariance / divisors / divisors[:, None])

    def estimates(self, level: float) -> Estimates:
        # The increments become cuts, which are shown before the slopes.
        size, increments = len(self._values), len(self.increments)
        order = np.concatenate([[0], np.arange(size - increments, size), np.arange(1, size - increments)])
        estimate = np.where(self.is_estimated[order], self._as_reported(self._values), np.nan)
        estimate[0] += self._shift
        errors = np.full(size, np.nan)
        if self._covariance is not None:
            errors = np.sqrt(np.diag(self._as_reported(self._as_reported(self._covariance).T)))
            errors[~self.is_estimated[order]] = np.nan
        low, high = (estimate + sign * z_value(level) * errors for sign in (-1, 1))
        p_values = np.where(self._is_shrunk[order], np.nan, two_sided_p(estimate / errors))
        if self._problem.options.firth:
            self._profile(errors, z_value(level), low, high, p_values)
        return estimates_of(*(each / self._units[order] for each in (estimate, low, high, errors)), p_values)

    def _profile(self, errors: Floats, z: float, low: Floats, high: Floats, p_values: Floats) -> None:
        """Replace Wald's intervals and tests by profile ones. Start with the least certain terms, which change most."""
        assert self._fit.optimum
        expand, unit, own = firth_objective(self._fit.objective), self._problem.unit, self._point_indices()[0]
        contrasts = self._as_reported(np.eye(len(self._fit.point) + 1)[own, :-1])
        terms = np.argsort(-errors, kind="stable")[: np.count_nonzero(self.is_estimated)]
        affordable = self._profiles_affordable()
        for done, term in enumerate(terms[:affordable]):
            profile, shift = Profile(expand, self._fit.optimum, contrasts[term]), 0.0 if term else self._shift
            low[term] = high[term] = p_values[term] = np.nan
            with suppress(DataError):
                low[term], high[term] = (profile.bound(sign * z / math.sqrt(unit)) + shift for sign in (-1, 1))
            with suppress(DataError):
                p_values[term] = math.erfc(math.sqrt(profile.drop_at(-shift) * unit))
            progress.advance((done + 1) / len(terms))
        if lost := np.count_nonzero(np.isnan(low + high + p_values)[terms]):
            text = f"The profile could not be followed for {counted(lost, 'term')}; what is missing is null."
            self.notes.append(note("profile_failed", text))
        if len(terms) > affordable:
            text = f"Profiling every term would take too long on these rows. {counted(len(terms) - affordable, 'term')}"
            kept = ", those with the smallest errors, keep Wald's intervals and p-values."
            self.notes.append(note("profile_cut_short", text, kept))

    def _profiles_affordable(self) -> int:
        design = self._problem.design
        a_row = 100 + len(design.numbers) ** 2 / 4 + 4 * len(design.levels) * (len(design.levels) + len(design.numbers))
        return int(_PROFILE_WORK / (design.size * a_row + design.column_count**3 / 2))
