"""Columns copied from a text file into a format that has types."""

import polars as pl

from liftkit.data.columns import named_like_id
from liftkit.data.numbers import to_numbers
from liftkit.data.table import Spelling
from liftkit.runtime.threads import run_all

_WHOLE = r"-?(?:0|[1-9]\d{0,14})"


def with_numbers(frame: pl.DataFrame, spelling: Spelling, is_number: dict[str, bool]) -> pl.DataFrame:
    """Numbers as numbers. A column that `is_number` does not settle stays text if it could be an id or a code."""

    def retyped(column: pl.Series) -> pl.Series:
        known = is_number.get(column.name)
        if column.dtype != pl.String or known is False or not column.count():
            return column
        if column.head(1).str.contains(r"^\p{L}").any() and not known:
            return column
        is_whole = column.str.contains(f"^{_WHOLE}$").all()
        if known:
            return column.cast(pl.Int64) if is_whole else to_numbers(column, spelling)
        if named_like_id(column.name):
            return column
        distinct = column.drop_nulls().n_unique()
        if is_whole:
            return column if distinct == column.count() else column.cast(pl.Int64)
        may_group = spelling.decimal == "," or (spelling.points_may_group and column.str.contains(r"\.\d{3}$").any())
        if may_group or not column.str.contains(rf"^{_WHOLE}(?:\.\d+)?$").all():
            return column
        numbers = column.cast(pl.Float64)
        return numbers if numbers.drop_nulls().n_unique() == distinct else column

    return pl.DataFrame(dict(zip(frame.columns, run_all(retyped, frame.get_columns()), strict=True)))
