"""Checks on a period, each marked by how it stands against the last."""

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
from liftkit.reporting.control_limits import Proportion, is_unusual
from liftkit.reporting.history import AlertRecord, Entry, Status
from liftkit.reporting.periods import Unit
from liftkit.reporting.sources import Span

_BASELINE_PERIODS = 4
_VARIATION_PERIODS = 26  # in which to learn how much a volume usually varies
_SNAPSHOT_DAYS = 5  # of a month
_POOLED_PERIODS = 0, 1, 3, 7  # earlier ones that a lift is judged together with
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"

Verdict = tuple[bool | None, str]  # whether it fires, or None if it cannot be judged; and why


def check_alerts(job: RunContext, measures: Mapping[str, Mapping[str, Any]], earlier: list[Entry]) -> list[AlertRecord]:
    records: list[AlertRecord] = []
    for alert in job.plan.spec.alerts:
        subject = alert.source if isinstance(alert, Freshness | Volume) else alert.section
        key = f"{alert.kind.replace('-', '_')}:{subject}"
        key += "+" * sum(each.key.rstrip("+") == key for each in records)
        fires, reason = _verdict(alert, job, measures.get(subject, {}), earlier, key)
        past = [each for entry in earlier for each in entry.alerts if each.key == key and each.status != "unchecked"]
        was_firing = bool(past) and past[-1].is_firing
        name = alert.kind.replace("-", " ").replace("_", " ").capitalize()
        records.append(
            AlertRecord(key=key, status=_status(fires, was_firing), message=f"{name} of {subject}: {reason}.")
        )
    return records


def _status(fires: bool | None, was_firing: bool) -> Status:
    if fires is None:
        return "unchecked"
    if fires:
        return "continuing" if was_firing else "new"
    return "resolved" if was_firing else "ok"


def _verdict(alert: AlertSpec, job: RunContext, measures: Mapping[str, Any], earlier: list[Entry], key: str) -> Verdict:
    if isinstance(alert, Freshness):
        return _freshness(alert, job)
    if isinstance(alert, Volume):
        return _volume(alert, job, earlier, key)
    if isinstance(alert, Drift):
        return _drift(alert, measures)
    if isinstance(alert, Calibration):
        return _calibration(alert, measures, job.period.unit)
    return _lift_decay(alert, job, measures, earlier, key)


def _calm(entries: list[Entry], key: str) -> list[Entry]:
    return [entry for entry in entries if not any(each.key == key and each.is_firing for each in entry.alerts)]


def _judged(is_past_limit: bool, is_beyond_chance: bool, reason: str) -> Verdict:
    return is_past_limit and is_beyond_chance, reason + ", which may be chance" * (
        is_past_limit and not is_beyond_chance
    )


def _too_few(size: float, noun: str, alert: AlertSpec) -> Verdict:
    return None, f"{counted(round(size), noun)}, fewer than the {alert.min_sample:,} that it takes to judge"


def _freshness(alert: Freshness, job: RunContext) -> Verdict:
    feed, end = job.feeds[alert.source], job.period.end
    if (rows := feed.count(Span(None, end))) < alert.min_sample:
        return _too_few(rows, "row", alert)
    if not rows:
        return True, f"it has nothing before {format_moment(end)}"
    if not (silence := feed.silence(job.period)).days:
        return False, "it reaches the end of the period"
    reason = f"it has nothing for the {counted(silence.days, 'day')} after {format_moment(silence.after)}"
    return silence.days > (silence.usual if alert.max_age is None else alert.max_age.days_before(end)), reason


def _volume(alert: Volume, job: RunContext, earlier: list[Entry], key: str) -> Verdict:
    feed, period = job.feeds[alert.source], job.period
    earlier = [entry for entry in earlier if alert.source in entry.rows]
    is_day, weekday = period.unit == "day", _WEEKDAYS[period.start.weekday()]
    # A longer month has more sales, but a monthly snapshot has no more rows.
    is_daily_flow = period.unit == "month" and feed.days_with_rows(Span(period.start, period.end)) > _SNAPSHOT_DAYS

    def usual_rows(start: date, end: date, before: list[Entry]) -> float | None:
        alike = [entry for entry in before if not is_day or entry.period.weekday() == start.weekday()]
        alike = alike[-_BASELINE_PERIODS:]
        counts = [
            entry.rows[alert.source] * ((end - start) / (entry.end - entry.period) if is_daily_flow else 1)
            for entry in _calm(alike, key) or alike  # a volume that has held for so long is the new usual
        ]
        return median(counts) if counts else None

    if (usual := usual_rows(period.start.date(), period.end.date(), earlier)) is None:
        return None, f"there is no earlier {weekday if is_day else 'report'} to compare with"
    rows = feed.count(Span(period.start, period.end))
    if max(rows, usual) < alert.min_sample or not usual:
        return _too_few(usual, "row", alert)
    ratios = [
        entry.rows[alert.source] / then
        for place, entry in list(enumerate(earlier))[-_VARIATION_PERIODS:]
        if (then := usual_rows(entry.period, entry.end, earlier[:place]))
    ]
    change = rows / usual - 1
    side = "above" if change > 0 else "below"
    reason = (
        f"{counted(rows, 'row')}, {percent(abs(change))} {side} the usual {usual:,.0f}" + f" for a {weekday}" * is_day
    )
    return _judged(abs(change) > alert.tolerance, is_unusual(rows / usual, ratios), reason)


def _drift(alert: Drift, measures: Mapping[str, Any]) -> Verdict:
    if "psi" not in measures:
        return None, "there are no reference rows"
    if measures["n"] < alert.min_sample:
        return _too_few(measures["n"], "row", alert)
    if measures["drifted"] is None:
        return False, "no column has moved beyond chance"
    psi = measures["psi"]
    return psi > alert.max_psi, f"{measures['drifted']} has a PSI of {psi:.2f}, against a limit of {alert.max_psi:g}"


def _calibration(alert: Calibration, measures: Mapping[str, Any], unit: Unit) -> Verdict:
    events, expected, rows = measures["events"], measures["expected"], measures["n"]
    if not expected:
        return None, "the scores are not probabilities"
    if max(events, expected) < alert.min_sample:
        return _too_few(max(events, expected), "responder", alert)
    rates = Proportion(events / rows, measures["rate_trials"]), Proportion(expected / rows)
    lower, higher = sorted(rates, key=lambda each: each.share)
    return _judged(
        abs(events / expected - 1) > alert.tolerance,
        lower.is_clearly_below(higher, unit, sides=2),
        f"{events:,.0f} responded, and the scores expected {expected:,.0f}",
    )


def _lift_decay(
    alert: LiftDecay, job: RunContext, measures: Mapping[str, Any], earlier: list[Entry], key: str
) -> Verdict:
    if measures["events"] < alert.min_sample:
        return _too_few(measures["events"], "responder", alert)
    section = next(each for each in job.plan.spec.sections if each.name == alert.section)
    shares_rows = section.window is not None or job.feed(section).times is None
    return lift_verdict(alert, measures, earlier, key, job.period.unit, shares_rows)


def lift_verdict(
    alert: LiftDecay, measures: Mapping[str, Any], earlier: list[Entry], key: str, unit: Unit, shares_rows: bool
) -> Verdict:
    """One period's lift is noisy, so the latest few are also judged together, unless periods may share their rows."""
    depth = TOP_DEPTHS[0]

    def captures(entries: list[Entry]) -> list[Proportion]:
        """The top's share of the responders, in each period that had enough of them."""
        figures = (entry.figures.get(alert.section, {}) for entry in entries)
        return [
            Proportion((each["top_lift"] or 0) * depth, events * measures["top_trials"] / measures["events"])
            for each in figures
            if (events := (each.get("n") or 0) * (each.get("rate") or 0)) >= max(alert.min_sample - 1e-6, 1e-6)
        ]

    now, verdicts = Proportion(measures["top_lift"] * depth, measures["top_trials"]), list[Verdict]()
    for back in (0,) if shares_rows else _POOLED_PERIODS:
        start = max(len(earlier) - back, 0)
        # The first periods, not the latest, or a slow decay would never show.
        first = captures(_calm(earlier[:start], key))[: 1 if shares_rows else _BASELINE_PERIODS]
        if not (alert.baseline or first):
            break
        baseline = Proportion(alert.baseline * depth) if alert.baseline else Proportion.pooled(first)
        recent = Proportion.pooled(periods := [*captures(earlier[start:]), now])
        has_recovered = now.share >= baseline.share * (1 - alert.tolerance / 2)
        over = f" over {len(periods)} recent {unit}s" * (len(periods) > 1)
        lift, usual = recent.share / depth, baseline.share / depth
        verdicts.append(
            _judged(
                lift < usual * (1 - alert.tolerance) and not has_recovered,
                recent.is_clearly_below(baseline, unit),
                f"the top {depth:.0%} have a lift of {lift:.2f}{over}, against a baseline of {usual:.2f}",
            )
        )
    if not verdicts:
        return None, "there is no earlier report to compare with"
    return next((each for each in verdicts if each[0]), verdicts[0])
