"""Linear predictors: a baseline plus what each part of each feature adds."""

from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Effect, Encoder, effects_of


@dataclass(frozen=True, eq=False)
class Coefficients:
    baselines: Floats  # by predictor: its mean over the training rows
    slopes: Floats  # by predictor and term, in the columns' own units

    def check(self, predictors: int, encoder: Encoder) -> None:
        if (self.baselines.shape, self.slopes.shape) != ((predictors,), (predictors, len(encoder.terms))):
            raise ValueError("it needs one coefficient for each term")


class Linear:
    def __init__(self, encoder: Encoder, coefficients: Coefficients) -> None:
        self._baselines, self._effects = coefficients.baselines[:, None], effects_of(encoder, coefficients.slopes)

    def predictors(self, readings: EncodedColumns, rows: int) -> Floats:
        return self._sum(self._effects, readings, np.repeat(self._baselines, rows, axis=1))

    def change(self, column: str, readings: EncodedColumns, changed: EncodedColumns, rows: int) -> Floats:
        effects = [effect for effect in self._effects if column in effect.part.columns]
        before, after = (
            self._sum(effects, each, np.zeros((len(self._baselines), rows))) for each in (readings, changed)
        )
        return before - after

    @staticmethod
    def _sum(effects: list[Effect], readings: EncodedColumns, predictors: Floats) -> Floats:
        for effect in effects:
            effect.add_to(predictors, readings)
        return predictors
