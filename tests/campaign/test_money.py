"""`target` on an amount, or with a `value` column: the list is ranked by expected value, and its tables follow."""

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import liftkit as lk
from benchmarks.coverage import logs
from tests.campaign.test_targeting import leaks
from tests.models.generated import customers, notes
from tests.models.test_two_part import spenders

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

ECONOMICS = {"cost": 1, "value": 0.3, "incrementality": 0.5}


def top_fifth(values, scores):
    return np.asarray(values)[np.argsort(-np.asarray(scores))[: len(scores) // 5]].sum()


def donors(rows=4000):
    table = spenders(rows)[0]
    return table.select(pl.exclude("spend"), gave=pl.col("spend") > 0, gift=pl.col("spend").replace(0, None))


def test_where_small_spenders_respond_most_the_top_fifth_holds_nearly_the_most_that_it_can():
    shop = lk.synthetic_retailer(20_000, orders=1)
    truth, rows = shop.truth.expected_spend, shop.voucher.with_columns(used=pl.col("spend") > 0)
    assert rows.filter("used")["average_spend"].mean() < 0.85 * rows["average_spend"].mean()
    assert rows["spend"].sum() == pytest.approx(truth.sum(), rel=0.05)
    for scores in (lk.target(shop.voucher, "spend").scores, lk.target(rows, "used", value="spend").scores):
        assert top_fifth(truth, scores["score"]) >= 0.97 * top_fifth(truth, truth)
        assert top_fifth(truth, scores["probability"]) < 0.7 * top_fifth(truth, truth)


def test_on_online_retail_out_of_time_it_finds_more_revenue_than_past_spend(public):
    """The lead is narrow, and one period's is mostly luck. So this adds up monthly cut-offs, for three horizons."""
    revenue = {"score": 0, "spend": 0}
    for months in (1, 2, 3):
        cutoffs = [f"2011-{month:02}-01" for month in range(3, 13 - months)]
        windows = {"cutoffs": cutoffs, "lookback": "3mo", "horizon": f"{months}mo"}
        rows = lk.panel(logs.online_retail(), "customer_id", "time", amount="amount", basket="basket", **windows)
        campaign = lk.target(logs.with_amount_outcome(rows, logs.online_retail), "outcome")
        scores = campaign.scores.join(rows.select(id="customer_id", time="cutoff", spend="spend"), on=["id", "time"])
        assert "out of time" in notes(campaign)
        for name in revenue:
            revenue[name] += sum(top_fifth(each["outcome"], each[name]) for each in scores.partition_by("time"))
    assert revenue["score"] > revenue["spend"]


def test_the_tables_of_an_amount_agree_with_its_scores():
    rows = spenders()[0].with_row_index("customer_id")
    campaign = lk.target(rows, "spend", **ECONOMICS, population=40_000)
    scores, metrics = campaign.scores, campaign.metrics.row(0, named=True)
    assert scores.columns == ["id", "fold", "score", "probability", "outcome"]
    assert scores["outcome"].equals(rows["spend"])
    is_held = scores["fold"] == 3
    by_hand = lk.two_part(rows.filter(~is_held), "spend").predict_parts(rows.filter(is_held))
    assert_frame_equal(scores.filter(is_held)["score", "probability"], by_hand["score", "probability"])

    top, total = top_fifth(rows["spend"], scores["score"]), rows["spend"].sum()
    assert campaign.gains["cum_value", "value_capture"].row(1) == pytest.approx((top, top / total))
    assert (metrics["value"], metrics["expected_value"]) == pytest.approx((total, scores["score"].sum()))
    assert metrics["auc"] == pytest.approx(roc_auc_score(rows["spend"] > 0, scores["probability"]), abs=0.005)
    assert campaign.headline.startswith(f"The top 20% by expected 'spend' hold {top / total:.0%} of its total")
    assert campaign.profit["profit"][20] == pytest.approx(10 * top * 0.3 * 0.5 - 8000)


def test_the_list_holds_those_whose_expected_margin_covers_the_cost(tmp_path):
    campaign, (later, truth) = lk.target(spenders(10_000)[0], "spend", **ECONOMICS), spenders(10_000, 1)
    campaign.model.save(tmp_path / "model.json")
    listed = lk.select(later, model=tmp_path / "model.json", salt="a", holdout=0)
    assert_frame_equal(listed, campaign.select(later, salt="a", holdout=0))
    gains, best = 0.15 * truth - 1, campaign.profit.filter("best").row(0, named=True)
    assert gains[listed["id"].to_numpy()].sum() > 0.9 * gains.clip(0).sum()
    assert listed.height / 10_000 == pytest.approx(best["depth"], abs=0.02)


@pytest.mark.parametrize("blank", [None, 0])
def test_a_value_that_only_responders_have_is_estimated(blank):
    rows = donors().with_columns(pl.col("gift").fill_null(pl.lit(blank)))
    campaign = lk.target(rows, "gave", value="gift")
    assert campaign.profit is None and campaign.columns == ["x", "group", "z"]
    assert campaign.scores.columns == ["id", "fold", "score", "probability", "outcome", "value"]
    np.testing.assert_allclose(campaign.predict(rows), lk.two_part(rows.drop("gave"), "gift").predict(rows))
    assert "by expected 'gift'" in campaign.headline
    with pytest.raises(lk.DataError, match="cannot also be a feature"):
        lk.target(rows, "gave", ["x", "gift"], value="gift")


@pytest.mark.parametrize("features", [None, ["x"]])
def test_a_value_that_everyone_has_is_used_as_it_is(features, tmp_path):
    fee = np.random.default_rng(5).lognormal(3, 1, 2000)
    rows = customers().with_columns(fee=fee)
    campaign = lk.target(rows, "y", features, value="fee", cost=5, incrementality=1)
    scores = campaign.scores
    np.testing.assert_allclose(scores["score"], scores["probability"] * fee)
    earned = fee * rows["y"].to_numpy()  # a fee that was not won is no revenue
    assert campaign.gains["cum_value"][-1] == pytest.approx(earned.sum())
    assert campaign.profit["revenue"][20] == pytest.approx(top_fifth(earned, scores["score"]))
    campaign.model.save(tmp_path / "model.json")
    model = lk.load(tmp_path / "model.json")
    np.testing.assert_allclose(
        np.ravel(duckdb.sql(f"SELECT {model.to_sql()} FROM rows").fetchall()), model.predict(rows)
    )
    sums = model.explain(rows, top=9).group_by("row", maintain_order=True).agg(pl.sum("effect"))["effect"]
    assert (model.predict(rows).log() - sums).std() < 1e-8 and model.importance["feature"][0] == "fee"
    assert "fee" not in lk.target(rows, "y", features, value="fee", exclude="fee").columns


def test_a_value_that_everyone_has_but_the_response_raised_is_a_leak():
    rows = customers().with_columns(spend=10 + pl.col("z") + 50 * pl.col("y"))
    campaign = lk.target(rows, "y", value="spend")
    assert leaks(campaign) == ["spend"] and "spend" not in campaign.columns and "prospects need" not in notes(campaign)


def test_another_kind_ranks_by_probability_and_says_so():
    campaign = lk.target(donors(1000), "gave", value="gift", l2=0.01, cost=1, incrementality=1)
    assert campaign.model.kind == "logistic" and "ranks by probability alone" in notes(campaign)


@pytest.mark.parametrize("zeros", [0, 2])
def test_an_amount_that_is_never_or_hardly_ever_zero(zeros):
    rows = spenders()[0]
    rows = pl.concat([rows.filter(pl.col("spend") > 0), rows.filter(spend=0).head(zeros)])
    campaign = lk.target(rows.with_columns(tax=pl.col("spend") / 5), "spend", **ECONOMICS)
    assert leaks(campaign) == ["tax"] and campaign.gains["value_capture"][1] > 0.45 and "top 20%" in repr(campaign)
    assert campaign.profit["revenue"][-1] == pytest.approx(0.15 * rows["spend"].sum())
    assert ("rate" in campaign.gains.columns) == bool(zeros)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([0, 1], "gam"),
        ([0.0, 1.0], "gam"),
        ([0, 10, 25, 50], "two_part"),
        (["0", "$9.50", "$1,200.00"], "two_part"),
        ([0, 1, 2], None),
        ([1, 2, 3, 4, 5], None),
        ([100, 200, 300], None),
        ([0, 1, 99], None),
    ],
)
def test_class_codes_are_not_taken_for_money(values, kind):
    rows = customers(300).with_columns(y=pl.Series(values * 300)[:300])
    if kind is None:
        with pytest.raises(lk.DataError, match=r"classes, and two are needed.*model='two_part'"):
            lk.target(rows, "y")
    assert lk.target(rows, "y", model=None if kind else "two_part").model.kind == (kind or "two_part")


@pytest.mark.parametrize(
    ("change", "outcome", "options", "message"),
    [
        (pl.col("gift") - 5, "gift", {}, "outcome 'gift' is negative"),
        (pl.col("gift") - 5, "gave", {"value": "gift"}, "value 'gift' is negative"),
        (pl.col("gift") / 0, "gave", {"value": "gift"}, "value 'gift' is infinite"),
        (pl.col("gift") * 0, "gave", {"value": "gift"}, "0 or blank for every responder"),
        (pl.when(pl.col("x") > 0).then("gift"), "gave", {"value": "gift"}, "value 'gift' is null"),
        ("gift", "gift", {"value": "z"}, "already an amount, so value is its margin"),
        ("gift", "gift", {"l2": 0.1}, "l2 does not apply to a model of the kind two_part"),
        ("gift", "gift", {"cost": 1, "incrementality": 1}, "both cost"),
    ],
)
def test_bad_input(change, outcome, options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.target(donors(300).with_columns(change), outcome, **options)


def test_noise_is_not_called_better_than_chance():
    rows = spenders(2000)[0].with_columns(pl.col("spend").shuffle(0))
    assert "not clearly better than chance" in lk.target(rows, "spend").headline


def test_the_interval_of_the_top_fifths_share_is_the_bootstraps():
    random = np.random.default_rng(0)
    tier = random.integers(0, 10, 6000)
    spend = (random.random(6000) < expit(tier / 5 - 2)) * random.gamma(2, 10 + 5 * tier)
    rows = pl.DataFrame({"customer_id": range(6000), "tier": tier, "spend": spend})
    campaign = lk.target(rows, "spend")
    scores, draws = campaign.scores["score"].to_numpy(), random.integers(0, 6000, (400, 6000))
    spread = np.std([top_fifth(spend[each], scores[each]) / spend[each].sum() for each in draws])

    def width(own):
        return (own.metrics["top_value_capture_high"] - own.metrics["top_value_capture_low"]).item()

    assert width(campaign) == pytest.approx(3.92 * spread, rel=0.15)
    assert width(lk.target(pl.concat([rows] * 3), "spend")) == pytest.approx(width(campaign), rel=0.15)


def test_weights_and_a_base_rate_give_the_populations_figures():
    rows = spenders(12_000)[0]
    sample = rows.filter((pl.col("spend") > 0) | (pl.int_range(pl.len()) % 4 == 0))
    weighted = sample.with_columns(w=10 - 7.5 * (pl.col("spend") > 0))  # whole weights would count as rows
    for campaign in (
        lk.target(weighted, "spend", weight="w"),
        lk.target(sample, "spend", base_rate=(rows["spend"] > 0).mean()),
    ):
        found = campaign.metrics.row(0, named=True)
        for total in ("value", "expected_value"):
            assert found[total] / found["n"] == pytest.approx(rows["spend"].mean(), rel=0.04)
        assert found["top_value_capture"] == pytest.approx(campaign.gains["value_capture"][1])
