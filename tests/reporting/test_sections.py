"""Each kind of section, and each file."""

import hashlib
import html
import json
import re
from datetime import date, datetime, timedelta

import duckdb
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.reporting.conftest import AWKWARD, COUNT, PAIRS, SALES, sales, table

DESIGN_EXAMPLE = """
[sources.sales]
path = "{path}"
time = "InvoiceDate"

[[sections]]
name = "together"
kind = "pairs"
source = "sales"
basket = "InvoiceNo"
item = "Description"
quantity = "Quantity"
"""


def section(name, kind, **keys):
    keys = {"name": name, "kind": kind, **keys}
    return "[[sections]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def test_a_week_of_online_retail(desk, public):
    path = public / "baskets/online_retail.parquet"
    report = desk.write(DESIGN_EXAMPLE.format(path=path.as_posix()), title="Weekly baskets").run("2011-11-16")
    week = pl.read_parquet(path).filter(
        pl.col("InvoiceDate").is_between(datetime(2011, 11, 7), datetime(2011, 11, 14), "left")
    )
    assert_frame_equal(table(report, "together"), lk.baskets(week, "InvoiceNo", "Description").pairs())
    manifest = json.loads((desk.out / "2011-11-07/manifest.json").read_bytes())
    assert manifest["files"] == ["report.html", "report.xlsx", "summary.txt", "tables/together.parquet"]
    assert (manifest["period"], manifest["rows"], manifest["versions"]["liftkit"]) == (
        "2011-11-07",
        {"sales": week.height},
        lk.__version__,
    )
    assert manifest["spec_sha256"] == hashlib.sha256(desk.spec.read_bytes()).hexdigest()


def test_sections_on_customers_give_the_librarys_tables(desk):
    shop = lk.synthetic_retailer(6000, orders=1)
    people = shop.customers.with_columns(day=date(2025, 3, 3) + pl.duration(days=pl.int_range(6000) % 14))
    people = people.hstack(shop.campaign["arm", "bought"])
    features, week = ["channel", "orders_last_year"], people.filter(pl.col("day") >= date(2025, 3, 10))
    model = lk.gam(people, "responded", features)
    model.save(desk.folder / "model.json")
    desk.put("people", people)
    desk.put("gone", pl.DataFrame({"customer_id": week["customer_id"][::2], "on": datetime(2025, 3, 18)}))
    report = desk.write(
        '[sources.people]\npath = "people.parquet"\ntime = "day"\n[sources.gone]\npath = "gone.parquet"\ntime = "on"',
        section("g", "gains", source="people", outcome="responded", model="model.json", by="region", bins=5),
        section("e", "evaluate", source="people", outcome="responded", score=["orders_last_year", "age"], threshold=3),
        section("t", "target", source="people", outcome="responded", features=features, window="all"),
        section("s", "score", source="people", model="t", id="customer_id"),
        section(
            "list", "select", source="people", model="t", id="customer_id", n=500, salt="x{period}", exclude="gone"
        ),
        section(
            "u", "uplift", source="people", outcome="bought", arm="arm", control="holdout", by="channel", score="age"
        ),
    ).run()

    scored = week.with_columns(model.predict(week))
    listed = lk.select(scored, "customer_id", "score", n=500, salt="x2025-03-10", exclude=week["customer_id"][::2])
    expected = {
        "g": lk.gains(scored, "responded", "score", by="region", bins=5),
        "e": lk.evaluate(week, "responded", ["orders_last_year", "age"], threshold=3),
        "t": lk.target(people, "responded", features).gains,
        "s": scored["customer_id", "score"],
        "s.drift": lk.drift(people.filter(pl.col("day") < date(2025, 3, 10)), week, features),
        "list": listed.filter(arm="contact"),
        "list.holdout": listed.filter(arm="holdout"),
        "u": lk.uplift(week, "bought", "arm", control="holdout", by="channel"),
        "u.qini": lk.uplift_gains(week, "bought", "arm", "age", control="holdout"),
    }
    for name, rows in expected.items():
        assert_frame_equal(table(report, name), rows)
    assert_frame_equal(pl.read_csv(report.path / "lists/list.contact.csv"), expected["list"])
    assert lk.load(report.path / "models/t.json").terms.equals(model.terms)
    capture = lk.gains(scored, "responded", "score")["capture"][1]
    assert report.findings[0].startswith(f"The top 20% of customers hold {capture:.0%} of responders.")

    book = openpyxl.load_workbook(report.path / "report.xlsx")
    cells = {head.value: cell for head, cell in zip(book["g"][1], book["g"][2], strict=True)}
    assert (cells["rate"].value, cells["rate"].number_format) == (pytest.approx(expected["g"]["rate"][0]), "0.0%")
    everything = (report.path / "report.html").read_text() + str([list(sheet.values) for sheet in book])
    assert not re.search(r"C0\d{4}", everything)


def test_sections_on_baskets_give_the_librarys_tables(desk):
    rows = sales().filter((pl.col("item") != "우유 mate") | (pl.col("order") < 168) | (pl.col("order") % 60 == 4))
    rows = pl.concat([rows, rows.filter(pl.col("order") >= 168, item="item 1").with_columns(item=pl.lit("우유 mate"))])
    desk.put("sales", rows)
    columns = {"basket": "order", "item": "item"}
    report = desk.write(
        SALES,
        section("r", "rules", **columns, min_count=10, by="region"),
        section("w", "bought-with", **columns, product="우유", top=3),
        section("c", "changes", **columns, max_q=1),
        section("plain", "pairs", **columns, measures="plain"),
        section("none", "pairs", **columns, min_count=999),
    ).run()
    before, now = (rows.filter(pl.col("order") // 168 == week) for week in (0, 1))
    assert_frame_equal(table(report, "r"), lk.baskets(now, **columns, by="region").rules(min_count=10))
    assert_frame_equal(table(report, "w"), lk.baskets(now, **columns).bought_with("우유", 3))
    assert_frame_equal(table(report, "c"), lk.baskets(now, **columns).changes(lk.baskets(before, **columns), max_q=1))
    assert report.findings[-1] == "No pair stands out from chance in 168 baskets."


@pytest.mark.parametrize("item", AWKWARD)
def test_an_item_stays_text_everywhere(desk, item):
    query = "SELECT item, count(*) AS lines FROM sales WHERE item = $product GROUP BY ALL"
    desk.write(
        SALES,
        PAIRS,
        section("w", "bought_with", basket="order", item="item", product="{product}"),
        section("q", "sql", query=query),
        title="{product}",
    )
    report = desk.run(parameters={"product": item})
    assert report.path.parent.parent == desk.out and table(report, "q").rows() == [(item, 28)]
    page = (report.path / "report.html").read_text(encoding="utf-8")
    for tag in ("h1", "td", "text"):
        assert item in [html.unescape(each) for each in re.findall(rf"<{tag}\b[^>]*>([^<]*)</{tag}>", page)]
    assert "<script" not in page + (report.path.parent / "index.html").read_text(encoding="utf-8")
    cells = [cell for sheet in openpyxl.load_workbook(report.path / "report.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == item} == {"s"}
    assert (report.path / "summary.txt").read_text(encoding="utf-8").startswith(item)


def test_parameters_reach_sources_as_values_and_have_their_own_folders(desk):
    with duckdb.connect(str(desk.folder / "shop.duckdb")) as database:
        database.execute(f"CREATE TABLE lines AS FROM '{desk.folder / 'sales.parquet'}'")
    sales().write_csv(desk.folder / "sales.csv")
    defaults = '[parameters]\nregion = "North"\nleast = 0'
    for source in (
        'path = "sales.csv"\nwhere = \'region = $region AND "order" >= $least\'',
        'path = "shop.duckdb"\nsql = \'FROM lines WHERE region = $region AND "order" >= $least AND time<$period_end\'',
    ):
        desk.write(defaults, f'[sources.sales]\n{source}\ntime = "time"', COUNT)
        south = desk.run(parameters={"region": "South", "least": "200"})
        assert (
            table(south, "count").item() == sales().filter(pl.col("order").is_between(200, 335), region="South").height
        )
        assert (south.path.parent.name, desk.run().path.parent.name) == (
            "least=200,region=South",
            "least=0,region=North",
        )
        with pytest.raises(lk.DataError, match="has no rows"):
            desk.run(parameters={"region": "x' OR '1' = '1"})


def test_a_query_sees_a_text_files_numbers_and_dates(desk):
    (desk.folder / "t.csv").write_text("sku;day;price\n007;16.03.2025;1,5\n7;15.03.2025;2\n")
    query = "SELECT count(DISTINCT sku), sum(price), max(day) - min(day) FROM t"
    report = desk.write('[sources.t]\npath = "t.csv"\ntime = "day"', section("q", "sql", query=query)).run(
        date(2025, 3, 10) + timedelta(7)
    )
    assert table(report, "q").row(0) == (2, 3.5, 1)


def test_a_query_keeps_its_own_names_and_only_its_own_sources(desk):
    desk.put("returns", sales(1))
    query = "SELECT count(*) AS n, 0 AS returns, max(time) - min(time) AS span FROM sales -- not from returns"
    report = desk.write(SALES, SALES.replace("sales", "returns"), section("q", "sql", query=query)).run()
    assert report.findings == ["N: 784; Returns: 0."] and table(report, "q")["span"].item() == "6 days 23:00:00"


def test_a_model_is_neither_judged_on_its_own_rows_nor_fitted_on_the_date(desk):
    desk.put("sales", sales().select("time", "item", y=pl.col("order") % 7 == 0))
    fitting = section("t", "target", outcome="y")
    assert lk.load(desk.write(SALES, fitting).run().path / "models/t.json").columns == ["item"]
    with pytest.raises(lk.DataError, match="was fitted on these rows"):
        desk.write(SALES, fitting, section("e", "evaluate", outcome="y", model="t")).run()


def test_a_bare_list_of_opt_outs_keeps_its_first_and_an_empty_one_is_refused(desk, file):
    desk.put("sales", pl.DataFrame({"who": ["01", "02", "03"], "score": 1}))
    file("01\n02\n", "out.csv")
    sources = '[sources.sales]\npath = "sales.parquet"\n[sources.out]\npath = "out.csv"'
    desk.write(sources, section("s", "select", source="sales", id="who", salt=2025, holdout=0, exclude="out"))
    assert table(desk.run(), "s")["id"].to_list() == ["03"]
    file("who\n", "out.csv")
    with pytest.raises(lk.DataError, match=r"sources\.out: .* has no rows"):
        desk.run()


def test_a_file_a_period_and_a_product_with_a_quiet_week(desk):
    for week, name in enumerate(["2025-03-03", "2025-03-10"]):
        desk.put(name, sales().filter(pl.col("order") // 168 == week))
    columns = {"basket": "order", "item": "item"}
    report = desk.write(SALES.replace("sales.p", "{period}.p"), section("c", "changes", **columns)).run()
    assert "Compared with the baskets dated 3 to 9 March 2025" in report.notes[0]
    desk.put("sales", sales().filter((pl.col("item") != "우유") | (pl.col("order") < 168)))
    assert desk.write(
        'name = "Weekly"', SALES, section("w", "bought_with", **columns, product="우유")
    ).run().findings == ["No basket held 우유."]
    with pytest.raises(lk.DataError, match="'milk'"):
        desk.write(SALES, section("w", "bought_with", **columns, product="milk")).run()


def test_what_reading_left_out_is_on_the_page(desk):
    desk.put("part 1", sales(14))
    desk.put("part 2", sales().filter(pl.col("order") >= 13 * 24))
    report = desk.write(SALES.replace("sales.p", "part *.p"), COUNT).run()
    assert table(report, "count").item() == sales(14).filter(pl.col("order") >= 7 * 24).height
    assert "part 2.parquet" in report.notes[0] and "part 2.parquet" in (report.path / "report.html").read_text("utf-8")


def test_a_sources_dates_tell_apart_orders_that_share_a_number(desk):
    desk.put("sales", sales().with_columns(pl.col("order") % 24))
    assert "in 168 baskets" in desk.write(SALES, PAIRS).run().summary


def test_a_period_of_nothing_but_returns_is_an_error_and_not_a_quiet_week(desk):
    desk.put(
        "sales",
        sales().with_columns(quantity=pl.when(pl.col("time").dt.day().is_between(10, 16)).then(-1).otherwise(1)),
    )
    desk.write(SALES, PAIRS.replace('"pairs"', '"bought_with"') + 'product = "item 1"')
    with pytest.raises(lk.DataError, match="No basket has an item"):
        desk.run()
