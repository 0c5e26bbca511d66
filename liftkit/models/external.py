"""A scikit-learn classifier as the model of `target`. It is fitted on the standardised terms."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import InMemory
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.models.base import BinaryModel, Summary
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Standardiser
from liftkit.models.features.standardise import standardised_terms
from liftkit.models.glm.inference import estimates_of
from liftkit.models.learner import BinaryLearner
from liftkit.models.training_data import TrainingParts, base_rate_shift

_NEAR_CERTAIN = 1e-15


@dataclass(frozen=True, eq=False, repr=False)
class ExternalModel(BinaryModel):
    kind, may_memorise = "scikit-learn", True

    estimator: Any
    deviations: Floats
    shift: float

    @property
    def title(self) -> str:
        return f"{type(self.estimator).__name__} of {self.outcome!r}"

    @property
    def terms(self) -> pl.DataFrame:
        return estimates_of(*[np.zeros(0)] * 5).table({"term": []})

    @cached_property
    def _standardiser(self) -> Standardiser:
        return Standardiser(self.encoder, self.deviations)

    def _predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        chances = self.estimator.predict_proba(self._standardiser.matrix(encoded, rows))[:, 1] if rows else np.zeros(0)
        chances = np.clip(chances.astype(np.float64), _NEAR_CERTAIN, 1 - _NEAR_CERTAIN)
        return np.asarray(np.log(chances / (1 - chances)) + self.shift)[None]

    def save(self, path: str | os.PathLike[str]) -> None:
        raise DataError("A scikit-learn classifier cannot be saved as JSON. Pickle it, or use one of liftkit's kinds.")

    __eq__ = object.__eq__


@dataclass(frozen=True)
class ExternalLearner(BinaryLearner):
    estimator: Any

    def fit(self, training: TrainingParts) -> ExternalModel:
        from sklearn.base import clone
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.utils.validation import has_fit_parameter

        rows, estimator = training.drop_unusable().in_memory(), clone(self.estimator)
        rows = rows.take(np.argsort(rows.hashes(self.seed)))  # many estimators depend on the order of the rows
        unset = [name for name, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{name: self.seed for name in unset if name.endswith("random_state")})
        if not hasattr(estimator, "predict_proba"):
            estimator = CalibratedClassifierCV(estimator, ensemble=False)
        if rows.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            fault = f"{type(estimator).__name__} takes no weights. Leave out "
            raise DataError(fault, Option("weight"), ", or use another model.")
        encoder, encode, deviations, notes = standardised_terms(TrainingParts.of(rows))
        encoded = encode(rows)
        matrix = Standardiser(encoder, deviations).matrix(encoded.columns, rows.size)
        estimator.fit(matrix, rows.classes.codes, **({} if rows.weights is None else {"sample_weight": rows.weights}))
        shift, shift_notes = base_rate_shift(self.base_rate, totals := rows.class_totals())
        notes = rows.model_notes(rows.event_meaning(), *notes, *shift_notes)
        summary = Summary(float(totals.sum()), float(totals[1]))
        model = ExternalModel(rows.outcome, rows.classes.names, encoder, summary, notes, estimator, deviations, shift)
        return model.with_importance(InMemory(encoded))
