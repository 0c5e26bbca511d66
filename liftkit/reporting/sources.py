"""A report's sources: selecting their rows for a period, and checking that they are not stale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from liftkit.columns.dates import names_zone, to_datetimes, to_local_times
from liftkit.columns.durations import format_moment
from liftkit.columns.names import as_names
from liftkit.columns.outcomes import flags_of
from liftkit.data.expressions import columns_in, evaluate_expression
from liftkit.errors import DataError
from liftkit.io.source import open_table, source
from liftkit.io.table import Table
from liftkit.notes import collected_notes
from liftkit.phrases import counted
from liftkit.reporting.config.parameters import fill_in
from liftkit.reporting.config.schema import SourceSpec
from liftkit.reporting.periods import Period, days_in_words

_USUAL_DAYS = 56  # a source's usual gap is learned from this many days before its newest row
_WEEKEND, _TWO_WEEKENDS = 2, timedelta(16)
_FEWEST_REAL_DAYS = 3  # rows on fewer days than this, long after a period, are taken for mistyped dates


@dataclass(frozen=True)
class Span:
    """The time from `start` up to, but not including, `end`. With no `start`, it reaches back to the first row."""

    start: datetime | None
    end: datetime

    def __str__(self) -> str:
        if self.start is None:
            return f"before {format_moment(self.end)}"
        return f"dated {days_in_words(self.start, self.end)}"


@dataclass(frozen=True)
class Silence:
    """The whole days at the end of a period for which a source has no rows."""

    after: datetime  # the newest day with a row or, if rows have no time, the day on which the source was written
    days: int
    usual: int  # the second-longest recent run of empty days, such as a weekend


class ReportSource:
    """Reads each column once, however many sections and periods use it."""

    def __init__(
        self,
        name: str,
        spec: SourceSpec,
        path: Path,
        zone: str | None,
        parameters: Mapping[str, Any],
        wanted: list[str],
    ) -> None:
        self.name, self.spec, self._zone, self._parameters = name, spec, zone or "UTC", parameters
        self._names_no_zone = zone is None and spec.timezone is None
        options = {
            key: fill_in(getattr(spec, key), parameters)
            for key in ("table", "sheet", "encoding", "decimal", "date_format", "drop_first", "drop_last")
        }
        opened = source(path, sql=spec.sql, **options)
        self.source = replace(opened, parameters=tuple(parameters.items()), report_zone=self._zone)
        with collected_notes() as self.notes:  # these say what reading left out
            self.table = open_table(self.source, [*as_names(spec.time), *wanted])
        self._columns: dict[str, pl.Series] = {}
        self._fingerprint = self.table.fingerprint()

    def _read(self, names: list[str]) -> pl.DataFrame:
        if unread := [name for name in dict.fromkeys(names) if name not in self._columns]:
            # A query may give its rows in another order each time, so it is read whole.
            frame = self.table.read(
                self.table.columns if self.spec.sql or self.spec.table else unread, allow_empty=True
            )
            if self.table.fingerprint() != self._fingerprint:
                raise DataError(
                    f"{self.table.title} changed while the report was reading it. Run it again.", code="source_changed"
                )
            self._columns |= frame.to_dict()
        return pl.DataFrame({name: self._columns[name] for name in names})

    def _read_on_clock(self, names: list[str]) -> pl.DataFrame:
        frame, times = self._read(names), self._every_time
        return frame.with_columns(times) if times is not None and times.name in names and self._is_moved else frame

    @cached_property
    def _meets_where(self) -> pl.Series:
        if self.spec.where is None:
            first = self.table.resolve(self.spec.time) if self.spec.time else self.table.columns[0]
            return pl.repeat(True, self._read([first]).height, eager=True)
        frame = self._read_on_clock(columns_in(self.table, self.spec.where))
        return pl.Series(
            flags_of(evaluate_expression(self.table, frame, self.spec.where, "where", self._parameters), "where")
        )

    @cached_property
    def _every_time(self) -> pl.Series | None:
        return None if self.spec.time is None else self.clock_times(self.spec.time)

    @cached_property
    def times(self) -> pl.Series | None:
        times = self._every_time
        if times is not None and (nulls := (times.is_null() & self._meets_where).sum()):
            raise DataError(
                f"{self.spec.time!r} is null in {counted(nulls, 'row')}, which no period can hold. Date them, or leave "
                f"them out with where = '\"{self.spec.time}\" IS NOT NULL'.",
                columns=[times.name],
            )
        return times

    def clock_times(self, name: str) -> pl.Series:
        return self._on_clock(self._read([self.table.resolve(name)]).to_series(), self._zone)

    def _on_clock(self, written: pl.Series, zone: str) -> pl.Series:
        if self._names_no_zone and written.dtype == pl.String:  # with no zone named, a time is taken as written
            return to_datetimes(written, self.table.parsing).alias(written.name)
        return to_local_times(written, self.table.parsing, zone, self.spec.timezone)

    def has_zone(self) -> bool:
        """Whether the times have a zone or an offset, so that they depend on the report's time zone."""
        if (times := self.times) is None:
            return False
        here, there = (self._on_clock(self._read([times.name]).to_series(), zone) for zone in ("UTC", "Etc/GMT-1"))
        return not here.equals(there)

    def holds(self, span: Span) -> pl.Series:
        if self.times is None:
            return self._meets_where
        is_inside = self.times < span.end if span.start is None else self.times.is_between(span.start, span.end, "left")
        return is_inside.fill_null(False) & self._meets_where

    def rows(self, chosen: pl.Series) -> Table:
        def fetch(names: list[str]) -> pl.DataFrame:
            return self._read_on_clock(names).filter(chosen)

        return Table(f"the source {self.name!r}", self.table.columns, fetch, self.table.parsing)

    @cached_property
    def _is_moved(self) -> bool:
        """Whether the report's time zone changes the times as written. Queries must then see the converted times."""
        if (times := self._every_time) is None:
            return False
        written = self._read([times.name]).to_series()
        may_differ = self.spec.timezone is not None or (written.dtype == pl.String and names_zone(written).any())
        return bool(getattr(written.dtype, "time_zone", None)) or (
            may_differ and not to_datetimes(written, self.table.parsing).equals(times)
        )

    def all_rows(self) -> Table:
        return self.rows(self._meets_where)

    def count(self, span: Span) -> int:
        return int(self.holds(span).sum())

    def extent(self) -> str | None:
        """Describe the first and last day of the rows that meet `where`."""
        if self.times is None or self._days_meeting_where.is_empty():
            return None
        return f"from {self._days_meeting_where[0]} to {self._days_meeting_where[-1]}"

    def refuse_empty(self, span: Span) -> None:
        if self.count(span):
            return
        if (extent := self.extent()) is None:
            raise DataError(
                f"{self.table.title} has no rows{' that meet where' if self.spec.where else ''}. Check the export.",
                code="no_rows",
            )
        raise DataError(f"{self.table.title} has no rows {span}. Its rows run {extent}.", code="no_rows")

    def days_with_rows(self, span: Span) -> int:
        return 0 if self.times is None else len(_days_of(self.times.filter(self.holds(span))))

    @cached_property
    def _every_day(self) -> pl.Series:
        assert self.times is not None
        return _days_of(self.times)

    @cached_property
    def _days_meeting_where(self) -> pl.Series:
        assert self.times is not None
        return self._every_day if self.spec.where is None else _days_of(self.times.filter(self._meets_where))

    def silence(self, period: Period) -> Silence:
        """Measure the gap in the rows that meet `where`, ignoring rows after the period. Some rows must exist."""
        if self.times is None:
            return self._silence_since_written(period)
        return _silence_after(self._days_meeting_where.filter(self._days_meeting_where < period.end.date()), period)

    def _silence_since_written(self, period: Period) -> Silence:
        written = datetime.fromtimestamp(self._fingerprint.written_at, ZoneInfo(self._zone))
        return _silence_after(pl.Series([written.date()]), period)

    def _export_silence(self, period: Period) -> Silence:
        """Measure the gap in all rows, since a quiet shop is not a late export. Mistyped future dates are ignored."""
        days = self._every_day
        near = days.filter(days < (period.end + timedelta(7)).date())
        days = near if len(near) and len(days) - len(near) < _FEWEST_REAL_DAYS else days
        silence = _silence_after(days, period)
        is_young = days[-1] - _recent_days(days, period)[0] < _TWO_WEEKENDS and period.unit != "day"
        return replace(silence, usual=max(silence.usual, _WEEKEND)) if is_young else silence

    def refuse_stale(self, period: Period) -> None:
        end, max_age = period.end, self.spec.max_age
        if max_age is None and self.times is None:
            return
        silence = self._silence_since_written(period) if self.times is None else self._export_silence(period)
        if silence.days > (silence.usual if max_age is None else max_age.days_before(end)):
            what = "has no row after" if self.times is not None else "was last written on"
            raise DataError(
                f"{self.table.title} is stale: it {what} {format_moment(silence.after)}, which leaves the last "
                f"{counted(silence.days, 'day')} before {format_moment(end)} empty. Export it again. If that is "
                f'normal, set max_age = "{silence.days}d" on the source; if its data comes late, set the '
                "report's lag.",
                code="stale_source",
            )


def _days_of(times: pl.Series) -> pl.Series:
    return times.dt.date().unique().drop_nulls().sort()


def _recent_days(days: pl.Series, period: Period) -> pl.Series:
    return days.filter(days >= days[-1] - max(timedelta(_USUAL_DAYS), 4 * (period.end - period.start)))


def _silence_after(days: pl.Series, period: Period) -> Silence:
    newest = datetime.combine(days[-1], datetime.min.time())
    gaps = np.sort(np.diff(_recent_days(days, period).to_physical().to_numpy()) - 1)
    return Silence(newest, max((period.end - newest).days - 1, 0), int(gaps[-2:][0]) if len(gaps) else 0)
