"""Whether a column is a number, a date, a category, or of no use as any of them."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from liftkit.data.columns import is_unnamed, named_like_id
from liftkit.data.dates import DATE_SHAPE, to_days
from liftkit.data.labels import Labels, encode_labels, is_text, narrowed
from liftkit.data.numbers import CURRENCY, NATIVE_NUMBERS, NULL_WORDS, looks_like_codes, parse_numbers, to_numbers
from liftkit.data.table import Spelling
from liftkit.errors import DataError
from liftkit.runtime.arrays import Array, Flags, Ints

_NEARLY_UNIQUE = 0.9
_GLANCE = 1000  # values that settle a column as words, before any parsing
_FEW_VALUES = 10
_FEW_STRAYS = 0.05


@dataclass(frozen=True)
class NumberColumn:
    name: str
    values: Array  # NaN where null
    is_date: bool = False
    notes: list[str] = field(default_factory=list)

    def nulls(self) -> Flags:
        return np.isnan(self.values)

    def take(self, rows: Ints) -> "NumberColumn":
        return replace(self, values=self.values.take(rows))


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    labels: Labels
    notes: list[str] = field(default_factory=list)

    def nulls(self) -> Flags:
        return self.labels.codes < 0

    def take(self, rows: Ints) -> "CategoryColumn":
        return replace(self, labels=replace(self.labels, codes=self.labels.codes.take(rows)))


TypedColumn: TypeAlias = NumberColumn | CategoryColumn


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


def read_column(column: pl.Series, spelling: Spelling, *, categorical: bool, optional: bool) -> TypedColumn | LeftOut:
    """`optional` columns, those that the caller did not name, are left out where they cannot help."""
    name, dtype = column.name, column.dtype
    if categorical:
        return _category(column)
    if optional and is_unnamed(name):
        return LeftOut(name, "it has no name, like a row index")
    if optional and not column.count():
        return LeftOut(name, "it is empty")
    if optional and named_like_id(name) and _nearly_unique(column.drop_nulls().n_unique(), column.count()):
        return LeftOut(name, "it looks like an identifier")
    if spelling.date_format == "%Y%m%d" and _all_compact_dates(column):
        return read_as_number(column, spelling, is_date=True)
    if dtype.is_numeric() or dtype == pl.Null:
        return _number(column)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return read_as_number(column, spelling, is_date=True)
    if not (is_text(column) or dtype == pl.Boolean):
        if optional:
            return LeftOut(name, f"it holds {dtype}")
        raise DataError(f"The feature {name!r} holds {dtype}. Convert it to numbers, dates or text.")

    found = _read_text(column, spelling) if dtype == pl.String else _category(column)
    if optional and isinstance(found, CategoryColumn) and _nearly_unique(len(found.labels.values), column.count()):
        return LeftOut(name, f"nearly every row has its own text, such as {found.labels.values[0]!r}")
    return found


def read_as_number(column: pl.Series, spelling: Spelling, *, is_date: bool) -> NumberColumn:
    """For a column whose kind other rows have already decided."""
    return NumberColumn(column.name, (to_days if is_date else to_numbers)(column, spelling).to_numpy(), is_date)


def read_as_category(column: pl.Series) -> CategoryColumn:
    """Likewise. Those other rows also decide whether case matters, so here it is kept."""
    return CategoryColumn(column.name, encode_labels(column, is_id=True))


def _nearly_unique(distinct: int, rows: int) -> bool:
    return distinct > max(2, _NEARLY_UNIQUE * rows)


def _number(column: pl.Series) -> NumberColumn:
    notes = []
    if named_like_id(column.name):
        notes.append(f"{column.name!r} is named like a code but is used as a number; see categorical= and exclude=.")
    values = column if column.dtype in NATIVE_NUMBERS and not column.has_nulls() else column.cast(pl.Float64)
    return NumberColumn(column.name, values.to_numpy(), notes=notes)


def _category(column: pl.Series, *notes: str) -> CategoryColumn:
    labels = encode_labels(column)
    return CategoryColumn(column.name, labels, [*notes, *labels.notes])


def _words(column: pl.Series) -> CategoryColumn:
    found = _category(column)
    levels = found.labels.values
    numeric = levels.filter(levels.str.contains(r"^\W*(?:[A-Z]{3} )?\d"))
    share_a_unit = len(numeric) > 2 and numeric.str.replace(r"\d[\d.,]*", "").n_unique() == 1
    if len(numeric) > len(levels) / 2 and (len(numeric) > _FEW_VALUES or share_a_unit):
        found.notes.append(
            f"{column.name!r} is used as a category: its values, such as {numeric[0]!r}, do not all read as numbers "
            "or dates. Convert it if it should be either."
        )
    return found


def _read_text(column: pl.Series, spelling: Spelling) -> TypedColumn:
    name = column.name
    present = column.drop_nulls()
    glance = narrowed(present.gather_every(len(present) // _GLANCE + 1)).str.strip_chars()
    glance = glance.filter(~glance.str.to_lowercase().is_in(NULL_WORDS))
    if glance.len():
        if _mostly_dates(glance, spelling):
            try:
                return read_as_number(column, spelling, is_date=True)
            except DataError as error:
                raise DataError(f"{error} If they are not dates, pass categorical=[{name!r}].") from None
        if not glance.str.replace(CURRENCY, "").str.contains(r"^[^\p{L}]*\d[^\p{L}]*(?:[eE][+-]?\d+)?$").any():
            return _words(column)

    parsed = parse_numbers(column, spelling)
    numbers, strays = parsed.values.count(), len(parsed.strays)
    if numbers <= strays:
        return _words(column)
    if looks_like_codes(column):
        return _category(column, f"{name!r} is used as a category: it has leading zeros or very long digits.")
    if not spelling.untyped and not column.str.contains(r"\d[.,]\d").any():
        return _category(
            column, f"{name!r} holds digits typed as text, and is used as a category; cast it for a number."
        )
    if not strays:
        return _number(parsed.values)
    if parsed.values.n_unique() > _FEW_VALUES or strays <= _FEW_STRAYS * (numbers + strays):
        raise DataError(
            f"{parsed.stray_message()} Mend those values or leave them blank; or, if the column holds codes, "
            f"pass categorical=[{name!r}] or exclude=[{name!r}]."
        )
    return _category(column, f"{name!r} is used as a category: beside numbers it holds {parsed.strays[0]!r}.")


def _all_compact_dates(column: pl.Series) -> bool:
    if not (column.dtype.is_integer() or column.dtype == pl.String) or not column.count():
        return False
    return column.drop_nulls().cast(pl.String).str.contains(r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d$").all()


def _mostly_dates(glance: pl.Series, spelling: Spelling) -> bool:
    is_date = glance.str.contains(DATE_SHAPE)
    # Eight digits in a row could be any number, so only a format with separators marks a column as dates.
    if spelling.date_format is not None and "%" in spelling.date_format:
        is_date |= glance.str.to_datetime(spelling.date_format, strict=False).is_not_null() & glance.str.contains(r"\D")
    return bool(is_date.sum() * 2 > len(glance))
