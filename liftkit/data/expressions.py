"""A column that a caller may name or compute."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from liftkit.columns.dates import names_zone, on_clock, to_datetimes
from liftkit.columns.factorize import safely_named
from liftkit.columns.infer import NumberColumn, read_as_number, read_column
from liftkit.columns.names import name_key, named_like_id
from liftkit.columns.numbers import to_numbers
from liftkit.data.dataset import Dataset, Reader
from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import only_part
from liftkit.errors import AmbiguityError, DataError, LimitError
from liftkit.io.duckdb import query_frames
from liftkit.io.table import FIRST_TEXTS, Table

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
    may_use_all, frames, faults = re.search(r"(?i)(select|distinct|[,.])\s*\*|columns\s*\(|^\s*from", query), {}, []
    for name, table in tables.items():
        names = table.columns if may_use_all else _mentioned(table, query) or table.columns[:1]
        batches = Dataset(table, names, may_stream=False, allow_empty=True)
        typed, own_faults = _typing(batches, names)
        frames[name] = only_part(batches.map(typed))
        faults += own_faults
    zone = next((table.spelling.zone for table in tables.values()), None)
    with _explaining(faults):
        return query_frames(
            query, {name: each.clear() if without_rows else each for name, each in frames.items()}, parameters, zone
        )


def evaluate_expression(
    table: Table, frame: pl.DataFrame, wanted: Computed, role: str, parameters: Mapping[str, object] | None = None
) -> pl.Series:
    """`frame` holds its `columns_in`."""
    batches = Dataset(replace(table.outline(), fetch=lambda _: frame), columns_in(table, wanted), allow_empty=True)
    return computing(batches, wanted, role, parameters)(frame)


def computing(
    batches: Dataset, wanted: Computed, role: str, parameters: Mapping[str, object] | None = None
) -> Reader[pl.Series]:
    """The batches hold its `columns_in`."""
    table = batches.table
    if isinstance(wanted, str) and table.matches(wanted):
        name = table.resolve(wanted)
        return lambda frame: frame.get_column(name)
    if not batches.is_whole and _looks_at_other_rows(wanted):
        raise LimitError(
            f"{role} looks at other rows than its own, and {table.title} is too large to hold at once. "
            "Compute it as a column first."
        )
    typed, faults = _typing(batches, list(dict.fromkeys(columns_in(table, wanted))))
    zone = table.spelling.zone

    def compute(frame: pl.DataFrame) -> pl.Series:
        with _explaining(faults):
            if isinstance(wanted, str):
                result = query_frames(f"SELECT ({wanted}\n) FROM data", {"data": typed(frame)}, parameters, zone)
            else:
                try:
                    result = typed(frame).select(wanted)
                except pl.exceptions.PolarsError as error:
                    raise DataError(f"Could not compute {role}: {str(error).splitlines()[0]}") from error
        if result.shape != (frame.height, 1):
            raise DataError(f"{role} must give one value for each row; got {wanted}.")
        return result.to_series().alias(role)

    return compute


def _looks_at_other_rows(wanted: Computed) -> bool:
    if isinstance(wanted, pl.Expr):
        return not wanted.meta.is_row_separable()
    code = re.sub(r"'[^']*'", "", wanted)
    has_subquery = re.search(r"(?i)\(\s*(select|from|with)\b", code)
    return bool(re.search(r"(?i)\)\s*over\b", code) or (has_subquery and re.search(r"(?i)\bdata\b", code)))


@contextmanager
def _explaining(faults: list[str]) -> Iterator[None]:
    """If the computing fails, says what stayed text and why."""
    try:
        yield
    except DataError as error:
        if faults:
            raise DataError(f"{faults[0]} So it stays text. {error}") from error
        raise


def _typing(batches: Dataset, names: list[str]) -> tuple[Reader[pl.DataFrame], list[str]]:
    """Gives a text file's numbers and dates their types."""
    faults: list[str] = []
    casts = {name: _cast(batches, name, faults) if batches.table.spelling.untyped else None for name in names}

    def typed(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({name: cast(frame) if cast else frame.get_column(name) for name, cast in casts.items()})

    return typed, faults


def _cast(batches: Dataset, name: str, faults: list[str]) -> Reader[pl.Series] | None:
    if batches.empty.get_column(name).dtype != pl.String or named_like_id(name):
        return None
    tally = batches.survey(name)
    if (column := safely_named(tally.values)).str.contains(r"^\d+[eE]\d+$").any():
        return None
    try:
        found = read_column(tally, batches.table.spelling, categorical=False, optional=False)
    except AmbiguityError:
        raise
    except DataError as error:
        faults.append(str(error).partition(" Mend")[0])
        return None
    if not isinstance(found, NumberColumn):
        return None
    is_date = found.is_date
    spelling = batches.date_spelling(name) if is_date else batches.number_spelling(name)
    if is_date and (zone := spelling.zone) and names_zone(column).any():
        return lambda frame: on_clock(frame.get_column(name), spelling, zone)

    def values(frame: pl.DataFrame) -> Floats:
        column = frame.get_column(name)
        return read_as_number(to_datetimes(column, spelling) if is_date else column, spelling, is_date=is_date).values

    # Shapes cannot tell 1.0 from 1.5, or midnight from noon.
    first = values(tally.values.to_frame()) if is_date and names_zone(column.head(FIRST_TEXTS)).any() else found.values
    is_whole = _are_whole(first) and (tally.is_complete or all(batches.map(values, [name]).collect(_are_whole)))
    if is_date:
        return lambda frame: to_datetimes(frame.get_column(name), spelling).cast(
            pl.Date if is_whole else pl.Datetime("us")
        )
    return lambda frame: (
        to_numbers(frame.get_column(name), spelling).fill_nan(None).cast(pl.Int64 if is_whole else pl.Float64)
    )


def _are_whole(values: Floats) -> bool:
    present = values[~np.isnan(values)]
    return bool((present == np.floor(present)).all() and (np.abs(present) < 2**63).all())


def tables_in(query: str) -> list[str]:
    return re.findall(r"\w+", query)
