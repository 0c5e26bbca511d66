"""The lookback and horizon around each cut-off, and the check that the log covers them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from liftkit.columns.durations import (
    _EPOCH,
    DAY,
    Duration,
    format_moment,
    is_midnight,
    microseconds,
    to_duration,
    to_local_moment,
    to_moment,
)
from liftkit.engine.arrays import Ints
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_CUTOFFS, MAX_LOOKBACKS
from liftkit.messages import Option
from liftkit.notes import note

_LONG_GAP_DAYS = 14
_BUSY_LINES = 5  # with this many lines a day, a fortnight with none is no accident


@dataclass(frozen=True)
class Window:
    """Features come from `start` up to `cutoff`, and the outcome from there up to `end`."""

    starts: dict[str, datetime]  # of each lookback, by what its columns' names end with
    cutoff: datetime
    end: datetime | None
    tenure_span: timedelta  # the longest lookback at its shortest, since months differ in length

    @property
    def start(self) -> datetime:
        return min(self.starts.values())

    @property
    def is_whole_days(self) -> bool:
        return all(is_midnight(moment) for moment in (self.cutoff, self.end or self.cutoff))


def _as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def parse_cutoffs(cutoffs: object) -> list[datetime]:
    return [to_moment("cutoffs", each) for each in _as_list(cutoffs)]


def parse_lookbacks(lookback: object) -> dict[str, Duration]:
    """The lookbacks, shortest first, by what their columns' names end with. One lookback alone adds nothing."""
    given = [(to_duration("lookback", each), each) for each in _as_list(lookback)]
    if not given:
        raise DataError(Option("lookback"), " needs at least one length of time, such as '6mo' or ['1mo', '6mo'].")
    if len(given) > MAX_LOOKBACKS:
        raise LimitError(f"That is {len(given):,} lookbacks, past the limit of {MAX_LOOKBACKS}. Give fewer.")
    if len(given) == 1:
        return {"": given[0][0]}
    given.sort(key=lambda each: (each[0].shortest, each[0].months))
    for (one, written), (other, again) in pairwise(given):
        if one == other:
            raise DataError(Option("lookback"), f" has the same length twice, as {written!r} and {again!r}. Drop one.")
    return {f"_{_short_form(length, written)}": length for length, written in given}


def _short_form(length: Duration, written: object) -> str:
    """Such as "13w" for "13 weeks", and "90d" for 90."""
    if isinstance(written, str) and (found := re.match(r"\s*(\d+)\s*(mo|[hdwqy])", written.lower())):
        return f"{int(found[1])}{found[2]}"
    hours, rest = divmod(length.exact, timedelta(hours=1))
    if rest:
        raise DataError(Option("lookback"), f" names columns, so each of several must be whole hours; got {written!r}.")
    return f"{hours}h" if hours % 24 else f"{hours // 24}d"


def make_windows(
    cutoffs: list[datetime], lookbacks: dict[str, Duration], horizon: object, zone: str | None
) -> list[Window]:
    moments = sorted({to_local_moment("cutoffs", each, zone) for each in cutoffs})
    if not moments:
        raise DataError(Option("cutoffs"), " needs at least one date, such as ['2025-03-01', '2025-06-01'].")
    if len(moments) > MAX_CUTOFFS:
        raise LimitError(
            f"That is {len(moments):,} cut-offs, past the limit of {MAX_CUTOFFS:,}. Space them further apart."
        )
    ahead = None if horizon is None else to_duration("horizon", horizon)

    def around(cutoff: datetime) -> Window:
        starts = {suffix: back.after(cutoff, -1) for suffix, back in lookbacks.items()}
        span = max(back.shortest for back in lookbacks.values())
        return Window(starts, cutoff, ahead.after(cutoff) if ahead else None, span)

    return list(map(around, moments))


def check_coverage(
    windows: list[Window], days: Ints, lines: int, log_start: datetime | None = None, log_end: datetime | None = None
) -> list[str]:
    """Refuse windows that pass the log's ends, and note long gaps. A log covers all of its first and last `days`."""
    first, last = (_EPOCH + timedelta(int(day)) for day in (days[0], days[-1]))
    start, end, notes = log_start or first, log_end or last + timedelta(1), []
    for window in windows:
        cutoff, reach = format_moment(window.cutoff), window.end or window.cutoff
        if window.start < start:
            raise DataError(
                f"The lookback from {cutoff} starts on {format_moment(window.start)}, before the log does "
                f"({format_moment(start)}), so its customers would look less active than they were. Shorten the "
                "lookback or take a later cut-off. If nothing was sold before that first line, say so with ",
                Option("log_start") + ".",
                code="log_too_short",
            )
        if reach > end:
            horizon = f"The horizon from {cutoff} runs to {format_moment(reach)},"
            what, shorter = (horizon, " or a shorter horizon") if window.end else (f"The cut-off {cutoff} lies", "")
            raise DataError(
                f"{what} past the end of the log (its last line is on {format_moment(last)}), so purchases would be "
                f"missed. Take an earlier cut-off{shorter}. If nothing was sold after that last line, say so with ",
                Option("log_end") + ".",
                code="log_too_short",
            )
        if lines >= _BUSY_LINES * len(days):
            notes += _check_gaps(window, days, microseconds(log_start or window.start), log_end is not None)
    return list(dict.fromkeys(notes))


def _check_gaps(window: Window, days: Ints, earliest: int, has_log_end: bool) -> list[str]:
    """Note the longest gap in a window. Refuse it if only a few stray lines follow, since the log really ends there."""
    low = max(microseconds(window.start), earliest) // DAY
    cutoff, high = (microseconds(each) // DAY for each in (window.cutoff, window.end or window.cutoff))
    edges = np.concatenate([[low - 1], days[(days >= low) & (days < high)], [high]])
    longest = int(np.argmax(np.diff(edges)))
    if edges[longest + 1] - edges[longest] <= max(_LONG_GAP_DAYS, 3 * np.median(np.diff(days, prepend=days[0]))):
        return []
    first, last = (format_moment(_EPOCH + timedelta(int(day))) for day in (edges[longest] + 1, edges[longest + 1] - 1))
    gap = f"The log has no line from {first} to {last}, inside the windows of {format_moment(window.cutoff)}."
    if edges[longest + 1] == high > cutoff and np.count_nonzero(days >= high) < 3 and not has_log_end:
        advice = " It seems to end there. Take an earlier cut-off or, if nothing was sold, pass " + Option("log_end")
        raise DataError(gap, advice, ".", code="log_too_short")
    return [note("log_gap", f"{gap} Check that none are missing.")]
