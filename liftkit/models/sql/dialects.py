"""SQL dialects: how each database quotes names and text, and spells the few functions that scoring needs."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from liftkit.errors import DataError
from liftkit.validation import check_choice


@dataclass(frozen=True)
class Dialect:
    name_quote: str
    literal: Callable[[str], str]
    double: str
    days: str  # a template that gives the days from 1970 to a date or time
    text_type: str = "TEXT"
    least: str = "LEAST"
    greatest: str = "GREATEST"
    has_nan: bool = True
    trim_end: str = "RTRIM({text}, {characters})"
    unquotable: str = "\0"

    def name(self, name: str) -> str:
        if not name or re.search(self.unquotable, name):
            raise DataError(f"This SQL cannot name the column or class {name!r}. Rename it, and fit again.")
        return self.name_quote + name.replace(self.name_quote, 2 * self.name_quote) + self.name_quote

    def text(self, text: str) -> str:
        if "\0" in text:
            raise DataError(
                f"The level {text!r} holds a NUL character, which SQL text cannot. Clean it, and fit again."
            )
        return self.literal(text)


def _standard(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _postgresql(text: str) -> str:
    # What a backslash means in an ordinary string depends on a server setting; in an E string it does not.
    return "E" + _standard(text.replace("\\", "\\\\")) if "\\" in text else _standard(text)


def _spark(text: str) -> str:
    # Spark fills in ${variables} before it parses, even inside quotes.
    return "'" + re.sub(r"[\\'$]", lambda found: f"\\u{ord(found[0]):04x}", text) + "'"


# A date, or a time with no zone, would move with the session's time zone if it were cast to TIMESTAMP.
_SPARK_DAYS = (
    "CASE WHEN typeof({0}) = 'timestamp' THEN unix_micros(CAST({0} AS TIMESTAMP)) "
    "ELSE timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP_NTZ)) END / 864e8"
)
_DIALECTS = {
    "duckdb": Dialect('"', _standard, "DOUBLE", "epoch({}) / 86400e0"),
    "postgresql": Dialect('"', _postgresql, "DOUBLE PRECISION", "EXTRACT(EPOCH FROM {}) / 86400"),
    # If a column named in double quotes is missing, SQLite takes its name for a string.
    "sqlite": Dialect("`", _standard, "REAL", "julianday({}) - 2440587.5", least="MIN", greatest="MAX", has_nan=False),
    "spark": Dialect(
        "`",
        _spark,
        "DOUBLE",
        _SPARK_DAYS,
        "STRING",
        trim_end="TRIM(TRAILING {characters} FROM {text})",
        unquotable=r"\0|\$\{",
    ),
}
_OTHER_NAMES = {"postgres": "postgresql"}


def dialect_named(name: str) -> Dialect:
    name = _OTHER_NAMES.get(str(name).lower(), str(name).lower())
    check_choice("dialect", name, tuple(_DIALECTS))
    return _DIALECTS[name]
