"""Scoring a table of any size: the scores alone, or the table's own columns with scores and reasons."""

from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl

from liftkit.columns.labels import as_text
from liftkit.data.dataset import Dataset
from liftkit.data.output_types import with_numbers
from liftkit.data.shares import AbsentShares, open_for_scoring
from liftkit.engine import progress
from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.io.dataframes import is_spark
from liftkit.io.source import Data, open_table
from liftkit.messages import Option
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Encoder
from liftkit.notes import merged_notes, warn
from liftkit.validation import check_count


class Scorer(Protocol):
    """What this module needs from a `Model`."""

    is_binary: ClassVar[bool]

    @property
    def classes(self) -> list[str]: ...
    @property
    def encoder(self) -> Encoder: ...
    def score_frame(self, encoded: EncodedColumns, rows: int) -> pl.DataFrame: ...
    def reasons(self, frame: pl.DataFrame, encoded: EncodedColumns, top: int) -> pl.DataFrame: ...


def predict_table(model: Scorer, data: Data) -> Any:
    stored = open_table(data, model.encoder.columns)
    table = (shares := AbsentShares.of(stored, model.encoder.columns)).added_to(stored)
    names = model.encoder.columns or table.columns[:1]
    dataset = Dataset(table, names, passing=set(model.encoder.columns) - set(model.encoder.numbers), allow_empty=True)
    read = model.encoder.reader(dataset)
    progress.begin("Scoring")

    def score(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        encoded, notes = read(frame)
        return model.score_frame(encoded, frame.height), notes

    if not is_spark(data):
        scores, notes = zip(*dataset.map(score).collect(lambda both: both), strict=True)
        warn(merged_notes(notes))
        return pl.concat(scores)
    from liftkit.io.spark import with_columns

    example, own = score(dataset.empty)[0], {name: table.resolve(name) for name in shares.stored(names)}
    if taken := [name for name in example.columns if table.matches(name)]:
        raise DataError(f"The DataFrame already has a column {taken[0]!r}. Rename or drop it first.", columns=taken)
    warn(merged_notes(dataset.map(lambda frame: read(frame)[1]).collect(list)))
    return with_columns(data, own, lambda frame: score(shares.add_to(frame))[0], example)


class ScoredRows:
    """A table's own columns with its scores, by partition. `count` and `notes` are complete after the last one."""

    def __init__(self, model: Scorer, data: Data, name: str, explain: int, *, with_types: bool) -> None:
        """With `with_types`, the columns of a text file that hold numbers get a number type."""
        check_count("explain", explain, 0, optional=False)
        if not isinstance(name, str):
            raise DataError(Option("name"), f" must be text; got {name!r}.")
        if is_spark(data):
            raise DataError("Spark writes its own files: use model.predict(data).write.parquet(path).")
        stored = open_table(data, model.encoder.columns)
        table = open_for_scoring(stored, model.encoder.columns)
        is_retyped = with_types and table.parsing.untyped
        names = list(dict.fromkeys([*table.columns, *model.encoder.columns]))
        passing = () if is_retyped else set(names) - set(model.encoder.numbers)
        dataset = Dataset(table, names, passing=passing)
        read, retyped = model.encoder.reader(dataset), None
        if is_retyped:
            plain = {name for name, each in model.encoder.numbers.items() if not each.is_date}
            kinds = {table.resolve(name): name in plain for name in model.encoder.columns}
            retyped = with_numbers(dataset, kinds)

        def score(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
            encoded, notes = read(frame)
            added = score_columns(model, frame, encoded, name, explain)
            if taken := [own for each in added for own in table.matches(each.name)]:
                fault = f"{table.title} already has a column {taken[0]!r}. Name the new one, as in "
                raise DataError(fault, Option("name", f"new_{name}"), ".", columns=taken)
            rows = retyped(frame) if retyped else frame
            return pl.DataFrame([*(rows.get_column(each) for each in stored.columns), *added]), notes

        progress.begin("Scoring")
        self._partitions, self.count, self.notes = dataset.map(score), 0, list[str]()
        self.columns = stored.columns

    def __iter__(self) -> Iterator[pl.DataFrame]:
        by_partition = []
        for frame, notes in self._partitions.collect(lambda both: both):
            by_partition.append(notes)
            self.count += frame.height
            yield frame
        self.notes = merged_notes(by_partition)


def score_columns(
    model: Scorer, frame: pl.DataFrame, encoded: EncodedColumns, name: str, reasons: int
) -> list[pl.Series]:
    scores = model.score_frame(encoded, frame.height)
    if model.is_binary:
        columns = [scores.to_series().alias(name)]
    else:
        likeliest = pl.Series(f"{name}_class", model.classes)[scores.to_numpy().argmax(axis=1)]
        likeliest = likeliest.alias(f"{name}__class") if "class" in model.classes else likeliest
        columns = [*(each.alias(f"{name}_{each.name}") for each in scores), likeliest]
    if reasons:
        for (rank,), rows in model.reasons(frame, encoded, reasons).group_by("rank", maintain_order=True):
            columns += [rows["feature"].alias(f"{name}_reason_{rank}"), rows["effect"].alias(f"{name}_effect_{rank}")]
    return columns


def top_reasons(
    frame: pl.DataFrame,
    first_row: int,
    columns: list[str],
    effects: Floats,
    predictors: Floats,
    classes: list[str] | None,
    top: int,
) -> pl.DataFrame:
    """Each row's `top` largest effects. `effects` has an axis each for column, predictor and row.

    If `classes` is given, each predictor is the log odds of a class against the first.
    """
    size, top = frame.height, min(top, len(columns))
    rows, likeliest = np.repeat(np.arange(size), top), {}
    if classes is None:
        own = effects[:, 0]
    else:
        best = np.vstack([np.zeros(size), predictors]).argmax(axis=0)
        chosen = np.where(best > 0, effects[:, best - 1, np.arange(size)], 0)
        own = chosen - (effects.sum(axis=1) - chosen) / (len(classes) - 1)
        likeliest = {"class": pl.Series(classes)[best[rows]]}
    places = np.argsort(-np.abs(own.T), axis=1, kind="stable")[:, :top].ravel()
    chosen_rows = [np.flatnonzero(places == place) for place in range(len(columns))]
    texts = (as_text(frame.get_column(name)[rows[each]]) for name, each in zip(columns, chosen_rows, strict=True))
    values, order = pl.concat([pl.Series(dtype=pl.String), *texts], rechunk=True), np.empty(len(places), np.uint32)
    order[np.concatenate([np.empty(0, int), *chosen_rows])] = np.arange(len(places))
    return pl.DataFrame(
        {
            "row": first_row + rows,
            **likeliest,
            "rank": np.tile(np.arange(1, top + 1), size),
            "feature": pl.Series(columns, dtype=pl.String)[places],
            "value": values[order],
            "effect": own[places, rows],
        }
    )
