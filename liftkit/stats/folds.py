"""Assigns cross-validation folds by a hash of each row's contents, so that row order cannot change them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from liftkit.engine.arrays import Array, Floats, Ints, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all

_CHUNK_ROWS = 2**16


@dataclass(frozen=True)
class Folds:
    """The row, weight and fold of each piece, in row order. A row is one piece, unless its weight is split."""

    rows: Ints
    weights: Floats | None
    folds: Ints

    def with_split(self, split: Ints, hashes: Ints, count: int, seed: int) -> "Folds":
        """Spread the weight of the rows numbered in `split` over the folds at random, one unit at a time."""
        if self.weights is None or not len(split):
            return self
        split = split[np.argsort(hashes[split])]
        units = np.minimum(self.weights[split], 1e15).astype(np.int64)
        table = np.zeros((len(self.rows), count))
        table[self.rows, self.folds] = self.weights
        drawn = np.random.default_rng(seed).multinomial(units, [1 / count] * count)
        table[split] = drawn * (self.weights[split] / units)[:, None]
        rows, folds = np.nonzero(table)
        return Folds(rows, table[rows, folds], folds)

    def fewest_folds(self, classes: Ints) -> tuple[int, int]:
        """The class that appears in the fewest folds, and the number of those folds. `classes` has each row's class."""
        count = int(self.folds.max()) + 1
        cells = classes.take(self.rows).astype(np.intp) * count + self.folds
        present = np.bincount(cells, minlength=(int(classes.max()) + 1) * count)
        by_class = np.count_nonzero(present.reshape(-1, count), axis=1)
        return int(np.argmin(by_class)), int(by_class.min())


def row_hashes(columns: Iterable[Array], rows: int, seed: int) -> Ints:
    columns, hashes = list(columns), np.full(rows, seed % 2**64, np.uint64)

    def mix(chunk: slice) -> None:
        for column in columns:
            _mix(hashes[chunk], read_only(column[chunk].astype(np.float64, copy=False)))

    run_all(mix, chunk_slices(rows, _CHUNK_ROWS))
    return hashes


def stratified_order(hashes: Ints, strata: Ints) -> Ints:
    """Row numbers, by stratum and at random within each."""
    return np.argsort(strata.astype(np.uint64) << np.uint64(56) | hashes >> np.uint64(8))


def assign_folds(hashes: Ints, strata: Ints, folds: int) -> Ints:
    """Each row's fold. Every fold gets its share of every stratum, to within one row."""
    fold_of_row = np.empty(len(hashes), np.min_scalar_type(folds))
    fold_of_row[stratified_order(hashes, strata)] = np.resize(np.arange(folds, dtype=fold_of_row.dtype), len(hashes))
    return fold_of_row


@kernel
def _mix(hashes: Ints, values: Array) -> None:
    bits = values.view(np.uint64)
    for row in range(len(hashes)):
        # NaN has many bit patterns, and zero has two.
        word = np.uint64(1) if np.isnan(values[row]) else np.uint64(0) if values[row] == 0 else bits[row]
        mixed = (hashes[row] ^ word) + np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        hashes[row] = mixed ^ mixed >> np.uint64(31)
