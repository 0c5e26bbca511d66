"""An additive predictor as SQL: a CASE for each curve, each category and each table."""

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.features.columns import CategoryInput, Input, NumberInput
from liftkit.models.features.encoder import Encoder
from liftkit.models.gam.predictor import NEAR_KNOT, AdditivePredictor, Shape, Table
from liftkit.models.sql.dialects import Dialect
from liftkit.models.sql.export import level_case, number_sql, sum_sql, value_sql


def additive_sum(dialect: Dialect, encoder: Encoder, predictor: AdditivePredictor) -> str:
    knots = {each.column: each.knots for each in predictor.shapes}
    shapes = [_shape(dialect, encoder.by_name[each.column], each) for each in predictor.shapes]
    tables = [_table(dialect, encoder, each, knots) for each in predictor.tables]
    return sum_sql([f"CAST({number_sql(predictor.baseline)} AS {dialect.double})", *shapes, *tables])


def _number(dialect: Dialect, source: NumberInput) -> str:
    """A null has a slot of its own only if training had nulls. Otherwise it is scored at the mean."""
    value = value_sql(dialect, source)
    return value if source.had_nulls else f"COALESCE({value}, {number_sql(source.mean)})"


def _range_case(value: str, source: NumberInput, bounds: Floats, results: list[str]) -> str:
    """`results` has one for the values below each bound, one for the rest, and one for nulls."""
    branches = [f" WHEN {value} IS NULL THEN {results[-1]}"] * source.had_nulls
    for bound, result, following in zip(bounds, results, results[1:-1], strict=False):
        branches += [f" WHEN {value} < {number_sql(bound)} THEN {result}"] * (result != following)
    return f"CASE{''.join(branches)} ELSE {results[-2]} END" if branches else results[-2]


def _shape(dialect: Dialect, source: Input, shape: Shape) -> str:
    effects = list(map(number_sql, shape.effects))
    if isinstance(source, CategoryInput):
        return level_case(dialect, source, effects)
    value, slopes = _number(dialect, source), np.diff(shape.effects[:-1]) / np.diff(shape.knots)
    lines = [
        f"{effect} + ({value} - {number_sql(knot)}) * {number_sql(slope)}"
        for effect, knot, slope in zip(effects, shape.knots, slopes, strict=False)
    ]
    return _range_case(value, source, shape.knots, [effects[0], *lines, *effects[-2:]])


def _table(dialect: Dialect, encoder: Encoder, table: Table, knots: dict[str, Floats]) -> str:
    digits = []
    for name, groups, place_value in zip(table.columns, table.groups, table.place_values, strict=True):
        source, results = encoder.by_name[name], list(map(str, groups))
        if isinstance(source, CategoryInput):
            group = level_case(dialect, source, results)
        else:
            bounds = knots[name][1:] - NEAR_KNOT * np.diff(knots[name])
            group = _range_case(_number(dialect, source), source, bounds, results)
        digits.append(f"CAST({group} AS BIGINT) * {place_value}")
    cells = "".join(
        f" WHEN {key} THEN {number_sql(each)}" for key, each in zip(table.keys, table.effects, strict=False)
    )
    return f"CASE {' + '.join(digits)}{cells} ELSE {number_sql(table.effects[-1])} END"
