"""Where a ranking is cut, from `bins`."""

from collections.abc import Iterable, Sequence

import numpy as np

from liftkit.errors import DataError, LimitError
from liftkit.runtime.arrays import Floats
from liftkit.runtime.limits import MAX_BINS
from liftkit.stats.checks import check_count, is_number


def check_size(bins: int) -> None:
    if bins > MAX_BINS:
        raise LimitError(f"That is {bins:,} bins in all, past the limit of {MAX_BINS:,}. Ask for fewer bins or groups.")


def marks_of(bins: int | Sequence[float]) -> Floats:
    """Where to cut, from zero, on a scale whose last mark is the whole file. Whole marks keep whole bins exact."""
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        check_count("bins", bins, optional=False)
        check_size(int(bins))
        return np.arange(int(bins) + 1.0)
    depths = list(bins)
    if not (depths and all(is_number(depth) and 0 < depth <= 1 for depth in depths) and depths == sorted(set(depths))):
        raise DataError(
            f"bins must be a count, or rising depths above 0 and up to 1, such as [0.05, 0.2]; got {depths}."
        )
    return np.unique([0.0, *depths, 1.0])


def depths_at(sizes: Floats, marks: Floats) -> Floats:
    """`sizes` are the groups' weights, as a column."""
    depths: Floats = sizes * marks / marks[-1]
    depths[:, -1:] = sizes
    return depths
