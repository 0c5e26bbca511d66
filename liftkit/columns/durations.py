"""Parsing arguments that are a date, such as "2025-03-01", or a length of time, such as "90d"."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from numbers import Integral
from zoneinfo import ZoneInfo

import numpy as np

from liftkit.errors import DataError
from liftkit.messages import Option

DAY = 86_400_000_000  # in microseconds
_EPOCH = datetime(1970, 1, 1)
_MONTH_DAYS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_UNITS = {
    **dict.fromkeys(("h", "hour", "hours"), (0, 1)),
    **dict.fromkeys(("d", "day", "days"), (0, 24)),
    **dict.fromkeys(("w", "week", "weeks"), (0, 168)),
    **dict.fromkeys(("mo", "month", "months"), (1, 0)),
    **dict.fromkeys(("q", "quarter", "quarters"), (3, 0)),
    **dict.fromkeys(("y", "year", "years"), (12, 0)),
}


@dataclass(frozen=True)
class Duration:
    months: int = 0
    exact: timedelta = timedelta()

    def __bool__(self) -> bool:
        return bool(self.months or self.exact)

    @property
    def shortest(self) -> timedelta:
        """The shortest time that this can span, wherever in the calendar it starts."""
        years, months = divmod(self.months, 12)
        days = min(sum((2 * _MONTH_DAYS)[first : first + months]) for first in range(12))
        return timedelta(365 * years + days) + self.exact

    def days_before(self, moment: datetime) -> int:
        """Count the whole days that this spans when it ends at `moment`."""
        return (moment - self.after(moment, -1)).days

    def after(self, moment: datetime, times: int = 1) -> datetime:
        """Add this to a moment. A month after 31 January is the last day of February. Negative `times` go back."""
        year, month = divmod(moment.year * 12 + moment.month - 1 + times * self.months, 12)
        try:
            day = min(moment.day, calendar.monthrange(year, month + 1)[1])
            return moment.replace(year=year, month=month + 1, day=day) + times * self.exact
        except (ValueError, OverflowError):
            raise DataError(f"A window from {format_moment(moment)} runs off the calendar. Shorten it.") from None


def to_duration(name: str, value: object, *, may_be_zero: bool = False) -> Duration:
    """Accept "90d", "13 weeks", "6mo", "1y", a number of days or a timedelta."""
    duration = Duration(0, value) if isinstance(value, timedelta) else value if isinstance(value, Duration) else None
    found = isinstance(value, str | Integral) and re.fullmatch(r"\s*([0-9]{1,6})\s*([a-z]*)\s*", str(value).lower())
    if found and (unit := _UNITS.get(found[2] or "d")):
        duration = Duration(int(found[1]) * unit[0], timedelta(hours=int(found[1]) * unit[1]))
    if duration is None or duration.exact < timedelta() or not (duration or may_be_zero):
        raise DataError(Option(name), f" must be a length of time, such as '90d', '13w', '6mo' or '1y'; got {value!r}.")
    return duration


def to_moment(name: str, value: object) -> datetime:
    """Accept a date, a datetime or ISO text. A date means the midnight at its start."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, datetime) and value == value:  # pandas' NaT is a datetime too
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime(value.year, value.month, value.day)
    try:
        return datetime.fromisoformat(value.strip() if isinstance(value, str) else "")
    except ValueError:
        raise DataError(Option(name), f" must be a date, written like 2025-03-01; got {value!r}.") from None


def is_midnight(moment: datetime) -> bool:
    return moment.time() == datetime.min.time()


def format_moment(moment: datetime) -> str:
    return moment.date().isoformat() if is_midnight(moment) else moment.isoformat(" ")


def to_local_moment(name: str, value: object, zone: str | None) -> datetime:
    """Convert a moment that has an offset to local time in `zone`."""
    moment = to_moment(name, value)
    return moment.astimezone(ZoneInfo(zone or "UTC")).replace(tzinfo=None) if moment.tzinfo else moment


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
