import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.models.generated import customers, fitted, graded


def surveyed(data):
    return data.with_columns(w=np.random.default_rng(0).lognormal(3, 1, data.height))


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_errors_are_the_sandwich():
    data = surveyed(customers())
    peer = sm.GLM(
        data["y"].to_numpy(),
        sm.add_constant(data["x", "z"].to_numpy()),
        sm.families.Binomial(),
        var_weights=data["w"].to_numpy(),
    )
    model = lk.logistic(data, "y", ["x", "z"], weight="w")
    np.testing.assert_allclose(model.terms["std_error"], peer.fit(cov_type="HC0").bse, rtol=1e-4)
    assert model.summary.n == pytest.approx(data["w"].sum())


@pytest.mark.parametrize("kind", ["multinomial", "ordinal"])
def test_errors_are_the_spread_over_resampled_rows(kind):
    data = graded(2000).with_columns(w=0.3 + 2 * (pl.col("y") == "low") + pl.col("x").abs())
    draws = [
        fitted(kind, data.sample(fraction=1, with_replacement=True, seed=seed), ["x"], weight="w")
        for seed in range(200)
    ]
    spread = np.std([each.terms["estimate"] for each in draws], axis=0)
    np.testing.assert_allclose(fitted(kind, data, ["x"], weight="w").terms["std_error"], spread, rtol=0.15)


@pytest.mark.parametrize("firth", [False, True])
def test_their_scale_changes_no_interval_or_test(firth):
    given = surveyed(customers(800))
    scaled = given.with_columns(pl.col("w") / 1e4)
    one, other = (lk.logistic(each, "y", weight="w", firth=firth) for each in (given, scaled))
    assert_frame_equal(one.terms, other.terms)
    assert_frame_equal(one.feature_tests(given), other.feature_tests(scaled))
