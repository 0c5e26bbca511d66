"""Adjusted lift and q-values."""

from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import liftkit as lk
from tests.association import generated, naive
from tests.association.naive import by_rule

SHORT_LIST = {"top": 100, "max_q": 0.05, "redundant": False, "sort": "excess"}


def test_expectations_match_enumerating_every_basket():
    matrix = generated.noise(60, 7, 3, size=3)
    matrix[:, 6] = np.roll(matrix[:, 5], 1)  # two items with one count
    matrix = matrix[matrix.any(axis=1)]
    sizes = matrix.sum(axis=1)
    every = np.array(
        [[item in chosen for item in range(7)] for k in range(1, 8) for chosen in combinations(range(7), k)]
    )
    of_size, weights = every.sum(axis=1) == sizes[:, None], np.ones(7)
    for _ in range(2000):
        chances = of_size * np.prod(weights**every, axis=1)
        chances /= chances.sum(axis=1, keepdims=True)
        weights *= (matrix.sum(axis=0) / (chances.sum(axis=0) @ every)) ** 0.5

    def by_basket(items):
        return chances @ every[:, list(items)].all(axis=1)

    rules = by_rule(generated.load(matrix).rules(min_count=1, max_consequent=2, measures="all"))
    assert len(rules) > 300
    for (left, right), row in rules.items():
        expected = by_basket(left + right).sum()
        if len(left + right) > 2:
            holds = matrix[:, list(left)].all(axis=1)
            expected = (by_basket(left + right)[holds] / by_basket(left)[holds]).sum()
            expected *= row["consequent_count"] / by_basket(right).sum()
        assert row["expected_count"] == pytest.approx(min(expected, row["antecedent_count"]), rel=1e-5)
        assert row["adjusted_lift"] == pytest.approx(row["count"] / row["expected_count"])


@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=9), min_size=1, max_size=12))
def test_odd_margins_still_give_sound_numbers(baskets):
    table = lk.baskets(baskets, layout="lists").rules(min_count=1, max_consequent=2, measures="all")
    assert not table["adjusted_lift", "q_value"].null_count().sum_horizontal().item()
    assert table["expected_count"].is_between(1e-6, table["antecedent_count"] * 1.01).all()
    assert table["adjusted_lift"].is_between(table["adjusted_lift_low"], table["adjusted_lift_high"]).all()
    assert table["q_value"].is_between(table["p_value"] * 0.999, 1).all()


def test_an_item_in_every_basket_changes_no_other_expectation():
    matrix = generated.noise(500, 12, 0)
    matrix = matrix[matrix.any(axis=1)]
    plain = by_rule(generated.load(matrix).rules(min_count=20))
    for (left, right), row in by_rule(
        generated.load(np.column_stack([matrix, [True] * len(matrix)])).rules(min_count=20)
    ).items():
        if right == (12,) or left == (12,):
            assert row["adjusted_lift"] == pytest.approx(1) and row["q_value"] == 1
        elif 12 not in left:
            assert row["adjusted_lift"] == pytest.approx(plain[left, right]["adjusted_lift"])


def test_expected_pairs_add_up_with_huge_baskets():
    random = np.random.default_rng(0)
    sizes = np.append(random.integers(1, 20, 3000), [900, 1000, 1100])
    popularity = 1 / np.arange(1, 1201)
    baskets = [random.choice(1200, size, replace=False, p=popularity / popularity.sum()).tolist() for size in sizes]
    loaded = lk.baskets(baskets, layout="lists")
    items = loaded.items["item"].to_list()
    every = pl.DataFrame({"antecedent": items}).join(pl.DataFrame({"consequent": items}), how="cross")
    scored = loaded.score(every.filter(pl.col("antecedent") < pl.col("consequent")), measures="expected_count")
    assert scored["expected_count"].sum() == pytest.approx((sizes * (sizes - 1) / 2).sum(), rel=1e-6)


def assert_finds_nothing(loaded, min_count):
    rules = loaded.rules(min_count=min_count, max_len=3, measures=["default", "expected_count"])
    for length in (1, 2):
        part = rules.filter(pl.col("antecedent").list.len() == length)
        common = part.filter(pl.col("expected_count") >= max(20, 1.6 * min_count))
        assert common.height > 100
        assert 0.97 < common["adjusted_lift"].median() < 1.03 and common["lift"].median() > 1.3
        assert part["q_value"].min() > 0.05


def test_shuffled_groceries(public):
    assert_finds_nothing(generated.curveball(pl.read_csv(public / "baskets/groceries.csv"), "basket", "item", 200), 3)


def test_shuffled_online_retail(public):
    sales = pl.read_parquet(public / "baskets/online_retail.parquet").filter(pl.col("Quantity") > 0)
    assert_finds_nothing(generated.curveball(sales, "InvoiceNo", "StockCode", 200), 50)


def test_generated_noise():
    assert_finds_nothing(generated.load(generated.noise(8000, 60, 0)), 3)


def test_few_of_many_data_sets_of_noise_have_any_discovery():
    def has_discovery(seed):
        return generated.load(generated.noise(2000, 30, seed)).rules(min_count=1, max_len=3, max_q=0.05).height > 0

    assert sum(map(has_discovery, range(100))) <= 10


def test_intervals_and_p_values_of_noise_are_honest_but_not_idle():
    table = pl.concat(
        generated.load(generated.noise(6000, 150, seed)).pairs(min_count=1, measures="all") for seed in range(2)
    )
    table = table.filter(pl.col("expected_count") > 10)
    assert 0.94 < ((table["adjusted_lift_low"] < 1) & (table["adjusted_lift_high"] > 1)).mean() < 0.985
    assert 0.01 < (table["p_value"] < 0.05).mean() < 0.05


@pytest.mark.parametrize(("baskets", "chance"), [(5000, 0.5), (100_000, 0.5), (100_000, 0.1), (30_000, 0.95)])
@pytest.mark.filterwarnings("ignore:Rules in fewer than")
def test_a_planted_pair_brings_no_longer_rules(baskets, chance):
    loaded = generated.load(generated.planted(generated.noise(baskets, 40, 1), 10, 20, chance))
    flagged = by_rule(loaded.rules(min_count=5, max_len=3, max_q=0.05))
    assert ((10,), (20,)) in flagged and ((0, 10), (20,)) in flagged
    assert not [right for left, right in flagged if left == (10, 20)]
    short = by_rule(loaded.rules(**SHORT_LIST))
    assert {rule for rule in short if {10, 20} <= {*rule[0], *rule[1]}} == {((10,), (20,)), ((20,), (10,))}


@pytest.mark.filterwarnings("ignore:Rules in fewer than")
def test_a_real_three_way_rule_reaches_the_short_list():
    matrix = generated.noise(30_000, 40, 2)
    matrix[:, 25] |= matrix[:, 3] & matrix[:, 4] & (np.random.default_rng(0).random(30_000) < 0.7)
    assert ((3, 4), (25,)) in by_rule(generated.load(matrix).rules(**SHORT_LIST))


def test_a_handful_of_baskets_does_not_head_the_short_list():
    matrix = np.column_stack(
        [generated.planted(generated.noise(10_000, 40, 3), 10, 20, 0.15), np.zeros((10_000, 2), bool)]
    )
    matrix[:5, 40:] = True
    with pytest.warns(lk.LiftkitWarning) as notes:
        short = generated.load(matrix).rules(top=100, max_q=0.05, redundant=False, max_len=3)
    assert "Ranked by excess" in str(notes[0].message)
    assert [{*left, *right} for left, right in by_rule(short)] == [{10, 20}] * 2 + [{40, 41}] * 2


def test_a_narrower_query_never_has_a_smaller_q():
    loaded = lk.baskets(lk.synthetic_retailer(3000).order_lines, "order_id", "product")
    widest = by_rule(loaded.rules(min_count=2, max_len=3, max_consequent=2))
    for options in (
        {"min_count": 20},
        {"min_count": 2, "min_confidence": 0.4},
        {"min_count": 3, "consequent": "Salsa"},
    ):
        narrow = by_rule(loaded.rules(max_len=3, **options))
        assert min(row["q_value"] for row in narrow.values()) < 1e-6
        assert all(row["q_value"] >= widest[rule]["q_value"] * (1 - 1e-9) for rule, row in narrow.items())


@pytest.mark.parametrize(("orders", "products"), [(5000, 120), (50_000, 120), (100_000, 1000)])
def test_the_retailers_planted_pairs_are_found_and_little_else(orders, products):
    """The share of false discoveries is promised on average, and one of eleven is already 9%: so pool seeds."""
    found, seeds = {"complements": Counter(), "substitutes": Counter()}, range(12)
    for seed in seeds:
        shop = lk.synthetic_retailer(1000, orders=orders, products=products, seed=seed)
        loaded = lk.baskets(shop.order_lines, "order_id", "product")
        for kind, table in (("complements", loaded.pairs(max_q=0.05)), ("substitutes", loaded.substitutes(top=None))):
            truth = set(map(frozenset, getattr(shop.truth, kind)))
            found[kind].update(pair in truth for pair in set(map(frozenset, table[:, :2].rows())))
    for kind, tally in found.items():
        assert tally[True] >= 0.9 * len(getattr(shop.truth, kind)) * len(seeds)
        assert tally[False] <= 0.05 * tally.total()


def test_substitutes_include_those_never_bought_together():
    matrix = generated.noise(5000, 30, 0)
    matrix[:, 1] &= ~matrix[:, 0]
    table = generated.load(matrix).substitutes(0)
    assert table["consequent", "count", "adjusted_lift"].rows() == [(1, 0, 0)]
    assert generated.load(matrix).substitutes(0, max_q=None, top=3)["adjusted_lift_high"].is_sorted()
    assert naive.load("a x9, b x9").substitutes("a", max_q=None).is_empty()  # one item a basket: nothing to expect
