"""The design matrix: which of its slots is which term, and its rows in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from liftkit.engine.arrays import Floats, Ints, offsets_of
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.engine.partitions import InMemory, Partitioned
from liftkit.models.glm import matrix_kernels
from liftkit.models.glm.design_blocks import Levels, Matrix, Number, TermRows

_BATCH_CELLS = 2**20
_BATCH_ROWS = (2**11, 2**15)
_SMALL_COPY_BYTES = 2**26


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

    def within(self, slots: int) -> "DesignBatch":
        """Without the categories from this slot on."""
        return self if slots == self.starts[-1] else replace(self, codes=self.codes[self.starts[:-1] < slots])


class _Made(Sequence[DesignBatch]):
    """Batches that are made each time they are needed."""

    def __init__(self, make: Callable[[slice], DesignBatch], cuts: list[slice]) -> None:
        self._make, self._cuts = make, cuts

    def __len__(self) -> int:
        return len(self._cuts)

    def __getitem__(self, place: Any) -> Any:
        return _Made(self._make, self._cuts[place]) if isinstance(place, slice) else self._make(self._cuts[place])


BatchParts: TypeAlias = Partitioned[Sequence[DesignBatch]]


class Design:
    """Slots are the intercept, the numbers, and every level of every category, with the `wide` categories last."""

    def __init__(self, matrix: Matrix, wide: Sequence[Levels] = ()) -> None:
        blocks, self.rows, self.size = matrix.blocks, matrix.rows, matrix.size
        self.total_weight, self.is_weighted = float(matrix.class_totals.sum()), matrix.is_weighted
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

        def squares(rows: TermRows, number: Number) -> Floats:
            """And whether any value is off the centre."""
            values = rows.columns[number.place]
            chunks = chunk_slices(len(values), _BATCH_ROWS[1])
            total = sum(rows.total(number.distances(values[chunk]) ** 2, chunk) for chunk in chunks)
            return np.array([total, any((values[chunk] != number.centre).any() for chunk in chunks)], np.float64)

        sums = self.rows.reduce(lambda rows: run_all(partial(squares, rows), self.numbers))
        numbers = [float(np.sqrt(total / self.total_weight)) if varies else 0.0 for total, varies in sums]
        levels = [np.sqrt(each.shares * (1 - each.shares)) for each in self.levels]
        return self.by_slot(0.0, numbers, levels)

    def batches(self, rows: Partitioned[TermRows]) -> BatchParts:
        return rows.map(partial(self.batches_of, may_hold=isinstance(rows, InMemory)))

    def batches_of(
        self,
        rows: TermRows,
        chosen: Ints | None = None,
        size: int | None = None,
        weights: Floats | None = None,
        *,
        may_hold: bool = True,
    ) -> Sequence[DesignBatch]:
        """`weights`, one for each row chosen, stand in for the rows' own."""
        size = size or int(np.clip(_BATCH_CELLS // (len(self.numbers) + 1), *_BATCH_ROWS))
        count, width = len(rows.classes if chosen is None else chosen), len(self.numbers)
        own_bytes = sum(rows.columns[each.place].nbytes for each in self.numbers)
        is_held = may_hold and 8 * count * width <= max(own_bytes, _SMALL_COPY_BYTES)
        # One allocation: large ones get huge pages, which are much cheaper to touch for the first time.
        store = np.empty(count * width * is_held)

        def batch(cut: slice) -> DesignBatch:
            room = store[cut.start * width : cut.stop * width] if is_held else np.empty((cut.stop - cut.start) * width)
            found = self._batch(rows, cut if chosen is None else chosen[cut], room)
            return found if weights is None else replace(found, weights=weights[cut])

        return run_all(batch, chunk_slices(count, size)) if is_held else _Made(batch, chunk_slices(count, size))

    def _batch(self, rows: TermRows, chosen: slice | Ints, store: Floats) -> DesignBatch:
        classes = rows.classes[chosen]
        numbers = store.reshape(len(self.numbers), len(classes))
        for row, number in zip(numbers, self.numbers, strict=True):
            np.subtract(rows.columns[number.place][chosen], number.centre, out=row, dtype=np.float64)
            row *= 1 / number.scale
        codes = np.empty((len(self.levels), len(classes)), np.uint16 if self.slot_count < 2**16 else np.uint32)
        for place, levels in enumerate(self.levels):
            codes[place] = rows.columns[levels.place][chosen]
        return DesignBatch(numbers, codes, self.starts, classes, None if rows.weights is None else rows.weights[chosen])
