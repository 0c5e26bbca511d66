"""The one form that every feature takes: some functions of numbers, each times an effect that depends on a cell.

A number is one function and one cell; a category is the function 1 and a cell a level; a spline is several functions;
an interaction has two numbers, two categories, or one of each. A number's nulls are a part of their own.
"""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.partitions import Partitioned
from liftkit.models.features.columns import EncodedColumns
from liftkit.stats.quantiles import Weighted, quantiles, without_repeats

_BACKFITS = 200


@dataclass(frozen=True, eq=False)
class Term:
    feature: str
    numbers: list[str]  # multiplied together; `knots` are those of the first
    knots: list[float]
    categories: list[str]
    shares: Floats  # of the training rows in each cell, with an axis a category
    term_cells: list[int]  # the rest are references, or were not seen
    terms: list[str]  # for each function, one for each of those cells
    means: Floats  # of the terms, in training

    def __post_init__(self) -> None:
        if not (
            len(self.terms) == self.functions * len(self.term_cells)
            and self.means.shape == (len(self.terms),)
            and self.shares.ndim == len(self.categories) <= 2
            and self.shares.sum() > 0 <= self.shares.min()
            and all(0 <= cell < self.shares.size for cell in self.term_cells)
            and (self.categories or (self.numbers and self.term_cells == [0]))
            and (not self.knots or (self.numbers and len(self.knots) > 2 and self.knots == sorted(set(self.knots))))
        ):
            raise ValueError(f"the terms of {self.feature!r} do not fit together")

    @property
    def functions(self) -> int:
        return max(len(self.knots) - 1, 1)

    @property
    def columns(self) -> list[str]:
        return self.numbers + self.categories

    def basis(self, readings: EncodedColumns) -> list[Floats]:
        values = {name: readings[name].values.astype(np.float64, copy=False) for name in self.numbers}
        return basis_of(self.numbers, self.knots, values)

    def cells(self, readings: EncodedColumns) -> Ints:
        return cells_of([readings[name].codes for name in self.categories], self.shares.shape)

    def table(self, coefficients: Floats) -> Floats:
        """From coefficients by predictor and term, the effects by predictor, function and cell."""
        table = np.zeros((len(coefficients), self.functions, self.shares.size))
        table[:, :, self.term_cells] = coefficients.reshape(*table.shape[:2], len(self.term_cells))
        if self.categories:
            table = np.where(self.shares.ravel() > 0, table, self._averages(table))
        return table

    def _averages(self, table: Floats) -> Floats:
        """For cells not seen: the weighted mean effect or, with two categories, the nearest sum of one for each."""
        if len(self.categories) == 1:
            return np.asarray(table @ self.shares)[..., None]
        shares, weighted = self.shares, table.reshape(-1, *self.shares.shape) * self.shares
        row_shares, column_shares = np.maximum(shares.sum(1), 1e-300), np.maximum(shares.sum(0), 1e-300)
        row_totals, column_totals = weighted.sum(2), weighted.sum(1)
        by_row = np.zeros_like(row_totals)
        for _ in range(_BACKFITS):
            by_column = (column_totals - by_row @ shares) / column_shares
            by_row = (row_totals - by_column @ shares.T) / row_shares
        by_row[:, -1], by_column[:, -1] = by_row @ row_shares, by_column @ column_shares
        return np.asarray(by_row[:, :, None] + by_column[:, None, :]).reshape(table.shape)

    def totals(self, readings: EncodedColumns, amounts: Floats) -> Floats:
        """For each term: the sum over rows of its distance from its mean, times the row's amount."""
        if not self.categories:
            return np.array([(x - mean) @ amounts for x, mean in zip(self.basis(readings), self.means, strict=True)])
        cells, functions = self.cells(readings), self.basis(readings) or [np.ones(1)]
        sums = [np.bincount(cells, x * amounts, self.shares.size)[self.term_cells] for x in functions]
        return np.asarray(np.concatenate(sums) - self.means * amounts.sum())


def basis_of(numbers: list[str], knots: list[float], values: Mapping[str, Any]) -> list[Any]:
    """The functions of a part's numbers, from arrays or SQL expressions; none if it has no number."""
    if not numbers:
        return []
    others = [values[name] for name in numbers[1:]]
    return [reduce(operator.mul, others, each) for each in spline_basis(values[numbers[0]], knots)]


def cells_of(codes: list[Ints], shape: tuple[int, ...]) -> Ints:
    if len(codes) == 1:
        return codes[0]
    kind = np.min_scalar_type(math.prod(shape))
    cells: Ints = codes[0].astype(kind) * kind.type(shape[1]) + codes[1].astype(kind)
    return cells


def place_knots(values: Partitioned[Weighted], terms: int) -> list[float]:
    """At even quantiles from 5% to 95%; none if the values are too few to bend a line."""
    depths = np.linspace(0.05, 0.95, terms + 1) - 1e-12  # so that rounding cannot decide between two rows
    knots = np.unique(quantiles(values, depths))
    if 0 < len(knots) < 3:  # most rows share a value
        knots = np.unique(quantiles(without_repeats(values), depths))
    return knots.tolist() if len(knots) >= 3 else []


def spline_basis(x: Any, knots: list[float]) -> list[Any]:
    """The line itself, then a bend for each knot but the last two. `x` is an array or a SQL expression."""
    if not knots:
        return [x]
    first, next_to_last, last = knots[0], knots[-2], knots[-1]
    span = last - first

    def cube_from(knot: float) -> Any:
        return ((x.clip(knot, last) - knot) * (1 / span)) ** 3 * span

    closing, beyond = cube_from(next_to_last), x.clip(last, None) - last
    return [
        x,
        *(
            cube_from(knot)
            + closing * ((knot - last) / (last - next_to_last))
            + beyond * (3 * ((last - knot) / span) * ((next_to_last - knot) / span))
            for knot in knots[:-2]
        ),
    ]
