"""What a model remembers about each feature, so that it reads new rows as it read the training rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.data.dates import to_days
from liftkit.data.labels import as_text, encode_labels, match_labels
from liftkit.data.numbers import to_numbers
from liftkit.data.table import Spelling
from liftkit.errors import DataError, counted, listed
from liftkit.runtime.arrays import Array, Floats

MISSING = "(missing)"


@dataclass(frozen=True)
class NumberFeature:
    """Adds `slope * (x - mean)` to the log odds, or `missing_effect` where x is null."""

    name: str
    is_date: bool
    mean: float
    slope: float
    missing_effect: float | None  # None if training saw no null

    def effects(self, column: pl.Series, spelling: Spelling) -> tuple[Floats, list[str]]:
        values = (to_days if self.is_date else to_numbers)(column, spelling).to_numpy()
        effects = (values - self.mean) * self.slope
        if np.isfinite(values).all():
            return effects, []
        refuse_infinite(self.name, values)
        missing = np.isnan(values)
        effects[missing] = self.missing_effect or 0.0
        if self.missing_effect is not None:
            return effects, []
        rows = counted(np.count_nonzero(missing), "row")
        return effects, [f"{self.name!r} is null in {rows}, as it never was in training; scored at its mean."]


@dataclass(frozen=True)
class CategoryFeature:
    """Adds its level's effect to the log odds."""

    name: str
    any_case: bool
    levels: list[str]
    level_effects: list[float]
    missing_effect: float | None
    unseen_effect: float

    def __post_init__(self) -> None:
        if len(self.levels) != len(self.level_effects):
            raise ValueError(f"{self.name!r} needs one effect a level")

    def effects(self, column: pl.Series, spelling: Spelling) -> tuple[Floats, list[str]]:
        labels = encode_labels(column, is_id=True)  # training, not the new rows, decides whether case matters
        places = match_labels(labels.values, self.levels, any_case=self.any_case)
        known = [None if place is None else self.level_effects[place] for place in places]
        known.append(self.missing_effect)  # where code -1 looks
        effects = np.array([self.unseen_effect if effect is None else effect for effect in known]).take(labels.codes)
        unseen = np.array([effect is None for effect in known]).take(labels.codes)
        if not unseen.any():
            return effects, []
        names = [*as_text(labels.values), None]
        examples = listed(names[code] for code in np.unique(labels.codes[unseen]))
        rows = counted(np.count_nonzero(unseen), "row")
        return effects, [f"{self.name!r} has a level unseen in training in {rows} ({examples}); scored at its average."]


Feature = NumberFeature | CategoryFeature


def refuse_infinite(name: str, values: Array) -> None:
    if infinite := np.count_nonzero(np.isinf(values)):
        raise DataError(
            f"The feature {name!r} is infinite in {counted(infinite, 'row')}, first in row "
            f"{np.argmax(np.isinf(values)) + 1:,}. Cap those values, or make them null."
        )
