"""Trials as they really are: skewed spend, repeated customers, tiers, sampling weights and blanks."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from polars.testing import assert_frame_equal
from scipy import stats

import liftkit as lk
from benchmarks.coverage import logs, real
from benchmarks.coverage.__main__ import average
from benchmarks.coverage.real import ARMS, KNOWN
from tests.campaign.test_uplift import trial

pytestmark = pytest.mark.filterwarnings("ignore:.*(count as 0|Each counts once|contact nobody|list is empty)")


def within_limits(misses, runs):
    """2.5% each way, give or take three standard errors."""
    return (np.abs(misses - 0.025) < 3 * np.sqrt(0.025 / runs)).all()


def test_with_nobody_mailed_spend_is_raised_and_lowered_equally_seldom(public):
    spend = partial(logs.next_spend, logs.online_retail)
    assert within_limits(average(partial(real.no_effect, spend), 600), 600)


def test_the_quick_retailer_has_spend_skewed_enough_to_fool_welch():
    rows = lk.synthetic_retailer(2000, seed=1).campaign.select("customer_id", "spend")

    def raised(random):
        rows_in = logs.fake_arms(rows, random)
        welch = stats.ttest_ind(*(rows_in.filter(arm=arm)["spend"] for arm in ("contact", "holdout")), equal_var=False)
        return welch.confidence_interval().low > 0, lk.uplift(rows_in, "spend", **ARMS)["uplift_low"][0] > 0

    by_welch, by_us = average(raised, 400)
    assert by_welch > 0.1 and by_us < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_the_p_value_is_that_of_drawing_the_arms_again(seed):
    random = np.random.default_rng(seed)
    is_treated = np.arange(600) >= 60
    spend = (random.random(600) < 0.4) * random.lognormal(3, 1.5, 600) * (1 + is_treated)

    def t(treated, control, axis):
        return stats.ttest_ind(treated, control, equal_var=False, axis=axis).statistic

    exact = stats.permutation_test((spend[is_treated], spend[~is_treated]), t, n_resamples=9999, rng=0).pvalue
    row = lk.uplift({"arm": is_treated, "spend": spend}, "spend", "arm", control=False).row(0, named=True)
    assert stats.norm.isf(row["p_value"] / 2) == pytest.approx(stats.norm.isf(exact / 2), abs=0.15)
    for level in (0.8, 0.9, 0.95, 0.99):
        own = lk.uplift({"arm": is_treated, "spend": spend}, "spend", "arm", control=False, level=level)
        assert (own["uplift_low"][0] > 0) == (own["relative_uplift_low"][0] > 0) == (row["p_value"] < 1 - level)


def test_both_of_hillstroms_emails_are_still_found(public):
    for outcome in ("visit", "conversion", "spend"):
        assert (lk.uplift(logs.hillstrom(), outcome, "segment", control="No E-Mail")["p_adjusted"] < 0.01).all()
    for email in ("Mens E-Mail", "Womens E-Mail"):
        arms = {"control": "No E-Mail", "treatment": email, "cost": 0.1, "value": 116}
        moved = lk.uplift_model(logs.hillstrom(), "conversion", "segment", KNOWN, **arms)
        assert moved.profit.filter("best")["expected_profit"].item() > 2000


def test_the_retailers_planted_uplift_is_found():
    shop = lk.synthetic_retailer(30_000, orders=1)
    table = lk.uplift(shop.campaign, "bought", **ARMS, by="channel")
    assert (table["p_adjusted"] < 0.05).to_list() == [shop.truth.uplift[each] > 0 for each in table["channel"]]
    assert lk.uplift(shop.campaign, "spend", **ARMS)["uplift_low"].item() > 0


def orders(seed=0):
    """A row an order, for 2,000 customers."""
    customers = trial(2000, seed).with_row_index("customer_id").drop("spend", "w")
    random = np.random.default_rng(seed)
    rows = customers[random.permutation(np.repeat(np.arange(2000), random.geometric(0.2, 2000)))]
    return rows.with_columns(spend=random.gamma(2, 20, rows.height), returned=random.random(rows.height) < 0.1)


@pytest.mark.parametrize(("outcome", "total"), [("spend", pl.sum), ("returned", pl.any)])
def test_a_row_an_order_is_counted_by_customer(outcome, total):
    rows, options = orders(), {"control": "none", "pre": "before", "cost": 1, "value": 2}
    by_hand = rows.group_by("customer_id", "arm", "before").agg(total(outcome))
    with pytest.warns(lk.LiftkitWarning, match=f"By 'customer_id', the {rows.height:,} rows are 2,000 customers"):
        table = lk.uplift(rows, outcome, "arm", **options)
    assert_frame_equal(table, lk.uplift(by_hand, outcome, "arm", **options))
    assert table.select(pl.col("n") + pl.col("n_control")).item() == 2000
    assert lk.uplift(rows, outcome, "arm", control="none", customer=None)["n"].item() > 5000
    assert_frame_equal(lk.uplift(rows.rename({"customer_id": "who"}), outcome, "arm", customer="who", **options), table)


def test_rows_with_no_customer_are_a_customer_each():
    rows = {"customer_id": ["a", "a", None, None, "Guest", "Guest", "b"], "arm": [1] * 6 + [0], "spend": [2.5] * 7}
    assert lk.uplift(rows, "spend", "arm", control=0)["n"].item() == 5


def test_a_customer_in_two_arms_is_an_error_unless_the_campaigns_are_named():
    both = pl.concat(trial(1000, seed).with_row_index("customer_id").with_columns(campaign=seed) for seed in (1, 2))
    with pytest.raises(lk.DataError, match=r"customers in more than one arm, such as \d.*by= or strata="):
        lk.uplift(both, "spend", "arm", control="none")
    for options in ({"by": "campaign"}, {"strata": "campaign"}):
        call = partial(lk.uplift, both, "spend", "arm", control="none", **options)
        assert_frame_equal(call(), call(customer=None))
    with pytest.raises(lk.DataError, match="'spend' must be the same in all of a customer's rows"):
        lk.uplift(orders(), "returned", "arm", control="none", pre="spend")


def test_what_cuts_across_customers_is_no_stratum():
    rows = orders().with_columns(channel=pl.int_range(pl.len()) % 3)
    with pytest.raises(lk.DataError, match="in more than one stratum"):
        lk.uplift(rows, "spend", "arm", control="none", strata="channel")
    with pytest.warns(lk.LiftkitWarning, match="customers fall in several groups of 'channel'"):
        lk.uplift(rows, "spend", "arm", control="none", by="channel")


def test_by_depth_too_a_row_an_order_is_counted_by_customer():
    rows, options = orders(), {"outcome": "spend", "arm": "arm", "control": "none", "score": "before", "bins": 4}
    by_hand = rows.group_by("customer_id", "arm", "before").agg(pl.sum("spend"))
    for call in (lk.uplift_gains, partial(lk.profit, cost=1, value=0.3)):
        with pytest.warns(lk.LiftkitWarning, match=f"so {rows.height:,} rows are 2,000"):
            assert_frame_equal(call(rows, **options), call(by_hand, **options))


def tiered(random, rows=4000):
    is_gold = np.arange(rows) % 2 == 0
    bought = random.random(rows) < np.where(is_gold, 0.3, 0.1)
    table = pl.DataFrame(
        {"tier": np.where(is_gold, "gold", "plain"), "bought": bought, "age": random.random(rows) + is_gold}
    )
    return logs.fake_arms(
        table.with_columns(spend=bought * random.lognormal(3, 1, rows)), random, np.where(is_gold, 0.05, 0.2)
    )


@pytest.mark.parametrize("outcome", ["bought", "spend"])
def test_strata_add_up_their_own_comparisons(outcome):
    rows = tiered(np.random.default_rng(0))
    each, together = (lk.uplift(rows, outcome, **ARMS, **{role: "tier"}) for role in ("by", "strata"))
    assert together["incremental", "n", "n_control"].row(0) == pytest.approx(
        each["incremental", "n", "n_control"].sum().row(0)
    )
    assert together["mean"].item() == pytest.approx(rows.filter(arm="contact")[outcome].mean())
    runs = average(
        lambda random: real.misses(lk.uplift(tiered(random), outcome, **ARMS, strata="tier"), "uplift", 0), 400
    )
    assert within_limits(runs, 400)


def test_arms_are_balanced_within_their_strata():
    rows = tiered(np.random.default_rng(0))
    assert lk.uplift(rows, "bought", **ARMS, strata="tier", pre="age")["balance_p_value"].item() > 0.05
    with pytest.warns(lk.LiftkitWarning, match="name the tier in strata="):
        lk.uplift(rows, "bought", **ARMS, pre="age")


def test_a_stratum_with_no_control_is_left_out_and_said():
    rows = tiered(np.random.default_rng(0))
    more = pl.concat([rows, rows.filter(arm="contact").with_columns(tier=pl.lit("staff"))])
    with pytest.warns(lk.LiftkitWarning, match="3,514 customers left out, where 'tier' has no other arm"):
        assert_frame_equal(*(lk.uplift(each, "spend", **ARMS, strata="tier") for each in (more, rows)))


def surveyed(random, rows=3000):
    return trial(rows, int(random.integers(2**32)), 0).with_columns(w=37.5 * random.lognormal(0, 1, rows))


@pytest.mark.parametrize("outcome", ["bought", "spend"])
def test_sampling_weights_give_honest_intervals_at_any_scale(outcome):
    call = partial(lk.uplift, outcome=outcome, arm="arm", control="none", weight="w")
    assert within_limits(average(lambda random: real.misses(call(surveyed(random)), "uplift", 0), 400), 400)
    rows = surveyed(np.random.default_rng(1))
    for own in (call, partial(call, pre="before"), partial(lk.uplift_gains, **call.keywords, score="before")):
        given, scaled = (
            own(each).select("uplift_low", "uplift_high") for each in (rows, rows.with_columns(pl.col("w") / 1e5))
        )
        assert_frame_equal(given, scaled)
    peer = smf.wls("y ~ arm", rows.with_columns(y=pl.col(outcome) * 1.0).to_pandas(), weights=rows["w"].to_numpy())
    table = call(rows)
    assert (table["uplift_high"] - table["uplift_low"]).item() == pytest.approx(
        3.92 * peer.fit(cov_type="HC1").bse.iloc[1], rel=0.1
    )


def test_an_arm_that_is_all_blank_is_a_failed_join():
    rows = trial(2000).with_columns(pl.when(pl.col("arm") == "mail").then("spend"))
    for call in (lk.uplift, partial(lk.uplift, missing="drop"), partial(lk.uplift_gains, score="before")):
        with pytest.raises(lk.DataError, match=r"null in all [\d,]+ rows of the arm 'none', as after a join"):
            call(rows, "spend", "arm", control="none")
    rows = trial(2000).with_columns(pl.when((pl.col("arm") == "mail") | (pl.col("w") > 0)).then("spend"))
    with pytest.raises(lk.DataError, match="of the arm 'none' within 1 group"):
        lk.uplift(rows, "spend", "arm", control="none", by="w")


@pytest.mark.parametrize(("outcome", "options"), [("spend", {}), ("bought", {}), ("word", {"positive": "won"})])
def test_blanks_that_mean_not_recorded_can_be_dropped(outcome, options):
    rows = trial(2000).with_columns(word=pl.when("bought").then(pl.lit("won")).otherwise(pl.lit("lost")))
    call = partial(lk.uplift, outcome=outcome, arm="arm", control="none", **options)
    with pytest.warns(lk.LiftkitWarning, match="which are left out"):
        table = call(rows.with_columns(pl.when(pl.col("w") > 0).then(outcome)), missing="drop")
    assert_frame_equal(table, call(rows.filter(pl.col("w") > 0)))


def test_where_contact_does_nothing_the_list_is_empty(public):
    def lists(random):
        rows = logs.fake_arms(logs.unmailed(), random, 0.5)
        moved = lk.uplift_model(rows, "conversion", features=KNOWN, **ARMS, cost=0.01, value=116)
        is_advised = moved.profit["best"].arg_max() > 0
        assert is_advised or "contact nobody" in moved.headline
        assert is_advised != moved.select(rows, salt="a").is_empty()
        return is_advised

    assert average(lists, 20) <= 0.05


def test_profit_in_a_trial_with_no_effect_seldom_advises_contact():
    def advises(random):
        rows = trial(3000, int(random.integers(2**32)), 0)
        return lk.profit(rows, "bought", "before", cost=0, value=20, arm="arm", control="none")["best"].arg_max() > 0

    assert average(advises, 300) <= 0.05


@pytest.mark.parametrize(
    ("size", "options"),
    [(2000, {"incrementality": 1, "cost": 5.6}), (20_000, {"arm": "arm", "control": "none", "cost": 2})],
)
def test_the_expected_profit_is_what_the_depth_then_earns(size, options):
    """Down the ranking, the response falls evenly from 40% to none. In the trial, contact causes half of it."""

    def errors(random):
        rows = trial(size, int(random.integers(2**32)), 0)
        if "arm" in options:
            rows = rows.with_columns(pl.col("bought") & ((pl.col("arm") == "mail") | (random.random(size) < 0.5)))
        best = lk.profit(rows, "bought", "before", value=20, **options).filter("best").row(0, named=True)
        truth = best["n"] * ((4 if "arm" in options else 8) * (1 - best["depth"] / 2) - options["cost"])
        return best["profit"] - truth, best["expected_profit"] - truth

    as_shown, expected = average(errors, 300)
    assert as_shown > 60 and abs(expected) < as_shown / 3


def test_tiers_with_their_own_holdouts_promise_no_profit():
    rows, money = tiered(np.random.default_rng(0), 20_000), {"cost": 0.1, "value": 20}
    assert lk.uplift(rows, "bought", **ARMS)["uplift_low"].item() > 0.05  # pooled, with the tiers unknown
    moved = lk.uplift_model(rows, "bought", features="tier", **ARMS, **money)
    assert "contact nobody" in moved.headline and "For everyone, it makes no clear difference" in moved.headline
    by_tier = lk.uplift(rows, "bought", **ARMS, strata="tier")["incremental"].item()
    assert lk.uplift_gains(rows, "bought", score="age", **ARMS, strata="tier")["cum_incremental"][-1] == pytest.approx(
        by_tier
    )
    assert lk.profit(rows, "bought", "age", **ARMS, **money, strata="tier")["best"].arg_max() == 0
    with pytest.warns(lk.LiftkitWarning, match="share varies with the score"):
        assert lk.profit(rows, "bought", "age", **ARMS, **money)["best"].arg_max() == 0


@pytest.mark.filterwarnings("ignore:The test of heterogeneity")
@pytest.mark.parametrize("stores", [30, 300])
def test_many_small_stores_do_not_seem_to_differ(stores):
    def differ(random):
        rows = pl.DataFrame({"store": np.arange(30_000) % stores, "bought": random.random(30_000) < 0.3})
        p_value = lk.uplift(logs.fake_arms(rows, random), "bought", **ARMS, by="store")["heterogeneity_p_value"][0]
        return p_value is not None and p_value < 0.05

    assert average(differ, 100) <= 0.1


def test_a_join_that_missed_most_of_one_arm_is_an_error():
    rows = trial(4000).with_columns(pl.when((pl.col("arm") == "mail") | (pl.col("w") == 0)).then("spend"))
    for call in (lk.uplift, partial(lk.uplift_gains, score="before")):
        with pytest.raises(lk.DataError, match=r"null in 7\d% of the arm 'none' but 0% of 'mail'"):
            call(rows, "spend", "arm", control="none")


def test_equal_amounts_are_no_effect():
    row = lk.uplift({"arm": np.arange(1000) < 900, "spend": [19.99] * 1000}, "spend", "arm", control=False).row(
        0, named=True
    )
    assert row["uplift"] == 0 and row["p_value"] in (1, None)
