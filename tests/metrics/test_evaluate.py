import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.stats import ks_2samp, norm
from sklearn import metrics

import liftkit as lk
from tests.metrics import naive
from tests.metrics.test_gains import scored


@given(naive.rows, st.booleans())
@pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")
def test_ranking_metrics_match_brute_force(rows, weighted):
    scores, events = naive.repeated(rows)
    arrays = dict(zip(("score", "outcome", "weight"), zip(*rows, strict=True), strict=True))
    arrays = arrays if weighted else {"score": scores, "outcome": events}
    row = lk.evaluate(**arrays, threshold=0.25).row(0, named=True)

    auc, variance = naive.delong(scores, events)
    assert row["auc"] == pytest.approx(auc)
    if variance is None:
        assert row["auc_low"] is None
    else:
        reach = norm.ppf(0.975) * math.sqrt(variance)
        assert (row["auc_low"], row["auc_high"]) == pytest.approx((max(auc - reach, 0), min(auc + reach, 1)), abs=1e-7)
    thresholds = sorted(set(scores), reverse=True)
    counts = [((events & (scores >= each)).sum(), (~events & (scores >= each)).sum()) for each in thresholds]
    assert row["ks"] == pytest.approx(max(abs(tp / events.sum() - fp / (~events).sum()) for tp, fp in counts))
    assert row["average_precision"] == pytest.approx(
        np.mean([events[scores >= each].mean() for each in scores[events]])
    )
    assert (row["tp"], row["fn"]) == ((events & (scores >= 0.25)).sum(), (events & (scores < 0.25)).sum())
    assert lk.curve(**arrays)["threshold", "tp", "fp"].rows() == [
        (each, *pair) for each, pair in zip(thresholds, counts, strict=True)
    ]


@pytest.mark.parametrize(
    ("rows", "decimals", "weight"), [(500, 9, None), (500, 1, "w"), (700_000, 9, None), (700_000, 3, "w")]
)
def test_every_column_matches_scikit_learn(threads, rows, decimals, weight):
    threads(3)
    data = scored(rows).with_columns(pl.col("score").round(decimals).clip(0.01, 0.99), w=pl.int_range(rows) % 5 / 2)
    y, score, weights = data["y"].to_numpy(), data["score"].to_numpy(), data["w"].to_numpy() if weight else None
    flagged, options = score >= 0.6, {"sample_weight": weights}
    expected = {
        "auc": metrics.roc_auc_score(y, score, **options),
        "gini": 2 * metrics.roc_auc_score(y, score, **options) - 1,
        "average_precision": metrics.average_precision_score(y, score, **options),
        "brier": metrics.brier_score_loss(y, score, **options),
        "log_loss": metrics.log_loss(y, score, **options),
        **dict(zip(("tn", "fp", "fn", "tp"), metrics.confusion_matrix(y, flagged, **options).ravel(), strict=True)),
        "accuracy": metrics.accuracy_score(y, flagged, **options),
        "precision": metrics.precision_score(y, flagged, **options),
        "recall": metrics.recall_score(y, flagged, **options),
        "specificity": metrics.recall_score(~y, ~flagged, **options),
        "f1": metrics.f1_score(y, flagged, **options),
        "mcc": metrics.matthews_corrcoef(y, flagged, **options),
    } | ({} if weight else {"ks": ks_2samp(score[y], score[~y]).statistic, "n": rows})
    row = lk.evaluate(data, "y", "score", threshold=0.6, weight=weight).row(0, named=True)
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-9)

    curve = lk.curve(data, "y", "score", weight=weight)
    fpr, recall, thresholds = metrics.roc_curve(y, score, drop_intermediate=False, **options)
    np.testing.assert_allclose(curve["fpr", "recall", "threshold"].to_numpy().T, [fpr[1:], recall[1:], thresholds[1:]])
    np.testing.assert_allclose(curve["cum_lift"], curve["precision"] / np.average(y, weights=weights))


def test_the_interval_of_a_large_table_matches_its_weighted_summary():
    data = scored(700_000).with_columns(pl.col("score").round(3).clip(0.01, 0.99))
    summary = data.group_by("score", "y").len()
    assert_frame_equal(
        lk.evaluate(data, "y", "score"),
        lk.evaluate(summary, "y", "score", weight="len"),
        check_dtypes=False,
        rel_tol=1e-9,
    )


def test_auc_intervals_match_proc(public, reference):
    expected = reference("proc_asah.json")["auc"]
    table = lk.evaluate(public / "models/aSAH.csv", "outcome", list(expected), positive="Poor")
    assert table["score"].to_list() == list(expected)
    np.testing.assert_allclose(
        table["auc", "auc_low", "auc_high"],
        [[each["auc"], *each["delong_ci95"]] for each in expected.values()],
        atol=1e-10,
    )
    assert table["brier"].null_count() == table["log_loss"].null_count() == 3


def test_auc_intervals_cover_the_truth():
    random = np.random.default_rng(0)
    y = random.random(1_000_000) < 0.2
    table = lk.evaluate(outcome=y, score=random.normal(size=len(y)) + y, by=np.arange(len(y)) // 500)
    truth = norm.cdf(1 / math.sqrt(2))
    assert 0.93 < ((table["auc_low"] < truth) & (table["auc_high"] > truth)).mean() < 0.97


def test_groups_and_several_scores():
    data = scored(600_000).with_columns(other=1 - pl.col("score"))
    table = lk.evaluate(data, "y", ["score", "other"], by="group")
    assert table["group", "score"].rows() == [(0, "score"), (0, "other"), (1, "score"), (1, "other")]
    assert_frame_equal(table[2:].drop("group"), lk.evaluate(data.filter(group=1), "y", ["score", "other"]))
    assert_frame_equal(
        lk.curve(data, "y", "score", by="group").filter(group=1).drop("group"),
        lk.curve(data.filter(group=1), "y", "score"),
    )


def test_one_class_within_a_group_gives_null():
    table = lk.evaluate(outcome=[0, 0, 1, 1, 0, 1], score=[0.1, 0.2] * 3, by=list("aabbcc"))
    assert table["auc"].to_list() == table["ks"].to_list() == [None, None, 1]
    assert table["precision"].null_count() == 3


def test_base_rate_reweights_all_but_the_auc_interval():
    data = scored(1000)
    odds = data["y"].mean() / (1 - data["y"].mean()) * 99
    table = lk.evaluate(data, "y", "score", base_rate=0.01)
    weighted = lk.evaluate(data.with_columns(w=pl.when("y").then(1).otherwise(odds)), "y", "score", weight="w")
    rates = ["auc", "average_precision", "brier", "log_loss", "accuracy", "precision", "f1", "mcc"]
    assert_frame_equal(table[rates], weighted[rates])
    assert table["auc_low"].item() == lk.evaluate(data, "y", "score")["auc_low"].item()


def test_the_threshold_is_inclusive_in_the_scores_own_precision():
    for dtype in (np.float32, np.float64):
        assert lk.evaluate(outcome=[0, 1], score=np.array([0.1, 0.7], dtype), threshold=0.7)["tp"].item() == 1


def test_certainty_that_is_wrong_is_capped_and_said():
    with pytest.warns(lk.LiftkitWarning, match="log loss would be infinite"):
        loss = lk.evaluate(outcome=[1, 0], score=[0.0, 0.5])["log_loss"].item()
    assert loss == pytest.approx(metrics.log_loss([1, 0], [0.0, 0.5]))


@pytest.mark.parametrize("function", [lk.gains, lk.evaluate, lk.curve])
@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"s": [0.1, None, 0.3]}, {}, "score 's' is null or NaN in 1 of 3 rows, first in row 2"),
        ({"s": [0.1, 0.2, math.nan]}, {}, "null or NaN in 1 of 3 rows"),
        ({"s": [0.1, 0.2, math.inf]}, {}, "infinite"),
        ({"s": ["a", "b", "c"]}, {}, "not a number"),
        ({"y": [1, 1, 1]}, {}, "only one class"),
        ({"y": [0, 1, 2]}, {}, "3 classes"),
        ({"y": [], "s": []}, {}, "no rows"),
        ({"w": [1, 0, 1]}, {"weight": "w"}, "only one class"),
        ({"w": [1, None, 1]}, {"weight": "w"}, "weight 'w' is null"),
        ({"precision": [1, 1, 1], "lift": [1, 1, 1]}, {"by": ["precision", "lift"]}, "name of a result column"),
        ({}, {"by": "region"}, "no column 'region'"),
    ],
)
def test_bad_input(function, columns, options, message):
    with pytest.raises(lk.DataError, match=message):
        function({"y": [0, 1, 0], "s": [0.1, 0.2, 0.3]} | columns, "y", "s", **options)


def test_arrays_and_names_are_not_mixed():
    with pytest.raises(lk.DataError, match="Both outcome and score"):
        lk.evaluate([0, 1], [0.1, 0.2])
    with pytest.raises(lk.DataError, match="leave data out"):
        lk.evaluate({"y": [0, 1]}, "y", np.array([0.1, 0.2]))
    with pytest.raises(lk.DataError, match="Column names need data"):
        lk.evaluate(outcome="y", score="s")
