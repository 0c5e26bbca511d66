"""`Rules`, which holds rules as numbers of itemsets, and `recount`, which makes them from any given sides."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from liftkit.association.itemsets import Itemsets
from liftkit.association.transactions import Transactions
from liftkit.engine.arrays import Array, Flags, Floats, Ints
from liftkit.engine.jit import kernel
from liftkit.errors import LimitError
from liftkit.limits import MAX_RESULTS

SET, ANTECEDENT, CONSEQUENT = 0, 1, 2


@dataclass(frozen=True)
class Rules:
    transactions: Transactions
    sets: Itemsets
    numbers: Ints  # for each rule, the numbers in `sets` of all its items, its antecedent and its consequent
    known: dict[str, Array] = field(default_factory=dict)  # the values computed so far, by name
    min_confidence: float = 0.0  # that of the query that found these rules

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Rules":
        if isinstance(rows, slice):
            known = {name: each[rows] for name, each in self.known.items()}
            return replace(self, numbers=self.numbers[rows], known=known)
        places = np.flatnonzero(rows) if rows.dtype == bool else rows
        known = {name: each.take(places) for name, each in self.known.items()}
        return replace(self, numbers=_rows(self.numbers, places.astype(np.int64, copy=False)), known=known)

    def with_known(self, **values: Array) -> "Rules":
        return replace(self, known=self.known | values)

    def has_several(self, side: int) -> Flags:
        """Whether each rule has two or more items on this side."""
        return np.asarray(self.numbers[:, side] >= self.sets.numbers(1).stop)

    def counts(self) -> Floats:
        """Three rows that count the baskets with both sides, with the antecedent and with the consequent.

        As floats, counts are exact, their products cannot wrap, and a ratio of them is correctly rounded. That makes `7
        / 25 >= 0.28` true, so thresholds come out as they would on integers.
        """
        return _counts(self.sets.counts, self.numbers)


def recount(transactions: Transactions, sides: Sequence[tuple[Ints, Ints]], *, with_subsets: bool = False) -> Rules:
    """Count rules given as matrices of antecedents and consequents. Measures of sub-rules need `with_subsets`."""
    matrices = [np.sort(each, axis=1) for left, right in sides for each in (np.hstack([left, right]), left, right)]
    subsets = []
    if with_subsets:
        if sum(len(whole) << whole.shape[1] for whole in matrices[::3]) > 10 * MAX_RESULTS:
            raise LimitError("These rules have too many sub-rules to count. Ask only for measures that need none.")
        subsets = [
            whole[:, list(part)]
            for whole in matrices[::3]
            for size in range(1, whole.shape[1])
            for part in combinations(range(whole.shape[1]), size)
        ]
    sets, numbers = transactions.counter.collect(matrices + subsets)
    rows = [np.column_stack(numbers[first : first + 3]) for first in range(0, len(matrices), 3)]
    return Rules(transactions, sets, np.vstack([np.empty((0, 3), int), *rows]).astype(np.uint32))


@kernel
def _counts(counts: Ints, numbers: Ints) -> Floats:
    found = np.empty((3, len(numbers)))
    for rule in range(len(numbers)):
        for part in range(3):
            found[part, rule] = counts[numbers[rule, part]]
    return found


@kernel
def _rows(numbers: Ints, places: Ints) -> Ints:
    """`numbers[places]`, which is slow in numpy for such short rows."""
    found = np.empty((len(places), 3), np.uint32)
    for row in range(len(places)):
        for part in range(3):
            found[row, part] = numbers[places[row], part]
    return found
