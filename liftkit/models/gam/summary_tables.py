"""An additive predictor as tables to read: its importance, its shapes and its terms."""

from collections import defaultdict

import numpy as np
import polars as pl

from liftkit.models.features.columns import MISSING, CategoryInput, Input
from liftkit.models.features.encoder import Encoder
from liftkit.models.gam.predictor import AdditivePredictor, Shape
from liftkit.models.glm.inference import estimates_of
from liftkit.models.importance import EffectSizes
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
    return EffectSizes.of(sizes).table()


def _number_labels(knots: list[float]) -> list[str]:
    """Whole numbers in full, and others in six digits, or in as many as tell them apart."""
    for digits in range(6, 18):
        labels = [f"{each:.{max(digits, 15 * (abs(each) >= 1e5))}g}" for each in knots]
        if len(set(labels)) == len(labels):
            break
    return labels


def _date_labels(days: list[float]) -> list[str]:
    """With the time of day only if some knot has one."""
    seconds = np.round(np.array(days) * 86_400).astype(np.int64)
    times = np.datetime_as_string(seconds.astype("datetime64[s]"), "s" if (seconds % 86_400).any() else "D")
    return [each.replace("T", " ") for each in times.tolist()]


def _values(source: Input, shape: Shape) -> list[tuple[str, float | None] | None]:
    """Each slot's label, and its number if it has one. The last slot is left out if no training row was in it."""
    if isinstance(source, CategoryInput):
        return [(level, None) for level in source.cells]
    knots = shape.knots.tolist()
    if not shape.counts[:-1].any():  # the column is null in every row, so its one knot stands for nothing
        return [None, (MISSING, None)]
    labels = _date_labels(knots) if source.is_date else _number_labels(knots)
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
            if value
        ]
    return pl.DataFrame(rows, _SHAPES, orient="row")


def terms_table(predictor: AdditivePredictor, shapes: pl.DataFrame, level: float) -> pl.DataFrame:
    """A regression's terms are per unit or against a reference level. `against` says that these are not."""
    effect = np.append(predictor.baseline, shapes["effect"])
    low, high = (np.append(np.nan, shapes[f"effect_{side}"]) for side in ("low", "high"))
    estimates = estimates_of(effect, low, high, (high - effect) / z_value(level), effect * np.nan)
    table = estimates.table({"term": ["intercept", *(shapes["feature"] + "=" + shapes["value"])]})
    return table.with_columns(against=pl.Series([None, *["average"] * shapes.height], dtype=pl.String))
