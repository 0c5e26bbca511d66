"""The log-likelihood of some batches, with its derivatives: sums over rows, a task at a time."""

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
from liftkit.models.glm.families import LEAST_GAP, Family, RowTerms
from liftkit.stats.optimize.newton import Derivatives

_TASKS = 16
_CELLS_IN_ALL_TASKS = 2**23  # each task clears and adds up a summary of its own


@dataclass(frozen=True, eq=False)
class Parameters:
    """A point is the coefficients at some rows and slots, followed by the family's gaps.

    There is a row for each predictor. A last one, for the reference class, is taken from all the others; it lets a
    penalty treat every class alike.
    """

    family: Family
    slot_count: int
    rows: Ints
    slots: Ints

    def __len__(self) -> int:
        return len(self.slots) + self.family.gaps

    @cached_property
    def row_count(self) -> int:
        return max(self.family.predictors, int(self.rows.max()) + 1)

    @cached_property
    def floors(self) -> Floats:
        return np.append(np.full(len(self.slots), -np.inf), np.full(self.family.gaps, LEAST_GAP))

    def table(self, point: Floats) -> Floats:
        """By row and slot, with zeros where there is no parameter."""
        table = np.zeros((self.row_count, self.slot_count))
        table[self.rows, self.slots] = point[: len(self.slots)]
        return table

    def point(self, table: Floats, gaps: Floats | float = 0.0) -> Floats:
        table = np.broadcast_to(table, (self.row_count, self.slot_count))
        return np.append(table[self.rows, self.slots], np.broadcast_to(gaps, self.family.gaps))

    def coefficients(self, point: Floats) -> tuple[Floats, Floats]:
        """By predictor and slot; and the gaps."""
        table, predictors = self.table(point), self.family.predictors
        return table[:predictors] - table[predictors:].sum(axis=0), point[len(self.slots) :]

    def with_reference(self, by_predictor: Floats, axis: int = 0) -> Floats:
        """Derivatives by predictor, as derivatives by row."""
        if self.row_count == self.family.predictors:
            return by_predictor
        return np.concatenate([by_predictor, -by_predictor.sum(axis=axis, keepdims=True)], axis=axis)

    def within(self, slots: int) -> Ints:
        """The places in a point of the gaps, and of the coefficients before this slot."""
        return np.flatnonzero(np.append(self.slots < slots, np.ones(self.family.gaps, bool)))


def summed(work: Callable[[Sequence[DesignBatch]], Derivatives], batches: BatchParts, cells: int) -> Derivatives:
    """The tasks do not depend on the number of threads, so neither does the sum."""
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

    def _terms(self, batch: DesignBatch, coefficients: Floats, gaps: Floats) -> RowTerms:
        return self.family.terms(batch.times(coefficients), gaps, batch.classes, batch.weights)

    def slope(self, point: Floats, diagonal: bool = False) -> Derivatives:
        """With only the diagonal of the information, or zeros for it."""
        parameters, predictors = self.parameters, self.family.predictors
        coefficients, gaps = parameters.coefficients(point)

        def work(batches: Sequence[DesignBatch]) -> Derivatives:
            value, (gradient, curvature), (gap_gradient, gap_curvature) = (
                0.0,
                np.zeros((2, parameters.row_count, parameters.slot_count)),
                np.zeros((2, len(gaps))),
            )
            for batch in batches:
                terms = self._terms(batch, coefficients, gaps)
                value, gap_gradient = value + terms.value, gap_gradient + terms.gap_gradient
                batch.add_transposed_times(terms.residuals, gradient[:predictors])
                if diagonal:
                    by_row = [terms.curvature(each, each) for each in range(predictors)]
                    if parameters.row_count > predictors:
                        pairs = ((first, second) for first in range(predictors) for second in range(first))
                        by_row.append(np.abs(sum(by_row) + 2 * sum(terms.curvature(*pair) for pair in pairs)))
                    batch.add_transposed_times(np.array(by_row), curvature, squared=True)
                    gap_curvature += np.diag(terms.gap_curvature()[1]) if terms.gap_curvature else 0
            gradient = parameters.with_reference(gradient[:predictors])
            return Derivatives(
                value, parameters.point(gradient, gap_gradient), parameters.point(curvature, gap_curvature)
            )

        progress.begin("Fitting")
        return summed(work, self.batches, 16 * len(parameters))

    def expansion(self, point: Floats, width: int) -> Derivatives:
        """For the parameters within the first `width` slots. The last is kept, for the next penalty on a path."""
        if self._last is None or self._last[1] != width or not np.array_equal(self._last[0], point):
            self._last = point.copy(), width, self._expansion(point, width)
        return self._last[2]

    def gradient_variance(self, point: Floats) -> Floats:
        """Measured from the rows, each as one observation whatever it weighs."""
        return self._expansion(point, self.parameters.slot_count, of_products=True).information

    def _expansion(self, point: Floats, width: int, *, of_products: bool = False) -> Derivatives:
        parameters, predictors = self.parameters, self.family.predictors
        coefficients, gaps = parameters.coefficients(point)
        pairs = [(first, second) for first in range(predictors) for second in range(first + 1)]
        # The information travels as one vector: a triangle a pair of predictors, then the gaps' rows.
        ends = np.cumsum([len(pairs) * width**2, len(gaps) * width, len(gaps) ** 2])

        def pieces(flat: Floats) -> list[Floats]:
            shapes = (len(pairs), width, width), (len(gaps), width), (len(gaps), len(gaps))
            return [piece.reshape(shape) for piece, shape in zip(np.split(flat, ends[:2]), shapes, strict=True)]

        def work(batches: Sequence[DesignBatch]) -> Derivatives:
            value, gradient, flat = 0.0, np.zeros(predictors * width + len(gaps)), np.zeros(ends[-1])
            grams, across, among = pieces(flat)
            for batch in batches:
                terms, narrow = self._terms(batch, coefficients, gaps), batch.within(width)
                terms = terms.outer_products() if of_products else terms
                value += terms.value
                narrow.add_transposed_times(terms.residuals, gradient[: predictors * width].reshape(predictors, width))
                gradient[predictors * width :] += terms.gap_gradient
                for pair, gram in zip(pairs, grams, strict=True):
                    narrow.add_cross_products(terms.curvature(*pair), gram)
                if terms.gap_curvature:
                    by_row, among_gaps = terms.gap_curvature()
                    narrow.add_transposed_times(by_row, across)
                    among += among_gaps
            return Derivatives(value, gradient, flat)

        progress.begin("Fitting")
        total = summed(work, self.batches, int(ends[-1]))
        grams, across, among = pieces(total.information)
        blocks = np.empty((predictors, width, predictors, width))
        for (first, second), gram in zip(pairs, grams, strict=True):
            blocks[first, :, second] = blocks[second, :, first] = symmetric(gram)
        blocks = parameters.with_reference(parameters.with_reference(blocks), axis=2)
        gradient = parameters.with_reference(total.gradient[: predictors * width].reshape(predictors, width))
        free = (parameters.rows * width + parameters.slots)[parameters.slots < width]
        information = blocks.reshape(gradient.size, -1).take(free, 0).take(free, 1)
        if len(gaps):
            information = np.block([[information, across[:, free].T], [across[:, free], among]])
        return Derivatives(
            total.value, np.append(gradient.ravel()[free], total.gradient[predictors * width :]), information
        )

    def is_large(self, step: Floats) -> bool:
        """Whether a step still changes the fit much.

        One wild value turns a tiny step into a large change of log odds, and nearly collinear terms do the reverse;
        separation is large by both measures.
        """
        if np.abs(step).max() < 1e-3:
            return False
        coefficients = self.parameters.coefficients(step)[0]

        def largest(own: Sequence[DesignBatch]) -> float:
            moves = in_parallel(lambda place: float(np.abs(own[place].times(coefficients)).max()), range(len(own)))
            return max(moves, default=0.0)

        return self.batches.reduce(largest, max) > 0.5
