"""The design's columns: a block for each number and each category, and their values in each part of the rows."""

from dataclasses import dataclass, replace

import numpy as np

from liftkit.engine.arrays import Array, Floats, Ints, weight_by_code
from liftkit.engine.parallel import run_all
from liftkit.engine.partitions import Partitioned, add_summaries
from liftkit.models.features.columns import EncodedColumns
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.terms import Term
from liftkit.stats.folds import Folds

_SPREAD_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Number:
    """Enters the design as `(values - centre) / scale`, which keeps any offset or unit from costing precision."""

    part: Term
    place: int  # among the columns of `TermRows`
    mean: float
    centre: float
    scale: float

    def distances(self, values: Array) -> Floats:
        """From the mean, in design units."""
        return np.asarray(np.subtract(values, self.mean, dtype=np.float64) / self.scale)


@dataclass(frozen=True, eq=False)
class Levels:
    """The cells of a part that training saw, numbered from zero."""

    part: Term
    place: int
    cells: Ints

    @property
    def shares(self) -> Floats:
        return self.part.shares.ravel()[self.cells]


@dataclass(frozen=True)
class TermRows:
    columns: list[Array]
    classes: Ints
    weights: Floats | None
    pieces: Folds | None = None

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


def matrix_of(encoder: Encoder, coded: Partitioned[EncodedRows], classes: int) -> Matrix:
    parts = [(part, mean) for part in encoder.parts for mean in (part.means.tolist() if part.numbers else [None])]
    level_counts = [int(np.count_nonzero(part.shares)) if mean is None else 0 for part, mean in parts]

    def rows_of(some: EncodedRows) -> TermRows:
        columns = run_all(lambda part: _columns(part, some.readings), encoder.parts)
        return TermRows([each for own in columns for each in own], some.classes, some.weights, some.pieces)

    def glance(some: TermRows) -> _Glance:
        def table(place: int) -> Floats:
            cells = level_counts[place] * classes
            both = some.columns[place].astype(np.min_scalar_type(cells)) * classes + some.classes
            return weight_by_code(both, some.weights, cells).reshape(-1, classes)

        samples = [_sample(each) for each, levels in zip(some.columns, level_counts, strict=True) if not levels]
        totals = weight_by_code(some.classes, some.weights, classes)
        tables = run_all(table, [place for place, levels in enumerate(level_counts) if levels])
        return _Glance(len(some.classes), some.weights is not None, samples, [totals, *tables])

    rows = coded.map(rows_of)
    seen = rows.reduce(glance)
    samples = iter(seen.samples)
    blocks = [
        Levels(part, place, np.flatnonzero(part.shares))
        if mean is None
        else Number(part, place, mean, *_centre_and_scale(next(samples)))
        for place, (part, mean) in enumerate(parts)
    ]
    tables = dict(zip((each for each in blocks if isinstance(each, Levels)), seen.tables[1:], strict=True))
    return Matrix(blocks, rows, seen.size, seen.is_weighted, seen.tables[0], tables)


def _columns(part: Term, readings: EncodedColumns) -> list[Array]:
    if not part.numbers:
        is_seen, cells = part.shares.ravel() > 0, part.cells(readings)
        if not is_seen[: np.count_nonzero(is_seen)].all():
            cells = (np.cumsum(is_seen) - is_seen).astype(cells.dtype).take(cells)
        return [cells]
    is_plain = len(part.columns) == 1 and not part.knots
    columns = [readings[part.numbers[0]].values] if is_plain else part.basis(readings)
    if not part.categories:
        return columns
    cells = part.cells(readings)
    return [values * (cells == cell) for values in columns for cell in part.term_cells]


@dataclass(frozen=True)
class _Glance:
    size: int
    is_weighted: bool
    samples: list[Array]  # of the numbers
    tables: list[Floats]

    def __add__(self, other: "_Glance") -> "_Glance":
        size = self.size + other.size
        # Each side keeps a share of the sample as large as its share of the rows.
        steps = [max(round(size / max(each.size, 1)), 1) for each in (self, other)]
        samples = [
            np.append(_sample(one, steps[0]), _sample(two, steps[1]))
            for one, two in zip(self.samples, other.samples, strict=True)
        ]
        return replace(self, size=size, samples=samples, tables=add_summaries(self.tables, other.tables))


def _sample(values: Array, step: int = 1) -> Floats:
    """It varies if the values do."""
    sample = values[:: step * (len(values) // _SPREAD_SAMPLE + 1)].astype(np.float64)
    if len(sample) and (sample == sample[0]).all():
        return np.concatenate([sample, sample[:2], [values.min(), values.max()]])
    return sample


def _centre_and_scale(sample: Floats) -> tuple[float, float]:
    # Medians, because one wild value would drag a mean far from every other row.
    centre = float(np.sort(sample)[len(sample) // 2])
    distances = np.sort(np.abs(sample[sample != centre] - centre))
    return centre, float(distances[len(distances) // 2]) if len(distances) else 1.0
