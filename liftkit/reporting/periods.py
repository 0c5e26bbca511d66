"""A report's periods (days, weeks or months), and which of them an `as_of` date asks for."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal, TypeAlias

from liftkit.columns.durations import Duration, to_local_moment, to_moment
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_PERIODS
from liftkit.messages import Option

Unit: TypeAlias = Literal["day", "week", "month"]

_LENGTHS = {"day": Duration(0, timedelta(1)), "week": Duration(0, timedelta(7)), "month": Duration(1)}
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


@dataclass(frozen=True, order=True)
class Period:
    start: datetime
    unit: Unit

    @property
    def end(self) -> datetime:
        return self.shifted(1).start

    @property
    def key(self) -> str:
        return self.start.date().isoformat()

    def shifted(self, periods: int) -> "Period":
        return Period(_LENGTHS[self.unit].after(self.start, periods), self.unit)

    @property
    def label(self) -> str:
        if self.unit == "month":
            return f"{_MONTHS[self.start.month - 1]} {self.start.year}"
        return days_in_words(self.start, self.end)

    @property
    def short_label(self) -> str:
        month = _MONTHS[self.start.month - 1][:3]
        return f"{month} {self.start.year}" if self.unit == "month" else f"{self.start.day} {month}"


def days_in_words(start: date, end: datetime) -> str:
    """`7 to 13 November 2011`, for a window that excludes its end."""
    last = end - timedelta(microseconds=1)
    parts = [[str(each.day), _MONTHS[each.month - 1], str(each.year)] for each in (start, last)]
    shared = next(count for count in (3, 2, 1, 0) if parts[0][3 - count :] == parts[1][3 - count :])
    return " to ".join(" ".join(each) for each in (parts[0][: 3 - shared], parts[1]) if each)


def period_containing(moment: datetime, unit: Unit) -> Period:
    day = datetime(moment.year, moment.month, moment.day)
    return Period(day.replace(day=1) if unit == "month" else day - timedelta(day.weekday() * (unit == "week")), unit)


def periods_for(as_of: object, unit: Unit, zone: str | None, lag: Duration) -> list[Period]:
    """The last period that is complete at the moment `as_of`. Without a `zone`, the moment is read on its own clock.

    A pair of moments, or the text "first..last", gives every period from the first moment's to the last moment's.
    """
    moments = as_of.split("..") if isinstance(as_of, str) else as_of if isinstance(as_of, list | tuple) else [as_of]
    if len(moments) not in (1, 2):
        raise DataError(Option("as_of"), f" must be a date, or a range such as 2025-01-01..2025-03-01; got {as_of!r}.")

    def last_complete(value: object) -> Period:
        moment = to_moment("as_of", value)
        if not 1900 < moment.year < 9000:
            raise DataError(Option("as_of"), f" must be a date in the years 1901 to 8999; got {value!r}.")
        clock = to_local_moment("as_of", moment, zone) if zone else moment.replace(tzinfo=None)
        return period_containing(lag.after(clock, -1), unit).shifted(-1)

    periods, last = [last_complete(moments[0])], last_complete(moments[-1])
    if last < periods[0]:
        raise DataError(Option("as_of"), f" must run from the earlier date to the later; got {as_of!r}.")
    while periods[-1] < last:
        periods.append(periods[-1].shifted(1))
        if len(periods) > MAX_PERIODS:
            raise LimitError(f"That is more than the limit of {MAX_PERIODS:,} periods. Backfill a shorter range.")
    return periods
