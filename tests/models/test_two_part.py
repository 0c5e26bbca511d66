"""`two_part`, against planted truths, a gamma regression and real databases."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy.special import expit

import liftkit as lk
from tests.models.generated import notes
from tests.models.test_persistence import CURRENT, SAVED
from tests.models.test_sql import assert_equals_predict

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")


def spenders(rows=4000, seed=0, spread=0.7):
    """A higher `x` buys less often, and spends more. The last column is the true expected spend."""
    random = np.random.default_rng(seed)
    x, z, group = random.normal(size=rows), random.exponential(size=rows), random.integers(0, 4, rows)
    chance, size = expit(-0.6 * x - 0.4 * z + 0.3 * group - 0.8), np.exp(3 + 0.9 * x - 0.5 * (group == 1))
    spend = (random.random(rows) < chance) * size * random.lognormal(-(spread**2) / 2, spread, rows)
    columns = {"x": x, "group": np.array(list("dcba"))[group], "z": z, "spend": spend}
    return pl.DataFrame(columns), chance * size


def awkward(rows=3000):
    """Only non-buyers have the level "a0" or any null, and the size has an interaction."""
    place, is_idle = pl.int_range(pl.len()), pl.col("spend") == 0
    return spenders(rows)[0].with_columns(
        pl.when(~is_idle | (place % 9 > 0)).then("x"),
        group=pl.when(is_idle & (place % 20 == 0)).then(pl.lit("a0")).when(~is_idle | (place % 20 > 1)).then("group"),
        spend=pl.col("spend") * (1 + 4 * ((pl.col("z") > 0.7) == (pl.col("group") > "b"))),
    )


@pytest.fixture(scope="module")
def model():
    return lk.two_part(awkward(), "spend")


def prospects():
    rows = awkward(200)
    return pl.concat([rows, rows[:3].with_columns(group=pl.lit("new"), z=pl.lit(None, pl.Float64), x=1e9)])


def test_it_finds_the_planted_expected_value_and_its_parts():
    (rows, _), (later, truth) = spenders(20_000), spenders(seed=1)
    model = lk.two_part(rows, "spend")
    parts = model.predict_parts(later)
    assert np.median(np.abs(parts["score"].to_numpy() / truth - 1)) < 0.05
    assert parts["score"].equals(model.predict(later))
    assert parts["probability"].to_numpy() == pytest.approx(
        lk.gam(rows.with_columns(pl.col("spend") > 0), "spend").predict(later).to_numpy()
    )
    buyers = rows.filter(pl.col("spend") > 0)
    design = [table.select(one=1.0, x="x", c=(pl.col("group") == "c") * 1.0).to_numpy() for table in (buyers, later)]
    peer = sm.GLM(buyers["spend"].to_numpy(), design[0], sm.families.Gamma(sm.families.links.Log())).fit()
    assert np.median(np.abs(parts["size"].to_numpy() / peer.predict(design[1]) - 1)) < 0.03


def test_totals_are_right_under_skewed_spend():
    ratios = []
    for seed in range(8):
        (rows, _), (later, truth) = spenders(seed=seed, spread=1.5), spenders(seed=99)
        model = lk.two_part(rows, "spend")
        assert model.predict(rows).sum() == pytest.approx(rows["spend"].sum())
        ratios.append(model.predict(later).sum() / truth.sum())
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


def test_an_amount_that_is_never_zero(tmp_path):
    buyers = spenders()[0].filter(pl.col("spend") > 0)
    model = lk.two_part(buyers, "spend")
    assert "never 0" in notes(model) and (model.predict_parts(buyers)["probability"] == 1).all()
    assert model.predict(buyers).sum() == pytest.approx(buyers["spend"].sum()) and model.importance["feature"][0] == "x"
    model.save(tmp_path / "model.json")
    assert lk.load(tmp_path / "model.json") == model
    assert_equals_predict("duckdb", model, buyers[:20])
    with pytest.raises(lk.DataError, match=r"never 0.*Leave out base_rate"):
        lk.two_part(buyers, "spend", base_rate=0.1)


def test_what_no_buyer_had_gets_the_buyers_own_model_of_size(model):
    buyers, rows = awkward().filter(pl.col("spend") > 0), prospects().drop_nulls(["x", "z"])
    assert any(":" in name for name in lk.two_part(buyers, "spend").importance["feature"])
    ratios = model.predict_parts(rows)["size"] / lk.two_part(buyers, "spend").predict(rows)
    assert "a0" in rows["group"] and ratios.std() < 1e-9
    level = model.shapes.filter(part="size", value="a0").row(0, named=True)
    assert (level["effect"], level["effect_low"], level["n"]) == (0, None, 0)


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_sql_equals_predict(model, dialect):
    assert_equals_predict(dialect, model, prospects())


def test_reasons_add_up_to_the_log_of_the_score(model):
    sums = model.explain(prospects(), top=3).group_by("row", maintain_order=True).agg(pl.sum("effect"))["effect"]
    average = expit(model.chance.baseline) * np.exp(model.size.baseline)
    np.testing.assert_allclose(average * sums.exp(), model.predict(prospects()), rtol=1e-8)


def test_the_tables_tell_the_parts_apart(model):
    assert model.importance["importance"].sum() == pytest.approx(1) and model.importance["feature"][0] == "x"
    curve = model.shapes.filter(feature="x").drop_nulls("number")
    rises = curve.group_by("part").agg(pl.col("effect").last() > pl.col("effect").first())
    assert dict(rises.rows()) == {"chance": False, "size": True}
    size = model.terms.filter(part="size")
    assert size["odds_ratio"].count() == 0 and size["amount_ratio"].to_numpy() == pytest.approx(size["estimate"].exp())


def test_monotone_holds_the_expected_value():
    rows = spenders()[0]
    grid = pl.DataFrame({"x": np.linspace(-4, 4, 200), "group": "a", "z": 1.0})
    assert lk.two_part(rows, "spend", monotone={"x": "down"}).predict(grid).diff().max() <= 1e-9
    with pytest.raises(lk.DataError, match="monotone names 'y'"):
        lk.two_part(rows, "spend", monotone={"y": "up"})


def test_weights_count_rows_and_neither_order_nor_units_matter():
    rows = spenders(2000)[0].with_columns(pl.col("x", "z").round(), w=pl.int_range(2000) % 3)

    def scores(table, **options):
        return lk.two_part(table, "spend", ["x", "group", "z"], **options).predict(rows).to_numpy()

    counted = scores(rows, weight="w")
    np.testing.assert_allclose(counted, scores(rows[np.repeat(np.arange(2000), rows["w"])]), rtol=1e-4)
    np.testing.assert_allclose(counted, scores(rows.reverse(), weight="w"), rtol=1e-6)
    np.testing.assert_allclose(counted, scores(rows.with_columns(pl.col("spend") * 1e6), weight="w") / 1e6, rtol=1e-3)
    sampled = (scores(rows.with_columns(pl.col("w") * scale), weight="w") for scale in (0.1, 37.5))
    np.testing.assert_allclose(*sampled, rtol=1e-6)


def test_a_base_rate_gives_the_populations_total():
    rows = spenders(20_000)[0]
    sample = rows.filter((pl.col("spend") > 0) | (pl.int_range(pl.len()) % 5 == 0))
    model = lk.two_part(sample, "spend", base_rate=(rows["spend"] > 0).mean())
    assert model.predict(rows).sum() == pytest.approx(rows["spend"].sum(), rel=0.04)


@pytest.mark.parametrize("buyers", [1, 5, 40])
def test_few_buyers_and_many_features_give_no_wild_size(buyers):
    random = np.random.default_rng(0)
    spend = np.append(random.lognormal(3, 1, buyers), np.zeros(1000 - buyers))
    rows = pl.DataFrame(random.normal(size=(1000, 20))).with_columns(spend=spend)
    assert lk.two_part(rows, "spend").predict_parts(rows)["size"].log().std() < 0.4


def test_one_huge_order_does_not_decide_the_ranking():
    (rows, _), (later, truth) = spenders(), spenders(seed=1)
    whale = rows.bottom_k(1, by="x").with_columns(spend=20_000.0)
    scores = lk.two_part(pl.concat([rows, whale]), "spend").predict(later)
    assert np.corrcoef(scores.log(), np.log(truth))[0, 1] > 0.93


def test_a_segment_with_more_skew_gets_its_mean_and_not_its_median():
    random, is_wild = np.random.default_rng(0), np.arange(40_000) % 2 == 0
    spend = (random.random(40_000) < 0.5) * random.lognormal(3, np.where(is_wild, 1.5, 0.3))
    scores = lk.two_part({"wild": is_wild, "spend": spend}, "spend").predict({"wild": [True, False]})
    assert scores.to_list() == pytest.approx([spend[is_wild].mean(), spend[~is_wild].mean()], rel=0.04)


def test_a_blank_counts_as_zero(model, file):
    blanks = lk.two_part(awkward().with_columns(pl.col("spend").replace(0, None)), "spend")
    assert blanks.predict(prospects()).equals(model.predict(prospects())) and "which count as 0" in notes(blanks)
    written = lk.two_part(file('x,spend\n1,"$1,200.50"\n2,\n3,$99.50\n4,0\n'), "spend")
    assert written.predict({"x": [1, 2, 3, 4]}).sum() == pytest.approx(1300)


@pytest.mark.parametrize(
    ("spend", "message"),
    [
        ([1.0, -2.5, 0], "'spend' is negative in 1 row, such as -2.5 in row 2"),
        ([1.0, np.inf, 0], "'spend' is infinite in 1 of 3 rows"),
        ([0.0, None, 0], "'spend' is 0 or blank in every row"),
        (["1", "lots", "0"], "'spend' is not a number"),
    ],
)
def test_bad_amounts(spend, message):
    with pytest.raises(lk.DataError, match=message):
        lk.two_part({"x": [1, 2, 3], "spend": spend}, "spend")


def test_it_is_no_classifier():
    with pytest.raises(lk.DataError, match="kind must be"):
        lk.Classifier("two_part").fit(np.eye(2), [0, 1])


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = lk.load(tmp_path / "model.json")
    assert loaded == model and loaded.predict(prospects()).equals(model.predict(prospects()))
    assert_frame_equal(loaded.shapes, model.shapes)


def test_the_pinned_file_scores_as_it_did_and_is_written_again_as_it_was(tmp_path):
    model = lk.load(CURRENT / "two_part.json")
    expected = json.loads((CURRENT / "two_part-scores.json").read_bytes())
    np.testing.assert_allclose(model.predict(SAVED / "rows.csv"), expected, rtol=1e-12)
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text("utf-8") == (CURRENT / "two_part.json").read_text("utf-8")
