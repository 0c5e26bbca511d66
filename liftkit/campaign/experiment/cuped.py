"""CUPED: regression adjustment on the `pre` columns to narrow an uplift's interval, and the arms' balance check."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from liftkit.campaign.experiment.arms import TrialRows
from liftkit.campaign.experiment.comparisons import Comparisons
from liftkit.columns.infer import TypedColumn
from liftkit.columns.outcomes import Classes
from liftkit.engine.arrays import Array, Floats, Ints, ratio
from liftkit.engine.parallel import chunk_slices
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Standardiser, some_rows
from liftkit.models.features.formula import plain
from liftkit.models.features.standardise import standardised_terms
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.stats.intervals import chi_square_p

_CHUNK_CELLS = 2**20
_PRODUCT_CELLS = 2**23
_ROWS_A_TERM = 20


@dataclass(frozen=True)
class _Terms:
    rows: TrialRows
    columns: EncodedColumns
    standardiser: Standardiser
    width: int

    def chunks(self, chosen: Ints | None = None) -> Iterator[tuple[Floats, Ints, Floats, Floats]]:
        """Yield the standardised terms, cells, weights and outcomes, a chunk of rows at a time."""
        rows = self.rows
        for span in chunk_slices(len(rows.cells if chosen is None else chosen), _CHUNK_CELLS // self.width):
            own = span if chosen is None else chosen[span]
            size = span.stop - span.start
            weights = np.ones(size) if rows.weights is None else rows.weights[own]
            matrix = self.standardiser.matrix(some_rows(self.columns, own), size)
            yield matrix, rows.cells[own], weights, rows.values[own]


class Covariates:
    """The regression on the covariates. It is fitted within each arm of each stratum, so the uplift cannot bias it."""

    def __init__(self, known: list[TypedColumn], parts: Partitioned[TrialRows], comparisons: Comparisons) -> None:
        def training_of(rows: TrialRows) -> TrainingData:
            return _training(rows.known, len(rows.cells), rows.weights)

        shape, self._comparisons = comparisons.cells.shape, comparisons
        training = TrainingParts(_training(known, 0, None), parts.map(training_of))
        encoder, code, deviations, self.notes = standardised_terms(training)
        standardiser, width = Standardiser(encoder, deviations), len(deviations)
        self._shape, cells = shape, shape[0] * shape[1]

        def moments(terms: _Terms) -> list[Floats]:
            sizes, totals, sums = np.zeros(cells), np.zeros(cells), np.zeros((cells, width))
            products, with_outcome = np.zeros((width, width)), np.zeros(width)
            for matrix, own, weights, values in terms.chunks():
                weighted = matrix * weights[:, None]
                sizes += np.bincount(own, weights, cells)
                totals += np.bincount(own, weights * values, cells)
                sums += np.column_stack([np.bincount(own, each, cells) for each in weighted.T])
                products += weighted.T @ matrix
                with_outcome += values @ weighted
            return [sizes, totals, sums, products, with_outcome]

        self._terms = parts.map(lambda each: _Terms(each, code(training_of(each)).columns, standardiser, width))
        self._sizes, totals, sums, products, with_outcome = self._terms.reduce(moments)
        if width * _ROWS_A_TERM > comparisons.by_cell.n.sum():
            problem = f" makes {width:,} terms, too many to estimate from these rows. Name fewer columns."
            raise DataError(Option("pre"), problem, columns=[column.name for column in known])
        self._means = np.nan_to_num(ratio(sums, self._sizes[:, None]))
        inverse = _inverse(products - sums.T @ self._means, self._sizes.sum())[0]
        self._slopes = inverse @ (with_outcome - totals @ self._means)

    def adjusted_rows(self) -> Partitioned[TrialRows]:
        """Subtract from each outcome what the covariates predict, leaving each stratum's mean unchanged."""
        slopes, arms, sizes = self._slopes, self._shape[1], self._sizes.reshape(self._shape)
        totals = ((self._means @ slopes).reshape(self._shape) * sizes).sum(axis=1)
        centres = np.nan_to_num(ratio(totals, sizes.sum(axis=1)))

        def adjust(terms: _Terms) -> TrialRows:
            parts = [values - matrix @ slopes + centres.take(at // arms) for matrix, at, _, values in terms.chunks()]
            return replace(terms.rows, values=np.concatenate([[], *parts]))

        return self._terms.map(adjust).cache()

    def balance(self) -> dict[str, Array]:
        """By group and arm: the largest gap from the control, in standard deviations, and a test of all the gaps.

        Each group has its own covariance, which assumes that its rows were assigned at random within their strata.
        """
        cells, (treated, control) = self._comparisons.cells, (side.n for side in self._comparisons.sides)
        means, sizes = self._means.reshape(*self._shape, -1), self._sizes.reshape(self._shape)
        gaps = means[:, cells.arms.treated] - means[:, [cells.arms.control]]
        gaps = cells.by_group(gaps * self._comparisons.shares[..., None])
        evidence = np.where(treated * control > 0, ratio(treated * control, treated + control), np.nan)
        statistic, ranks, imbalance = (np.full(evidence.shape, np.nan) for _ in range(3))
        centres = np.nan_to_num(ratio(np.einsum("sa,sat->st", sizes, means), sizes.sum(axis=1, keepdims=True)))
        arm_count, width = means.shape[1:]

        def products_of(groups: slice, terms: _Terms) -> Floats:
            found = np.zeros((groups.stop - groups.start, width, width))
            of_row = cells.groups.take(terms.rows.cells // arm_count)
            order = np.argsort(of_row, kind="stable")
            ends = np.searchsorted(of_row[order], np.arange(groups.start, groups.stop + 1))
            for place in range(len(found)):
                for matrix, own, weights, _ in terms.chunks(order[ends[place] : ends[place + 1]]):
                    centred = matrix - centres[own // arm_count]
                    found[place] += centred.T * weights @ centred
            return found

        weights, rows = (cells.by_group(each.sum(axis=1)) for each in (sizes, self._comparisons.by_cell.n))
        free = rows - np.bincount(cells.groups)  # each stratum's mean is estimated
        passes = chunk_slices(len(weights), _PRODUCT_CELLS // width**2 + 1)
        every = (each for groups in passes for each in self._terms.reduce(partial(products_of, groups)))
        for group, products in enumerate(every):
            if free[group] > 0:
                size, own = weights[group], gaps[group]
                inverse, ranks[group] = _inverse(products, size)
                distance = (own @ inverse * own).sum(axis=1)
                statistic[group] = distance * size * free[group] / rows[group] * evidence[group]
                imbalance[group] = (np.abs(own) / np.sqrt(np.maximum(np.diag(products) / size, 1e-9))).max(axis=1)
        return {"imbalance": imbalance + 0 * evidence, "balance_p_value": chi_square_p(statistic, ranks)}


def _training(columns: list[TypedColumn], size: int, weights: Floats | None) -> TrainingData:
    formulas, classes = [plain(column.name) for column in columns], Classes(np.zeros(size, np.uint8), [], [])
    return TrainingData("", None, "keep", formulas, columns, classes, weights, [])


def _inverse(products: Floats, size: float) -> tuple[Floats, int]:
    """The pseudo-inverse over the directions in which the terms vary, and its rank."""
    spreads, axes = np.linalg.eigh(products)
    is_real = spreads > 1e-9 * size
    return axes[:, is_real] / spreads[is_real] @ axes[:, is_real].T, int(is_real.sum())
