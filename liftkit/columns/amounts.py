"""Reading columns that need a finite number in every row: scores, weights and amounts of money."""

import numpy as np
import polars as pl

from liftkit.columns.numbers import to_numbers
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Flags, Floats, read_only
from liftkit.engine.parallel import SCAN_ROWS, chunk_slices, run_all
from liftkit.errors import DataError
from liftkit.messages import Count, PythonAdvice, RowNumber
from liftkit.notes import note


def finite_numbers(column: pl.Series, parsing: ParseOptions, role: str) -> Floats:
    """`role` is what messages call the column, such as "score"."""
    name = column.name
    values = read_only(to_numbers(column, parsing).to_numpy())
    chunks = [] if column.dtype.is_integer() and not column.has_nulls() else chunk_slices(len(values), SCAN_ROWS)
    if not all(run_all(lambda rows: np.isfinite(values[rows]).all(), chunks)):
        missing = np.isnan(values)
        bad, problem = (missing, "null or NaN") if missing.any() else (np.isinf(values), "infinite")
        finding = f"The {role} {name!r} is {problem} in {np.count_nonzero(bad):,} of " + Count(len(values))
        place = ", first in row " + RowNumber(np.argmax(bad) + 1)
        advice = f". Give those rows a {role}, or " + PythonAdvice(f"pass data.filter(pl.col({name!r}).is_finite())")
        raise DataError(finding, place, advice, ".", code="not_finite", columns=[name])
    return values


def row_weights(column: pl.Series, parsing: ParseOptions, *, allow_all_zero: bool = False) -> Floats:
    weights = finite_numbers(column, parsing, "weight")
    if weights.min(initial=0) < 0:
        negative = weights[weights < 0]
        finding = f"The weight {column.name!r} is negative in " + Count(len(negative)) + f", such as {negative[0]:g}."
        advice = " A weight says how many rows a row stands for: mend or drop those."
        raise DataError(finding, advice, code="negative_weight", columns=[column.name])
    if not (allow_all_zero or weights[:1].any() or weights.any()):
        raise no_weight(column.name)
    return weights


def no_weight(name: str) -> DataError:
    return DataError(f"The weight {name!r} is zero in every row, which leaves nothing to count.", columns=[name])


def amounts_of(column: pl.Series, parsing: ParseOptions, events: Flags, notes: list[str]) -> Floats:
    """Read money, such as spend. A null counts as 0 for a non-event, since exports leave non-buyers blank."""
    numbers = to_numbers(column, parsing).fill_nan(None)
    if numbers.has_nulls() and (is_blank := numbers.is_null() & pl.Series(~events)).any():
        finding = f"{column.name!r} is null for " + Count(is_blank.sum(), "non-event") + ", and counts there as 0."
        notes.append(note("null_amount", finding, columns=[column.name]))
        numbers = numbers.set(is_blank, 0.0)
    return finite_numbers(numbers, parsing, "value")
