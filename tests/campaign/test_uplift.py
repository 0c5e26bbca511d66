"""Reading a trial: `uplift`, `uplift_gains` and `sample_size`."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from polars.testing import assert_frame_equal
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import power_proportions_2indep, proportions_ztest

import liftkit as lk
from liftkit.notes import collected_notes

CONTROL = {"control": "No E-Mail"}


@pytest.fixture(scope="module")
def hillstrom(public):
    return pl.read_csv(public / "models/hillstrom.csv", infer_schema_length=None)


def trial(rows, seed=0, effect=0.05):
    random = np.random.default_rng(seed)
    before, is_treated = random.random(rows), random.random(rows) < 0.7
    bought = random.random(rows) < 0.4 * before + effect * is_treated
    return pl.DataFrame(
        {
            "arm": np.where(is_treated, "mail", "none"),
            "before": before,
            "bought": bought,
            "spend": bought * random.gamma(2, 20, rows),
            "w": random.integers(0, 4, rows),
        }
    )


def test_differences_and_intervals_match_the_reference(public, reference):
    for expected in reference("hillstrom.json")["diff"]:
        table = lk.uplift(public / "models/hillstrom.csv", expected["outcome"], "segment", **CONTROL)
        row = table.filter(arm=expected["arm"]).row(0, named=True)
        interval = expected.get("newcomb_ci95", expected["welch_ci95"])
        assert [row["uplift"], row["uplift_low"], row["uplift_high"]] == pytest.approx(
            [expected["diff"], *interval], rel=1e-8
        )
        assert row["incremental"] == pytest.approx(
            expected["diff"] * reference("hillstrom.json")["arms"][row["arm"]]["n"]
        )


def test_spend_is_averaged_over_everyone_assigned(hillstrom):
    blanks = hillstrom.with_columns(pl.col("spend").replace(0, None))
    with pytest.warns(lk.LiftkitWarning, match="count as 0"):
        table = lk.uplift(
            blanks, "spend", "segment", **CONTROL, cost={"mens e-mail": 0.1, "Womens E-Mail": 0.2}, value=0.3
        )
    assert table["uplift"][0] == pytest.approx(0.77, abs=0.005)
    assert table["profit"].to_list() == pytest.approx(
        [21307 * (0.3 * 0.76982716 - 0.1), 21387 * (0.3 * 0.42441222 - 0.2)]
    )


def test_segments_get_corrected_p_values_and_one_test_of_whether_they_differ(hillstrom):
    table = lk.uplift(hillstrom, "visit", "segment", **CONTROL, by="zip_code")
    np.testing.assert_allclose(table["p_adjusted"], multipletests(table["p_value"], method="holm")[1])
    womens = table.filter(arm="Womens E-Mail")
    rates, sizes = womens["mean", "mean_control"].to_numpy(), womens["n", "n_control"].to_numpy()
    np.testing.assert_allclose(
        womens["p_value"], [proportions_ztest(p * n, n)[1] for p, n in zip(rates, sizes, strict=True)]
    )
    peer = combine_effects(womens["uplift"].to_numpy(), (rates * (1 - rates) / sizes).sum(axis=1)).test_homogeneity()
    assert womens["heterogeneity_p_value"].to_list() == pytest.approx([peer.pvalue] * 3, rel=0.01)


def test_qini_matches_the_reference(hillstrom, reference):
    expected = reference("hillstrom.json")["uplift"][2]
    rows = hillstrom.with_columns(score=pl.col("womens") + pl.col("history") / 1e4 + pl.int_range(pl.len()) / 1e12)
    table = lk.uplift_gains(rows, "visit", "segment", "score", **CONTROL).filter(arm="Womens E-Mail")
    np.testing.assert_allclose(table["cum_incremental"], expected["qini_at_deciles"], rtol=0.005)
    fine = lk.uplift_gains(rows, "visit", "segment", "score", **CONTROL, treatment="Womens E-Mail", bins=1000)
    assert (fine["cum_incremental"] - fine["cum_random"]).mean() == pytest.approx(
        expected["area_over_random_div_n"], rel=0.005
    )


def test_a_score_with_ties_gives_one_table_in_any_row_order(hillstrom):
    first, second = (
        lk.uplift_gains(rows, "visit", "segment", "womens", **CONTROL) for rows in (hillstrom, hillstrom.sort("visit"))
    )
    assert_frame_equal(first, second)
    assert first["uplift"][:5].to_list() == pytest.approx([first["uplift"][0]] * 5)


@pytest.mark.parametrize("outcome", ["bought", "spend"])
@pytest.mark.parametrize("rows", [2000, 300_000])
def test_each_bin_is_the_uplift_of_its_rows(outcome, rows):
    data = trial(rows).sort("before", descending=True).with_columns(bin=pl.int_range(pl.len()) // (rows // 2))
    table, shared = (
        lk.uplift_gains(data, outcome, "arm", "before", control="none", bins=2),
        ["n", "mean", "uplift"],
    )
    with collected_notes():
        by_bin = lk.uplift(data, outcome, "arm", control="none", by="bin")
    assert_frame_equal(table[shared], by_bin[shared], check_dtypes=False)
    # Where skew matters, each draws the arms again from a histogram with edges of its own.
    reaches = ((each["uplift"] - each["uplift_low"]).to_numpy() for each in (table, by_bin))
    np.testing.assert_allclose(*reaches, rtol=0.05 if (outcome, rows) == ("spend", 2000) else 1e-6)
    assert table["cum_incremental_high"][1] == pytest.approx(
        lk.uplift(data, outcome, "arm", control="none")["incremental_high"][0]
    )


@pytest.mark.parametrize(("outcome", "worth"), [("bought", 1), ("spend", 40)])
@pytest.mark.parametrize("pre", [None, "before"])
def test_intervals_and_p_values_keep_their_promise(outcome, worth, pre):
    def replicates(effect):
        data = trial(1_000_000, effect=effect).with_columns(sample=pl.int_range(pl.len()) // 1000)
        return lk.uplift(data, outcome, "arm", control="none", by="sample", pre=pre)

    real, none = replicates(0.05), replicates(0)
    for name, truth in (("uplift", 0.05 * worth), ("relative_uplift", 0.25)):
        assert 0.93 < ((real[f"{name}_low"] < truth) & (real[f"{name}_high"] > truth)).mean() < 0.97
    for name in ("p_value", "balance_p_value")[: 2 if pre else 1]:
        assert 0.03 < (none[name] < 0.05).mean() < 0.07


@pytest.mark.parametrize("outcome", ["bought", "spend"])
def test_equal_segments_differ_one_time_in_twenty(outcome):
    data = trial(2_400_000).with_columns(segment=pl.int_range(pl.len()) % 4)
    found = [
        lk.uplift(each, outcome, "arm", control="none", by="segment")["heterogeneity_p_value"][0]
        for each in data.iter_slices(4000)
    ]
    assert 0.025 < np.mean(np.less(found, 0.05)) < 0.075


def test_pre_gives_the_analysis_of_covariance_and_names_unlike_arms():
    data = trial(5000).with_columns(tier=pl.col("w").cast(pl.String) + "x", y=pl.col("spend") + 100 * pl.col("before"))
    row = lk.uplift(data, "y", "arm", control="none", pre=["before", "tier"]).row(0, named=True)
    peer = smf.ols("y ~ arm + before + tier", data.to_pandas()).fit(cov_type="HC2")
    assert (row["uplift"], row["uplift_high"]) == pytest.approx(
        (-peer.params.iloc[1], -peer.conf_int().iloc[1, 0]), rel=1e-3
    )
    assert row["variance_reduction"] > 0.5
    with pytest.warns(lk.LiftkitWarning, match="arms differed in 'before'"):
        lk.uplift(
            data.filter((pl.col("arm") == "none") | (pl.col("before") > 0.2)), "y", "arm", control="none", pre="before"
        )


def test_a_weight_of_three_is_three_rows():
    data = trial(3000)
    repeated = data[np.repeat(np.arange(3000), data["w"])]
    for call, extra in ((lk.uplift, {"pre": "before"}), (lk.uplift_gains, {"score": "before"})):
        with collected_notes():
            weighted, plain = (
                call(data, "spend", "arm", control="none", weight="w", **extra),
                call(repeated, "spend", "arm", control="none", **extra),
            )
        assert_frame_equal(weighted, plain, check_dtypes=False)


def test_a_segment_without_a_control_and_a_campaign_without_events():
    data = {"arm": list("aabbb"), "y": ["No"] * 5, "g": [1, 1, 1, 1, 2]}
    table = lk.uplift(data, "y", "arm", control="a", by="g")
    assert (
        table["uplift", "p_value", "n_control"].rows() == [(0, 1, 2), (None, None, 0)] and table["uplift_high"][0] > 0.5
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"control": "holdout"}, "not an arm of 'arm', which holds 'mail', 'none'"),
        ({"arm": pl.lit("none")}, {}, "no arm but the control"),
        ({"arm": pl.when(pl.col("w") > 0).then("arm")}, {}, "arm 'arm' is null"),
        ({"bought": pl.col("bought") + 1}, {}, "positive="),
        ({"bought": pl.when(pl.col("w") > 0).then("bought")}, {}, "outcome 'bought' is null"),
        ({}, {"cost": 1}, "value is what one event is worth"),
        ({}, {"pre": "bought"}, "known before the campaign"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.uplift(trial(100).with_columns(**change), "bought", "arm", **{"control": "none"} | options)


def test_sample_size_matches_statsmodels_every_way_round():
    row = lk.sample_size(base_rate=0.05, uplift=0.01).row(0, named=True)
    peer = power_proportions_2indep(0.01, 0.05, row["n_contact"], ratio=1 / 9, return_results=False)
    assert peer == pytest.approx(0.8, abs=1e-4)
    assert lk.sample_size(base_rate=0.05, n=row["n"])["uplift"].item() == pytest.approx(0.01, rel=1e-4)
    assert lk.sample_size(base_rate=0.05, n=row["n"], uplift=0.01, holdout=None)["holdout"].item() == pytest.approx(
        0.1, abs=1e-4
    )
    assert lk.sample_size(base_rate=0.05, n=row["n"] // 2, uplift=0.01)["power"].item() < 0.55
    with pytest.raises(lk.DataError, match="Even holding out half"):
        lk.sample_size(base_rate=0.05, n=1000, uplift=0.01, holdout=None)


def test_a_trial_of_that_size_finds_the_effect_four_times_in_five():
    n = lk.sample_size(base_rate=0.2, uplift=0.08, holdout=0.3)["n"].item()
    data = trial(1000 * n, effect=0.08).with_columns(sample=pl.int_range(pl.len()) // n)
    assert 0.76 < (lk.uplift(data, "bought", "arm", control="none", by="sample")["p_value"] < 0.05).mean() < 0.84


@pytest.mark.parametrize("outcome", ["conversion", "spend"])
def test_small_and_unlike_segments_of_a_random_trial_raise_no_false_alarm(hillstrom, outcome):
    alarms = []
    for seed in range(10):
        rows = hillstrom.with_columns(pl.col("segment").shuffle(seed))
        with collected_notes() as notes:
            table = lk.uplift(rows, outcome, "segment", **CONTROL, by=["history_segment", "recency"], pre="history")
        alarms.append([(table["heterogeneity_p_value"] < 0.05).any(), "may be biased" in " ".join(notes)])
    assert (np.sum(alarms, axis=0) <= 2).all()
