"""The linear predictor of a fitted model: a baseline, plus the effect of each term."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Effect, Encoder, effects_of


@dataclass(frozen=True, eq=False)
class Coefficients:
    baselines: Floats  # each predictor's mean over the training rows
    slopes: Floats  # by predictor and coefficient, in the columns' own units

    def check(self, predictors: int, encoder: Encoder) -> None:
        if (self.baselines.shape, self.slopes.shape) != ((predictors,), (predictors, len(encoder.coefficient_names))):
            raise ValueError("it needs one coefficient for each term")


class LinearPredictor:
    def __init__(self, encoder: Encoder, coefficients: Coefficients) -> None:
        self._baselines, self._effects = coefficients.baselines[:, None], effects_of(encoder, coefficients.slopes)

    def predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        return self._sum(self._effects, encoded, np.repeat(self._baselines, rows, axis=1))

    def change(self, column: str, encoded: EncodedColumns, changed: EncodedColumns, rows: int) -> Floats:
        effects = [effect for effect in self._effects if column in effect.term.columns]
        shape = len(self._baselines), rows
        return self._sum(effects, encoded, np.zeros(shape)) - self._sum(effects, changed, np.zeros(shape))

    @staticmethod
    def _sum(effects: list[Effect], encoded: EncodedColumns, predictors: Floats) -> Floats:
        for effect in effects:
            effect.add_to(predictors, encoded)
        return predictors
