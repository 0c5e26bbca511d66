"""The customer as the unit of evidence in baskets, orders that share a number, and money net of returns."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.special import betainc

import liftkit as lk
from benchmarks.coverage import logs, real
from benchmarks.coverage.__main__ import average
from liftkit.association.baskets import SHORT_LIST

TEXTBOOK = ["antecedent", "consequent", "count", "support", "confidence", "lift", "adjusted_lift"]


@pytest.fixture(scope="module")
def shop():
    return lk.synthetic_retailer()


def found(pairs):
    return set(map(frozenset, pairs["antecedent", "consequent"].rows()))


@given(st.lists(st.tuples(st.none() | st.integers(0, 3), st.sets(st.sampled_from("abcde"), min_size=1)), min_size=2))
def test_customers_and_excess_by_hand(orders):
    rows = {
        "customer_id": pl.Series([who for who, _ in orders], dtype=pl.Int64),
        "items": [sorted(each) for _, each in orders],
    }
    rules = lk.baskets(rows, layout="lists").rules(min_count=1, max_consequent=2, measures="all")
    for rule in rules.iter_rows(named=True):
        whole = {*rule["antecedent"], *rule["consequent"]}
        each = Counter(
            who if who is not None else -place - 1 for place, (who, own) in enumerate(orders) if whole <= own
        )
        effect = sum(count**2 for count in each.values()) / rule["count"]
        assert rule["customers"] == len(each)
        assert rule["excess"] == pytest.approx((rule["count"] - rule["expected_count"]) / effect)
        assert rule["p_value"] == 1 or 2 * max(each.values()) <= max(rule["count"], 2)


def test_textbook_measures_stay_exact_and_only_the_evidence_changes(shop):
    load = partial(lk.baskets, shop.order_lines, "order_id", "product")
    by_customer, by_basket = (load(customer=each).pairs(measures="all") for each in ("auto", None))
    assert_frame_equal(by_customer[TEXTBOOK], by_basket[TEXTBOOK])
    assert "customers" not in by_basket.columns and "repeats by 'customer_id'" in " ".join(load().notes)
    for name in ("lift", "adjusted_lift"):
        assert (by_customer[f"{name}_low"] <= by_basket[f"{name}_low"] + 1e-12).all()
        assert (by_customer[f"{name}_high"] >= by_basket[f"{name}_high"] - 1e-12).all()
    row = by_customer.filter(antecedent="Gin", consequent="Tonic Water").row(0, named=True)
    effect, trials = (
        (row["count"] - row["expected_count"]) / row["excess"],
        min(row["antecedent_count"], row["consequent_count"]),
    )
    tail = betainc(row["count"] / effect, (trials - row["count"]) / effect + 1, row["expected_count"] / trials)
    assert effect > 1 and row["p_value"] == pytest.approx(tail, rel=1e-8, abs=0)


def test_with_a_customer_for_each_basket_nothing_changes(shop):
    lines = shop.order_lines.with_columns(customer_id="order_id")
    with_ids, without = (lk.baskets(lines, "order_id", "product", customer=each).pairs() for each in ("auto", None))
    assert_frame_equal(with_ids.drop("customers"), without)
    assert with_ids["customers"].equals(with_ids["count"])


def test_the_retailers_habits_fool_only_a_count_of_baskets(shop):
    load, planted = (
        partial(lk.baskets, shop.order_lines, "order_id", "product"),
        set(map(frozenset, shop.truth.complements)),
    )
    assert len(found(load(customer=None).pairs(max_q=0.05)) - planted) >= 10
    assert found(load().pairs(max_q=0.05)) == planted
    assert found(load().substitutes()) == set(map(frozenset, shop.truth.substitutes))
    short_list = load().rules(**SHORT_LIST, sort="excess")
    assert found(short_list.explode("antecedent").explode("consequent")) == planted


def test_one_households_habit_is_no_rule_and_no_offer():
    random = np.random.default_rng(0)
    orders = [[f"item {each}" for each in random.choice(300, 3, replace=False)] for _ in range(5000)] + [
        ["cat", "gin"]
    ] * 60
    loaded = lk.baskets({"customer_id": [*range(1, 5001), *[0] * 60], "items": orders}, layout="lists")
    rule = loaded.lift("cat", "gin").row(0, named=True)
    assert (rule["count"], rule["customers"], rule["q_value"]) == (60, 1, 1) and rule["lift"] > 80
    assert loaded.recommend([["cat"]], max_q=0.05).is_empty() and loaded.recommend([["cat"]])["score"].item() < 0.25


@pytest.mark.parametrize("experiment", [real.any_pair, real.any_rule, real.any_substitute])
def test_complete_journey_relabelled_for_each_household_has_nothing_to_find(public, experiment):
    assert average(partial(experiment, logs.complete_journey), 3) == 0


def test_half_of_complete_journeys_pairs_are_kept(public):
    load = partial(lk.baskets, logs.commonest(logs.complete_journey), "basket", "item")
    before, now = (found(load(customer=each).pairs(max_q=0.05)) for each in (None, "auto"))
    assert len(before) == 6145 and len(before & now) > len(before) / 2


def test_no_significant_pair_of_complete_journey_is_one_households_habit(public):
    lines = logs.complete_journey()
    stores = lines["store"].value_counts().top_k(14, by="count")["store"]
    for rows, by in ((lines, None), (lines.filter(pl.col("store").is_in(stores.implode())), "store")):
        pairs = lk.baskets(rows, "basket", "item", by=by).pairs(max_q=0.05)
        assert pairs.height > 10 and pairs["customers"].min() > 1


def test_halves_of_complete_journeys_households_have_not_changed(public):
    assert not real.any_change(logs.complete_journey, np.random.default_rng(0))


def test_an_id_that_stands_for_every_unknown_shopper(shop):
    def load(nobody):
        unknown = (
            pl.when(pl.col("order_id").str.contains("[0-4]$")).then(pl.lit(nobody, pl.String)).otherwise("customer_id")
        )
        return lk.baskets(shop.order_lines.with_columns(customer_id=unknown).lazy(), "order_id", "product")

    assert_frame_equal(load("GUEST").pairs(), load(None).pairs())
    assert "One 'customer_id' has 50% of the baskets" in " ".join(load("C00000").notes)
    for limit in (None, "1MB"):
        with lk.configure(memory_limit=limit):
            zero = load("0")
            assert_frame_equal(zero.pairs(), load(None).pairs())
        assert "that id is taken to mean no customer" in " ".join(zero.notes)


@pytest.mark.parametrize("limit", [None, "1MB"])
def test_two_shops_orders_that_share_a_number_are_two_baskets(file, limit):
    filler = "".join(f"{order},Pen,2025-01-01,w\n" for order in range(2000, 22_000))
    file(f"order,item,date,who\n1001,Mug,2025-01-05,x\n{filler}", "shop_a.csv")
    pattern = file("order,item,date,who\n1001,Saw,2025-03-09,y\n", "shop_b.csv").with_name("shop_?.csv")
    with lk.configure(memory_limit=limit):
        assert lk.baskets(pattern, "order", "item").lift("Mug", "Saw")["count"].item() == 1
        for known in ({"time": "date"}, {"customer": "who"}, {"time": "date", "customer": "who"}):
            loaded = lk.baskets(pattern, "order", "item", **known)
            assert loaded.n_baskets == 20_002 and loaded.lift("Mug", "Saw")["count"].item() == 0
            assert "1 basket id used for several orders" in " ".join(loaded.notes)


def test_one_orders_lines_stay_together():
    rows = [
        (1, "a", "2025-01-01 23:59:00", None),  # rung up across midnight
        (1, "b", "2025-01-02 00:01:00", None),
        (2, "a", "2025-01-02 10:00:00", "x"),  # with its particulars on its first line only
        (2, "b", None, None),
        (3, "a", "2025-01-03 10:00:00", "x"),  # one customer's, sent in two parts
        (3, "b", "2025-01-09 10:00:00", "x"),
    ]
    lines = pl.DataFrame(rows, ["order", "item", "time", "customer_id"], orient="row")
    assert lk.baskets(lines, "order", "item", time="time").lift("a", "b")["count", "customers"].row(0) == (3, 2)


def test_a_customer_who_is_the_basket_or_the_group_is_not_split_or_doubted(shop):
    lines = shop.order_lines.with_columns(user_id=pl.col("date").dt.month())
    whole = lk.baskets(lines.select("user_id", "customer_id", "product", "date"), "customer_id", "product", time="date")
    assert whole.n_baskets == lines["customer_id"].n_unique()
    assert (
        "customers" not in lk.baskets(shop.order_lines[:300], "order_id", "product", by="customer_id").pairs().columns
    )


def test_a_cancelled_order_of_online_retail_is_worth_nothing(public):
    lines = pl.read_parquet(public / "baskets/online_retail.parquet").with_columns(
        total=pl.col("Quantity") * pl.col("UnitPrice")
    )
    net = lines.group_by(item="StockCode").agg(net=pl.col("total").sum())
    for customer in ("auto", None):
        items = lk.baskets(lines, "InvoiceNo", "StockCode", amount="total", customer=customer).items.join(net, "item")
        assert items.filter(item="23843")["amount"].item() == pytest.approx(0, abs=1e-6)
        np.testing.assert_allclose(items["amount"], items["net"], atol=1e-6)


def test_a_refund_comes_off_the_purchase_that_it_undoes():
    rows = [
        (1, "x", "jar", 100, 500.0),
        (2, "y", "jar", 1, 5.0),
        (2, "y", "lid", 1, 2.0),
        (3, "z", "lid", 3, 6.0),
        (4, "x", "jar", -100, 500.0),  # some tills write a refund without its sign
        (5, None, "lid", -1, -2.0),  # nobody's, so every lid bears its share
    ]
    lines = pl.DataFrame(rows, ["order", "customer_id", "item", "quantity", "total"], orient="row")
    loaded = lk.baskets(lines, "order", "item", amount="total")
    assert dict(loaded.items["item", "amount"].rows()) == {"jar": 5, "lid": 6}
    assert loaded.lift("jar", "lid")["amount", "basket_amount"].row(0) == (6.5, 6.5)
