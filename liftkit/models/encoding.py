"""A feature's training rows in the form that the design matrix takes: a number, level codes, or both."""

from dataclasses import dataclass

import numpy as np

from liftkit.data.labels import as_text
from liftkit.errors import counted
from liftkit.models.columns import CategoryColumn, NumberColumn
from liftkit.models.features import MISSING, CategoryFeature, Feature, NumberFeature, refuse_infinite
from liftkit.runtime.arrays import Array, Flags, Floats, Ints

_SPREAD_SAMPLE = 1000


@dataclass(frozen=True)
class Number:
    """Enters the design as `(values - centre) / scale`, which keeps any offset or unit from costing precision."""

    values: Array
    mean: float
    centre: float
    scale: float


@dataclass(frozen=True)
class Levels:
    """The first is the reference. A null category is the last; a number's two are "present" and "missing"."""

    codes: Ints
    names: list[str]
    totals: Floats
    null_rows: int


@dataclass(frozen=True)
class Encoded:
    name: str
    number: Number | None = None
    levels: Levels | None = None
    is_date: bool = False
    any_case: bool = False

    @property
    def notes(self) -> list[str]:
        if self.levels is None or not self.levels.null_rows:
            return []
        treatment = "they get its mean and the term" if self.number else "they are the level"
        return [f"{self.name!r} is null in {counted(self.levels.null_rows, 'row')}: {treatment} {self.name}={MISSING}."]

    def fitted(self, slope: float, level_effects: Floats) -> Feature:
        effects = level_effects.tolist()
        missing_effect = effects.pop() if self.levels and self.levels.null_rows else None
        if self.number:
            return NumberFeature(self.name, self.is_date, self.number.mean, slope, missing_effect)
        assert self.levels
        average = float(np.average(level_effects, weights=self.levels.totals))
        names = self.levels.names[: len(effects)]
        return CategoryFeature(self.name, self.any_case, names, effects, missing_effect, average)


def nulls_of(column: NumberColumn | CategoryColumn) -> Flags:
    return np.isnan(column.values) if isinstance(column, NumberColumn) else column.labels.codes < 0


def encode(column: NumberColumn | CategoryColumn, kept: Flags | None, weights: Floats | None) -> Encoded:
    """`weights` are those of the kept rows."""
    rows = slice(None) if kept is None else kept
    if isinstance(column, CategoryColumn):
        levels = _levels(column.labels.codes[rows], as_text(column.labels.values).to_list(), weights)
        return Encoded(column.name, levels=levels, any_case=column.labels.any_case)

    values, indicator = column.values[rows], None
    mean = _mean(values, weights)
    if not np.isfinite(mean):
        refuse_infinite(column.name, column.values)
        missing = np.isnan(values)
        present = values[~missing]
        mean = 0.0
        if len(present):
            # Clipped, because a mean that rounds away from a constant would make the column vary.
            mean = float(
                np.clip(_mean(present, None if weights is None else weights[~missing]), present.min(), present.max())
            )
        values = np.where(missing, mean, values.astype(np.float64, copy=False))
        indicator = _levels(-missing.astype(np.int8), ["present"], weights)
    return Encoded(column.name, Number(values, mean, *_centre_and_scale(values)), indicator, column.is_date)


def _mean(values: Array, weights: Floats | None) -> float:
    with np.errstate(invalid="ignore"):
        if weights is None:
            return float(values.mean(dtype=np.float64))
        return float(np.einsum("i,i", values, weights) / weights.sum())


def _centre_and_scale(values: Array) -> tuple[float, float]:
    # Medians, because one wild value would drag a mean far from every other row.
    sample = np.sort(values[:: len(values) // _SPREAD_SAMPLE + 1]).astype(np.float64)
    centre = float(sample[len(sample) // 2])
    distances = np.sort(np.abs(sample[sample != centre] - centre))
    if len(distances):
        return centre, float(distances[len(distances) // 2])
    return centre, max(float(values.max()) - centre, centre - float(values.min())) or 1.0


def _levels(codes: Ints, names: list[str], weights: Floats | None) -> Levels:
    """Keep the levels that these rows have. `codes` is -1 for a null."""
    shifted = np.add(codes, 1, dtype=np.intp)
    totals = np.roll(np.bincount(shifted, weights, minlength=len(names) + 1), -1).astype(np.float64)
    seen = totals > 0
    place = np.cumsum(seen) - 1
    return Levels(
        np.roll(place, 1).astype(np.min_scalar_type(len(names))).take(shifted),
        [name for name, used in zip([*names, MISSING], seen, strict=True) if used],
        totals[seen],
        int(np.count_nonzero(codes < 0)) if seen[-1] else 0,
    )
