"""Moving a predictor that was fitted on the buyers alone onto the encoder of all the rows."""

from dataclasses import replace

import numpy as np

from liftkit.engine.arrays import Ints
from liftkit.models.features.columns import CategoryInput, Input
from liftkit.models.features.encoder import Encoder
from liftkit.models.gam.predictor import AdditivePredictor, Shape


def on_all_levels(predictor: AdditivePredictor, own: Encoder, full: Encoder) -> AdditivePredictor:
    """A level that no buyer had is treated as an unseen one, and so gets the average size."""
    slots = {
        each.column: _slots(each, own.by_name[each.column], full.by_name[each.column]) for each in predictor.shapes
    }
    shapes = [
        replace(shape, **{name: getattr(shape, name)[slots[shape.column]] for name in ("effects", "errors", "counts")})
        for shape in predictor.shapes
    ]
    tables = [
        replace(
            table,
            groups=[
                np.take(each, slots[name]).tolist() for name, each in zip(table.columns, table.groups, strict=True)
            ],
        )
        for table in predictor.tables
    ]
    return replace(predictor, shapes=shapes, tables=tables)


def _slots(shape: Shape, own: Input, full: Input) -> Ints:
    """For each of the column's slots among all the rows, its slot among the buyers."""
    if not (isinstance(own, CategoryInput) and isinstance(full, CategoryInput)):
        return np.arange(len(shape.effects))
    places, unseen = {level: place for place, level in enumerate(own.levels)}, len(own.cells)
    nulls = [len(own.levels)] * full.had_nulls  # which is `unseen`, if no buyer had a null
    return np.array([*(places.get(level, unseen) for level in full.levels), *nulls, unseen])
