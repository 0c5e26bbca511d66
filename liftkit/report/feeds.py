"""A report's sources: their rows in a window, and whether they are up to date."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from liftkit.data.expressions import columns_in, computed
from liftkit.data.sources.opening import open_table, source
from liftkit.data.table import Table, as_names
from liftkit.data.values.dates import on_clock, to_datetimes
from liftkit.data.values.durations import shown
from liftkit.data.values.outcomes import flags_of
from liftkit.errors import DataError, counted
from liftkit.report.parameters import filled
from liftkit.report.periods import Period, days_in_words
from liftkit.report.spec import SourceSpec

_USUAL_DAYS = 56  # before the newest row, in which to learn how long a source is usually silent
_WEEKEND = 2
_NOT_STRAYS = 3  # days with rows, long after a period


@dataclass(frozen=True)
class Span:
    """From `start`, or the beginning, up to `end`."""

    start: datetime | None
    end: datetime

    def __str__(self) -> str:
        return f"before {shown(self.end)}" if self.start is None else f"dated {days_in_words(self.start, self.end)}"


class Feed:
    """Reads each column once, however many sections and periods use it."""

    def __init__(
        self, name: str, spec: SourceSpec, path: Path, zone: str, parameters: Mapping[str, Any], wanted: list[str]
    ) -> None:
        self.name, self.spec, self._zone, self._parameters = name, spec, zone, parameters
        options = {
            key: filled(getattr(spec, key), parameters)
            for key in ("table", "sheet", "encoding", "decimal", "date_format", "drop_first", "drop_last")
        }
        self.source = replace(source(path, sql=spec.sql, **options), parameters=tuple(parameters.items()))
        self.table = open_table(self.source, [*as_names(spec.time), *wanted])
        self._columns: dict[str, pl.Series] = {}
        self._state = self._file_state()

    def _file_state(self) -> list[tuple[int, int]]:
        return [(each.st_mtime_ns, each.st_size) for each in map(Path.stat, self.source.files())]

    def _read(self, names: list[str]) -> pl.DataFrame:
        if unread := [name for name in dict.fromkeys(names) if name not in self._columns]:
            # A query may give its rows in another order each time, so it is read whole.
            frame = self.table.read(
                self.table.columns if self.spec.sql or self.spec.table else unread, allow_empty=True
            )
            if self._file_state() != self._state:
                raise DataError(f"{self.table.title} changed while the report was reading it. Run it again.")
            self._columns |= frame.to_dict()
        return pl.DataFrame({name: self._columns[name] for name in names})

    @cached_property
    def _wanted(self) -> pl.Series:
        if self.spec.where is None:
            first = self.table.resolve(self.spec.time) if self.spec.time else self.table.columns[0]
            return pl.repeat(True, self._read([first]).height, eager=True)
        frame = self._read(columns_in(self.table, self.spec.where))
        return pl.Series(flags_of(computed(self.table, frame, self.spec.where, "where", self._parameters), "where"))

    @cached_property
    def times(self) -> pl.Series | None:
        if self.spec.time is None:
            return None
        times = self.clock_times(self.spec.time)
        if nulls := (times.is_null() & self._wanted).sum():
            raise DataError(
                f"{self.spec.time!r} is null in {counted(nulls, 'row')}, which no period can hold. Date them, or leave "
                f"them out with where = '\"{self.spec.time}\" IS NOT NULL'."
            )
        return times

    def clock_times(self, name: str) -> pl.Series:
        return on_clock(
            self._read([self.table.resolve(name)]).to_series(), self.table.spelling, self._zone, self.spec.timezone
        )

    def holds(self, span: Span) -> pl.Series:
        if self.times is None:
            return self._wanted
        is_inside = self.times < span.end if span.start is None else self.times.is_between(span.start, span.end, "left")
        return is_inside.fill_null(False) & self._wanted

    def rows(self, chosen: pl.Series) -> Table:
        def fetch(names: list[str]) -> pl.DataFrame:
            frame = self._read(names)
            if self._is_moved and self.times is not None and self.times.name in names:
                frame = frame.with_columns(self.times)
            return frame.filter(chosen)

        return Table(f"the source {self.name!r}", self.table.columns, fetch, self.table.spelling)

    @cached_property
    def _is_moved(self) -> bool:
        """Whether the report's clock shows other times than the source writes, so that queries must see its own."""
        if self.times is None:
            return False
        written = self._read([self.times.name]).to_series()
        return bool(getattr(written.dtype, "time_zone", None)) or (
            (self._zone != "UTC" or self.spec.timezone is not None)
            and not to_datetimes(written, self.table.spelling).equals(self.times)
        )

    def all_rows(self) -> Table:
        return self.rows(self._wanted)

    def count(self, span: Span) -> int:
        return int(self.holds(span).sum())

    def refuse_empty(self, span: Span) -> None:
        if self.count(span):
            return
        times = None if self.times is None else self.times.filter(self._wanted)
        if times is None or times.is_empty():
            raise DataError(
                f"{self.table.title} has no rows{' that meet where' if self.spec.where else ''}. Check the export."
            )
        first, last = times.min(), times.max()
        raise DataError(f"{self.table.title} has no rows {span}. Its rows run from {first!s:.10} to {last!s:.10}.")

    @cached_property
    def _every_day(self) -> pl.Series:
        assert self.times is not None
        return self.times.dt.date().unique().drop_nulls().sort()

    def _days(self, end: datetime) -> pl.Series:
        """Those with any row, whatever `where` says: a quiet shop is not a late export. A mistyped year is no news."""
        days = self._every_day
        near = days.filter(days < (end + timedelta(7)).date())
        return near if len(near) and len(days) - len(near) < _NOT_STRAYS else days

    def newest_day(self, end: datetime) -> datetime:
        """Of the rows or, where they have no time, of the files."""
        if self.times is not None:
            return datetime.combine(self._days(end)[-1], datetime.min.time())
        written = datetime.fromtimestamp(max(each[0] for each in self._state) / 1e9, ZoneInfo(self._zone))
        return datetime(written.year, written.month, written.day)

    def silent_days(self, end: datetime) -> int:
        """Whole days before `end` that the source has nothing for."""
        return max((end - self.newest_day(end)).days - 1, 0)

    def refuse_stale(self, period: Period) -> None:
        end = period.end
        if self.spec.max_age is not None:
            allowed = self.spec.max_age.days_before(end)
        elif self.times is None:
            return
        else:
            allowed = self._usual_silence(period)
        if (silent := self.silent_days(end)) > allowed:
            what = "has no row after" if self.times is not None else "was last written on"
            raise DataError(
                f"{self.table.title} is stale: it {what} {shown(self.newest_day(end))}, which leaves the last "
                f"{counted(silent, 'day')} before {shown(end)} empty. Export it again. If that is normal, set "
                f'max_age = "{silent}d" on the source; if its data comes late, set the report\'s lag.'
            )

    def _usual_silence(self, period: Period) -> int:
        """The longest run of empty days that has come more than once lately, such as a weekend."""
        reach = max(timedelta(_USUAL_DAYS), 4 * (period.end - period.start))
        every = self._days(period.end)
        days = every.filter(every >= every[-1] - reach).to_physical().to_numpy()
        gaps = np.sort(np.diff(days) - 1)
        usual = int(gaps[-2:][0]) if len(gaps) else 0
        return max(usual, _WEEKEND) if days[-1] - days[0] < 16 and period.unit != "day" else usual
