"""Ridge, lasso, Firth's penalty and the solvers."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import liftkit as lk
from tests.models.generated import GRADES, assert_same_terms, customers, dummies, estimates, fitted, graded, notes

STRENGTHS = [(0, 0.05), (0.02, 0), (0.02, 0.03)]


def scikit_learn(x, y, l1, l2, weights=None):
    total = len(y) if weights is None else weights.sum()
    peer = LogisticRegression(
        C=1 / (total * (l1 + l2)), l1_ratio=l1 / (l1 + l2), solver="saga", tol=1e-10, max_iter=10**4
    )
    return peer.fit(x, y, weights)


@pytest.mark.parametrize(("l1", "l2"), STRENGTHS)
def test_logistic_matches_scikit_learn(l1, l2):
    data = customers(600)
    model, peer = lk.logistic(data, "y", l1=l1, l2=l2), scikit_learn(scale(dummies(data)), data["y"], l1, l2)
    slopes = model.terms["estimate"][1:].to_numpy() * dummies(data).std(axis=0)
    np.testing.assert_allclose(slopes, peer.coef_[0], atol=1e-7)
    assert ((slopes == 0) == (peer.coef_[0] == 0)).all() and (slopes == 0).any() == bool(l1)
    np.testing.assert_allclose(model.predict(data), peer.predict_proba(scale(dummies(data)))[:, 1], atol=1e-7)
    assert model.terms.select("std_error", "p_value", "estimate_low").count().row(0) == (0, 0, 0)
    assert model.summary.aic is None and "no errors or p-values" in notes(model)


@pytest.mark.parametrize(("l1", "l2"), STRENGTHS)
def test_multinomial_matches_scikit_learn(l1, l2):
    data = graded(600)
    model, peer = lk.multinomial(data, "y", l1=l1, l2=l2), scikit_learn(scale(dummies(data)), data["y"], l1, l2)
    np.testing.assert_allclose(model.predict(data), peer.predict_proba(scale(dummies(data))), atol=1e-6)


def test_ordinal_ridge_is_the_top_of_its_formula():
    data = graded(500)
    x, grade = scale(dummies(data)), data["y"].replace_strict(GRADES, range(4)).to_numpy()

    def loss(point):
        cuts, predictor = np.array([-np.inf, *point[:3], np.inf]), x @ point[3:]
        chances = expit(cuts[grade + 1] - predictor) - expit(cuts[grade] - predictor)
        return -np.log(chances).mean() + 0.1 * point[3:] @ point[3:] / 2

    slopes = minimize(loss, [-1, 0.5, 2, 0, 0, 0, 0, 0], tol=1e-7).x[3:] / dummies(data).std(axis=0)
    np.testing.assert_allclose(fitted("ordinal", data, l2=0.1).terms["estimate"][3:], slopes, atol=1e-4)


def test_a_penalty_ignores_units_and_counts_weights_as_rows():
    data = customers(400).with_columns(w=np.random.default_rng(0).integers(1, 5, 400))
    repeated = data[np.repeat(np.arange(400), data["w"])].drop("w").with_columns(pl.col("z") * 1e6 + 1e9)
    weighted, plain = lk.logistic(data, "y", weight="w", l1=0.01, l2=0.1), lk.logistic(repeated, "y", l1=0.01, l2=0.1)
    np.testing.assert_allclose(
        weighted.predict(data).unique(maintain_order=True), plain.predict(repeated).unique(maintain_order=True)
    )


def test_lasso_with_more_terms_than_rows_and_repeated_terms():
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 200))
    y = x[:, 199] + 0.3 * random.normal(size=80) > 0
    data = pl.DataFrame(x).with_columns(y=y, copy=x[:, 199], flat=0.1)
    model = lk.logistic(data, "y", l1=0.05)
    peer = scikit_learn(scale(x), y, 0.05, 0)
    np.testing.assert_allclose(model.predict(data), peer.predict_proba(scale(x))[:, 1], atol=1e-5)
    assert "not estimated: 'flat'" in notes(model)


def noisy(rows, seed):
    noise = pl.DataFrame(np.random.default_rng([seed, 2]).normal(size=(rows, 40)))
    return customers(rows, seed).hstack(noise)


@pytest.mark.parametrize("options", [{"l1": "cv"}, {"l2": "cv"}, {"l1": "cv", "l2": "cv"}, {"l1": "cv", "l2": 0.01}])
def test_cross_validation_comes_near_the_best_strength(options):
    train, test = noisy(400, 0), noisy(10_000, 1)

    def loss(**strengths):
        return log_loss(test["y"], lk.logistic(train, "y", **strengths).predict(test))

    model = lk.logistic(train, "y", **options)
    grid = [
        {name: step if value == "cv" else value for name, value in options.items()}
        for step in np.geomspace(1e-3, 1, 10)
    ]
    best = min(loss(**each) for each in grid)
    assert log_loss(test["y"], model.predict(test)) < best + 0.25 * (loss() - best)
    assert_same_terms(model, lk.logistic(train, "y", l1=model.summary.l1, l2=model.summary.l2))
    assert_same_terms(model, lk.logistic(train.sort("x"), "y", **options), 1e-6)


@pytest.mark.parametrize("kind", ["multinomial", "ordinal"])
def test_cross_validation_for_several_classes_and_any_solver(kind):
    newton, gradient = (fitted(kind, graded(500), l2="cv", solver=solver) for solver in ("newton", "gradient"))
    assert 0 < newton.summary.l2 < 0.1
    assert 0.5 < gradient.summary.l2 / newton.summary.l2 < 2


@pytest.mark.parametrize("kind", ["logistic", "multinomial", "ordinal"])
@pytest.mark.parametrize("options", [{}, {"l2": 0.01}, {"l1": 0.01}])
@pytest.mark.parametrize(("solver", "tolerance"), [("gradient", 1e-5), ("sgd", 1e-4)])
def test_every_solver_reaches_the_same_optimum(kind, options, solver, tolerance):
    data = graded().with_columns(
        pl.col("z") * 1e4 + 1e6, twin=pl.col("x") + 0.3 * pl.col("z").sin(), w=pl.col("z").ceil()
    )
    newton, other = (fitted(kind, data, weight="w", solver=each, **options) for each in ("newton", solver))
    assert other.summary.solver == solver
    np.testing.assert_allclose(other.predict(data), newton.predict(data), atol=tolerance)
    np.testing.assert_allclose(other.terms["std_error"], newton.terms["std_error"], rtol=1e-3)
    assert ((other.terms["estimate"] == 0) == (newton.terms["estimate"] == 0)).all()


@pytest.mark.parametrize("solver", ["gradient", "sgd"])
def test_every_solver_finds_separation_and_aliasing(solver):
    data = customers().with_columns(leak=(pl.col("y") & (pl.col("x") > 0)) * 1, twice=2 * pl.col("z"))
    newton, other = lk.logistic(data, "y"), lk.logistic(data, "y", solver=solver)
    assert other.notes == newton.notes and "Separation in 'leak'" in notes(other)
    np.testing.assert_allclose(other.predict(data), newton.predict(data), atol=1e-4)


def postcodes(levels, rows, seed):
    truth = np.random.default_rng(0).normal(0, 0.5, levels)
    random = np.random.default_rng(seed)
    code, x = random.integers(0, levels, rows), random.normal(size=rows)
    chance = expit(x - 2 + truth[code])
    names = pl.Series([f"P{each}" for each in range(levels)])[code]
    return pl.DataFrame({"postcode": names, "region": code % 3, "x": x, "y": random.random(rows) < chance}), chance


@pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")
def test_twenty_thousand_postcodes_fit_shrunk_and_help():
    (train, _), (test, chance) = postcodes(20_000, 200_000, 1), postcodes(20_000, 50_000, 2)
    model = lk.logistic(train, "y", categorical="region")
    assert model.summary.solver == "gradient" and "Each is shrunk" in notes(model)
    assert estimates(model)["x"] == pytest.approx(1, abs=0.05)
    with_it, without = (
        np.mean((each.predict(test).to_numpy() - chance) ** 2) for each in (model, lk.logistic(train, "y", "x"))
    )
    assert with_it < 0.85 * without
    with pytest.raises(lk.LimitError, match=r"for Newton's method\. 'postcode' has"):
        lk.logistic(train, "y", solver="newton")


def test_solvers_agree_on_a_shrunk_category():
    data, _ = postcodes(1100, 10_000, 1)
    newton, *others = (lk.logistic(data, "y", ["x", "postcode"], solver=each) for each in ("newton", "gradient", "sgd"))
    assert newton.terms["p_value"].count() == 2
    for other in others:
        np.testing.assert_allclose(other.predict(data), newton.predict(data), atol=1e-4)


def test_firth_on_separated_rows_is_log_five():
    model = lk.logistic({"x": [0, 0, 1, 1], "y": [0, 1, 1, 1]}, "y", firth=True)
    assert estimates(model)["x"] == pytest.approx(math.log(5))
    assert "Separation" not in notes(model)


@pytest.mark.parametrize("seed", range(4))
def test_firth_matches_a_slow_twin(seed):
    data = customers(40, seed).with_columns(pl.col("x") + 3, w=pl.int_range(40) % 3 + 1)
    x, signs, weights = (
        np.column_stack([np.ones(40), dummies(data)]),
        1 - 2 * data["y"].to_numpy(),
        data["w"].to_numpy(),
    )

    def loss(point):
        variances = weights * expit(x @ point) * expit(-x @ point)
        return weights @ np.logaddexp(0, signs * (x @ point)) - np.linalg.slogdet(x.T * variances @ x)[1] / 2

    top = minimize(loss, np.zeros(6), tol=1e-9)
    model = lk.logistic(data, "y", weight="w", firth=True, level=0.9)
    np.testing.assert_allclose(model.terms["estimate"], top.x, atol=1e-4)
    for term in (0, 2):

        def drop(value, term=term):
            return minimize(lambda rest: loss(np.insert(rest, term, value)), np.delete(top.x, term)).fun - top.fun

        row = model.terms.row(term, named=True)
        high = brentq(lambda value: drop(value) - 1.6448536**2 / 2, top.x[term], top.x[term] + 4 * row["std_error"])
        assert (row["estimate_high"], row["p_value"]) == pytest.approx((high, math.erfc(drop(0) ** 0.5)), abs=1e-4)
    assert model.feature_tests(data)["p_value"][0] == pytest.approx(model.terms["p_value"][1], rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": -1}, "l1 is 'cv', or"),
        ({"l2": "auto"}, "l2 is 'cv', or"),
        ({"l2": math.nan}, "l2 is 'cv', or"),
        ({"solver": "lbfgs"}, "solver must be one of"),
        ({"firth": True, "l2": 1}, "a penalty of its own"),
        ({"l1": "cv"}, "needs 5 rows of every class"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.logistic({"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}, "y", **options)


@pytest.mark.parametrize(
    "fit", [partial(lk.logistic, l1="cv"), partial(lk.logistic, l2="cv"), partial(lk.svm, kernel="rbf")]
)
def test_folds_of_a_table_of_counts_act_like_those_of_its_rows(fit):
    rows = customers(3000).select("group", "y", x=pl.col("x").round().clip(-2, 2))
    counts = rows.group_by(pl.all()).len()
    assert np.abs(fit(counts, "y", weight="len").predict(rows) - fit(rows, "y").predict(rows)).mean() < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_firth_with_rows_of_very_high_leverage(seed):
    random = np.random.default_rng(seed)
    terms = lk.logistic(
        {"z": random.lognormal(3, 1.5, 200), "y": random.random(200) < 0.2}, "y", "spline(z)", firth=True
    ).terms
    assert ((terms["estimate_low"] < terms["estimate"]) & (terms["estimate"] < terms["estimate_high"])).sum() == 5
