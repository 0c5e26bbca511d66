"""`gam`, against planted truths, its own invariants, and awkward tables."""

import json
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

import liftkit as lk
from tests.models.generated import CURVES, curved, customers, notes

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def data():
    return curved(3000).drop("truth")


@pytest.fixture(scope="module")
def model(data):
    return lk.gam(data, "y")


@pytest.fixture(scope="module")
def large():
    return lk.gam(curved(20_000), "y", exclude="truth")


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("liftkit.models.gam.sample.SAMPLE_ROWS", 1500)


def log_odds(model, rows):
    return logit(model.predict(rows).to_numpy())


def shape(model, feature):
    return model.shapes.filter(feature=feature)


def calibration_slope(outcomes, scores):
    return lk.logistic({"y": outcomes, "x": logit(np.asarray(scores))}, "y").terms["estimate"][1]


def assert_same_fit(first, second, rows, tolerance=1e-7):
    np.testing.assert_allclose(log_odds(first, rows), log_odds(second, rows), atol=tolerance)
    assert_frame_equal(first.importance, second.importance, abs_tol=tolerance)
    assert_frame_equal(first.shapes.drop("n"), second.shapes.drop("n"), abs_tol=tolerance)


def test_planted_curves_are_recovered(large):
    rows = curved(20_000)
    for name, curve in CURVES.items():
        found, values = shape(large, name), rows[name].to_numpy()
        errors = np.abs(np.interp(values, found["number"], found["effect"]) - (curve(values) - curve(values).mean()))
        assert errors.mean() < 0.05 and np.quantile(errors, 0.95) < 0.2, name
    assert shape(large, "noise")["effect"].abs().max() < 0.1


def test_a_planted_interaction_is_found_and_named(large):
    shares = dict(large.importance.iter_rows())
    assert large.importance.filter(pl.col("feature").str.contains(":"))["feature"][0] == "member:group"
    assert shares["member:group"] > 0.1 > 0.02 > shares["noise"]
    rows = curved(500, 1)
    gaps = log_odds(large, rows.with_columns(member=True)) - log_odds(large, rows.with_columns(member=False))
    # The truth is 1. The search adds a table by halves, and stops when what is left is no longer clear.
    assert 0.8 < np.mean(gaps * np.where(rows["group"].is_in(["a", "c"]), 1, -1)) < 1.1


def test_interactions_can_be_turned_off(data):
    assert sorted(lk.gam(data, "y", interactions=False).importance["feature"]) == sorted(data.columns[:-1])


def test_probabilities_are_calibrated_and_near_the_truth(large):
    new = curved(40_000, 1)
    scores = large.predict(new).to_numpy()
    assert calibration_slope(new["y"], scores) == pytest.approx(1, abs=0.05)
    assert np.abs(scores - expit(new["truth"].to_numpy())).mean() < 0.025
    for tenth in np.array_split(np.argsort(scores), 10):
        assert scores[tenth].mean() == pytest.approx(expit(new["truth"].to_numpy())[tenth].mean(), abs=0.015)


def test_intervals_cover_a_planted_truth():
    """A shrunk interval covers on average over a curve's knots, and not at each one."""
    covered = {name: [] for name in [*CURVES, "noise"]}
    for seed in range(30):
        rows = curved(3000, seed)
        fit = lk.gam(rows, "y", exclude="truth")
        for name, own in covered.items():
            curve, found = CURVES.get(name, np.zeros_like), shape(fit, name)
            truth = curve(found["number"].to_numpy()) - curve(rows[name].to_numpy()).mean()
            own += ((found["effect_low"] <= truth) & (found["effect_high"] >= truth)).to_list()
    coverage = {name: np.mean(own) for name, own in covered.items()}
    assert min(coverage.values()) > 0.88 and np.mean(list(coverage.values())) > 0.92, coverage


@pytest.mark.parametrize("levels", [30, 300])
def test_intervals_cover_planted_levels(levels):
    covered = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        effects, codes = random.normal(0, 0.5, levels), random.integers(0, levels, 5000)
        rows = {"store": codes, "y": random.random(5000) < expit(effects[codes] - 1)}
        found = lk.gam(rows, "y", categorical="store").shapes
        truth = effects[found["value"].cast(int)] - effects[codes].mean()
        covered += ((found["effect_low"] <= truth) & (found["effect_high"] >= truth)).to_list()
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_shapes_have_their_columns_order_and_level(data, model):
    assert model.shapes.columns == ["feature", "value", "number", "effect", "effect_low", "effect_high", "n"]
    in_order = [name for name in model.importance["feature"] if ":" not in name]
    assert model.shapes["feature"].unique(maintain_order=True).to_list() == in_order
    totals = model.shapes.group_by("feature").agg(pl.sum("n"), mean=pl.col("effect").dot("n"))
    np.testing.assert_allclose(totals["n", "mean"], [[data.height, 0]] * totals.height, atol=1e-3)
    narrow, reach = lk.gam(data, "y", level=0.5).shapes, pl.col("effect_high") - pl.col("effect")
    np.testing.assert_allclose(narrow.select(reach), model.shapes.select(reach * 0.67449 / 1.959964), rtol=1e-5)


def test_importance_is_the_mean_absolute_effect(data):
    fit = lk.gam(data, "y", interactions=False)
    sizes = fit.explain(data, top=9).group_by("feature").agg(pl.col("effect").abs().mean())
    expected = {name: size / sizes["effect"].sum() for name, size in sizes.iter_rows()}
    assert dict(fit.importance.iter_rows()) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("base_rate", [None, 0.02])
def test_reasons_add_up_to_the_log_odds_less_the_baseline(data, base_rate):
    fit = lk.gam(data, "y", base_rate=base_rate)
    assert fit.importance["feature"].str.contains(":").any()
    new = curved(300, 1).with_columns(pl.when(pl.col("noise") < 1).then("age"), pl.col("group").replace("a", "new"))
    totals = fit.explain(new, top=99).group_by("row", maintain_order=True).agg(pl.sum("effect"))["effect"]
    baseline = fit.terms["estimate"][0]
    np.testing.assert_allclose(totals, log_odds(fit, new) - baseline, atol=1e-10)
    assert baseline == pytest.approx(log_odds(fit, data).mean(), abs=1e-6)


def test_whole_weights_are_repeated_rows(data):
    weighted = data.with_columns(w=np.random.default_rng(0).integers(0, 4, data.height))
    repeated = data[np.repeat(np.arange(data.height), weighted["w"])]
    first, second = lk.gam(weighted, "y", weight="w"), lk.gam(repeated, "y")
    assert_same_fit(first, second, data)
    assert (first.summary.n, first.summary.events) == (repeated.height, repeated["y"].sum())
    np.testing.assert_allclose(first.shapes["n"], second.shapes["n"])


def test_scaling_sampling_weights_changes_nothing(data):
    weights = np.random.default_rng(0).uniform(0.2, 3, data.height)
    first, second = (lk.gam(data.with_columns(w=weights * scale), "y", weight="w") for scale in (1, 1234.5))
    assert_same_fit(first, second, data)


def test_a_base_rate_undoes_oversampling():
    rows = curved(20_000).drop("truth")
    kept = rows.filter(pl.col("y") | (pl.int_range(pl.len()) % 4 == 0))
    plain, shifted = lk.gam(kept, "y"), lk.gam(kept, "y", base_rate=rows["y"].mean())
    assert shifted.predict(rows).mean() == pytest.approx(rows["y"].mean(), abs=0.01)
    expected = logit(rows["y"].mean()) - logit(kept["y"].mean())
    np.testing.assert_allclose(log_odds(shifted, rows) - log_odds(plain, rows), expected, atol=1e-9)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_row_order_and_threads_change_nothing(is_sampled, threads, request):
    if is_sampled:
        request.getfixturevalue("small_sample")
    rows = curved(20_000).drop("truth").with_columns(pl.when(pl.col("noise") < 1).then("age"))
    threads(1)
    first = lk.gam(rows, "y")
    threads(3)
    assert lk.gam(rows, "y") == first
    assert_same_fit(lk.gam(rows.sample(fraction=1, shuffle=True, seed=1), "y"), first, rows)


def test_past_the_sample_every_row_still_counts(small_sample):
    rows, new = curved(20_000).drop("truth"), curved(10_000, 1)
    fit = lk.gam(rows, "y")
    assert "chosen on a sample" in notes(fit) and shape(fit, "age")["n"].sum() == pytest.approx(20_000)
    assert fit.predict(rows).mean() == pytest.approx(rows["y"].mean(), abs=0.002)
    errors = [np.abs(log_odds(each, new) - new["truth"]).mean() for each in (fit, lk.gam(rows[:1500], "y"))]
    assert errors[0] < 0.7 * errors[1]


def test_past_the_sample_repeated_rows_keep_their_rates(small_sample):
    cells = pl.DataFrame({"x": [0, 1, 2] * 2, "y": [1, 1, 1, 0, 0, 0], "n": [300, 2000, 500, 29_700, 8000, 500]})
    fit = lk.gam(cells[np.repeat(np.arange(6), cells["n"])].drop("n"), "y")
    assert fit.predict({"x": [0, 1, 2]}).to_list() == pytest.approx([0.01, 0.2, 0.5], rel=0.03)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_monotone_holds_everywhere(is_sampled, request):
    """Age is planted as a hill, and takes part in an interaction."""
    if is_sampled:
        request.getfixturevalue("small_sample")
    rows = curved(5000).drop("truth").with_columns(pl.col("y") ^ (pl.col("member") & (pl.col("age") < 30)))
    fit = lk.gam(rows, "y", monotone={"age": "down", " Spend": "up"})
    for name, sign, values in ("age", -1, np.linspace(0, 100, 150)), ("spend", 1, np.geomspace(0.01, 1e6, 150)):
        grid = rows[:40].drop(name).join(pl.DataFrame({name: values}), how="cross", maintain_order="left_right")
        steps = sign * np.diff(log_odds(fit, grid).reshape(40, -1))
        assert steps.min() > -1e-12 and steps.sum(axis=1).min() > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"agee": "up"}}, r"monotone names 'agee'.*Did you mean 'age'\?"),
        ({"monotone": {"group": "up"}}, "'group', which is not a number"),
        ({"monotone": {"age": "up"}, "exclude": "age"}, "not a number among the features"),
        ({"monotone": {"age": 1}}, "'up' or 'down'"),
        ({"monotone": ["age"]}, "'up' or 'down'"),
        ({"features": ["spline(age)"]}, "finds curves and interactions itself"),
        ({"features": ["age:group"]}, "finds curves and interactions itself"),
        ({"interactions": "many"}, "interactions must be"),
        ({"level": 95}, "level"),
        ({"base_rate": 2}, "base_rate"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.gam(data, "y", **options)


def test_too_many_features(data, monkeypatch):
    monkeypatch.setattr("liftkit.models.gam.additive_fit.MAX_GAM_FEATURES", 3)
    with pytest.raises(lk.LimitError, match="6 features, past the limit of 3"):
        lk.gam(data, "y")


def test_nulls_have_an_effect_of_their_own():
    random = np.random.default_rng(0)
    x, is_null = random.normal(size=8000), random.random(8000) < 0.2
    rows = pl.DataFrame({"x": np.where(is_null, np.nan, x), "y": random.random(8000) < np.where(is_null, 0.7, 0.2)})
    for table in rows, rows.fill_nan(None), rows.with_columns(x=pl.when(pl.col("x").is_not_nan()).then(pl.lit("a"))):
        fit = lk.gam(table, "y")
        np.testing.assert_allclose(fit.predict(table), np.where(is_null, 0.7, 0.2), atol=0.04)
        assert fit.shapes.row(-1, named=True)["value"] == "(missing)" and fit.shapes["n"][-1] == is_null.sum()
    dropped = lk.gam(rows, "y", missing="drop")
    assert dropped.summary.n == (~is_null).sum() and "left out for a null in 'x'" in notes(dropped)


def test_what_training_never_saw_is_scored_with_a_warning(data):
    fit = lk.gam(data, "y", ["age", "group"], interactions=False)
    with pytest.warns(lk.LiftkitWarning, match="unseen in training in 1 row"):
        reasons = fit.explain({"age": [40], "group": ["new"]})
    assert reasons.filter(feature="group")["effect"].item() == 0
    with pytest.warns(lk.LiftkitWarning, match="'age' is null in 1 row"):
        null, mean = fit.predict({"age": [None, data["age"].mean()], "group": ["a", "a"]})
    assert null == pytest.approx(mean)


@pytest.mark.parametrize(
    "column",
    [
        pl.lit(7),
        pl.lit("one"),
        pl.lit(None, pl.Float64),
        pl.lit(None, pl.String),
        pl.lit(None, pl.Date),
        pl.lit(np.nan),
    ],
    ids=str,
)
def test_a_column_that_never_varies_changes_nothing(data, model, column):
    rows = data.with_columns(same=column)
    fit = lk.gam(rows, "y", rows.drop("y").columns)
    np.testing.assert_allclose(fit.predict(rows), model.predict(rows), atol=1e-6)
    assert fit.importance.row(-1) == ("same", pytest.approx(0, abs=1e-12))


def test_no_features(data, tmp_path):
    fit = lk.gam(data, "y", [])
    np.testing.assert_allclose(fit.predict(data), data["y"].mean(), rtol=1e-4)
    assert fit.importance.is_empty() and fit.shapes.is_empty() and fit.explain(data).is_empty()
    assert fit.terms["term"].to_list() == ["intercept"] and fit.title in repr(fit)
    fit.save(tmp_path / "model.json")
    assert lk.load(tmp_path / "model.json") == fit


@pytest.mark.parametrize("start", [date(2024, 1, 1), datetime(2024, 1, 1, 9, 30)])
def test_dates_are_curves_and_are_shown_as_dates(start):
    random = np.random.default_rng(0)
    days = random.integers(0, 366, 6000)
    rows = pl.DataFrame({"joined": [start + timedelta(int(each)) for each in days]})
    fit = lk.gam(rows.with_columns(y=random.random(6000) < np.where(abs(days - 183) < 60, 0.5, 0.1)), "y")
    winter, summer = fit.predict({"joined": [start + timedelta(20), start + timedelta(183)]})
    assert (winter, summer) == pytest.approx((0.1, 0.5), abs=0.05)
    assert set(fit.shapes["value"]) <= set(map(str, rows["joined"])) and fit.shapes["value"].is_sorted()


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_a_columns_scale_and_offset_do_not_matter(data, model, scale, offset):
    rows = data.with_columns(pl.col("age") * scale + offset)
    np.testing.assert_allclose(lk.gam(rows, "y").predict(rows), model.predict(data), atol=1e-5)


def test_outliers_have_no_pull_and_curves_are_flat_outside(data, model):
    place = pl.int_range(pl.len())
    wild = data.with_columns(age=pl.when(place == 0).then(1e300).when(place == 1).then(-1e300).otherwise("age"))
    assert np.abs(lk.gam(wild, "y").predict(data[2:]) - model.predict(data[2:])).mean() < 0.01
    far, furthest = (model.predict(data[:5].with_columns(spend=each)) for each in (1e9, 1.7e308))
    assert far.equals(furthest)
    with pytest.raises(lk.DataError, match="'age' is infinite"):
        lk.gam(data.with_columns(age=pl.when(place > 0).then("age").otherwise(np.inf)), "y")


def test_separation_gives_finite_scores_in_the_right_order():
    rows = customers(1000).with_columns(y=pl.col("x") > 0.3)
    fit = lk.gam(rows, "y")
    scores = fit.predict(rows)
    assert 0 < scores.min() < 0.01 and 0.99 < scores.max() < 1 and roc_auc_score(rows["y"], scores) > 0.999
    assert np.isfinite(fit.shapes["effect_low", "effect_high"].to_numpy()).all()


@pytest.mark.parametrize("size", [2, 3, 5, 12, 30])
def test_a_tiny_table_is_not_sure_of_anything(size):
    rows = customers(size).with_columns(y=pl.int_range(size) % 2)
    scores = lk.gam(rows, "y", ["x", "z", "group"]).predict(rows)
    assert scores.min() > 0.2 and scores.max() < 0.8


def test_one_event_among_many_rows():
    rows = customers(2000).with_columns(y=pl.int_range(2000) == 0)
    scores = lk.gam(rows, "y").predict(rows)
    assert scores.sum() == pytest.approx(1, abs=0.2) and scores.max() < 0.01


@pytest.mark.parametrize(("size", "spread"), [(500, 0.25), (5000, 0.12)])
def test_on_noise_it_stays_near_the_intercept(size, spread):
    """With no shrinkage, these 279 coefficients would give the log odds a deviation of 1.9 and of 0.6."""
    spreads = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        rows = pl.DataFrame(random.normal(size=(size, 15))).with_columns(
            *(pl.Series(f"of_{each}", random.integers(0, each, size)).cast(pl.String) for each in (2, 5, 12, 50, 200)),
            y=random.random(size) < 0.2,
        )
        fit = lk.gam(rows, "y")
        spreads.append(log_odds(fit, rows).std())
        assert not fit.importance["feature"].str.contains(":").any()
    assert np.mean(spreads) < spread, spreads


def held_out(rows, outcome):
    events, scores = rows[outcome].to_numpy(), np.zeros(rows.height)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(events, events):
        scores[test] = lk.gam(rows[train], outcome).predict(rows[test])
    return roc_auc_score(events, scores), calibration_slope(events, scores)


def test_meaningless_postcodes_cost_next_to_nothing(public):
    rows = pl.read_csv(public / "models/bank-full.csv", separator=";").drop("duration").sample(5000, seed=0)
    rows = rows.with_columns(pl.col("y") == "yes")
    postcodes = pl.Series([f"P{each}" for each in np.random.default_rng(0).integers(0, 300, 5000)])
    (plain, _), (auc, slope) = held_out(rows, "y"), held_out(rows.with_columns(postcode=postcodes), "y")
    assert auc >= plain - 0.005 and 0.9 <= slope <= 1.1


def test_a_special_code_does_not_turn_the_ranking_over(public):
    rows = pl.read_csv(public.parent / "cases/special_code.csv")
    best = roc_auc_score(rows["bad"], rows.select(pl.mean("bad").over("late")))
    assert roc_auc_score(rows["bad"], lk.gam(rows, "bad").predict(rows)) == pytest.approx(best) and best > 0.82


def test_a_special_code_among_many_values_keeps_its_effect_to_itself():
    random = np.random.default_rng(0)
    days = np.where(random.random(20_000) < 0.1, 999, random.integers(0, 365, 20_000))
    truth = np.where(days == 999, 0.6, expit(-days / 120))
    fit = lk.gam({"days": days, "y": random.random(20_000) < truth}, "y")
    assert fit.predict({"days": [0, 364, 999]}).to_list() == pytest.approx([0.5, 0.046, 0.6], abs=0.04)


def test_as_a_classifier(data, model):
    x, y = data.drop("y"), data["y"].to_numpy()
    np.testing.assert_allclose(lk.Classifier(kind="gam").fit(x, y).predict_proba(x)[:, 1], model.predict(data))
    held = lk.Classifier("gam", options={"monotone": {"age": "up"}}).fit(x.to_pandas(), np.where(y, "yes", "no"))
    assert shape(held.model_, "age")["effect"].is_sorted() and set(held.predict(x.to_pandas())) == {"yes", "no"}
    curves, lines = (cross_val_score(lk.Classifier(each), x, y, cv=2, scoring="roc_auc") for each in ("gam", "auto"))
    assert curves.mean() > lines.mean() + 0.05


def test_it_prints_its_importance_and_not_its_terms(model):
    name, share = model.importance.row(0)
    lines = repr(model).splitlines()
    assert lines[3].split() == ["feature", "importance"] and lines[4].split() == [name, f"{share:.1%}"]
    assert len(lines) < 25 and "odds_ratio" not in model._repr_html_() and f"{share:.1%}" in model._repr_html_()


def test_terms_say_what_they_are_against(model):
    assert model.terms["against"].to_list() == [None, *["average"] * model.shapes.height]
    np.testing.assert_allclose(model.terms["odds_ratio"][1:], model.shapes["effect"].exp())
    assert model.terms["term"].is_unique().all()


def test_a_saved_model_is_the_same_model(data, model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = lk.load(tmp_path / "model.json")
    assert loaded == model != lk.gam(data[1:], "y") and loaded.to_sql() == model.to_sql()
    assert loaded.predict(data).equals(model.predict(data)) and loaded.explain(data).equals(model.explain(data))
    assert loaded.shapes.equals(model.shapes) and loaded.importance.equals(model.importance)


def test_the_pinned_file_scores_as_it_did():
    pinned, expected = lk.load(SAVED / "v2/gam.json"), json.loads((SAVED / "v2/scores.json").read_bytes())["gam"]
    np.testing.assert_allclose(pinned.predict(SAVED / "v1/rows.csv"), expected, rtol=1e-12)
    assert pinned.importance["feature"].str.contains(":").any()


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["level"], 7),
        (["classes"], ["one"]),
        (["predictor", "shapes", 0, "column"], "other"),
        (["predictor", "shapes", 0, "knots", 0], 1e9),
        (["predictor", "shapes", 0, "knots"], 0),
        (["predictor", "shapes", 0, "effects"], [0]),
        (["predictor", "shapes", 0, "errors", 0], -1),
        (["predictor", "shapes", 0, "counts", 0], -1e9),
        (["predictor", "tables", 0, "counts", 0], -1e9),
        (["predictor", "tables", 0, "keys", 0], -1),
        (["predictor", "tables", 0, "groups", 0], []),
    ],
    ids=str,
)
def test_a_damaged_file_is_refused(file, path, value):
    holder = (document := json.loads((SAVED / "v2/gam.json").read_bytes()))["model"]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with pytest.raises(lk.DataError, match="is damaged"):
        lk.load(file(json.dumps(document), "model.json"))


@given(choices=st.data())
def test_any_damage_is_refused_or_harmless(tmp_path_factory, choices):
    document = json.loads((SAVED / "v2/gam.json").read_bytes())
    holder, key = document["model"], choices.draw(st.sampled_from(["predictor", "predictor", "encoder"]))
    while isinstance(holder[key], dict | list) and holder[key] and choices.draw(st.integers(0, 7)):
        holder = holder[key]
        key = choices.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = choices.draw(st.sampled_from([None, [], [[]], "x", -1, 0, 7, True, False, {}, [1.5], ["x"]]))
    path = tmp_path_factory.getbasetemp() / "damaged-gam.json"
    path.write_text(json.dumps(document))
    try:
        loaded = lk.load(path)
        scores = loaded.predict(SAVED / "v1/rows.csv")
    except lk.DataError:
        return
    assert scores.is_between(0, 1).all() and loaded.title in repr(loaded) and loaded.terms.height and loaded.to_sql()
