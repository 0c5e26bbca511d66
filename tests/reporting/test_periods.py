"""Which period a report covers, and which rows fall in it."""

import os
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

import liftkit as lk
from liftkit.columns.durations import to_duration
from liftkit.reporting.periods import periods_for
from tests.reporting.conftest import COUNT, SALES, sales, table

HOURS = '[[sections]]\nname = "hours"\nkind = "sql"\nquery = "SELECT min(\\"order\\"), max(\\"order\\") FROM sales"\n'


@pytest.mark.parametrize(
    ("as_of", "unit", "zone", "lag", "label"),
    [
        ("2011-11-16", "week", "UTC", 0, "7 to 13 November 2011"),
        (date(2011, 11, 14), "week", "UTC", 0, "7 to 13 November 2011"),
        ("2011-11-13T23:59", "week", "UTC", 0, "31 October to 6 November 2011"),
        ("2011-11-14", "week", "UTC", "1d", "31 October to 6 November 2011"),
        (datetime(2011, 11, 13, 15, tzinfo=UTC), "week", "Asia/Seoul", 0, "7 to 13 November 2011"),
        ("2012-01-02", "week", "UTC", 0, "26 December 2011 to 1 January 2012"),
        ("2024-03-31", "month", "UTC", 0, "February 2024"),
        ("2024-03-01T05:00", "day", "UTC", "6h", "28 February 2024"),
    ],
)
def test_the_last_complete_period(as_of, unit, zone, lag, label):
    assert [each.label for each in periods_for(as_of, unit, zone, to_duration("lag", lag, may_be_zero=True))] == [label]


@pytest.mark.parametrize(
    ("name", "value"), [("as_of", "2025-03-19..2025-03-10"), ("as_of", []), ("parameters", ["region"])]
)
def test_a_wrong_argument_is_named(desk, name, value):
    with pytest.raises(lk.DataError, match=f"{name} must"):
        desk.write(SALES, COUNT).run(**{name: value})


def test_a_month_holds_its_whole_last_day_and_no_more(desk):
    desk.put(
        "sales",
        pl.DataFrame({"time": [datetime(2025, 11, 1), datetime(2025, 11, 30, 23, 59, 59), datetime(2025, 12, 1)]}),
    )
    assert table(desk.write(SALES, COUNT, period="month").run("2025-12-01"), "count").item() == 2


@pytest.mark.parametrize("form", ["zoned", "text", "declared", "local"])
def test_times_are_put_on_the_reports_clock(desk, form):
    rows, source = sales(), SALES
    if form == "zoned":
        desk.put("sales", rows.with_columns(pl.col("time").dt.replace_time_zone("UTC")))
    if form == "text":
        rows.write_csv(desk.folder / "sales.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
        source = SALES.replace("parquet", "csv")
    source += 'timezone = "UTC"' * (form == "declared")
    first = 7 * 24 - 9 * (form != "local")
    assert table(desk.write('timezone = "Asia/Seoul"', source, HOURS).run(), "hours").row(0) == (first, first + 167)


def test_a_window_and_a_horizon(desk):
    assert table(desk.write(SALES, HOURS + 'window = "10d"').run(), "hours").row(0) == (4 * 24, 14 * 24 - 1)
    assert table(desk.write(SALES, HOURS + 'horizon = "3d"').run(), "hours").row(0) == (4 * 24, 11 * 24 - 1)
    assert table(desk.write(SALES, HOURS + 'window = "all"').run(), "hours").row(0) == (0, 14 * 24 - 1)


def test_outcomes_still_open_are_not_evaluated(desk):
    is_open = pl.col("time") >= datetime(2025, 3, 13)
    rows = sales().with_columns(score="order", y=pl.when(~is_open).then(pl.col("order") % 3 == 0))
    desk.put("sales", rows.with_columns(outcome_end=pl.col("time") + timedelta(4, 1)))
    report = desk.write(SALES, '[[sections]]\nname = "g"\nkind = "gains"\noutcome = "y"').run()
    assert table(report, "g")["cum_n"][-1] == rows.filter(~is_open, pl.col("time") >= datetime(2025, 3, 10)).height
    assert "window is still open" in report.notes[0]


def test_a_backfill_writes_each_period_and_a_rerun_replaces_its_own(desk):
    report = desk.write(SALES, COUNT).run("2025-03-10..2025-03-26")
    assert [each.period for each in (*report.earlier, report)] == ["2025-03-03", "2025-03-10", "2025-03-17"]
    desk.put("sales", sales().unique("order"))
    (desk.out / "2025-03-10/my notes.txt").write_text("keep")
    page = (desk.run().path / "report.html").read_text()
    assert "Down from 784" in page and "Lines, by week" in page
    assert [each["figures"]["count"]["lines"] for each in desk.history()] == [784, 168, 784]
    assert (desk.out / "2025-03-10/my notes.txt").read_text() == "keep"
    assert (desk.out / "index.html").read_text().count("/report.html") == 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (sales().clear(), "has no rows. Check the export"),
        (sales(7), "no rows dated 10 to 16 March 2025. Its rows run from 2025-03-03 to 2025-03-09"),
        (sales(10), "is stale: it has no row after 2025-03-12, which leaves the last 4 days"),
        (sales().with_columns(pl.when(pl.col("order") > 0).then("time")), "'time' is null in 5 rows"),
    ],
)
def test_an_empty_or_stale_source_overwrites_nothing(desk, rows, message):
    desk.write(SALES, COUNT).run()
    before = desk.files()
    desk.put("sales", rows)
    with pytest.raises(lk.DataError, match=f"sources.sales: .*{message}"):
        desk.run()
    assert desk.files() == before


def test_a_weekend_is_stale_only_where_weekends_are_usually_busy(desk):
    desk.put("sales", sales(33))
    with pytest.raises(lk.DataError, match='max_age = "2d"'):
        desk.write(SALES, COUNT).run("2025-04-07")
    assert desk.write(SALES + 'max_age = "2d"', COUNT).run("2025-04-07").period == "2025-03-31"
    desk.put("sales", sales().filter(pl.col("time").dt.weekday() < 6))
    assert desk.write(SALES, COUNT).run("2025-04-07").period == "2025-03-31"


def test_a_source_with_no_time_is_as_old_as_its_file(desk):
    desk.write('[sources.sales]\npath = "sales.parquet"\nmax_age = "7d"', COUNT)
    os.utime(desk.folder / "sales.parquet", (0, datetime(2025, 3, 1, 12, tzinfo=UTC).timestamp()))
    assert table(desk.run("2025-03-05"), "count").item() == sales().height
    with pytest.raises(lk.DataError, match="last written on 2025-03-01"):
        desk.run()


def test_plain_dates_have_no_zone_and_a_query_sees_the_reports_clock(desk):
    query = "SELECT count(*) FILTER (time >= $period_start AND time < $period_end), count(*) FROM sales"
    blocks = 'timezone = "America/New_York"', SALES + 'timezone = "UTC"'
    inside, lines = table(
        desk.write(*blocks, COUNT.replace("SELECT count(*) AS lines FROM sales", query)).run(), "count"
    ).row(0)
    assert inside == lines
    sales().write_csv(desk.folder / "sales.csv", datetime_format="%Y-%m-%d")
    desk.write('name = "Weekly"', blocks[0], blocks[1].replace("parquet", "csv"), HOURS)
    assert table(desk.run(), "hours").row(0) == (168, 335)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Seoul"])
@pytest.mark.parametrize("form", ["text", "declared"])
def test_where_sees_the_reports_clock(desk, form, zone):
    source = SALES + 'timezone = "Etc/GMT-2"\n'
    if form == "text":
        sales().write_csv(desk.folder / "sales.csv", datetime_format="%Y-%m-%dT%H:%M:%S+02:00")
        source = SALES.replace("parquet", "csv")
    desk.write(f'timezone = "{zone}"', source + 'where = "time >= $period_start AND hour(time) = 0"', HOURS)
    first = 7 * 24 + 2 - 9 * (zone != "UTC")
    assert table(desk.run(), "hours").row(0) == (first, first + 6 * 24)


@pytest.mark.parametrize("keys", ["", 'horizon = "1w"'])
def test_neither_a_mistyped_year_nor_a_horizon_hides_a_cut_off_export(desk, keys):
    desk.put("sales", pl.concat([sales(9), sales(1)[:1].with_columns(time=datetime(2052, 3, 3))]))
    with pytest.raises(lk.DataError, match="no row after 2025-03-11"):
        desk.write(SALES, COUNT + keys).run()


def test_a_backfill_goes_on_past_a_shutdown(desk):
    desk.put("sales", sales().filter(pl.col("order") // 168 != 1))
    with pytest.raises(lk.DataError, match=r"Not written: '2025-03-10'\. Written: 2 other periods"):
        desk.write(SALES, COUNT).run("2025-03-10..2025-03-26")
    assert [each["period"] for each in desk.history()] == ["2025-03-03", "2025-03-17"]


def test_a_figure_says_which_way_it_has_moved(desk):
    desk.put("sales", sales().filter((pl.col("order") // 168 != 1) | (pl.col("order") % 168 > 143)))
    report = desk.write(SALES, COUNT).run("2025-03-10..2025-03-24")
    first, fewer, more = (table(each, "count").item() for each in (*report.earlier, report))
    assert first > fewer < more
    assert f"Down from {first}<" in (report.earlier[1].path / "report.html").read_text()
    assert f"Up from {fewer}<" in (report.path / "report.html").read_text()
