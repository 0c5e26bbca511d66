import math
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy.optimize import minimize

import liftkit as lk
from tests.models.generated import assert_same_terms, customers, estimates, notes


@pytest.mark.parametrize("rows", [300, 150_000])
def test_every_column_of_terms_matches_statsmodels(rows):
    data = customers(rows).with_columns(tier=np.random.default_rng(1).choice(list("pqr"), rows)).sort("group", "y")
    model = lk.logistic(data, "y", level=0.9)
    dummies = data.drop("y").to_dummies(["group", "tier"], separator="=").select(model.terms["term"][1:].to_list())
    peer = sm.Logit(data["y"].to_numpy(), sm.add_constant(dummies.to_numpy())).fit(disp=False, tol=1e-12)
    interval = peer.conf_int(0.1).T
    expected = [peer.params, *interval, peer.bse, np.exp(peer.params), *np.exp(interval), peer.pvalues]
    assert model.terms["term"].to_list() == ["intercept", "x", "group=b", "group=c", "group=d", "z", "tier=q", "tier=r"]
    np.testing.assert_allclose(model.terms.drop("term").to_numpy().T, expected, rtol=1e-6, atol=1e-100)
    np.testing.assert_allclose(model.predict(data), peer.predict(), rtol=1e-8)
    assert (model.summary.aic, model.summary.pseudo_r2) == pytest.approx((peer.aic, peer.prsquared))


def test_there_is_no_hidden_penalty():
    model = lk.logistic({"x": [0] * 4 + [1] * 4, "y": [1, 0, 0, 0, 1, 1, 1, 0]}, "y")
    assert estimates(model)["x"] == pytest.approx(2 * math.log(3), abs=1e-10)


def test_yes_is_modelled_and_the_notes_say_so():
    model = lk.logistic({"y": ["No", "No", "No", "Yes"]}, "y", [])
    assert model.predict({"any": [1, 2]}).to_list() == pytest.approx([0.25, 0.25])
    assert "'y' is 'Yes'" in notes(model) and "'y' is 'Yes'" in repr(model)


def test_an_outcome_coded_one_two_needs_positive():
    with pytest.raises(lk.DataError, match="positive="):
        lk.logistic({"y": [1, 2, 2]}, "y")
    assert lk.logistic({"y": [1, 2, 2]}, "y", positive=2).summary.events == 2


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (1e-150, 0)])
def test_scale_and_offset_change_nothing(scale, offset):
    data = customers().with_columns((pl.col("x") * 1024).round() / 1024)
    moved = data.with_columns(pl.col("x") * scale + offset)
    plain, model = lk.logistic(data, "y"), lk.logistic(moved, "y")
    assert estimates(model)["x"] * scale == pytest.approx(estimates(plain)["x"], rel=1e-9)
    np.testing.assert_allclose(model.predict(moved), plain.predict(data), rtol=1e-9)


@pytest.mark.parametrize("wild", [1e6, 1e9, 1e12])
def test_one_wild_value_is_not_separation(wild):
    data = customers()
    model = lk.logistic(pl.concat([data, pl.DataFrame({"x": wild, "group": "a", "z": 1.0, "y": True})]), "y")
    assert estimates(model) == pytest.approx(estimates(lk.logistic(data, "y")), rel=1e-6)
    assert "Separation" not in notes(model)


def test_nearly_collinear_terms_are_both_estimated():
    data = customers().with_columns(near=pl.col("x") + 1e-4 * pl.col("z"))
    model, plain = lk.logistic(data, "y", ["x", "near"]), lk.logistic(data, "y", ["x", "z"])
    assert estimates(model)["near"] * 1e-4 == pytest.approx(estimates(plain)["z"], rel=1e-6)


def test_row_order_and_threads_change_nothing(threads):
    data = customers(120_000)
    first = lk.logistic(data, "y")
    threads(5)
    assert_same_terms(first, lk.logistic(data.sort("y", "group", "x"), "y"), 1e-6)
    assert estimates(first) == pytest.approx(estimates(lk.logistic(data.reverse(), "y")), rel=1e-11)


def test_levels_and_events_that_the_sample_misses():
    data = customers(160_000).with_row_index("row")
    in_sample = pl.col("row") % 16 == 0
    rare = pl.when(pl.col("row").is_between(1, 15)).then(pl.lit("rare")).otherwise("group")
    data = data.with_columns(group=rare, y=pl.col("y") & ~in_sample).drop("row")
    assert_same_terms(lk.logistic(data, "y"), lk.logistic(data.sample(fraction=1, shuffle=True, seed=0), "y"), 1e-6)


def test_a_rare_level_far_from_a_low_base_rate():
    data = {"level": ["a"] * 10_000 + ["b"] * 4, "y": [1] * 10 + [0] * 9990 + [1, 1, 1, 0]}
    assert estimates(lk.logistic(data, "y"))["level=b"] == pytest.approx(math.log(3 * 999))


def test_a_weight_of_nine_is_nine_rows():
    data = customers(300).with_columns(
        w=np.random.default_rng(0).integers(0, 10, 300), z=pl.when(pl.col("x") < 1).then("z")
    )
    data = pl.concat([data, data[:1].with_columns(group=pl.lit("weightless"), w=pl.lit(0, pl.Int64))])
    repeated = data[np.repeat(np.arange(data.height), data["w"])].drop("w")
    weighted, plain = lk.logistic(data, "y", weight="w"), lk.logistic(repeated, "y")
    assert_same_terms(weighted, plain, 1e-6)
    assert (weighted.summary.n, weighted.summary.bic) == pytest.approx((plain.summary.n, plain.summary.bic))


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_the_size_of_weights_leaves_estimates_alone(size):
    weighted = lk.logistic(customers().with_columns(w=size), "y", weight="w")
    assert estimates(weighted) == pytest.approx(estimates(lk.logistic(customers(), "y")))


def test_nulls_get_the_mean_and_a_term_or_a_level():
    hole = pl.int_range(pl.len())
    data = customers().with_columns(pl.when(hole % 7 > 0).then("x"), pl.when(hole % 5 > 0).then("group"))
    by_hand = data.select(
        pl.col("x").fill_null(strategy="mean"),
        pl.col("x").is_null().alias("gap"),
        pl.col("group").fill_null("z"),
        "z",
        "y",
    )
    model, twin = lk.logistic(data, "y"), lk.logistic(by_hand, "y")
    assert {"x=(missing)", "group=(missing)"} < set(model.terms["term"])
    np.testing.assert_allclose(model.terms["estimate"], twin.terms["estimate"])
    np.testing.assert_allclose(model.predict(data), twin.predict(by_hand))
    assert_same_terms(model, lk.logistic(data.with_columns(pl.col("x").fill_null(math.nan)), "y"))

    dropped = lk.logistic(data, "y", missing="drop")
    assert_same_terms(dropped, lk.logistic(data.drop_nulls(), "y"))
    assert f"{2000 - data.drop_nulls().height} rows left out for a null in 'x', 'group'" in notes(dropped)


def test_aliased_terms_are_named_and_the_fit_stands():
    data = customers()
    wider = data.with_columns(
        x2=2 * pl.col("x"), flat=0.1, is_b=pl.col("group") == "b", total=pl.col("x") + pl.col("z")
    )
    model, plain = lk.logistic(wider, "y"), lk.logistic(data, "y")
    assert model.terms.filter(pl.col("estimate").is_null())["term"].to_list() == ["x2", "flat", "is_b=true", "total"]
    assert "not estimated: 'x2', 'flat', 'is_b=true', 'total'" in notes(model)
    assert_frame_equal(model.terms.drop_nulls(), plain.terms)
    assert model.summary.aic == pytest.approx(plain.summary.aic)


def test_nested_categories_are_aliased_however_uneven():
    random = np.random.default_rng(0)
    city = np.append(random.integers(0, 5, 300_000), [5, 5])
    y = np.append(random.random(300_000) < 0.3, [True, False])
    model = lk.logistic({"region": city // 3, "city": city, "y": y}, "y", categorical=["region", "city"])
    assert model.terms.filter(pl.col("estimate").is_null())["term"].to_list() == ["city=5"]


def test_separation_is_named_and_gives_the_posterior_mode():
    x, y = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1])
    model = lk.logistic({"x": x, "y": y}, "y")

    def minus_log_posterior(beta):
        return np.logaddexp(0, (1 - 2 * y) * (beta[0] + beta[1] * x)).sum() + (beta[1] / 2.5) ** 2 / 2

    assert "Separation in 'x'" in notes(model)
    np.testing.assert_allclose(model.terms["estimate"], minimize(minus_log_posterior, [0, 0]).x, atol=1e-4)


@pytest.mark.parametrize("postcode", ["AA", "ZZ"])
def test_three_non_responders_score_no_higher_than_average(postcode):
    data = {"postcode": ["M1", "M2", "M3"] * 1000 + [postcode] * 3, "y": [1] * 30 + [0] * 2973}
    model = lk.logistic(data, "y")
    assert model.predict({"postcode": [postcode]}).item() <= 30 / 3003
    assert f"Separation in 'postcode': every row has the same outcome at '{postcode}'" in notes(model)


@pytest.mark.parametrize("rows", [60, 5000, 120_000])
@pytest.mark.parametrize(
    "leak",
    [
        pl.col("y").cast(pl.Int8),
        pl.col("y") * pl.col("z"),
        pl.col("y") + pl.col("x") / 100,
        (pl.col("y") & (pl.col("x") > 0)).cast(pl.Int8),
        1 - (pl.col("y") & (pl.col("x") > 0)).cast(pl.Int8),
    ],
)
def test_only_the_separating_feature_is_blamed(rows, leak):
    model = lk.logistic(customers(rows).with_columns(leak=leak), "y", ["z", "leak"])
    assert [note.split(":")[0] for note in model.notes if "Separation" in note] == ["Separation in 'leak'"]
    assert model.terms["std_error"].is_finite().all()


def test_separation_by_two_features_together():
    data = customers().with_columns(y=pl.col("x") > pl.col("z"))
    model = lk.logistic(data, "y")
    assert "Separation in 'x'" in notes(model) and "'group'" not in notes(model)
    assert ((model.predict(data) > 0.5) == data["y"]).mean() > 0.99


def test_noise_features_predict_nothing_on_new_rows():
    random = np.random.default_rng(0)
    data = pl.DataFrame(random.normal(size=(5400, 200))).with_columns(y=random.random(5400) < 0.5)
    scores = lk.logistic(data[:400], "y").predict(data[400:])
    assert lk.evaluate(outcome=data["y"][400:], score=scores)["auc"].item() == pytest.approx(0.5, abs=0.03)


def test_base_rate_shifts_the_intercept_alone():
    data = {"x": [0] * 4 + [1] * 4, "y": [1, 0, 0, 0, 1, 1, 1, 0]}
    plain, shifted = estimates(lk.logistic(data, "y")), lk.logistic(data, "y", base_rate=0.01)
    assert estimates(shifted) == pytest.approx({"intercept": plain["intercept"] - 4.595, "x": plain["x"]}, abs=1e-3)
    assert shifted.predict({"x": [0.5]}).item() == pytest.approx(0.01)


def test_intervals_and_p_values_keep_their_promise():
    covered, rejected = [], []
    for seed in range(300):
        data = customers(500, seed).with_columns(noise=np.random.default_rng([seed, 1]).normal(size=500))
        terms = {row["term"]: row for row in lk.logistic(data, "y").terms.iter_rows(named=True)}
        truths = {"x": 0.8, "z": -0.5, "group=d": -0.9}
        covered += [
            terms[name]["estimate_low"] < truth < terms[name]["estimate_high"] for name, truth in truths.items()
        ]
        rejected.append(terms["noise"]["p_value"] < 0.05)
    assert 0.93 < np.mean(covered) < 0.97
    assert 0.02 < np.mean(rejected) < 0.08


def test_identifiers_are_left_out_but_unique_numbers_are_not():
    data = customers(200).with_columns(
        CustomerID=pl.int_range(200),
        email=pl.format("person{}@example.com", pl.int_range(200)),
        income=pl.int_range(200) ** 2,
    )
    model = lk.logistic(data, "y")
    assert model.columns == ["x", "group", "z", "income"]
    assert "'CustomerID' is left out" in notes(model) and "'email' is left out" in notes(model)


def test_the_reference_level():
    data = customers()
    ordered = data.with_columns(pl.col("group").cast(pl.Enum(list("cabd"))))
    assert lk.logistic(ordered, "y", "group").terms["term"].to_list() == ["intercept", "group=a", "group=b", "group=d"]
    assert lk.logistic(data, "y", "group").terms["term"].to_list() == ["intercept", "group=b", "group=c", "group=d"]


def test_a_csv_gives_the_model_of_its_frame(tmp_path):
    days = [date(2024, 1, 1) + timedelta(day % 90) for day in range(2000)]
    data = customers().with_columns(joined=pl.Series(days), zone=pl.Series(["01", "02"] * 1000), flag=pl.col("z") > 1)
    data.write_csv(tmp_path / "t.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    model = lk.logistic(data, "y")
    assert {"joined", "zone=02", "flag=true"} < set(model.terms["term"])
    assert_same_terms(model, lk.logistic(tmp_path / "t.csv", "y"))
    np.testing.assert_allclose(model.predict(tmp_path / "t.csv"), model.predict(data))


def test_a_number_column_never_silently_becomes_a_category(file):
    path = file("x,y\n" + "".join(f"{row % 50},{row % 3 % 2}\n" for row in range(300)) + "unknown,1\n")
    with pytest.raises(lk.DataError, match=r"'x' is not a number in 1 row of 301, such as 'unknown'.*categorical="):
        lk.logistic(path, "y")
    assert lk.logistic(path, "y", categorical="x").terms.height == 51


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"features": ["xx"]}, "no column 'xx'.*Did you mean 'x'"),
        ({}, {"exclude": "nothing"}, "no column 'nothing'"),
        ({}, {"features": ["x", "y"]}, "is the outcome"),
        ({}, {"features": "x", "categorical": "z"}, "not among the features"),
        ({}, {"missing": "fill"}, "missing must be one of"),
        ({}, {"base_rate": 5}, "base_rate .* between 0 and 1"),
        ({"x": math.inf}, {}, "'x' is infinite in 2,000 rows"),
        ({"w": -1}, {"weight": "w"}, "weight 'w' is negative"),
        ({"w": pl.col("y") * 1}, {"weight": "w"}, "fewer than two classes"),
        ({"y": True}, {}, "only one class"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.logistic(customers().with_columns(**change), "y", **options)


@pytest.mark.parametrize("wild", [1e11, 1e12, 1e15])
def test_a_wild_value_does_not_stop_the_fit_early(wild):
    data = {"y": [0, 0, 1, 0, 1, 1] * 50, "x": [1.0, 2, 3, 4, 5, 6] * 50}
    model = lk.logistic({"y": [*data["y"], 1], "x": [*data["x"], wild]}, "y")
    assert estimates(model) == pytest.approx(estimates(lk.logistic(data, "y")))


def test_numbers_in_an_unknown_spelling_are_not_silently_a_category(file):
    path = file("x;y\n" + "".join(f"{row % 40} kg;{row // 40 % 2}\n" for row in range(400)))
    assert "'x' is used as a category: its values, such as '0 kg'" in notes(lk.logistic(path, "y"))
