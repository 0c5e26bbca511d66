"""Two-sample tests and intervals for a difference in rates or means, and Cochran's Q. Undefined results are NaN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Array, Flags, Floats, ratio
from liftkit.stats.intervals import chi_square_p, two_sided_p, wilson, z_value
from liftkit.stats.permutation import NullDistribution

_ROUNDS = 20
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Sample:
    n: Floats
    mean: Floats
    squares: Floats  # the sum of squares about the mean

    def __getitem__(self, places: slice | Array | tuple[object, ...]) -> "Sample":
        return Sample(self.n[places], self.mean[places], self.squares[places])  # type: ignore[index]

    def __add__(self, other: "Sample") -> "Sample":
        n, gap = self.n + other.n, np.nan_to_num(other.mean - self.mean)
        share = np.nan_to_num(ratio(other.n, n))
        mean = np.where(self.n > 0, self.mean + gap * share, other.mean)
        return Sample(n, mean, self.squares + other.squares + gap**2 * self.n * share)

    @property
    def variance_of_mean(self) -> Floats:
        return ratio(self.squares, self.n * np.maximum(self.n - 1, 0))

    def deflate(self, design_effects: Floats | float) -> "Sample":
        """The sample of independent rows that has the same precision."""
        return Sample(self.n / design_effects, self.mean, self.squares / design_effects)


def effective_sample(weighted: Sample, twice_weighted: Sample) -> Sample:
    """The unweighted sample as precise as one with sampling weights. `twice_weighted` uses the weights squared."""
    n = np.nan_to_num(ratio(weighted.n**2, twice_weighted.n))
    squares = twice_weighted.squares + twice_weighted.n * np.nan_to_num(twice_weighted.mean - weighted.mean) ** 2
    return Sample(n, weighted.mean, np.nan_to_num(squares * ratio(n, weighted.n) ** 2))


def sample_of(n: Floats, total: Floats, total_of_squares: Floats) -> Sample:
    mean = ratio(total, n)
    return Sample(n, mean, np.maximum(total_of_squares - total * mean, 0))


@dataclass(frozen=True)
class Difference:
    estimate: Floats
    low: Floats
    high: Floats
    p_value: Floats
    relative_low: Floats  # bounds first / second - 1, where both means are above zero
    relative_high: Floats
    variance_at: Callable[[Floats], Floats]  # the estimate's variance at a given true difference

    def where(self, condition: Flags, other: "Difference") -> "Difference":
        def variance_at(truth: Floats) -> Floats:
            return np.where(condition, self.variance_at(truth), other.variance_at(truth))

        names = (name for name in vars(self) if name != "variance_at")
        chosen = {name: np.where(condition, getattr(self, name), getattr(other, name)) for name in names}
        return Difference(**chosen, variance_at=variance_at)


def compare_rates(first: Sample, second: Sample, level: float) -> Difference:
    """Newcombe's interval, which holds with few or no events, and the pooled z test."""
    rates = [np.clip(each.mean, 0, 1) for each in (first, second)]
    sizes = [_trials(each) for each in (first, second)]
    first_low, first_high = wilson(rates[0], sizes[0], level)
    second_low, second_high = wilson(rates[1], sizes[1], level)
    estimate = rates[0] - rates[1]
    pooled = ratio(rates[0] * sizes[0] + rates[1] * sizes[1], sizes[0] + sizes[1])
    null_error = np.sqrt(np.abs(pooled * (1 - pooled)) * ratio(sizes[0] + sizes[1], sizes[0] * sizes[1]))

    def variance_at(truth: Floats) -> Floats:
        """Use rates near the pooled one, since a small arm's own rate gives the least variance where it errs most."""
        total = sizes[0] + sizes[1]
        apart = pooled + truth * ratio(sizes[1], total), pooled - truth * ratio(sizes[0], total)
        kept_in = (np.clip(rate, 1 / (total + 2), 1 - 1 / (total + 2)) for rate in apart)
        return np.asarray(np.add(*(ratio(rate * (1 - rate), n) for rate, n in zip(kept_in, sizes, strict=True))))

    return Difference(
        estimate,
        estimate - np.hypot(rates[0] - first_low, second_high - rates[1]),
        estimate + np.hypot(first_high - rates[0], rates[1] - second_low),
        two_sided_p(np.where(estimate == 0, 0, ratio(estimate, null_error))),
        *_log_ratio_interval(first, second, level),
        variance_at,
    )


def _trials(sample: Sample) -> Floats:
    """The number of yes/no trials with the same variance. It differs from `n` under sampling weights or strata."""
    binomial = sample.n * sample.mean * (1 - sample.mean)
    return np.where((binomial > 1e-9) & (sample.squares > 1e-9), sample.n * ratio(binomial, sample.squares), sample.n)


def compare_means(first: Sample, second: Sample, level: float, nulls: Sequence[NullDistribution | None]) -> Difference:
    """Welch's t test. It uses a comparison's permutation distribution if there is one, and otherwise Student's."""
    from scipy.special import stdtr, stdtrit

    estimate, variance = first.mean - second.mean, first.variance_of_mean + second.variance_of_mean
    estimate = np.where(np.abs(estimate) < _ROUNDING * np.abs(first.mean), 0, estimate)
    degrees = ratio(variance**2, np.add(*(ratio(each.variance_of_mean**2, each.n - 1) for each in (first, second))))
    errors, z = np.sqrt(variance), z_value(level)
    t, highest = ratio(estimate, errors), stdtrit(degrees, (1 + level) / 2)
    lowest, p_value, is_skewed = -highest, 2 * stdtr(degrees, -np.abs(t)), np.zeros(t.shape, bool)
    for place, null in enumerate(nulls):
        if null is not None and np.isfinite(t.flat[place]):
            lowest.flat[place], highest.flat[place] = min(null.t_at(-z), 0), max(null.t_at(z), 0)
            p_value.flat[place], is_skewed.flat[place] = two_sided_p(np.array(null.z_of(t.flat[place]))), True
    fieller = _fieller(first, second, lowest, highest)
    least, most = np.where(is_skewed, fieller, _log_ratio_interval(first, second, level))
    below, above = (np.where(is_skewed, variance * (edge / z) ** 2, variance) for edge in (highest, lowest))
    low, high = estimate - highest * errors, estimate - lowest * errors
    return Difference(estimate, low, high, p_value, least, most, lambda truth: np.where(truth < estimate, below, above))


def _log_ratio_interval(first: Sample, second: Sample, level: float) -> tuple[Floats, Floats]:
    means = [np.where(each.mean > 0, each.mean, np.nan) for each in (first, second)]
    error = np.sqrt(first.variance_of_mean / means[0] ** 2 + second.variance_of_mean / means[1] ** 2)
    with np.errstate(over="ignore"):
        factor = np.exp(z_value(level) * error)
    return means[0] / means[1] / factor - 1, means[0] / means[1] * factor - 1


def _fieller(first: Sample, second: Sample, lowest: Floats, highest: Floats) -> tuple[Floats, Floats]:
    """Fieller's interval: the ratios r whose t for `first - r * second` is within the limits. It may be unbounded."""
    a, b = (np.where(each.mean > 0, each.mean, np.nan) for each in (first, second))
    u, v = first.variance_of_mean, second.variance_of_mean
    low_root, high_root = (np.sqrt(np.maximum(a**2 * v + b**2 * u - t**2 * u * v, 0)) for t in (highest, lowest))
    low = ratio(np.maximum(a**2 - highest**2 * u, 0), a * b + highest * low_root)
    return low - 1, ratio(a * b - lowest * high_root, np.maximum(b**2 - lowest**2 * v, 0)) - 1


def heterogeneity_p(found: Difference, is_tested: Flags) -> Floats:
    """The p-value of Cochran's Q test that the estimates in each column share one true value."""
    is_tested = is_tested & ~np.isnan(found.estimate)
    estimates, common = np.nan_to_num(found.estimate), np.zeros(found.estimate.shape[1])
    for _ in range(_ROUNDS):
        weights = np.nan_to_num(ratio(is_tested * 1.0, found.variance_at(common)))
        common = np.nan_to_num(ratio((weights * estimates).sum(axis=0), weights.sum(axis=0)))
    return chi_square_p((weights * (estimates - common) ** 2).sum(axis=0), np.count_nonzero(weights, axis=0) - 1.0)
