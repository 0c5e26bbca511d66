"""Counts and rules beside R's arules."""

import math

import polars as pl
import pytest

import liftkit as lk
from tests.association.naive import by_rule


@pytest.fixture(scope="module")
def groceries(public):
    return lk.baskets(public / "baskets/groceries.csv", "basket", "item")


def by_length(table):
    return " ".join(map(str, table.group_by("length").len().sort("length")["len"]))


def test_fimi_counts(public, reference):
    for row in pl.read_csv(reference("fimi_counts.csv")).iter_rows(named=True):
        loaded = lk.baskets(public / f"fimi/{row['dataset']}.dat", layout="lines")
        for kind in ("closed", "maximal"):
            assert loaded.itemsets(min_count=row["min_count"], kind=kind).height == row[kind]
        table = loaded.itemsets(min_count=row["min_count"])
        assert (table.height, table["count"].sum(), by_length(table)) == (
            row["frequent"],
            row["sum_of_counts"],
            row["by_length"],
        )


def test_groceries_counts(groceries, reference):
    for row in pl.read_csv(reference("groceries_counts.csv")).iter_rows(named=True):
        assert by_length(groceries.itemsets(min_support=row["support"])) == row["by_length"]
        assert groceries.rules(min_support=row["support"], min_confidence=row["confidence"]).height == row["rules"]
        short = groceries.rules(min_support=row["support"], min_confidence=row["confidence"], redundant=False)
        assert short.height == row["nonredundant"]
        for kind in ("closed", "maximal"):
            assert groceries.itemsets(min_support=row["support"], kind=kind).height == row[kind]


def test_groceries_with_longer_consequents(groceries):
    assert groceries.rules(min_support=0.001, min_confidence=0.8, max_consequent=None).height == 413


def test_groceries_rules(groceries, reference):
    found = by_rule(groceries.rules(min_support=0.01, min_confidence=0.25, measures="all"))
    expected = pl.read_csv(reference("groceries_rules_s0.01_c0.25.csv"))
    names = {name: name for name in ("count", "support", "confidence", "lift")}
    names |= {"antecedent_count": "lhs_count", "consequent_count": "rhs_count"}
    same = "coverage leverage conviction jaccard kulczynski cosine imbalance certainty phi improvement redundant"
    names |= {name: name for name in same.split()}
    names |= {"odds_ratio": "oddsRatio", "chi_squared": "chiSquared", "fisher_p_value": "fishersExactTest"}
    assert len(found) == expected.height
    for row in expected.iter_rows(named=True):
        ours = found[tuple(sorted(item.strip() for item in row["lhs"].split("|"))), (row["rhs"].strip(),)]
        assert [ours[name] for name in names] == pytest.approx([row[name] for name in names.values()], rel=1e-9, abs=0)
        a, x, y, n = row["count"], row["lhs_count"], row["rhs_count"], row["n"]
        factor = math.exp(1.959963984540054 * math.sqrt(1 / a - 1 / x - 1 / y - 1 / n + 2 * a / (x * y)))
        interval = ours["lift_low"], ours["lift_high"]
        assert interval == pytest.approx((row["lift"] / factor, row["lift"] * factor), rel=1e-12)
        # arules' own form of the delta method differs a little.
        assert interval == pytest.approx((row["lift_logdelta_low"], row["lift_logdelta_high"]), rel=0.002)


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("online_retail.parquet", {"basket": "InvoiceNo", "item": "StockCode"}, (20_728, 3941)),
        ("Groceries_dataset.csv", {"basket": ["Member_number", "Date"], "item": "itemDescription"}, (14_963, 167)),
        ("Market_Basket_Optimisation.csv", {"layout": "lines"}, (7501, 119)),
        ("BreadBasket_DMS.csv", {"basket": "Transaction", "item": "Item", "exclude": "NONE"}, (9531, 94)),
        ("basket_analysis.csv", {"layout": "onehot"}, (999, 16)),
    ],
)
def test_public_files_load(public, name, options, size):
    loaded = lk.baskets(public / "baskets" / name, **options)
    assert (loaded.n_baskets, loaded.items.height) == size
