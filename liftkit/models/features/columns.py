"""Input columns: the mean or the levels that a model keeps for each, and how nulls and unseen levels are encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftkit.columns.infer import CategoryColumn, NumberColumn, TypedColumn, read_as_category, read_as_number
from liftkit.columns.labels import as_text, match_labels
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Array, Floats, Ints, weight_by_code
from liftkit.errors import DataError
from liftkit.messages import Count, RowNumber
from liftkit.notes import note

MISSING = "(missing)"

_NOTHING = np.empty(0, np.uint8)


@dataclass(frozen=True)
class EncodedColumn:
    """A column ready for arithmetic. Either array may be empty.

    `values` are its numbers, with the mean in place of nulls. `codes` are each row's index in the input's `cells`. The
    code after the last cell stands for a level that training never saw, and for the average of all cells.
    """

    values: Array
    codes: Ints

    def __getitem__(self, rows: slice | Array) -> "EncodedColumn":
        return EncodedColumn(*(each[rows] if len(each) else each for each in (self.values, self.codes)))


EncodedColumns: TypeAlias = dict[str, EncodedColumn]


@dataclass(frozen=True)
class NumberInput:
    name: str
    is_date: bool
    mean: float
    had_nulls: bool

    @property
    def cells(self) -> list[str]:
        return ["present", MISSING] if self.had_nulls else []

    def parse(self, column: pl.Series, parsing: ParseOptions) -> NumberColumn:
        return read_as_number(column, parsing, is_date=self.is_date)

    def read(self, column: TypedColumn) -> tuple[EncodedColumn, list[str]]:
        assert isinstance(column, NumberColumn)
        if not self.had_nulls and np.isfinite(weighted_mean(column.values, None)):
            return EncodedColumn(column.values, _NOTHING), []
        refuse_infinite(column)
        nulls = column.nulls()
        values = np.where(nulls, self.mean, column.values.astype(np.float64, copy=False))
        if self.had_nulls or not nulls.any():
            return EncodedColumn(values, nulls.view(np.uint8)), []
        after = ", as it never was in training; scored at its mean."
        found = note("new_nulls", f"{self.name!r} is null in ", Count(nulls.sum()), after, columns=[self.name])
        return EncodedColumn(values, _NOTHING), [found]


@dataclass(frozen=True)
class CategoryInput:
    name: str
    any_case: bool
    levels: list[str]
    had_nulls: bool
    spellings: list[str]  # other ways in which training wrote a level or a null
    spelled_cells: list[int]

    def __post_init__(self) -> None:
        if len(self.spellings) != len(self.spelled_cells) or not set(self.spelled_cells) <= set(range(len(self.cells))):
            raise ValueError(f"{self.name!r} needs a level for each spelling")

    @property
    def cells(self) -> list[str]:
        if not self.had_nulls:
            return self.levels
        nulls = MISSING
        while nulls in self.levels:
            nulls = f"({nulls})"
        return [*self.levels, nulls]

    def parse(self, column: pl.Series, parsing: ParseOptions) -> CategoryColumn:
        return read_as_category(column)

    def read(self, column: TypedColumn) -> tuple[EncodedColumn, list[str]]:
        assert isinstance(column, CategoryColumn)
        labels, unseen = column.labels, len(self.cells)
        places = match_labels(labels.values, self.levels, any_case=self.any_case)
        cells = np.array([*(unseen if place is None else place for place in places), len(self.levels)])
        codes = cells.astype(np.min_scalar_type(unseen)).take(labels.codes)
        is_unseen = codes == unseen
        if not is_unseen.any():
            return EncodedColumn(_NOTHING, codes), []
        names = [*as_text(labels.values), None]
        examples = (names[code] for code in np.unique(labels.codes[is_unseen]))
        before = f"{self.name!r} has a level unseen in training in "
        count = Count(np.count_nonzero(is_unseen), "row", tuple(examples))
        found = note("unseen_level", before, count, "; scored at its average.", columns=[self.name])
        return EncodedColumn(_NOTHING, codes), [found]


Input: TypeAlias = NumberInput | CategoryInput


def average_column(source: Input, rows: int) -> EncodedColumn:
    mean = source.mean if isinstance(source, NumberInput) else 0.0
    return EncodedColumn(np.broadcast_to(mean, rows), np.broadcast_to(len(source.cells), rows))


@dataclass(frozen=True)
class NumberTotals:
    weight: float  # of the rows that have a number
    mean: float
    nulls: int

    def __add__(self, other: "NumberTotals") -> "NumberTotals":
        weight = self.weight + other.weight
        mean = self.mean + (other.mean - self.mean) * (other.weight / weight) if other.weight else self.mean
        return NumberTotals(weight, mean, self.nulls + other.nulls)


def totals_of(column: TypedColumn, weights: Floats | None, labels: int) -> NumberTotals | Floats:
    """Summarise one partition of a column. A category gives the rows and the weight of each code, with nulls first."""
    if isinstance(column, CategoryColumn):
        places = column.labels.codes + 1
        rows = weight_by_code(places, None, labels + 1)
        return np.array([rows, rows if weights is None else weight_by_code(places, weights, labels + 1)])
    present = column.values
    mean = weighted_mean(present, weights)
    if not np.isfinite(mean):
        refuse_infinite(column)
        is_present = ~column.nulls()
        present, weights = present[is_present], None if weights is None else weights[is_present]
        mean = weighted_mean(present, weights)
    if len(present) and present[0] == present[-1] == present[len(present) // 2] and (present == present[0]).all():
        mean = float(present[0])  # a mean that rounds away from a constant would make the column vary
    weight = float(len(present) if weights is None else weights.sum())
    return NumberTotals(weight, mean if weight else 0.0, len(column.values) - len(present))


@dataclass(frozen=True)
class FittedColumn:
    input: Input
    read: Callable[[Any], EncodedColumn]  # encodes one partition of the training column
    nulls: int
    weights: Floats | None = None  # of a category's cells


def fit_input(column: TypedColumn, totals: NumberTotals | Floats) -> FittedColumn:
    if isinstance(totals, NumberTotals):
        assert isinstance(column, NumberColumn)
        source = NumberInput(column.name, column.is_date, totals.mean, bool(totals.nulls))
        if source.had_nulls:
            return FittedColumn(source, lambda part: source.read(part)[0], totals.nulls)
        return FittedColumn(source, lambda part: EncodedColumn(part.values, _NOTHING), 0)
    assert isinstance(column, CategoryColumn)
    return _fit_category(column, *totals)


def _fit_category(column: CategoryColumn, counts: Floats, weights: Floats) -> FittedColumn:
    """Keep only the levels that occur in the rows. A null has the code -1, which indexes the end of each array here."""
    labels, seen = column.labels, np.roll(counts, -1) > 0
    cells = np.cumsum(seen) - 1
    names = as_text(labels.values)
    spellings, spelled_cells = [], []
    if labels.spellings is not None:
        written, codes = as_text(labels.spellings[0]), labels.spellings[1]
        is_other = seen[codes] & (written != names.extend_constant("", 1)[codes]).fill_null(False).to_numpy()
        pairs = sorted(zip(written.filter(is_other), cells[codes[is_other]].tolist(), strict=True))
        spellings, spelled_cells = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    levels = names.filter(seen[:-1]).to_list()
    source = CategoryInput(column.name, labels.any_case, levels, bool(seen[-1]), spellings, spelled_cells)
    narrow = cells.astype(np.min_scalar_type(len(seen)))
    by_cell = np.append(np.roll(weights, -1)[seen], 0)
    is_unchanged = seen[:-1].all() and not seen[-1]

    def read(part: CategoryColumn) -> EncodedColumn:
        codes = part.labels.codes
        return EncodedColumn(_NOTHING, codes.view(f"u{codes.itemsize}") if is_unchanged else narrow[codes])

    return FittedColumn(source, read, int(counts[0]), by_cell)


def weighted_mean(values: Array, weights: Floats | None) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        if weights is None:
            return float(values.sum(dtype=np.float64)) / max(len(values), 1)
        return float(np.einsum("i,i", values, weights) / weights.sum())


def refuse_infinite(column: NumberColumn) -> None:
    if (infinite := np.isinf(column.values)).any():
        fault = f"The feature {column.name!r} is infinite in " + Count(np.count_nonzero(infinite))
        example = ", such as row " + RowNumber(np.argmax(infinite) + 1)
        raise DataError(
            fault, example, ". Cap those values, or make them null.", code="infinite", columns=[column.name]
        )
