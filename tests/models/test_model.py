import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import liftkit as lk
from tests.models.test_logistic import customers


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


def test_a_saved_model_is_the_same_model(tmp_path):
    data = customers().with_columns(pl.when(pl.col("z") < 2).then("x"), copy=pl.col("z"), 도시=pl.col("z") > 1)
    model = lk.logistic(data, "y")
    model.save(tmp_path / "model.json")
    loaded = lk.load(tmp_path / "model.json")
    assert loaded == model
    assert loaded.terms.equals(model.terms) and loaded.predict(data).equals(model.predict(data))
    assert json.loads((tmp_path / "model.json").read_bytes())["version"] == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*Upgrade"),
        ('"liftkit-model"', '"other"', "not a liftkit model"),
        ("\n}", "", "cut short"),
        ('"baseline"', '"base"', "damaged"),
        ('"level": 0.95', '"level": NaN', "model.level is missing or malformed"),
        ('"a",', "", "one effect a level"),
        ('"a",', "7,", r"levels\[0\]"),
    ],
)
def test_a_damaged_or_newer_file(two_levels, tmp_path, old, new, message):
    path = tmp_path / "model.json"
    two_levels.save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(lk.DataError, match=message):
        lk.load(path)


def test_a_missing_model_file(tmp_path):
    with pytest.raises(lk.DataError, match="Could not open the model"):
        lk.load(tmp_path / "none.json")


def test_a_model_scores_the_csv_that_pandas_writes(tmp_path):
    data = (
        customers()
        .to_pandas()
        .assign(flag=lambda rows: rows.z > 1, store=lambda rows: rows.index % 3, one=lambda rows: 1 * (rows.x > 1))
    )
    model = lk.logistic(data, "y", categorical="store")
    data.astype({"store": float, "one": bool}).to_csv(tmp_path / "t.csv")
    np.testing.assert_allclose(model.predict(tmp_path / "t.csv"), model.predict(data))
