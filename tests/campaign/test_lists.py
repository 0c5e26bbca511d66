"""A list holds whom the campaign's tables promised, and nothing about customers that it should not."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import liftkit as lk
from benchmarks.coverage import logs, real
from benchmarks.coverage.__main__ import average
from tests.campaign.test_targeting import leaks
from tests.models.generated import customers, graded

ECONOMICS = {"cost": 3, "value": 10, "incrementality": 1}


def test_a_leak_is_left_out_of_the_model_the_profit_and_the_list(public):
    path, economics = public / "models/bank-full.csv", {"cost": 1, "value": 5, "incrementality": 1}
    campaign, honest = lk.target(path, "y", **economics), lk.target(path, "y", exclude="duration", **economics)
    assert leaks(campaign) == ["duration"] and "It is left out" in campaign.notes[0]
    assert campaign.headline == honest.headline and campaign.model.terms.equals(honest.model.terms)
    assert_frame_equal(campaign.profit, honest.profit)


def test_a_leak_that_is_named_stays_and_every_list_says_so(tmp_path):
    data = customers().with_columns(refund=pl.col("y") * pl.col("z")).with_row_index("customer_id")
    campaign = lk.target(data, "y", ["x", "refund"], **ECONOMICS)
    assert campaign.model.columns == ["x", "refund"] and "'refund' looks like a leak" in campaign.headline
    campaign.model.save(tmp_path / "model.json")
    for select in (campaign.select, partial(lk.select, model=tmp_path / "model.json")):
        with pytest.warns(lk.LiftkitWarning, match="'refund' looks like a leak"):
            select(data, n=10, salt="a")
    with pytest.raises(lk.DataError, match=r"No other feature is left.*name it in features="):
        lk.target(data["y", "refund"], "y")


def test_a_feature_that_is_merely_strong_is_no_leak():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.normal(size=(20_000, 6)))
    campaign = lk.target(rows.with_columns(y=random.random(20_000) < expit(3 * rows["column_0"].to_numpy() - 1.5)), "y")
    assert leaks(campaign) == [] and campaign.metrics["auc"].item() > 0.9


def test_a_panels_own_features_are_never_leaks():
    panel = lk.panel(
        lk.synthetic_retailer(1500, orders=8000).order_lines.filter(pl.col("quantity") > 0),
        "customer_id", "date", cutoffs="2025-07-01", lookback="6mo", horizon="1mo",
    )  # fmt: skip
    panel = panel.with_columns(outcome=pl.col("frequency") > 3, joined=pl.col("frequency") * 2)
    campaign = lk.target(panel, "outcome")
    assert leaks(campaign) == ["joined"] and "frequency" in campaign.model.columns


@pytest.mark.parametrize("id", ["customer_id", None, "absent"])
@pytest.mark.parametrize(
    ("name", "form"), [("email", "user{}@example.com"), ("contact", "u{}@example.com"), ("Full Name", "Person {}")]
)
def test_nothing_personal_reaches_a_saved_model(tmp_path, id, name, form):
    data = customers(600).with_columns(customer_id=pl.int_range(600) // 2)
    data = data.with_columns(pl.format(form, "customer_id").alias(name))
    campaign = lk.target(data.drop("customer_id"), "y") if id == "absent" else lk.target(data, "y", id=id)
    campaign.model.save(tmp_path / "model.json")
    saved = (tmp_path / "model.json").read_text(encoding="utf-8") + " ".join(campaign.notes)
    assert not any(each in saved for each in data[name]) and f"{name!r} is left out" in " ".join(campaign.notes)
    if "@" in form:  # an address is as good as an id
        assert campaign.scores.group_by(data[name]).agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_a_second_id_is_no_feature_and_no_note_quotes_one():
    data = customers(600).with_columns(
        customer_id=pl.int_range(600) // 2, note=pl.format("call {} back", pl.int_range(600))
    )
    campaign = lk.target(data.with_columns(card=pl.format("K{}x", "customer_id")), "y")
    assert campaign.model.columns == ["x", "group", "z"] and "call 0 back" not in " ".join(campaign.notes)
    assert "customer_id" not in lk.logistic(data.with_columns(pl.format("c{}", "customer_id")), "y").columns


def test_a_panels_list_goes_as_deep_as_its_headline_says(public):
    log, windows = (
        logs.complete_journey(),
        {"lookback": "3mo", "horizon": "3mo", "amount": "amount", "basket": "basket"},
    )
    build = partial(lk.panel, log, "customer_id", "time", event="category = 'CAT FOOD'", **windows)
    campaign = lk.target(build(cutoffs=["2017-04-02", "2017-07-02"]), "outcome", cost=1, value=6, incrementality=1)
    best, later = campaign.profit.filter("best").row(0, named=True), build(cutoffs="2017-10-01")
    listed = campaign.select(later, salt="a", holdout=0, keep="outcome")
    assert best["depth"] > 0.1 and listed.height / later.height == pytest.approx(best["depth"], abs=0.03)
    assert best["expected_profit_low"] < 6 * listed["outcome"].sum() - listed.height < best["expected_profit_high"]


def test_the_cut_is_on_the_final_models_scale_and_a_list_far_from_it_says_why():
    random = np.random.default_rng(0)
    month, x = np.arange(9000) // 3000, random.normal(size=9000)
    data = pl.DataFrame(
        {"customer_id": range(9000), "month": month, "x": x, "y": random.random(9000) < expit(x + month - 2.5)}
    )
    campaign = lk.target(data, "y", time="month", **ECONOMICS)
    depth = campaign.profit.filter("best")["depth"].item()
    assert campaign.select(data, salt="a").height == pytest.approx(depth * 9000, abs=1)
    for shift, word in ((-1, "lower"), (1.5, "higher")):
        with pytest.warns(lk.LiftkitWarning, match=f"against the {depth:.1%} advised, because they score {word}"):
            campaign.select(data.with_columns(pl.col("x") + shift), salt="a")


def test_a_model_that_learns_its_own_rows_still_lists_the_advised_share_of_new_ones(public):
    """Coupons has the deepest tables of the public sets, so its own rows' scores are the most flattered."""
    rows = pl.read_csv(public / "models/coupons.csv", separator=";", infer_schema_length=None)
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    campaign = lk.target(rows[:6000], "Y", **ECONOMICS)
    scores = campaign.predict(rows[6000:])
    for depth, least in campaign.profit[[5, 10, 20, 50, 80]].select("depth", "score_min").rows():
        assert (scores >= least).mean() == pytest.approx(depth, abs=0.02)


def test_a_saved_model_lists_whom_its_campaign_does(tmp_path):
    data = customers(4000).with_row_index("customer_id")
    for economics in (ECONOMICS, ECONOMICS | {"budget": 600}):
        campaign = lk.target(data, "y", **economics)
        campaign.model.save(tmp_path / "model.json")
        listed = lk.select(data, model=tmp_path / "model.json", salt="a")
        assert_frame_equal(listed, campaign.select(data, salt="a"))
        assert 200 <= listed.height < 3000
    with pytest.raises(lk.DataError, match="Say how many"):
        lk.select(data, model=lk.logistic(data, "y"), salt="a")


def test_a_budget_is_spread_over_the_population_not_the_sample():
    sample = lk.target(customers(4000), "y", **ECONOMICS, budget=3000)
    whole = lk.target(customers(4000), "y", **ECONOMICS, budget=3000, population=100_000)
    assert whole.profit.filter("best")["depth", "n"].row(0) == (0.01, 1000) and whole.profit["n"][-1] == 100_000
    assert "population=" in " ".join(sample.notes) and "population=" not in " ".join(whole.notes)


def test_without_an_id_the_holdout_follows_the_customer():
    rows = pl.DataFrame({"score": np.arange(500.0), "Customer ID": np.arange(500) * 7})
    listed = lk.select(rows, salt="a")
    assert_frame_equal(listed, lk.select(rows.reverse(), "Customer ID", salt="a"))


def test_the_class_that_is_named_is_the_one_targeted(tmp_path):
    names = {"low": "not likely", "mid": "likely", "high": "very likely", "top": "very likely"}
    data = graded().with_columns(pl.col("y").replace(names)).with_row_index("customer_id")
    campaign = lk.target(data, "y", model="ordinal", order=list(names.values())[:3], positive="very likely")
    assert (
        campaign.metrics["events"].item() == (data["y"] == "very likely").sum() and "'very likely'" in campaign.headline
    )
    campaign.model.save(tmp_path / "model.json")
    best = lk.select(data, model=tmp_path / "model.json", n=1, salt="a")["score"].item()
    assert best == campaign.model.predict(data)["very likely"].max()


def test_the_auc_compares_only_rows_that_one_model_scored():
    campaign = lk.target(customers(1000), "y")
    folds = campaign.scores.partition_by("fold")
    aucs, events = zip(
        *((roc_auc_score(each["outcome"], each["score"]), each["outcome"].sum()) for each in folds), strict=True
    )
    assert campaign.metrics["auc"].item() == pytest.approx(np.average(aucs, weights=events))


@pytest.mark.parametrize(("model", "runs", "fewest_misses"), [("logistic", 300, 0.02), (None, 100, -1)])
def test_with_rare_events_and_no_signal_the_auc_is_a_half(model, runs, fewest_misses):
    """`gam` shrinks noise away, so its interval errs on the wide side. The coverage benchmark measures by how much."""

    def run(random):
        rows = pl.DataFrame(random.normal(size=(3000, 5))).with_columns(y=random.random(3000) < 0.02)
        campaign = lk.target(rows, "y", model=model)
        is_clear = campaign.metrics["auc_low"].item() > 0.5
        assert is_clear != ("not clearly better than chance" in campaign.headline)
        return sum(real.misses(campaign.metrics, "auc", 0.5)), campaign.metrics["auc"].item()

    missed, auc = average(run, runs)
    assert fewest_misses < missed < 0.08 and auc == pytest.approx(0.5, abs=0.008)


def test_copies_of_a_customers_rows_do_not_narrow_a_campaigns_intervals():
    data = customers(2000).with_row_index("customer_id")

    def widths(campaign):
        tables = (campaign.metrics, "auc"), (campaign.gains, "lift"), (campaign.profit[50], "profit")
        return [(table[f"{name}_high"] - table[f"{name}_low"])[0] for table, name in tables]

    once, copied = (lk.target(each, "y", **ECONOMICS, population=1000) for each in (data, pl.concat([data] * 4)))
    assert widths(copied) == pytest.approx(widths(once), rel=0.1)
    np.testing.assert_allclose(copied.predict(data), once.predict(data), rtol=1e-3)
    assert copied.model.summary.n == pytest.approx(8000) and "counts 4.0 rows as one" in " ".join(copied.notes)


@pytest.mark.parametrize(
    ("name", "is_leak"), [("past_cat_spend", False), ("OrdersLastYear", False), ("last_call_length", True)]
)
def test_a_dominant_feature_whose_name_says_that_it_is_history_stays(name, is_leak):
    random = np.random.default_rng(0)
    x = random.normal(size=(6, 5000))
    rows = pl.DataFrame(x.T, [name, *"abcde"]).with_columns(y=random.random(5000) < expit(1.5 * x[0] + 0.6 * x[1] - 1))
    assert leaks(lk.target(rows, "y")) == [name] * is_leak


def test_a_small_segment_that_always_leaves_is_no_leak(public):
    assert leaks(lk.target(public / "models/bank_churn.csv", "Exited", categorical="NumOfProducts")) == []


@pytest.mark.parametrize("id", ["customer_id", None])
def test_what_is_personal_is_left_out_even_where_most_of_it_is_blank(id):
    who = pl.col("customer_id")
    data = customers(600).with_columns(customer_id=pl.int_range(600) // 2)
    data = data.with_columns(
        ship_to=pl.when(who % 5 > 0).then(pl.format("{} High Street", who)),
        reach=pl.when(who % 5 < 2).then(pl.format("Ann <p{}@example.com>", who)).otherwise(pl.lit("none")),
    )
    assert lk.target(data if id else data.drop("customer_id"), "y").model.columns == ["x", "group", "z"]


def test_with_few_accounts_a_product_is_a_feature_and_a_sales_rep_no_customer():
    data = customers(3000).with_columns(product=pl.format("p{}x", pl.int_range(3000) % 41))
    assert "product" in lk.target(data.with_columns(account_id=pl.int_range(3000) % 30), "y").model.columns
    campaign = lk.target(data.with_columns(rep=pl.format("rep{}@example.com", pl.int_range(3000) % 3)), "y")
    assert campaign.id is None and "Results are out of sample: 5 folds." in campaign.notes


def test_a_campaign_is_sized_by_its_customers_and_guests_are_each_their_own():
    data = customers(1000).with_columns(customer_id=pl.format("c{}", pl.int_range(1000)))
    assert lk.target(pl.concat([data] * 3), "y", **ECONOMICS).profit["n"][-1] == pytest.approx(1000)
    guests = data.with_columns(customer_id=pl.when(pl.col("z") > 0.5).then(pl.lit("guest")).otherwise("customer_id"))
    assert lk.target(guests, "y").scores["fold"].value_counts()["count"].max() == 200


@pytest.mark.filterwarnings("ignore:The list is empty")
def test_nobody_is_listed_on_a_depth_that_is_expected_to_lose():
    def expected(random):
        data = pl.DataFrame({"customer_id": range(2000), "x": random.random(2000), "y": random.random(2000) < 0.28})
        campaign = lk.target(data, "y", **ECONOMICS)
        profit = campaign.profit.filter("best")["expected_profit"].item()
        assert profit >= 0 and campaign.select(data, salt="a").is_empty() == (profit == 0)
        return profit == 0

    assert average(expected, 20) > 0.5


def test_a_models_budget_and_cost_do_not_override_a_caller_in_silence():
    data = customers(4000).with_row_index("customer_id")
    model = lk.target(data, "y", **ECONOMICS, budget=600).model
    with pytest.warns(lk.LiftkitWarning, match="budget pays for only 200 contacts"):
        lk.select(data, model=model, fraction=1, salt="a")
    with pytest.warns(lk.LiftkitWarning, match="at the model's cost of 3"):
        lk.select(data, model=model, cost=4, salt="a")


def test_a_budget_limits_a_lists_length_but_not_who_may_be_on_it():
    data = customers(4000).with_row_index("customer_id")
    free, limited = (
        lk.target(data, "y", **ECONOMICS, budget=each).select(data[:400], salt="a") for each in (None, 600)
    )
    assert_frame_equal(limited, free)


def test_with_a_base_rate_the_cut_is_the_populations():
    population = customers(20_000).with_row_index("customer_id")
    sample = population.filter(pl.col("y") | (pl.col("customer_id") % 4 == 0))
    campaign = lk.target(sample, "y", **ECONOMICS, base_rate=population["y"].mean())
    depth = campaign.profit.filter("best")["depth"].item()
    assert campaign.select(population, salt="a").height / 20_000 == pytest.approx(depth, abs=0.02)


def test_kept_columns_stay_with_their_customers_past_exclusions():
    rows = pl.DataFrame({"ID": range(100, 200), "score": np.arange(100.0), "card": range(100)})
    listed = lk.select(rows, n=10, salt="a", exclude=[100, 150, 199], keep="card")
    assert listed["id"].to_list() == list(range(198, 188, -1)) == (listed["card"] + 100).to_list()
