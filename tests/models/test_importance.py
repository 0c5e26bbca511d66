"""`importance` of the models that are not additive in shapes, against slow twins and invariants."""

import pickle
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import liftkit as lk
from liftkit.models.external import ExternalModel
from tests.models.generated import customers, dummies, fitted, graded

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

SAVED = Path(__file__).parent / "saved"


def shares(model):
    assert model.importance.columns == ["feature", "importance"]
    assert model.importance["importance"].sum() == pytest.approx(1)
    assert model.importance["importance"].round(12).is_sorted(descending=True)
    return dict(model.importance.iter_rows())


def from_effects(effects):
    sizes = {name: np.abs(each - each.mean()).mean() for name, each in effects.items()}
    return {name: size / sum(sizes.values()) for name, size in sizes.items()}


def from_reasons(model, rows):
    reasons = model.explain(rows, top=99).partition_by("feature", as_dict=True)
    return from_effects({name: each["effect"].to_numpy() for (name,), each in reasons.items()})


def trial(rows):
    """Everyone's chance depends on z, and what contact adds depends on x."""
    data, random = customers(rows), np.random.default_rng(5)
    arm = random.integers(0, 2, rows)
    return data.with_columns(arm=arm, y=random.random(rows) < expit(data["z"] / 2 - 1 + arm * data["x"]).to_numpy())


def external(rows, **options):
    return lk.target(rows, "y", model=LogisticRegression(C=1e9, tol=1e-9), folds=2, **options).model


@pytest.mark.parametrize("kind", ["logistic", "ordinal", "svm"])
def test_it_is_each_features_mean_absolute_effect(kind):
    data = graded(600)
    model = fitted(kind, data)
    effects = dummies(data) * model.terms["estimate"][-5:].to_numpy()
    expected = from_effects({"x": effects[:, 0], "group": effects[:, 1:4].sum(axis=1), "z": effects[:, 4]})
    assert shares(model) == pytest.approx(expected)


def test_a_spline_and_a_numbers_nulls_count_toward_their_column():
    data = customers().with_columns(pl.when(pl.col("x") < 1).then("z"))
    model = lk.logistic(data, "y", ["spline(x)", "z", "group"])
    assert shares(model) == pytest.approx(from_reasons(model, data))


def test_classes_are_compared_with_their_mean_whatever_the_reference():
    data = graded()
    model = lk.multinomial(data, "y", ["x", "z"])
    slopes = {name: np.append(0, model.terms.filter(term=name)["estimate"]) for name in "xz"}
    effects = {name: np.outer(own - own.mean(), data[name] - data[name].mean()) for name, own in slopes.items()}
    assert shares(model) == pytest.approx(from_effects(effects))
    assert shares(lk.multinomial(data, "y", reference="top")) == pytest.approx(shares(lk.multinomial(data, "y")))


def test_an_interaction_is_what_its_columns_do_not_explain():
    data = customers().with_columns(pl.col("x") + 3)
    model = lk.logistic(data, "y", ["x", "z", "x:z"])
    (_, a, b, both), x, z = model.terms["estimate"], data["x"].to_numpy(), data["z"].to_numpy()
    effects = {"x": (a + both * z.mean()) * x, "z": (b + both * x.mean()) * z}
    assert shares(model) == pytest.approx(from_effects(effects | {"x:z": both * (x - x.mean()) * (z - z.mean())}))


def test_an_interaction_does_not_depend_on_a_zero_or_a_reference_level():
    data = customers().with_columns(day=pl.int_range(2000) % 90, big=pl.col("z") > 1)
    features = ["x", "day", "group", "big", "group:day", "group:big"]
    moved = data.with_columns(
        pl.col("group").replace("a", "last"),
        day=pl.Series([date(2025, 1, 1) + timedelta(each) for each in data["day"]]),
    )
    found = shares(lk.logistic(data, "y", features))
    assert set(found) == set(features) and shares(lk.logistic(moved, "y", features)) == pytest.approx(found, abs=1e-6)
    assert set(shares(lk.logistic(data, "y", ["spline(x):group"]))) == {"x", "group", "x:group"}


def test_a_feature_with_no_effect_is_listed_last():
    data = customers().with_columns(same=1, copy=pl.col("x"))
    assert lk.logistic(data, "y").importance[-2:].rows() == [("same", 0), ("copy", 0)]
    assert lk.logistic(data, "y", []).importance.is_empty()


def test_a_kernel_svm():
    data = customers(400).with_columns(y=pl.col("x").abs() > 0.7)
    model = lk.svm(data, "y", kernel="rbf")
    assert shares(model) == pytest.approx(from_reasons(model, data)) and shares(model)["x"] > 0.7


def test_an_uplift_model_ranks_what_changes_the_uplift():
    data = trial(6000)
    model = lk.uplift_model(data, "y", "arm", control=0, folds=2).model
    assert shares(model) == pytest.approx(from_reasons(model, data), abs=0.02) and shares(model)["x"] > 0.7


def test_a_sample_stands_for_the_rows_however_they_are_ordered_or_repeated():
    data = customers(5000).with_columns(pl.when(pl.col("x") < 1.5).then("z"), w=pl.int_range(5000) % 3 + 1)
    data = data.with_columns(w=pl.when(pl.int_range(5000) < 2).then(4000).otherwise("w"))
    repeated = data[np.repeat(np.arange(5000), data["w"])].drop("w")
    found = shares(external(repeated))
    assert found == pytest.approx(shares(lk.logistic(repeated, "y")), abs=0.02)
    assert found == pytest.approx(shares(external(repeated.reverse())), abs=1e-5)
    assert found == pytest.approx(shares(external(data, weight="w")), abs=1e-5)


def test_weights_are_repeated_rows():
    data, features = customers().with_columns(w=pl.int_range(2000) % 3), ["x", "spline(z)", "group", "x:group"]
    repeated = data[np.repeat(np.arange(2000), data["w"])]
    expected = shares(lk.logistic(repeated, "y", features))
    assert shares(lk.logistic(data, "y", features, weight="w")) == pytest.approx(expected)


def test_a_classifier_is_not_asked_for_it_until_it_is_wanted_and_pickles_no_rows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ExternalModel, "_column_effects", None)
        model = external(customers())
    pickled = pickle.dumps(model)
    assert len(pickled) < 8000 and pickle.loads(pickled).importance.equals(model.importance)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: fitted("logistic", graded(300), ["x", "group", "x:group"]),
        lambda: fitted("multinomial", graded(300)),
        lambda: fitted("svm", graded(300), kernel="rbf"),
        lambda: lk.uplift_model(trial(600), "y", "arm", control=0, folds=2).model,
    ],
)
def test_it_survives_saving(fit, tmp_path):
    (model := fit()).save(tmp_path / "model.json")
    assert lk.load(tmp_path / "model.json").importance.equals(model.importance)


def test_the_pinned_file_keeps_its_importance_and_damage_is_refused(file):
    assert lk.load(SAVED / "v2/measured.json").importance["feature"].to_list()[:2] == ["x", "z"]
    text = (SAVED / "v2/measured.json").read_text(encoding="utf-8")
    for damage in ('"sizes": [-', '"sizes": [1, '):
        with pytest.raises(lk.DataError, match=r"damaged.*one size for each feature"):
            lk.load(file(text.replace('"sizes": [', damage), "model.json"))


@pytest.mark.parametrize("name", ["logistic", "multinomial", "ordinal", "svm-linear", "svm-rbf", "uplift"])
def test_a_version_1_file_says_to_fit_again(name):
    with pytest.raises(lk.DataError, match=r"format version 1 has none\. Fit the model again"):
        lk.plot.importance(lk.load(SAVED / f"v1/{name}.json"))


def test_a_version_1_model_of_categories_needs_no_rows(tmp_path):
    model = lk.logistic(customers().with_columns(pl.col("x") > 0), "y", ["x", "group"])
    model.save(path := tmp_path / "model.json")
    path.write_text(path.read_text().replace('"version": 2', '"version": 1'))
    assert lk.load(path).effect_sizes is None and lk.load(path).importance.equals(model.importance)
