"""`Term`, the form that numbers, categories, splines and interactions all take; and the spline basis.

A term is some basis functions of numbers, each multiplied by an effect that depends on the row's cell. A number has one
function and one cell. A category has the constant function and a cell for each level. A spline has several functions.
An interaction joins two numbers, two categories, or one of each. A number's nulls are a separate term. As in R, a term
may have many coefficients; `model.terms` shows each in a row of its own.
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
    numbers: list[str]  # these are multiplied together; `knots` belong to the first
    knots: list[float]
    categories: list[str]
    shares: Floats  # each cell's share of the training rows, with one axis for each category
    estimated_cells: list[int]  # the other cells are reference levels, or were not seen in training
    coefficient_names: list[str]  # one for each function in each estimated cell
    means: Floats  # the training mean of each coefficient's column

    def __post_init__(self) -> None:
        if not (
            len(self.coefficient_names) == self.functions * len(self.estimated_cells)
            and self.means.shape == (len(self.coefficient_names),)
            and self.shares.ndim == len(self.categories) <= 2
            and self.shares.sum() > 0 <= self.shares.min()
            and all(0 <= cell < self.shares.size for cell in self.estimated_cells)
            and (self.categories or (self.numbers and self.estimated_cells == [0]))
            and (not self.knots or (self.numbers and len(self.knots) > 2 and self.knots == sorted(set(self.knots))))
        ):
            raise ValueError(f"the terms of {self.feature!r} do not fit together")

    @property
    def functions(self) -> int:
        return max(len(self.knots) - 1, 1)

    @property
    def columns(self) -> list[str]:
        return self.numbers + self.categories

    def basis(self, encoded: EncodedColumns) -> list[Floats]:
        values = {name: encoded[name].values.astype(np.float64, copy=False) for name in self.numbers}
        return basis_of(self.numbers, self.knots, values)

    def cells(self, encoded: EncodedColumns) -> Ints:
        return cells_of([encoded[name].codes for name in self.categories], self.shares.shape)

    def table(self, coefficients: Floats) -> Floats:
        """Arrange the coefficients of each predictor as effects by predictor, function and cell."""
        table = np.zeros((len(coefficients), self.functions, self.shares.size))
        table[:, :, self.estimated_cells] = coefficients.reshape(*table.shape[:2], len(self.estimated_cells))
        if self.categories:
            table = np.where(self.shares.ravel() > 0, table, self._averages(table))
        return table

    def _averages(self, table: Floats) -> Floats:
        """Effects for unseen cells: the weighted mean or, with two categories, the best additive fit to the others."""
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

    def totals(self, encoded: EncodedColumns, amounts: Floats) -> Floats:
        """For each coefficient, the sum over rows of its centred column times the row's amount."""
        if not self.categories:
            return np.array([(x - mean) @ amounts for x, mean in zip(self.basis(encoded), self.means, strict=True)])
        cells, functions = self.cells(encoded), self.basis(encoded) or [np.ones(1)]
        sums = [np.bincount(cells, x * amounts, self.shares.size)[self.estimated_cells] for x in functions]
        return np.asarray(np.concatenate(sums) - self.means * amounts.sum())


def basis_of(numbers: list[str], knots: list[float], values: Mapping[str, Any]) -> list[Any]:
    """The basis functions of a term's numbers, as arrays or SQL expressions. A term with no number has none."""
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
    """Place spline knots at even quantiles from 5% to 95%. There are none if too few values are distinct."""
    depths = np.linspace(0.05, 0.95, terms + 1) - 1e-12  # so that rounding cannot decide between two rows
    knots = np.unique(quantiles(values, depths))
    if 0 < len(knots) < 3:  # most rows share a value
        knots = np.unique(quantiles(without_repeats(values), depths))
    return knots.tolist() if len(knots) >= 3 else []


def spline_basis(x: Any, knots: list[float]) -> list[Any]:
    """The restricted cubic spline basis: `x` (an array or SQL), and a cubic for each knot but the last two."""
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
