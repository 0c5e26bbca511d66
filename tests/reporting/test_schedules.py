"""A run on Monday reports the week just ended, wherever the scheduler and the shop are."""

import re
import shlex
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import liftkit as lk
from liftkit.cli import reports
from tests.conftest import ROOT
from tests.reporting.conftest import COUNT, SALES, sales
from tests.reporting.test_spec import command

SEOUL, LOS_ANGELES = "Asia/Seoul", "America/Los_Angeles"
SCHEDULES = (ROOT / "docs/reports.md").read_text(encoding="utf-8").partition("## On a schedule")[2]
# Each finds the hour on Mondays, a zone if the scheduler has its own, and the command.
SCHEDULERS = {
    "cron": r"\n +0 (?P<hour>\d+) \* \* 1 .*?liftkit (?P<words>.*?) >>",
    "systemd": r"(?s)ExecStart=\S*liftkit (?P<words>[^\n]*).*OnCalendar=Mon (?P<hour>\d+):00 ?(?P<zone>\S*)",
    "actions": r'(?s)cron: "0 (?P<hour>\d+) \* \* 1".*?run: liftkit (?P<words>[^\n|]*)',
    "airflow": r'(?s)schedule="0 (?P<hour>\d+) \* \* 1".*?bash_command="liftkit (?P<words>[^\n]*?) \|\|',
}


def monday(hour, zone):
    return datetime(2025, 3, 17, hour, tzinfo=ZoneInfo(zone))


def run_at(now, words, desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setattr(reports, "_now", lambda: now)
    command(*shlex.split(words))
    return [each["period"] for each in desk.history()]


@pytest.mark.parametrize("zone", [SEOUL, LOS_ANGELES])
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_the_documented_schedules(desk, monkeypatch, scheduler, is_named, zone):
    desk.write(f'timezone = "{zone}"' * is_named, SALES, COUNT)
    line = re.search(SCHEDULERS[scheduler], SCHEDULES).groupdict()
    now = monday(int(line["hour"]), "UTC" if scheduler == "actions" else line.get("zone") or zone)
    in_utc = now.astimezone(UTC).isoformat()  # as Airflow fills in its templates
    words = re.sub(
        r"{{ data_interval_end \| (ts|ds) }}", lambda found: in_utc[: {"ts": 25, "ds": 10}[found[1]]], line["words"]
    )
    assert run_at(now, words, desk, monkeypatch) == ["2025-03-10"]


def test_early_on_monday_in_seoul_the_week_is_over(desk, monkeypatch):
    desk.write(SALES, COUNT)
    assert run_at(monday(6, SEOUL), "report weekly.toml", desk, monkeypatch) == ["2025-03-10"]
    assert desk.run(datetime(2025, 3, 16, 20, tzinfo=ZoneInfo(LOS_ANGELES))).period == "2025-03-03"


def test_a_week_that_is_not_over_in_the_reports_zone_is_not_reported(desk):
    report = desk.write(f'timezone = "{LOS_ANGELES}"', SALES, COUNT).run(monday(6, "UTC"))
    assert report.period == "2025-03-03"
    assert "too early in America/Los_Angeles for 10 to 16 March 2025" in report.notes[0]
    assert not desk.run(monday(12, "UTC")).notes


def test_zoned_times_are_not_cut_short_by_a_clock_ahead_of_utc(desk):
    desk.put("sales", sales().with_columns(pl.col("time").dt.replace_time_zone("UTC")))
    with pytest.raises(lk.DataError, match=r"10 to 16 March 2025 is not over yet\. Give the report its own zone"):
        desk.write(SALES, COUNT).run(monday(6, SEOUL))
    assert desk.run(monday(9, SEOUL)).period == "2025-03-10"


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone of a running process cannot be changed")
def test_now_is_on_the_machines_clock(monkeypatch):
    with monkeypatch.context() as machine:
        machine.setenv("TZ", "KST-9")
        time.tzset()
        offset = reports._now().utcoffset()
    time.tzset()
    assert offset == monday(6, SEOUL).utcoffset()
