"""What every fitted model can do: score, explain, become SQL, show itself and be saved."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from liftkit.columns.infer import TypedColumn
from liftkit.data.dataset import Dataset
from liftkit.display import model_table
from liftkit.engine import progress
from liftkit.engine.arrays import Floats
from liftkit.engine.parallel import chunk_slices, run_all, single_threaded_blas
from liftkit.engine.partitions import only_part
from liftkit.engine.spill import spill_scope
from liftkit.io.source import Data, as_source, open_table
from liftkit.io.write import check_target, keeps_types, write_frames
from liftkit.models import persistence, predict
from liftkit.models.advice import Advice
from liftkit.models.features.columns import EncodedColumns, average_reading
from liftkit.models.features.encoder import Encoder, some_rows
from liftkit.models.predict import top_reasons
from liftkit.models.sql.dialects import Dialect, dialect_named
from liftkit.notes import warn
from liftkit.validation import check_count


@dataclass(frozen=True)
class Summary:
    """`n` and `events` are sums of weights, if there are any. `pseudo_r2` is McFadden's. None is undefined."""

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
    kind: ClassVar[str]
    is_binary: ClassVar[bool] = True

    outcome: str
    classes: list[str]  # the event is the last
    encoder: Encoder
    summary: Summary
    notes: list[str]
    advice: Advice = field(default_factory=Advice, kw_only=True)

    @property
    def columns(self) -> list[str]:
        """The columns that scoring needs."""
        return list(self.encoder.by_name)

    @property
    @abstractmethod
    def terms(self) -> pl.DataFrame: ...

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    def _chunk_rows(self) -> int:
        return max(2**16 // len(self.classes), 2**12)

    @abstractmethod
    def _predictors(self, readings: EncodedColumns, rows: int) -> Floats:
        """A row a predictor."""

    @abstractmethod
    def _probabilities(self, predictors: Floats) -> Floats:
        """A row a class."""

    @abstractmethod
    def _sql(self, dialect: Dialect) -> list[str]:
        """The probability of the event, or of each class."""

    def read(self, data: Data) -> tuple[pl.DataFrame, EncodedColumns, list[str]]:
        table = open_table(data, self.columns)
        batches = Dataset(table, self.columns or table.columns[:1], may_stream=False, allow_empty=True)
        progress.begin("Scoring")
        read = self.encoder.reader(batches)
        return only_part(batches.map(lambda frame: (frame, *read(frame))))

    def _scores(self, readings: EncodedColumns, rows: int, *, raw: bool = False) -> Floats:
        """A row for the event, or for each class."""
        scores = np.empty((1 if self.is_binary else len(self.classes), rows))

        def score(chunk: slice) -> None:
            predictors = self._predictors(some_rows(readings, chunk), chunk.stop - chunk.start)
            scores[:, chunk] = predictors if raw else self._probabilities(predictors)[-len(scores) :]

        with single_threaded_blas():
            run_all(score, chunk_slices(rows, self._chunk_rows))
        return scores

    @spill_scope()
    def predict(self, data: Data) -> pl.Series | pl.DataFrame:
        """Each row's probability, in row order: a Series named `score`, or for several classes a column each.

        A Spark DataFrame comes back with those columns added. Warns of unseen levels and new nulls.
        """
        scores = predict.predicted(self, data)
        return scores.to_series() if self.is_binary and isinstance(scores, pl.DataFrame) else scores

    @spill_scope()
    def predict_to(self, data: Data, path: str | os.PathLike[str], *, name: str = "score", explain: int = 0) -> int:
        """Write every column of `data` with its scores to a file, however many rows there are. Returns how many.

        `name` is the new column's or, for several classes, their prefix. `explain` adds each row's top reasons.

            model.predict_to("prospects.parquet", "scored.parquet")
        """
        target, source = Path(path).expanduser(), as_source(data)
        check_target(target, source.files() if source else [])
        rows = predict.ScoredRows(self, data, name, explain, with_types=keeps_types(target))
        write_frames(iter(rows), target)
        warn(rows.notes)
        return rows.count

    def score_frame(self, readings: EncodedColumns, rows: int) -> pl.DataFrame:
        """What `predict` gives, from rows that are already read."""
        names = ["score"] if self.is_binary else self.classes
        return pl.DataFrame(dict(zip(names, self._scores(readings, rows), strict=True)))

    def chances(self, columns: list[TypedColumn], rows: int) -> Floats:
        """A row for the event or for each class, from columns that are already read."""
        return self._scores(self.encoder.read(columns)[0], rows)

    def explain(self, data: Data, top: int = 3) -> pl.DataFrame:
        """Why does each row score as it does? Its `top` reasons, largest first.

        Columns: `row`, `rank`, `feature`, `value`, and `effect`: what the value adds to the log odds, against that
        column being average. A multinomial model explains the row's likeliest `class`, against the others.

            model.explain(prospects, top=2)
        """
        check_count("top", top, optional=False)
        frame, readings, notes = self.read(data)
        warn(notes)
        return self.reasons(frame, readings, top)

    def reasons(self, frame: pl.DataFrame, readings: EncodedColumns, top: int) -> pl.DataFrame:
        """What `explain` gives, from rows that are already read."""
        with single_threaded_blas():
            chunks = run_all(lambda rows: self._reasons(frame, readings, rows, top), chunk_slices(frame.height, 2**13))
        return pl.concat(chunks or [self._reasons(frame, readings, slice(0, 0), top)])

    def _reasons(self, frame: pl.DataFrame, readings: EncodedColumns, rows: slice, top: int) -> pl.DataFrame:
        readings, size = some_rows(readings, rows), rows.stop - rows.start
        predictors = self._predictors(readings, size)
        effects = np.empty((len(self.columns), *predictors.shape))
        for effect, source in zip(effects, self.encoder.inputs, strict=True):
            average = readings | {source.name: average_reading(source, size)}
            effect[:] = self._change(source.name, readings, average, predictors)
        classes = self.classes if self.kind == "multinomial" else None
        return top_reasons(frame[rows], rows.start, self.columns, effects, predictors, classes, top)

    @abstractmethod
    def _change(self, column: str, readings: EncodedColumns, changed: EncodedColumns, predictors: Floats) -> Floats:
        """How much higher the log odds are than with one column changed."""

    def to_sql(self, dialect: str = "duckdb") -> str:
        """A SQL expression equal to `predict`, for "duckdb", "postgresql", "sqlite" or "spark".

        For several classes it is a list of expressions, each named for its class.

            duckdb.sql(f"SELECT customer_id, {model.to_sql()} AS score FROM prospects")
        """
        language = dialect_named(dialect)
        expressions = self._sql(language)
        if self.is_binary:
            return expressions[0]
        return ",\n".join(
            f"{sql} AS {language.name(name)}" for sql, name in zip(expressions, self.classes, strict=True)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, for `load`."""
        persistence.save(self, self.kind, path)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and persistence.as_json(other) == persistence.as_json(self)

    def __repr__(self) -> str:
        return model_table.as_text(self.title, str(self.summary), self.terms, self.notes)

    def _repr_html_(self) -> str:
        return model_table.as_html(self.title, str(self.summary), self.terms, self.notes)
