"""A column that a caller may name or compute."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

import polars as pl

from liftkit.data.columns import named_like_id
from liftkit.data.dates import to_datetimes
from liftkit.data.duck import query_frames
from liftkit.data.kinds import NumberColumn, read_column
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
    return _mentioned(table, wanted) or [table.resolve(wanted)]


def _mentioned(table: Table, sql: str) -> list[str]:
    words = sql.replace('""', '"').casefold()
    return [
        name for name in table.columns if name and re.search(rf"(?<![\w$]){re.escape(name_key(name))}(?!\w)", words)
    ]


def query_tables(
    query: str, tables: Mapping[str, Table], parameters: Mapping[str, object], *, without_rows: bool = False
) -> pl.DataFrame:
    """Reads only the columns that the query may use. `without_rows` tries it on their types alone."""
    may_use_all, frames = re.search(r"(?i)(select|distinct|[,.])\s*\*|columns\s*\(|^\s*from", query), {}
    with ExitStack() as stack:
        for name, table in tables.items():
            names = table.columns if may_use_all else _mentioned(table, query) or table.columns[:1]
            frames[name] = stack.enter_context(_typing(table.spelling))(table.read(names, allow_empty=True))
        return query_frames(
            query, {name: each.clear() if without_rows else each for name, each in frames.items()}, parameters
        )


def computed(
    table: Table, frame: pl.DataFrame, wanted: Computed, role: str, parameters: Mapping[str, object] | None = None
) -> pl.Series:
    """`frame` holds its `columns_in`."""
    if isinstance(wanted, str) and table.matches(wanted):
        return frame.get_column(table.resolve(wanted))
    inputs = pl.DataFrame([frame.get_column(name) for name in dict.fromkeys(columns_in(table, wanted))])
    if isinstance(wanted, pl.Expr):
        with _typing(table.spelling) as typed:
            try:
                result = typed(inputs).select(wanted)
            except pl.exceptions.PolarsError as error:
                raise DataError(f"Could not compute {role}: {str(error).splitlines()[0]}") from error
    else:
        with _typing(table.spelling) as typed:
            result = query_frames(f"SELECT ({wanted}\n) FROM data", {"data": typed(inputs)}, parameters)
    if result.shape != (frame.height, 1):
        raise DataError(f"{role} must give one value for each row; got {wanted}.")
    return result.to_series().alias(role)


@contextmanager
def _typing(spelling: Spelling) -> Iterator[Callable[[pl.DataFrame], pl.DataFrame]]:
    """Gives a text file's numbers and dates their types. If the computing then fails, says what stayed text and why."""
    faults: list[str] = []
    try:
        yield (
            lambda frame: (
                pl.DataFrame([_typed(each, spelling, faults) for each in frame]) if spelling.untyped else frame
            )
        )
    except DataError as error:
        if faults:
            raise DataError(f"{faults[0]} So it stays text. {error}") from error
        raise


def _typed(column: pl.Series, spelling: Spelling, faults: list[str]) -> pl.Series:
    if column.dtype != pl.String or named_like_id(column.name) or column.str.contains(r"^\d+[eE]\d+$").any():
        return column
    try:
        found = read_column(column, spelling, categorical=False, optional=False)
    except DataError as error:
        if "two ways" in str(error) or "which part is the day" in str(error):
            raise
        faults.append(str(error).partition(" Mend")[0])
        return column
    if not isinstance(found, NumberColumn):
        return column
    if found.is_date:
        times = to_datetimes(column, spelling)
        return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
    numbers = pl.Series(column.name, found.values, nan_to_null=True)
    whole = numbers.cast(pl.Int64, strict=False)
    return whole if whole.count() == numbers.count() and (whole == numbers).all() else numbers
