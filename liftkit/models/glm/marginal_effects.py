"""Average marginal effects, with delta-method errors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from liftkit.columns.names import as_names
from liftkit.data.dataset import Dataset
from liftkit.data.shares import open_for_scoring
from liftkit.engine import progress
from liftkit.engine.arrays import Floats
from liftkit.engine.parallel import chunk_slices, run_all, single_threaded_blas
from liftkit.engine.partitions import only_part
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.models.features.columns import EncodedColumn, Input, NumberInput
from liftkit.models.features.encoder import some_rows
from liftkit.models.features.linear_predictor import LinearPredictor
from liftkit.models.glm.base import Glm
from liftkit.models.read_training import left_out_note
from liftkit.models.training_data import dropped_row_notes, usable_rows
from liftkit.notes import warn
from liftkit.stats.intervals import two_sided_p, z_value

_STEP = 1e-4  # of central differences: in log odds, or as a share of a number's spread
_MOST_LEVELS = 1000
_CHUNK_ROWS = 2**15


class MarginalEffects:
    def __init__(self, model: Glm, linear: LinearPredictor, data: Data) -> None:
        self._model, self._linear, weight = model, linear, model.refit.weight
        table = open_for_scoring(data, model.columns)
        weight = weight if weight is not None and table.matches(weight) else None
        dataset = Dataset(table, [*model.columns, *as_names(weight)] or table.columns[:1], may_stream=False)
        columns = only_part(dataset.map(model.encoder.parser(dataset)))
        given = only_part(dataset.map(dataset.weights(weight)))
        weights = np.ones(dataset.rows) if given is None else given
        kept, counts = usable_rows(columns, weights, model.refit.missing, dataset.rows)
        self.notes = dropped_row_notes(columns, counts)
        if not kept.any():
            raise DataError("No row is left to average over.", *(" " + each for each in self.notes), code="no_rows")
        rows = np.flatnonzero(kept)
        self._encoded, notes = model.encoder.read([each.take(rows) for each in columns] if self.notes else columns)
        self.notes += notes
        self._weights, self._predictors = weights[rows], linear.predictors(self._encoded, len(rows))
        self._classes = slice(-1, None) if model.is_binary else slice(None)

    def table(self) -> pl.DataFrame:
        progress.begin("Averaging effects")
        model = self._model
        used = {name for term in model.encoder.terms for name in term.columns}  # a reference share has no term
        with single_threaded_blas():
            found = [each for source in model.encoder.inputs if source.name in used for each in self._contrasts(source)]
        classes = model.classes[self._classes]
        effects = np.array([values[:, 0] for _, values in found]).T.ravel()
        errors = np.full(len(effects), np.nan)
        if model.uncertainty is not None and found:
            scaled = np.stack([values[:, 1:] for _, values in found], axis=1) * model.uncertainty.errors
            errors = np.sqrt(np.abs((scaled @ model.uncertainty.correlations * scaled).sum(axis=2))).ravel()
            errors[errors == 0] = np.nan
        reach = z_value(model.level) * errors
        of_class = pl.Series([name for name in classes for _ in found], dtype=pl.String)
        columns = {
            **({} if model.is_binary else {"class": of_class}),
            "term": pl.Series([name for name, _ in found] * len(classes), dtype=pl.String),
            "effect": effects,
            "effect_low": effects - reach,
            "effect_high": effects + reach,
            "std_error": errors,
            "p_value": two_sided_p(effects / errors),
        }
        warn(self.notes)
        return pl.DataFrame(columns, nan_to_null=True)

    def _contrasts(self, source: Input) -> Iterator[tuple[str, Floats]]:
        name, column, weights = source.name, self._encoded[source.name], self._weights
        if isinstance(source, NumberInput):
            values = column.values.astype(np.float64, copy=False)
            distances = np.abs(values - source.mean)
            step = _STEP * (float(np.median(np.abs(values - np.median(values)))) or float(distances.mean()) or 1.0)
            step = (source.mean + step) - source.mean or step  # exactly representable beside a large mean
            if source.had_nulls and not column.codes.all():
                weights = weights * (column.codes == 0)
            up, down = (self._average(name, partial(_shift_values, by), weights) for by in (step, -step))
            yield name, (up - down) / (2 * step)
        elif len(source.cells) > _MOST_LEVELS:
            self.notes.append(left_out_note(name, f"it has more than {_MOST_LEVELS:,} levels"))
        else:
            cells = range(len(source.cells))
            first, *others = run_all(lambda cell: self._average(name, partial(_all_at, cell), weights), cells)
            for level, average in zip(source.cells[1:], others, strict=True):
                yield f"{name}={level}", average - first

    def _average(self, column: str, change: Callable[[EncodedColumn], EncodedColumn], weights: Floats) -> Floats:
        """Change one column. Return each class's mean probability, then its derivative by each coefficient."""
        total, chunks = weights.sum(), chunk_slices(len(weights), _CHUNK_ROWS)
        sums = run_all(lambda rows: self._sums(column, change, rows, weights[rows] / total), chunks)
        return np.asarray(np.sum(sums, axis=0))

    def _sums(
        self, column: str, change: Callable[[EncodedColumn], EncodedColumn], rows: slice, shares: Floats
    ) -> Floats:
        model, increments, encoded = self._model, self._model.threshold_increments, some_rows(self._encoded, rows)
        changed = encoded | {column: change(encoded[column])}
        predictors = self._predictors[:, rows] - self._linear.change(column, encoded, changed, len(shares))

        def chances(by_predictor: Floats | float = 0.0, by_increment: Floats | float = 0.0) -> Floats:
            return model.family.probabilities(predictors + by_predictor, increments + by_increment)[self._classes]

        columns: list[Floats] = [(chances() @ shares)[:, None]]
        if model.uncertainty is None:
            return columns[0]
        for step in np.eye(len(predictors))[:, :, None] * _STEP:
            slopes = (chances(step) - chances(-step)) * (shares / (2 * _STEP))
            columns.append(slopes.sum(axis=1, keepdims=True))
            columns += [np.array([term.totals(changed, each) for each in slopes]) for term in model.encoder.terms]
        for step in np.diag(np.minimum(_STEP, increments / 2)):
            columns.append(((chances(0.0, step) - chances(0.0, -step)) @ shares)[:, None] / (2 * step.sum()))
        return np.hstack(columns)


def _shift_values(by: float, column: EncodedColumn) -> EncodedColumn:
    return replace(column, values=column.values.astype(np.float64, copy=False) + by)


def _all_at(cell: int, column: EncodedColumn) -> EncodedColumn:
    return replace(column, codes=np.full_like(column.codes, cell))
