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
        encoder, self._readings, deviations, self.notes = standardised_terms(
            Training("", None, "keep", formulas, columns, classes, weights, [])
        )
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
        spreads, axes = np.linalg.eigh(products - sums.T @ self._means)
        is_real = spreads > 1e-9 * self._sizes.sum()
        self._rank, self._inverse = int(is_real.sum()), axes[:, is_real] / spreads[is_real] @ axes[:, is_real].T

    def _matrix(self, rows: slice) -> Floats:
        return self._standardiser.matrix(some_rows(self._readings, rows), rows.stop - rows.start)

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
        """By group and arm: the largest gap from the control, in standard deviations, and Hotelling's test of all."""
        means, sizes = self._means.reshape(*self._shape, -1), self._sizes.reshape(self._shape)
        gaps, treated, control = (
            means[:, arms.treated] - means[:, [arms.control]],
            sizes[:, arms.treated],
            sizes[:, [arms.control]],
        )
        degrees = self._sizes.sum() - np.count_nonzero(self._sizes)
        evidence = np.where(treated * control > 0, ratio(treated * control, treated + control), np.nan)
        statistic = (gaps @ self._inverse * gaps).sum(axis=2) * degrees * evidence
        return {
            "imbalance": np.where(np.isnan(evidence), np.nan, np.abs(gaps).max(axis=2)),
            "balance_p_value": chi_square_p(statistic, float(self._rank)),
        }
