"""Checks on a period, each marked by how it stands against the last."""

from collections.abc import Mapping
from statistics import median
from typing import Any

from liftkit.data.values.durations import shown
from liftkit.errors import counted
from liftkit.report.feeds import Span
from liftkit.report.formats import percent
from liftkit.report.history import AlertRecord, Entry, Status
from liftkit.report.job import Job
from liftkit.report.spec import AlertSpec, Calibration, Drift, Freshness, LiftDecay, Volume

_BASELINE_PERIODS = 4

Verdict = tuple[bool | None, str]  # whether it fires, or None if it cannot be judged; and why


def check_alerts(job: Job, measures: Mapping[str, Mapping[str, Any]], earlier: list[Entry]) -> list[AlertRecord]:
    records: list[AlertRecord] = []
    for alert in job.plan.spec.alerts:
        subject = alert.source if isinstance(alert, Freshness | Volume) else alert.section
        key = f"{alert.kind.replace('-', '_')}:{subject}"
        key += "+" * sum(each.key.rstrip("+") == key for each in records)
        calm = [entry for entry in earlier if not any(each.key == key and each.is_firing for each in entry.alerts)]
        if isinstance(alert, Volume):  # a volume that has held for several periods is the new usual
            calm = [entry for entry in earlier[-_BASELINE_PERIODS:] if entry in calm] or earlier
        fires, reason = _verdict(alert, job, measures.get(subject, {}), calm)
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


def _verdict(alert: AlertSpec, job: Job, measures: Mapping[str, Any], earlier: list[Entry]) -> Verdict:
    if isinstance(alert, Freshness):
        return _freshness(alert, job)
    if isinstance(alert, Volume):
        return _volume(alert, job, earlier)
    if isinstance(alert, Drift):
        return _drift(alert, measures)
    return _calibration(alert, measures) if isinstance(alert, Calibration) else _lift_decay(alert, measures, earlier)


def _too_few(size: float, noun: str, alert: AlertSpec) -> Verdict:
    return None, f"{counted(round(size), noun)}, fewer than the {alert.min_sample:,} that it takes to judge"


def _freshness(alert: Freshness, job: Job) -> Verdict:
    feed, end = job.feeds[alert.source], job.period.end
    if (rows := feed.count(Span(None, end))) < alert.min_sample:
        return _too_few(rows, "row", alert)
    if not (silent := feed.silent_days(end)):
        return False, "it reaches the end of the period"
    reason = f"it has nothing for the {counted(silent, 'day')} after {shown(feed.newest_day(end))}"
    return silent > alert.max_age.days_before(end), reason


def _volume(alert: Volume, job: Job, earlier: list[Entry]) -> Verdict:
    feed, period = job.feeds[alert.source], job.period
    counts = [entry.rows[alert.source] for entry in earlier if alert.source in entry.rows][-_BASELINE_PERIODS:]
    if not counts:
        return None, "there is no earlier report to compare with"
    rows, usual = feed.count(Span(period.start, period.end)), median(counts)
    if max(rows, usual) < alert.min_sample or not usual:
        return _too_few(usual, "row", alert)
    change = rows / usual - 1
    return (
        abs(change) > alert.tolerance,
        f"{counted(rows, 'row')}, {percent(abs(change))} {'above' if change > 0 else 'below'} the usual {usual:,.0f}",
    )


def _drift(alert: Drift, measures: Mapping[str, Any]) -> Verdict:
    if "psi" not in measures:
        return None, "there are no reference rows"
    if measures["n"] < alert.min_sample:
        return _too_few(measures["n"], "row", alert)
    if measures["drifted"] is None:
        return False, "no column has moved beyond chance"
    psi = measures["psi"]
    return psi > alert.max_psi, f"{measures['drifted']} has a PSI of {psi:.2f}, against a limit of {alert.max_psi:g}"


def _calibration(alert: Calibration, measures: Mapping[str, Any]) -> Verdict:
    events, expected = measures["events"], measures["expected"]
    if not expected:
        return None, "the scores are not probabilities"
    if max(events, expected) < alert.min_sample:
        return _too_few(max(events, expected), "responder", alert)
    is_off = abs(events / expected - 1) > alert.tolerance
    return is_off, f"{events:,.0f} responded, and the scores expected {expected:,.0f}"


def _lift_decay(alert: LiftDecay, measures: Mapping[str, Any], earlier: list[Entry]) -> Verdict:
    if measures["events"] < alert.min_sample:
        return _too_few(measures["events"], "responder", alert)
    # The first periods, not the latest, or a slow decay would never show.
    figures = (entry.figures.get(alert.section, {}) for entry in earlier)
    lifts = [
        each["top_lift"] or 0.0
        for each in figures
        if (each.get("n") or 0) * (each.get("rate") or 0) >= alert.min_sample - 1e-6
    ]
    if not (baseline := alert.baseline or median(lifts[:_BASELINE_PERIODS] or [0])):
        return None, "there is no earlier report to compare with"
    lift = measures["top_lift"]
    has_decayed = lift < baseline * (1 - alert.tolerance)
    return has_decayed, f"the top 10% have a lift of {lift:.2f}, against a baseline of {baseline:.2f}"
