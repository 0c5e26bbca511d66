"""Multinomial and ordinal models."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

import liftkit as lk
from tests.models.generated import GRADES, assert_same_terms, customers, dummies, estimates, fitted, graded, notes

KINDS = ["multinomial", "ordinal"]


def grade_numbers(data):
    return data["y"].replace_strict(GRADES, range(4)).to_numpy()


@pytest.mark.parametrize("rows", [400, 110_000])
def test_multinomial_matches_statsmodels(rows):
    data = graded(rows)
    model = lk.multinomial(data.cast({"y": pl.Enum(GRADES)}), "y")
    peer = sm.MNLogit(grade_numbers(data), sm.add_constant(dummies(data))).fit(disp=False, tol=1e-12)
    for ours, theirs in (("estimate", peer.params), ("std_error", peer.bse), ("p_value", peer.pvalues)):
        np.testing.assert_allclose(model.terms[ours], theirs.T.ravel(), rtol=1e-5, atol=1e-100)
    assert model.predict(data).columns == GRADES
    np.testing.assert_allclose(model.predict(data), peer.predict(), rtol=1e-7)
    assert (model.summary.bic, model.summary.pseudo_r2) == pytest.approx((peer.bic, peer.prsquared))


def test_ordinal_matches_statsmodels():
    data = graded(800)
    model = lk.ordinal(data, "y", order=GRADES)
    peer = OrderedModel(grade_numbers(data), dummies(data), distr="logit").fit(method="newton", disp=False)
    cuts = peer.model.transform_threshold_params(peer.params)[1:-1]
    assert model.terms["term"][:4].to_list() == ["low|mid", "mid|high", "high|top", "x"]
    np.testing.assert_allclose(model.terms["estimate"], [*cuts, *peer.params[:5]], atol=1e-5)
    np.testing.assert_allclose(model.terms["std_error"][3:], peer.bse[:5], rtol=1e-4)
    np.testing.assert_allclose(model.predict(data), peer.predict(), atol=1e-6)


def test_the_reference_class_changes_no_probability():
    data = graded()
    default, chosen = lk.multinomial(data, "y"), lk.multinomial(data, "y", reference="Mid")
    assert (default.classes[0], chosen.classes[0]) == ("high", "mid")
    np.testing.assert_allclose(default.predict(data)[GRADES], chosen.predict(data)[GRADES])


def test_two_classes_give_the_logistic_fit():
    data = customers()
    binary = lk.logistic(data, "y").terms.select("estimate", "std_error").to_numpy()
    np.testing.assert_allclose(lk.multinomial(data, "y").terms.select("estimate", "std_error"), binary)
    binary[0, 0] *= -1
    np.testing.assert_allclose(lk.ordinal(data, "y", order=[False, True]).terms.select("estimate", "std_error"), binary)


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_of_nine_is_nine_rows(kind):
    data = graded(400).with_columns(w=np.random.default_rng(0).integers(0, 10, 400))
    repeated = data[np.repeat(np.arange(data.height), data["w"])].drop("w")
    assert_same_terms(fitted(kind, data, weight="w"), fitted(kind, repeated), 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_aliasing_and_separation_are_named(kind):
    data = graded().with_columns(twice=2 * pl.col("x"), leak=(pl.col("y") == "top") * pl.col("z"))
    data = pl.concat([data, data.filter(y="low")[:3].with_columns(group=pl.lit("rare"))])
    model = fitted(kind, data)
    assert "not estimated: 'twice'" in notes(model)
    assert "Separation in 'group'" in notes(model) and "Separation in 'leak'" in notes(model)
    assert model.terms.drop_nulls()["std_error"].max() < 10
    np.testing.assert_allclose(model.predict(data).sum_horizontal(), 1)


def test_a_prior_does_not_depend_on_the_reference_class():
    data = pl.concat([graded(), graded().filter(y="low")[:3].with_columns(group=pl.lit("rare"))])
    first, second = (lk.multinomial(data, "y", reference=name).predict(data)[GRADES] for name in ("low", "top"))
    np.testing.assert_allclose(first, second, rtol=1e-7)


def test_a_level_in_a_middle_class_alone_is_no_separation():
    data = pl.concat([graded(), graded().filter(y="mid")[:3].with_columns(group=pl.lit("rare"))])
    assert "Separation" not in notes(fitted("ordinal", data))


def test_classes_in_a_file_keep_the_order_of_their_numbers(file):
    path = file("y,x\n" + "".join(f"{[2, 10, 9][row % 3]},{row % 7}\n" for row in range(60)))
    assert lk.multinomial(path, "y").classes == ["2", "9", "10"]
    assert list(estimates(lk.ordinal(path, "y", order=[10, 9.0, "2"]))) == ["10|9", "9|2", "x"]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (GRADES[:3], "order omits 'top'"),
        ([*GRADES, "best"], "order names 'best', which no row"),
        ([*GRADES, "low"], "a class twice"),
        ("low", "must list the classes"),
    ],
)
def test_a_bad_order(order, message):
    with pytest.raises(lk.DataError, match=message):
        lk.ordinal(graded(200), "y", order=order)


@pytest.mark.parametrize("kind", [*KINDS, "svm"])
@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": -1}, {"weight": "w"}, "weight 'w' is negative"),
        ({"x": np.inf}, {}, "'x' is infinite"),
        ({"y": pl.when(pl.col("x") < 2).then("y")}, {}, "outcome 'y' is null"),
        ({"w": (pl.col("y") != "low") * 1}, {"weight": "w"}, "in the rows left"),
    ],
)
def test_bad_input(kind, change, options, message):
    with pytest.raises(lk.DataError, match=message):
        fitted(kind, graded(300).with_columns(**change), **options)


def test_a_bad_reference_and_too_many_classes():
    with pytest.raises(lk.DataError, match="reference='best' is not a class"):
        lk.multinomial(graded(200), "y", reference="best")
    with pytest.raises(lk.LimitError, match="200 classes"):
        lk.multinomial(graded(200), "x")
