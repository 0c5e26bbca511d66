"""Splines and interactions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import liftkit as lk
from tests.models.generated import customers, notes


@pytest.fixture(scope="module")
def data():
    return customers(3000).with_columns(tier=np.random.default_rng(1).choice(list("pqr"), 3000), y=pl.col("y") * 1)


@pytest.mark.parametrize(
    "features",
    ["x z x:z", "x:z", "x group x:group", "group x:group", "group tier group:tier", "group group:tier", "group:tier"],
)
def test_interactions_match_statsmodels(data, features):
    model = lk.logistic(data, "y", features.split())
    peer = smf.logit("y ~ " + " + ".join(features.split()), data.to_pandas()).fit(disp=False, tol=1e-12)
    np.testing.assert_allclose(model.predict(data), peer.predict(), rtol=1e-7)
    assert model.terms["estimate"].null_count() == 0 and model.terms.height == len(peer.params)
    if features != "group:tier":  # there the peer takes another reference
        names = peer.params.index.str.replace(r"\[(?:T\.)?(\w)\]", r"=\1", regex=True).str.lower()
        expected = dict(zip(names, zip(peer.params, peer.bse, strict=True), strict=True))
        for term, *figures in model.terms.select("term", "estimate", "std_error").iter_rows():
            assert figures == pytest.approx(expected[term], rel=1e-6)


@pytest.mark.parametrize(("feature", "knots"), [("spline(z)", 5), ("spline( Z , 2)", 3)])
def test_a_spline_is_the_natural_cubic_spline(data, feature, knots):
    places = np.quantile(data["z"], np.linspace(0.05, 0.95, knots) - 1e-12, method="inverted_cdf").tolist()
    formula = f"y ~ 0 + cr(z, knots={places[1:-1]}, lower_bound={places[0]}, upper_bound={places[-1]})"
    peer, model = smf.logit(formula, data.to_pandas()).fit(disp=False, tol=1e-12), lk.logistic(data, "y", feature)
    new = pl.DataFrame({"z": np.linspace(-3, 15, 50)})
    np.testing.assert_allclose(model.predict(new), peer.predict(new.to_pandas()), rtol=1e-6)
    assert model.terms.height == knots


def test_a_spline_keeps_nulls_offsets_and_weights_right(data):
    data = data.with_columns(pl.when(pl.col("x") < 1).then((pl.col("z") * 64).round()), w=pl.int_range(3000) % 3 + 1)
    repeated = data[np.repeat(np.arange(3000), data["w"])].with_columns(pl.col("z") + 1e9)
    weighted, plain = lk.logistic(data, "y", "spline(z)", weight="w"), lk.logistic(repeated, "y", "spline(z)")
    assert weighted.terms["term"].to_list()[-2:] == ["spline(z)[4]", "z=(missing)"]
    np.testing.assert_allclose(weighted.predict(data), plain.predict(data.with_columns(pl.col("z") + 1e9)), rtol=1e-6)


def test_a_spline_by_level_is_a_spline_in_each(data):
    model = lk.logistic(data, "y", ["spline(x, 2)", "tier", "spline(x, 2):tier"])
    assert model.terms["term"][-1] == "spline(x, 2)[2]:tier=r" and model.terms["estimate"].count() == 9
    residuals = data.with_columns(residual=pl.col("y") - model.predict(data))
    assert residuals.group_by("tier").agg(pl.col("residual").dot("x"))["residual"].abs().max() < 1e-7


def test_a_spline_of_two_values_is_a_line(data):
    assert "is a straight line" in notes(lk.logistic(data.with_columns(pl.col("x").sign()), "y", "spline(x)"))


def test_a_column_with_that_very_name_wins(data):
    renamed = data.rename({"x": "spline(z)", "group": "a:b"})
    terms = lk.logistic(renamed, "y", ["spline(z)", "a:b", "a:b:z"]).terms["term"].to_list()
    assert terms[1:3] == ["spline(z)", "a:b=b"] and terms[-1] == "a:b=d:z"


def test_unseen_levels_and_combinations_do_not_depend_on_the_reference(data):
    train = data.filter((pl.col("group") != "a") | (pl.col("tier") != "q"))
    new = {"group": ["a", "new", "b", "new"], "tier": ["q", "p", "new", "new"], "x": [1.0] * 4}
    features, scores = ["x", "group", "tier", "group:tier", "x:tier"], []
    for groups, tiers in (("abcd", "pqr"), ("dcba", "rqp")):
        model = lk.logistic(train.cast({"group": pl.Enum(list(groups)), "tier": pl.Enum(list(tiers))}), "y", features)
        with pytest.warns(lk.LiftkitWarning) as caught:
            scores.append(model.predict(new))
        assert "combination unseen in training in 1 row" in str(caught[-1].message)
    np.testing.assert_allclose(*scores, rtol=1e-8)


def test_a_combination_with_one_outcome_is_separation(data):
    data = data.with_columns(pl.col("y") * ((pl.col("group") != "a") | (pl.col("tier") != "q")))
    assert "same outcome at 'a:q'" in notes(lk.logistic(data, "y", ["group", "tier", "group:tier"]))


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("spline(group)", "needs a number"),
        ("spline(xx)", "no column 'xx'"),
        ("spline(x, 40)", "2 to 12 terms"),
        ("x:zz", "no column 'zz'"),
        ("x:z:group", "takes two"),
        ("spline(x):spline(z)", "two splines"),
        ("group:group", "with itself"),
        ("x:y", "is the outcome"),
    ],
)
def test_bad_features(data, feature, message):
    with pytest.raises(lk.DataError, match=message):
        lk.logistic(data, "y", feature)


def test_too_many_slopes(data):
    with pytest.raises(lk.LimitError, match="3,000 slopes"):
        lk.logistic(data, "y", "x:z", categorical="z")


def test_a_spline_beside_its_own_column(data):
    model = lk.logistic(data, "y", ["x", "spline(x)", "x:tier"])
    assert "straight line" not in notes(model) and model.feature_tests(data)["df"].to_list() == [6, 5, 2]


@given(
    st.lists(st.sampled_from(["spline", "(", ")", ":", ",", " ", "x", "z", "group", "3", "0", "df=", "y", "\n", "٣"]))
    | st.lists(st.text())
)
def test_any_text_is_a_feature_or_our_error(pieces):
    try:
        assert lk.logistic(customers(60), "y", ["".join(pieces)]).terms.height > 1
    except lk.DataError as error:
        assert "'" in str(error) or '"' in str(error)


def test_a_real_level_called_missing_is_not_the_nulls():
    data = customers(600).with_columns(pl.col("group").replace({"a": "!", "b": "(missing)", "c": None}))
    model = lk.logistic(data, "y", "group")
    assert model.terms["term"].to_list()[1:] == ["group=(missing)", "group=d", "group=((missing))"]
    assert "are the level group=((missing))" in " ".join(model.notes)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("limit", [None, "1MB"])
def test_numbers_that_are_codes_are_categories_unless_named(tmp_path, suffix, limit):
    data, path = customers(20_000).with_columns(store_id=pl.int_range(pl.len()) % 3), tmp_path / f"rows.{suffix}"
    getattr(data.select("store_id", "y", price_index=pl.col("z").round(1)), f"write_{suffix}")(path)
    with lk.configure(memory_limit=limit):
        assert lk.logistic(path, "y").terms["term"].to_list()[1:] == ["store_id=1", "store_id=2", "price_index"]
        assert lk.logistic(path, "y", "store_id").terms["term"].to_list()[1:] == ["store_id"]
