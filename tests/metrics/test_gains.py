from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.metrics.ranking import condense
from tests.metrics import naive


@given(naive.rows, st.integers(1, 12) | st.sets(st.integers(1, 99), min_size=1, max_size=4), st.booleans())
def test_gains_match_brute_force(rows, cuts, weighted):
    scores, events = naive.repeated(rows)
    if isinstance(cuts, int):
        bins, depths = cuts, [Fraction(number, cuts) for number in range(1, cuts + 1)]
    else:
        bins, depths = [cut / 100 for cut in sorted(cuts)], [Fraction(cut, 100) for cut in [*sorted(cuts), 100]]
    if weighted:
        table = lk.gains(pl.DataFrame(rows, ["s", "y", "w"], orient="row"), "y", "s", weight="w", bins=bins)
    else:
        table = lk.gains(outcome=events, score=scores, bins=bins)

    n, hits, *_ = (expected := naive.bins(scores, events, depths)).T
    np.testing.assert_allclose(table["n", "events", "score_min", "score_max", "mean_score"], expected, atol=1e-9)
    capture, cum_rate = hits.cumsum() / events.sum(), hits.cumsum() / n.cumsum()
    derived = {
        "depth": np.array(depths, float),
        "rate": hits / n,
        "lift": hits / n / events.mean(),
        "cum_n": n.cumsum(),
        "cum_events": hits.cumsum(),
        "cum_rate": cum_rate,
        "cum_lift": cum_rate / events.mean(),
        "capture": capture,
        "ks": capture - (n - hits).cumsum() / (~events).sum(),
    }
    np.testing.assert_allclose(table[list(derived)].to_numpy().T, list(derived.values()), atol=1e-9)
    for name in ("rate", "lift", "cum_rate", "cum_lift"):
        assert ((table[f"{name}_low"] <= table[name]) & (table[name] <= table[f"{name}_high"])).to_list() == [
            True
        ] * len(n)


@pytest.mark.parametrize("outcome", [[1] * 10 + [0] * 90, [0] * 90 + [1] * 10])
def test_a_constant_score_has_no_lift(outcome):
    data = pl.DataFrame({"y": outcome, "score": 0.5})
    assert lk.gains(data, "y", "score")["lift"].to_list() == pytest.approx([1] * 10)
    assert lk.evaluate(data, "y", "score")["auc"].item() == 0.5


def test_bins_have_equal_depth_despite_ties():
    table = lk.gains(outcome=[1] + [0] * 8 + [1], score=[0] * 7 + [1, 2, 3])
    assert table["n"].to_list() == [1] * 10
    assert table["events"].to_list() == pytest.approx([1, 0, 0] + [1 / 7] * 7)


def scored(rows, seed=0):
    random = np.random.default_rng(seed)
    score = random.random(rows)
    return pl.DataFrame(
        {"score": score, "y": random.random(rows) < 0.5 * score**2, "group": random.integers(0, 2, rows)}
    )


@pytest.mark.parametrize(
    "score",
    [
        pl.col("score"),
        pl.col("score").round(2),
        pl.col("score").log(),
        pl.col("score") ** 40,
        1 - pl.col("score") ** 40,
        pl.col("score") * 1e-3 + 1e9,
        pl.max_horizontal("score", 0.8),
        pl.lit(0.3),
    ],
)
@pytest.mark.parametrize("options", [{}, {"weight": "w", "by": "group", "base_rate": 0.02, "bins": 30}])
def test_condensing_a_large_table_changes_nothing(monkeypatch, score, options):
    data = scored(600_000).with_columns(score.alias("score"), w=pl.int_range(pl.len()) % 7 / 3)
    quick = lk.gains(data, "y", "score", **options)
    monkeypatch.setattr(condense, "_ROWS_A_BAND", 10**9)
    assert_frame_equal(quick, lk.gains(data.reverse(), "y", "score", **options), rel_tol=1e-7, abs_tol=1e-8)


def test_each_group_gets_its_own_table():
    data = scored(900).with_columns(store=pl.Series(["10", "9", None] * 300))
    table = lk.gains(data, "y", "score", by=["store", "group"], bins=3)
    assert table["store"].unique(maintain_order=True).to_list() == ["9", "10", None]
    for (store, group), part in table.group_by("store", "group"):
        alone = lk.gains(data.filter(pl.col("store").eq_missing(store), group=group), "y", "score", bins=3)
        assert_frame_equal(part.drop("store", "group"), alone)


def test_a_group_without_events_has_no_lift():
    table = lk.gains(outcome=[0, 0, 0, 1], score=[1, 2, 3, 4], by=["a", "a", "b", "b"], bins=2)
    assert table["lift"].to_list() == [None, None, 2, 0]
    assert table["lift_low"].to_list()[:2] == [None, None]


def test_base_rate_restores_the_population():
    sample = pl.DataFrame({"score": np.arange(200) % 23, "y": np.arange(200) % 23 + np.arange(200) % 7}).sort("y")
    sample = sample.with_columns(y=pl.int_range(200) >= 100)
    population = sample.with_columns(w=pl.when("y").then(1).otherwise(99))
    table, expected = lk.gains(sample, "y", "score", base_rate=0.01), lk.gains(population, "y", "score", weight="w")
    columns = ["rate", "lift", "cum_lift", "capture", "ks", "mean_score"]
    assert_frame_equal(table[columns], expected[columns])
    assert (table["cum_n"][-1], table["cum_rate"][-1]) == pytest.approx((200, 0.01))


@pytest.mark.parametrize("design", ["plain", "ties", "oversampled"])
def test_intervals_cover_the_truth(design):
    def draw(rows, seed):
        data = scored(rows, seed).with_columns(group=pl.int_range(rows) // (8000 if design == "oversampled" else 3000))
        if design == "oversampled":
            return data.filter(pl.col("y") | (pl.int_range(rows) % 4 == 0))
        return data.with_columns((pl.col("score") * 3).floor()) if design == "ties" else data

    edges = np.array([0, 0.1, 0.3, 0.5, 0.8, 1])
    knots = np.linspace(0, 1, 4 if design == "ties" else 1001)
    capture = np.interp(edges, knots, 1 - (1 - knots) ** 3)
    lift, cum_lift = np.diff(capture) / np.diff(edges), capture[1:] / edges[1:]
    truths = {"lift": lift, "cum_lift": cum_lift, "rate": lift / 6, "cum_rate": cum_lift / 6}

    oversampled = design == "oversampled"
    data = draw(1000 * (8000 if oversampled else 3000), 1)
    if oversampled:  # each replicate is brought to the base rate on its own
        tables = [lk.gains(part, "y", "score", bins=edges[1:], base_rate=1 / 6) for part in data.partition_by("group")]
        table = pl.concat(tables)
    else:
        table = lk.gains(data, "y", "score", bins=edges[1:], by="group")
    for name, truth in truths.items():
        low, high = (table[f"{name}_{end}"].to_numpy().reshape(-1, 5) for end in ("low", "high"))
        coverage = ((low <= truth) & (truth <= high)).mean(axis=0)[: 4 if "cum" in name else 5]
        assert ((coverage > 0.925) & (coverage < 0.975)).all(), (name, coverage)


@pytest.mark.parametrize("bins", [0, -1, 2.5, [], [0.5, 0.2], [0, 0.5], [10, 20], "10", None])
def test_bad_bins(bins):
    with pytest.raises(lk.DataError, match="bins must be"):
        lk.gains(scored(10), "y", "score", bins=bins)


def test_too_many_bins():
    with pytest.raises(lk.LimitError, match="past the limit"):
        lk.gains(scored(10), "y", "score", bins=10**12)
