"""Paired tests, thresholds, calibration and value."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy.special import expit, logit
from statsmodels.stats.multitest import multipletests

import liftkit as lk


def scored(rows, seed=0, decimals=12):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    return pl.DataFrame(
        {
            "y": random.random(rows) < expit(x - 1),
            "a": expit(1.5 * x + random.normal(size=rows)).round(decimals).clip(1e-3, 0.999),
            "b": expit(1.5 * x + random.normal(size=rows)).round(decimals),
            "w": random.integers(0, 4, rows),
            "g": random.integers(0, 3, rows),
            "spend": random.exponential(size=rows) * (random.random(rows) < 0.5),
        }
    )


def repeated(data):
    return data[np.repeat(np.arange(data.height), data["w"])]


def test_paired_tests_and_youden_match_proc(public, reference):
    expected, path = reference("proc_asah.json"), public / "models/aSAH.csv"
    for pair in expected["paired_delong"]:
        row = lk.compare(path, "outcome", [pair["a"], pair["b"]], positive="Poor").row(0, named=True)
        ours = [row[name] for name in ("z", "p_value", "auc_difference_low", "auc_difference_high", "auc_first")]
        assert ours == pytest.approx([pair["z"], pair["p"], *pair["diff_ci95"], expected["auc"][pair["a"]]["auc"]])
    for name, figures in expected["auc"].items():
        row, best = lk.best_threshold(path, "outcome", name, positive="Poor").row(0, named=True), figures["youden"][0]
        assert (row["recall"], row["specificity"]) == pytest.approx((best["sensitivity"], best["specificity"]))
        # pROC names the midpoint below the score that we name.
        assert row["threshold"] == pl.read_csv(path).filter(pl.col(name) > best["threshold"])[name].min()


def test_compare_by_group_with_weights_is_each_group_repeated():
    data = scored(600, decimals=1)
    together = lk.compare(data, "y", ["a", "b", "spend"], by="g", weight="w")
    apart = [lk.compare(repeated(data).filter(g=group), "y", ["a", "b", "spend"]) for group in range(3)]
    assert_frame_equal(together.drop("g", "p_adjusted"), pl.concat(apart).drop("p_adjusted"))
    np.testing.assert_allclose(together["p_adjusted"], multipletests(together["p_value"], method="holm")[1])
    assert together["second"][:3].to_list() == ["b", "spend", "spend"]


def test_equally_good_scores_differ_one_time_in_twenty():
    data = scored(300 * 1000).with_columns(g=pl.int_range(pl.len()) // 300)
    assert 0.03 < (lk.compare(data, "y", ["a", "b"], by="g")["p_value"] < 0.05).mean() < 0.07


def test_compare_takes_arrays_and_equal_rankings():
    data = scored(100)
    row = lk.compare(outcome=data["y"], scores={"a": data["a"], "twice": 2 * data["a"]}).row(0, named=True)
    assert (row["first"], row["auc_difference"], row["p_value"]) == ("a", 0, 1)
    with pytest.raises(lk.DataError, match="two or more"):
        lk.compare(data, "y", ["a"])
    assert lk.compare(data.with_columns(g="y"), "y", ["a", "b"], by="g")["auc_difference"].null_count() == 2


@pytest.mark.parametrize(
    ("options", "merit"),
    [
        ({"rule": "youden"}, lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp)),
        ({"rule": "f1"}, lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
        ({"rule": "cost", "fp_cost": 1, "fn_cost": 4}, lambda tp, fp, fn, tn: -fp - 4 * fn),
        ({"rule": "min_recall", "at_least": 0.8}, lambda tp, fp, fn, tn: tp / (tp + fp) * (5 * tp >= 4 * (tp + fn))),
        ({"rule": "min_precision", "at_least": 0.4}, lambda tp, fp, fn, tn: tp * (5 * tp >= 2 * (tp + fp))),
    ],
)
def test_the_best_threshold_is_the_best_of_all_tried(options, merit):
    data = scored(900, decimals=2)
    for row in lk.best_threshold(data, "y", "b", by="g", weight="w", **options).iter_rows(named=True):
        y, score = repeated(data).filter(g=row["g"]).select("y", "b").to_numpy().T

        def counts(threshold, y=y, score=score):
            return [
                np.sum((y == event) & ((score >= threshold) == flag))
                for flag, event in ((1, 1), (1, 0), (0, 1), (0, 0))
            ]

        assert row["threshold"] == max(np.unique(score)[::-1], key=lambda threshold: merit(*counts(threshold)))
        assert [row[name] for name in ("tp", "fp", "fn", "tn")] == counts(row["threshold"])


def test_flagging_nobody_and_rules_that_cannot_be_met():
    data = {"y": [0, 1, 0, 1, 1, 0], "s": [3, 2, 1, 3, 2, 1], "g": list("aaabbb")}
    nobody = lk.best_threshold(data, "y", "s", rule="cost", fp_cost=100, fn_cost=1)
    assert nobody.select("threshold", "depth", "cost").row(0) == (np.inf, 0, 3)
    with pytest.raises(lk.DataError, match=r"the most is 0\.75"):
        lk.best_threshold(data, "y", "s", rule="min_precision", at_least=0.9)
    with pytest.warns(lk.LiftkitWarning, match="in 1 group"):
        assert lk.best_threshold(data, "y", "s", rule="min_precision", at_least=1, by="g")["threshold"].to_list() == [
            None,
            2,
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "min_recall"}, "needs at_least"),
        ({"rule": "cost"}, "fp_cost is"),
        ({"fn_cost": 2}, "for the rule 'cost'"),
    ],
)
def test_bad_rules(options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.best_threshold(scored(50), "y", "a", **options)


@pytest.mark.parametrize(("rows", "decimals"), [(300, 12), (3000, 2), (200_000, 12)])
def test_calibration_matches_statsmodels(rows, decimals):
    data = scored(rows, decimals=decimals)
    for ours, rows in (
        (lk.evaluate(data, "y", "a"), data),
        (lk.evaluate(data, "y", "a", by="g", weight="w")[2], repeated(data).filter(g=2)),
    ):
        y, x = rows["y"].to_numpy(), logit(rows["a"].to_numpy())
        slope = sm.Logit(y, sm.add_constant(x)).fit(disp=False).params[1]
        intercept = sm.Logit(y, np.ones(len(y)), offset=x).fit(disp=False).params[0]
        assert ours.select("calibration_slope", "calibration_intercept").row(0) == pytest.approx(
            (slope, intercept), abs=1e-7
        )


def test_calibration_where_it_is_undefined():
    data = {"y": [0, 0, 0, 1], "flat": [0.5] * 4, "perfect": [0.1, 0.2, 0.3, 0.9], "wide": [0, 2, 1, 1]}
    table = lk.evaluate(data, "y", ["flat", "perfect", "wide"])
    assert table["calibration_slope"].null_count() == 3
    assert table["calibration_intercept"][0] == pytest.approx(-np.log(3)) and table["calibration_intercept"][2] is None


@pytest.mark.parametrize(("rows", "decimals"), [(500, 0), (500, 1), (500_000, 3), (500_000, 12)])
def test_value_is_shared_across_ties_like_events(rows, decimals):
    data = scored(rows, decimals=decimals)
    table = lk.gains(data, "y", "b", value="spend", by="g", weight="w", base_rate=0.05).filter(g=1)
    rate = np.average(data["y"], weights=data["w"])
    weight = pl.col("w") * pl.when("y").then(0.05 / rate).otherwise(0.95 / (1 - rate))
    totals = data.filter(g=1).group_by("b").agg(n=weight.sum(), value=weight.dot("spend")).sort("b", descending=True)
    expected = np.interp(table["cum_n"], *(np.append(0, totals[name].cum_sum()) for name in ("n", "value")))
    np.testing.assert_allclose(table["cum_value"], expected)
    np.testing.assert_allclose(table["value_lift"], np.diff(expected, prepend=0) / expected[-1] * 10)


def test_value_as_a_number_and_with_blanks():
    data = scored(200).with_columns(spend=pl.when("y").then(30.0))
    with pytest.warns(lk.LiftkitWarning, match="counts there as 0"):
        assert_frame_equal(lk.gains(data, "y", "a", value="spend"), lk.gains(data, "y", "a", value=30))
    with pytest.raises(lk.DataError, match="value 'spend' is null"):
        lk.gains(data.with_columns(spend=None), "y", "a", value="spend")


def test_a_loss_has_no_lift():
    assert lk.gains(scored(200).with_columns(pl.col("spend") - 1), "y", "a", value="spend")["value_lift"].count() == 0


def test_scores_of_zero_and_one_are_left_out_of_calibration():
    data = scored(500)
    with pytest.warns(lk.LiftkitWarning, match="Calibration leaves out"):
        found = lk.evaluate(pl.concat([data, data[:20].with_columns(pl.col("a").round())]), "y", "a")
    assert_frame_equal(found[:, -2:], lk.evaluate(data, "y", "a")[:, -2:])
