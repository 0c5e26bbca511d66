import tracemalloc
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.association import naive
from tests.association.naive import by_rule, counts_of, load

baskets = st.lists(st.lists(st.integers(0, 8), min_size=1, max_size=10), min_size=1, max_size=30)


@given(baskets, st.integers(1, 4), st.none() | st.integers(1, 5))
def test_itemsets_match_brute_force(baskets, min_count, max_len):
    table = lk.baskets(baskets, layout="lists").itemsets(min_count=min_count, max_len=max_len)
    assert counts_of(table) == naive.itemsets(baskets, min_count, max_len)
    assert table.equals(table.sort("length", -pl.col("count"), maintain_order=True))
    assert table["length", "support"].rows() == [
        (len(items), count / len(baskets)) for items, count in counts_of(table).items()
    ]


@given(baskets, st.integers(1, 4), st.none() | st.integers(1, 5), st.sampled_from(["closed", "maximal"]))
def test_closed_and_maximal_sets_match_brute_force(baskets, min_count, max_len, kind):
    table = lk.baskets(baskets, layout="lists").itemsets(min_count=min_count, max_len=max_len, kind=kind)
    expected = naive.of_kind(naive.itemsets(baskets, min_count), kind)
    assert counts_of(table) == {items: count for items, count in expected.items() if len(items) <= (max_len or 99)}


def test_two_equal_baskets_are_one_closed_and_one_maximal_set():
    loaded = lk.baskets([list(range(50))] * 2, layout="lists")
    for kind in ("closed", "maximal"):
        assert counts_of(loaded.itemsets(min_count=2, kind=kind)) == {tuple(range(50)): 2}


def test_closed_sets_may_be_very_long_and_deeply_nested():
    loaded = lk.baskets([list(range(size)) for size in range(1, 401)], layout="lists")
    assert loaded.itemsets(min_count=1, kind="closed", max_results=400)["length"].to_list() == list(range(1, 401))
    assert loaded.itemsets(min_count=1, kind="maximal", max_results=1)["length"].to_list() == [400]


@pytest.mark.parametrize(
    ("items", "size", "count"), [(12, 6, 1500), (300, 7, 3000), (5000, 8, 4000), (70_000, 3, 60_000)]
)
@pytest.mark.parametrize(("min_count", "max_len"), [(1, 4), (2, None), (5, 3)])
def test_dense_and_sparse_searches_match_brute_force(items, size, count, min_count, max_len):
    random = np.random.default_rng(items)
    drawn = (items * random.random((count, size)) ** (1 if items > 10_000 else 3)).astype(int).tolist()
    baskets = [
        [-1, -2, *basket] if place % 2 else [*basket, *([-3] * (0 in basket))] for place, basket in enumerate(drawn)
    ]
    loaded, expected = lk.baskets(baskets, layout="lists"), naive.itemsets(baskets, min_count, max_len)
    assert counts_of(loaded.itemsets(min_count=min_count, max_len=max_len)) == expected
    for kind in ("closed", "maximal") if max_len is None else ():
        assert counts_of(loaded.itemsets(min_count=min_count, kind=kind)) == naive.of_kind(expected, kind)


@given(
    baskets,
    st.integers(1, 3),
    st.integers(0, 10),
    st.integers(0, 15),
    st.sampled_from([None, 2, 4]),
    st.sampled_from([1, 2, None]),
)
def test_rules_match_brute_force(baskets, min_count, confidence, lift, max_len, max_consequent):
    table = lk.baskets(baskets, layout="lists").rules(
        min_count=min_count,
        min_confidence=confidence / 10,
        min_lift=lift / 10,
        max_len=max_len,
        max_consequent=max_consequent,
    )
    n = len(baskets)
    expected = {
        rule: (both, left, right, both / n, both / left, both * n / (left * right))
        for rule, (both, left, right) in naive.rules(baskets, min_count, max_len, max_consequent).items()
        if Fraction(both, left) >= Fraction(confidence, 10) and Fraction(both * n, left * right) >= Fraction(lift, 10)
    }
    columns = ("count", "antecedent_count", "consequent_count", "support", "confidence", "lift")
    assert {rule: tuple(row[name] for name in columns) for rule, row in by_rule(table).items()} == expected
    assert table["lift"].is_sorted(descending=True)


@given(baskets, st.sampled_from(["lift", "lift_low", "confidence", "support", "count"]))
def test_pairs_and_lift_agree_with_rules(baskets, sort):
    loaded = lk.baskets(baskets, layout="lists")
    rules, pairs = loaded.rules(min_count=1, max_len=2, sort=sort), loaded.pairs(min_count=1, sort=sort)
    assert_frame_equal(pairs, rules.with_columns(pl.col("antecedent", "consequent").list.first()))
    assert pairs[sort].is_sorted(descending=True)
    for rule in loaded.rules(min_count=1, max_consequent=2).tail(2).iter_slices(1):
        alone = loaded.lift(rule["antecedent"][0], rule["consequent"][0])
        assert_frame_equal(alone.drop("q_value"), rule.drop("q_value"))
        assert alone["q_value"].item() >= rule["q_value"].item() * (1 - 1e-9)


def test_row_order_and_threads_change_nothing(threads):
    lines = lk.synthetic_retailer(2000).order_lines
    first = lk.baskets(lines, "order_id", "product")
    expected = first.rules(min_count=3), first.itemsets(min_count=3)
    threads(7)
    second = lk.baskets(lines.sample(fraction=1, shuffle=True, seed=0), "order_id", "product")
    assert second.rules(min_count=3).equals(expected[0]) and second.itemsets(min_count=3).equals(expected[1])


def test_support_is_decided_on_counts():
    assert set(counts_of(load("ab x7, c x18").itemsets(min_support=0.28))) == {("a",), ("b",), ("a", "b"), ("c",)}
    assert load("ab x7, c x18").itemsets(min_support=0.2801).height == 1
    assert load("a x5, b").itemsets(min_support=5 / 6).height == 1


def test_confidence_is_inclusive():
    assert (("a",), ("b",)) in by_rule(load("ab x4, a, c").rules(min_count=1, min_confidence=0.8))


def test_an_item_counts_once_a_basket():
    loaded = load("abb, a")
    assert loaded.lift("a", "b")["confidence"].item() == 0.5
    assert loaded.notes == ["1 repeat of an item within a basket counted once."]


def test_support_is_the_whole_rules():
    table = load("ab, a x3").rules(min_support=0.5)
    assert table.is_empty() and table.schema == load("ab").rules(min_count=1).schema


def test_an_item_in_every_basket():
    loaded = load("ab x2, ac, a")
    assert counts_of(loaded.itemsets(min_support=1)) == {("a",): 4}
    into = loaded.pairs(min_count=1).filter(consequent="a")
    np.testing.assert_allclose(into["lift", "lift_low", "lift_high"], np.ones((2, 3)))


@pytest.mark.parametrize("support", [0, 5, -0.1, float("nan"), "0.1"])
def test_a_support_out_of_range_says_what_support_means(support):
    with pytest.raises(lk.DataError, match=r"share of baskets.*min_count"):
        load("ab").rules(min_support=support)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_count": None}, "Say how common"),
        ({"min_count": 0.5}, "whole number"),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"min_lift": -1}, "min_lift"),
        ({"max_len": 1}, "at least 2"),
        ({"sort": "best"}, "no measure .best."),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lk.DataError, match=message):
        load("ab").rules(**{"min_count": 1} | options)


def test_memory_follows_lines():
    load("ab").pairs(min_count=1)
    lines = {
        "basket": np.arange(200_000) // 2,
        "item": np.arange(200_000) // 2 * (np.arange(200_000) % 2) - np.arange(1, 200_001) % 2,
    }
    tracemalloc.start()
    table = lk.baskets(lines, "basket", "item").itemsets(min_count=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.height == 200_001
    assert peak < 300 * 200_000


@pytest.mark.parametrize("copies", [2, 100_000])
def test_an_explosion_is_refused(copies):
    loaded = lk.baskets({"items": pl.Series([list(range(50))]).gather([0] * copies)}, layout="lists")
    with pytest.raises(lk.LimitError, match=r"more than 10,000,000 itemsets.*max_len.*max_results"):
        loaded.itemsets(min_count=2)
    assert loaded.itemsets(min_count=2, max_len=3).height == 50 + 1225 + 19_600


def test_the_limit_is_exact_and_adjustable():
    loaded = load("abcd")
    for query, size in ((loaded.itemsets, 15), (loaded.rules, 28), (loaded.pairs, 12)):
        assert query(min_count=1, max_results=size).height == size
        with pytest.raises(lk.LimitError, match=f"more than {size - 1} "):
            query(min_count=1, max_results=size - 1)


def test_large_counts_do_not_overflow():
    loaded = load("ab x70000, c x30000")
    assert loaded.pairs()["lift"].to_list() == [10 / 7] * 2
    assert loaded.lift("a", "b")["lift"].item() == 10 / 7


def test_lift_of_one_product_uses_all_baskets():
    assert load("ab x2, a x2, c x6").lift("a", "b")["lift"].item() == 2.5


def test_lift_of_items_never_together():
    loaded = load("a x5, b x5, c")
    row = loaded.lift("a", "b").row(0, named=True)
    assert (row["count"], row["lift"], row["lift_low"]) == (0, 0, 0)
    assert row["lift_high"] == pytest.approx(3.689 / (25 / 11), abs=1e-3)
    assert loaded.lift(["a", "b"], "c")["confidence", "lift", "lift_high"].row(0) == (None, None, None)


def test_lift_needs_known_and_separate_sides():
    loaded = lk.baskets([["whole milk", "bread"]], layout="lists")
    assert loaded.lift("Whole Milk ", "bread")["antecedent"].to_list() == [["whole milk"]]
    for sides, message in [
        (("whole mlk", "bread"), "Did you mean 'whole milk'"),
        (("bread", "bread"), "both sides"),
        (([], "bread"), "at least one"),
    ]:
        with pytest.raises(lk.DataError, match=message):
            loaded.lift(*sides)


def test_lift_intervals_cover_the_truth():
    random = np.random.default_rng(0)
    columns = {"always": np.ones(2000, bool)}
    for pair in range(1000):
        columns[f"a{pair}"] = first = random.random(2000) < 0.1
        columns[f"b{pair}"] = random.random(2000) < np.where(first, 0.3, 0.1)
    loaded = lk.baskets(columns, layout="onehot")
    planted = pl.col("antecedent").str.replace("a", "b") == pl.col("consequent")
    pairs = loaded.pairs(min_count=35).filter(planted)
    assert pairs.height == 1000
    assert 0.93 < ((pairs["lift_low"] < 2.5) & (pairs["lift_high"] > 2.5)).mean() < 0.97
