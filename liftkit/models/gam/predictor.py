"""`AdditivePredictor`: a baseline, plus a shape for each feature, plus tables for the interactions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liftkit.engine.arrays import Array, Floats, Ints, read_only
from liftkit.models.features.columns import CategoryInput, EncodedColumn, EncodedColumns, Input
from liftkit.models.features.encoder import Encoder
from liftkit.models.gam.kernels import locate

# Knots are values from the training rows. A value this close below one, as a share of the gap from the knot before, is
# counted as that knot in a table. Otherwise, rounding in another file format or a database could change its cell.
NEAR_KNOT = 1e-4
_DIRECT_LOOKUP = 2**18  # keys


def positions_of(source: Input, knots: Floats, column: EncodedColumn, dtype: type = np.float64) -> Array:
    """Each row's position among the feature's slots. See `kernels`."""
    if isinstance(source, CategoryInput):
        return column.codes.astype(dtype)
    positions: Array = np.zeros(len(column.values), dtype)
    if len(knots) > 1:
        locate(read_only(column.values.astype(np.float64, copy=False)), read_only(knots), positions)
    if source.had_nulls:
        positions[column.codes == 1] = len(knots)
    return positions


def slots_of(positions: Array) -> Ints:
    return np.asarray(positions + positions.dtype.type(NEAR_KNOT)).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Shape:
    """One feature's effect at each knot and then for nulls, or for each level and then for new levels."""

    column: str
    knots: Floats  # empty for a category. A curve is straight between its knots, and flat outside them
    effects: Floats  # their mean over the training rows is zero
    errors: Floats
    counts: Floats  # training rows. One that lies between two knots is shared between them

    def effect(self, positions: Floats) -> Floats:
        below = positions.astype(np.intp)
        return np.asarray(self.effects.take(below) + (positions - below) * np.diff(self.effects, append=0).take(below))


@dataclass(frozen=True, eq=False)
class Table:
    """An interaction: an effect for each combination of groups that training saw, and then one for all others."""

    columns: list[str]
    groups: list[list[int]]  # for each column, the group of each of its slots
    keys: list[int]  # in rising order. A key's digits are the groups, and the first column's is the highest
    effects: Floats
    counts: Floats

    @property
    def name(self) -> str:
        return ":".join(dict.fromkeys(self.columns))

    @cached_property
    def place_values(self) -> list[int]:
        sizes = [max(each) + 1 for each in self.groups]
        return [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]

    @cached_property
    def _key_parts(self) -> list[Ints]:
        return [np.array(groups) * value for groups, value in zip(self.groups, self.place_values, strict=True)]

    @cached_property
    def _cell_of_key(self) -> Ints | None:
        if (size := sum(int(each.max()) for each in self._key_parts) + 1) > _DIRECT_LOOKUP:
            return None
        cells = np.full(size, len(self.keys), np.int32)
        cells[self.keys] = np.arange(len(self.keys))
        return cells

    def row_keys(self, slots: dict[str, Ints]) -> Ints:
        return np.asarray(sum(each.take(slots[name]) for name, each in zip(self.columns, self._key_parts, strict=True)))

    def cells(self, slots: dict[str, Ints]) -> Ints:
        wanted = self.row_keys(slots)
        if self._cell_of_key is not None:
            return self._cell_of_key.take(wanted)
        keys = np.array([*self.keys, -1])
        places = np.searchsorted(keys[:-1], wanted)
        return np.where(keys.take(places) == wanted, places, len(self.keys))


@dataclass(frozen=True, eq=False)
class AdditivePredictor:
    baseline: float  # the predictor's mean over the training rows
    shapes: list[Shape]
    tables: list[Table]

    def check(self, encoder: Encoder) -> None:
        """For a model that was read from a file."""
        sizes = {each.column: each.effects.size for each in self.shapes}
        for shape in self.shapes:
            source = encoder.by_name.get(shape.column)
            is_category = isinstance(source, CategoryInput)
            slots = (len(source.cells) if source and is_category else shape.knots.size) + 1
            if not (
                source
                and shape.knots.ndim == 1
                and (is_category or shape.knots.size)
                and (shape.knots[1:] > shape.knots[:-1]).all()
                and shape.effects.shape == shape.errors.shape == shape.counts.shape == (slots,)
                and min(shape.errors.min(), shape.counts.min()) >= 0 < shape.counts.sum()
            ):
                raise ValueError(f"the shape of {shape.column!r} does not fit its column")
        for table in self.tables:
            if not (
                table.columns
                and [sizes.get(name) for name in table.columns] == list(map(len, table.groups))
                and all(0 <= min(each) <= max(each) < len(each) for each in table.groups)
                and table.effects.shape == table.counts.shape == (len(table.keys) + 1,)
                and table.counts.min() >= 0 < table.counts.sum()
                and table.keys == sorted(set(table.keys))
                and all(0 <= key < table.place_values[0] * (max(table.groups[0]) + 1) < 2**62 for key in table.keys)
            ):
                raise ValueError(f"the table {table.name!r} does not fit its columns")

    def _effects(self, encoder: Encoder, encoded: EncodedColumns) -> list[tuple[list[str], Floats]]:
        """What each shape and each table adds to each row, with the columns that it is made from."""
        positions = {
            each.column: positions_of(encoder.by_name[each.column], each.knots, encoded[each.column])
            for each in self.shapes
        }
        slots = {name: slots_of(positions[name]) for name in {name for each in self.tables for name in each.columns}}
        effects = [([each.column], each.effect(positions[each.column])) for each in self.shapes]
        return effects + [(list(set(each.columns)), each.effects.take(each.cells(slots))) for each in self.tables]

    def predict(self, encoder: Encoder, encoded: EncodedColumns, rows: int) -> Floats:
        predictor = np.full(rows, float(self.baseline))
        for _, effect in self._effects(encoder, encoded):
            predictor += effect
        return predictor

    def contributions(self, encoder: Encoder, encoded: EncodedColumns, rows: int) -> Floats:
        """By column and row. A table's columns share its effect equally, so the baseline and these add up exactly."""
        by_column = {name: np.zeros(rows) for name in encoder.columns}
        for names, effect in self._effects(encoder, encoded):
            for name in names:
                by_column[name] += effect / len(names)
        return np.array(list(by_column.values())).reshape(len(by_column), rows)
