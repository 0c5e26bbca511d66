"""Specs, and the commands that write, check and run them."""

import re

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import liftkit as lk
from liftkit.cli.main import app
from liftkit.reporting.config.load import load_spec
from tests.conftest import ROOT
from tests.reporting.conftest import COUNT, PAIRS, SALES

MAIL = '[mail]\nhost = "localhost"\nfrom = "a@example.com"\nto = "b@example.com"\n'


def command(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ((SALES,), "sections is missing"),
        (("peroid = 1", SALES, PAIRS), "peroid is not a key. Did you mean 'period'"),
        (('timezone = "Mars"', SALES, PAIRS), "timezone: 'Mars' is not a time zone"),
        (('lag = "soon"', SALES, PAIRS), "lag: it must be a length of time"),
        ((SALES + "tiem = 1", PAIRS), "sources.sales.tiem is not a key. Did you mean 'time'"),
        ((SALES + "table = 1", PAIRS), "sources.sales.table should be a valid string; got 1"),
        (
            (SALES + "where = \"region = '{region}'\"", PAIRS),
            r"sources.sales.where is SQL, where a parameter is written \$region",
        ),
        (
            (SALES, PAIRS + "min_cuont = 3"),
            "sections.together.min_cuont is not a key of a pairs section. Did you mean 'min_count'",
        ),
        ((SALES, PAIRS.replace('"pairs"', '"pears"')), "sections.together.kind must be one of"),
        (
            (SALES, PAIRS.replace('source = "sales"', 'source = "sale"')),
            "sections.together.source must be one of 'sales'",
        ),
        ((SALES, PAIRS.replace("together", "../up")), r"sections\[1\].name must be up to 40 letters"),
        ((SALES, PAIRS, PAIRS), "name is used twice"),
        ((SALES, PAIRS.replace('"pairs"', '"bought_with"')), "sections.together.product is missing"),
        ((SALES, PAIRS + 'title = "{shop}"'), "sections.together.title uses {shop}, which has no value"),
        ((SALES.replace('time = "time"', ""), PAIRS + 'window = "2w"'), "sections.together.window needs dates"),
        (
            (SALES, PAIRS, '[[alerts]]\nkind = "volume"\nsource = "sales"\ntolerence = 1'),
            r"alerts\[1\].tolerence .* 'tolerance'",
        ),
        ((SALES, PAIRS, '[[alerts]]\nkind = "drift"\nsection = "together"'), r"alerts\[1\].section, of the kind score"),
        ((SALES, PAIRS, '[[alerts]]\nkind = "smoke"'), r"alerts\[1\].kind must be freshness"),
        ((SALES, PAIRS, MAIL + 'password = "x"'), "mail.password is not allowed: set LIFTKIT_SMTP_USER"),
        ((SALES, PAIRS, MAIL.replace("b@", "b@example.com\\nBcc: c@")), r"mail.to\[1\] must be a plain address"),
        (("[[sections",), "is not a TOML file"),
        ((SALES.replace("sales.parquet", "sale.parquet"), PAIRS), "sources.sales: There is no file"),
        ((SALES, PAIRS.replace('"item"', '"itme"')), "sections.together.*no column 'itme'"),
        ((SALES, COUNT.replace("count(*)", "sum(price)")), "sections.count.*price"),
        (
            (SALES, COUNT.replace("FROM sales", "FROM sales WHERE region = $region")),
            r"parameter \$region, which has no value",
        ),
        ((SALES, COUNT.replace("SELECT", "DROP TABLE sales; SELECT")), "one SELECT"),
    ],
)
def test_a_fault_names_its_key_whether_checked_or_run(desk, blocks, message):
    desk.write(*blocks)
    with pytest.raises(lk.DataError, match=message):
        desk.run()
    assert re.search(message, command("check", desk.spec, status=4).stderr)
    assert not desk.out.exists()


def test_a_parameter_that_the_spec_lacks_or_of_the_wrong_type(desk):
    desk.write("[parameters]\ntop = 5", SALES, PAIRS + 'top = "{top}"')
    assert "Did you mean 'top'" in command("report", desk.spec, "--set", "tpo=3", status=4).stderr
    assert "like its default" in command("report", desk.spec, "--set", "top=many", status=4).stderr
    assert "like region=North" in command("report", desk.spec, "--set", "top", status=2).stderr


@pytest.mark.parametrize("name", ["report", "check"])
def test_two_values_for_one_parameter_are_refused(desk, name):
    desk.write(SALES + 'where = "region = $region"', COUNT)
    refusal = command(name, desk.spec, "--set", "region=North", "--set", "region =South", status=2).stderr
    assert "region is set to both 'North' and 'South'" in refusal


VALUES = st.sampled_from(
    ["1", "-1", "nan", "true", '""', '"x"', '"{x}"', "[]", "[1]", '[["a"]]', "{}", "{a = 1}", "2025-01-01"]
)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(place=st.integers(0, 200), value=VALUES)
def test_any_value_for_any_key_is_accepted_or_our_error(desk, place, value):
    alert = '[[alerts]]\nkind = "volume"\nsource = "sales"\ntolerance = 0.1'
    lines = (
        desk.write('lag = "1d"\nparameters = {}', SALES, PAIRS + 'window = "2w"', COUNT, alert, MAIL)
        .spec.read_text()
        .splitlines()
    )
    key = lines[place % len(lines)].strip("[]").partition(" ")[0]
    lines[place % len(lines)] = f"{key or 'sections'} = {value}"
    desk.spec.write_text("\n".join(lines))
    try:
        assert load_spec(desk.spec).spec.sections
    except lk.DataError as error:
        assert str(desk.spec) in str(error)


def test_check_reads_the_sources_and_writes_nothing(desk):
    desk.write(SALES, PAIRS)
    assert "sales: 3,920 rows, from 2025-03-03 to 2025-04-06." in command("check", desk.spec).stdout
    assert "has no rows dated" in command("check", desk.spec, "--as-of", "2026-01-01", status=4).stderr
    assert not desk.out.exists()


@pytest.mark.parametrize(
    ("name", "kind"), [("order_lines", "pairs"), ("customers", "target"), ("campaign", "uplift"), ("products", "sql")]
)
def test_init_writes_a_spec_that_runs(tmp_path, monkeypatch, name, kind):
    monkeypatch.chdir(tmp_path)
    advice = command("init", ROOT / f"datasets/{name}.csv").stderr
    assert load_spec("report.toml").spec.sections[0].kind == kind
    assert "Wrote reports" in command(*advice.partition("run: liftkit ")[2].split()).stderr
    assert "would be lost" in command("init", ROOT / f"datasets/{name}.csv", status=4).stderr


def test_init_finds_columns_that_their_first_rows_leave_in_doubt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["01/02/2025,0.1,no"] * 3000 + ["28/02/2025,0.9,yes"]
    (tmp_path / "scored.csv").write_text("\n".join(["day,score,bought", *rows]))
    assert "--as-of 2025-03-01" in command("init", "scored.csv").stderr
    spec = load_spec("report.toml").spec
    assert (spec.sources["data"].time, spec.sections[0].arguments["outcome"]) == ("day", "bought")


def test_init_names_a_date_column_that_starts_with_placeholders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["pending,1,Gin"] * 1200 + ["28/02/2025,2,Gin"] * 5000
    (tmp_path / "lines.csv").write_text("\n".join(["date,order,product", *rows]))
    assert "1,200 rows" in command("init", "lines.csv", status=4).stderr


def test_the_example_spec_is_the_demos():
    assert (ROOT / "datasets/monthly.toml").read_bytes() == (ROOT / "liftkit/demo/monthly.toml").read_bytes()
