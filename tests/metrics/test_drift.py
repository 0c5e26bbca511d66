import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import liftkit as lk
from benchmarks.coverage import logs
from liftkit.metrics.drift import has_shifted


def psi(old, new):
    old, new = np.divide(old, sum(old)), np.divide(new, sum(new))
    return float(np.sum((new - old) * np.log(new / old)))


def test_a_number_is_binned_at_the_deciles_of_the_reference_with_nulls_apart():
    random = np.random.default_rng(0)
    old, new = random.normal(size=5000), random.normal(0.3, 1.2, 3000)
    edges = [-np.inf, *np.sort(old)[500::500], np.inf]
    counts = [[*np.histogram(old, edges)[0], 50], [*np.histogram(new, edges)[0], 600]]
    row = lk.drift({"x": [*old, *[None] * 50]}, {"X": [*new, *[np.nan] * 600]}).row(0, named=True)
    assert (row["psi"], row["null_rate_reference"], row["null_rate_current"]) == pytest.approx(
        (psi(*counts), 50 / 5050, 1 / 6)
    )
    assert row["p_value"] == pytest.approx(chi2_contingency(counts).pvalue, rel=1e-6, abs=0)


@pytest.mark.parametrize("common", [0, 1])
def test_a_mostly_constant_number_still_shows_its_shift(common):
    old, new = [common] * 980 + [1 - common] * 20, [common] * 700 + [1 - common] * 300
    assert lk.drift({"x": old}, {"x": new})["psi"].item() == pytest.approx(psi([980, 20], [700, 300]))


def test_unseen_levels_are_counted_and_named():
    old, new = ["web"] * 600 + ["store"] * 400, ["WEB"] * 300 + ["store"] * 500 + ["app"] * 150 + ["kiosk"] * 50
    row = lk.drift({"c": old}, {"c": new}).row(0, named=True)
    assert (row["unseen_levels"], row["unseen_rate"], row["unseen_examples"]) == (2, 0.2, ["app", "kiosk"])
    assert row["psi"] == pytest.approx(psi([600, 400, 0.5, 0.5], [300, 500, 150, 50]), rel=1e-2)


def test_the_same_population_drifts_one_time_in_twenty():
    random = np.random.default_rng(0)

    def table(rows):
        return {
            **{f"x{each}": random.exponential(size=rows).round(1) for each in range(300)},
            **{f"c{each}": random.zipf(1.5, rows).clip(max=60) for each in range(300)},
        }

    found = lk.drift(table(4000), table(1000), categorical=[f"c{each}" for each in range(300)])
    rates = found.group_by("kind").agg((pl.col("p_value") < 0.05).mean())["p_value"]
    assert rates.is_between(0.02, 0.09).all() and found["psi"].max() < 0.1


def test_a_file_against_its_own_frame(tmp_path):
    shop = lk.synthetic_retailer(2000).order_lines.drop("order_id", "customer_id")
    shop.write_csv(tmp_path / "t.csv", separator=";", decimal_comma=True)
    found = lk.drift(shop, tmp_path / "t.csv")
    assert found["psi"].to_list() == [0] * shop.width and set(found["kind"]) == {"date", "number", "category"}


def test_what_is_left_out_is_said():
    old = {"customer_id": range(50), "x": range(50), "y": range(50)}
    with pytest.warns(lk.LiftkitWarning) as caught:
        assert lk.drift(old, {"customer_id": [1], "x": [1]})["column"].to_list() == ["x"]
    assert "lacks 'y'" in str(caught[0].message) and "'customer_id' is left out" in str(caught[1].message)
    with pytest.raises(lk.DataError, match="no column 'y'"):
        lk.drift(old, {"x": [1]}, ["x", "y"])


def test_shifts_that_coarse_bins_would_hide_and_none_from_float32():
    random = np.random.default_rng(0)
    spend, prices = np.append(np.zeros(9200), random.exponential(size=800)), random.choice([9.99, 19.99, 29.99], 10_000)
    old = {"spend": spend, "code": [f"a{row % 1000}" for row in range(10_000)], "price": prices}
    new = {"spend": spend * 100, "code": [f"b{row % 1000}" for row in range(10_000)], "price": prices.astype("f4")}
    spend, code, price = lk.drift(old, new)["psi"]
    assert spend > 0.25 and code > 1 and price == 0


def test_every_other_store_vanishing_is_a_clear_shift():
    stores = [f"S{each:03}" for each in range(100)]
    row = lk.drift({"store": stores * 10}, {"store": stores[1::2] * 20}).row(0, named=True)
    assert row["psi"] > 1 and row["p_value"] < 1e-20


def drifts(levels, sizes, columns, kept=slice(None)):
    """Of many independent categories, whose current rows have only the `kept` levels."""
    random, names = np.random.default_rng(0), [f"c{each}" for each in range(columns)]
    choices = np.arange(levels), np.arange(levels)[kept]
    tables = ({name: random.choice(own, size) for name in names} for own, size in zip(choices, sizes, strict=True))
    return lk.drift(*tables, categorical=names)


MANY_LEVELS = [(100, (1000, 1000)), (1000, (1000, 1000)), (500, (10_000, 500)), (300, (500, 5000))]


@pytest.mark.parametrize(("levels", "sizes"), MANY_LEVELS)
def test_half_of_many_levels_vanishing_is_a_shift_however_thin_they_are(levels, sizes):
    assert has_shifted(drifts(levels, sizes, 10, slice(1, None, 2))).all()


@pytest.mark.parametrize(("levels", "sizes"), MANY_LEVELS)
def test_random_samples_of_many_levels_do_not_drift(levels, sizes):
    found = drifts(levels, sizes, 300)
    assert 0.015 < (found["p_value"] < 0.05).mean() < 0.085 and found["psi"].max() < 0.25


def test_a_small_shift_over_many_levels_has_the_psi_of_those_levels():
    old, new = np.full(100, 4000), np.tile([5000, 3000], 50)
    tables = ({"store": np.repeat(np.arange(100), each)} for each in (old, new))
    assert lk.drift(*tables, categorical="store")["psi"].item() == pytest.approx(psi(old, new), rel=0.02)


def test_a_few_rows_in_a_new_level_are_no_large_shift():
    random = np.random.default_rng(0)
    old, new = random.choice(1000, 100_000), [*random.choice(1000, 495), *[1000] * 5]
    assert lk.drift({"c": old}, {"c": new}, categorical="c")["psi"].item() < 0.1


def test_levels_of_one_row_each_and_a_column_that_is_all_null():
    old = {"c": [f"a{each}" for each in range(0, 400, 2)]}
    assert not has_shifted(lk.drift(old, {"c": [f"a{each}" for each in range(1, 400, 2)]}, categorical="c")).item()
    assert has_shifted(lk.drift(old, {"c": pl.Series([None] * 200, dtype=pl.String)}, categorical="c")).item()


def test_a_shift_must_be_large_and_beyond_chance_among_all_the_columns():
    table = pl.DataFrame({"psi": [0.3, 0.2, 0.3, 0.3], "p_value": [1e-6, 1e-6, 0.02, None]})
    assert has_shifted(table).to_list() == [True, False, False, False]
    doubtful = pl.DataFrame({"psi": 0.3, "p_value": [0.008, 0.5]})
    assert has_shifted(doubtful[0]).item() and not has_shifted(doubtful).any()


def test_halves_of_complete_journeys_households_have_not_drifted(public):
    baskets = logs.complete_journey().select("customer_id", "basket", pl.col("store").cast(pl.String)).unique()
    first, second = logs.halves(baskets.sort("basket").drop("basket"), np.random.default_rng(0))
    by_customer, by_row = (
        lk.drift(first, second, "store", customer=each).row(0, named=True) for each in ("auto", None)
    )
    assert by_row["p_value"] < 1e-9 and by_customer["p_value"] > 0.01 and by_customer["psi"] < 0.1
    assert lk.drift(first, second.filter(pl.col("store").str.contains("[13579]$")), "store")["psi"].item() > 0.25
