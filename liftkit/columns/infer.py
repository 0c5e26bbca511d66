"""Inferring a column's type: a number, a date or a category. A column of ids or free text is left out."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from liftkit.columns import names
from liftkit.columns.dates import DATE_SHAPE, to_days
from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import Labels, as_text, encode_labels, is_text
from liftkit.columns.numbers import CURRENCY, NATIVE_NUMBERS, looks_like_codes, parse_numbers, to_numbers, trim_text
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.value_counts import ValueCounts, as_value_counts
from liftkit.engine.arrays import Array, Flags, Ints
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.notes import note

_NEARLY_UNIQUE = 0.9
_SAMPLE_ROWS = 1000  # enough to see that a column holds words, before any parsing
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
        return self.with_values(self.values.take(rows))

    def with_values(self, values: Array) -> "NumberColumn":
        return replace(self, values=values)


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    labels: Labels
    notes: list[str] = field(default_factory=list)

    def nulls(self) -> Flags:
        return self.labels.codes < 0

    def take(self, rows: Ints) -> "CategoryColumn":
        return self.with_values(self.labels.codes.take(rows))

    def with_values(self, codes: Ints) -> "CategoryColumn":
        return replace(self, labels=replace(self.labels, codes=codes))


TypedColumn: TypeAlias = NumberColumn | CategoryColumn


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


def read_column(
    source: pl.Series | ValueCounts, parsing: ParseOptions, *, categorical: bool, optional: bool
) -> TypedColumn | LeftOut:
    """Read a feature. An `optional` one, which the caller did not name, is left out if it cannot help."""
    counts = as_value_counts(source)
    name = counts.values.name
    if categorical:
        return _category(counts)
    if optional and (reason := _why_unusable(counts)):
        return LeftOut(name, reason)
    try:
        found = infer_type(counts, parsing)
    except DataError as error:
        advice = "pass " + Option("categorical", [name])
        if error.code == "not_a_number":
            advice = " Mend those values or leave them blank; or, if the column holds codes, " + advice
            raise DataError(error.message, advice, " or ", Option("exclude", [name]), ".") from None
        if error.code in ("not_a_date", "ambiguous_date"):
            raise type(error)(error.message, " If they are not dates, ", advice, ".") from None
        raise
    if optional and isinstance(found, NumberColumn) and not found.is_date and names.named_like_code(name):
        advice = "For a number, name it in " + Option("features", ...) + "."
        found = _category(counts, "is named like a code, so it is used as a category. " + advice)
    if optional and isinstance(found, CategoryColumn):
        # These levels must stay out of saved models and mailed workbooks, so no reason quotes one.
        levels = found.labels.values
        if names.are_email_addresses(ValueCounts(levels).sample(_SAMPLE_ROWS).cast(pl.String)):
            return LeftOut(name, "it holds e-mail addresses")
        if _nearly_unique(counts, len(levels)):
            return LeftOut(name, "nearly every row has its own text")
        if names.named_like_person(name) and (len(levels) > _FEW_PEOPLE or not counts.is_complete):
            return LeftOut(name, "it looks like an identifier")
    return found


def _why_unusable(counts: ValueCounts) -> str | None:
    column, name = counts.values, counts.values.name
    if names.is_unnamed(name):
        return "it has no name, like a row index"
    if not counts.present:
        return "it is empty"
    if not _has_usable_type(column):
        return f"it holds {column.dtype}"
    is_id = names.named_like_customer(name) or (names.named_like_id(name) and _nearly_unique(counts))
    return "it looks like an identifier" if is_id else None


def _has_usable_type(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or is_text(column) or column.dtype in (pl.Boolean, pl.Null, pl.Date, pl.Datetime)


def infer_type(counts: ValueCounts, parsing: ParseOptions) -> TypedColumn:
    """Read a column as numbers, dates or a category, going by its values alone."""
    column, name, dtype = counts.values, counts.values.name, counts.values.dtype
    if not _has_usable_type(column):
        raise DataError(f"The feature {name!r} holds {dtype}. Convert it to numbers, dates or text.", columns=[name])
    if dtype in (pl.Date, pl.Datetime) or (parsing.date_format == "%Y%m%d" and _all_compact_dates(column)):
        return read_as_number(column, parsing, is_date=True)
    if dtype.is_numeric() or dtype == pl.Null:
        return _number(column)
    return _read_text(counts, parsing) if dtype == pl.String else _category(counts)


def read_as_number(column: pl.Series, parsing: ParseOptions, *, is_date: bool) -> NumberColumn:
    """Read a column that is already known, from other rows, to hold numbers or dates."""
    if column.dtype in NATIVE_NUMBERS and not is_date:
        return NumberColumn(column.name, _number(column).values)
    return NumberColumn(column.name, (to_days if is_date else to_numbers)(column, parsing).to_numpy(), is_date)


def read_as_category(column: pl.Series) -> CategoryColumn:
    """Read a column that is known to be a category. Case is kept, since the other rows decide if it matters."""
    return CategoryColumn(column.name, encode_labels(column, keep_case=True))


def _nearly_unique(counts: ValueCounts, distinct: int | None = None) -> bool:
    if counts.count_distinct:
        distinct = counts.count_distinct()
    elif distinct is None:
        distinct = safely_named(counts.values).drop_nulls().n_unique()
    return distinct > max(2, _NEARLY_UNIQUE * counts.present)


def _number(column: pl.Series) -> NumberColumn:
    values = column if column.dtype in NATIVE_NUMBERS and not column.has_nulls() else column.cast(pl.Float64)
    return NumberColumn(column.name, values.to_numpy())


def _category(counts: ValueCounts, why: str = "") -> CategoryColumn:
    """`why` follows the column's name in a note."""
    name, labels = counts.values.name, encode_labels(counts)
    # A fit keeps these codes throughout, so they take the fewest bytes that leave room for one more level.
    labels = replace(labels, codes=labels.codes.astype(np.min_scalar_type(-len(labels.values) - 2)))
    notes = [note("used_as_category", f"{name!r} ", why, columns=[name])] if why else []
    return CategoryColumn(name, labels, [*notes, *labels.notes])


def _words(counts: ValueCounts) -> CategoryColumn:
    found = _category(counts)
    levels = safely_named(found.labels.values)
    numeric = levels.filter(levels.str.contains(r"^\W*(?:[A-Z]{3} )?\d"))
    share_a_unit = len(numeric) > 2 and numeric.str.replace(r"\d[\d.,]*", "").n_unique() == 1
    if len(numeric) > len(levels) / 2 and (len(numeric) > _FEW_VALUES or share_a_unit):
        finding = f"{found.name!r} is used as a category: its values, such as {numeric[0]!r}, do not all read as"
        advice = " numbers or dates. Convert it if it should be either."
        found.notes.append(note("used_as_category", finding, advice, columns=[found.name]))
    return found


def _read_text(counts: ValueCounts, parsing: ParseOptions) -> TypedColumn:
    column, sample = counts.values, counts.sample(_SAMPLE_ROWS)
    is_plain = parsing.date_format is None and sample.cast(pl.Float64, strict=False).is_finite().sum() == len(sample)
    if not is_plain and len(sample := trim_text(sample).drop_nulls()):
        if _mostly_dates(sample, parsing):
            return read_as_number(column, parsing, is_date=True)
        if not sample.str.replace(CURRENCY, "").str.contains(r"^[^\p{L}]*\d[^\p{L}]*(?:[eE][+-]?\d+)?$").any():
            return _words(counts)

    parsed = parse_numbers(column, parsing)
    numbers = ValueCounts(parsed.values, counts.counts).present
    strays = 0 if parsed.first_stray is None else counts.rows(parsed.is_stray)
    if numbers <= strays:
        return _words(counts)
    values = safely_named(parsed.values)
    is_whole = (values == values.floor()).fill_null(False)
    if is_whole.any() and looks_like_codes(column.filter(is_whole)):
        return _category(counts, "is used as a category: it has leading zeros or very long digits.")
    if not parsing.untyped and not safely_named(column).str.contains(r"\d[.,]\d").any():
        return _category(counts, "holds digits typed as text, and is used as a category; cast it for a number.")
    if not strays:
        return _number(parsed.values)
    if parsed.values.n_unique() > _FEW_VALUES or strays <= _FEW_STRAYS * (numbers + strays):
        raise parsed.stray_error(counts)
    return _category(counts, f"is used as a category: beside numbers it holds {parsed.first_stray!r}.")


def _all_compact_dates(column: pl.Series) -> bool:
    if not (column.dtype.is_integer() or column.dtype == pl.String) or not column.count():
        return False
    return as_text(column).drop_nulls().str.contains(r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d$").all()


def _mostly_dates(sample: pl.Series, parsing: ParseOptions) -> bool:
    is_date = sample.str.contains(DATE_SHAPE)
    # Eight digits in a row could be any number, so only a format with separators marks a column as dates.
    if parsing.date_format is not None and "%" in parsing.date_format:
        is_date |= sample.str.to_datetime(parsing.date_format, strict=False).is_not_null() & sample.str.contains(r"\D")
    return bool(is_date.sum() * 2 > len(sample))
