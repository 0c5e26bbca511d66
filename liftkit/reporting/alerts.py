"""When a report's alerts fire: freshness, volume, drift, calibration and lift decay."""

import math
from collections.abc import Mapping
from datetime import date
from statistics import median
from typing import Any

from liftkit.analyses.describe.scores import TOP_DEPTHS
from liftkit.columns.durations import format_moment
from liftkit.display.numbers import percent
from liftkit.phrases import counted
from liftkit.reporting.config.schema import AlertSpec, Calibration, Drift, Freshness, LiftDecay, Volume
from liftkit.reporting.context import RunContext
from liftkit.reporting.control_limits import Proportion, is_clear_gap, is_unusual
from liftkit.reporting.history import AlertRecord, Entry, Status
from liftkit.reporting.periods import Unit
from liftkit.reporting.sources import Span

_BASELINE_PERIODS = 4
_VARIATION_PERIODS = 26  # a volume's usual variation is measured over this many periods
_SNAPSHOT_DAYS = 5  # a source with rows on no more days of a month than this is taken for a snapshot
_POOLED_PERIODS = 0, 1, 3, 7  # the latest lift is tested pooled with each of these numbers of earlier periods
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"

Measures = Mapping[str, Any]  # a section's `Content.measures`
Verdict = tuple[bool | None, str]  # whether the alert fires (None if that cannot be judged), and the reason


def check_alerts(context: RunContext, measures: Mapping[str, Measures], earlier: list[Entry]) -> list[AlertRecord]:
    """Check each of the spec's alerts. `measures` holds each section's numbers, and `earlier` the history."""
    records: list[AlertRecord] = []
    for alert in context.loaded.spec.alerts:
        subject = alert.source if isinstance(alert, Freshness | Volume) else alert.section
        key = f"{alert.kind.replace('-', '_')}:{subject}"
        key += "+" * sum(each.key.rstrip("+") == key for each in records)
        fires, reason = _check_alert(alert, context, measures.get(subject, {}), earlier, key)
        past = [each for entry in earlier for each in entry.alerts if each.key == key and each.status != "unchecked"]
        was_firing = bool(past) and past[-1].is_firing
        name = alert.kind.replace("-", " ").replace("_", " ").capitalize()
        message = f"{name} of {subject}: {reason}."
        records.append(AlertRecord(key=key, status=_status(fires, was_firing), message=message))
    return records


def _status(fires: bool | None, was_firing: bool) -> Status:
    if fires is None:
        return "unchecked"
    if fires:
        return "continuing" if was_firing else "new"
    return "resolved" if was_firing else "ok"


def _check_alert(alert: AlertSpec, context: RunContext, measures: Measures, earlier: list[Entry], key: str) -> Verdict:
    if isinstance(alert, Freshness):
        return _freshness(alert, context)
    if isinstance(alert, Volume):
        return _volume(alert, context, earlier, key)
    if isinstance(alert, Drift):
        return _drift(alert, measures)
    if isinstance(alert, Calibration):
        return _calibration(alert, measures, context.period.unit)
    return _lift_decay(alert, context, measures, earlier, key)


def _not_firing(entries: list[Entry], key: str) -> list[Entry]:
    return [entry for entry in entries if not any(each.key == key and each.is_firing for each in entry.alerts)]


def _fires_if(is_past_limit: bool, is_beyond_chance: bool, reason: str) -> Verdict:
    if is_past_limit and not is_beyond_chance:
        return False, f"{reason}, which may be chance"
    return is_past_limit, reason


def _too_few(size: float, noun: str, alert: AlertSpec) -> Verdict:
    return None, f"{counted(round(size), noun)}, fewer than the {alert.min_sample:,} that it takes to judge"


def _freshness(alert: Freshness, context: RunContext) -> Verdict:
    source, end = context.sources[alert.source], context.period.end
    if (rows := source.count(Span(None, end))) < alert.min_sample:
        return _too_few(rows, "row", alert)
    if not rows:
        return True, f"it has nothing before {format_moment(end)}"
    if not (silence := source.silence(context.period)).days:
        return False, "it reaches the end of the period"
    reason = f"it has nothing for the {counted(silence.days, 'day')} after {format_moment(silence.after)}"
    return silence.days > (silence.usual if alert.max_age is None else alert.max_age.days_before(end)), reason


def _volume(alert: Volume, context: RunContext, earlier: list[Entry], key: str) -> Verdict:
    source, period = context.sources[alert.source], context.period
    earlier = [entry for entry in earlier if alert.source in entry.rows]
    is_day, weekday = period.unit == "day", _WEEKDAYS[period.start.weekday()]
    # A longer month has more sales, but a monthly snapshot has no more rows.
    is_daily_flow = period.unit == "month" and source.days_with_rows(Span(period.start, period.end)) > _SNAPSHOT_DAYS

    def usual_rows(start: date, end: date, before: list[Entry]) -> float | None:
        alike = [entry for entry in before if not is_day or entry.period.weekday() == start.weekday()]
        alike = alike[-_BASELINE_PERIODS:]
        counts = [
            entry.rows[alert.source] * ((end - start) / (entry.end - entry.period) if is_daily_flow else 1)
            for entry in _not_firing(alike, key) or alike  # if all of them fired, their volume is the new baseline
        ]
        return median(counts) if counts else None

    if (usual := usual_rows(period.start.date(), period.end.date(), earlier)) is None:
        return None, f"there is no earlier {weekday if is_day else 'report'} to compare with"
    rows = source.count(Span(period.start, period.end))
    if max(rows, usual) < alert.min_sample or not usual:
        return _too_few(usual, "row", alert)
    ratios = [
        entry.rows[alert.source] / then
        for place, entry in list(enumerate(earlier))[-_VARIATION_PERIODS:]
        if (then := usual_rows(entry.period, entry.end, earlier[:place]))
    ]
    change = rows / usual - 1
    side = "above" if change > 0 else "below"
    which_day = f" for a {weekday}" if is_day else ""
    reason = f"{counted(rows, 'row')}, {percent(abs(change))} {side} the usual {usual:,.0f}{which_day}"
    return _fires_if(abs(change) > alert.tolerance, is_unusual(rows / usual, ratios), reason)


def _drift(alert: Drift, measures: Measures) -> Verdict:
    if "psi" not in measures:
        return None, "there are no reference rows"
    if measures["n"] < alert.min_sample:
        return _too_few(measures["n"], "row", alert)
    if measures["drifted"] is None:
        return False, "no column has moved beyond chance"
    psi = measures["psi"]
    return psi > alert.max_psi, f"{measures['drifted']} has a PSI of {psi:.2f}, against a limit of {alert.max_psi:g}"


def _calibration(alert: Calibration, measures: Measures, unit: Unit) -> Verdict:
    if "expected_value" in measures:
        return _value_calibration(alert, measures, unit)
    events, expected, rows = measures["events"], measures["expected"], measures["n"]
    if not expected:
        return None, "the scores are not probabilities"
    if max(events, expected) < alert.min_sample:
        return _too_few(max(events, expected), "responder", alert)
    rates = Proportion(events / rows, measures["rate_trials"]), Proportion(expected / rows)
    lower, higher = sorted(rates, key=lambda each: each.share)
    is_beyond_chance = lower.is_clearly_below(higher, unit, sides=2)
    reason = f"{events:,.0f} responded, and the scores expected {expected:,.0f}"
    return _fires_if(abs(events / expected - 1) > alert.tolerance, is_beyond_chance, reason)


def _value_calibration(alert: Calibration, measures: Measures, unit: Unit) -> Verdict:
    value, expected = measures["value"], measures["expected_value"]
    if measures["events"] < alert.min_sample:
        return _too_few(measures["events"], "responder", alert)
    is_beyond_chance = is_clear_gap(abs(math.log(value / expected)), measures["value_error"], unit, sides=2)
    reason = f"the value came to {value:,.0f}, and the scores expected {expected:,.0f}"
    return _fires_if(abs(value / expected - 1) > alert.tolerance, is_beyond_chance, reason)


def _lift_decay(alert: LiftDecay, context: RunContext, measures: Measures, earlier: list[Entry], key: str) -> Verdict:
    """One period's lift is noisy, so the latest few periods are also tested together, unless they may share rows."""
    if measures["events"] < alert.min_sample:
        return _too_few(measures["events"], "responder", alert)
    section = next(each for each in context.loaded.spec.sections if each.name == alert.section)
    shares_rows = section.window is not None or context.source_of(section).times is None
    depth, unit = TOP_DEPTHS[0], context.period.unit
    figure, noun = ("top_value_lift", "value lift") if "top_value_lift" in measures else ("top_lift", "lift")

    def captures(entries: list[Entry]) -> list[Proportion]:
        """The top decile's share of the responders or the value, in each period that had enough responders."""
        figures = (entry.figures.get(alert.section, {}) for entry in entries)
        return [
            Proportion((each[figure] or 0) * depth, events * measures["top_trials"] / measures["events"])
            for each in figures
            if figure in each
            if (events := (each.get("n") or 0) * (each.get("rate") or 0)) >= max(alert.min_sample - 1e-6, 1e-6)
        ]

    now, verdicts = Proportion(measures[figure] * depth, measures["top_trials"]), list[Verdict]()
    for back in (0,) if shares_rows else _POOLED_PERIODS:
        start = max(len(earlier) - back, 0)
        # The baseline comes from the first periods. A moving baseline would hide a slow decay.
        first = captures(_not_firing(earlier[:start], key))[: 1 if shares_rows else _BASELINE_PERIODS]
        if not (alert.baseline or first):
            break
        baseline = Proportion(alert.baseline * depth) if alert.baseline else Proportion.pooled(first)
        recent = Proportion.pooled(periods := [*captures(earlier[start:]), now])
        has_recovered = now.share >= baseline.share * (1 - alert.tolerance / 2)
        over = f" over {len(periods)} recent {unit}s" * (len(periods) > 1)
        lift, usual = recent.share / depth, baseline.share / depth
        has_fallen = lift < usual * (1 - alert.tolerance) and not has_recovered
        reason = f"the top {depth:.0%} have a {noun} of {lift:.2f}{over}, against a baseline of {usual:.2f}"
        verdicts.append(_fires_if(has_fallen, recent.is_clearly_below(baseline, unit), reason))
    if not verdicts:
        return None, "there is no earlier report to compare with"
    return next((each for each in verdicts if each[0]), verdicts[0])
