"""Fitted logistic, multinomial and ordinal models."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.models.base import Model
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.linear_predictor import Coefficients, Linear
from liftkit.models.glm.anova import Refit, likelihood_ratio_tests
from liftkit.models.glm.families import Binomial, Family, Multinomial, Ordinal
from liftkit.models.glm.inference import Estimates, Uncertainty
from liftkit.models.glm.marginal_effects import MarginalEffects
from liftkit.models.sql import export
from liftkit.models.sql.dialects import Dialect
from liftkit.notes import warn
from liftkit.validation import check_level


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Model):
    coefficients: Coefficients
    gaps: Floats  # between an ordinal model's cuts
    estimates: Estimates
    uncertainty: Uncertainty | None
    level: float
    refit: Refit

    def __post_init__(self) -> None:
        check_level(self.level)
        family = self.family
        self.coefficients.check(family.predictors, self.encoder)
        size = family.predictors * (1 + len(self.encoder.terms)) + family.gaps
        if not (
            2 <= family.classes == len(set(self.classes)) == len(self.classes)
            and self.gaps.shape == (family.gaps,)
            and (self.gaps > 0).all()
            and len(self.estimates.estimate) == size
            and (self.uncertainty is None or len(self.uncertainty.errors) == size)
        ):
            raise ValueError("its classes, terms and estimates do not fit together")

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} model of {self.outcome!r}"

    def _term_labels(self) -> dict[str, list[str]]:
        return {"term": ["intercept", *self.encoder.terms]}

    @cached_property
    def terms(self) -> pl.DataFrame:
        """A row a term: `estimate` in log odds and `odds_ratio`, each with an interval, `std_error` and `p_value`."""
        return self.estimates.table(self._term_labels())

    @cached_property
    def _linear(self) -> Linear:
        return Linear(self.encoder, self.coefficients)

    def _predictors(self, readings: EncodedColumns, rows: int) -> Floats:
        return self._linear.predictors(readings, rows)

    def _probabilities(self, predictors: Floats) -> Floats:
        return self.family.probabilities(predictors, self.gaps)

    def _change(self, column: str, readings: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        return self._linear.change(column, readings, changed, predictors.shape[1])

    def feature_tests(self, data: Data) -> pl.DataFrame:
        """Does each feature matter, given the others? Likelihood ratios: `feature`, `df`, `chi_square`, `p_value`.

        `data` is the table that the model was fitted on, since a model keeps no rows. A column's interactions leave
        the model with it.
        """
        if self.summary.l1 or self.summary.l2:
            raise DataError("A penalty leaves likelihood-ratio tests without meaning. Fit without l1 and l2 to test.")
        table, notes = likelihood_ratio_tests(self, data)
        warn(notes)
        return table

    def marginal_effects(self, data: Data) -> pl.DataFrame:
        """How much does each column move the probability, averaged over these rows?

        A row for each number (per unit) and each level (against the reference): `term`, `effect` with an interval,
        `std_error` and `p_value`; with several classes, for each `class`.
        """
        margins = MarginalEffects(self, self._linear, data)
        table = margins.table()
        warn(margins.notes)
        return table


@dataclass(frozen=True, eq=False, repr=False)
class LogisticModel(Regression):
    """Made by `logistic` or `load`."""

    kind = "logistic"

    @property
    def family(self) -> Family:
        return Binomial()

    @property
    def positive(self) -> str:
        return self.classes[1]

    def predict(self, data: Data) -> pl.Series:
        """The probability of the event for every row, in row order. Warns of unseen levels and new nulls."""
        return cast(pl.Series, super().predict(data))

    def _sql(self, dialect: Dialect) -> list[str]:
        return [export.binary(dialect, self.encoder, self.coefficients)]


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialModel(Regression):
    """Made by `multinomial` or `load`. The first of its `classes` is the reference."""

    kind, is_binary = "multinomial", False

    @property
    def family(self) -> Family:
        return Multinomial(len(self.classes))

    def _term_labels(self) -> dict[str, list[str]]:
        terms, others = super()._term_labels()["term"], self.classes[1:]
        return {"class": [name for name in others for _ in terms], "term": terms * len(others)}

    def _sql(self, dialect: Dialect) -> list[str]:
        return export.multinomial(dialect, self.encoder, self.coefficients)


@dataclass(frozen=True, eq=False, repr=False)
class OrdinalModel(Regression):
    """Made by `ordinal` or `load`. Its `classes` run from the lowest up."""

    kind, is_binary = "ordinal", False

    @property
    def family(self) -> Family:
        return Ordinal(len(self.classes))

    def _term_labels(self) -> dict[str, list[str]]:
        return {"term": [*map("|".join, zip(self.classes, self.classes[1:], strict=False)), *self.encoder.terms]}

    def _sql(self, dialect: Dialect) -> list[str]:
        return export.ordinal(dialect, self.encoder, self.coefficients, np.append(0.0, np.cumsum(self.gaps)))
