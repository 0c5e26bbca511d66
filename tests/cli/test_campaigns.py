import html
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.cli.conftest import CAMPAIGN, CUSTOMERS, LINES, table_of


@pytest.mark.filterwarnings("ignore:Returns")
def test_from_a_log_to_two_files(run):
    options = "--customer customer_id --time date --lookback 3mo --amount 'quantity * unit_price'"
    run(f"panel order_lines.csv {options} --cutoffs 2025-07-01,2025-10-01 --horizon 3mo -o panel.csv")
    run(f"panel order_lines.csv {options} --cutoffs 2026-01-01 -o today.parquet")
    result = run("target panel.csv --outcome outcome --save-model model.json")
    windows = {"cutoffs": ["2025-07-01", "2025-10-01"], "lookback": "3mo", "horizon": "3mo"}
    campaign = lk.target(lk.panel(LINES, "customer_id", "date", **windows, amount="quantity * unit_price"), "outcome")
    assert_frame_equal(table_of(result), campaign.gains)
    assert "out of time" in result.stderr and campaign.headline in result.stderr

    line = "select today.parquet --model model.json --id customer_id --n 200 --salt spring"
    said = run(f"{line} -o mail.csv").stderr
    listed = campaign.select("today.parquet", n=200, salt="spring")
    held = (listed["arm"] == "holdout").sum()
    assert f"Wrote {200 - held} contacts to mail.csv, and {held} held out to mail.holdout.csv." in said
    assert_frame_equal(pl.read_csv("mail.csv"), listed.filter(arm="contact"))
    assert_frame_equal(pl.read_csv("mail.holdout.csv"), listed.filter(arm="holdout"))
    assert set(table_of(run(line))["arm"]) == {"contact"}
    assert set(table_of(run(f"{line} --exclude mail.csv"))["id"]).isdisjoint(listed.filter(arm="contact")["id"])
    assert set(table_of(run(f"{line} --exclude mail.csv --exclude mail.holdout.csv"))["id"]).isdisjoint(listed["id"])
    assert "also an input" in run(f"{line} --exclude 'mail.h*.csv' -o mail.csv", 4).stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "uplift campaign.csv --outcome bought --arm arm --control holdout --by channel --cost 0.5 --value 20",
            lambda: lk.uplift(CAMPAIGN, "bought", "arm", control="holdout", by="channel", cost=0.5, value=20),
        ),
        (
            "uplift campaign.csv --outcome bought --arm arm --control holdout --score spend --bins 2",
            lambda: lk.uplift_gains(CAMPAIGN, "bought", "arm", "spend", control="holdout", bins=2),
        ),
        (
            "target campaign.csv --outcome bought --arm arm --control holdout --features channel",
            lambda: lk.uplift_model(CAMPAIGN, "bought", "arm", "channel", control="holdout").gains,
        ),
        (
            "target customers.csv --outcome responded --cost 1 --value average_spend --incrementality 1 --show profit",
            lambda: lk.target(CUSTOMERS, "responded", cost=1, value="average_spend", incrementality=1).profit,
        ),
        (
            "profit customers.csv --outcome responded --score orders_last_year --cost 1 --value 9 --incrementality 1",
            lambda: lk.profit(CUSTOMERS, "responded", "orders_last_year", cost=1, value=9, incrementality=1),
        ),
        ("sample-size --base-rate 0.05 --uplift 0.01", lambda: lk.sample_size(base_rate=0.05, uplift=0.01)),
    ],
)
def test_commands_give_the_librarys_tables(run, line, expected):
    assert_frame_equal(table_of(run(line)), expected(), check_dtypes=False)


def test_a_refused_command_writes_nothing(run):
    assert "--control" in run("target campaign.csv --outcome bought --arm arm", 2).stderr
    assert "repeats" in run("select order_lines.csv --id customer_id --score quantity --salt a -o mail.csv", 4).stderr
    assert not list(Path().glob("mail*"))


@pytest.mark.parametrize(
    ("line", "chart"),
    [
        ("target customers.csv --outcome responded --cost 1 --value 20 --incrementality 0.5", "Profit by depth"),
        ("target campaign.csv --outcome bought --arm arm --control holdout --features channel", "Qini curve"),
        ("uplift campaign.csv --outcome spend --arm arm --control holdout --by channel", "Uplift by segment"),
        ("uplift campaign.csv --outcome bought --arm arm --control holdout --score spend", "Qini curve"),
        ("gains customers.csv --outcome responded --score age --by region", "Cumulative gains"),
        ("evaluate customers.csv --outcome responded --score age,orders_last_year", "ROC curve"),
        ("curve customers.csv --outcome responded --score age", "Precision and recall"),
        ("fit customers.csv --outcome responded", "What moves the odds"),
        ("drift customers.csv --current campaign.csv", "Drift by column"),
        ("rules order_lines.csv --basket order_id --item product", "Item network"),
        ("pairs order_lines.csv --basket order_id --item product", "Item network"),
        ("with order_lines.csv Gin --basket order_id --item product", "Bought in the same basket"),
    ],
)
def test_a_page_with_no_spec(run, line, chart):
    notes = [each[6:] for each in run(f"{line} -o page.html").stderr.splitlines() if each.startswith("Note: ")]
    page = html.unescape(Path("page.html").read_text(encoding="utf-8"))
    assert f">{chart}</text>" in page and all(note in page for note in notes)


def test_a_list_from_a_file_with_no_id_keeps_its_columns_and_its_doubts(run):
    rows = pl.read_csv("customers.csv").drop("customer_id")
    rows.with_columns(rank=(pl.col("responded") == "yes") * 3 + pl.int_range(pl.len()) % 4).write_csv("past.csv")
    run("target past.csv --outcome responded --features age,rank --save-model model.json")
    result = run("select past.csv --model model.json --n 50 --salt spring")
    listed = table_of(result)
    assert listed.columns == ["id", "score", "rank", "arm", *rows.columns, "rank_"]
    assert listed["age"].equals(rows["age"][listed["id"]])
    assert "'rank' looks like a leak" in result.stderr and "already have 'responded'" in result.stderr


def test_with_says_which_companions_could_be_chance(run):
    result = run("with order_lines.csv Gin --basket order_id --item product")
    assert f"{(table_of(result)['q_value'] > 0.05).sum()} of these could be chance" in result.stderr


def test_init_takes_and_names_the_period(run):
    assert "each month" in run("init order_lines.csv -o a.toml").stderr
    assert "each week" in run("init order_lines.csv --period week -o b.toml").stderr
    assert 'period = "week"' in Path("b.toml").read_text()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_whoever_is_in_a_list_that_liftkit_wrote_is_excluded_by_it(run, suffix):
    ids = ["-NxA1bQ", "@maria", "=x", "+kim", "'-quoted", "'tis", "-5", "+44 20 7946", "plain"]
    pl.DataFrame({"customer_id": [*ids, "last"], "score": range(10, 0, -1)}).write_parquet("people.parquet")
    run(f"select people.parquet --id customer_id --n 9 --holdout 0 --salt a -o week1.{suffix}")
    result = run(f"select people.parquet --id customer_id --holdout 0 --salt b --exclude week1.{suffix}")
    assert table_of(result)["id"].to_list() == ["last"]
    assert lk.select(f"week1.{suffix}", "id", salt="c")["id"].to_list() == ids


def test_a_model_saved_with_its_economics_lists_those_who_pay(run):
    run("target customers.csv --outcome responded --cost 1 --value 9 --incrementality 1 --save-model model.json")
    listed = lk.target(CUSTOMERS, "responded", cost=1, value=9, incrementality=1).select(CUSTOMERS, salt="a")
    result = run("select customers.csv --model model.json --salt a")
    assert table_of(result)["id"].equals(listed.filter(arm="contact")["id"]) and 500 < listed.height < 4000
    run("target customers.csv --outcome responded --save-model plain.json")
    assert "--fraction" in run("select customers.csv --model plain.json --salt a", 4).stderr


def test_nobodys_address_reaches_a_reports_model_or_workbook(run):
    rows = pl.read_csv("customers.csv")[:600].with_columns(customer_id=pl.int_range(600) // 2)
    rows.with_columns(email=pl.format("user{}@example.com", "customer_id")).write_csv("people.csv")
    section = 'name = "who"\nkind = "target"\nsource = "people"\noutcome = "responded"\nid = "customer_id"'
    Path("a.toml").write_text(
        f'title = "A"\nperiod = "week"\n[sources.people]\npath = "people.csv"\n[[sections]]\n{section}'
    )
    folder = lk.report("a.toml", as_of="2026-01-01", out="reports").path
    with ZipFile(next(folder.glob("*.xlsx"))) as workbook:
        contents = [workbook.read(name) for name in workbook.namelist()]
    contents += [path.read_bytes() for path in folder.rglob("*") if path.suffix in (".json", ".html")]
    assert len(contents) > 8 and not any(b"@example.com" in each for each in contents)
