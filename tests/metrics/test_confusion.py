import numpy as np
import pytest
from sklearn import metrics

import liftkit as lk


@pytest.mark.parametrize("weighted", [False, True])
def test_every_figure_matches_scikit_learn(weighted):
    random = np.random.default_rng(0)
    actual = random.choice(list("abcd"), 500)
    predicted = np.where((random.random(500) < 0.6) & (actual != "d"), actual, random.choice(list("abce"), 500))
    weights = random.random(500) if weighted else None
    found = lk.confusion(actual=actual, predicted=predicted, weight=weights)

    def peer(average, undefined):
        return metrics.precision_recall_fscore_support(
            actual, predicted, average=average, sample_weight=weights, zero_division=undefined
        )

    np.testing.assert_allclose(
        found.matrix.drop("actual"), metrics.confusion_matrix(actual, predicted, sample_weight=weights)
    )
    np.testing.assert_allclose(found.classes["precision", "recall", "f1", "n"].to_numpy().T, peer(None, np.nan))
    for average, *figures in found.averages["average", "precision", "recall", "f1"].iter_rows():
        assert figures == pytest.approx(peer(average, 0)[:3])
    (tn, fp), _ = metrics.multilabel_confusion_matrix(actual, predicted, sample_weight=weights).transpose(1, 2, 0)
    np.testing.assert_allclose(found.classes["specificity"], tn / (tn + fp))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(actual, predicted, sample_weight=weights))
    assert "'d': never predicted" in repr(found) and "'e': never actual" in repr(found)


@pytest.mark.parametrize(
    ("actual", "predicted"),
    [
        (["No", "Yes", "Yes"], [False, True, False]),
        ([2, 10, 10], [2.0, 10.0, 2.0]),
        (["actual", "b", "b"], ["ACTUAL", "b ", "actual"]),
    ],
)
def test_a_class_is_the_same_in_any_type_or_case(actual, predicted):
    assert lk.confusion({"a": actual, "p": predicted}, "a", "p").matrix[:, 1:].rows() == [(1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("predicted", "error", "message"),
    [
        ([0.2, 0.9] * 100, lk.DataError, "no class is in both"),
        ([0, None] * 100, lk.DataError, "predicted class 'predicted' is null in 100"),
        (np.linspace(0, 1, 200), lk.LimitError, "200 classes"),
    ],
)
def test_bad_input(predicted, error, message):
    with pytest.raises(error, match=message):
        lk.confusion(actual=[0, 1] * 100, predicted=predicted)
