"""`target` and `uplift_model`."""

from datetime import date
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import liftkit as lk
from tests.campaign.test_uplift import trial
from tests.models.generated import GRADES, customers, graded, notes

pytestmark = pytest.mark.filterwarnings("ignore:Returns")


def leaks(campaign):
    return [note.columns[0] for note in campaign.notes if getattr(note, "code", None) in ("leak", "leak_left_out")]


def assert_widened(table, pooled):
    """The same table, with intervals that are at least as wide, and at most doubled in variance."""
    ends = pl.selectors.ends_with("_low", "_high")
    assert_frame_equal(table.drop(ends), pooled.drop(ends))
    for name in table.select(ends).columns:
        own, plain = ((each[name] - each[name.rpartition("_")[0]]).abs() for each in (table, pooled))
        assert own.is_between(plain - 1e-12, plain * 2**0.5 + 1e-12).all()


def test_bank_full_with_and_without_its_leak(public):
    path = public / "models/bank-full.csv"
    honest = lk.target(path, "y", exclude="duration")
    assert honest.metrics["auc"].item() >= 0.76 and honest.gains["lift"][0] >= 4.0
    assert leaks(honest) == [] and leaks(lk.target(path, "y")) == ["duration"]


@pytest.mark.parametrize(
    ("name", "outcome"), [("marketing_campaign.csv", "Response"), ("Telco-Customer-Churn.csv", "Churn")]
)
def test_real_files_need_no_other_option(public, name, outcome):
    campaign = lk.target(public / "models" / name, outcome)
    assert campaign.metrics["auc"].item() > 0.83 and leaks(campaign) == []


def test_two_hundred_noise_features_score_near_chance():
    random = np.random.default_rng(0)
    campaign = lk.target(pl.DataFrame(random.normal(size=(3000, 200))).with_columns(y=random.random(3000) < 0.3), "y")
    assert campaign.metrics["auc"].item() == pytest.approx(0.5, abs=0.04)
    assert campaign.gains["lift"][0] == pytest.approx(1, abs=0.2) and leaks(campaign) == []


def test_each_score_is_from_a_model_of_the_other_folds_in_any_row_order():
    data = customers(1003).with_columns(who=pl.format("c{}", pl.int_range(1003)), w=pl.int_range(1003) % 3 + 1)
    campaign = lk.target(data, "y", ["spline(x)", "group"], id="who", folds=4, weight="w", base_rate=0.02)
    scores = campaign.scores
    assert scores.columns == ["id", "fold", "score", "outcome", "weight"] and scores["id"].equals(data["who"])
    assert np.ptp(scores.group_by("fold").agg(pl.col("outcome").sum())["outcome"].to_numpy()) <= 1
    fit = partial(lk.logistic, outcome="y", features=["spline(x)", "group"], weight="w", base_rate=0.02)
    is_held = scores["fold"] == 2
    np.testing.assert_allclose(
        scores.filter(is_held)["score"], fit(data.filter(~is_held)).predict(data.filter(is_held))
    )
    assert campaign.model.terms.equals(fit(data).terms)
    assert_widened(campaign.gains, lk.gains(scores, "outcome", "score", weight="weight", base_rate=0.02))
    again = lk.target(data.reverse(), "y", ["spline(x)", "group"], id="who", folds=4, weight="w", base_rate=0.02)
    assert_frame_equal(again.scores.reverse(), scores)


@pytest.mark.parametrize("options", [{"id": "customer_id"}, {}])
def test_a_customers_rows_stay_together(options):
    random = np.random.default_rng(0)
    people = pl.DataFrame({"customer_id": range(400), "x": random.random(400), "y": random.random(400) < 0.5})
    data = pl.concat([people] * 4)
    campaign = lk.target(data, "y", model=RandomForestClassifier(10), **options)
    assert campaign.metrics["auc"].item() < 0.6 and campaign.model.columns == ["x"]
    assert campaign.scores.group_by(data["customer_id"]).agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_a_panel_trains_only_on_outcomes_settled_by_each_cutoff():
    lines = lk.synthetic_retailer(1500, orders=8000).order_lines
    cutoffs = [date(2025, month, 1) for month in (5, 6, 7, 8)]
    panel = lk.panel(lines, "customer_id", "date", cutoffs=cutoffs, lookback="3mo", horizon="2mo")
    campaign = lk.target(panel, "outcome", cost=1, value=3, incrementality=1)
    assert campaign.model.columns == ["recency", "frequency", "tenure"] and campaign.id == "customer_id"
    assert campaign.scores["time"].unique().sort().to_list() == cutoffs[2:]
    model, last = (
        lk.gam(panel.filter(pl.col("cutoff") <= cutoffs[1]), "outcome", campaign.model.columns),
        panel.filter(cutoff=cutoffs[3]),
    )
    np.testing.assert_allclose(campaign.scores.filter(time=cutoffs[3])["score"], model.predict(last))
    assert campaign.profit["n"][-1] == last.height
    with pytest.raises(lk.DataError, match="at least one horizon before the last"):
        lk.target(panel.filter(pl.col("cutoff") <= cutoffs[1]), "outcome")
    assert "5 folds" in notes(lk.target(last, "outcome"))


def test_with_time_later_rows_are_judged():
    data = customers(3000).with_columns(day=pl.int_range(3000) // 7).sample(fraction=1, shuffle=True, seed=0)
    scores = lk.target(data, "y", time="day", folds=2).scores
    start = scores.filter(fold=2)["time"].min()
    expected = lk.gam(data.filter(pl.col("day") < start), "y", exclude="day").predict(
        data.filter(pl.col("day") >= start)
    )
    np.testing.assert_allclose(scores.filter(fold=2)["score"], expected)
    assert scores.height == pytest.approx(2000, abs=7)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "gam"),
        ({"monotone": {"x": "up"}, "base_rate": 0.1}, "gam"),
        ({"features": ["x", "a:b"]}, "gam"),  # a column's own name
        ({"features": ["spline(x)"]}, "logistic"),
        ({"features": ["x", "x:group"]}, "logistic"),
        ({"l2": "cv"}, "logistic"),
        ({"firth": True}, "logistic"),
        ({"solver": "newton"}, "logistic"),
        ({"kernel": "rbf"}, "svm"),
    ],
)
def test_the_model_is_gam_unless_the_options_ask_for_another(options, kind):
    assert lk.target(customers(300).rename({"z": "a:b"}), "y", **options).model.kind == kind


def test_any_kind_of_model():
    data = customers(600)
    plain = lk.target(data, "y", model="logistic")
    for model in (LogisticRegression(C=np.inf, tol=1e-10), "multinomial", lk.Classifier()):
        np.testing.assert_allclose(lk.target(data, "y", model=model).scores["score"], plain.scores["score"], atol=1e-6)
    assert lk.target(data, "y", model=partial(lk.logistic, l2=0.1)).model == lk.target(data, "y", l2=0.1).model
    for campaign in (lk.target(data, "y", model=LinearSVC()), lk.target(data, "y", model=lk.svm, kernel="rbf")):
        assert (
            campaign.metrics["auc"].item() > 0.6
            and campaign.select(data.with_row_index(), id="index", n=5, salt="a").height == 5
        )
    top = lk.target(graded(), "y", model="ordinal", order=GRADES, positive="top")
    assert (
        top.predict(data).equals(top.model.predict(data)["top"])
        and top.metrics["events"].item() == (graded()["y"] == "top").sum()
    )


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("y") * pl.col("z"),
        pl.when(pl.col("y") & (pl.col("x") > 1)).then(pl.lit("refund")),
        pl.when("y").then("z"),
    ],
)
def test_leaks_are_named(leak):
    campaign = lk.target(customers().with_columns(leak=leak), "y")
    assert leaks(campaign) == ["leak"] and campaign.notes[0].startswith("'leak' looks like a leak")


def test_a_kinds_own_options_reach_it():
    campaign = lk.target(graded(600), "y", model="multinomial", reference="mid", positive="top")
    assert campaign.model.terms.equals(lk.multinomial(graded(600), "y", reference="mid").terms)
    assert campaign.model.advice.event == "top"


@pytest.mark.parametrize(
    "options",
    [{"l1": -1}, {"missing": "x"}, {"solver": 3}, {"model": "svm", "c": "x"}, {"model": "ordinal", "order": 3}],
)
def test_arguments_are_checked_before_the_data_is_opened(options):
    with pytest.raises(lk.DataError, match=rf"^{list(options)[-1]} (is|must)"):
        lk.target("no-such-file.csv", "y", **options)


def test_select_lists_to_the_best_depth_within_the_budget():
    data, prospects = customers(4000).with_row_index("who"), customers(10_000, 1).with_row_index("who").drop("y")
    economics = {"id": "who", "cost": 3, "value": 10, "incrementality": 1}
    campaign = lk.target(data, "y", **economics)
    depth, least = campaign.profit.filter("best")["depth", "score_min"].row(0)
    expected = lk.select(
        prospects.with_columns(campaign.model.predict(prospects)), "who", "score", min_score=least, salt="a"
    )
    assert_frame_equal(campaign.select(prospects, salt="a"), expected)
    assert campaign.select(prospects, salt="b", exclude=expected["id"]).is_empty()
    assert 0.2 < depth < 0.7 and f"the top {depth:.0%} earns most" in repr(campaign)
    assert (lk.target(data, "y", **economics, budget=600).select(prospects, salt="a")["arm"] == "contact").sum() == 200
    with pytest.raises(lk.DataError, match="Say how many"):
        lk.target(data, "y").select(prospects, salt="a")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": 1, "value": 5}, "a score alone cannot give a profit"),
        ({"cost": 1}, "both cost"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 90}, "too few customers for 90 folds"),
        ({"model": "forest"}, "model must be one of"),
        ({"kernel": "rbf", "model": "gam"}, "does not apply"),
        ({"kernel": "rbf", "l2": 1}, "does not apply"),
        ({"model": "multinomial", "base_rate": 0.1}, "base_rate does not apply"),
        ({"model": "ordinal"}, "needs order"),
        ({"model": partial(lk.logistic, weight="z")}, "Pass weight to target itself"),
        ({"id": "x", "features": ["x"]}, "cannot also be a feature"),
        ({"time": "group"}, "needs dates or numbers"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.target(customers(200), "y", **options)


@pytest.mark.parametrize("form", ["interaction", "two-model"])
def test_an_uplift_model_is_a_logistic_model_in_each_arm(form, tmp_path):
    data = trial(4000).with_columns(tier=pl.format("t{}", "w"))
    moved = lk.uplift_model(data, "bought", "arm", ["before", "tier"], control="none", form=form)

    def by_hand(train, test):
        treated, control = (
            lk.logistic(train.filter(arm=arm), "bought", ["before", "tier"]) for arm in ("mail", "none")
        )
        return treated.predict(test) - control.predict(test), control

    expected, control = by_hand(data, data)
    np.testing.assert_allclose(moved.predict(data), expected, atol=1e-9)
    assert_frame_equal(moved.model.terms.filter(part="control").drop("part"), control.terms)
    is_held = moved.scores["fold"] == 1
    np.testing.assert_allclose(
        moved.scores.filter(is_held)["score"], by_hand(data.filter(~is_held), data.filter(is_held))[0], atol=1e-9
    )
    assert_widened(moved.gains, lk.uplift_gains(moved.scores, "outcome", "arm", "score", control="none"))

    moved.model.save(tmp_path / "model.json")
    loaded = lk.load(tmp_path / "model.json")
    np.testing.assert_allclose(
        np.ravel(duckdb.sql(f"SELECT {loaded.to_sql()} FROM data").fetchall()), expected, atol=1e-9
    )
    at_mean = loaded.predict(data.with_columns(pl.col("before").mean()))
    np.testing.assert_allclose(loaded.explain(data).filter(feature="before")["effect"], expected - at_mean, atol=1e-9)


def test_the_interaction_form_tests_the_difference_and_a_penalty_shrinks_it():
    data = trial(4000).with_columns(pl.col("arm").cast(pl.Enum(["none", "mail"])))
    terms = lk.uplift_model(data, "bought", "arm", "before", control="none").model.terms.filter(part="difference")
    expected = lk.logistic(data, "bought", ["before", "arm", "before:arm"]).terms[2:]
    assert_frame_equal(terms.drop("part", "term"), expected.drop("term"))
    assert lk.uplift_model(data, "bought", "arm", "before", control="none", l1=0.03).model.terms["estimate"][3] == 0


def test_uplift_on_hillstrom_names_what_was_recorded_afterwards(public):
    path, arms = public / "models/hillstrom.csv", {"control": "No E-Mail", "treatment": "Womens E-Mail"}
    moved = lk.uplift_model(path, "visit", "segment", exclude=["conversion", "spend"], **arms)
    assert moved.metrics["qini"].item() > 120 and leaks(moved) == []
    assert leaks(lk.uplift_model(path, "visit", "segment", **arms)) == ["conversion", "spend"]
    with pytest.raises(lk.DataError, match="several treated arms"):
        lk.uplift_model(path, "visit", "segment", control="No E-Mail")


def test_a_feature_that_only_the_treated_have_is_named():
    data = trial(2000).with_columns(opened=(pl.col("arm") == "mail") * pl.col("w"))
    assert "'opened': it does not vary in one arm" in notes(
        lk.uplift_model(data, "bought", "arm", ["before", "opened"], control="none")
    )


def test_a_table_of_counts_is_judged_like_its_rows():
    rows = customers(5000).select("group", "y", x=pl.col("x").round())
    counts = lk.target(rows.group_by(pl.all()).len(), "y", weight="len")
    assert counts.metrics["n", "auc"].row(0) == pytest.approx(lk.target(rows, "y").metrics["n", "auc"].row(0), abs=0.01)


def test_ids_to_exclude_are_never_matched_against_row_numbers():
    data = customers(500).with_columns(customer_id=pl.int_range(500, 0, -1))
    campaign = lk.target(data, "y", ["x"])
    best = campaign.select(data, n=50, salt="a")["id"]
    assert set(best) == set(data.top_k(50, by="x")["customer_id"])
    assert set(campaign.select(data, n=50, salt="a", exclude=best)["id"]).isdisjoint(best)
    with pytest.raises(lk.DataError, match="name the column that holds them"):
        lk.target(data.drop("customer_id"), "y").select(data.drop("customer_id"), n=50, salt="a", exclude=best)
