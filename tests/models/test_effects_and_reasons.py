"""Likelihood-ratio tests, marginal effects, reasons and printing."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import logit

import liftkit as lk
from tests.models.generated import GRADES, customers, dummies, fitted, graded


def test_feature_tests_match_two_fits_of_statsmodels():
    data = customers().with_columns(pl.col("y") * 1, pl.when(pl.col("x") < 2).then("z"))
    tests = lk.logistic(data, "y", ["x", "group", "z", "x:group"], missing="drop").feature_tests(data)
    full, *smaller = (
        smf.logit(f"y ~ {terms}", data.drop_nulls().to_pandas()).fit(disp=False)
        for terms in ("x * group + z", "group + z", "x + z", "x * group", "x + group + z")
    )
    assert tests["df"].to_list() == [full.df_model - each.df_model for each in smaller] == [4, 6, 1, 3]
    np.testing.assert_allclose(tests["chi_square"], [2 * (full.llf - each.llf) for each in smaller], rtol=1e-7)


@pytest.mark.parametrize("kind", ["logistic", "multinomial", "ordinal"])
def test_feature_tests_reject_noise_one_time_in_twenty(kind):
    rejected = []
    for seed in range(150):
        data = graded(300, seed).with_columns(noise=np.random.default_rng([seed, 3]).choice(list("pqr"), 300))
        data = (
            data.with_columns(pl.col("y").replace("top", "high"))
            if kind != "logistic"
            else data.with_columns(pl.col("y") == "low")
        )
        model = getattr(lk, kind)(data, "y", ["x", "noise"], **({"order": GRADES[:3]} if kind == "ordinal" else {}))
        rejected.append(model.feature_tests(data)["p_value"].to_numpy() < 0.05)
    real, noise = np.mean(rejected, axis=0)
    assert real > 0.95 and 0.01 < noise < 0.1


def test_feature_tests_refuse_other_rows_and_penalised_fits():
    with pytest.raises(lk.DataError, match="not the rows that the model was fitted on"):
        lk.logistic(customers(), "y").feature_tests(customers(seed=1))
    with pytest.raises(lk.DataError, match="without meaning"):
        lk.logistic(customers(), "y", l2=0.1).feature_tests(customers())


def test_marginal_effects_of_numbers_match_statsmodels():
    data = graded().select("x", pl.col("z") * 1000 + 1e6, "y")
    x = sm.add_constant(data.drop("y").to_numpy())
    for kind, peer in (
        ("logistic", sm.Logit((data["y"] != "low").to_numpy(), x)),
        ("multinomial", sm.MNLogit(data["y"].rank("dense").to_numpy(), x)),
    ):
        ours, theirs = fitted(kind, data).marginal_effects(data), peer.fit(disp=False).get_margeff()
        np.testing.assert_allclose(ours["effect"], theirs.margeff.T.ravel(), rtol=1e-5)
        np.testing.assert_allclose(ours["std_error"], theirs.margeff_se.T.ravel(), rtol=1e-3)


@pytest.mark.parametrize("rows", [2000, 70_000])
def test_marginal_effects_of_levels_match_statsmodels(rows):
    data = customers(rows).with_columns(pl.col("group") == "a")
    x = sm.add_constant(data.drop("y").to_numpy())
    theirs = sm.Logit(data["y"].to_numpy(), x).fit(disp=False).get_margeff(dummy=True)
    ours = lk.logistic(data, "y").marginal_effects(data)
    assert ours["term"].to_list() == ["x", "group=true", "z"]
    np.testing.assert_allclose(
        ours.select("effect", "std_error").to_numpy().T, [theirs.margeff, theirs.margeff_se], rtol=1e-5
    )


def test_marginal_effects_go_through_splines_interactions_and_weights():
    data = graded().with_columns(w=pl.int_range(2000) % 4)
    model = fitted("ordinal", data, ["spline(x)", "group", "x:group"], weight="w")
    effects = model.marginal_effects(data.filter(pl.col("w") > 0))

    def average(**change):
        return np.average(model.predict(data.with_columns(**change)), axis=0, weights=data["w"])

    slope = (average(x=pl.col("x") + 1e-5) - average(x=pl.col("x") - 1e-5)) / 2e-5
    np.testing.assert_allclose(effects.filter(term="x")["effect"], slope, rtol=1e-5)
    np.testing.assert_allclose(
        effects.filter(term="group=c")["effect"], average(group=pl.lit("c")) - average(group=pl.lit("a"))
    )


def test_errors_of_ordinal_marginal_effects_match_their_spread():
    rows = graded(300, 999)
    tables = [fitted("ordinal", graded(800, seed), ["x", "group"]).marginal_effects(rows) for seed in range(150)]
    spread, error = (
        np.std([each["effect"] for each in tables], axis=0),
        np.mean([each["std_error"] for each in tables], axis=0),
    )
    np.testing.assert_allclose(error, spread, rtol=0.2)


def test_reasons_add_up_to_the_distance_from_the_average():
    data = customers(10_000).with_columns(pl.when(pl.col("x") < 1).then("z"))
    model = lk.logistic(data, "y")
    reasons, log_odds = model.explain(data, top=5), logit(model.predict(data).to_numpy())
    assert reasons.columns == ["row", "rank", "feature", "value", "effect"]
    effects = reasons["effect"].to_numpy().reshape(-1, 3)
    np.testing.assert_allclose(effects.sum(axis=1), log_odds - log_odds.mean(), atol=1e-10)
    assert (np.diff(np.abs(effects)) <= 0).all()
    assert reasons.filter(feature="group")["value"].equals(data["group"])
    assert model.explain(data, top=1).equals(reasons.filter(rank=1))
    assert model.explain(data.clear()).schema == reasons.schema


def test_reasons_for_the_likeliest_class():
    data = graded(500)
    model = lk.multinomial(data, "y")
    logs = np.log(model.predict(data).to_numpy())
    logs -= logs.mean(axis=0)
    best = model.predict(data).to_numpy().argmax(axis=1)
    own = logs[np.arange(500), best]
    totals = model.explain(data).group_by("row", "class", maintain_order=True).agg(pl.col("effect").sum())
    assert totals["class"].to_list() == [model.classes[each] for each in best]
    np.testing.assert_allclose(totals["effect"], own - (logs.sum(axis=1) - own) / 3, atol=1e-10)


def test_reasons_through_a_kernel():
    data = customers(300).drop("group")
    model = lk.svm(data, "y", kernel="rbf")
    expected = logit(model.predict(data)) - logit(model.predict(data.with_columns(pl.col("x").mean())))
    np.testing.assert_allclose(model.explain(data).filter(feature="x")["effect"], expected, atol=1e-10)


def test_a_model_prints_its_table_and_users_text_stays_text():
    data = customers().with_columns(pl.col("group").replace({"b": "b<script>\x1b", "c": "c $5 - $10", "d": "우유"}))
    model = lk.logistic(data, "y")
    peer = sm.Logit(data["y"].to_numpy(), sm.add_constant(dummies(customers()))).fit(disp=False)
    line = next(line for line in repr(model).splitlines() if line.startswith("z "))
    assert line.split()[1:3] == [f"{peer.params[-1]:.4g}", f"{peer.bse[-1]:.4g}"]
    assert "group=우유" in repr(model) and "\x1b" not in repr(model)
    page = model._repr_html_()
    assert "b&lt;script&gt;" in page and "<script>" not in page and "$5" not in page and page.count("<tr>") == 7
