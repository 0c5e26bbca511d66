"""`TwoPartModel`: a fitted chance and a fitted size, whose product is the expected amount."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from liftkit.columns.infer import TypedColumn
from liftkit.engine.arrays import Floats
from liftkit.io.source import Data
from liftkit.models import schema
from liftkit.models.base import Model
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.gam.predictor import AdditivePredictor, Shape
from liftkit.models.gam.summary_tables import importance_table, shapes_table, terms_table
from liftkit.models.sql.additive import additive_sum
from liftkit.models.sql.dialects import Dialect
from liftkit.models.sql.export import expit_sql, number_sql, value_sql
from liftkit.notes import warn
from liftkit.stats.logit import expit

_LEAST_VALUE = 1e-6  # of the mean. A known value of 0 has no log, so its reason is given as if it were this


@dataclass(frozen=True)
class OwnValue:
    """A column that gives each row's size, so that it needs no model."""

    column: str
    mean_effect: float  # on the log of the score, over the training rows, and ignoring its sign


@dataclass(frozen=True, eq=False, repr=False)
class TwoPartModel(Model):
    """Made by `two_part`, `target` or `load`."""

    kind, saved_fields, predicts_amount = "two_part", schema.TWO_PART, True

    chance: AdditivePredictor | None  # the log odds of an event. None if every row was one
    size: AdditivePredictor | OwnValue  # the log of an event's mean amount, or the column that gives each row's own
    value: str | None  # the column of amounts, if the outcome is yes or no
    level: float

    def __post_init__(self) -> None:
        for predictor in self._parts.values():
            predictor.check(self.encoder)
        if isinstance(self.size, OwnValue) and (self.size.column not in self.encoder.numbers or self.chance is None):
            raise ValueError(f"the value {self.size.column!r} needs a chance, and a number among the columns")

    @property
    def _parts(self) -> dict[str, AdditivePredictor]:
        parts = {"chance": self.chance, "size": self.size}
        return {name: each for name, each in parts.items() if isinstance(each, AdditivePredictor)}

    @property
    def title(self) -> str:
        return f"Two-part model of {self.outcome!r}" + ("" if self.value is None else f" and its {self.value!r}")

    @cached_property
    def importance(self) -> pl.DataFrame:
        """What drives the score, over both parts? `feature` and `importance`, largest first."""
        predictors = list(self._parts.values())
        if isinstance(self.size, OwnValue):
            one = np.ones(1)
            shape = Shape(self.size.column, one[:0], self.size.mean_effect * one, 0 * one, one)
            predictors.append(AdditivePredictor(0.0, [shape], []))
        return importance_table(self.encoder, *predictors)

    @cached_property
    def shapes(self) -> pl.DataFrame:
        """The columns of `gam`'s shapes, after `part`. An effect is on the log odds for "chance", and on the log of the
        amount for "size".
        """
        return pl.concat(self._shapes_of(name).select(pl.lit(name).alias("part"), pl.all()) for name in self._parts)

    def _shapes_of(self, part: str) -> pl.DataFrame:
        table = shapes_table(self.encoder, self._parts[part], self.level)
        return table.with_columns(pl.when(pl.col("n") > 0).then(pl.col("effect_low", "effect_high")))

    @cached_property
    def terms(self) -> pl.DataFrame:
        """The `shapes` in the columns that every model has. The size has no odds, so it has `amount_ratio` instead."""
        tables = (
            terms_table(each, self._shapes_of(name), self.level).select(pl.lit(name).alias("part"), pl.all())
            for name, each in self._parts.items()
        )
        is_size, ratios = pl.col("part") == "size", pl.selectors.starts_with("odds_ratio")
        return pl.concat(tables).with_columns(
            pl.when(~is_size).then(ratios), pl.when(is_size).then(ratios).name.replace("odds", "amount")
        )

    def predict(self, data: Data) -> pl.Series:
        """Each row's expected amount, in row order. Warns of unseen levels and new nulls."""
        return cast(pl.Series, super().predict(data))

    def predict_parts(self, data: Data) -> pl.DataFrame:
        """Each row's `probability` of an amount above 0, the `size` expected if so, and their product, the `score`."""
        frame, encoded, notes = self.read(data)
        warn(notes)
        probability, size = self._predictors(encoded, frame.height)
        return pl.DataFrame({"probability": probability, "size": size, "score": probability * size})

    def parts_typed(self, columns: list[TypedColumn], rows: int) -> Floats:
        """The probability and the size, for columns that are already parsed."""
        return self._predictors(self.encoder.read(columns)[0], rows)

    def _predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        """The probability and the size."""
        chance = np.ones(rows) if self.chance is None else expit(self.chance.predict(self.encoder, encoded, rows))
        if isinstance(self.size, OwnValue):
            return np.array([chance, encoded[self.size.column].values])
        return np.array([chance, np.exp(self.size.predict(self.encoder, encoded, rows))])

    def _probabilities(self, predictors: Floats) -> Floats:
        return predictors[:1] * predictors[1:]

    def explain(self, data: Data, top: int = 3) -> pl.DataFrame:
        """Why does each row score as it does? Its `top` reasons, largest first.

        Columns: `row`, `rank`, `feature`, `value`, and `effect`: what the value adds to the log of the expected amount.
        All of a row's effects add up to the log of its score over an average customer's.
        """
        return super().explain(data, top)

    def _column_effects(self, encoded: EncodedColumns, predictors: Floats) -> Floats:
        rows = predictors.shape[1]
        if isinstance(self.size, OwnValue):
            effects, mean = np.zeros((len(self.columns), rows)), self.encoder.numbers[self.size.column].mean
            effects[self.columns.index(self.size.column)] = np.log(np.maximum(predictors[1] / mean, _LEAST_VALUE))
        else:
            effects = self.size.contributions(self.encoder, encoded, rows)
        if self.chance is not None:
            on_log_odds = self.chance.contributions(self.encoder, encoded, rows)
            effects = effects + on_log_odds * _log_chance_slope(self.chance.baseline, on_log_odds.sum(axis=0))
        return np.asarray(effects[:, None])

    def _sql(self, dialect: Dialect) -> list[str]:
        if isinstance(self.size, OwnValue):
            source = self.encoder.numbers[self.size.column]
            size = f"COALESCE({value_sql(dialect, source)}, {number_sql(source.mean)})"
        else:
            size = f"EXP({additive_sum(dialect, self.encoder, self.size)})"
        if self.chance is None:
            return [size]
        return [f"({expit_sql(dialect, additive_sum(dialect, self.encoder, self.chance))} * {size})"]


def _log_chance_slope(baseline: float, change: Floats) -> Floats:
    """How much the log of the chance moves for each unit of log odds, on the way from the baseline to each row.

    Every column's effect on the log odds is scaled by it, so together they give the change in the log of the chance.
    """
    change = np.where(np.abs(change) < 1e-7, 1e-7, change)
    return np.asarray((np.logaddexp(0, -baseline) - np.logaddexp(0, -baseline - change)) / change)
