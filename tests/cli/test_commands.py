import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.cli.conftest import CUSTOMERS, LINES, table_of
from tests.conftest import ROOT


def test_fit_score_gains_evaluate(run):
    fitted = run("fit customers.csv --outcome responded --exclude 'age, region' -o model.json")
    model = lk.logistic(CUSTOMERS, "responded", exclude=["age", "region"])
    assert_frame_equal(table_of(fitted), model.terms)
    assert "Note: 'customer_id' is left out" in fitted.stderr

    run("score customers.csv --model model.json -o scored.parquet")
    scored = pl.read_parquet("scored.parquet")
    assert_frame_equal(scored, pl.read_csv(CUSTOMERS).with_columns(model.predict(CUSTOMERS)))

    gains = run("gains scored.parquet --outcome responded --score score --bins 0.1,0.5 --by channel")
    assert_frame_equal(table_of(gains), lk.gains(scored, "responded", "score", bins=[0.1, 0.5], by="channel"))
    metrics = run("evaluate scored.parquet --outcome responded --score score --score age --threshold 0.2")
    assert_frame_equal(table_of(metrics), lk.evaluate(scored, "responded", ["score", "age"], threshold=0.2))


def test_other_kinds_from_fit_to_confusion(run):
    fitted = run("fit customers.csv --outcome channel --kind multinomial --reference web --l2 cv -o model.json")
    model = lk.multinomial(CUSTOMERS, "channel", reference="web", l2="cv")
    assert lk.load("model.json") == model and table_of(fitted)["class"][0] == "app"
    run("score customers.csv --model model.json --explain 1 -o scored.parquet")
    scored = pl.read_parquet("scored.parquet")
    assert scored["score_app"].equals(model.predict(CUSTOMERS)["app"])
    assert scored["score_reason_1"].equals(model.explain(CUSTOMERS, top=1)["feature"])
    expected = lk.confusion(scored, "channel", "score_class")
    assert_frame_equal(table_of(run("confusion scored.parquet --actual channel")), expected.matrix)
    assert run("sql model.json --dialect sqlite").stdout == model.to_sql("sqlite") + "\n"

    line = "fit customers.csv --outcome channel --kind ordinal --features 'spline(age, 2),age:region'"
    assert "--order" in run(line, 2).stderr
    model = lk.ordinal(CUSTOMERS, "channel", ["spline(age, 2)", "age:region"], order=["web", "app", "store"])
    assert_frame_equal(table_of(run(f"{line} --order web,app,store --show tests")), model.feature_tests(CUSTOMERS))
    assert_frame_equal(table_of(run(f"{line} --order web,app,store --show effects")), model.marginal_effects(CUSTOMERS))
    assert "firth does not apply" in run(f"{line} --order web,app,store --firth", 4).stderr

    run("fit customers.csv --outcome responded --kind svm --kernel rbf --c 2 --features age -o svm.json")
    assert lk.load("svm.json") == lk.svm(CUSTOMERS, "responded", "age", kernel="rbf", c=2)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("compare --score age,average_spend", lambda: lk.compare(CUSTOMERS, "responded", ["age", "average_spend"])),
        ("curve --score age", lambda: lk.curve(CUSTOMERS, "responded", "age")),
        ("gains --score age --value 12.5", lambda: lk.gains(CUSTOMERS, "responded", "age", value=12.5)),
        ("gains --score age --value age", lambda: lk.gains(CUSTOMERS, "responded", "age", value="age")),
        (
            "threshold --score age --rule min_recall --at-least 0.7",
            lambda: lk.best_threshold(CUSTOMERS, "responded", "age", rule="min_recall", at_least=0.7),
        ),
    ],
)
def test_commands_that_judge_a_score(run, line, expected):
    assert_frame_equal(table_of(run(f"{line} customers.csv --outcome responded")), expected(), check_dtypes=False)


def test_drift(run, file):
    file("region,age\n" + "Mars,30\nEast,\n" * 50, "new.csv")
    table = table_of(run("drift customers.csv --current new.csv --columns region,age"))
    assert table["unseen_examples"][0] == "Mars" and table["null_rate_current"].to_list() == [0, 0.5]
    assert "also an input" in run("drift customers.csv --current new.csv -o new.csv", 4).stderr


def test_score_keeps_ids_and_never_overwrites_a_column(run, file):
    run("fit customers.csv --outcome responded --features age -o model.json")
    file("id,zone,sku,member,version,age,Score\n1,007,12,5,1.1,30,a\n1,010,12,6,1.10,40,b\n", "new.csv")
    assert "already has a column 'Score'" in run("score new.csv --model model.json -o out.parquet", 4).stderr
    run("score new.csv --model model.json --name p -o out.parquet")
    assert pl.read_parquet("out.parquet").row(1)[:-1] == ("1", "010", "12", "6", "1.10", 40, "b")


def test_score_reports_unseen_levels(run, file):
    run("fit customers.csv --outcome responded --features region -o model.json")
    result = run(f"score {file('region' + chr(10) + 'Moon').name} --model model.json")
    assert "Note: 'region' has a level unseen in training in 1 row" in result.stderr


def test_rules_and_pairs(run):
    baskets = lk.baskets(LINES, "order_id", "product", exclude="Gin")
    result = run(
        "rules order_lines.csv --basket order_id --item product --exclude Gin --min-support 0.002 -o r.parquet"
    )
    assert_frame_equal(pl.read_parquet("r.parquet"), baskets.rules(min_support=0.002))
    assert "left out as returns" in result.stderr and not result.stdout
    pairs = run("pairs order_lines.csv --basket order_id --item product --exclude Gin --min-lift 2 --sort count")
    assert_frame_equal(table_of(pairs), baskets.pairs(min_lift=2, sort="count"))


def test_no_rules_is_a_header(run):
    assert run("rules order_lines.csv --basket order_id --item sku --min-support 0.9").stdout.count("\n") == 1


def test_demo(run, tmp_path):
    shown = run("demo --out shop").stdout
    assert "synthetic" in shown and "loyalty_card=yes" in shown and "cum_lift" in shown and "Tonic Water" in shown
    assert (tmp_path / "shop/customers.csv").read_bytes() == CUSTOMERS.read_bytes()
    assert "would be lost" in run("demo --out shop", 4).stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit nothing.csv --outcome y", 4, "no file 'nothing.csv'"),
        ("fit customers.csv --outcome respond", 4, "Did you mean 'responded'"),
        ("fit customers.csv --outcome channel", 4, "3 classes"),
        ("fit customers.csv", 2, "--outcome"),
        ("fit customers.csv --outcome responded -o customers.csv", 4, "also an input"),
        ("fit customers.csv --outcome responded -o no/model.json", 4, "no folder"),
        ("fit customers.csv --outcome responded -o model.pkl", 2, "must end in"),
        ("score customers.csv --model customers.csv", 4, "not a liftkit model"),
        ("gains customers.csv --outcome responded --score age --bins ten", 2, "--bins"),
        (
            "gains bad.csv --outcome y --score s",
            4,
            "null or NaN in 1 of 2 rows, first in row 2. Give those rows a score, or drop them",
        ),
        ("evaluate bad.csv --outcome one --score y", 4, "only one class"),
        ("evaluate bad.csv --outcome coded --score y", 4, "as in --positive '2'."),
        ("evaluate empty.csv --outcome y", 4, "no rows"),
        (
            "rules order_lines.csv --basket order_id --item sku --min-support 0",
            4,
            "--min-support is the share of baskets",
        ),
        ("rules order_lines.csv --basket order_id --item sku --min-support 5", 4, "use --min-count"),
        ("rules order_lines.csv --min-count 5", 4, "--layout 'lines'"),
        ("pairs order_lines.csv --basket order_id --item sku --max-results 10", 4, "raise --max-results"),
    ],
)
def test_bad_input_gets_a_message_and_a_status(run, file, line, status, message):
    file("y,s,one,coded\n0,0.5,1,1\n1,NaN,1,2\n", "bad.csv"), file("y,score\n", "empty.csv")
    result = run(line, status)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize("command", ["fit", "score", "gains", "evaluate", "rules", "pairs", "with"])
def test_help_shows_an_example(run, command):
    assert f"  liftkit {command} " in run(f"{command} --help").stdout


def test_the_main_job_on_public_files(run, public):
    bank, retail = public / "models/bank-full.csv", public / "baskets/online_retail.parquet"
    run(f"fit '{bank}' --outcome y --exclude duration -o model.json")
    run(f"score '{bank}' --model model.json -o scored.parquet")
    assert_frame_equal(pl.read_parquet("scored.parquet").drop("score"), pl.read_csv(bank, separator=";"))
    assert table_of(run("gains scored.parquet --outcome y --score score"))["cum_events"][-1] == 5289
    rules = table_of(run(f"rules '{retail}' --basket InvoiceNo --item StockCode --min-support 0.01"))
    assert rules["count"].min() == 208


BASKETS = "order_lines.csv --basket order_id --item product"


def test_rules_without_a_threshold_is_the_short_list(run):
    result = run(f"rules {BASKETS}")
    assert "Ranked by excess" in result.stderr
    pairs = set(map(frozenset, table_of(result)[:, :2].rows()))
    assert pairs == set(map(frozenset, lk.synthetic_retailer(1).truth.complements))


def test_with(run):
    assert table_of(run(f"with {BASKETS} gin --top 1"))["consequent"].to_list() == ["Tonic Water"]
    assert table_of(run(f"with {BASKETS} Cola --substitutes"))["consequent"].to_list() == ["Diet Cola"]
    assert "Did you mean 'Tonic Water'" in run(f"with {BASKETS} 'tonic watr'", 4).stderr


def test_sql_groups_and_hierarchy(run):
    assert run(f"rules {BASKETS} --sql 'SELECT count(*) AS n FROM items'").stdout == "n\n120\n"
    assert "--min-count has no effect" in run(f"pairs {BASKETS} --sql 'FROM pairs' --min-count 2", 2).stderr
    monthly = "--source-sql 'SELECT *, date[:7] AS month FROM data' --by month"
    table = table_of(
        run(f"pairs {BASKETS} {monthly} --hierarchy '{ROOT}/datasets/products.csv' --to department --measures lift")
    )
    assert table.columns == ["month", "antecedent", "consequent", "lift"] and table.height == 12 * 20


def test_no_file_of_a_second_glob_is_overwritten(run, file):
    earlier = file(LINES.read_text(), "early1.csv")
    assert "also an input" in run(f"changes {BASKETS} --earlier 'early*.csv' -o early1.csv", 4).stderr
    assert earlier.read_text() == LINES.read_text()


def test_advice_on_the_carts_names_their_own_options(run):
    assert "--cart-basket and --cart-item" in run(f"recommend {BASKETS} --carts order_lines.csv", 4).stderr


def test_the_page_of_a_query_shows_its_table_and_claims_nothing(run, tmp_path):
    run(f"rules {BASKETS} --sql 'SELECT item FROM items' -o page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Diet Cola" in page and "are listed" not in page
