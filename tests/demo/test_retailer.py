import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def shop():
    return lk.synthetic_retailer(100_000, orders=30_000, products=1500, seed=1)


def test_the_seed_decides_everything():
    first, again, other = (lk.synthetic_retailer(200, seed=seed).tables() for seed in (3, 3, 4))
    assert all(first[name].equals(again[name]) and not first[name].equals(other[name]) for name in first)


@pytest.mark.parametrize(
    ("name", "value"),
    [("customers", "9"), ("customers", None), ("orders", 0), ("products", 5), ("seed", -1), ("seed", 2**32)],
)
def test_wrong_arguments_are_refused(name, value):
    with pytest.raises(lk.DataError, match=f"{name} must be"):
        lk.synthetic_retailer(**{name: value})


def test_the_committed_files_are_the_default_retailer():
    for name, table in lk.synthetic_retailer().tables().items():
        assert_frame_equal(pl.read_csv(ROOT / f"datasets/{name}.csv", schema=table.schema), table)
    assert sum(path.stat().st_size for path in (ROOT / "datasets").iterdir()) < 2_000_000


def test_the_tables_fit_together(shop):
    lines, products = shop.order_lines, shop.products
    assert products["product"].n_unique() == products["sku"].n_unique() == 1500
    assert products.unique(["category", "department"])["category"].is_unique().all()
    assert lines.join(products, on=["sku", "product"]).join(shop.customers, on="customer_id").height == lines.height
    sizes = lines.filter(pl.col("quantity") > 0).group_by("order_id").len()["len"]
    assert sizes.max() > 8 * sizes.median()
    returns = lines.filter(pl.col("quantity") < 0).with_columns(pl.col("order_id").str.strip_prefix("R"))
    matched = returns.join(lines, on=["order_id", "sku"])
    assert matched.height == returns.height > 0 and (matched["date"] > matched["date_right"]).all()


def test_the_planted_coefficients_are_recovered(shop):
    terms = lk.logistic(shop.customers, "responded", level=0.999).terms
    assert terms["term"].to_list() == list(shop.truth.coefficients)
    assert (
        terms["term"]
        .replace_strict(shop.truth.coefficients)
        .is_between(terms["estimate_low"], terms["estimate_high"])
        .all()
    )


def test_the_planted_pairs_stand_out(shop):
    baskets = lk.baskets(shop.order_lines, "order_id", "product")
    top = baskets.pairs(sort="lift_low", max_q=0.05).head(2 * len(shop.truth.complements))
    assert set(map(frozenset, top["antecedent", "consequent"].rows())) == set(map(frozenset, shop.truth.complements))
    assert all(baskets.lift(*pair)["lift_high"].item() < 1 for pair in shop.truth.substitutes)


def test_the_planted_uplift_is_there(shop):
    def rate(arm):
        return pl.col("bought").filter(pl.col("arm") == arm).mean()

    uplift = shop.campaign.group_by("channel").agg(rate("contact") - rate("holdout"))
    assert dict(uplift.rows()) == pytest.approx(shop.truth.uplift, abs=0.012)
