"""Features that separate the classes, and the weak prior that keeps their effects finite."""

from dataclasses import dataclass

import numpy as np

from liftkit.models.design import Design
from liftkit.models.encoding import Number
from liftkit.models.features import MISSING
from liftkit.runtime.arrays import Floats

PRIOR_SD = 2.5  # in log odds

_SHARE_OF_BLAME = 0.5


@dataclass(frozen=True)
class Block:
    """A feature's slope, or its levels."""

    feature: str
    is_slope: bool


def blocks_of(design: Design) -> list[Block]:
    return [Block(name, True) for name in design.numbers] + [Block(name, False) for name in design.levels]


def one_class_levels(design: Design) -> dict[Block, list[str]]:
    """Levels whose rows are all events or all non-events: the commonest cause, and one that counting finds."""
    found = {}
    for name, levels in design.levels.items():
        counts = np.bincount(levels.codes.astype(np.intp) * 2 + design.events, minlength=2 * len(levels.names))
        pure = np.flatnonzero(counts.reshape(-1, 2).min(axis=1) == 0)
        if len(pure):
            found[Block(name, False)] = [levels.names[level] for level in pure]
    return found


def at_fault(design: Design, direction: Floats, suspects: list[Block]) -> list[Block]:
    """The suspects that move the log odds most along a direction in which the fit runs away."""

    def movement(block: Block) -> float:
        if block.is_slope:
            span = _span(design.numbers[block.feature], design.weights)
            return abs(float(direction[design.number_slot[block.feature]])) * span
        return float(np.ptp(direction[design.level_slots[block.feature]]))

    movements = [movement(block) for block in suspects]
    least = _SHARE_OF_BLAME * max(movements, default=0)
    return [block for block, moved in zip(suspects, movements, strict=True) if moved >= least and moved > 0]


def _span(number: Number, weights: Floats | None) -> float:
    """A large but ordinary change, in design units: 1 for any 0/1 column, 2.5 deviations for a normal one."""
    distances = np.abs(np.subtract(number.values, number.mean, dtype=np.float64)) / number.scale
    mean_distance = np.average(distances, weights=weights)
    return float(2 * np.average(distances**2, weights=weights) / mean_distance) if mean_distance else 0.0


def prior_precision(design: Design, blocks: list[Block]) -> Floats:
    """Over all slots. Levels are pulled toward their frequency-weighted mean, so the reference plays no part."""
    precision = np.zeros((design.slot_count, design.slot_count))
    for block in blocks:
        if block.is_slope:
            slot = design.number_slot[block.feature]
            precision[slot, slot] = _span(design.numbers[block.feature], design.weights) ** 2
        else:
            slots, totals = design.level_slots[block.feature], design.levels[block.feature].totals
            shares = totals / totals.sum()
            precision[slots, slots] = (
                np.eye(len(shares)) - shares - shares[:, None] + len(shares) * np.outer(shares, shares)
            )
    return precision / PRIOR_SD**2


def block_name(design: Design, block: Block) -> str:
    is_indicator = not block.is_slope and block.feature in design.numbers
    return f"{block.feature}={MISSING}" if is_indicator else block.feature
