"""`Encoder`: a model's input columns and terms. It encodes new rows, and `Standardiser` makes a matrix of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from liftkit.columns.infer import TypedColumn
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.dataset import Dataset, Reader
from liftkit.engine.arrays import Array, Floats, Ints, offsets_of
from liftkit.engine.parallel import run_all
from liftkit.messages import Count
from liftkit.models.features.columns import MISSING, CategoryInput, EncodedColumns, Input, NumberInput
from liftkit.models.features.terms import Term
from liftkit.notes import note


@dataclass(frozen=True, eq=False)
class Encoder:
    inputs: list[NumberInput | CategoryInput]
    terms: list[Term]

    def __post_init__(self) -> None:
        for term in self.terms:
            if not (
                set(term.columns) <= set(self.by_name)
                and all(name in self.numbers for name in term.numbers)
                and term.shares.shape == tuple(len(self.by_name[name].cells) + 1 for name in term.categories)
            ):
                raise ValueError(f"{term.feature!r} does not fit its columns' levels")

    @cached_property
    def by_name(self) -> dict[str, Input]:
        return {each.name: each for each in self.inputs}

    @property
    def columns(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def numbers(self) -> dict[str, NumberInput]:
        return {each.name: each for each in self.inputs if isinstance(each, NumberInput)}

    @cached_property
    def coefficient_names(self) -> list[str]:
        return [name for term in self.terms for name in term.coefficient_names]

    @cached_property
    def means(self) -> Floats:
        return np.concatenate([np.zeros(0), *(term.means for term in self.terms)])

    def term_name(self, term: Term) -> str:
        is_for_nulls = not term.numbers and term.categories[0] in self.numbers
        return f"{term.categories[0]}={MISSING}" if is_for_nulls else term.feature

    def cell_names(self, term: Term, cells: Ints) -> list[str]:
        names = (np.array(self.by_name[name].cells, object) for name in term.categories)
        levels = (each[codes] for each, codes in zip(names, np.unravel_index(cells, term.shares.shape), strict=True))
        return [":".join(each) for each in zip(*levels, strict=True)]

    def by_term(self, values: Array) -> list[Array]:
        """Split an array whose last axis runs over all coefficients into one array for each term."""
        ends = offsets_of(np.array([len(term.coefficient_names) for term in self.terms], int))
        return [values[..., ends[place] : ends[place + 1]] for place in range(len(self.terms))]

    def parser(self, dataset: Dataset) -> Reader[list[TypedColumn]]:
        """A function that parses the inputs from a frame, which must hold each input under the model's name for it."""
        spellings = {
            each.name: dataset.date_options(each.name) if each.is_date else dataset.number_options(each.name)
            for each in self.numbers.values()
        }

        def parse(frame: pl.DataFrame, each: Input) -> TypedColumn:
            return each.parse(frame.get_column(each.name), spellings.get(each.name, ParseOptions()))

        return lambda frame: run_all(lambda each: parse(frame, each), self.inputs)

    def reader(self, dataset: Dataset) -> Reader[tuple[EncodedColumns, list[str]]]:
        parse = self.parser(dataset)
        return lambda frame: self.read(parse(frame))

    def read(self, columns: list[TypedColumn]) -> tuple[EncodedColumns, list[str]]:
        found = run_all(lambda column: self.by_name[column.name].read(column), columns)
        encoded = {column.name: each for column, (each, _) in zip(columns, found, strict=True)}
        notes = [each for _, own in found for each in own]
        for term in self.terms:
            if len(term.categories) == 2:
                is_new = term.shares == 0
                is_new[-1] = is_new[:, -1] = False
                if rows := np.count_nonzero(is_new.ravel().take(term.cells(encoded))):
                    before = f"{term.feature!r} has a combination unseen in training in "
                    after = "; scored from each level's average."
                    notes.append(note("unseen_combination", before, Count(rows), after, columns=term.columns))
        return encoded, notes


class Effect:
    """What one term adds to the linear predictors. Its mean over the training rows is zero."""

    def __init__(self, term: Term, coefficients: Floats) -> None:
        self.term, self.table = term, term.table(coefficients)
        # Numbers are centred before they are multiplied, so that a large offset costs no precision.
        self.centres = np.zeros(term.functions) if term.categories else term.means
        self.offset = coefficients @ term.means if term.categories else np.zeros(len(coefficients))
        if not term.numbers:
            self.table, self.offset = self.table - self.offset[:, None, None], np.zeros(len(coefficients))

    def add_to(self, predictors: Floats, encoded: EncodedColumns) -> None:
        term = self.term
        effects = self.table.take(term.cells(encoded), axis=2) if term.categories else self.table
        if not term.numbers:
            predictors += effects[:, 0]
        for place, values in enumerate(term.basis(encoded)):
            predictors += (values - self.centres[place]) * effects[:, place]
        if self.offset.any():
            predictors -= self.offset[:, None]


def effects_of(encoder: Encoder, coefficients: Floats) -> list[Effect]:
    return [Effect(term, each) for term, each in zip(encoder.terms, encoder.by_term(coefficients), strict=True)]


class Standardiser:
    """Makes a matrix whose columns have mean 0 and standard deviation 1. An unseen level gets each column's mean."""

    def __init__(self, encoder: Encoder, deviations: Floats) -> None:
        scales = encoder.by_term(1 / np.where(deviations > 0, deviations, np.inf))
        self._effects = [Effect(term, np.diag(each)) for term, each in zip(encoder.terms, scales, strict=True)]
        self._encoder = encoder

    def matrix(self, encoded: EncodedColumns, rows: int) -> Floats:
        matrix = np.zeros((len(self._encoder.coefficient_names), rows)).T
        for effect, columns in zip(self._effects, self._encoder.by_term(matrix), strict=True):
            effect.add_to(columns.T, encoded)
        return np.ascontiguousarray(matrix)


def some_rows(encoded: EncodedColumns, rows: slice | Ints) -> EncodedColumns:
    return {name: column[rows] for name, column in encoded.items()}
