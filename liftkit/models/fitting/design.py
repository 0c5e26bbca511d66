"""The design matrix: which of its slots is which term, and its rows in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from liftkit.models.encoding.encoder import Encoder
from liftkit.models.encoding.inputs import Readings
from liftkit.models.encoding.parts import Part
from liftkit.models.fitting import products
from liftkit.runtime.arrays import Array, Floats, Ints, offsets_of
from liftkit.runtime.threads import run_all, spans

_BATCH_CELLS = 2**20
_BATCH_ROWS = (2**11, 2**15)
_SPREAD_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Number:
    """Enters the design as `(values - centre) / scale`, which keeps any offset or unit from costing precision."""

    part: Part
    values: Array
    mean: float
    centre: float
    scale: float

    def distances(self) -> Floats:
        """From the mean, in design units."""
        return np.asarray(np.subtract(self.values, self.mean, dtype=np.float64) / self.scale)


@dataclass(frozen=True, eq=False)
class Levels:
    """The cells of a part that training saw, numbered from zero."""

    part: Part
    codes: Ints
    cells: Ints

    @property
    def shares(self) -> Floats:
        return self.part.shares.ravel()[self.cells]


@dataclass(frozen=True)
class Batch:
    numbers: Floats
    codes: Ints
    starts: Ints
    classes: Ints
    weights: Floats | None

    def times(self, coefficients: Floats) -> Floats:
        """X b for each row of coefficients."""
        result = np.empty((len(coefficients), len(self.classes)))
        for each, row in zip(coefficients, result, strict=True):
            products.times(self.numbers, self.codes, self.starts, each, row)
        return result

    def add_transposed_times(self, amounts: Floats, totals: Floats, squared: bool = False) -> None:
        for each, row in zip(amounts, totals, strict=True):
            products.add_transposed_times(self.numbers, self.codes, self.starts, each, squared, row)

    def add_cross_products(self, weights: Floats, gram: Floats) -> None:
        products.add_cross_products(self.numbers, self.codes, self.starts, weights, gram)

    def within(self, slots: int) -> "Batch":
        """Without the categories from this slot on."""
        return self if slots == self.starts[-1] else replace(self, codes=self.codes[self.starts[:-1] < slots])


def blocks_of(encoder: Encoder, readings: Readings) -> list[Number | Levels]:
    """The design's columns, in the order of the terms."""
    return [block for blocks in run_all(lambda part: _blocks(part, readings), encoder.parts) for block in blocks]


def _blocks(part: Part, readings: Readings) -> Sequence[Number | Levels]:
    if not part.numbers:
        is_seen, cells = part.shares.ravel() > 0, part.cells(readings)
        if not is_seen[: np.count_nonzero(is_seen)].all():
            cells = (np.cumsum(is_seen) - is_seen).astype(cells.dtype).take(cells)
        return [Levels(part, cells, np.flatnonzero(is_seen))]
    is_plain = len(part.columns) == 1 and not part.knots
    columns = [readings[part.numbers[0]].values] if is_plain else part.basis(readings)
    if part.categories:
        cells = part.cells(readings)
        columns = [values * (cells == cell) for values in columns for cell in part.term_cells]
    return [
        Number(part, values, float(mean), *_centre_and_scale(values))
        for values, mean in zip(columns, part.means, strict=True)
    ]


def _centre_and_scale(values: Array) -> tuple[float, float]:
    # Medians, because one wild value would drag a mean far from every other row.
    sample = np.sort(values[:: len(values) // _SPREAD_SAMPLE + 1]).astype(np.float64)
    centre = float(sample[len(sample) // 2])
    distances = np.sort(np.abs(sample[sample != centre] - centre))
    if len(distances):
        return centre, float(distances[len(distances) // 2])
    return centre, max(float(values.max()) - centre, centre - float(values.min())) or 1.0


class Design:
    """Slots are the intercept, the numbers, and every level of every category, with the `wide` categories last."""

    def __init__(
        self, blocks: list[Number | Levels], classes: Ints, weights: Floats | None, wide: Sequence[Levels] = ()
    ) -> None:
        self.classes, self.weights = classes, weights
        self.total_weight = float(len(classes) if weights is None else weights.sum())
        self.numbers = [block for block in blocks if isinstance(block, Number)]
        self.levels = [block for block in blocks if isinstance(block, Levels) and block not in wide] + list(wide)
        self.starts = 1 + len(self.numbers) + offsets_of(np.array([len(each.cells) for each in self.levels], int))
        self.slot_count, self.narrow_count = int(self.starts[-1]), int(self.starts[-1 - len(wide)])
        self.slots: dict[Number | Levels, slice] = {
            **{number: slice(slot, slot + 1) for slot, number in enumerate(self.numbers, 1)},
            **{levels: slice(*self.starts[place : place + 2]) for place, levels in enumerate(self.levels)},
        }
        places = (
            self.slots[block].start
            + (np.searchsorted(block.cells, block.part.term_cells) if isinstance(block, Levels) else np.zeros(1, int))
            for block in blocks
        )
        self.term_slots: Ints = np.concatenate([np.zeros(1, int), *places])

    def by_slot(self, intercept: float, numbers: Sequence[float], levels: Sequence[Floats]) -> Floats:
        return np.concatenate([[intercept], numbers, *levels])

    @cached_property
    def deviations(self) -> Floats:
        """Each slot's standard deviation, in design units; exactly zero for a constant."""

        def deviation(number: Number) -> float:
            chunks = spans(len(number.values), _BATCH_ROWS[1])
            if all((number.values[rows] == number.values[0]).all() for rows in chunks):
                return 0.0
            squares = 0.0
            for rows in chunks:
                distances = replace(number, values=number.values[rows]).distances()
                squares += float(distances @ (distances if self.weights is None else distances * self.weights[rows]))
            return float(np.sqrt(squares / self.total_weight))

        levels = [np.sqrt(each.shares * (1 - each.shares)) for each in self.levels]
        return self.by_slot(0.0, run_all(deviation, self.numbers), levels)

    def batches(
        self, rows: slice | Ints = slice(None), size: int | None = None, weights: Floats | None = None
    ) -> list[Batch]:
        """`weights`, one for each row chosen, stand in for the rows' own."""
        size = size or int(np.clip(_BATCH_CELLS // (len(self.numbers) + 1), *_BATCH_ROWS))
        chosen = range(len(self.classes))[rows] if isinstance(rows, slice) else rows
        cuts, width = spans(len(chosen), size), len(self.numbers)
        # One allocation: large ones get huge pages, which are much cheaper to touch for the first time.
        store = np.empty(len(chosen) * width)

        def batch(cut: slice) -> Batch:
            part = chosen[cut]
            own = slice(part.start, part.stop, part.step) if isinstance(part, range) else part
            found = self._batch(own, store[cut.start * width : cut.stop * width])
            return found if weights is None else replace(found, weights=weights[cut])

        return run_all(batch, cuts)

    def _batch(self, rows: slice | Ints, store: Floats) -> Batch:
        classes = self.classes[rows]
        numbers = store.reshape(len(self.numbers), len(classes))
        for row, number in zip(numbers, self.numbers, strict=True):
            np.subtract(number.values[rows], number.centre, out=row, dtype=np.float64)
            row *= 1 / number.scale
        codes = np.empty((len(self.levels), len(classes)), np.uint32)
        for place, levels in enumerate(self.levels):
            codes[place] = levels.codes[rows]
        return Batch(numbers, codes, self.starts, classes, None if self.weights is None else self.weights[rows])
