import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import liftkit as lk
from tests.models.generated import customers, dummies, estimates, notes


def rings(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2))
    chance = expit(3 * ((x**2).sum(axis=1) - 2))
    return pl.DataFrame(x).with_columns(y=random.random(rows) < chance), chance


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_decisions_are_those_of_scikit_learn_on_standardised_terms(kernel):
    data, new = customers(400, 2).with_columns(w=pl.int_range(400) % 3 + 1), customers(50, 1)
    scaler = StandardScaler().fit(dummies(data), sample_weight=data["w"])
    peer = SVC(C=0.5, kernel=kernel, gamma=0.2, coef0=1, tol=1e-7).fit(
        scaler.transform(dummies(data)), data["y"], data["w"]
    )
    model = lk.svm(data, "y", kernel=kernel, c=0.5, weight="w")
    np.testing.assert_allclose(model.decision(new), peer.decision_function(scaler.transform(dummies(new))), atol=1e-3)
    np.testing.assert_allclose(
        lk.svm(data.reverse(), "y", kernel=kernel, c=0.5, weight="w").predict(new), model.predict(new), atol=1e-3
    )


@pytest.mark.parametrize(("rows", "is_exact"), [(1500, True), (12_000, False)])
def test_probabilities_are_near_the_truth(rows, is_exact):
    (train, _), (test, chance) = rings(rows, 0), rings(5000, 1)
    model = lk.svm(train, "y", kernel="rbf")
    assert ("Nyström" in notes(model)) != is_exact
    assert np.abs(model.predict(test).to_numpy() - chance).mean() < 0.04


def test_a_sample_of_many_rows_keeps_the_rate(monkeypatch):
    monkeypatch.setattr("liftkit.models.svm.fit._MATRIX_CELLS", 60_000)
    data = customers(40_000)
    model = lk.svm(data, "y")
    assert "of the 40,000 rows" in notes(model) and "squared hinge" in notes(model)
    assert np.abs(model.predict(data) - lk.logistic(data, "y").predict(data)).mean() < 0.015


def test_rare_events_are_still_ranked():
    random = np.random.default_rng(0)
    x = random.normal(size=(4000, 5))
    data = pl.DataFrame(x).with_columns(y=random.random(4000) < expit(x[:, 0] - 3.5))
    model = lk.svm(data, "y")
    assert "would give every row the same decision" in notes(model)
    assert np.corrcoef(model.decision(data), x[:, 0])[0, 1] > 0.9


def test_linear_terms_give_the_probabilities_and_base_rate_shifts_them():
    data = customers(500)
    model = lk.svm(data, "y")
    intercept, *slopes = estimates(model).values()
    np.testing.assert_allclose(expit(intercept + dummies(data) @ slopes), model.predict(data))
    shifted = estimates(lk.svm(data, "y", base_rate=0.01))["intercept"]
    assert shifted - intercept == pytest.approx(logit(0.01) - logit(data["y"].mean()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "sigmoid"}, "kernel must be"),
        ({"c": 0}, "c is the cost"),
        ({"features": []}, "a feature that varies"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.svm(customers(100), "y", **options)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.svm", None)
    with pytest.raises(lk.LiftkitError, match=r"pip install '.\[sklearn\]'"):
        lk.svm(customers(100), "y")
