"""Design effects: how much more a statistic varies than it would if its rows were independent counts.

There are two causes. The rows of one customer have correlated errors. And a fractional weight is a sampling weight,
so its row is one observation, however many customers it stands for.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Floats, Ints, ratio
from liftkit.engine.parallel import run_all

_MOST_STATISTICS = 24


@dataclass(frozen=True)
class WeightSummary:
    """The count, sum and sum of squares of the non-zero weights. Summaries of separate partitions add up."""

    rows: int
    total: float
    squares: float
    are_sampling: bool

    @staticmethod
    def of(weights: Floats | None) -> "WeightSummary":
        if weights is None:
            return WeightSummary(0, 0.0, 0.0, False)
        rows, are_sampling = int(np.count_nonzero(weights)), bool((weights != np.rint(weights)).any())
        return WeightSummary(rows, float(weights.sum()), float(weights @ weights), are_sampling)

    def __add__(self, other: "WeightSummary") -> "WeightSummary":
        sums = self.rows + other.rows, self.total + other.total, self.squares + other.squares
        return WeightSummary(*sums, self.are_sampling or other.are_sampling)

    @property
    def design_effect(self) -> float:
        """Kish's design effect. The total weight divided by it is the effective sample size."""
        return self.squares / self.total if self.are_sampling else 1.0

    @property
    def unit(self) -> float:
        """The weight of one observation, on average."""
        return self.total / self.rows if self.are_sampling else 1.0


@dataclass(frozen=True)
class SamplingDesign:
    """How rows were sampled. `customers` numbers each row's customer within its group, or is None if none repeats."""

    weights: Floats
    are_sampling: bool
    groups: Ints
    group_count: int
    customers: Ints | None

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values, self.group_count).astype(np.float64)

    def centre(self, values: Floats, classes: Ints | None = None) -> Floats:
        """Subtract the mean of each row's group, or of its class (0 or 1) within that group."""
        cells = self.groups if classes is None else 2 * self.groups + classes
        return values - ratio(np.bincount(cells, values * self.weights), np.bincount(cells, self.weights)).take(cells)

    def effect(self, influence: Floats) -> Floats:
        """The design effect by group. `influence` is how far a unit of each row's weight moves the statistic."""
        moves = influence * self.weights
        as_counts = self.total(moves * influence)
        variance = self.total(moves**2) if self.are_sampling else as_counts.copy()
        if self.customers is not None:  # add the products of each customer's different rows
            variance += self.total(moves * (np.bincount(self.customers, moves).take(self.customers) - moves))
        plain = ratio(self.total(self.weights**2), self.total(self.weights)) if self.are_sampling else 1.0
        is_known = (as_counts > 1e-18 * self.total(self.weights)) & (variance > 1e-9 * as_counts * plain)
        return np.where(is_known, ratio(variance, as_counts), np.nan_to_num(plain, nan=1))

    def effects(self, influence_at: Callable[[int], Floats], count: int) -> Floats:
        """The design effects of a series of statistics, such as bins. In a long series, most are interpolated."""
        measured = np.unique(np.linspace(0, count - 1, min(count, _MOST_STATISTICS)).round().astype(int))
        found = np.column_stack(run_all(lambda place: self.effect(influence_at(place)), measured.tolist()))
        places = np.interp(np.arange(count), measured, np.arange(len(measured)))
        before, share = np.floor(places).astype(int), places % 1
        return np.asarray(found[:, before] * (1 - share) + found[:, np.ceil(places).astype(int)] * share)


def shares_design_effect(levels: Ints, customers: Ints) -> float:
    """The average design effect of the levels' shares of the rows. Levels and customers are numbered from 0."""
    shares, sizes = np.bincount(levels) / len(levels), np.bincount(customers).astype(np.float64)
    cells = np.unique(customers.astype(np.int64) * len(shares) + levels, return_counts=True)[1]
    # Sum, over customers and levels, the squared gap between the rows observed and the rows expected.
    squares = cells @ cells - 2 * sizes.take(customers) @ shares.take(levels) + sizes @ sizes * (shares @ shares)
    return max(float(np.nan_to_num(ratio(squares, len(levels) * (1 - shares @ shares)))), 1.0)
