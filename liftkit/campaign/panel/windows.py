"""The stretches of time before and after each cut-off, and whether a log covers them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from liftkit.columns.durations import (
    _EPOCH,
    DAY,
    format_moment,
    is_midnight,
    microseconds,
    on_the_clock,
    to_duration,
    to_moment,
)
from liftkit.engine.arrays import Ints
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_CUTOFFS

_LONG_GAP_DAYS = 14
_BUSY_LINES = 5  # a day, from which a fortnight with none is no accident


@dataclass(frozen=True)
class Window:
    """Features come from `start` up to `cutoff`, and the outcome from there up to `end`."""

    start: datetime
    cutoff: datetime
    end: datetime | None
    tenure_span: timedelta  # the lookback at its shortest, since months differ in length

    @property
    def is_whole_days(self) -> bool:
        return all(is_midnight(moment) for moment in (self.cutoff, self.end or self.cutoff))


def listed_cutoffs(cutoffs: object) -> list[datetime]:
    several = cutoffs if isinstance(cutoffs, Iterable) and not isinstance(cutoffs, str) else [cutoffs]
    return [to_moment("cutoffs", each) for each in several]


def windows_of(cutoffs: list[datetime], lookback: object, horizon: object, zone: str | None) -> list[Window]:
    moments = sorted({on_the_clock("cutoffs", each, zone) for each in cutoffs})
    if not moments:
        raise DataError("cutoffs needs at least one date, such as ['2025-03-01', '2025-06-01'].")
    if len(moments) > MAX_CUTOFFS:
        raise LimitError(
            f"That is {len(moments):,} cut-offs, past the limit of {MAX_CUTOFFS:,}. Space them further apart."
        )
    back, ahead = to_duration("lookback", lookback), None if horizon is None else to_duration("horizon", horizon)
    return [Window(back.after(each, -1), each, ahead.after(each) if ahead else None, back.shortest) for each in moments]


def check_coverage(
    windows: list[Window], days: Ints, lines: int, log_start: datetime | None, log_end: datetime | None
) -> list[str]:
    """`days` are those with a line, in order. A log covers its first and last days whole. Returns notes."""
    first, last = (_EPOCH + timedelta(int(day)) for day in (days[0], days[-1]))
    start, end, notes = log_start or first, log_end or last + timedelta(1), []
    for window in windows:
        cutoff, reach = format_moment(window.cutoff), window.end or window.cutoff
        if window.start < start:
            raise DataError(
                f"The lookback from {cutoff} starts on {format_moment(window.start)}, before the log does "
                f"({format_moment(start)}), so "
                "its customers would look less active than they were. Shorten the lookback or take a later cut-off. "
                "If nothing was sold before that first line, say so with log_start."
            )
        if reach > end:
            what = (
                f"The horizon from {cutoff} runs to {format_moment(reach)}"
                if window.end
                else f"The cut-off {cutoff} lies"
            )
            raise DataError(
                f"{what}{',' if window.end else ''} past the end of the log (its last line is on "
                f"{format_moment(last)}), so "
                f"purchases would be missed. Take an earlier cut-off{' or a shorter horizon' if window.end else ''}. "
                "If "
                "nothing was sold after that last line, say so with log_end."
            )
        if lines >= _BUSY_LINES * len(days):
            notes += _gaps(window, days, microseconds(log_start or window.start), log_end is not None)
    return list(dict.fromkeys(notes))


def _gaps(window: Window, days: Ints, earliest: int, is_vouched_for: bool) -> list[str]:
    """A stray line with a late date must not pass for a log that runs that far."""
    low = max(microseconds(window.start), earliest) // DAY
    cutoff, high = (microseconds(each) // DAY for each in (window.cutoff, window.end or window.cutoff))
    edges = np.concatenate([[low - 1], days[(days >= low) & (days < high)], [high]])
    longest = int(np.argmax(np.diff(edges)))
    if edges[longest + 1] - edges[longest] <= max(_LONG_GAP_DAYS, 3 * np.median(np.diff(days, prepend=days[0]))):
        return []
    first, last = (format_moment(_EPOCH + timedelta(int(day))) for day in (edges[longest] + 1, edges[longest + 1] - 1))
    gap = f"The log has no line from {first} to {last}, inside the windows of {format_moment(window.cutoff)}."
    if edges[longest + 1] == high > cutoff and np.count_nonzero(days >= high) < 3 and not is_vouched_for:
        raise DataError(f"{gap} It seems to end there. Take an earlier cut-off or, if nothing was sold, pass log_end.")
    return [f"{gap} Check that none are missing."]
