import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk

CUSTOMERS = pl.DataFrame({"who": np.arange(20_000), "p": np.random.default_rng(0).random(20_000).round(2)})


def select(data=CUSTOMERS, **options):
    return lk.select(data, "who", "p", **{"salt": "spring"} | options)


def test_the_best_are_listed_and_a_tenth_held_out():
    listed = select(fraction=0.25)
    assert listed.columns == ["id", "score", "rank", "arm"] and listed["rank"].to_list() == list(range(1, 5001))
    assert listed["score"].equals(CUSTOMERS["p"].sort(descending=True)[:5000])
    assert listed.join(CUSTOMERS, left_on=["id", "score"], right_on=["who", "p"]).height == 5000
    assert (listed["arm"] == "holdout").mean() == pytest.approx(0.1, abs=0.012)
    assert select(min_score=0.9).height == (CUSTOMERS["p"] >= 0.9).sum()
    assert select(n=0).schema == listed.schema


def test_arms_are_the_documented_hash():
    listed = select(holdout=0.3)
    query = "SELECT ('0x' || sha256('spring:' || id)[:16])::UBIGINT < 0.3 * 2 ** 64 FROM listed"
    assert [held for (held,) in duckdb.sql(query).fetchall()] == (listed["arm"] == "holdout").to_list()


def test_the_same_list_with_one_row_removed_keeps_every_arm():
    listed = select(n=3000)
    again = select(CUSTOMERS.filter(pl.col("who") != listed["id"][7]).reverse(), n=3000)
    assert_frame_equal(again.drop("rank")[:2999], listed.drop("rank").filter(pl.col("id") != listed["id"][7]))


def test_ids_of_any_type_draw_alike_and_another_salt_draws_anew():
    listed = select(n=3000)
    for ids in (
        pl.col("who").cast(pl.Float64),
        pl.format(" {} ", "who"),
        pl.format("{}.0", "who"),
        pl.col("who").cast(pl.Decimal(10, 2)),
    ):
        assert select(CUSTOMERS.with_columns(who=ids), n=3000).drop("id").equals(listed.drop("id"))
    both = select().join(select(salt="autumn"), on="id").filter(arm="holdout")
    assert (both["arm_right"] == "holdout").mean() == pytest.approx(0.1, abs=0.02)


def test_ties_favour_neither_old_ids_nor_an_arm():
    listed = select(CUSTOMERS.with_columns(p=1), n=4000)
    assert listed["id"].mean() == pytest.approx(10_000, rel=0.03)
    assert (listed["arm"] == "holdout").mean() == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("holdout", [0, 0.1, 0.9])
def test_a_budget_pays_for_contacts_only(holdout):
    listed = select(budget=70, cost=0.07, holdout=holdout)
    assert (listed["arm"] == "contact").sum() == 1000 and listed.equals(select(n=listed.height, holdout=holdout))


def test_exclusions_in_every_form(file):
    banned = select(n=50)["id"]
    flagged = CUSTOMERS.with_columns(
        out=pl.col("who").is_in(banned.implode()).replace_strict({True: "Yes", False: None})
    )
    expected, lines = select(flagged.filter(pl.col("out").is_null()), n=100), "\n".join(map(str, banned))
    for exclude in (
        banned,
        set(banned),
        banned.cast(pl.Float64).to_numpy(),
        banned.to_frame("WHO").with_columns(reason=1),
        file("who\n" + lines, "header.csv"),
        str(file(lines, "bare.csv")),
        "out",
        flagged["out"] == "Yes",
        flagged.to_pandas()["out"].notna(),
        iter(banned),
        [str(file("who\n" + "\n".join(map(str, banned[:20])), "first.csv")), banned[20:40], *banned[40:]],
        select(n=50),
        pl.col("out").is_not_null(),
    ):
        assert_frame_equal(select(flagged, n=100, exclude=exclude), expected)


def test_an_opt_out_that_lost_its_zeros_or_its_case_still_holds():
    data = {"who": ["00123", "Ann@example.com", "007", "7"], "p": [1, 2, 3, 4]}
    with pytest.warns(lk.LiftkitWarning, match="2 customers excluded by an id that differs only"):
        assert select(data, exclude=["123", "ann@example.com", "7"])["id"].to_list() == ["007"]
    with pytest.warns(lk.LiftkitWarning, match="None of 1 id to exclude"):
        select(data, exclude=["C1"])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"who": ["a", "b", " a"], "p": [1, 2, 3]}, {}, "repeats in 2 rows, such as 'a'"),
        ({"who": ["a", ""], "p": [1, 2]}, {}, "id 'who' is null in 1 row"),
        ({"who": [1, 2], "p": [1, None]}, {}, "score 'p' is null"),
        (CUSTOMERS, {"n": 5, "fraction": 0.1}, "in place of n"),
        (CUSTOMERS, {"holdout": 10}, "such as 0.1"),
        (CUSTOMERS, {"budget": 10}, "which a budget needs"),
        (CUSTOMERS, {"exclude": {"id": [1], "customer": [7]}}, "need a column 'who'"),
        (CUSTOMERS, {"exclude": [2.0**60]}, "long ids as floats"),
        (CUSTOMERS, {"salt": ""}, "campaign's own name"),
        (CUSTOMERS, {"exclude": "absent.csv"}, "no file 'absent.csv'"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(lk.DataError, match=message):
        select(data, **options)


def test_a_model_scores_first_and_columns_are_kept(tmp_path):
    rows = lk.synthetic_retailer(1000).customers
    model = lk.logistic(rows, "responded", ["age", "region"])
    model.save(tmp_path / "model.json")
    expected = lk.select(rows.with_columns(model.predict(rows)), "customer_id", "score", n=20, salt="a")
    expected = expected.join(rows["customer_id", "region"], left_on="id", right_on="customer_id", maintain_order="left")
    for given in (model, tmp_path / "model.json"):
        assert lk.select(rows, "customer_id", model=given, n=20, salt="a", keep="region").equals(expected)
    with pytest.raises(lk.DataError, match="not both"):
        lk.select(rows, "customer_id", "age", model=model, salt="a")
