"""`gam`: the public function, and its learner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from liftkit.columns.infer import NumberColumn
from liftkit.columns.names import Names, word_key
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.models.base import Summary
from liftkit.models.gam.additive_fit import AdditiveOptions, fit_additive
from liftkit.models.gam.families import Bernoulli
from liftkit.models.gam.results import GamModel
from liftkit.models.learner import BinaryLearner
from liftkit.models.read_training import FeatureOptions, read_and_fit
from liftkit.models.training_data import TrainingData, TrainingParts, base_rate_shift
from liftkit.notes import note
from liftkit.phrases import did_you_mean, listed
from liftkit.validation import check_choice, check_level

_DIRECTIONS = {"up": 1, "down": -1}


def gam(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    interactions: bool = True,
    monotone: Mapping[str, str] | None = None,
    exclude: Names = (),
    categorical: Names = (),
    positive: object = None,
    weight: str | None = None,
    missing: str = "keep",
    base_rate: float | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> GamModel:
    """Who is likely to respond? A logistic model that learns curves and interactions, with nothing to tune.

    The log odds are a sum of a curve for each number, an effect for each level, and a few tables for the interactions.
    Each is shrunk by as much as the rows call for. `monotone={"recency": "down"}` holds a curve to one direction. The
    other arguments are those of `logistic`.

        model = lk.gam("customers.csv", "responded")
        model.importance
        model.predict(prospects)
    """
    learner = GamLearner(interactions, monotone, level, positive=positive, base_rate=base_rate, seed=seed)
    return read_and_fit(learner, data, outcome, FeatureOptions(features, exclude, categorical, weight, missing))


@dataclass(frozen=True)
class GamLearner(BinaryLearner):
    interactions: bool = True
    monotone: Mapping[str, str] | None = None
    level: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)
        check_choice("interactions", self.interactions, (True, False))
        monotone = {} if self.monotone is None else self.monotone
        if not isinstance(monotone, Mapping) or not all(each in tuple(_DIRECTIONS) for each in monotone.values()):
            example = Option("monotone", {"recency": "down"})
            raise DataError("Give each column 'up' or 'down', as in ", example, f"; got {self.monotone!r}.")

    def additive_options(self, training: TrainingData) -> AdditiveOptions:
        if formula := next((each for each in training.formulas if str(each) != each.columns[0]), None):
            raise formula.error("is a formula, and this model finds curves and interactions itself. Name the columns.")
        columns, directions = {word_key(each.name): each for each in training.columns}, {}
        for name, direction in (self.monotone or {}).items():
            column = next((each for each in training.columns if each.name == name), columns.get(word_key(str(name))))
            if not isinstance(column, NumberColumn):
                numbers = [each.name for each in training.columns if isinstance(each, NumberColumn)]
                hint = did_you_mean(str(name), numbers) or f" Those are {listed(numbers, 20) or 'none here'}."
                fault = f" names {name!r}, which is not a number among the features.{hint}"
                raise DataError(Option("monotone"), fault, columns=[str(name)])
            directions[column.name] = _DIRECTIONS[direction]
        return AdditiveOptions(bool(self.interactions), directions, self.seed)

    def fit(self, training: TrainingParts) -> GamModel:
        options = self.additive_options(training.metadata)
        training, weights = training.drop_unusable().rescale_weights()
        fit = fit_additive(training, Bernoulli(), lambda part: part.classes.codes.astype(np.float64), options)
        rows, totals, scale = training.metadata, training.class_totals(), weights.design_effect
        shift, shift_notes = base_rate_shift(self.base_rate, totals)
        summary = Summary(
            n=float(totals.sum() * scale),
            events=float(totals[1] * scale),
            log_likelihood=fit.log_likelihood * scale,
            pseudo_r2=1 - fit.log_likelihood / float(totals @ np.log(totals / totals.sum())),
            iterations=fit.sweeps,
        )
        nulls = [each.name for each in fit.encoder.inputs if each.had_nulls]
        null_notes = [note("nulls_kept", f"Nulls have an effect of their own in {listed(nulls, 20)}.", columns=nulls)]
        notes = rows.model_notes(rows.event_meaning(), *null_notes[: len(nulls)], *shift_notes, *fit.notes)
        predictor = replace(fit.predictor, baseline=fit.predictor.baseline + shift)
        return GamModel(rows.outcome, rows.classes.names, fit.encoder, summary, notes, predictor, self.level)
