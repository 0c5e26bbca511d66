"""`two_part`: the public function, and its learner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from liftkit.columns.names import Names
from liftkit.engine.arrays import Floats
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Message, Option
from liftkit.models.base import Summary
from liftkit.models.features.columns import NumberInput
from liftkit.models.gam.additive_fit import AdditiveFit, AdditiveOptions, fit_additive
from liftkit.models.gam.fit import GamLearner
from liftkit.models.gam.predictor import AdditivePredictor
from liftkit.models.read_training import FeatureOptions, read_training
from liftkit.models.training_data import TrainingData, TrainingParts, base_rate_shift
from liftkit.models.two_part.levels import on_all_levels
from liftkit.models.two_part.results import OwnValue, TwoPartModel
from liftkit.models.two_part.size_family import GuardedGamma
from liftkit.notes import note


@spill_scope()
def two_part(
    data: Data,
    outcome: str,
    features: Names | None = None,
    *,
    interactions: bool = True,
    monotone: Mapping[str, str] | None = None,
    exclude: Names = (),
    categorical: Names = (),
    weight: str | None = None,
    missing: str = "keep",
    base_rate: float | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> TwoPartModel:
    """How much will each customer spend? The expected value of an amount that is often 0.

    It is the product of two additive models, each like `gam`: the chance of an amount above 0, and the mean of such an
    amount. A blank amount counts as 0. `base_rate` is the share of the population whose amount is above 0, and
    `monotone` holds a curve to its direction in both parts. The other arguments are those of `gam`.

        model = lk.two_part("voucher.csv", "spend")
        model.predict(prospects)
        model.predict_parts(prospects)
    """
    learner = TwoPartLearner(interactions, monotone, level, base_rate=base_rate, seed=seed)
    options = FeatureOptions(features, exclude, categorical, weight, missing)
    return learner.fit(read_training(data, outcome, None, options, may_stream=True))


@dataclass(frozen=True)
class TwoPartLearner:
    """Its training rows have `amounts`. The size is learned from the events."""

    interactions: bool = True
    monotone: Mapping[str, str] | None = None
    level: float = 0.95
    base_rate: float | None = None
    seed: int = 0
    value: str | None = None  # for a yes/no outcome, the column of the amounts. As a feature, it is the size

    def __post_init__(self) -> None:
        self._chance_learner(self.base_rate)

    def _chance_learner(self, base_rate: float | None) -> GamLearner:
        return GamLearner(self.interactions, self.monotone, self.level, base_rate=base_rate, seed=self.seed)

    def fit(self, training: TrainingParts) -> TwoPartModel:
        learner = self._chance_learner(None)  # `base_rate` is applied last, once the totals agree with these rows
        options, training = learner.additive_options(training.metadata), training.drop_unusable()
        rows, totals = training.metadata, training.class_totals()
        self._check(training, totals)
        scaled = training.rescale_weights()[0]
        size: AdditivePredictor | OwnValue
        if totals[0]:
            gam = learner.fit(training)
            encoder, chance = gam.encoder, gam.predictor
            notes = [each for each in gam.notes if Message(each).code != "score_meaning"]
            if self.value in encoder.numbers:
                size, name = _own_value(training.in_memory(), encoder.numbers[str(self.value)]), str(self.value)
                text = f"{name!r} is known for non-responders too, so it is a feature, and prospects need it. If they "
                notes.append(note("value_known", text, "lack it, pass ", Option("exclude", name), ".", columns=[name]))
            else:
                fit = _fit_size(_events_of(scaled), options)
                size = on_all_levels(fit.predictor, fit.encoder, encoder)
        else:
            fit = _fit_size(scaled, options)
            encoder, chance, size = fit.encoder, None, fit.predictor
            text = f"{rows.outcome!r} is never 0, so its chance is taken as 1 and only its size is modelled."
            notes = [*rows.notes, note("never_zero", text, columns=[rows.outcome]), *fit.notes]
        shift, shift_notes = base_rate_shift(self.base_rate, totals)
        notes = [note("score_meaning", self._meaning(rows, size), columns=[rows.outcome]), *notes, *shift_notes]
        summary = Summary(float(totals.sum()), float(totals[1]))
        model = TwoPartModel(
            rows.outcome, rows.classes.names, encoder, summary, notes, chance, size, self.value, self.level
        )
        model = _with_true_total(model, training)
        return model if chance is None else replace(model, chance=_shifted(chance, shift))

    def _check(self, training: TrainingParts, totals: Floats) -> None:
        name = self.value or training.metadata.outcome
        if not training.parts.reduce(lambda part: bool(_amounts(part).any())):
            where = "in every row" if self.value is None else "for every responder"
            fault = f"{name!r} is 0 or blank {where} that a model was to learn from. Check the column and any filter."
            raise DataError(fault, code="no_amounts", columns=[name])
        if self.base_rate is not None and not totals[0]:
            fault = f"{name!r} is never 0, so nothing shows who spends nothing. Leave out "
            raise DataError(fault, Option("base_rate"), ", or add those customers.", columns=[name])

    def _meaning(self, rows: TrainingData, size: AdditivePredictor | OwnValue) -> str:
        if self.value is None:
            return (
                f"The model gives the expected {rows.outcome!r}: the chance that it is above 0, times its mean if so."
            )
        worth = (
            f"the row's own {self.value!r}"
            if isinstance(size, OwnValue)
            else f"the {self.value!r} expected of a responder"
        )
        return f"The model gives the probability that {rows.outcome!r} is {rows.classes.names[1]!r}, times {worth}."


def _amounts(rows: TrainingData) -> Floats:
    return np.asarray(rows.amounts)


def _shifted(predictor: AdditivePredictor, shift: float) -> AdditivePredictor:
    return replace(predictor, baseline=predictor.baseline + shift)


def _events_of(training: TrainingParts) -> TrainingParts:
    events = training.parts.map(lambda part: part.take(np.flatnonzero(part.classes.codes))).cache()
    return replace(training, parts=events).rescale_weights()[0]


def _fit_size(events: TrainingParts, options: AdditiveOptions) -> AdditiveFit:
    family = GuardedGamma.of(events.class_totals()[1], len(events.metadata.columns))
    return fit_additive(events, family, _amounts, options)


def _own_value(rows: TrainingData, source: NumberInput) -> OwnValue:
    values = source.read(next(each for each in rows.columns if each.name == source.name))[0].values
    weights = (values > 0) * rows.row_weights()
    logs = np.log(np.where(values > 0, values, 1.0))
    return OwnValue(source.name, float(np.average(np.abs(logs - np.average(logs, weights=weights)), weights=weights)))


def _with_true_total(model: TwoPartModel, training: TrainingParts) -> TwoPartModel:
    """Scale the size so that the training rows' scores add up to their amounts.

    A gamma fit makes the ratios of actual to expected average 1. Under skewed spend, that leaves the total adrift.
    """
    if isinstance(model.size, OwnValue):
        return model
    kinds = [each.take(np.empty(0, int)) for each in training.metadata.columns]

    def totals(part: TrainingData) -> Floats:
        both = np.array([_amounts(part), model.score_typed(part.labelled(kinds), part.size)[0]])
        return np.asarray(np.einsum("ij,j", both, part.row_weights()))

    actual, expected = training.parts.reduce(totals)
    return replace(model, size=_shifted(model.size, float(np.log(actual / expected))))
