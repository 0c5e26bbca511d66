"""What was known before a campaign: a check that the arms were alike, and less noise in their difference."""

import numpy as np
import polars as pl

from liftkit.campaign.arms import Arms
from liftkit.data.kinds import LeftOut, read_column
from liftkit.data.outcomes import Classes
from liftkit.data.table import Spelling
from liftkit.errors import DataError
from liftkit.models.encoding.encoder import Standardiser, some_rows
from liftkit.models.encoding.formulas import plain
from liftkit.models.standardising import standardised_terms
from liftkit.models.training import Training
from liftkit.runtime.arrays import Array, Floats, Ints, ratio
from liftkit.runtime.threads import spans
from liftkit.stats.intervals import chi_square_p

_CHUNK_CELLS = 2**20
_ROWS_A_TERM = 20


class Covariates:
    """`cells` number each row's group and arm. Everything is measured within them, so the arms' effects stay out."""

    def __init__(
        self,
        frame: pl.DataFrame,
        spelling: Spelling,
        names: list[str],
        cells: Ints,
        weights: Floats | None,
        shape: tuple[int, int],
    ) -> None:
        found = (
            read_column(frame.get_column(name), spelling, categorical=False, optional=False)
            for name in dict.fromkeys(names)
        )
        columns = [column for column in found if not isinstance(column, LeftOut)]
        formulas, classes = [plain(column.name) for column in columns], Classes(np.zeros(len(cells), np.uint8), [], [])
        training = Training("", None, "keep", formulas, columns, classes, weights, [])
        encoder, self._readings, deviations, self.notes = standardised_terms(training)
        self._standardiser, self._cells, self._shape = Standardiser(encoder, deviations), cells, shape
        self._weights = np.ones(len(cells)) if weights is None else weights
        self._chunks = spans(len(cells), _CHUNK_CELLS // len(deviations))
        self._sizes = np.bincount(cells, self._weights, shape[0] * shape[1])
        if len(deviations) * _ROWS_A_TERM > self._sizes.sum():
            raise DataError(
                f"pre makes {len(deviations):,} terms, too many to estimate from these rows. Name fewer columns."
            )

        sums, products = np.zeros((len(self._sizes), len(deviations))), np.zeros((len(deviations),) * 2)
        for rows in self._chunks:
            matrix = self._matrix(rows)
            weighted = matrix * self._weights[rows, None]
            sums += np.column_stack([np.bincount(cells[rows], each, len(sums)) for each in weighted.T])
            products += weighted.T @ matrix
        self._means = np.nan_to_num(ratio(sums, self._sizes[:, None]))
        self._inverse = _inverse(products - sums.T @ self._means, self._sizes.sum())[0]

    def _matrix(self, rows: slice | Ints) -> Floats:
        return self._standardiser.matrix(some_rows(self._readings, rows), len(self._cells[rows]))

    def adjusted(self, values: Floats) -> Floats:
        """The outcome less what the covariates predict of it, leaving each group's mean as it was."""
        weighted = values * self._weights
        totals = np.bincount(self._cells, weighted, len(self._sizes))
        slopes = self._inverse @ (
            sum(weighted[rows] @ self._matrix(rows) for rows in self._chunks) - totals @ self._means
        )
        sizes = self._sizes.reshape(self._shape)
        by_group = np.nan_to_num(
            ratio(((self._means @ slopes).reshape(self._shape) * sizes).sum(axis=1), sizes.sum(axis=1))
        )
        predicted = np.concatenate([self._matrix(rows) @ slopes for rows in self._chunks])
        return np.asarray(values - predicted + by_group.take(self._cells // self._shape[1]))

    def balance(self, arms: Arms) -> dict[str, Array]:
        """By group and arm: the largest gap from the control, in standard deviations, and a test of all the gaps.

        Each group has its own covariance, that of its rows dealt to the arms at random.
        """
        means, sizes = self._means.reshape(*self._shape, -1), self._sizes.reshape(self._shape)
        gaps = means[:, arms.treated] - means[:, [arms.control]]
        treated, control = sizes[:, arms.treated], sizes[:, [arms.control]]
        evidence = np.where(treated * control > 0, ratio(treated * control, treated + control), np.nan)
        statistic, ranks, imbalance = (np.full(evidence.shape, np.nan) for _ in range(3))
        groups = self._cells // self._shape[1]
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        for group, rows in enumerate(members):
            if (size := sizes[group].sum()) > 1:
                products = np.zeros(2 * gaps.shape[-1:])
                for chunk in spans(len(rows), self._chunks[0].stop):
                    matrix = self._matrix(rows[chunk]) - sizes[group] @ means[group] / size
                    products += matrix.T * self._weights[rows[chunk]] @ matrix
                inverse, ranks[group] = _inverse(products, size)
                statistic[group] = (gaps[group] @ inverse * gaps[group]).sum(axis=1) * (size - 1) * evidence[group]
                imbalance[group] = (np.abs(gaps[group]) / np.sqrt(np.maximum(np.diag(products) / size, 1e-9))).max(
                    axis=1
                )
        return {"imbalance": imbalance + 0 * evidence, "balance_p_value": chi_square_p(statistic, ranks)}


def _inverse(products: Floats, size: float) -> tuple[Floats, int]:
    """Over the directions in which the terms vary; and how many those are."""
    spreads, axes = np.linalg.eigh(products)
    is_real = spreads > 1e-9 * size
    return axes[:, is_real] / spreads[is_real] @ axes[:, is_real].T, int(is_real.sum())
