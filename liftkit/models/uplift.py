"""`UpliftModel`: a fitted model of the probability of the event with contact, minus the probability without."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.models import schema
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import effects_of
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.linear_predictor import Coefficients
from liftkit.models.glm.families import TwoArms
from liftkit.models.glm.results import Regression
from liftkit.models.importance import EffectSizes, SampledSizes, feature_effects
from liftkit.models.sql import export
from liftkit.models.sql.dialects import Dialect


@dataclass(frozen=True, eq=False, repr=False)
class UpliftModel(Regression):
    """The `model` of what `uplift_model` returns. Its `classes` are each arm's non-events and events, control first."""

    kind, saved_fields = "uplift", schema.UPLIFT

    is_interaction: bool

    @property
    def family(self) -> TwoArms:
        return TwoArms(self.is_interaction)

    def _term_labels(self) -> dict[str, list[str]]:
        terms, parts = super()._term_labels()["term"], ("control", "difference" if self.is_interaction else "treated")
        return {"part": [part for part in parts for _ in terms], "term": terms * 2}

    def predict(self, data: Data) -> pl.Series:
        """What contact adds to each row's probability of the event, in row order."""
        return cast(pl.Series, super().predict(data))

    def feature_tests(self, data: Data) -> pl.DataFrame:
        raise DataError("An uplift model has no feature tests. Read the p-values of the 'difference' part in terms.")

    def _change(self, column: str, encoded: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        return self._added_uplift(predictors, super()._change(column, encoded, changed, predictors))

    def _added_uplift(self, predictors: Floats, effect: Floats) -> Floats:
        """How much of the uplift is owed to an effect on the log odds."""
        return np.asarray(self._probabilities(predictors)[-1:] - self._probabilities(predictors - effect)[-1:])

    def _measure_effects(self, rows: Partitioned[EncodedRows] | None) -> EffectSizes | None:
        """The score is a difference of probabilities, so it is not linear in the terms."""
        return None if rows is None else SampledSizes(rows, self._feature_effects)

    def _feature_effects(self, encoded: EncodedColumns, rows: int) -> dict[str, Floats]:
        predictors, effects = self._predictors(encoded, rows), effects_of(self.encoder, self.coefficients.slopes)
        by_feature = feature_effects(self.encoder, effects, encoded, rows)
        return {name: self._added_uplift(predictors, effect) for name, effect in by_feature}

    def _sql(self, dialect: Dialect) -> list[str]:
        baselines, slopes = map(self.family.by_arm, (self.coefficients.baselines, self.coefficients.slopes))
        control, treated = (
            export.binary(dialect, self.encoder, Coefficients(baselines[[arm]], slopes[[arm]])) for arm in (0, 1)
        )
        return [f"({treated} - {control})"]
