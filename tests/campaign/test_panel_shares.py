"""A panel's shares: which categories get a column, and how a model fits them and scores a later panel."""

import json
from datetime import date, timedelta
from functools import cache

import duckdb
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.cli.main import app
from liftkit.limits import MAX_SHARES
from liftkit.notes import collected_notes

EARLY, LATE, LOOKBACK = date(2025, 3, 1), date(2025, 6, 1), timedelta(50)
NAMES = ['a "1", {x}:0.5', "차\\2", "x1", "X1", *(f"aisle {place}" for place in range(296))]


@cache
def log():
    """The first categories sell best until April and worst from then on, when "aisle 0" stops selling."""
    random, size = np.random.default_rng(0), 30_000
    days, chances = random.integers(0, 160, size), np.linspace(3, 1, len(NAMES))
    codes = random.choice(len(NAMES), size, p=chances / chances.sum())
    lines = pl.DataFrame(
        {
            "customer": random.integers(0, 400, size),
            "time": np.datetime64("2025-01-01") + days,
            "aisle": pl.Series(NAMES)[np.where(days < 90, codes, len(NAMES) - 1 - codes)],
            "amount": random.integers(100, 900, size) / 100,
        }
    )
    return lines.filter((pl.col("aisle") != "aisle 0") | (pl.col("time") < date(2025, 4, 1)))


def panel(cutoffs, lines=None, **options):
    options = {"lookback": LOOKBACK, "amount": "amount", "category": "aisle"} | options
    with collected_notes() as notes:
        return lk.panel(log() if lines is None else lines, "customer", "time", cutoffs=cutoffs, **options), notes


def every_share(cutoff):
    lines = log().filter(pl.col("time").is_between(cutoff - LOOKBACK, cutoff, "left"))
    lines = lines.with_columns(pl.col("amount") / pl.col("amount").sum().over("customer"))
    wide = lines.pivot("aisle", NAMES, index="customer", values="amount", aggregate_function="sum").fill_null(0)
    return wide.sort("customer").drop("customer").rename(lambda name: f"share_{name}")


def shares_of(rows):
    return [name for name in rows.columns if name.startswith("share_")]


@cache
def model():
    rows = panel(EARLY)[0].with_columns(outcome=pl.col("customer") % 2)
    return lk.logistic(rows, "outcome", exclude=["customer", "cutoff", "outcome_end"], l2=0.1)


def complete_later_panel():
    later = panel(LATE)[0]
    return later.drop(*shares_of(later), "other_shares").hstack(every_share(LATE))


def test_the_largest_categories_get_columns_and_the_rest_are_kept_as_text():
    (rows, notes), expected = panel([EARLY, LATE]), pl.concat([every_share(EARLY), every_share(LATE)])
    sales = log().filter(pl.col("time").is_between(EARLY - LOOKBACK, EARLY, "left"))
    sales = sales.group_by("aisle").agg(pl.sum("amount"))
    assert shares_of(rows) == sorted(f"share_{name}" for name in sales.top_k(MAX_SHARES, by="amount")["aisle"])
    assert_frame_equal(rows[shares_of(rows)], expected[shares_of(rows)])
    for text, rest in zip(rows["other_shares"], expected.drop(shares_of(rows)).to_dicts(), strict=True):
        assert json.loads(text) == pytest.approx({name[6:]: share for name, share in rest.items() if share})
    assert [each.code for each in notes] == ["largest_categories"] and "only the 200 largest" in notes[0]


def test_categories_that_sold_in_no_lookback_take_no_column_from_those_that_did():
    lines = log().with_columns(aisle=pl.when(pl.col("time") < date(2025, 4, 1)).then("aisle").otherwise(pl.lit("new")))
    rows, notes = panel(LATE, lines)
    assert rows.columns[7:] == ["share_new"] and notes == []


def test_the_other_shares_are_no_feature():
    rows = panel(EARLY)[0].with_columns(outcome=pl.col("customer") % 2, other_shares=pl.lit("{}"))
    assert "other_shares" not in lk.logistic(rows, "outcome", l2=1).columns


@pytest.mark.parametrize(("suffix", "limit"), [("csv", "1GB"), ("parquet", "1GB"), ("csv", "1MB"), ("parquet", "1MB")])
def test_a_later_panel_with_other_columns_scores_as_if_it_had_them_all(tmp_path, suffix, limit):
    later, path = panel(LATE)[0], tmp_path / f"later.{suffix}"
    assert {f"share_{name}" for name in NAMES[:5]} <= set(model().columns) - set(later.columns)
    getattr(later, f"write_{suffix}")(path)
    expected = model().predict(complete_later_panel()).to_numpy()
    with lk.configure(memory_limit=limit):
        assert model().predict(path).to_numpy() == pytest.approx(expected, abs=1e-9)
        model().predict_to(path, tmp_path / "out.parquet")
    scored = pl.read_parquet(tmp_path / "out.parquet")
    assert scored.columns == [*later.columns, "score"] and scored["score"].to_numpy() == pytest.approx(expected)


def test_reasons_lists_and_commands_read_the_same_shares(tmp_path):
    later, complete = panel(LATE)[0], complete_later_panel()
    assert_frame_equal(model().explain(later).drop("value"), model().explain(complete).drop("value"))
    assert_frame_equal(*(lk.select(each, "customer", model=model(), n=50, salt="a") for each in (later, complete)))

    later.with_columns(y=pl.col("customer") % 2).write_csv(tmp_path / "later.csv")
    model().save(tmp_path / "model.json")
    words = ["evaluate", tmp_path / "later.csv", "--outcome", "y", "--model", tmp_path / "model.json"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    section = 'name = "it"\nkind = "score"\nmodel = "model.json"'
    spec = tmp_path / "a.toml"
    spec.write_text(f'title = "A"\nperiod = "day"\n[sources.a]\npath = "later.csv"\n[[sections]]\n{section}')
    assert CliRunner().invoke(app, ["check", str(spec)]).exit_code == 0
    report = lk.report(spec, as_of="2025-06-02", out=tmp_path / "out")
    scores = pl.read_parquet(report.path / "tables/it.parquet")["score"]
    assert scores.to_numpy() == pytest.approx(model().predict(complete).to_numpy())


def test_a_category_that_sold_nothing_scores_as_zero():
    lines = log().with_columns(aisle=pl.Series(["beer", "tea", "Wine"])[np.arange(log().height) % 3])
    rows = panel(EARLY, lines)[0].with_columns(outcome=pl.col("share_beer").rank() + pl.col("customer") > 400)
    fitted = lk.logistic(rows, "outcome", ["share_beer", "share_Wine"])
    later = panel(LATE, lines.filter(pl.col("aisle") != "beer").with_columns(pl.col("aisle").str.to_lowercase()))[0]
    with pytest.warns(lk.LiftkitWarning, match="The panel has no 'share_beer': scored as zero"):
        assert fitted.predict(later).equals(fitted.predict(later.with_columns(share_beer=0.0)))
    with pytest.raises(lk.DataError, match="no column 'share_beer'"):  # the caller forgot `category`
        fitted.predict(panel(LATE, lines, category=None)[0])


def test_damaged_other_shares_are_refused():
    with pytest.raises(lk.DataError, match="'other_shares' is blank or cut short in 400 rows"):
        model().predict(panel(LATE)[0].with_columns(pl.col("other_shares").str.head(-1)))


@pytest.mark.parametrize("customers", ["active", "all"])
def test_shares_that_sum_to_one_get_a_reference(customers):
    """The outcome follows frequency alone. A few lines have no category, and one category hardly sells."""
    random, size = np.random.default_rng(1), 20_000
    aisles = random.choice(["beer", "fruit", "tea", "zest", None], size, p=[0.2, 0.5, 0.2992, 0.0005, 0.0003])
    lines = log()[:size].with_columns(aisle=pl.Series(aisles.tolist()), customer=random.integers(0, 1500, size))
    rows = panel(EARLY, lines, customers=customers, lookback=30)[0].drop("customer", "cutoff", "outcome_end")
    rows = rows.with_columns(outcome=pl.col("frequency") + random.logistic(size=rows.height) > 3)
    fitted = lk.logistic(rows, "outcome")
    ratios = dict(fitted.terms.filter(pl.col("term").str.starts_with("share_")).select("term", "odds_ratio").rows())
    assert list(ratios) == ["share_beer", "share_tea"] and all(0.5 < each < 2 for each in ratios.values())
    assert (fitted.explain(rows, 1)["feature"] == "frequency").mean() > 0.7
    assert [each.columns for each in fitted.notes if each.code == "reference_share"] == [("share_fruit", "share_zest")]

    plain = lk.logistic(rows.drop("share_fruit", "share_zest"), "outcome")
    assert_frame_equal(fitted.terms, plain.terms)
    assert_frame_equal(fitted.feature_tests(rows), plain.feature_tests(rows))
    assert_frame_equal(fitted.marginal_effects(rows), plain.marginal_effects(rows))
    in_sql = duckdb.sql(f"SELECT {fitted.to_sql()} FROM rows").fetchall()
    assert np.ravel(in_sql) == pytest.approx(plain.predict(rows).to_numpy())
    assert "share_fruit" in lk.logistic(rows, "outcome", shares_of(rows)).terms["term"]
    assert "share_fruit" in lk.logistic(rows, "outcome", l2=0.1).terms["term"]
