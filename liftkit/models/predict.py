"""A model's scores for a table of any length: alone, or with reasons beside the rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from liftkit.columns.labels import as_text
from liftkit.data.dataset import Dataset
from liftkit.data.output_types import with_numbers
from liftkit.engine import progress
from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.io.dataframes import is_spark
from liftkit.io.source import Data, open_table
from liftkit.models.features.columns import EncodedColumns, NumberInput
from liftkit.notes import merged_notes, warn
from liftkit.validation import check_count

if TYPE_CHECKING:
    from liftkit.models.base import Model


def _categories(model: "Model") -> list[str]:
    return [each.name for each in model.encoder.inputs if not isinstance(each, NumberInput)]


def predicted(model: "Model", data: Data) -> Any:
    table = open_table(data, model.columns)
    names = model.columns or table.columns[:1]
    batches = Dataset(table, names, passing=_categories(model), allow_empty=True)
    read = model.encoder.reader(batches)
    progress.begin("Scoring")

    def scored(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        readings, notes = read(frame)
        return model.score_frame(readings, frame.height), notes

    if not is_spark(data):
        scores, notes = zip(*batches.map(scored).collect(lambda both: both), strict=True)
        warn(merged_notes(notes))
        return pl.concat(scores)
    from liftkit.io.spark import with_columns

    example, own = scored(batches.empty)[0], list(map(table.resolve, names))
    if taken := [name for name in example.columns if table.matches(name)]:
        raise DataError(f"The DataFrame already has a column {taken[0]!r}. Rename or drop it first.")
    warn(merged_notes(batches.map(lambda frame: read(frame)[1]).collect(list)))
    return with_columns(data, dict(zip(names, own, strict=True)), lambda frame: scored(frame)[0], example)


class ScoredRows:
    """A table's own columns and its scores, a part at a time. `count` and `notes` are ready after the last."""

    def __init__(self, model: "Model", data: Data, name: str, explain: int, *, with_types: bool) -> None:
        """`with_types` turns a text file's numbers into numbers."""
        check_count("explain", explain, 0, optional=False)
        if is_spark(data):
            raise DataError("Spark writes its own files: use model.predict(data).write.parquet(path).")
        table = open_table(data, model.columns)
        is_retyped = with_types and table.spelling.untyped
        numbers = [each.name for each in model.encoder.inputs if isinstance(each, NumberInput)]
        names = list(dict.fromkeys([*table.columns, *model.columns]))
        passing = () if is_retyped else set(names) - set(numbers)
        batches = Dataset(table, names, passing=passing)
        read, retyped = model.encoder.reader(batches), None
        if is_retyped:
            kinds = {
                table.resolve(each.name): isinstance(each, NumberInput) and not each.is_date
                for each in model.encoder.inputs
            }
            retyped = with_numbers(batches, kinds)

        def scored(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
            readings, notes = read(frame)
            added = score_columns(model, frame, readings, name, explain)
            if taken := [own for each in added for own in table.matches(each.name)]:
                raise DataError(
                    f"{table.title} already has a column {taken[0]!r}. Name the new one, as in name='new_{name}'."
                )
            rows = retyped(frame) if retyped else frame
            return pl.DataFrame([*(rows.get_column(each) for each in table.columns), *added]), notes

        progress.begin("Scoring")
        self._parts, self.count, self.notes = batches.map(scored), 0, list[str]()
        self.columns = table.columns

    def __iter__(self) -> Iterator[pl.DataFrame]:
        by_part = []
        for frame, notes in self._parts.collect(lambda both: both):
            by_part.append(notes)
            self.count += frame.height
            yield frame
        self.notes = merged_notes(by_part)


def score_columns(
    model: "Model", frame: pl.DataFrame, readings: EncodedColumns, name: str, reasons: int
) -> list[pl.Series]:
    scores = model.score_frame(readings, frame.height)
    if model.is_binary:
        columns = [scores.to_series().alias(name)]
    else:
        likeliest = pl.Series(f"{name}_class", model.classes)[scores.to_numpy().argmax(axis=1)]
        likeliest = likeliest.alias(f"{name}__class") if "class" in model.classes else likeliest
        columns = [*(each.alias(f"{name}_{each.name}") for each in scores), likeliest]
    if reasons:
        for (rank,), rows in model.reasons(frame, readings, reasons).group_by("rank", maintain_order=True):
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
    """`effects` runs by column, predictor and row. With `classes`, predictors are log odds against the first."""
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
