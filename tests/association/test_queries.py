from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from statsmodels.stats.proportion import proportion_confint

import liftkit as lk
from liftkit.association.rules import generate
from liftkit.io.write import write_table
from tests.association import generated, naive
from tests.association.naive import by_rule, load
from tests.association.test_mining import baskets

SHOP = lk.synthetic_retailer(4000)
LINES = SHOP.order_lines.with_columns(
    total=pl.col("quantity") * pl.col("unit_price"), half=(pl.col("date") >= date(2025, 7, 1)).cast(pl.Int8)
)


def shop(lines=LINES, **options):
    return lk.baskets(lines, "order_id", "product", **options)


def in_order(table):
    return table.sort("antecedent", "consequent")


@given(baskets, st.sampled_from([1, 2]))
def test_improvement_and_redundancy_match_brute_force(baskets, max_consequent):
    baskets = [basket[:6] for basket in baskets]
    loaded, counts = lk.baskets(baskets, layout="lists"), naive.rules(baskets, 1, None, max_consequent)
    confidence = {rule: both / left for rule, (both, left, _) in counts.items()}
    table = loaded.rules(min_count=1, max_consequent=max_consequent, measures=["improvement", "redundant"])
    for (left, right), row in by_rule(table).items():
        best = max((confidence[part, right] for part in naive.itemsets([left]) if part != left), default=0)
        assert (row["improvement"], row["redundant"]) == (
            confidence[left, right] - best,
            confidence[left, right] <= best,
        )
    short = loaded.rules(min_count=1, max_consequent=max_consequent, redundant=False)
    assert list(by_rule(short)) == list(by_rule(table.filter(~pl.col("redundant"))))
    assert_frame_equal(loaded.score(table, measures=["improvement", "redundant"]), table)


def test_a_rule_no_better_than_a_shorter_one_is_redundant():
    kept = by_rule(load("abc x2, ac x2, d").rules(min_count=1, redundant=False))
    assert (("a",), ("c",)) in kept and (("a", "b"), ("c",)) not in kept


@given(
    baskets,
    st.sets(st.integers(0, 3), max_size=2),
    st.sets(st.integers(4, 8), max_size=2),
    st.sampled_from([None, 2, 3]),
    st.booleans(),
)
def test_naming_a_side_equals_filtering(baskets, left, right, max_len, redundant):
    assume(left | right <= {item for basket in baskets for item in basket})
    loaded = lk.baskets(baskets, layout="lists")
    options = {"min_count": 1, "max_len": max_len, "max_consequent": 2, "redundant": redundant, "measures": "plain"}
    expected = {
        rule: row
        for rule, row in by_rule(loaded.rules(**options)).items()
        if left <= {*rule[0]} and right <= {*rule[1]}
    }
    assert by_rule(loaded.rules(antecedent=left, consequent=right, **options)) == expected


def test_naming_a_side_prunes_the_search():
    loaded = lk.baskets([list(range(50))] * 2 + [[0, 99]] * 2, layout="lists")
    assert loaded.rules(min_count=2, consequent=99)["antecedent", "confidence", "lift"].rows() == [([0], 0.5, 1)]


@pytest.mark.parametrize("sort", ["excess", "count", "confidence", "lift"])
@pytest.mark.parametrize("options", [{}, {"consequent": "Gin"}, {"min_confidence": 0.3}])
def test_top_needs_no_threshold(sort, options):
    loaded = shop(LINES.head(3000))
    expected = loaded.rules(min_count=1, max_len=3, sort=sort, **options).head(15)
    assert loaded.rules(top=15, max_len=3, sort=sort, **options)[sort].to_list() == pytest.approx(
        expected[sort].to_list()
    )


def test_top_says_how_deep_it_looked(monkeypatch):
    monkeypatch.setattr(generate, "MAX_TOP_ITEMSETS", 500)
    with pytest.warns(lk.LiftkitWarning, match=r"Rules in fewer than \d+ baskets were not all searched"):
        assert shop().rules(top=5, sort="lift").height == 5
    with pytest.warns(lk.LiftkitWarning, match="fewer than 3 baskets .* Set max_len"):
        assert lk.baskets([list(range(50))] * 2, layout="lists").rules(top=5, sort="lift").is_empty()


def test_measures_pick_columns():
    loaded = load("ab x3, a, b x2, c x4")
    assert loaded.pairs(min_count=1, measures=["lift", "zhang"]).columns == [
        "antecedent",
        "consequent",
        "lift",
        "zhang",
    ]
    # Zhang's metric, as (P(B|A) - P(B|not A)) over the larger of the two.
    assert loaded.lift("a", "b", measures="zhang")["zhang"].item() == pytest.approx((3 / 4 - 2 / 6) / (3 / 4))
    assert load("ab, b, c").lift("a", "b", measures=["conviction", "odds_ratio"]).row(0)[2:] == (None, None)
    for measures, message in (("jacard", "Did you mean 'jaccard'"), ("amount", "amount=")):
        with pytest.raises(lk.DataError, match=message):
            loaded.pairs(measures=measures)


def test_plain_measures_do_no_adjusting():
    loaded = shop()
    loaded.rules(min_count=5, measures="plain")
    assert "null_model" not in vars(loaded._loaded.by_group[0])


def test_bought_with_is_one_products_pairs_best_first():
    loaded = shop()
    table = loaded.bought_with("gin", top=None)
    assert table["consequent"][0] == "Tonic Water" and table["excess"].is_sorted(descending=True)
    assert_frame_equal(in_order(table), in_order(loaded.pairs(antecedent="Gin", min_count=1, sort="excess")))
    assert loaded.bought_with("Gin").height == 20
    for query in (loaded.bought_with, loaded.substitutes):
        with pytest.raises(lk.DataError, match=r"No basket holds the item 'Tonic Watr'. Did you mean 'Tonic Water'"):
            query("Tonic Watr")


def test_recommendations_match_brute_force():
    loaded = shop()
    pairs = loaded.pairs(measures="all")
    effects = (pairs["count"] - pairs["expected_count"]) / pairs["excess"]
    low = proportion_confint(
        *((pairs[name] / effects).to_numpy() for name in ("count", "antecedent_count")), method="wilson"
    )[0]
    pairs = pairs.with_columns(score=pl.Series(low) - pl.col("expected_count") / pl.col("antecedent_count"))
    pairs, lines = pairs.filter(pl.col("score") > 0), LINES.head(4000)
    carts = lines.filter(pl.col("quantity") > 0).select("order_id", "product")
    offers = carts.join(pairs, left_on="product", right_on="antecedent")
    offers = offers.join(carts, left_on=["order_id", "consequent"], right_on=["order_id", "product"], how="anti")
    best = (
        offers.group_by("order_id", "consequent")
        .agg(pl.col("score").max())
        .sort("order_id", -pl.col("score"), "consequent")
    )
    table = loaded.recommend(lines, 3, basket="order_id", item="product").sort("cart", "rank")
    expected = best.group_by("order_id", maintain_order=True).head(3)
    assert_frame_equal(table["cart", "item", "score"], expected.rename({"order_id": "cart", "consequent": "item"}))


def test_carts_as_lists():
    with pytest.warns(lk.LiftkitWarning, match="1 item named .'Unobtainium'."):
        table = shop().recommend([["Gin", "Unobtainium"], [], ["Spaghetti", "Nappies", "Pasta Sauce"]], top=1)
    assert table["cart", "item", "because"].rows() == [(0, "Tonic Water", "Gin"), (2, "Baby Wipes", "Nappies")]
    assert shop().recommend(["Gin"], top=1)["item"].to_list() == ["Tonic Water"]


@pytest.mark.parametrize(
    "query",
    [
        lambda loaded: loaded.items,
        lambda loaded: loaded.itemsets(min_support=0.01, kind="closed"),
        lambda loaded: loaded.rules(min_support=0.003),
        lambda loaded: loaded.pairs(top=5, sort="excess"),
        lambda loaded: loaded.lift("Gin", ["Tonic Water", "Lemons"]),
        lambda loaded: loaded.bought_with("Gin"),
        lambda loaded: loaded.substitutes("Cola"),
        lambda loaded: loaded.recommend([["Gin"]]),
        lambda loaded: loaded.roll_up(SHOP.products, "product", "category").pairs(),
        lambda loaded: loaded.score({"antecedent": ["Gin"], "consequent": ["Brie"]}),
    ],
)
def test_each_group_has_its_own_denominators(query):
    table = query(shop(LINES.reverse(), by="half", amount="total"))
    for half in (0, 1):
        assert_frame_equal(table.filter(half=half).drop("half"), query(shop(LINES.filter(half=half), amount="total")))


def test_a_basket_in_two_groups_and_a_group_with_none():
    lines = {"id": [1, 1, 1, 2], "item": list("abac"), "store": list("xxyz"), "qty": [1, 1, 1, -1]}
    loaded = lk.baskets(lines, "id", "item", by="store")
    assert loaded.groups.rows() == [("x", 1), ("y", 1)]
    assert "1 basket id found in more than one group counted as a basket in each." in loaded.notes
    assert "1 group with no basket left out: 'z'." in loaded.notes
    assert loaded.lift("a", "b")["count", "lift", "adjusted_lift"].rows() == [(1, 1, 1), (0, None, None)]
    assert loaded.bought_with("b")["store"].to_list() == ["x"]


def test_amounts():
    lines = {"id": [1, 1, 1, 1, 2, 2, 3], "item": list("abbcaba"), "total": [1, 2, 4, 8, 16, None, 32]}
    loaded = lk.baskets(lines, "id", "item", amount="total")
    assert loaded.items["item", "amount"].rows() == [("a", 49), ("b", 6), ("c", 8)]
    assert loaded.lift("a", "b")["amount", "basket_amount"].row(0) == (23, 31)
    assert loaded.pairs(min_count=1, sort="amount", top=1)["amount"].item() == 23
    assert "1 line with no finite 'total' counted as zero." in loaded.notes


def test_rolling_up_equals_loading_the_parents():
    def both_ways(lines):
        rolled = shop(lines, amount="total").roll_up(SHOP.products, "product", "category")
        return rolled, lk.baskets(lines.join(SHOP.products, on="product"), "order_id", "category", amount="total")

    assert_frame_equal(*(each.rules(min_support=0.02) for each in both_ways(LINES.filter(pl.col("quantity") > 0))))
    # Only the product says which of a customer's baskets a refund belongs to.
    assert_frame_equal(*(each.rules(min_support=0.02).drop("amount", "basket_amount") for each in both_ways(LINES)))
    assert_frame_equal(*(each.items for each in both_ways(LINES)))


def test_a_hierarchy_gives_each_item_one_parent():
    hierarchy = {"item": ["a", "a", "b", "c", "z", "z"], "aisle": ["x", "x", "x", None, "x", "y"]}
    assert load("ab, a").roll_up(hierarchy, "item", "aisle").items.rows() == [("x", 2, 1)]
    with pytest.raises(lk.DataError, match="2 items no 'aisle': 'c', 'd'"):
        load("abcd").roll_up(hierarchy, "item", "aisle")
    with pytest.raises(lk.DataError, match="more than one 'aisle': 'z' is under 'x', 'y'"):
        load("az").roll_up(hierarchy, "item", "aisle")


@pytest.mark.parametrize("name", [None, "rules.csv", "rules.parquet"])
def test_rules_are_recounted_on_other_baskets(tmp_path, name):
    rules, later = shop(LINES.filter(half=0)).rules(min_count=8, max_consequent=2).reverse(), shop(LINES.filter(half=1))
    if name:
        write_table(rules, tmp_path / name)
    scored = later.score(tmp_path / name if name else rules)
    assert scored[:, :2].equals(rules[:, :2])
    for row in scored.gather_every(97).iter_slices(1):
        assert_frame_equal(row.drop("q_value"), later.lift(row["antecedent"][0], row["consequent"][0]).drop("q_value"))
    assert later.score(pl.concat([rules, rules]))["q_value"].equals(pl.concat([scored["q_value"]] * 2))


def test_scoring_odd_rules():
    with pytest.warns(lk.LiftkitWarning, match="'z'.*count of zero"):
        scored = load("ab, a").score({"antecedent": [["a"], ["z"]], "consequent": ["z", "b"]}, measures="all")
    assert scored["count", "confidence", "lift", "q_value"].rows() == [(0, 0, None, 1), (0, None, None, 1)]
    assert load("ab").score(load("a").rules(min_count=1)).is_empty()
    for sides, message in ((([[]], [["a"]]), "empty side"), ((["a"], ["a"]), "both sides")):
        with pytest.raises(lk.DataError, match=message):
            load("ab").score(dict(zip(("antecedent", "consequent"), sides, strict=True)))


def changed(table):
    return {frozenset(left + right) for left, right in by_rule(table)}


@pytest.mark.parametrize("seed", range(3))
def test_two_random_halves_show_no_changes(seed):
    lines = lk.synthetic_retailer(1000, orders=40_000, seed=seed).order_lines
    first, second = (shop(lines.filter(pl.col("order_id").hash(seed) % 2 == half)) for half in (0, 1))
    assert second.changes(first, max_len=3).is_empty()


def test_planted_changes_are_found_even_as_baskets_grow():
    earlier = generated.planted(generated.planted(generated.noise(20_000, 60, 0), 5, 30, 0.5), 6, 31, 0.5)
    later = generated.planted(generated.planted(generated.noise(20_000, 60, 1, size=8), 5, 30, 0.5), 7, 32, 0.3)
    table = generated.load(later).changes(generated.load(earlier))
    assert changed(table) == {frozenset((6, 31)), frozenset((7, 32))}
    assert by_rule(table)[(6,), (31,)]["change"] < 0.5 and by_rule(table)[(7,), (32,)]["change"] > 1.5


@pytest.mark.parametrize("size", [2.5, 10])
def test_a_shift_in_basket_size_alone_is_no_change(size):
    earlier, later = (generated.noise(30_000, 100, seed, size=each) for seed, each in enumerate((5, size)))
    earlier, later = (generated.load(generated.planted(matrix, 15, 40, 0.5)) for matrix in (earlier, later))
    assert later.changes(earlier).is_empty()
    assert abs(np.log(later.lift(15, 40)["lift"].item() / earlier.lift(15, 40)["lift"].item())) > 0.3


def test_crossing_a_threshold_is_not_news():
    later, earlier = load("ab x5, a x20, b x20, cd x30, e"), load("ab x4, a x21, b x21, cd x30, f")
    assert later.changes(earlier).is_empty()
    assert by_rule(later.changes(earlier, max_q=None))[("a",), ("b",)]["count_earlier"] == 4


def test_changes_by_group():
    with pytest.warns(lk.LiftkitWarning, match="1 group found in only one period"):
        table = shop(by="half").changes(shop(LINES.filter(half=1), by="half"), max_q=None)
    assert table["half"].unique().to_list() == [1] and table["change"].to_list() == pytest.approx([1] * table.height)
    with pytest.raises(lk.DataError, match="same by="):
        shop(by="half").changes(shop())


def test_sql():
    loaded = shop()
    query = """SELECT consequent, items.count FROM pairs JOIN items ON item = consequent
        WHERE antecedent = 'Gin' AND q_value < 0.01"""
    assert loaded.sql(query).rows() == loaded.items.filter(item="Tonic Water")["item", "count"].rows()
    for query, message in (("SELECT nope FROM items", "nope"), ("DROP TABLE items", "one SELECT"), ("SELEC", "SELEC")):
        with pytest.raises(lk.DataError, match=message):
            loaded.sql(query)


def test_sql_may_repeat_a_column_name():
    assert shop().sql("FROM pairs JOIN items ON antecedent = item").height == shop().pairs().height


@pytest.mark.parametrize("sort", ["conviction", "odds_ratio"])
def test_an_infinite_measure_ranks_first(sort):
    table = load("ab x50, cd x20, c x20, d x20, b x20").pairs(top=1, sort=sort)
    assert {*table.row(0)[:2]} == {"a", "b"} and table[sort].item() is None


@pytest.mark.parametrize(
    "items",
    [
        pl.Series([0.1, 0.2], dtype=pl.Float32),
        pl.Series([datetime(2020, 1, 1), datetime(2020, 1, 2)], dtype=pl.Datetime("ns")),
    ],
)
def test_results_name_items_that_can_be_looked_up(items):
    loaded = lk.baskets({"id": [1, 1], "item": items}, "id", "item")
    assert loaded.score(loaded.pairs(min_count=1))["count"].to_list() == [1, 1]


def test_a_groups_rules_are_scored_in_that_group():
    loaded = shop(by="half")
    rules = loaded.rules(min_count=10, measures="plain")
    assert_frame_equal(loaded.score(rules, measures="plain"), rules)


def test_periods_with_no_item_in_common():
    with pytest.raises(lk.DataError, match="no item in common"):
        load("ab x9").changes(load("cd x9"))
