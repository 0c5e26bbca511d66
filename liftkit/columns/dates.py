"""Parsing dates and times from text, and converting time zones. A column that can be read two ways is an error."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from liftkit.columns.factorize import distinct, in_chunks, safely_named
from liftkit.columns.numbers import trim_text
from liftkit.columns.parse_options import ParseOptions
from liftkit.errors import AmbiguityError, DataError
from liftkit.messages import Count, Option, Part

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_CLOCK = r"(?:[ T]\s*(?:오[전후]\s*)?\d{1,2}:\d{2}(?::\d{2}(?:\.\d+)?)?\s*(?i:[ap]m|z|utc|[+-]\d{2}(?::?\d{2})?)?)?"
_DAYS = (
    r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{2,4}\.?",
    r"\d{4}[-/.] ?\d{1,2}[-/.] ?\d\.?",
    rf"\d{{1,2}}[- ]{_MONTH}[- ]\d{{2,4}}",
    rf"{_MONTH} \d{{1,2}},? \d{{4}}",
    r"\d{4}\s*[년年]\s*\d{1,2}\s*[월月]\s*\d{1,2}\s*[일日]",
)
_WEEKDAY = r"\s*(?:\([월화수목금토일]\)|[월화수목금토일]요일)"
DATE_SHAPE = rf"^\s*(?:{'|'.join(_DAYS)})(?:{_WEEKDAY})?{_CLOCK}\s*$"

_NUMERIC_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d")
_DAY_FORMATS = (*_NUMERIC_FORMATS, "%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y")
_CLOCK_FORMATS = [form + zone for zone in ("", "%#z") for form in ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p")]
_OFFSET = r"(?i)(\d:\d\d(?:\.\d+)?(?:\s*[ap]m)?|T\d{6})\s*(?:utc)?[+-]\d\d(?::?\d\d)?\b"
_ZONE = rf"{_OFFSET}|\d:\d\d(?:\.\d+)?\s*(?:z|utc)\s*$"
ISO_DAY = r"^[12]\d{3}-\d\d-\d\d(?:[ T]|$)"
_ISO_OFFSET = r" ?[+-]\d\d(?::?\d\d)?"
_TIMESTAMP = rf"\d{{4}}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(?:(\.0+)|\.\d+)?({_ISO_OFFSET})?"
_WHOLE_SECONDS = len("2025-01-01 00:00:00")
_SERIAL, _SERIAL_DAYS = "excel", (61, 100_000)  # Excel counts a 29 February 1900 that never was
_MOST_DAYS = 10**7  # from 1970; databases write "infinity" as the largest number that fits
_DOUBTFUL_YEAR = 2040  # %y reads 00 to 69 as this century, which is wrong for most birth dates
_EARLIEST_YEAR = 1000  # %Y would take "24" for the year 24
_DAY_FIRST = Option("date_format", "%d/%m/%Y", of="source")


def to_datetimes(column: pl.Series, parsing: ParseOptions) -> pl.Series:
    """Convert a column that must hold dates or times. Text keeps the time as written; a zoned type becomes UTC."""
    name, column = column.name, safely_named(column)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise _not_a_date(name, f"holds {column.dtype}, and dates are needed. Name another column.")
    if column.dtype == pl.Date and (endless := column.to_physical().cast(pl.Int64).abs() > _MOST_DAYS).any():
        raise _not_a_date(name, "is an infinite date in ", Count(endless.sum()), ". Make those null.")
    if isinstance(column.dtype, pl.Date | pl.Datetime) or column.dtype == pl.Null:
        return column.cast(pl.Datetime("us"))
    if parsing.date_format is None and (times := _plain_timestamps(column, parsing.in_utc)) is not None:
        return times
    # Each distinct text is parsed once, however many rows have it.
    found = distinct(column.cast(pl.String))
    text = trim_text(found.values)
    unique = text.drop_nulls().unique().sort()
    best = _best_reading(name, unique, parsing)[1]
    if len(unread := unique.filter(best.is_null())):
        if unread.str.contains(r"^\d{5}(?:[.,]\d+)?$").all():
            advice = "If they are a spreadsheet's day numbers, pass " + Option("date_format", _SERIAL, of="source")
            raise _not_a_date(name, f"holds numbers such as {unread[0]!r}, where dates are needed. ", advice, ".")
        rows = Count(found.counts[text.is_in(unread.implode()).fill_null(False).to_numpy()].sum())
        advice = f", such as {unread[0]!r}. Mend those values, or name their form as in " + _DAY_FIRST
        raise _not_a_date(name, "is not a date, or not one written like the rest, in ", rows, advice, ".")
    if len(guessed := unique.filter((best.dt.year() >= _DOUBTFUL_YEAR) & ~unique.str.contains(r"\d{4}"))):
        finding = f"holds dates such as {guessed[0]!r}, which could be in either century."
        raise _not_a_date(name, finding, " Save them with four-digit years.")
    times = text.replace_strict(unique, best, default=None, return_dtype=pl.Datetime("us"))
    return times[found.codes].alias(column.name)


def _not_a_date(name: str, *parts: str | Part) -> DataError:
    return DataError(f"{name!r} ", *parts, code="not_a_date", columns=[name])


def _plain_timestamps(column: pl.Series, in_utc: bool) -> pl.Series | None:
    """Parse ISO times, as databases write them, row by row. Nearly all differ, so factorizing would not pay."""
    if column.dtype != pl.String or not (found := re.fullmatch(_TIMESTAMP, str(column.first(ignore_nulls=True)))):
        return None
    if found[3] and in_utc:
        return None
    form = f"%Y-%m-%d{found[1]}%H:%M:%S"

    def parse(part: pl.Series) -> pl.Series:
        text = part.alias("text").str.replace(f"{_ISO_OFFSET}$", "") if found[3] else part.alias("text")
        text = text.str.strip_suffix(found[2] or "")  # parsing a fraction of zeros takes seven times as long
        return _parse(text, form + ("" if text.str.len_bytes().max() == _WHOLE_SECONDS else "%.f"))

    times = in_chunks(parse, column)
    return times.alias(column.name) if times.null_count() == column.null_count() else None


def infer_date_order(values: pl.Series, parsing: ParseOptions) -> ParseOptions:
    """Return the options with the order of day, month and year that these values use."""
    if parsing.date_format is not None:
        return parsing
    text = trim_text(values.cast(pl.String)).drop_nulls().unique().sort()
    return replace(parsing, day_form=_DAY_FORMATS[_best_reading(values.name, text, parsing)[0]])


def _best_reading(name: str, text: pl.Series, parsing: ParseOptions) -> tuple[int, pl.Series]:
    """Return the index and the times of the reading that fits the most values. Two that fit all must agree."""
    form, clocks = parsing.date_format, text
    if not parsing.in_utc:
        form = form and re.sub(r"\s*%[:#]*z", "", form.replace("%+", "%Y-%m-%dT%H:%M:%S%.f"))
        clocks = text.str.replace(_OFFSET, "$1")
    readings = _readings(clocks, form, [parsing.day_form] if parsing.day_form else _DAY_FORMATS)
    place, best = max(enumerate(readings), key=lambda each: each[1].count())
    for reading in readings:
        if not reading.has_nulls() and (differ := text.filter(reading != best)).len():
            finding = f"{name!r} holds dates such as {differ[0]!r}, and none of them shows which part is the day. "
            advice = "Name their form, as in " + _DAY_FIRST + "."
            raise AmbiguityError(finding, advice, code="ambiguous_date", columns=[name])
    return place, best


def _parse(text: pl.Series, form: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.replace_time_zone(None)
    except pl.exceptions.PolarsError as error:
        example = Option("date_format", "%d/%m/%Y %H:%M", of="source")
        raise DataError(f"{form!r} is not a date format. An example is ", example, ".") from error
    return moments.set((moments.dt.year() < _EARLIEST_YEAR).fill_null(False), None)


def _readings(text: pl.Series, date_format: str | None, day_forms: Sequence[str]) -> list[pl.Series]:
    """Parse the text in each order of day, month and year. A value that an order does not fit is null."""
    if date_format == _SERIAL:
        days = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        days = days.set(~days.is_between(*_SERIAL_DAYS).fill_null(False), None)
        serials = pl.select(pl.datetime(1899, 12, 30) + pl.duration(seconds=pl.lit((days * 86_400).round())))
        return [serials.to_series().fill_null(_readings(text, None, _DAY_FORMATS[:1])[0])]
    plain = text.str.replace(r"(\d{4})\s*[년年]\s*(\d+)\s*[월月]\s*(\d+)\s*[일日]", "$1-$2-$3")
    plain = plain.str.replace(_WEEKDAY, "").str.replace(r"(\d+)시\s*(\d+)분", "$1:$2")
    plain = plain.str.replace(r"오전\s*([\d:]+)", "${1}AM").str.replace(r"오후\s*([\d:]+)", "${1}PM")
    if date_format is None:
        plain = plain.str.replace(r"^((?:19|20)\d{6})T?(\d\d)(\d\d)(\d\d)$", "$1 $2:$3:$4")
        plain = plain.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)\b", "$1-$2-$3")
    parts = plain.str.extract_groups(r"^(?<day>.*?)\.?(?:[ T]\s*(?<clock>\d{1,2}:.*))?$").struct.unnest()
    days = parts["day"].str.replace_all(r"[-/., ]+", "-")
    clocks = parts["clock"].str.replace_all(r" |(?i:utc)", "").fill_null("00:00")
    stamps = "2000-01-01 " + clocks
    times = pl.coalesce(_parse(stamps, f"%Y-%m-%d {form}") for form in _CLOCK_FORMATS)
    since_midnight = pl.select(times - pl.datetime(2000, 1, 1)).to_series()
    if date_format is None:
        return [_parse(days, form) + since_midnight for form in day_forms]
    named = _parse(text, date_format).fill_null(_parse(parts["day"], date_format) + since_midnight)
    # A file's other date columns may be in ISO form, which is read whatever `date_format` says.
    return [named.fill_null(_parse(days, _DAY_FORMATS[0]) + since_midnight)]


def to_days(column: pl.Series, parsing: ParseOptions) -> pl.Series:
    """Convert to days since 1970, with the time of day as a fraction. This is elapsed time, so an offset counts."""
    micros = to_datetimes(column, replace(parsing, in_utc=True)).to_physical().cast(pl.Float64).to_numpy()
    return pl.Series(column.name, micros / 86_400e6, nan_to_null=True)


def names_zone(column: pl.Series) -> pl.Series:
    """Whether each time in a column of text has an offset, or says that it is in UTC."""
    return safely_named(column).cast(pl.String).str.contains(_ZONE).fill_null(False)


def to_local_times(column: pl.Series, parsing: ParseOptions, zone: str, own_zone: str | None = None) -> pl.Series:
    """Convert to local times in `zone`. A time that names no zone is in `own_zone`, or else is already local."""

    def convert(times: pl.Series, origin: str) -> pl.Series:
        known = times.dt.replace_time_zone(origin, ambiguous="earliest", non_existent="null")
        # A time that the clocks skipped is taken as an hour later.
        later = times.dt.offset_by("1h").dt.replace_time_zone(origin, ambiguous="earliest", non_existent="null")
        return known.fill_null(later).dt.convert_time_zone(zone).dt.replace_time_zone(None)

    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone(zone).dt.replace_time_zone(None).cast(pl.Datetime("us"))
    times = to_datetimes(column, replace(parsing, in_utc=True)).alias(column.name)
    is_local = own_zone in (None, zone) or (times == times.dt.truncate("1d")).all()  # a plain date has no zone
    local = times if is_local else convert(times, str(own_zone))
    if column.dtype.is_temporal():
        return local
    is_zoned = names_zone(column)
    return convert(times, "UTC").zip_with(is_zoned, local) if is_zoned.any() else local
