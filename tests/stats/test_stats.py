import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import liftkit as lk
from liftkit.stats.intervals import wilson
from liftkit.stats.newton import Expansion, independent_columns, maximise
from liftkit.stats.ordering import descending_order


def test_wilson_matches_statsmodels():
    events, trials = np.array([0, 1, 17, 40]), np.array([10, 300, 50, 40])
    expected = proportion_confint(events, trials, alpha=0.1, method="wilson")
    np.testing.assert_allclose(wilson(events / trials, trials, 0.9), expected, atol=1e-12)


@given(st.lists(st.one_of(st.floats(0, 1e9), st.integers(0, 40).map(lambda ulps: 1 + ulps * 2.0**-52))))
def test_descending_order_is_a_stable_sort(values):
    values = np.abs(np.array(values, float))
    assert descending_order(values).tolist() == np.argsort(-values, kind="stable").tolist()


def test_dependent_columns_are_found_across_panels():
    x = np.random.default_rng(0).normal(size=(500, 300))
    x[:, 150], x[:, 299], x[:, 7] = x[:, 3] - x[:, 140], x[:, 200], 0
    gram = x.T @ x
    assert np.flatnonzero(~independent_columns(gram, 1e-11 * np.diag(gram))).tolist() == [7, 150, 299]


def test_failure_to_converge_is_an_error():
    def endless(point):
        return Expansion(float(point[0]), np.ones(1), np.eye(1))

    with pytest.raises(lk.DataError, match="did not converge"):
        maximise(endless, np.zeros(1), is_large=lambda _: False)
