"""`GamModel`: a fitted additive model, with its shapes and its importance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.models import schema
from liftkit.models.base import BinaryModel
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.gam.predictor import AdditivePredictor
from liftkit.models.gam.summary_tables import importance_table, shapes_table, terms_table
from liftkit.models.sql.additive import additive_sum
from liftkit.models.sql.dialects import Dialect
from liftkit.models.sql.export import expit_sql
from liftkit.validation import check_level


@dataclass(frozen=True, eq=False, repr=False)
class GamModel(BinaryModel):
    """Made by `gam` or `load`."""

    kind, saved_fields = "gam", schema.GAM

    predictor: AdditivePredictor
    level: float

    def __post_init__(self) -> None:
        check_level(self.level)
        if not len(self.classes) == len(set(self.classes)) == 2:
            raise ValueError("it needs two classes")
        self.predictor.check(self.encoder)

    @property
    def title(self) -> str:
        return f"Additive logistic model of {self.outcome!r}"

    @cached_property
    def importance(self) -> pl.DataFrame:
        """What drives the score? `feature` and `importance`, largest first. An interaction reads "a:b"."""
        return importance_table(self.encoder, self.predictor)

    @cached_property
    def shapes(self) -> pl.DataFrame:
        """Each curve at its knots, and each category's levels, with the most important feature first.

        Columns: `feature`, `value` as text, `number` (a knot's value; a date's days since 1970), `effect` on the log
        odds with its interval, and `n`.
        """
        return shapes_table(self.encoder, self.predictor, self.level)

    @cached_property
    def terms(self) -> pl.DataFrame:
        """The `shapes` in the columns that every model has. It leaves out the interactions.

        A term such as `age=35` is the curve's height there, and not a slope. Its odds ratio is `against` the average.
        """
        return terms_table(self.predictor, self.shapes, self.level)

    def _predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        return self.predictor.predict(self.encoder, encoded, rows)[None]

    def _column_effects(self, encoded: EncodedColumns, predictors: Floats) -> Floats:
        return np.asarray(self.predictor.contributions(self.encoder, encoded, predictors.shape[1])[:, None])

    def _sql(self, dialect: Dialect) -> list[str]:
        return [expit_sql(dialect, additive_sum(dialect, self.encoder, self.predictor))]
