import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import liftkit as lk
from tests.models.generated import customers


@pytest.fixture(scope="module")
def two_levels():
    return lk.logistic({"level": ["a"] * 30 + ["b"] * 10, "y": [1] * 3 + [0] * 27 + [1, 0] * 5}, "y")


def test_an_unseen_level_is_scored_at_the_average_effect_and_counted(two_levels):
    with pytest.warns(lk.LiftkitWarning, match=r"unseen in training in 3 rows \(None, 'c'\)"):
        scores = two_levels.predict({"level": ["a", "c", "c", None]})
    assert scores.to_list() == pytest.approx([0.1] + [expit(0.75 * logit(0.1))] * 3)


def test_new_rows_are_read_as_the_training_rows_were(two_levels):
    assert two_levels.predict({" LEVEL": [" A ", "B"]}).to_list() == pytest.approx([0.1, 0.5])
    coded = lk.logistic({"store": [1, 1, 1, 2, 2], "y": [0, 0, 1, 0, 1]}, "y", categorical="store")
    for stores in ([1.0, 2.0], ["1", "2"]):
        assert coded.predict({"store": stores}).to_list() == pytest.approx([1 / 3, 1 / 2])


def test_a_new_null_is_scored_at_the_mean():
    data = customers()
    model = lk.logistic(data, "y", "x")
    with pytest.warns(lk.LiftkitWarning, match="'x' is null in 1 row"):
        null, mean = model.predict({"x": [None, data["x"].mean()]})
    assert null == pytest.approx(mean)


def test_a_million_lazy_rows_stay_in_order(two_levels):
    is_b = np.random.default_rng(0).random(1_000_000) < 0.5
    lazy = pl.LazyFrame({"is_b": is_b}).select(level=pl.when("is_b").then(pl.lit("b")).otherwise(pl.lit("a")))
    np.testing.assert_allclose(two_levels.predict(lazy), np.where(is_b, 0.5, 0.1))


def test_no_rows_give_no_scores(two_levels):
    assert two_levels.predict(pl.DataFrame(schema={"level": pl.String})).is_empty()


def test_a_missing_column_at_scoring(two_levels):
    with pytest.raises(lk.DataError, match="no column 'level'"):
        two_levels.predict({"other": [1]})


def test_a_model_scores_the_csv_that_pandas_writes(tmp_path):
    data = (
        customers()
        .to_pandas()
        .assign(flag=lambda rows: rows.z > 1, store=lambda rows: rows.index % 3, one=lambda rows: 1 * (rows.x > 1))
    )
    model = lk.logistic(data, "y", categorical="store")
    data.astype({"store": float, "one": bool}).to_csv(tmp_path / "t.csv")
    np.testing.assert_allclose(model.predict(tmp_path / "t.csv"), model.predict(data))
