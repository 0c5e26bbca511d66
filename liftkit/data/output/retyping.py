"""Columns copied from a text file into a format that has types."""

import polars as pl

from liftkit.data.batches import Batches, Reader
from liftkit.data.values.columns import named_like_id
from liftkit.data.values.numbers import to_numbers
from liftkit.runtime.threads import run_all

_WHOLE = r"-?(?:0|[1-9]\d{0,14})"


def with_numbers(batches: Batches, is_number: dict[str, bool]) -> Reader[pl.DataFrame]:
    """Numbers as numbers. A column that `is_number` does not settle stays text if it could be an id or a code."""
    names = batches.empty.columns
    types = batches.for_columns(lambda name: _number_type(batches, name, is_number.get(name)), names)
    spellings = {name: batches.number_spelling(name) for name in names if is_number.get(name)}

    def retyped(column: pl.Series, dtype: type[pl.DataType] | None) -> pl.Series:
        if dtype == pl.Float64 and column.name in spellings:
            return to_numbers(column, spellings[column.name])
        return column.cast(dtype) if dtype else column

    return lambda frame: pl.DataFrame(run_all(lambda pair: retyped(*pair), list(zip(frame, types, strict=True))))


def _number_type(batches: Batches, name: str, known: bool | None) -> type[pl.DataType] | None:
    if batches.empty.get_column(name).dtype != pl.String or known is False or (named_like_id(name) and not known):
        return None
    tally, spelling = batches.survey(name), batches.table.spelling
    column = tally.values
    if not tally.present or (column.head(1).str.contains(r"^\p{L}").any() and not known):
        return None
    is_whole = column.str.contains(f"^{_WHOLE}$").all()
    if known:
        return pl.Int64 if is_whole else pl.Float64
    distinct = column.drop_nulls().n_unique()
    if is_whole:
        return None if (tally.count_distinct() if tally.count_distinct else distinct) == tally.present else pl.Int64
    may_group = spelling.decimal == "," or (spelling.points_may_group and column.str.contains(r"\.\d{3}$").any())
    if may_group or not column.str.contains(rf"^{_WHOLE}(?:\.\d+)?(?:e-\d+)?$").all():
        return None
    return pl.Float64 if column.cast(pl.Float64).drop_nulls().n_unique() == distinct else None
