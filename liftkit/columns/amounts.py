"""Checked columns of numbers, and what a column's name says about it."""

import numpy as np
import polars as pl

from liftkit.columns.numbers import to_numbers
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Flags, Floats, read_only
from liftkit.engine.parallel import SCAN_ROWS, chunk_slices, run_all
from liftkit.errors import DataError
from liftkit.messages import Count, Message
from liftkit.phrases import counted


def finite_numbers(column: pl.Series, spelling: ParseOptions, role: str) -> Floats:
    """A column that needs a number in every row. `role` is what it is to the caller, such as "score"."""
    name = column.name
    values = read_only(to_numbers(column, spelling).to_numpy())
    is_sure = column.dtype.is_integer() and not column.has_nulls()
    if not is_sure and not all(
        run_all(lambda rows: np.isfinite(values[rows]).all(), chunk_slices(len(values), SCAN_ROWS))
    ):
        missing = np.isnan(values)
        bad, problem = (missing, "null or NaN") if missing.any() else (np.isinf(values), "infinite")
        raise DataError(
            f"The {role} {name!r} is {problem} in {np.count_nonzero(bad):,} of {counted(len(values), 'row')}, "
            f"first in row {np.argmax(bad) + 1:,}. Give those rows a {role}, or pass "
            f"data.filter(pl.col({name!r}).is_finite())."
        )
    return values


def row_weights(column: pl.Series, spelling: ParseOptions, *, may_be_none: bool = False) -> Floats:
    weights = finite_numbers(column, spelling, "weight")
    if weights.min(initial=0) < 0:
        negative = weights < 0
        raise DataError(
            f"The weight {column.name!r} is negative in {counted(np.count_nonzero(negative), 'row')}, such as "
            f"{weights[negative][0]:g}. A weight says how many rows a row stands for: mend or drop those."
        )
    if not (may_be_none or weights[:1].any() or weights.any()):
        raise no_weight(column.name)
    return weights


def no_weight(name: str) -> DataError:
    return DataError(f"The weight {name!r} is zero in every row, which leaves nothing to count.")


def amounts_of(column: pl.Series, spelling: ParseOptions, events: Flags, notes: list[str]) -> Floats:
    """Money, such as spend, which exports leave blank for those who did not buy."""
    numbers = to_numbers(column, spelling).fill_nan(None)
    if numbers.has_nulls() and (is_blank := numbers.is_null() & pl.Series(~events)).any():
        notes.append(
            Message(f"{column.name!r} is null for ", Count(is_blank.sum(), "non-event"), ", and counts there as 0.")
        )
        numbers = numbers.set(is_blank, 0.0)
    return finite_numbers(numbers, spelling, "value")
