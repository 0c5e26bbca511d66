"""A column that a caller may name or compute."""

from typing import TypeAlias

import polars as pl

from liftkit.data.columns import named_like_id
from liftkit.data.dates import to_datetimes
from liftkit.data.kinds import NumberColumn, read_column
from liftkit.data.numbers import parse_numbers
from liftkit.data.table import Spelling, Table, name_key
from liftkit.errors import DataError

# A column's name, a polars expression, or SQL such as "quantity * price".
Computed: TypeAlias = str | pl.Expr


def columns_in(table: Table, wanted: Computed | None) -> list[str]:
    """The columns to read for it."""
    if wanted is None:
        return []
    if isinstance(wanted, pl.Expr):
        return [table.resolve(name) for name in wanted.meta.root_names()]
    if not isinstance(wanted, str) or table.matches(wanted) or wanted.replace(" ", "").isidentifier():
        return [table.resolve(wanted)]
    return [name for name in table.columns if name and name_key(name) in wanted.casefold()] or [table.resolve(wanted)]


def computed(table: Table, frame: pl.DataFrame, wanted: Computed, role: str) -> pl.Series:
    """`frame` holds its `columns_in`."""
    if isinstance(wanted, str) and table.matches(wanted):
        return frame.get_column(table.resolve(wanted))
    inputs = pl.DataFrame([frame.get_column(name) for name in dict.fromkeys(columns_in(table, wanted))])
    if table.spelling.untyped:
        inputs = pl.DataFrame([_typed(column, table.spelling) for column in inputs])
    if isinstance(wanted, pl.Expr):
        try:
            result = inputs.select(wanted)
        except pl.exceptions.PolarsError as error:
            raise DataError(f"Could not compute {role}: {str(error).splitlines()[0]}") from error
    else:
        from liftkit.data.duck import query_frames

        result = query_frames(f"SELECT ({wanted}) FROM data", {"data": inputs})
    if result.shape != (frame.height, 1):
        raise DataError(f"{role} must give one value for each row; got {wanted}.")
    return result.to_series().alias(role)


def _typed(column: pl.Series, spelling: Spelling) -> pl.Series:
    """A text file's numbers and dates as such. Invoice numbers with some letters among them stay text."""
    if column.dtype != pl.String or (named_like_id(column.name) and parse_numbers(column, spelling).strays.len()):
        return column
    found = read_column(column, spelling, categorical=False, optional=False)
    if not isinstance(found, NumberColumn):
        return column
    return to_datetimes(column, spelling) if found.is_date else pl.Series(column.name, found.values, nan_to_null=True)
