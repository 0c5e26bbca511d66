"""Separation: finding the features that predict some rows perfectly, and the priors that keep their effects finite."""

from collections.abc import Iterable

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.models.glm.design_matrix import Design, Levels, Number, TermRows
from liftkit.models.glm.penalties import Penalty, Pool

WEAK_PRIOR = 2.5  # a standard deviation, in log odds

_TIGHTEST_PRIOR = 0.05
_SHARE_OF_BLAME = 0.5


def spread_of_levels(table: Floats) -> float:
    """The standard deviation of the levels' true effects, in log odds, from how their counts vary beyond chance.

    This is DerSimonian and Laird's moment estimate, pooled over each class against the rest.
    """
    sizes, rates = table.sum(axis=1, keepdims=True), table.sum(axis=0) / table.sum()
    information = sizes * rates * (1 - rates)
    excess = ((table - sizes * rates) ** 2 / information).sum(axis=0) - (len(table) - 1)
    room = information.sum(axis=0) - (information**2).sum(axis=0) / information.sum(axis=0)
    return float(np.clip(np.sqrt(max(excess.sum() / room.sum(), 0)), _TIGHTEST_PRIOR, WEAK_PRIOR))


def separating_blocks(design: Design, direction: Floats, suspects: list[Number | Levels]) -> list[Number | Levels]:
    """The suspects that move the log odds most as a fit diverges along `direction`, a table by predictor and column."""
    spans = _spans(design, suspects)

    def movement(block: Number | Levels) -> float:
        moves = direction[:, design.columns[block]]
        if isinstance(block, Number):
            return float(np.abs(moves).max()) * spans[block]
        return float(np.ptp(moves, axis=1).max())

    movements = [movement(block) for block in suspects]
    least = _SHARE_OF_BLAME * max(movements, default=0)
    return [block for block, moved in zip(suspects, movements, strict=True) if moved >= least and moved > 0]


def _spans(design: Design, blocks: Iterable[Number | Levels]) -> dict[Number, float]:
    """A large but ordinary change in each number, in design units: 1 for a 0/1 column, 2.5 deviations for a normal."""

    def sums(rows: TermRows, number: Number) -> Floats:
        distances = np.abs(number.distances(rows.columns[number.place]))
        return np.array([rows.total(distances), rows.total(distances**2)])

    numbers = [block for block in blocks if isinstance(block, Number)]
    totals = design.rows.reduce(lambda rows: [sums(rows, each) for each in numbers]) if numbers else []
    return {
        number: float(2 * squares / distance) if distance else 0.0
        for number, (distance, squares) in zip(numbers, totals, strict=True)
    }


def priors(design: Design, deviations: dict[Number | Levels, float]) -> Penalty:
    """Normal priors pull slopes toward zero, and levels toward their mean, so the choice of reference has no effect."""
    l2, pools, spans = np.zeros(design.column_count), [], _spans(design, deviations)
    for block, deviation in deviations.items():
        if isinstance(block, Number):
            l2[design.columns[block]] = (spans[block] / deviation) ** 2
        else:
            pools.append(Pool(design.columns[block], block.shares, deviation**-2))
    return Penalty(np.zeros(design.column_count), l2, tuple(pools))
