import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import betainc
from statsmodels.stats.proportion import proportion_confint

import liftkit as lk
from liftkit.stats.argsort import descending_order
from liftkit.stats.distributions import binomial_at_least, binomial_at_most, fisher_at_least
from liftkit.stats.intervals import two_sided_p, wilson
from liftkit.stats.multiple_testing import q_values
from liftkit.stats.optimize.newton import Derivatives, independent_columns, maximise


def test_wilson_matches_statsmodels():
    events, trials = np.array([0, 1, 17, 40]), np.array([10, 300, 50, 40])
    expected = proportion_confint(events, trials, alpha=0.1, method="wilson")
    np.testing.assert_allclose(wilson(events / trials, trials, 0.9), expected, atol=1e-12)


def test_two_sided_p_matches_scipy_in_any_shape():
    z = np.array([[0, -1.96, 30], [np.inf, np.nan, 0.1]])
    np.testing.assert_allclose(two_sided_p(z), 2 * stats.norm.sf(np.abs(z)), rtol=1e-12)
    assert two_sided_p(np.array(0)).tolist() == 1 and two_sided_p(np.empty(0)).shape == (0,)


@given(st.lists(st.one_of(st.floats(-1e9, 1e9), st.integers(0, 40).map(lambda ulps: 1 + ulps * 2.0**-52))))
def test_descending_order_is_a_stable_sort(values):
    values = np.array([*values, np.nan], float)
    assert descending_order(values.copy()).tolist() == np.argsort(-values, kind="stable").tolist()


def test_dependent_columns_are_found_across_panels():
    x = np.random.default_rng(0).normal(size=(500, 300))
    x[:, 150], x[:, 299], x[:, 7] = x[:, 3] - x[:, 140], x[:, 200], 0
    gram = x.T @ x
    assert np.flatnonzero(~independent_columns(gram, 1e-11 * np.diag(gram))).tolist() == [7, 150, 299]


def test_failure_to_converge_is_an_error():
    def endless(point):
        return Derivatives(float(point[0]), np.ones(1), np.eye(1))

    with pytest.raises(lk.DataError, match="did not converge"):
        maximise(endless, np.zeros(1), is_large=lambda _: False)


def test_tails_match_scipy():
    random = np.random.default_rng(0)
    trials = np.floor(10 ** random.uniform(0, 6, 3000))
    chances = np.append([0, 1, 0, 1], random.random(2996) ** 4)
    counts = np.clip(np.floor(trials * chances + random.normal(0, 4, 3000) * np.sqrt(trials * chances + 1)), 0, trials)
    expected = stats.binom.sf(counts - 1, trials, chances), stats.binom.cdf(counts, trials, chances)
    found = binomial_at_least(counts, trials, chances), binomial_at_most(counts, trials, chances)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)

    first, second = random.integers(0, 501, (2, 3000))
    both = random.integers(np.maximum(first + second - 500, 0), np.minimum(first, second) + 1)
    found = fisher_at_least(both * 1.0, first * 1.0, second * 1.0, 500.0)
    np.testing.assert_allclose(found, stats.hypergeom.sf(both - 1, 500, first, second), rtol=1e-8)


@given(st.lists(st.floats(0, 1), min_size=1), st.integers(0, 50))
def test_q_values_count_the_tests_not_made(p_values, more):
    expected = stats.false_discovery_control(p_values + [1] * more)[: len(p_values)]
    np.testing.assert_allclose(q_values(np.array(p_values), len(p_values) + more), expected, atol=1e-300)


def test_binomial_tails_of_fractional_counts_are_the_incomplete_beta():
    random = np.random.default_rng(0)
    trials, chances = 10 ** random.uniform(-1, 5, 5000), 10 ** random.uniform(-5, 0, 5000)
    counts = np.minimum(trials * chances * 10 ** random.uniform(-1, 1, 5000), trials)
    expected = betainc(counts, trials - counts + 1, chances)
    np.testing.assert_allclose(binomial_at_least(counts, trials, chances), expected, rtol=1e-7, atol=1e-200)
