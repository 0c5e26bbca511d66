"""The design matrix of a regression: a block of columns for each number and category, and the rows in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from liftkit.engine.arrays import Array, Floats, Ints, offsets_of, weight_by_code
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.engine.partitions import InMemory, Partitioned, add_summaries
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.terms import Term
from liftkit.models.glm import matrix_kernels
from liftkit.stats.folds import Folds

_SPREAD_SAMPLE = 1000
_BATCH_CELLS = 2**20
_BATCH_ROWS = (2**11, 2**15)
_SMALL_COPY_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Number:
    """A numeric column. The design holds `(values - centre) / scale`, so that no offset or unit costs precision."""

    term: Term
    place: int  # among the columns of `TermRows`
    mean: float
    centre: float
    scale: float

    def distances(self, values: Array) -> Floats:
        """Distances from the mean, in design units."""
        return np.asarray(np.subtract(values, self.mean, dtype=np.float64) / self.scale)


@dataclass(frozen=True, eq=False)
class Levels:
    """A category's block, with a column for each of its term's `cells` that training saw."""

    term: Term
    place: int
    cells: Ints

    @property
    def shares(self) -> Floats:
        return self.term.shares.ravel()[self.cells]


@dataclass(frozen=True)
class TermRows:
    columns: list[Array]
    classes: Ints
    weights: Floats | None
    cv_folds: Folds | None = None

    def every(self, step: int) -> "TermRows":
        weights = None if self.weights is None else self.weights[::step].copy()
        return TermRows(run_all(lambda each: each[::step].copy(), self.columns), self.classes[::step].copy(), weights)

    def total(self, values: Floats, rows: slice = slice(None)) -> float:
        return float(values.sum() if self.weights is None else values @ self.weights[rows])


@dataclass(frozen=True)
class Matrix:
    blocks: list[Number | Levels]  # in the order of the terms
    rows: Partitioned[TermRows]
    size: int
    is_weighted: bool
    class_totals: Floats
    class_tables: dict[Levels, Floats]  # the weight of each class in each level


def matrix_of(encoder: Encoder, encoded_rows: Partitioned[EncodedRows], classes: int) -> Matrix:
    terms = [(term, mean) for term in encoder.terms for mean in (term.means.tolist() if term.numbers else [None])]
    level_counts = [int(np.count_nonzero(term.shares)) if mean is None else 0 for term, mean in terms]

    def rows_of(some: EncodedRows) -> TermRows:
        columns = run_all(lambda term: _columns(term, some.columns), encoder.terms)
        return TermRows([each for own in columns for each in own], some.classes, some.weights, some.cv_folds)

    def summarise(some: TermRows) -> _RowSummary:
        def table(place: int) -> Floats:
            cells = level_counts[place] * classes
            both = some.columns[place].astype(np.min_scalar_type(cells)) * classes + some.classes
            return weight_by_code(both, some.weights, cells).reshape(-1, classes)

        samples = [_sample(each) for each, levels in zip(some.columns, level_counts, strict=True) if not levels]
        totals = weight_by_code(some.classes, some.weights, classes)
        tables = run_all(table, [place for place, levels in enumerate(level_counts) if levels])
        return _RowSummary(len(some.classes), some.weights is not None, samples, [totals, *tables])

    rows = encoded_rows.map(rows_of)
    seen = rows.reduce(summarise)
    samples = iter(seen.samples)
    blocks = [
        Levels(term, place, np.flatnonzero(term.shares))
        if mean is None
        else Number(term, place, mean, *_centre_and_scale(next(samples)))
        for place, (term, mean) in enumerate(terms)
    ]
    tables = dict(zip((each for each in blocks if isinstance(each, Levels)), seen.tables[1:], strict=True))
    return Matrix(blocks, rows, seen.size, seen.is_weighted, seen.tables[0], tables)


def _columns(term: Term, encoded: EncodedColumns) -> list[Array]:
    if not term.numbers:
        is_seen, cells = term.shares.ravel() > 0, term.cells(encoded)
        if not is_seen[: np.count_nonzero(is_seen)].all():
            cells = (np.cumsum(is_seen) - is_seen).astype(cells.dtype).take(cells)
        return [cells]
    is_plain = len(term.columns) == 1 and not term.knots
    columns = [encoded[term.numbers[0]].values] if is_plain else term.basis(encoded)
    if not term.categories:
        return columns
    cells = term.cells(encoded)
    return [values * (cells == cell) for values in columns for cell in term.estimated_cells]


@dataclass(frozen=True)
class _RowSummary:
    size: int
    is_weighted: bool
    samples: list[Array]  # one for each numeric column
    tables: list[Floats]

    def __add__(self, other: "_RowSummary") -> "_RowSummary":
        size = self.size + other.size
        # Each side keeps a share of the sample as large as its share of the rows.
        steps = [max(round(size / max(each.size, 1)), 1) for each in (self, other)]
        samples = [
            np.append(_sample(one, steps[0]), _sample(two, steps[1]))
            for one, two in zip(self.samples, other.samples, strict=True)
        ]
        return replace(self, size=size, samples=samples, tables=add_summaries(self.tables, other.tables))


def _sample(values: Array, step: int = 1) -> Floats:
    """An evenly spaced sample, which is constant only if the values are."""
    sample = values[:: step * (len(values) // _SPREAD_SAMPLE + 1)].astype(np.float64)
    if len(sample) and (sample == sample[0]).all():
        return np.concatenate([sample, sample[:2], [values.min(), values.max()]])
    return sample


def _centre_and_scale(sample: Floats) -> tuple[float, float]:
    # Use medians, because one extreme value would drag a mean far from every other row.
    centre = float(np.sort(sample)[len(sample) // 2])
    distances = np.sort(np.abs(sample[sample != centre] - centre))
    return centre, float(distances[len(distances) // 2]) if len(distances) else 1.0


@dataclass(frozen=True)
class DesignBatch:
    numbers: Floats
    codes: Ints
    starts: Ints
    classes: Ints
    weights: Floats | None

    def times(self, coefficients: Floats) -> Floats:
        """X b for each row of coefficients."""
        result = np.empty((len(coefficients), len(self.classes)))
        for each, row in zip(coefficients, result, strict=True):
            matrix_kernels.times(self.numbers, self.codes, self.starts, each, row)
        return result

    def add_transposed_times(self, amounts: Floats, totals: Floats, squared: bool = False) -> None:
        for each, row in zip(amounts, totals, strict=True):
            matrix_kernels.add_transposed_times(self.numbers, self.codes, self.starts, each, squared, row)

    def add_cross_products(self, weights: Floats, gram: Floats) -> None:
        matrix_kernels.add_cross_products(self.numbers, self.codes, self.starts, weights, gram)

    def within(self, columns: int) -> "DesignBatch":
        """This batch with only the categories that lie in the first so many columns."""
        return self if columns == self.starts[-1] else replace(self, codes=self.codes[self.starts[:-1] < columns])


class _LazyBatches(Sequence[DesignBatch]):
    """Batches that are made each time they are needed."""

    def __init__(self, make: Callable[[slice], DesignBatch], cuts: list[slice]) -> None:
        self._make, self._cuts = make, cuts

    def __len__(self) -> int:
        return len(self._cuts)

    def __getitem__(self, place: Any) -> Any:
        cuts = self._cuts[place]
        return _LazyBatches(self._make, cuts) if isinstance(place, slice) else self._make(cuts)


BatchParts: TypeAlias = Partitioned[Sequence[DesignBatch]]


class Design:
    """The columns are the intercept, the numbers, and every level of every category, with `wide` categories last."""

    def __init__(self, matrix: Matrix, wide: Sequence[Levels] = ()) -> None:
        blocks, self.rows, self.size = matrix.blocks, matrix.rows, matrix.size
        self.total_weight, self.is_weighted = float(matrix.class_totals.sum()), matrix.is_weighted
        self._may_hold = isinstance(self.rows, InMemory)  # a partition's batches would be made anew for each pass
        self.numbers = [block for block in blocks if isinstance(block, Number)]
        self.levels = [block for block in blocks if isinstance(block, Levels) and block not in wide] + list(wide)
        self.starts = 1 + len(self.numbers) + offsets_of(np.array([len(each.cells) for each in self.levels], int))
        self.column_count, self.narrow_count = int(self.starts[-1]), int(self.starts[-1 - len(wide)])
        self.columns: dict[Number | Levels, slice] = {
            **{number: slice(column, column + 1) for column, number in enumerate(self.numbers, 1)},
            **{levels: slice(*self.starts[place : place + 2]) for place, levels in enumerate(self.levels)},
        }
        estimated = {levels: np.searchsorted(levels.cells, levels.term.estimated_cells) for levels in self.levels}
        places = (self.columns[each].start + (estimated[each] if isinstance(each, Levels) else 0) for each in blocks)
        self.units = np.ones(self.column_count)  # the size of one design unit, in each column's own units
        self.units[1 : self.starts[0]] = [number.scale for number in self.numbers]
        self.coefficient_columns: Ints = np.hstack([0, *places])

    def by_column(self, intercept: float, numbers: Sequence[float], levels: Sequence[Floats]) -> Floats:
        return np.concatenate([[intercept], numbers, *levels])

    @cached_property
    def deviations(self) -> Floats:
        """Each column's standard deviation, in design units. It is exactly zero for a constant."""

        def squares(rows: TermRows, number: Number) -> Floats:
            """The weighted sum of squared distances from the mean, and whether any value differs from the centre."""
            values = rows.columns[number.place]
            chunks = chunk_slices(len(values), _BATCH_ROWS[1])
            total = sum(rows.total(number.distances(values[chunk]) ** 2, chunk) for chunk in chunks)
            return np.array([total, any((values[chunk] != number.centre).any() for chunk in chunks)], np.float64)

        sums = self.rows.reduce(lambda rows: run_all(partial(squares, rows), self.numbers))
        numbers = [float(np.sqrt(total / self.total_weight)) if varies else 0.0 for total, varies in sums]
        levels = [np.sqrt(each.shares * (1 - each.shares)) for each in self.levels]
        return self.by_column(0.0, numbers, levels)

    def batches_of(
        self, rows: TermRows, chosen: Ints | None = None, size: int | None = None, weights: Floats | None = None
    ) -> Sequence[DesignBatch]:
        """Cut the `chosen` rows, or all, into batches. `weights`, one for each chosen row, replace their own."""
        size = size or int(np.clip(_BATCH_CELLS // (len(self.numbers) + 1), *_BATCH_ROWS))
        count, width = len(rows.classes if chosen is None else chosen), len(self.numbers)
        own_bytes = sum(rows.columns[each.place].nbytes for each in self.numbers)
        is_held = self._may_hold and 8 * count * width <= max(own_bytes, _SMALL_COPY_BYTES)
        # Allocate once: a large allocation gets huge pages, which are much cheaper to touch for the first time.
        store = np.empty(count * width * is_held)

        def batch(cut: slice) -> DesignBatch:
            room = store[cut.start * width : cut.stop * width] if is_held else np.empty((cut.stop - cut.start) * width)
            found = self._batch(rows, cut if chosen is None else chosen[cut], room)
            return found if weights is None else replace(found, weights=weights[cut])

        return run_all(batch, chunk_slices(count, size)) if is_held else _LazyBatches(batch, chunk_slices(count, size))

    def _batch(self, rows: TermRows, chosen: slice | Ints, store: Floats) -> DesignBatch:
        classes = rows.classes[chosen]
        numbers = store.reshape(len(self.numbers), len(classes))
        for row, number in zip(numbers, self.numbers, strict=True):
            np.subtract(rows.columns[number.place][chosen], number.centre, out=row, dtype=np.float64)
            row *= 1 / number.scale
        codes = np.empty((len(self.levels), len(classes)), np.uint16 if self.column_count < 2**16 else np.uint32)
        for place, levels in enumerate(self.levels):
            codes[place] = rows.columns[levels.place][chosen]
        return DesignBatch(numbers, codes, self.starts, classes, None if rows.weights is None else rows.weights[chosen])
