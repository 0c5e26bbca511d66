import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import liftkit as lk
from tests.campaign.test_uplift import trial


@pytest.fixture(scope="module")
def shop():
    return lk.synthetic_retailer(200_000, orders=1, seed=2)


def true_chances(shop):
    def values(term):
        name, _, level = term.partition("=")
        return (
            1 if name == "intercept" else (shop.customers[name] == level if level else shop.customers[name]).to_numpy()
        )

    return expit(sum(values(term) * each for term, each in shop.truth.coefficients.items()))


def earned(scores, margins, depth):
    """By contacting to this depth, and at the best depth for this ranking."""
    running = np.append(0, np.cumsum(margins[np.argsort(-scores.to_numpy())]))
    return running[round(depth * len(margins))], running.max()


def test_each_depth_by_hand():
    data = trial(1000).sort("before", descending=True)
    table = lk.profit(data, "bought", "before", cost=5, value="spend", incrementality=0.5, bins=4, budget=1502)
    assert table["n"].to_list() == [0, 250, 300, 500, 750, 1000]
    np.testing.assert_allclose(table["profit"], [data["spend"][: int(n)].sum() / 2 - 5 * n for n in table["n"]])
    assert table["within_budget"].to_list() == [True] * 3 + [False] * 3
    assert table.filter("best")["profit"].item() == table["profit"][:3].max()
    assert table["roi"][0] is None and table["roi"][1] == pytest.approx(table["profit"][1] / 1250)


def test_with_a_control_arm_revenue_is_what_contact_adds():
    data = trial(20_000)
    for outcome, value, money, worth in (
        ("bought", 40, "bought", 40),
        ("bought", "spend", "spend", 1),
        ("spend", 0.9, "spend", 0.9),
    ):
        last = lk.profit(data, outcome, "before", cost=1, value=value, arm="arm", control="none", population=1e6).row(
            -1, named=True
        )
        expected = lk.uplift(data, money, "arm", control="none")["uplift", "uplift_low"].to_numpy()[0]
        assert (last["profit"], last["profit_low"]) == pytest.approx(1e6 * (expected * worth - 1))


def test_a_campaign_that_loses_money_says_so():
    data = trial(50_000, effect=0)
    with pytest.warns(lk.LiftkitWarning, match="contact nobody"):
        table = lk.profit(data, "bought", "before", cost=2, value=20, arm="arm", control="none", bins=10)
    assert table.filter("best")["depth"].item() == 0
    with pytest.raises(lk.DataError, match="a score alone cannot give a profit"):
        lk.profit(data, "bought", "before", cost=2, value=20)


def test_base_rate_undoes_oversampling():
    data = trial(4000)
    doubled = data.with_columns(w=1 + pl.col("bought"))
    options = {"cost": 1, "value": 20, "incrementality": 1, "population": 4000}
    restored = lk.profit(doubled, "bought", "before", weight="w", base_rate=data["bought"].mean(), **options)
    assert_frame_equal(restored["profit", "best"], lk.profit(data, "bought", "before", **options)["profit", "best"])


def test_the_interval_holds_the_true_profit():
    tables = [
        lk.profit(trial(1000, seed, 0), "bought", "before", cost=1, value=20, incrementality=1, bins=2)
        for seed in range(400)
    ]
    assert (
        0.92
        < np.mean([each["profit_low"][1] < 500 * (0.3 * 20 - 1) < each["profit_high"][1] for each in tables])
        < 0.98
    )


def test_the_chosen_depth_earns_nearly_the_best_possible(shop):
    campaign = lk.target(shop.customers, "responded", cost=1, value=20, incrementality=0.4)
    chosen, best = earned(
        campaign.scores["score"], 8 * true_chances(shop) - 1, campaign.profit.filter("best")["depth"].item()
    )
    assert chosen >= 0.95 * best > 0


def test_targeting_by_uplift_beats_targeting_by_propensity(shop):
    data = shop.campaign.drop("channel", "spend").join(
        shop.customers.drop("responded"), on="customer_id", maintain_order="left"
    )
    margins = 20 * data["channel"].replace_strict(shop.truth.uplift).to_numpy() - 0.7
    moved = lk.uplift_model(data, "bought", "arm", control="holdout", cost=0.7, value=20)
    chosen, best = earned(moved.scores["score"], margins, moved.profit.filter("best")["depth"].item())
    likely = lk.target(data, "bought", exclude="arm")
    assert chosen >= 0.95 * best and chosen > earned(likely.scores["score"], margins, 0)[1]
