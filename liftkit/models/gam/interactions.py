"""The search for interactions: tables of two or more features that explain what their own effects do not.

For every pair of features, the gradient and the curvature are summed by cell, which gives the table's evidence with no
fit. The best pair's table is split by further features while that raises its evidence. Then a share of its effects is
added to the model, and the search goes on from the new gradients.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from liftkit.engine.arrays import Ints, read_only
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.models.gam import kernels
from liftkit.models.gam.backfit import Backfit
from liftkit.models.gam.basis import Basis
from liftkit.models.gam.predictor import Table

MOST_FEATURES = 32  # the most important are searched

_VARIANCES = read_only(0.004 * 3.0 ** np.arange(6))  # of a cell's effect
_LEAST_EVIDENCE = 1.5  # a log Bayes factor
_EVIDENCE_TO_SPLIT = 2.0
_MOST_AXES = 6
_MOST_CELLS = 3000  # a table with more is not split again
_STEP = 0.5
_ROUNDS, _STEPS_A_ROUND = 6, 30
_STILL_BEST = 0.8  # a pair is taken if its fresh evidence is this close to the stale evidence of the next
_ROWS_A_TASK = 2**18

Axis = tuple[int, int]  # a feature's place, and which of its groupings


@dataclass
class FoundTable:
    table: Table
    cells: Ints  # of the sample's rows
    variance: float  # of the prior on its effects


def find_tables(fit: Backfit, bases: list[Basis], slots: dict[str, Ints]) -> list[FoundTable]:
    search, pairs = _Search(fit, bases, slots), list(combinations(range(len(bases)), 2))
    for _ in range(_ROUNDS if pairs else 0):
        found = search.scan(pairs)
        evidence, steps = np.array([each[0] for each in found]), 0
        if not search.tables and evidence.max() < np.log(len(pairs)):  # the best of so many pairs could be luck
            break
        while steps < _STEPS_A_ROUND and evidence.max() >= _LEAST_EVIDENCE:
            best = int(evidence.round(6).argmax())
            evidence[best], variance, *groupings = search.scan([pairs[best]])[0]
            if evidence[best] >= max(_LEAST_EVIDENCE, _STILL_BEST * evidence.max()):
                search.add(*search.grow(list(zip(pairs[best], groupings, strict=True)), evidence[best], variance))
                steps += 1
        if not steps:
            break
        fit.adjust_main_effects()
        search.refresh()
    return list(search.tables.values())


class _Search:
    def __init__(self, fit: Backfit, bases: list[Basis], slots: dict[str, Ints]) -> None:
        self.fit, self.bases, self.slots = fit, bases, slots
        self.bins = [each.bin_of_slot.astype(np.uint8).take(slots[each.source.name]) for each in bases]
        self.tables: dict[tuple[Axis, ...], FoundTable] = {}
        self.refresh()

    def refresh(self) -> None:
        self.derivatives = np.column_stack([self.fit.gradients, self.fit.curvatures])

    def _tasks(self, count: int) -> list[slice]:
        return chunk_slices(count, max(_ROWS_A_TASK // len(self.derivatives), 1))

    def scan(self, pairs: list[tuple[int, int]]) -> list[tuple[float, float, int, int]]:
        def best_of(first: int, second: int) -> tuple[float, float, int, int]:
            groupings = self.bases[first].groupings, self.bases[second].groupings
            return kernels.best_pair(self.bins[first], self.bins[second], *groupings, self.derivatives, _VARIANCES)

        tasks = run_all(lambda some: [best_of(*pair) for pair in pairs[some]], self._tasks(len(pairs)))
        return [each for task in tasks for each in task]

    def _split(self, cells: Ints, count: int, axis: Axis) -> tuple[Ints, int]:
        """Each row's cell once every cell is split along the axis, counting only cells that hold rows."""
        groups = self.bases[axis[0]].groupings[axis[1]]
        keys = cells * (groups.max() + 1) + groups.take(self.bins[axis[0]])
        is_used = np.bincount(keys, minlength=count) > 0
        return (np.cumsum(is_used) - 1).take(keys), int(is_used.sum())

    def grow(self, axes: list[Axis], evidence: float, variance: float) -> tuple[tuple[Axis, ...], float]:
        """Add axes to a pair's table while each raises its evidence enough."""
        cells, count = self._split(np.zeros(len(self.derivatives), np.intp), 1, axes[0])

        def best_split(place: int) -> tuple[float, float, int]:
            groupings = self.bases[place].groupings
            sums = kernels.cross_totals(cells, count, self.bins[place], groupings.shape[1], self.derivatives)
            return kernels.best_split(sums, groupings, _VARIANCES)

        while len(axes) < _MOST_AXES:
            cells, count = self._split(cells, count, axes[-1])
            if count > _MOST_CELLS:
                break
            places = range(len(self.bases))
            tasks = run_all(lambda some: list(map(best_split, places[some])), self._tasks(len(places)))  # noqa: B023
            splits = [each for task in tasks for each in task]
            best = int(np.round([each[0] for each in splits], 6).argmax())
            if splits[best][0] < evidence + _EVIDENCE_TO_SPLIT:
                break
            evidence, variance, grouping = splits[best]
            axes.append((best, grouping))
        return tuple(sorted(axes)), variance

    def add(self, axes: tuple[Axis, ...], variance: float) -> None:
        if axes not in self.tables:
            self.tables[axes] = self._new_table(axes)
        found = self.tables[axes]
        size = len(found.table.effects)
        gradient, curvature = (
            np.bincount(found.cells, each, size) for each in (self.fit.gradients, self.fit.curvatures)
        )
        step = np.clip(_STEP * gradient * variance / (1 + curvature * variance), -1.5, 1.5)
        found.table.effects[:] += step
        found.variance += variance
        self.fit.move(step.take(found.cells))
        self.refresh()

    def _new_table(self, axes: tuple[Axis, ...]) -> FoundTable:
        bases = [self.bases[place] for place, _ in axes]
        columns = [each.source.name for each in bases]
        groups = [
            each.groupings[axis[1]].take(each.bin_of_slot).tolist() for each, axis in zip(bases, axes, strict=True)
        ]
        cells: Ints = np.zeros(len(self.derivatives), np.intp)
        count = 1
        for axis in axes:
            cells, count = self._split(cells, count, axis)
        examples = np.empty(count, np.intp)
        examples[cells] = np.arange(len(cells))
        empty = Table(columns, groups, [], np.zeros(1), np.zeros(1))
        keys = empty.row_keys({name: self.slots[name][examples] for name in columns}).tolist()
        return FoundTable(Table(columns, groups, keys, np.zeros(count + 1), np.zeros(count + 1)), cells, 0.0)
