"""The design matrix: batches of rows, and which of its slots is which term."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from liftkit.errors import LimitError
from liftkit.models import products
from liftkit.models.encoding import Encoded
from liftkit.runtime.arrays import Flags, Floats, Ints, offsets_of
from liftkit.runtime.limits import MAX_TERMS
from liftkit.runtime.threads import in_parallel, run_all, spans, thread_count
from liftkit.stats.newton import Expansion

_BATCH_CELLS = 2**20
_BATCH_ROWS = (2**11, 2**15)


@dataclass(frozen=True)
class Batch:
    numbers: Floats
    codes: Ints
    starts: Ints
    events: Flags
    weights: Floats | None

    def times(self, coefficients: Floats) -> Floats:
        return products.times(self.numbers, self.codes, self.starts, coefficients)

    def expansion(self, value: float, weights: Floats, residuals: Floats) -> Expansion:
        """X'r and the lower triangle of X'WX."""
        slots = int(self.starts[-1])
        gram, gradient = np.zeros((slots, slots)), np.zeros(slots)
        products.add_cross_products(self.numbers, self.codes, self.starts, weights, residuals, gram, gradient)
        return Expansion(value, gradient, gram)


class Design:
    """Slots are the intercept, the numbers and every level. Terms are the slots, in feature order, less references."""

    def __init__(self, features: list[Encoded], events: Flags, weights: Floats | None) -> None:
        self.features, self.events, self.weights = features, events, weights
        self.numbers = {feature.name: feature.number for feature in features if feature.number}
        self.levels = {feature.name: feature.levels for feature in features if feature.levels}
        self.starts = (
            1 + len(self.numbers) + offsets_of(np.array([len(each.names) for each in self.levels.values()], int))
        )
        self.slot_count = int(self.starts[-1])
        self.number_slot = {name: slot for slot, name in enumerate(self.numbers, 1)}
        self.level_slots = {name: slice(*self.starts[place : place + 2]) for place, name in enumerate(self.levels)}

        self.term_names, slots = ["intercept"], [0]
        for feature in features:
            if feature.number:
                self.term_names.append(feature.name)
                slots.append(self.number_slot[feature.name])
            if feature.levels:
                self.term_names += [f"{feature.name}={level}" for level in feature.levels.names[1:]]
                slots += range(self.level_slots[feature.name].start + 1, self.level_slots[feature.name].stop)
        self.term_slots = np.array(slots)
        self._check_size()

    def _check_size(self) -> None:
        if len(self.term_names) <= MAX_TERMS:
            return
        sizes = {name: len(levels.names) for name, levels in self.levels.items()}
        widest = max(sizes, key=sizes.__getitem__, default=None)
        cause = f" {widest!r} alone has {sizes[widest]:,} levels." if widest else ""
        raise LimitError(
            f"The model would have {len(self.term_names):,} terms, past the limit of {MAX_TERMS:,}.{cause} "
            "Group rare levels, or leave features out with exclude=."
        )

    def batches(self, every: int = 1) -> list[Batch]:
        """All rows, or every nth, which samples across a sorted file."""
        size = int(np.clip(_BATCH_CELLS // (len(self.numbers) + 1), *_BATCH_ROWS))
        cuts = [slice(span.start, span.stop, every) for span in spans(len(self.events), size * every)]
        # One allocation: large ones get huge pages, which are much cheaper to touch for the first time.
        cells = offsets_of(np.array([len(self.events[cut]) * len(self.numbers) for cut in cuts]))
        store = np.empty(cells[-1])
        return run_all(lambda place: self._batch(cuts[place], store[cells[place] : cells[place + 1]]), range(len(cuts)))

    def _batch(self, rows: slice, store: Floats) -> Batch:
        events = self.events[rows]
        numbers = store.reshape(len(self.numbers), len(events))
        for row, number in zip(numbers, self.numbers.values(), strict=True):
            np.subtract(number.values[rows], number.centre, out=row, dtype=np.float64)
        numbers *= np.array([1 / number.scale for number in self.numbers.values()]).reshape(-1, 1)
        codes = np.empty((len(self.levels), len(events)), np.uint16)
        for place, levels in enumerate(self.levels.values()):
            codes[place] = levels.codes[rows]
        return Batch(numbers, codes, self.starts, events, None if self.weights is None else self.weights[rows])

    def spread(self, values: Floats, slots: Ints) -> Floats:
        """Values of some slots as a value for every slot, with zeros between."""
        full = np.zeros(self.slot_count)
        full[slots] = values
        return full


def summed(expand: Callable[[Batch], Expansion], batches: Sequence[Batch], slots: Ints) -> Expansion:
    """The batches' expansions added up, for these slots."""
    total = reduce(operator.add, in_parallel(expand, batches, ahead=2 * thread_count()))
    lower = total.information
    return Expansion(total.value, total.gradient[slots], (lower + np.tril(lower, -1).T)[np.ix_(slots, slots)])
