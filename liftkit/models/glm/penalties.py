"""Lasso, ridge and normal-prior penalties, and the objective that solvers maximise: log-likelihood minus penalty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from liftkit.engine.arrays import Flags, Floats
from liftkit.models.glm.design_matrix import BatchParts
from liftkit.models.glm.likelihood import Likelihood
from liftkit.stats.optimize.newton import Derivatives


@dataclass(frozen=True)
class Pool:
    """A normal prior on how far a category's levels lie from their frequency-weighted mean."""

    columns: slice
    shares: Floats
    precision: float


@dataclass(frozen=True)
class Penalty:
    """Costs `l1 * |b| + l2 * b**2 / 2` in log-likelihood for each column's `b` in design units, plus the pools."""

    l1: Floats
    l2: Floats
    pools: tuple[Pool, ...] = ()

    def __add__(self, other: "Penalty") -> "Penalty":
        return Penalty(self.l1 + other.l1, self.l2 + other.l2, self.pools + other.pools)

    def __mul__(self, factor: float) -> "Penalty":
        pools = tuple(replace(pool, precision=pool.precision * factor) for pool in self.pools)
        return Penalty(self.l1 * factor, self.l2 * factor, pools)

    def reaches(self) -> Flags:
        return np.asarray((self.l1 > 0) | (self.diagonal() > 0))

    def pull(self, table: Floats) -> Floats:
        """The gradient of the smooth part, for each row of coefficients."""
        pull = table * self.l2
        for pool in self.pools:
            distances = table[:, pool.columns] - (table[:, pool.columns] @ pool.shares)[:, None]
            pull[:, pool.columns] += pool.precision * (distances - distances.sum(axis=1, keepdims=True) * pool.shares)
        return pull

    def diagonal(self) -> Floats:
        diagonal = self.l2.copy()
        for pool in self.pools:
            diagonal[pool.columns] += pool.precision * (1 - 2 * pool.shares + len(pool.shares) * pool.shares**2)
        return diagonal


@dataclass(frozen=True)
class Objective:
    """The penalised log-likelihood over `unit`, the mean weight, so that tolerances hold for weights of any size."""

    likelihood: Likelihood
    penalty: Penalty
    unit: float

    @cached_property
    def l1(self) -> Floats:
        """The penalty's lasso part, which the derivatives leave out."""
        return self.likelihood.parameters.point(self.penalty.l1) / self.unit

    def on_rows(self, batches: BatchParts, share: float) -> "Objective":
        """The objective on some of the rows, with their share of the penalty."""
        return Objective(Likelihood(batches, self.likelihood.parameters), self.penalty * share, self.unit)

    def pull(self, point: Floats) -> Floats:
        parameters = self.likelihood.parameters
        return parameters.point(self.penalty.pull(parameters.table(point)))

    def log_likelihood(self, point: Floats, value: float) -> float:
        """Recover the log-likelihood from the objective's value at a point."""
        return value * self.unit + float(point @ self.pull(point)) / 2

    def gradient_at(self, point: Floats, diagonal: bool = False) -> Derivatives:
        data, pull = self.likelihood.gradient_at(point, diagonal), self.pull(point)
        curvature = self.likelihood.parameters.point(self.penalty.diagonal()) if diagonal else 0.0
        return self.per_unit(data.value - point @ pull / 2, data.gradient - pull, data.information + curvature)

    def derivatives(self, point: Floats, width: int | None = None) -> Derivatives:
        parameters = self.likelihood.parameters
        width = width or parameters.column_count
        data, pull, places = self.likelihood.derivatives(point, width), self.pull(point), parameters.within(width)
        information = data.information.copy()
        information[np.diag_indices_from(information)] += parameters.point(self.penalty.l2)[places]
        rows, columns = (each[parameters.columns < width] for each in (parameters.rows, parameters.columns))
        for pool in self.penalty.pools:
            for row in range(parameters.row_count):
                own = np.flatnonzero((rows == row) & (columns >= pool.columns.start) & (columns < pool.columns.stop))
                shares = pool.shares[columns[own] - pool.columns.start]
                block = np.eye(len(own)) - shares - shares[:, None] + len(pool.shares) * np.outer(shares, shares)
                information[np.ix_(own, own)] += pool.precision * block
        return self.per_unit(data.value - point @ pull / 2, data.gradient - pull[places], information)

    def per_unit(self, value: float | Floats, gradient: Floats, information: Floats) -> Derivatives:
        information /= self.unit
        return Derivatives(float(value) / self.unit, gradient / self.unit, information)
