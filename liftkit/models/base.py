"""`Model`, the base class of fitted models: predict, explain, convert to SQL, print and save."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from liftkit.columns.infer import TypedColumn
from liftkit.data.dataset import Dataset
from liftkit.data.shares import open_for_scoring
from liftkit.display import model_table
from liftkit.engine import progress
from liftkit.engine.arrays import Floats
from liftkit.engine.parallel import chunk_slices, run_all, single_threaded_blas
from liftkit.engine.partitions import Partitioned, only_part
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.atomic import atomic_write
from liftkit.io.source import Data, as_source
from liftkit.io.write import check_target, keeps_types, write_frames
from liftkit.messages import Option
from liftkit.models import predict, schema
from liftkit.models.advice import Advice
from liftkit.models.features.columns import EncodedColumns, average_column
from liftkit.models.features.encoder import Encoder, some_rows
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.importance import EffectSizes, SampledSizes
from liftkit.models.sql.dialects import Dialect, dialect_named
from liftkit.notes import warn
from liftkit.stats.logit import expit
from liftkit.validation import check_count


@dataclass(frozen=True)
class Summary:
    """Figures of a fit. With weights, `n` and `events` are their sums. `pseudo_r2` is McFadden's. None is undefined."""

    n: float
    events: float | None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    pseudo_r2: float | None = None
    iterations: int | None = None
    solver: str | None = None
    l1: float = 0.0
    l2: float = 0.0

    def __str__(self) -> str:
        figures = (
            ("n {:,.10g}", self.n),
            ("events {:,.10g}", self.events),
            ("log-likelihood {:,.2f}", self.log_likelihood),
            ("AIC {:,.2f}", self.aic),
            ("BIC {:,.2f}", self.bic),
            ("pseudo R2 {:.4f}", self.pseudo_r2),
            ("l1 {:.3g}", self.l1 or None),
            ("l2 {:.3g}", self.l2 or None),
        )
        return ", ".join(form.format(value) for form, value in figures if value is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """A fitted model. A subclass gives `title`, `terms` and `_predictors`, and overrides what else differs."""

    kind: ClassVar[str]  # its name in the registry and in saved files
    saved_fields: ClassVar[schema.Fields]
    is_binary: ClassVar[bool] = True
    predicts_amount: ClassVar[bool] = False  # if so, its one score is an expected amount, and not a probability
    may_memorise: ClassVar[bool] = False  # if so, its scores for its training rows say nothing about new rows
    _has_predictor_per_class: ClassVar[bool] = False  # for each class after the first

    outcome: str
    classes: list[str]  # for a yes/no outcome, the event is the last
    encoder: Encoder
    summary: Summary
    notes: list[str]
    advice: Advice = field(default_factory=Advice, kw_only=True)
    effect_sizes: EffectSizes | None = field(default=None, kw_only=True)  # set by `with_importance`

    @property
    def columns(self) -> list[str]:
        """The columns that scoring needs."""
        return self.encoder.columns

    @property
    @abstractmethod
    def terms(self) -> pl.DataFrame: ...

    @property
    @abstractmethod
    def title(self) -> str: ...

    @cached_property
    def importance(self) -> pl.DataFrame:
        """What drives the score? `feature` and `importance`, largest first. An interaction reads "a:b".

        Importance is a feature's mean absolute effect over the training rows, as a share of the total.
        """
        sizes = self.effect_sizes or self._measure_effects(None)
        if sizes is None:
            raise DataError(
                "This model does not hold its importance, which is measured on the training rows. A file in format "
                "version 1 has none. Fit the model again.",
                code="no_importance",
            )
        return sizes.table()

    def with_importance(self, rows: Partitioned[EncodedRows]) -> Self:
        """The last step of a fit, while the training rows are at hand."""
        return replace(self, effect_sizes=self._measure_effects(rows))

    def _measure_effects(self, rows: Partitioned[EncodedRows] | None) -> EffectSizes | None:
        """By default the rows must be in memory. A model that can do without them overrides this."""
        return None if rows is None else SampledSizes(rows, self._feature_effects)

    def _feature_effects(self, encoded: EncodedColumns, rows: int) -> dict[str, Floats]:
        effects = self._column_effects(encoded, self._predictors(encoded, rows))
        return dict(zip(self.columns, effects, strict=True))

    @property
    def _chunk_rows(self) -> int:
        return max(2**16 // len(self.classes), 2**12)

    @abstractmethod
    def _predictors(self, encoded: EncodedColumns, rows: int) -> Floats:
        """The model's raw output, such as log odds, with one array row for each predictor."""

    def _probabilities(self, predictors: Floats) -> Floats:
        """One array row for each class. By default, the one predictor is the log odds of the event."""
        return expit(np.vstack([-predictors, predictors]))

    def _change(self, column: str, encoded: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        """How much higher the log odds are for `encoded` than for `changed`, which differs only in `column`."""
        return predictors - self._predictors(changed, predictors.shape[1])

    def _sql(self, dialect: Dialect) -> list[str]:
        """SQL for the probability of the event, or of each class."""
        raise DataError(
            f"A {self.kind} classifier cannot become SQL. Score with predict, or use another kind of model."
        )

    def read(self, data: Data) -> tuple[pl.DataFrame, EncodedColumns, list[str]]:
        table = open_for_scoring(data, self.columns)
        dataset = Dataset(table, self.columns or table.columns[:1], may_stream=False, allow_empty=True)
        progress.begin("Scoring")
        read = self.encoder.reader(dataset)
        return only_part(dataset.map(lambda frame: (frame, *read(frame))))

    def _scores(self, encoded: EncodedColumns, rows: int, *, raw: bool = False) -> Floats:
        """Probabilities, or the predictors if `raw`. The array has one row for the event, or one for each class."""
        scores = np.empty((1 if self.is_binary else len(self.classes), rows))

        def score(chunk: slice) -> None:
            predictors = self._predictors(some_rows(encoded, chunk), chunk.stop - chunk.start)
            scores[:, chunk] = predictors if raw else self._probabilities(predictors)[-len(scores) :]

        with single_threaded_blas():
            run_all(score, chunk_slices(rows, self._chunk_rows))
        return scores

    @spill_scope()
    def predict(self, data: Data) -> pl.Series | pl.DataFrame:
        """Each row's probability, in row order: a Series named `score`, or for several classes a column each.

        A Spark DataFrame comes back with those columns added. Warns of unseen levels and new nulls.
        """
        scores = predict.predict_table(self, data)
        return scores.to_series() if self.is_binary and isinstance(scores, pl.DataFrame) else scores

    @spill_scope()
    def predict_to(self, data: Data, path: str | os.PathLike[str], *, name: str = "score", explain: int = 0) -> int:
        """Write every column of `data` with its scores to a file, at any size. Returns the number of rows written.

        `name` is the new column's or, for several classes, their prefix. `explain` adds each row's top reasons.

            model.predict_to("prospects.parquet", "scored.parquet")
        """
        target, source = as_path(path), as_source(data)
        check_target(target, source.files() if source else [])
        rows = predict.ScoredRows(self, data, name, explain, with_types=keeps_types(target))
        write_frames(iter(rows), target)
        warn(rows.notes)
        return rows.count

    def score_frame(self, encoded: EncodedColumns, rows: int) -> pl.DataFrame:
        """The result of `predict`, for rows that are already encoded."""
        names = ["score"] if self.is_binary else self.classes
        return pl.DataFrame(dict(zip(names, self._scores(encoded, rows), strict=True)))

    def score_typed(self, columns: list[TypedColumn], rows: int) -> Floats:
        """Probabilities for columns that are already parsed: one array row for the event, or one for each class."""
        return self._scores(self.encoder.read(columns)[0], rows)

    def explain(self, data: Data, top: int = 3) -> pl.DataFrame:
        """Why does each row score as it does? Its `top` reasons, largest first.

        Columns: `row`, `rank`, `feature`, `value`, and `effect`: what the value adds to the log odds, against that
        column being average. A multinomial model explains the row's likeliest `class`, against the others.

            model.explain(prospects, top=2)
        """
        check_count("top", top, optional=False)
        frame, encoded, notes = self.read(data)
        warn(notes)
        return self.reasons(frame, encoded, top)

    def reasons(self, frame: pl.DataFrame, encoded: EncodedColumns, top: int) -> pl.DataFrame:
        """The result of `explain`, for rows that are already encoded."""
        with single_threaded_blas():
            chunks = run_all(lambda rows: self._reasons(frame, encoded, rows, top), chunk_slices(frame.height, 2**13))
        return pl.concat(chunks or [self._reasons(frame, encoded, slice(0, 0), top)])

    def _reasons(self, frame: pl.DataFrame, encoded: EncodedColumns, rows: slice, top: int) -> pl.DataFrame:
        encoded, size = some_rows(encoded, rows), rows.stop - rows.start
        predictors = self._predictors(encoded, size)
        effects = self._column_effects(encoded, predictors)
        classes = self.classes if self._has_predictor_per_class else None
        return predict.top_reasons(frame[rows], rows.start, self.columns, effects, predictors, classes, top)

    def _column_effects(self, encoded: EncodedColumns, predictors: Floats) -> Floats:
        """What each column adds, by column, predictor and row."""
        effects = np.empty((len(self.columns), *predictors.shape))
        for effect, source in zip(effects, self.encoder.inputs, strict=True):
            average = encoded | {source.name: average_column(source, predictors.shape[1])}
            effect[:] = self._change(source.name, encoded, average, predictors)
        return effects

    def to_sql(self, dialect: str = "duckdb") -> str:
        """A SQL expression equal to `predict`, for "duckdb", "postgresql", "sqlite" or "spark".

        For several classes it is a list of expressions, each named for its class.

            duckdb.sql(f"SELECT customer_id, {model.to_sql()} AS score FROM prospects")
        """
        language = dialect_named(dialect)
        expressions = self._sql(language)
        if self.is_binary:
            return expressions[0]
        named = zip(expressions, map(language.name, self.classes), strict=True)
        return ",\n".join(map(" AS ".join, named))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, for `load`."""
        document = {"format": schema.FORMAT, "version": schema.VERSION, "kind": self.kind, "model": self._as_json()}
        with atomic_write(as_path(path)) as draft:
            draft.write_text(json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")

    def _as_json(self) -> Any:
        return schema.to_json(self, schema.model_record(type(self)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._as_json() == self._as_json()

    @property
    def has_shapes(self) -> bool:
        """Such a model has a term for every point of every curve, so it is shown by its importance and its shapes."""
        return hasattr(type(self), "shapes")

    def _excerpt(self) -> model_table.Excerpt:
        if self.has_shapes:
            return model_table.importance_excerpt(self.importance)
        return model_table.terms_excerpt(self.terms)

    def __repr__(self) -> str:
        return model_table.as_text(self.title, str(self.summary), self._excerpt(), self.notes)

    def _repr_html_(self) -> str:
        return model_table.as_html(self.title, str(self.summary), self._excerpt(), self.notes)


class BinaryModel(Model):
    """A model of a yes/no outcome."""

    @property
    def positive(self) -> str:
        return self.classes[1]

    def predict(self, data: Data) -> pl.Series:
        """The probability of the event for every row, in row order. Warns of unseen levels and new nulls."""
        return cast(pl.Series, super().predict(data))


def as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(Option("path"), f" must name a file; got {path!r}.")
    return Path(path).expanduser()
