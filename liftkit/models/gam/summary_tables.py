"""An additive predictor as tables to read: its importance, its shapes and its terms."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import polars as pl

from liftkit.models.features.columns import MISSING, CategoryInput, Input
from liftkit.models.features.encoder import Encoder
from liftkit.models.gam.predictor import AdditivePredictor, Shape
from liftkit.models.glm.inference import estimates_of
from liftkit.stats.intervals import z_value

_SHAPES = {"feature": pl.String, "value": pl.String, "number": pl.Float64}
_SHAPES |= dict.fromkeys(("effect", "effect_low", "effect_high", "n"), pl.Float64)


def importance_table(encoder: Encoder, *predictors: AdditivePredictor) -> pl.DataFrame:
    """Each term's mean absolute effect over the training rows, as a share of the total."""
    sizes = defaultdict(float, dict.fromkeys(encoder.columns, 0.0))
    for predictor in predictors:
        for shape in predictor.shapes:
            sizes[shape.column] += np.average(np.abs(shape.effects), weights=shape.counts)
        for table in predictor.tables:
            sizes[table.name] += np.average(np.abs(table.effects), weights=table.counts)
    values = np.array(list(sizes.values()), float)
    shares = values / values.sum() if values.any() else np.ones(len(values)) / max(len(values), 1)
    table = pl.DataFrame({"feature": pl.Series(list(sizes), dtype=pl.String), "importance": shares})
    return table.sort("importance", descending=True, maintain_order=True)


def _values(source: Input, shape: Shape) -> list[tuple[str, float | None]]:
    """Each slot's label, and its number if it has one. The last slot is left out if no training row was in it."""
    if isinstance(source, CategoryInput):
        return [(level, None) for level in source.cells]
    knots = shape.knots.tolist()
    labels = [str(date(1970, 1, 1) + timedelta(each)) if source.is_date else f"{each:.15g}" for each in knots]
    return [*zip(labels, knots, strict=True), *[(MISSING, None)] * source.had_nulls]


def shapes_table(encoder: Encoder, predictor: AdditivePredictor, level: float) -> pl.DataFrame:
    """The most important feature comes first."""
    by_column, reach, rows = {each.column: each for each in predictor.shapes}, z_value(level), []
    for name in filter(by_column.__contains__, importance_table(encoder, predictor)["feature"]):
        shape = by_column[name]
        figures = np.column_stack([*(shape.effects + side * reach * shape.errors for side in (0, -1, 1)), shape.counts])
        rows += [
            (name, *value, *own)
            for value, own in zip(_values(encoder.by_name[name], shape), figures.tolist(), strict=False)
        ]
    return pl.DataFrame(rows, _SHAPES, orient="row")


def terms_table(predictor: AdditivePredictor, shapes: pl.DataFrame, level: float) -> pl.DataFrame:
    effect = np.append(predictor.baseline, shapes["effect"])
    low, high = (np.append(np.nan, shapes[f"effect_{side}"]) for side in ("low", "high"))
    estimates = estimates_of(effect, low, high, (high - effect) / z_value(level), effect * np.nan)
    return estimates.table({"term": ["intercept", *(shapes["feature"] + "=" + shapes["value"])]})
