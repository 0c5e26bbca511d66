"""How to read the numbers and dates that a table holds as text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParseOptions:
    untyped: bool = False  # whether text columns may really be numbers or dates, as in a CSV
    decimal: str | None = None
    date_format: str | None = None
    points_may_group: bool = False  # files with `;` between fields often write 1234 as 1.234
    day_form: str | None = None  # the order of day, month and year, once it is known from the whole column
    in_utc: bool = False  # whether a time with an offset is moved to UTC, or keeps its time as written
    zone: str | None = None  # a report's time zone, in which SQL sees zoned times
