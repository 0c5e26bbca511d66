"""The log-likelihood of a regression, with its gradient and information matrix, summed over batches in parallel."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from liftkit.engine import progress
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.config import thread_count
from liftkit.engine.parallel import chunk_slices, in_parallel
from liftkit.engine.partitions import InMemory
from liftkit.models.glm.design_matrix import BatchParts, DesignBatch
from liftkit.models.glm.families import LEAST_INCREMENT, Family, RowDerivatives
from liftkit.stats.optimize.newton import Derivatives

_TASKS = 16
_CELLS_IN_ALL_TASKS = 2**23  # each task clears and adds up a summary of its own


@dataclass(frozen=True, eq=False)
class Parameters:
    """The layout of a point: coefficients at the given rows and columns of a table, then the threshold increments.

    The table has a row for each predictor. A multinomial penalty adds a last row for the reference class, which is
    subtracted from all the others, so that the penalty treats every class alike.
    """

    family: Family
    column_count: int
    rows: Ints
    columns: Ints

    def __len__(self) -> int:
        return len(self.columns) + self.family.increment_count

    @cached_property
    def row_count(self) -> int:
        return max(self.family.predictors, int(self.rows.max()) + 1)

    @cached_property
    def floors(self) -> Floats:
        return np.append(np.full(len(self.columns), -np.inf), np.full(self.family.increment_count, LEAST_INCREMENT))

    def table(self, point: Floats) -> Floats:
        """The point's coefficients by row and column, with zeros where there is no parameter."""
        table = np.zeros((self.row_count, self.column_count))
        table[self.rows, self.columns] = point[: len(self.columns)]
        return table

    def point(self, table: Floats, increments: Floats | float = 0.0) -> Floats:
        table = np.broadcast_to(table, (self.row_count, self.column_count))
        return np.append(table[self.rows, self.columns], np.broadcast_to(increments, self.family.increment_count))

    def coefficients(self, point: Floats) -> tuple[Floats, Floats]:
        """The point's coefficients by predictor and column, and its increments."""
        table, predictors = self.table(point), self.family.predictors
        return table[:predictors] - table[predictors:].sum(axis=0), point[len(self.columns) :]

    def with_reference(self, by_predictor: Floats, axis: int = 0) -> Floats:
        """Add the reference class's row, if there is one, to derivatives that run by predictor."""
        if self.row_count == self.family.predictors:
            return by_predictor
        return np.concatenate([by_predictor, -by_predictor.sum(axis=axis, keepdims=True)], axis=axis)

    def within(self, columns: int) -> Ints:
        """The indices in a point of the increments, and of the coefficients in the first so many columns."""
        return np.flatnonzero(np.append(self.columns < columns, np.ones(self.family.increment_count, bool)))


def sum_batches(work: Callable[[Sequence[DesignBatch]], Derivatives], batches: BatchParts, cells: int) -> Derivatives:
    """Add up `work` over the batches. The tasks do not depend on the number of threads, so neither does the sum."""
    tasks = int(np.clip(_CELLS_IN_ALL_TASKS // cells, 2, _TASKS))

    def of_part(own: Sequence[DesignBatch]) -> Derivatives:
        groups = [own[span] for span in chunk_slices(len(own), -(-len(own) // tasks) or 1)] or [own]
        return reduce(operator.add, in_parallel(work, groups, ahead=2 * thread_count()))

    return batches.reduce(of_part if isinstance(batches, InMemory) else work)


def symmetric(lower: Floats) -> Floats:
    return lower + np.tril(lower, -1).T


class Likelihood:
    def __init__(self, batches: BatchParts, parameters: Parameters) -> None:
        self.batches, self.parameters, self.family = batches, parameters, parameters.family
        self._last: tuple[Floats, int, Derivatives] | None = None

    def _by_row(self, batch: DesignBatch, coefficients: Floats, increments: Floats) -> RowDerivatives:
        return self.family.derivatives(batch.times(coefficients), increments, batch.classes, batch.weights)

    def value_at(self, point: Floats) -> float:
        return self.gradient_at(point).value

    def gradient_at(self, point: Floats, diagonal: bool = False) -> Derivatives:
        """The value and the gradient. The information is only its diagonal if `diagonal`, and otherwise zeros."""
        parameters, predictors = self.parameters, self.family.predictors
        coefficients, increments = parameters.coefficients(point)

        def work(batches: Sequence[DesignBatch]) -> Derivatives:
            gradient, curvature = np.zeros((2, parameters.row_count, parameters.column_count))
            value, (increment_gradient, increment_curvature) = 0.0, np.zeros((2, len(increments)))
            for batch in batches:
                found = self._by_row(batch, coefficients, increments)
                value, increment_gradient = value + found.value, increment_gradient + found.increment_gradient
                batch.add_transposed_times(found.residuals, gradient[:predictors])
                if diagonal:
                    by_row = [found.curvature(each, each) for each in range(predictors)]
                    if parameters.row_count > predictors:
                        pairs = ((first, second) for first in range(predictors) for second in range(first))
                        by_row.append(np.abs(sum(by_row) + 2 * sum(found.curvature(*pair) for pair in pairs)))
                    batch.add_transposed_times(np.array(by_row), curvature, squared=True)
                    increment_curvature += np.diag(found.increment_curvature()[1]) if found.increment_curvature else 0
            gradient = parameters.point(parameters.with_reference(gradient[:predictors]), increment_gradient)
            return Derivatives(value, gradient, parameters.point(curvature, increment_curvature))

        progress.begin("Fitting")
        return sum_batches(work, self.batches, 16 * len(parameters))

    def derivatives(self, point: Floats, width: int) -> Derivatives:
        """Derivatives for the first `width` columns. The last result is cached for the next penalty on a path."""
        if self._last is None or self._last[1] != width or not np.array_equal(self._last[0], point):
            self._last = point.copy(), width, self._derivatives(point, width)
        return self._last[2]

    def gradient_variance(self, point: Floats) -> Floats:
        """The empirical variance of the gradient. Each row counts as one observation, whatever its weight."""
        return self._derivatives(point, self.parameters.column_count, of_products=True).information

    def _derivatives(self, point: Floats, width: int, *, of_products: bool = False) -> Derivatives:
        parameters, predictors = self.parameters, self.family.predictors
        coefficients, increments = parameters.coefficients(point)
        pairs = [(first, second) for first in range(predictors) for second in range(first + 1)]
        # The information is summed as one vector: a triangle for each pair of predictors, then the increments' rows.
        ends = np.cumsum([len(pairs) * width**2, len(increments) * width, len(increments) ** 2])

        def pieces(flat: Floats) -> list[Floats]:
            shapes = (len(pairs), width, width), (len(increments), width), (len(increments), len(increments))
            return [piece.reshape(shape) for piece, shape in zip(np.split(flat, ends[:2]), shapes, strict=True)]

        def work(batches: Sequence[DesignBatch]) -> Derivatives:
            value, gradient, flat = 0.0, np.zeros(predictors * width + len(increments)), np.zeros(ends[-1])
            grams, across, among = pieces(flat)
            for batch in batches:
                found, narrow = self._by_row(batch, coefficients, increments), batch.within(width)
                found = found.outer_products() if of_products else found
                value += found.value
                narrow.add_transposed_times(found.residuals, gradient[: predictors * width].reshape(predictors, width))
                gradient[predictors * width :] += found.increment_gradient
                for pair, gram in zip(pairs, grams, strict=True):
                    narrow.add_cross_products(found.curvature(*pair), gram)
                if found.increment_curvature:
                    by_row, among_increments = found.increment_curvature()
                    narrow.add_transposed_times(by_row, across)
                    among += among_increments
            return Derivatives(value, gradient, flat)

        progress.begin("Fitting")
        total = sum_batches(work, self.batches, int(ends[-1]))
        grams, across, among = pieces(total.information)
        blocks = np.empty((predictors, width, predictors, width))
        for (first, second), gram in zip(pairs, grams, strict=True):
            blocks[first, :, second] = blocks[second, :, first] = symmetric(gram)
        blocks = parameters.with_reference(parameters.with_reference(blocks), axis=2)
        gradient = parameters.with_reference(total.gradient[: predictors * width].reshape(predictors, width))
        free = (parameters.rows * width + parameters.columns)[parameters.columns < width]
        information = blocks.reshape(gradient.size, -1).take(free, 0).take(free, 1)
        if len(increments):
            information = np.block([[information, across[:, free].T], [across[:, free], among]])
        gradient = np.append(gradient.ravel()[free], total.gradient[predictors * width :])
        return Derivatives(total.value, gradient, information)

    def is_large(self, step: Floats) -> bool:
        """Whether a step still changes the fit much.

        One extreme value turns a tiny step into a large change in the log odds, and nearly collinear terms do the
        reverse. Under separation, both the step and the change are large.
        """
        if np.abs(step).max() < 1e-3:
            return False
        coefficients = self.parameters.coefficients(step)[0]

        def largest(own: Sequence[DesignBatch]) -> float:
            moves = in_parallel(lambda place: float(np.abs(own[place].times(coefficients)).max()), range(len(own)))
            return max(moves, default=0.0)

        return self.batches.reduce(largest, max) > 0.5
