"""Whether a column is a number, a date, a category, or of no use as any of them."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from liftkit.columns.dates import DATE_SHAPE, to_days
from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import Labels, as_text, encode_labels, is_text, narrowed
from liftkit.columns.names import (
    are_email_addresses,
    is_unnamed,
    named_like_code,
    named_like_customer,
    named_like_id,
    named_like_person,
)
from liftkit.columns.numbers import CURRENCY, NATIVE_NUMBERS, NULL_WORDS, looks_like_codes, parse_numbers, to_numbers
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.value_counts import ValueCounts, as_value_counts
from liftkit.engine.arrays import Array, Flags, Ints
from liftkit.errors import DataError

_NEARLY_UNIQUE = 0.9
_GLANCE = 1000  # values that settle a column as words, before any parsing
_FEW_VALUES = 10
_FEW_PEOPLE = 20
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
        return self.holding(self.values.take(rows))

    def holding(self, values: Array) -> "NumberColumn":
        return replace(self, values=values)


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    labels: Labels
    notes: list[str] = field(default_factory=list)

    def nulls(self) -> Flags:
        return self.labels.codes < 0

    def take(self, rows: Ints) -> "CategoryColumn":
        return self.holding(self.labels.codes.take(rows))

    def holding(self, codes: Ints) -> "CategoryColumn":
        return replace(self, labels=replace(self.labels, codes=codes))


TypedColumn: TypeAlias = NumberColumn | CategoryColumn


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


def read_column(
    source: pl.Series | ValueCounts, spelling: ParseOptions, *, categorical: bool, optional: bool
) -> TypedColumn | LeftOut:
    """`optional` columns, those that the caller did not name, are left out where they cannot help."""
    tally = as_value_counts(source)
    column = tally.values
    name, dtype = column.name, column.dtype
    if categorical:
        return _category(tally)
    if optional and is_unnamed(name):
        return LeftOut(name, "it has no name, like a row index")
    if optional and not tally.present:
        return LeftOut(name, "it is empty")
    if optional and (dtype.is_nested() or dtype == pl.Object):
        return LeftOut(name, f"it holds {dtype}")
    if optional and named_like_customer(name):
        return LeftOut(name, "it looks like an identifier")
    if optional and named_like_id(name) and _nearly_unique(tally, safely_named(column).drop_nulls().n_unique()):
        return LeftOut(name, "it looks like an identifier")
    if spelling.date_format == "%Y%m%d" and _all_compact_dates(column):
        return read_as_number(column, spelling, is_date=True)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return read_as_number(column, spelling, is_date=True)
    is_number = dtype.is_numeric() or dtype == pl.Null
    if not (is_number or is_text(column) or dtype == pl.Boolean):
        if optional:
            return LeftOut(name, f"it holds {dtype}")
        raise DataError(f"The feature {name!r} holds {dtype}. Convert it to numbers, dates or text.")
    found = _number(column) if is_number else _read_text(tally, spelling) if dtype == pl.String else _category(tally)
    if optional and isinstance(found, NumberColumn) and not found.is_date and named_like_code(name):
        note = f"{name!r} is named like a code, so it is used as a category. For a number, name it in features=."
        found = _category(tally, note)
    if optional and isinstance(found, CategoryColumn):
        # Its levels would go into saved models and mailed workbooks, so no reason quotes one.
        levels = found.labels.values
        if are_email_addresses(ValueCounts(levels).glance(_GLANCE).cast(pl.String)):
            return LeftOut(name, "it holds e-mail addresses")
        if _nearly_unique(tally, len(levels)):
            return LeftOut(name, "nearly every row has its own text")
        if named_like_person(name) and (len(levels) > _FEW_PEOPLE or not tally.is_complete):
            return LeftOut(name, "it looks like an identifier")
    return found


def read_as_number(column: pl.Series, spelling: ParseOptions, *, is_date: bool) -> NumberColumn:
    """For a column whose kind other rows have already decided."""
    if column.dtype in NATIVE_NUMBERS and not is_date:
        return NumberColumn(column.name, _number(column).values)
    return NumberColumn(column.name, (to_days if is_date else to_numbers)(column, spelling).to_numpy(), is_date)


def read_as_category(column: pl.Series) -> CategoryColumn:
    """Likewise. Those other rows also decide whether case matters, so here it is kept."""
    return CategoryColumn(column.name, encode_labels(column, keep_case=True))


def _nearly_unique(tally: ValueCounts, distinct: int) -> bool:
    return (tally.count_distinct() if tally.count_distinct else distinct) > max(2, _NEARLY_UNIQUE * tally.present)


def _number(column: pl.Series) -> NumberColumn:
    values = column if column.dtype in NATIVE_NUMBERS and not column.has_nulls() else column.cast(pl.Float64)
    return NumberColumn(column.name, values.to_numpy())


def _category(tally: ValueCounts, *notes: str) -> CategoryColumn:
    labels = encode_labels(tally)
    # A fit holds these codes to the end, so they take the fewest bytes that leave room for one more level.
    labels = replace(labels, codes=labels.codes.astype(np.min_scalar_type(-len(labels.values) - 2)))
    return CategoryColumn(tally.values.name, labels, [*notes, *labels.notes])


def _words(tally: ValueCounts) -> CategoryColumn:
    found = _category(tally)
    levels = safely_named(found.labels.values)
    numeric = levels.filter(levels.str.contains(r"^\W*(?:[A-Z]{3} )?\d"))
    share_a_unit = len(numeric) > 2 and numeric.str.replace(r"\d[\d.,]*", "").n_unique() == 1
    if len(numeric) > len(levels) / 2 and (len(numeric) > _FEW_VALUES or share_a_unit):
        found.notes.append(
            f"{found.name!r} is used as a category: its values, such as {numeric[0]!r}, do not all read as numbers "
            "or dates. Convert it if it should be either."
        )
    return found


def _read_text(tally: ValueCounts, spelling: ParseOptions) -> TypedColumn:
    column, name = tally.values, tally.values.name
    glance = tally.glance(_GLANCE)
    if spelling.date_format is None and glance.cast(pl.Float64, strict=False).is_finite().sum() == len(glance):
        glance = glance.clear()  # plain numbers, as far as it shows
    else:
        glance = narrowed(glance).str.strip_chars()
        glance = glance.filter(~glance.str.to_lowercase().is_in(NULL_WORDS))
    if glance.len():
        if _mostly_dates(glance, spelling):
            try:
                return read_as_number(column, spelling, is_date=True)
            except DataError as error:
                raise type(error)(f"{error} If they are not dates, pass categorical=[{name!r}].") from None
        if not glance.str.replace(CURRENCY, "").str.contains(r"^[^\p{L}]*\d[^\p{L}]*(?:[eE][+-]?\d+)?$").any():
            return _words(tally)

    parsed = parse_numbers(column, spelling)
    numbers, strays = (
        ValueCounts(parsed.values, tally.counts).present,
        0 if parsed.first_stray is None else tally.rows(parsed.is_stray),
    )
    if numbers <= strays:
        return _words(tally)
    values = safely_named(parsed.values)
    is_whole = (values == values.floor()).fill_null(False)
    if is_whole.any() and looks_like_codes(column.filter(is_whole)):
        return _category(tally, f"{name!r} is used as a category: it has leading zeros or very long digits.")
    if not spelling.untyped and not safely_named(column).str.contains(r"\d[.,]\d").any():
        return _category(
            tally, f"{name!r} holds digits typed as text, and is used as a category; cast it for a number."
        )
    if not strays:
        return _number(parsed.values)
    if parsed.values.n_unique() > _FEW_VALUES or strays <= _FEW_STRAYS * (numbers + strays):
        raise DataError(
            f"{parsed.stray_message(tally)} Mend those values or leave them blank; or, if the column holds codes, "
            f"pass categorical=[{name!r}] or exclude=[{name!r}]."
        )
    return _category(tally, f"{name!r} is used as a category: beside numbers it holds {parsed.first_stray!r}.")


def _all_compact_dates(column: pl.Series) -> bool:
    if not (column.dtype.is_integer() or column.dtype == pl.String) or not column.count():
        return False
    return as_text(column).drop_nulls().str.contains(r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d$").all()


def _mostly_dates(glance: pl.Series, spelling: ParseOptions) -> bool:
    is_date = glance.str.contains(DATE_SHAPE)
    # Eight digits in a row could be any number, so only a format with separators marks a column as dates.
    if spelling.date_format is not None and "%" in spelling.date_format:
        is_date |= glance.str.to_datetime(spelling.date_format, strict=False).is_not_null() & glance.str.contains(r"\D")
    return bool(is_date.sum() * 2 > len(glance))
