"""Intervals where customers repeat, and under sampling weights."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import liftkit as lk
from benchmarks.coverage import logs, real
from benchmarks.coverage.__main__ import average

pytestmark = pytest.mark.filterwarnings("ignore:Intervals allow for customers")

CALLS = {
    "auc": partial(lk.evaluate, outcome="y", score="score"),
    "lift": partial(lk.gains, outcome="y", score="score", bins=5),
    "cum_rate": partial(lk.gains, outcome="y", score="score", bins=5),
    "auc_difference": partial(lk.compare, outcome="y", scores=["score", "other"]),
}


def months(customers, each=4):
    """Customers whose scores and outcomes both persist."""
    random = np.random.default_rng(0)
    seen, unseen, other = np.repeat(random.normal(size=(3, customers)), each, axis=1)
    noise = random.normal(0, 0.3, len(seen))
    return pl.DataFrame(
        {
            "customer_id": np.arange(len(seen)) // each,
            "score": seen + noise,
            "other": seen + other,
            "y": random.random(len(seen)) < expit(2 * seen + 3 * unseen - 2),
        }
    )


def width(table, name):
    return (table[f"{name}_high"] - table[f"{name}_low"]).to_numpy()


@pytest.mark.parametrize("name", CALLS)
def test_intervals_hold_when_customers_repeat(name):
    rows, call = months(800), CALLS[name]
    truth = call(rows)[name].to_numpy()

    def missed(random):
        sample = logs.resampled(rows, random)
        return [sum(real.misses(call(sample, customer=each), name, truth)) for each in ("auto", None)]

    by_customer, by_row = average(missed, 250)
    assert 0.02 < by_customer < 0.08 and by_row > 0.12


@pytest.mark.parametrize("name", CALLS)
def test_intervals_hold_under_sampling_weights_of_any_scale(name):
    rows, call = months(30_000, 1).drop("customer_id"), CALLS[name]
    truth = call(rows)[name].to_numpy()

    def sample(random):
        chances = np.where(rows["other"] > 0.5, 0.11, 0.017)
        return rows.with_columns(w=1 / chances).filter(random.random(rows.height) < chances)

    assert 0.02 < average(lambda random: sum(real.misses(call(sample(random), weight="w"), name, truth)), 250) < 0.08
    given = sample(np.random.default_rng(0))
    scaled = given.with_columns(pl.col("w") / pl.col("w").sum())
    np.testing.assert_allclose(*(width(call(each, weight="w"), name) for each in (given, scaled)), rtol=1e-6)


def test_the_column_that_was_used_is_named_and_each_group_has_its_own_repeats():
    rows = months(1000).with_columns(month=pl.int_range(pl.len()) % 4)
    with pytest.warns(lk.LiftkitWarning, match="several rows, by 'customer_id'"):
        lk.evaluate(rows, "y", "score")
    assert_frame_equal(*(lk.evaluate(rows, "y", "score", by="month", customer=each) for each in ("auto", None)))
    arrays = lk.evaluate(outcome=rows["y"], score=rows["score"], customer=rows["customer_id"])
    assert_frame_equal(arrays, lk.evaluate(rows, "y", "score"))


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_long_table_is_judged_from_a_sample_that_ignores_row_order(weight):
    once = months(150_000, 1).with_columns(pl.col("score").round(), w=0.5 + pl.col("customer_id") % 3)
    rows = pl.concat([once] * 4).drop("customer_id" if weight else [])
    table = lk.evaluate(rows, "y", "score", weight=weight)
    assert_frame_equal(table, lk.evaluate(rows.reverse(), "y", "score", weight=weight), rel_tol=1e-9)
    expected = width(lk.evaluate(once, "y", "score", weight=weight), "auc") / (2 if weight else 1)
    assert width(table, "auc") == pytest.approx(expected, rel=0.02)
