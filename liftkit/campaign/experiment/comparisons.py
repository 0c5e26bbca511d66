"""Compares each treated arm with the control, within each group, from sums over the trial's cells.

A cell is one arm of one stratum, and a stratum lies in one group. Without `strata=`, each group is one stratum.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from liftkit.campaign.experiment.arms import Arms, TrialRows
from liftkit.engine.arrays import Flags, Floats, Ints, ratio
from liftkit.engine.partitions import Partitioned
from liftkit.stats import permutation, two_sample
from liftkit.stats.two_sample import Difference, Sample


@dataclass(frozen=True)
class Cells:
    arms: Arms
    groups: Ints  # each stratum's group, in rising order
    are_sampling: bool  # whether the weights are sampling weights

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.groups), len(self.arms.labels.values)

    @cached_property
    def firsts(self) -> Ints:
        """Each group's first stratum."""
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    def total(self, rows: TrialRows, values: Floats | None) -> Floats:
        return np.bincount(rows.cells, values, self.shape[0] * self.shape[1]).astype(np.float64).reshape(self.shape)

    def by_group(self, by_stratum: Floats) -> Floats:
        return np.add.reduceat(by_stratum, self.firsts)

    def sample(self, rows: TrialRows, weights: Floats | None) -> Sample:
        def total(values: Floats) -> Floats:
            return self.total(rows, values if weights is None else values * weights)

        n = self.total(rows, weights)
        mean = ratio(total(rows.values), n)
        return Sample(n, mean, total((rows.values - np.nan_to_num(mean).take(rows.cells)) ** 2))


class Comparisons:
    """Arrays are indexed by group and treated arm. Each stratum is weighted by its share of the treated."""

    def __init__(self, cells: Cells, parts: Partitioned[TrialRows]) -> None:
        self.cells, self._parts, arms = cells, parts, cells.arms
        self._weighted = self.by_cell = parts.reduce(lambda rows: cells.sample(rows, rows.weights))
        if cells.are_sampling:
            twice, self._rows = parts.reduce(
                lambda rows: (cells.sample(rows, np.square(np.asarray(rows.weights))), cells.total(rows, None))
            )
            self.by_cell = two_sample.effective_sample(self._weighted, twice)
        self._columns = arms.treated, [arms.control] * len(arms.treated)
        treated, control = (self._weighted.n[:, each] for each in self._columns)
        self.is_stratified = len(cells.firsts) < len(cells.groups)
        is_usable: Flags = (treated * control > 0) | (not self.is_stratified)
        self.n, self.n_control = cells.by_group(treated * is_usable), cells.by_group(control * is_usable)
        self.unmatched = float(((treated + control) * ~is_usable).max(axis=1).sum())  # customers left out
        self.shares = np.nan_to_num(ratio(treated * is_usable, self.n[cells.groups]))

    @cached_property
    def sides(self) -> tuple[Sample, Sample]:
        """The treated and the control, each as the unweighted, unstratified sample with the same precision."""
        treated, control = (self.by_cell[:, each] for each in self._columns)
        if not self.is_stratified:
            return treated, control
        both = treated + control
        return self._over_strata(treated, both), self._over_strata(control, both)

    def _over_strata(self, own: Sample, both: Sample) -> Sample:
        # A lone customer has no variance of its own, and borrows its stratum's.
        variances = np.where(own.n > 1, own.variance_of_mean, both.variance_of_mean * both.n)
        inverse_n, mean, variance = (
            self.cells.by_group(np.nan_to_num(each))
            for each in (ratio(self.shares**2, own.n), self.shares * own.mean, self.shares**2 * variances)
        )
        n = np.nan_to_num(ratio(1, inverse_n))
        return Sample(n, np.where(n > 0, mean, np.nan), variance * n * np.maximum(n - 1, 0))

    def compare_rates(self, level: float) -> Difference:
        return two_sample.compare_rates(*self.sides, level)

    def compare_means(self, level: float) -> Difference:
        cells, weighted = self.cells, self._weighted
        pooled = reduce(add, (weighted[:, [arm]] for arm in range(cells.shape[1])))
        deviations = np.nan_to_num(np.sqrt(ratio(pooled.squares, pooled.n)))
        units = deviations * (ratio(weighted.n, self._rows) if cells.are_sampling else np.ones(cells.shape))
        centres, scales = np.broadcast_to(pooled.mean, cells.shape).ravel(), np.nan_to_num(ratio(1, units)).ravel()

        def histogram(rows: TrialRows) -> Floats:
            values, counts = (rows.values - centres.take(rows.cells)) * scales.take(rows.cells), rows.weights
            if cells.are_sampling:  # each row is one draw, and moves the mean in proportion to its weight
                values, counts = values * np.asarray(rows.weights), None
            return permutation.histogram(rows.cells, len(centres), values, counts)

        histograms = self._parts.reduce(histogram).reshape(*cells.shape, 2, -1)
        strata = np.split(np.arange(cells.shape[0]), cells.firsts[1:])
        pairs = [
            (histograms[own, arm], histograms[own, cells.arms.control], self.shares[own, place] * deviations[own, 0])
            for own in strata
            for place, arm in enumerate(cells.arms.treated)
        ]
        return two_sample.compare_means(*self.sides, level, permutation.null_distributions(pairs))
