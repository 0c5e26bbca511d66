"""`SvmModel`: a fitted support-vector machine, with its kernel and its support vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.models import schema
from liftkit.models.base import BinaryModel
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Encoder, Standardiser
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.linear_predictor import Coefficients, LinearPredictor
from liftkit.models.glm.inference import estimates_of
from liftkit.models.importance import EffectSizes, linear_sizes
from liftkit.models.sql import export
from liftkit.models.sql.dialects import Dialect
from liftkit.notes import warn
from liftkit.validation import check_choice

KERNELS = ("linear", "poly", "rbf")


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float
    degree: int

    def __post_init__(self) -> None:
        check_choice("kernel", self.name, KERNELS)

    def between(self, rows: Floats, others: Floats) -> Floats:
        products = rows @ (self.gamma * others.T)
        if self.name == "poly":
            return (products + 1) ** self.degree
        products *= 2
        products -= self.gamma * np.einsum("ij,ij->i", rows, rows)[:, None]
        products -= self.gamma * np.einsum("ij,ij->i", others, others)
        return np.exp(np.minimum(products, 0, out=products), out=products)


@dataclass(frozen=True, eq=False)
class Support:
    """The decision is the intercept plus each vector's weight times the kernel between it and the row."""

    deviations: Floats  # the standard deviation of each term
    vectors: Floats  # standardised training rows
    weights: Floats
    intercept: float

    def check(self, encoder: Encoder) -> None:
        terms = len(encoder.coefficient_names)
        if (self.deviations.shape, self.vectors.shape) != ((terms,), (*self.weights.shape, terms)):
            raise ValueError("the support vectors do not fit the terms")


@dataclass(frozen=True, eq=False, repr=False)
class SvmModel(BinaryModel):
    """Made by `svm` or `load`. The log odds are `calibration_intercept + calibration_slope * decision`."""

    kind, saved_fields = "svm", schema.SVM

    kernel: Kernel
    c: float
    solution: Coefficients | Support
    calibration_intercept: float
    calibration_slope: float

    def __post_init__(self) -> None:
        if isinstance(self.solution, Support):
            self.solution.check(self.encoder)
        else:
            self.solution.check(1, self.encoder)

    @property
    def title(self) -> str:
        settings = {"linear": "", "rbf": f", gamma {self.kernel.gamma:.3g}"}.get(
            self.kernel.name, f" of degree {self.kernel.degree}, gamma {self.kernel.gamma:.3g}"
        )
        vectors = f", {len(self.solution.weights):,} vectors" if isinstance(self.solution, Support) else ""
        return f"SVM of {self.outcome!r}: {self.kernel.name} kernel{settings}, c {self.c:g}{vectors}"

    @cached_property
    def terms(self) -> pl.DataFrame:
        """For a linear kernel, the calibrated log odds, with no standard errors. Other kernels have no terms."""
        names, estimate = [], np.zeros(0)
        if not isinstance(self.solution, Support):
            log_odds, means = self._calibrate(self.solution), self.encoder.means
            names = ["intercept", *self.encoder.coefficient_names]
            estimate = np.append(log_odds.baselines - log_odds.slopes @ means, log_odds.slopes)
        table = estimates_of(estimate, *[estimate * np.nan] * 4).table({"term": names})
        return table.cast({"term": pl.String})

    def decision(self, data: Data) -> pl.Series:
        """Each row's signed distance from the boundary, in margins: positive on the event's side."""
        frame, encoded, notes = self.read(data)
        warn(notes)
        return pl.Series("decision", self._scores(encoded, frame.height, raw=True)[0])

    def _calibrate(self, decision: Coefficients) -> Coefficients:
        slope = self.calibration_slope
        return Coefficients(self.calibration_intercept + slope * decision.baselines, slope * decision.slopes)

    @cached_property
    def _reader(self) -> LinearPredictor | Standardiser:
        if isinstance(self.solution, Support):
            return Standardiser(self.encoder, self.solution.deviations)
        return LinearPredictor(self.encoder, self.solution)

    @property
    def _chunk_rows(self) -> int:
        return 2**10 if isinstance(self.solution, Support) else super()._chunk_rows

    def _predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        if isinstance(self._reader, LinearPredictor):
            return self._reader.predictors(encoded, rows)
        support = cast(Support, self.solution)
        similarities = self.kernel.between(self._reader.matrix(encoded, rows), support.vectors)
        return np.asarray(similarities @ support.weights + support.intercept)[None]

    def _probabilities(self, predictors: Floats) -> Floats:
        return super()._probabilities(self.calibration_intercept + self.calibration_slope * predictors)

    def _change(self, column: str, encoded: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        return self.calibration_slope * super()._change(column, encoded, changed, predictors)

    def _measure_effects(self, rows: Partitioned[EncodedRows] | None) -> EffectSizes | None:
        if isinstance(self.solution, Support):
            return super()._measure_effects(rows)
        return linear_sizes(self.encoder, self._calibrate(self.solution).slopes, rows)

    def _sql(self, dialect: Dialect) -> list[str]:
        if isinstance(self.solution, Support):
            raise DataError(
                f"An SVM with the {self.kernel.name} kernel compares each row with {len(self.solution.weights):,} "
                "others, which is too much for one SQL expression. Score with predict, or fit the linear kernel."
            )
        return [export.binary(dialect, self.encoder, self._calibrate(self.solution))]
