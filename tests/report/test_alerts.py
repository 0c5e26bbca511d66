from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from tests.report.conftest import COUNT, SALES, sales
from tests.report.test_sections import section
from tests.report.test_spec import command

WEEKS = "2025-03-10..2025-04-07"


def statuses(report):
    return [each.alerts[0].status for each in (*report.earlier, report)]


def test_volume_is_new_then_continuing_then_resolved_and_sets_the_exit_status(desk):
    desk.put("sales", sales().filter(~(pl.col("order") // 168).is_in([2, 3]) | (pl.col("order") % 3 == 0)))
    desk.write(SALES, COUNT, '[[alerts]]\nkind = "volume"\nsource = "sales"')
    assert statuses(desk.run(WEEKS)) == ["unchecked", "ok", "new", "continuing", "resolved"]
    result = command("report", desk.spec, "--as-of", "2025-03-24", "--out", desk.out, status=3)
    assert "[new] Volume of sales: 280 rows, 64% below the usual 784." in result.stdout
    command("report", desk.spec, "--as-of", "2025-04-07", "--out", desk.out)
    command("report", desk.spec, "--as-of", "2025-05-07", "--out", desk.out, status=4)


def test_freshness_warns_before_a_source_is_refused(desk):
    desk.put("sales", sales(32))
    desk.write(SALES + 'max_age = "5d"', COUNT, '[[alerts]]\nkind = "freshness"\nsource = "sales"\nmax_age = "2d"')
    assert statuses(desk.run(WEEKS)) == ["ok"] * 4 + ["new"]


def weeks_of_customers(faults, rows=4000):
    """A week for each fault."""
    random, weeks = np.random.default_rng(0), []
    for week, fault in enumerate(faults):
        size = 200 if fault == "few" else rows
        x = random.random(size)
        chance = {"level": 0.2 * x, "ranking": np.full(size, 0.2)}.get(fault, 0.4 * x)
        days = [date(2025, 3, 3) + timedelta(7 * week + row % 7) for row in range(size)]
        rows_of_week = {
            "time": days,
            "x": x + (fault in ("shift", "few")),
            "score": 0.4 * x,
            "y": random.random(size) < chance,
        }
        weeks.append(pl.DataFrame(rows_of_week))
    return pl.concat(weeks)


@pytest.mark.parametrize(
    ("kind", "fault", "first"),
    [("calibration", "level", "ok"), ("lift_decay", "ranking", "unchecked"), ("drift", "shift", "ok")],
)
def test_alerts_on_a_model_fire_for_their_own_fault_and_wait_for_enough_rows(desk, kind, fault, first):
    desk.put("sales", weeks_of_customers([None, fault, "few", fault, None]))
    desk.put("then", weeks_of_customers([None]))
    lk.logistic(weeks_of_customers([None]), "y", "x").save(desk.folder / "model.json")
    judged = section("m", "gains", source="sales", outcome="y")
    if kind == "drift":
        judged = section("m", "score", source="sales", model="model.json", reference="then")
    desk.write(SALES, '[sources.then]\npath = "then.parquet"', judged, f'[[alerts]]\nkind = "{kind}"\nsection = "m"')
    assert statuses(desk.run(WEEKS)) == [first, "new", "unchecked", "continuing", "resolved"]
