import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import liftkit as lk
from tests.models.generated import GRADES, customers, graded


def encoded(classifier):
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["group"]), remainder="passthrough", sparse_threshold=1
    )
    return make_pipeline(encoder, classifier)


@pytest.mark.parametrize("data", [customers(600), graded(600)])
def test_cross_validation_matches_scikit_learn_from_frames_and_in_a_pipeline(data):
    x, y = data.drop("y"), data["y"].to_numpy()
    peer = encoded(LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10))
    expected = cross_val_score(peer, x.to_pandas(), y, scoring="neg_log_loss")
    for estimator, rows in (
        (lk.Classifier(), x),
        (lk.Classifier(), x.to_pandas()),
        (encoded(lk.Classifier()), x.to_pandas()),
    ):
        np.testing.assert_allclose(cross_val_score(estimator, rows, y, scoring="neg_log_loss"), expected, rtol=1e-6)


def test_an_ordinal_classifier_with_weights_keeps_its_columns_in_class_order():
    data = graded(600).with_columns(w=pl.int_range(600) % 3 + 1)
    x = data.select("x", y="z")
    estimator = lk.Classifier("ordinal", order=GRADES).fit(x, data["y"], data["w"])
    expected = lk.ordinal(data, "y", ["x", "z"], order=GRADES, weight="w").predict(data)[estimator.classes_.tolist()]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(estimator)).predict_proba(x), expected)
    assert estimator.predict(x).tolist() == estimator.classes_[expected.to_numpy().argmax(axis=1)].tolist()


def test_a_grid_search_sets_options():
    data = customers(400)
    search = GridSearchCV(lk.Classifier(), {"l2": [100.0, 0.01]}, scoring="neg_log_loss").fit(data.drop("y"), data["y"])
    assert search.best_estimator_.model_.summary.l2 == 0.01


def test_an_option_of_another_kind_is_refused():
    with pytest.raises(lk.DataError, match="kernel does not apply"):
        lk.Classifier(kernel="rbf").fit(np.eye(4), [0, 1, 0, 1])


def test_an_ordinal_classifier_takes_its_order_from_y_and_never_guesses():
    x, y = graded(300).drop("y"), graded(300)["y"]
    for ordered in (y.cast(pl.Enum(GRADES)), y.to_pandas().astype(pd.CategoricalDtype(GRADES, ordered=True))):
        assert lk.Classifier("ordinal").fit(x, ordered).model_.classes == GRADES
    with pytest.raises(lk.DataError, match="needs order"):
        lk.Classifier("ordinal").fit(x, y)
