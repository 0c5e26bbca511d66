"""A scikit-learn classifier, fitted on our standardised terms."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.models.base import Model, Summary
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Standardiser
from liftkit.models.features.standardise import standardised_terms
from liftkit.models.glm.families import Binomial
from liftkit.models.glm.inference import estimates_of
from liftkit.models.sql.dialects import Dialect
from liftkit.models.training_data import Training, TrainingParts, shift_to

_NEAR_CERTAIN = 1e-15


@dataclass(frozen=True, eq=False, repr=False)
class ExternalModel(Model):
    kind = "scikit-learn"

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

    def _predictors(self, readings: EncodedColumns, rows: int) -> Floats:
        chances = self.estimator.predict_proba(self._standardiser.matrix(readings, rows))[:, 1] if rows else np.zeros(0)
        chances = np.clip(chances.astype(np.float64), _NEAR_CERTAIN, 1 - _NEAR_CERTAIN)
        return np.asarray(np.log(chances / (1 - chances)) + self.shift)[None]

    def _probabilities(self, predictors: Floats) -> Floats:
        return Binomial().probabilities(predictors, np.zeros(0))

    def _change(self, column: str, readings: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        return predictors - self._predictors(changed, predictors.shape[1])

    def _sql(self, dialect: Dialect) -> list[str]:
        raise DataError(
            "A scikit-learn classifier cannot become SQL. Score with predict, or use one of liftkit's kinds."
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        raise DataError("A scikit-learn classifier cannot be saved as JSON. Pickle it, or use one of liftkit's kinds.")

    __eq__ = object.__eq__


def fit_external(estimator: Any, training: Training, base_rate: float | None, seed: int) -> ExternalModel:
    from sklearn.base import clone
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.utils.validation import has_fit_parameter

    training, estimator = TrainingParts.of(training).usable().whole(), clone(estimator)
    training = training.take(np.argsort(training.hashes(seed)))  # many estimators depend on the rows' order
    estimator.set_params(
        **{
            name: seed
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        }
    )
    if not hasattr(estimator, "predict_proba"):
        estimator = CalibratedClassifierCV(estimator, ensemble=False)
    if training.weights is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise DataError(f"{type(estimator).__name__} takes no weights. Leave out weight, or use another model.")
    encoder, code, deviations, notes = standardised_terms(TrainingParts.of(training))
    readings = code(training).readings
    weights = {} if training.weights is None else {"sample_weight": training.weights}
    estimator.fit(Standardiser(encoder, deviations).matrix(readings, training.size), training.classes.codes, **weights)
    (shift, shift_notes), totals = shift_to(base_rate, training.class_totals()), training.class_totals()
    notes = [training.event_note(), *training.notes, *notes, *shift_notes]
    summary = Summary(float(totals.sum()), float(totals[1]))
    return ExternalModel(
        training.outcome, training.classes.names, encoder, summary, notes, estimator, deviations, shift
    )
