"""The difference between two groups' means, from their totals. NaN where it is undefined."""

from dataclasses import dataclass

import numpy as np

from liftkit.runtime.arrays import Array, Floats, ratio
from liftkit.stats.intervals import chi_square_p, two_sided_p, wilson, z_value


@dataclass(frozen=True)
class Sample:
    n: Floats
    mean: Floats
    squares: Floats  # about the mean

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


def sample_of(n: Floats, total: Floats, total_of_squares: Floats) -> Sample:
    mean = ratio(total, n)
    return Sample(n, mean, np.maximum(total_of_squares - total * mean, 0))


@dataclass(frozen=True)
class Difference:
    estimate: Floats
    low: Floats
    high: Floats
    p_value: Floats
    variance: Floats


def of_rates(first: Sample, second: Sample, level: float) -> Difference:
    """Newcombe's interval, which holds with few or no events, and the pooled z test."""
    rates = [np.clip(each.mean, 0, 1) for each in (first, second)]
    (first_low, first_high), (second_low, second_high) = (
        wilson(rate, each.n, level) for rate, each in zip(rates, (first, second), strict=True)
    )
    estimate = rates[0] - rates[1]
    pooled = ratio(rates[0] * first.n + rates[1] * second.n, first.n + second.n)
    null_error = np.sqrt(np.abs(pooled * (1 - pooled)) * ratio(first.n + second.n, first.n * second.n))
    # With one event and one non-event added to each, so that a group with none is not taken for certain.
    drawn_in = [
        ((rate * each.n + 1) / (each.n + 2), each.n + 2) for rate, each in zip(rates, (first, second), strict=True)
    ]
    return Difference(
        estimate,
        estimate - np.hypot(rates[0] - first_low, second_high - rates[1]),
        estimate + np.hypot(first_high - rates[0], rates[1] - second_low),
        two_sided_p(np.where(estimate == 0, 0, ratio(estimate, null_error))),
        np.add(*(rate * (1 - rate) / n for rate, n in drawn_in)),
    )


def of_means(first: Sample, second: Sample, level: float) -> Difference:
    """Welch's interval and test."""
    from scipy.special import stdtr, stdtrit

    estimate, variance = first.mean - second.mean, first.variance_of_mean + second.variance_of_mean
    degrees = ratio(variance**2, np.add(*(ratio(each.variance_of_mean**2, each.n - 1) for each in (first, second))))
    reach = stdtrit(degrees, (1 + level) / 2) * np.sqrt(variance)
    p_value = 2 * stdtr(degrees, -np.abs(ratio(estimate, np.sqrt(variance))))
    return Difference(estimate, estimate - reach, estimate + reach, p_value, variance)


def relative_interval(first: Sample, second: Sample, level: float) -> tuple[Floats, Floats]:
    """For first / second - 1, on the log scale. Both means must be above zero."""
    means = [np.where(each.mean > 0, each.mean, np.nan) for each in (first, second)]
    error = np.sqrt(first.variance_of_mean / means[0] ** 2 + second.variance_of_mean / means[1] ** 2)
    with np.errstate(over="ignore"):
        factor = np.exp(z_value(level) * error)
    return means[0] / means[1] / factor - 1, means[0] / means[1] * factor - 1


def heterogeneity_p(estimates: Floats, variances: Floats) -> Floats:
    """Cochran's Q test that the estimates down each column are of one quantity."""
    weights = np.nan_to_num(ratio(np.where(np.isnan(estimates), np.nan, 1), variances))
    estimates = np.nan_to_num(estimates)
    common = ratio((weights * estimates).sum(axis=0), weights.sum(axis=0))
    return chi_square_p((weights * (estimates - common) ** 2).sum(axis=0), np.count_nonzero(weights, axis=0) - 1.0)
