"""Parsing numbers from text: decimal commas, thousands separators, currencies and percentages."""

import re
from dataclasses import dataclass, replace

import polars as pl

from liftkit.columns.factorize import in_chunks, safely_named
from liftkit.columns.labels import is_text, to_half_width
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.value_counts import ValueCounts, as_value_counts
from liftkit.errors import AmbiguityError, DataError
from liftkit.messages import Count, Option

NATIVE_NUMBERS = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32, pl.UInt16, pl.UInt8)
NULL_WORDS = ["", "-", ".", "\\n", "na", "n/a", "#n/a", "nan", "null", "none"]

CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|^\\|원|kr\.?|zł|USD|EUR|GBP|KRW|JPY|CNY|CHF|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN)"
_DIGITS = "[\\d.,'\u2019 \u00a0\u202f]+"
SURELY_DECIMAL = r"^-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))$"
_SAMPLE_ROWS = 1000
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


@dataclass(frozen=True)
class ParsedNumbers:
    values: pl.Series  # null where the text is blank or not a number
    text: pl.Series
    decimal: str

    @property
    def is_stray(self) -> pl.Series:
        """Which rows hold text that is neither blank nor a number."""
        return self.values.is_null() & self.text.is_not_null()

    @property
    def first_stray(self) -> str | None:
        return self.text.filter(self.is_stray)[0] if self.values.null_count() > self.text.null_count() else None

    def stray_error(self, counts: ValueCounts, advice: str = "") -> DataError:
        name, extent = self.values.name, Count(counts.rows(self.is_stray)) + f" of {counts.rows():,}"
        finding = f"{name!r} is not a number in " + extent + f", such as {self.first_stray!r}."
        return DataError(finding, advice, code="not_a_number", columns=[name])


def infer_decimal_mark(values: pl.Series, parsing: ParseOptions) -> ParseOptions:
    """Return the options with the decimal mark that these values use."""
    return replace(parsing, decimal=parse_numbers(values, parsing).decimal)


def parse_numbers(column: pl.Series, parsing: ParseOptions) -> ParsedNumbers:
    text = column.cast(pl.String).alias("text")  # polars would take a name such as `^a$` for a pattern
    plain = in_chunks(lambda part: part.cast(pl.Float64, strict=False), text)
    if parsing.decimal != "," and plain.null_count() == text.null_count():
        if parsing.decimal is None:
            _check_points_are_decimal(column.name, text, parsing.points_may_group)
        return ParsedNumbers(plain.alias(column.name), text, ".")

    text = trim_text(text)
    bare, decimal = _strip_symbols(text), parsing.decimal or "."
    if parsing.decimal is not None:
        values = _parse_with(bare, parsing.decimal)
    else:
        values, with_comma = _parse_with(bare, "."), _parse_with(bare, ",")
        if with_comma.count() > values.count():
            values, decimal = with_comma, ","
        elif with_comma.count() == values.count():
            differ = bare.filter(values != with_comma)
            if (commas := differ.filter(differ.str.contains(",", literal=True))).len():
                raise _ambiguous(column.name, commas[0])
            _check_points_are_decimal(column.name, bare, parsing.points_may_group or text.str.contains(CURRENCY).any())
    percent = text.str.contains("%", literal=True).fill_null(False)
    if percent.any():
        values = pl.Series(column.name, values.to_numpy() / 100, nan_to_null=True).zip_with(percent, values)
    return ParsedNumbers(values.alias(column.name), text, decimal)


def trim_text(text: pl.Series) -> pl.Series:
    """Trim spaces, convert full-width characters, and turn words such as NA into null."""
    text = to_half_width(text.alias("text")).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(NULL_WORDS).fill_null(False), None)


def _strip_symbols(text: pl.Series) -> pl.Series:
    """Remove currency and percent signs, and move any minus to the front."""
    bare = text.str.replace_all(rf"\s*(?:{CURRENCY}|%)\s*", "").str.replace("\u2212", "-", literal=True)
    bare = bare.str.replace(r"(\d)([.,])[-\u2013\u2014]+$", "${1}${2}00")  # 50,- is a whole 50
    bare = bare.str.replace(r"^-$", "0")  # accounts write zero as `$ -`; a dash alone is already null
    return bare.str.replace(rf"^\(({_DIGITS})\)$|^({_DIGITS})-$", "-${1}${2}").str.strip_chars()


def has_decimal_commas(text: pl.Series) -> bool:
    bare = _strip_symbols(text.str.strip_chars())
    return _parse_with(bare, ",").count() > _parse_with(bare, ".").count()


def _parse_with(text: pl.Series, decimal: str) -> pl.Series:
    grouping = "[" + ("," if decimal == "." else ".") + " '\u2019\u00a0\u202f]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d*)"
    valid = text.str.contains(rf"(?i)^[+-]?(?:{whole}(?:[{decimal}]\d*)?(?:e[+-]?\d+)?|inf|infinity)$")
    values = text.str.replace_all(grouping, "").str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(~valid.fill_null(False), None)


def _check_points_are_decimal(name: str, text: pl.Series, is_likely: bool) -> None:
    """Refuse 1.234 if no value rules out 1234 and something suggests it, such as a 950 in the column."""
    if any(re.fullmatch(SURELY_DECIMAL, each or "") for each in text.head(3)):
        return
    for part in (text[:_SAMPLE_ROWS], text):
        with_point = part.filter(in_chunks(lambda each: each.str.contains(".", literal=True), part))
        if not with_point.str.contains(_EITHER_WAY).all():
            return
    if with_point.is_empty():
        return
    if (is_likely or text.str.contains(r"^[+-]?\d{3}$").any()) and not text.str.contains(r"\d{4}|[eEnN]").any():
        raise _ambiguous(name, with_point[0])


def _ambiguous(name: str, example: str) -> DataError:
    mark, other = (",", ".") if "," in example else (".", ",")
    whole = Option("decimal", other, of="source") + f" reads that as {example.replace(mark, '')}, and "
    fraction = Option("decimal", mark, of="source") + f" as {example.replace(mark, '.')}."
    finding = f"{name!r} holds numbers such as {example!r}, which can be read two ways. Name the decimal mark: "
    return AmbiguityError(finding, whole, fraction, code="ambiguous_number", columns=[name])


def to_numbers(source: pl.Series | ValueCounts, parsing: ParseOptions) -> pl.Series:
    """Convert a column that must hold numbers to floats."""
    column = safely_named(as_value_counts(source).values)
    if is_text(column):
        parsed = parse_numbers(column, parsing)
        if parsed.first_stray is not None:
            words = column.cast(pl.String).str.strip_chars().str.to_lowercase()
            if words.drop_nulls().is_in(["true", "false"]).all():
                return (words == "true").cast(pl.Float64)
            raise parsed.stray_error(as_value_counts(source), " Mend those values, or drop their rows.")
        return parsed.values
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        finding = f"{column.name!r} holds {column.dtype}, and numbers are needed."
        raise DataError(finding, " Name another column.", code="not_a_number", columns=[column.name])
    return column.cast(pl.Float64)


def looks_like_codes(text: pl.Series) -> bool:
    """Whether any value would lose something as a number: a leading zero, or more digits than a float keeps."""
    return bool(safely_named(text).cast(pl.String).str.contains(r"^\s*(?:0\d+|\d{16,})\s*$").any())
