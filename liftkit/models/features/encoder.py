"""All that a model remembers about its features, and the linear predictors that it makes of new rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.columns.infer import TypedColumn
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.dataset import Dataset, Reader
from liftkit.engine.arrays import Floats, Ints, offsets_of
from liftkit.engine.parallel import run_all
from liftkit.messages import Count, Message
from liftkit.models.features.columns import MISSING, CategoryInput, EncodedColumns, Input, NumberInput
from liftkit.models.features.terms import Term


@dataclass(frozen=True, eq=False)
class Encoder:
    inputs: list[NumberInput | CategoryInput]
    parts: list[Term]

    def __post_init__(self) -> None:
        for part in self.parts:
            if not (
                set(part.columns) <= set(self.by_name)
                and all(isinstance(self.by_name[name], NumberInput) for name in part.numbers)
                and part.shares.shape == tuple(len(self.by_name[name].cells) + 1 for name in part.categories)
            ):
                raise ValueError(f"{part.feature!r} does not fit its columns' levels")

    @cached_property
    def by_name(self) -> dict[str, Input]:
        return {each.name: each for each in self.inputs}

    @cached_property
    def terms(self) -> list[str]:
        return [term for part in self.parts for term in part.terms]

    @cached_property
    def means(self) -> Floats:
        return np.concatenate([np.zeros(0), *(part.means for part in self.parts)])

    def part_name(self, part: Term) -> str:
        is_for_nulls = not part.numbers and isinstance(self.by_name[part.categories[0]], NumberInput)
        return f"{part.categories[0]}={MISSING}" if is_for_nulls else part.feature

    def cell_names(self, part: Term, cells: Ints) -> list[str]:
        names = (np.array(self.by_name[name].cells, object) for name in part.categories)
        levels = (each[codes] for each, codes in zip(names, np.unravel_index(cells, part.shares.shape), strict=True))
        return [":".join(each) for each in zip(*levels, strict=True)]

    def by_part(self, values: Floats) -> list[Floats]:
        """Values whose last axis runs over the terms, cut into each part's."""
        ends = offsets_of(np.array([len(part.terms) for part in self.parts], int))
        return [values[..., ends[place] : ends[place + 1]] for place in range(len(self.parts))]

    def typing(self, batches: Dataset) -> Reader[list[TypedColumn]]:
        """For rows that hold each input under its own name."""
        spellings = {
            each.name: batches.date_spelling(each.name) if each.is_date else batches.number_spelling(each.name)
            for each in self.inputs
            if isinstance(each, NumberInput)
        }

        def typed(frame: pl.DataFrame, each: Input) -> TypedColumn:
            return each.typed(frame.get_column(each.name), spellings.get(each.name, ParseOptions()))

        return lambda frame: run_all(lambda each: typed(frame, each), self.inputs)

    def reader(self, batches: Dataset) -> Reader[tuple[EncodedColumns, list[str]]]:
        typed = self.typing(batches)
        return lambda frame: self.read(typed(frame))

    def read(self, columns: list[TypedColumn]) -> tuple[EncodedColumns, list[str]]:
        found = run_all(lambda column: self.by_name[column.name].read(column), columns)
        readings = {column.name: reading for column, (reading, _) in zip(columns, found, strict=True)}
        notes = [note for _, each in found for note in each]
        for part in self.parts:
            if len(part.categories) == 2:
                is_new = part.shares == 0
                is_new[-1] = is_new[:, -1] = False
                if rows := np.count_nonzero(is_new.ravel().take(part.cells(readings))):
                    before = f"{part.feature!r} has a combination unseen in training in "
                    notes.append(Message(before, Count(rows), "; scored from each level's average."))
        return readings, notes


class Effect:
    """What a part adds to some linear predictors. Over the training rows it averages zero."""

    def __init__(self, part: Term, coefficients: Floats) -> None:
        self.part, self.table = part, part.table(coefficients)
        # Numbers are centred before they are multiplied, so that a large offset costs no precision.
        self.centres = np.zeros(part.functions) if part.categories else part.means
        self.offset = coefficients @ part.means if part.categories else np.zeros(len(coefficients))
        if not part.numbers:
            self.table, self.offset = self.table - self.offset[:, None, None], np.zeros(len(coefficients))

    def add_to(self, predictors: Floats, readings: EncodedColumns) -> None:
        part = self.part
        effects = self.table.take(part.cells(readings), axis=2) if part.categories else self.table
        if not part.numbers:
            predictors += effects[:, 0]
        for place, values in enumerate(part.basis(readings)):
            predictors += (values - self.centres[place]) * effects[:, place]
        if self.offset.any():
            predictors -= self.offset[:, None]


def effects_of(encoder: Encoder, coefficients: Floats) -> list[Effect]:
    return [Effect(part, each) for part, each in zip(encoder.parts, encoder.by_part(coefficients), strict=True)]


class Standardiser:
    """Rows as a matrix of terms with mean 0 and deviation 1. An unseen level has each term's mean."""

    def __init__(self, encoder: Encoder, deviations: Floats) -> None:
        scales = encoder.by_part(1 / np.where(deviations > 0, deviations, np.inf))
        self._effects = [Effect(part, np.diag(each)) for part, each in zip(encoder.parts, scales, strict=True)]
        self._encoder = encoder

    def matrix(self, readings: EncodedColumns, rows: int) -> Floats:
        matrix = np.zeros((len(self._encoder.terms), rows)).T
        for effect, columns in zip(self._effects, self._encoder.by_part(matrix), strict=True):
            effect.add_to(columns.T, readings)
        return np.ascontiguousarray(matrix)


def some_rows(readings: EncodedColumns, rows: slice | Ints) -> EncodedColumns:
    return {name: reading[rows] for name, reading in readings.items()}
