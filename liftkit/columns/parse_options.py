"""How to read the numbers and dates that a table holds as text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParseOptions:
    """How to read the numbers and dates that a table holds as text."""

    untyped: bool = False  # text says nothing about a column's kind, as in CSV
    decimal: str | None = None
    date_format: str | None = None
    points_may_group: bool = False  # files with `;` between fields often write 1234 as 1.234
    day_form: str | None = None  # where other rows have settled which part of a date is the day
    in_utc: bool = False  # whether a time with an offset is moved to UTC, or keeps the clock as written
    zone: str | None = None  # a report's, on whose clock SQL sees times that have a zone
