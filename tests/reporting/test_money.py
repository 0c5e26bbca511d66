"""A report's page and alerts, for a ranking by expected value."""

import polars as pl
import pytest

from liftkit.analyses.describe.campaigns import describe_target
from liftkit.analyses.registry import ANALYSES
from liftkit.analyses.run import run_analysis
from tests.models.test_two_part import spenders
from tests.reporting.conftest import SALES
from tests.reporting.test_alerts import alert, checks, jobs
from tests.reporting.test_sections import section

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")


def page(rows, **arguments):
    call = run_analysis(ANALYSES["target"], rows, {"outcome": "spend", **arguments})
    return call.result, describe_target(call)


def verdicts(desk, kind, contents):
    desk.write(SALES, section("m", "target", outcome="spend"), alert(kind, section="m"))
    return checks(jobs(desk, "2025-03-10..2025-03-17"), contents)


def test_the_page_speaks_of_money():
    rows = spenders()[0]
    campaign, content = page(rows)
    lift = campaign.scores.top_k(400, by="score")["outcome"].mean() / rows["spend"].mean()
    assert content.findings[0].endswith(f"bring in {lift:.1f} times the average of {rows['spend'].mean():.2f}.")
    totals = f"total {campaign.scores['score'].sum():,.0f}, and it came to {rows['spend'].sum():,.0f}."
    assert content.findings[1].endswith(totals) and "responders" not in " ".join(content.findings)
    curve, points = (chart.to_dict()["datasets"].values() for chart in content.charts[:2])
    assert any([row.get("y") for row in each] == [0, *campaign.gains["value_capture"]] for each in curve)
    assert any([row.get("y") for row in each] == campaign.gains["mean_value"].to_list() for each in points)


def test_calibration_watches_the_total_value(desk):
    rows = spenders(8000)[0].with_columns(month=pl.int_range(8000) // 4000)
    halved = rows.with_columns(pl.col("spend") / (1 + pl.col("month")))  # as many respond, and each spends less
    steady, fallen = verdicts(desk, "calibration", [page(each, time="month")[1] for each in (rows, halved)])
    assert (steady.status, fallen.status) == ("ok", "new")
    assert f"the value came to {halved.filter(month=1)['spend'].sum():,.0f}" in fallen.message


def test_lift_decay_watches_the_value_lift(desk):
    rows = spenders(8000)[0]
    contents = [page(each)[1] for each in (rows, rows.with_columns(pl.col("spend").shuffle(0)))]
    first, fallen = verdicts(desk, "lift_decay", contents)
    assert (first.status, fallen.status) == ("unchecked", "new") and "have a value lift of" in fallen.message
