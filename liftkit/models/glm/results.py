"""`LogisticModel`, `MultinomialModel` and `OrdinalModel`: the fitted regressions and their methods."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.models.base import BinaryModel
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.glm.anova import likelihood_ratio_tests
from liftkit.models.glm.base import Glm
from liftkit.models.glm.families import Binomial, Family, Multinomial, Ordinal
from liftkit.models.glm.marginal_effects import MarginalEffects
from liftkit.models.sql import export
from liftkit.models.sql.dialects import Dialect


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Glm):
    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} model of {self.outcome!r}"

    def _term_labels(self) -> dict[str, list[str]]:
        return {"term": ["intercept", *self.encoder.coefficient_names]}

    @cached_property
    def terms(self) -> pl.DataFrame:
        """One row a term: `estimate` in log odds and `odds_ratio`, each with an interval; `std_error` and `p_value`."""
        return self.estimates.table(self._term_labels())

    def _predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        return self._linear.predictors(encoded, rows)

    def _probabilities(self, predictors: Floats) -> Floats:
        return self.family.probabilities(predictors, self.threshold_increments)

    def _change(self, column: str, encoded: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        return self._linear.change(column, encoded, changed, predictors.shape[1])

    def feature_tests(self, data: Data) -> pl.DataFrame:
        """Does each feature matter, given the others? Likelihood ratios: `feature`, `df`, `chi_square`, `p_value`.

        `data` must be the table that the model was fitted on, since a model keeps no rows. A column is tested together
        with its interactions.
        """
        if self.summary.l1 or self.summary.l2:
            fault = "A penalty leaves likelihood-ratio tests without meaning. Fit without "
            raise DataError(fault, Option("l1"), " and ", Option("l2"), " to test.")
        return likelihood_ratio_tests(self, data)

    def marginal_effects(self, data: Data) -> pl.DataFrame:
        """How much does each column move the probability, averaged over these rows?

        The result has a row for each number (per unit) and each level (against the reference): `term`, `effect` with an
        interval, `std_error` and `p_value`. With several classes, it has those rows for each `class`.
        """
        return MarginalEffects(self, self._linear, data).table()


@dataclass(frozen=True, eq=False, repr=False)
class LogisticModel(Regression, BinaryModel):
    """Made by `logistic` or `load`."""

    kind = "logistic"

    @property
    def family(self) -> Family:
        return Binomial()

    def _sql(self, dialect: Dialect) -> list[str]:
        return [export.binary(dialect, self.encoder, self.coefficients)]


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialModel(Regression):
    """Made by `multinomial` or `load`. The first of its `classes` is the reference."""

    kind, is_binary, _has_predictor_per_class = "multinomial", False, True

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
        return {"term": [*map("|".join, pairwise(self.classes)), *self.encoder.coefficient_names]}

    def _sql(self, dialect: Dialect) -> list[str]:
        cuts = np.append(0.0, np.cumsum(self.threshold_increments))
        return export.ordinal(dialect, self.encoder, self.coefficients, cuts)
