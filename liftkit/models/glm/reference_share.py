"""A panel's shares sum to one, so a fit with no penalty needs a reference among them, as it does among levels."""

from dataclasses import replace

import numpy as np

from liftkit.columns.infer import NumberColumn
from liftkit.engine.arrays import Floats
from liftkit.messages import Option
from liftkit.models.training_data import TrainingData, TrainingParts
from liftkit.notes import note
from liftkit.phrases import listed

_NEARLY_ALL = 0.9  # lines with no category, and categories with no column, keep the sum a little below one
_RARE = 0.001


def with_reference_share(rows: TrainingParts) -> TrainingParts:
    """Give no term to the largest share, nor to the rare ones.

    With a term for each, the slopes are told apart only by the few rows whose shares do not sum to one, and all grow
    huge together. A rare share's odds ratio would be for a change a thousand times its size.
    """
    metadata = rows.metadata
    names = [each.name for each in metadata.columns if each.name in metadata.shares and isinstance(each, NumberColumn)]
    if len(names) < 2:
        return rows

    def totals(part: TrainingData) -> tuple[Floats, float]:
        """The sum of each share, and the number of rows that have any: a lapsed customer has none."""
        shares = [each.values for each in part.columns if isinstance(each, NumberColumn) and each.name in names]
        weights = np.ones(part.size) if part.weights is None else part.weights
        return np.array([np.nansum(each * weights) for each in shares]), float(weights[sum(shares) > 0].sum())

    sums, buyers = rows.parts.reduce(totals)
    if not _NEARLY_ALL * buyers < sums.sum() < 1.001 * buyers:
        return rows
    largest = names[int(np.argmax(sums.astype(np.float32)))]  # rounded, so that row order cannot break a tie
    rare = [name for name, total in zip(names, sums, strict=True) if total < _RARE * buyers and name != largest]
    also = f" So are those that average under {_RARE:.1%}: {listed(rare)}." if rare else ""
    text = f"The shares sum to about one, so the largest, {largest!r}, is the reference and has no term.{also}"
    found = note("reference_share", text, " To choose, name ", Option("features", ...), ".", columns=[largest, *rare])
    formulas = [each for each in metadata.formulas if each.columns[0] not in found.columns]
    return replace(rows, metadata=replace(metadata, formulas=formulas, notes=[*metadata.notes, found]))
