"""A spec's SQL sees its sources only, on the report's clock."""

import json
import os
import subprocess
import sys

import duckdb
import polars as pl
import pytest

import liftkit as lk
from liftkit.io import duckdb as duck
from tests.reporting.conftest import COUNT, SALES, sales, table
from tests.reporting.test_sections import section
from tests.reporting.test_spec import command


def as_database(desk, *statements):
    with duckdb.connect(desk.folder / "sales.duckdb") as database:
        database.execute("CREATE TABLE data AS FROM read_parquet(?)", [str(desk.folder / "sales.parquet")])
        for statement in statements:
            database.execute(statement)
    return SALES.replace("parquet", "duckdb")


def spec_with(desk, place, condition):
    """The blocks of a spec that counts the rows which meet a condition, written in that place."""
    query = f"SELECT * FROM data WHERE {condition}"
    if place in ("sql", "database"):
        return (as_database(desk) if place == "database" else SALES) + f"sql = {json.dumps(query)}", COUNT
    if place == "where":
        return SALES + f"where = {json.dumps(condition)}", COUNT
    return SALES, section("count", "sql", query=f"SELECT count(*) AS lines FROM sales WHERE {condition}")


@pytest.mark.parametrize("place", ["sql", "database", "where", "section"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("read_text('{}')", "sees only the tables that it is given.*other.csv"),
        ("'{}'", "sees only the tables that it is given.*other.csv"),
        ("enable_profiling(save_location = '{}', format = 'json')", "configuration has been locked"),
    ],
)
def test_no_other_file_is_read_or_written(desk, place, call, message):
    (other := desk.folder / "other.csv").write_text("kept\n1\n")
    desk.write(*spec_with(desk, place, f"region <> '' AND (SELECT count(*) FROM {call.format(other)}) >= 0"))
    with pytest.raises(lk.DataError, match=message):
        desk.run()
    assert other.read_text() == "kept\n1\n" and not desk.out.exists()


def test_an_expression_given_in_python_is_confined_too(desk):
    event = f"item IN (SELECT content FROM read_text('{desk.write().spec}'))"
    with pytest.raises(lk.DataError, match="sees only the tables"):
        lk.panel(sales(), "order", "time", cutoffs=["2025-03-17"], lookback="7d", horizon="7d", event=event)


def test_check_and_large_tables_are_confined_too(desk, monkeypatch):
    monkeypatch.setattr(duck, "FEW_ROWS", 0)
    desk.write(*spec_with(desk, "section", f"region IN (SELECT content FROM read_text('{desk.spec}'))"))
    assert "sees only the tables" in command("check", desk.spec, status=4).stderr


def test_a_source_too_large_for_memory_can_still_be_queried(desk):
    desk.put("sales", pl.concat([sales()] * 100))
    desk.write(*spec_with(desk, "sql", '"order" % 24 = 8'))
    with lk.configure(memory_limit="8MB"):
        assert (
            table(desk.run("2025-03-17"), "count").item()
            == 100 * sales(14)[-784:].filter(pl.col("order") % 24 == 8).height
        )


def test_a_view_of_files_can_be_a_table_and_python_may_name_other_files(desk):
    file = desk.folder / "sales.parquet"
    source = as_database(desk, f"CREATE VIEW lines AS FROM '{file}'")
    assert table(desk.write(source + 'table = "lines"', COUNT).run(), "count").item() == 784
    assert lk.baskets(lk.source(file, sql=f"FROM '{file}'"), "order", "item").n_baskets == 35 * 24


@pytest.mark.parametrize("machine", ["UTC", "America/Los_Angeles"])
def test_zoned_times_are_on_the_reports_clock_whatever_the_machines(desk, machine):
    rows = sales().unique("order").with_columns(hour="order", paid=pl.col("time").dt.replace_time_zone("UTC"))
    desk.put("sales", rows)
    rows.with_columns(pl.col("paid").dt.convert_time_zone("Europe/Berlin")).write_csv(desk.folder / "sales.csv")
    condition = "paid >= $period_start AND paid < $period_end AND hour(paid) < 12"
    specs = {place: "\n".join(spec_with(desk, place, condition)) for place in ("sql", "database", "where", "section")}
    specs["text"] = specs["section"].replace("parquet", "csv")
    for place, text in specs.items():
        text = text.replace('time = "time"', "").replace("AS lines", "AS lines, min(hour), min(paid)")
        desk.write('timezone = "Asia/Seoul"', text).spec.rename(desk.folder / f"{place}.toml")
    script = f"import liftkit as lk\nfor each in {list(specs)}: lk.report(each + '.toml', as_of='2025-03-19', out=each)"
    subprocess.run([sys.executable, "-c", script], cwd=desk.folder, env=os.environ | {"TZ": machine}, check=True)
    found = {each: pl.read_parquet(desk.folder / each / "2025-03-10/tables/count.parquet").row(0)[:2] for each in specs}
    assert found == dict.fromkeys(specs, (7 * 12, 7 * 24 - 9))
