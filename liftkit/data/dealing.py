"""A frame's rows cut into pieces by key, for a shuffle."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from liftkit.data.labels import check_label_type, is_text, tidied
from liftkit.runtime.arrays import Ints
from liftkit.runtime.jit import kernel


def dealt_rows(frame: pl.DataFrame, keys: Ints, count: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each piece keeps its rows' order."""
    order, ends = _by_key(keys.astype(np.uint32), count)
    frame = frame.rechunk()
    for key, (start, stop) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        if stop > start:
            yield key, frame[order[start:stop]]


def dealt_by_id(frame: pl.DataFrame, ids: list[str], count: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Rows whose ids are the same label share a key. Those with no id, of which there may be many, are spread out."""
    if count == 1:
        return iter([(0, frame)])
    hashes, is_null = np.zeros(frame.height, np.uint64), np.zeros(frame.height, bool)
    for column in map(frame.get_column, ids):
        check_label_type(column)
        column = tidied(column.cast(pl.String)) if is_text(column) else column
        column = column.fill_nan(None) if column.dtype.is_float() else column
        hashes = hashes * np.uint64(31) + column.to_physical().hash(1).to_numpy()
        if column.has_nulls():
            is_null |= column.is_null().to_numpy()
    keys = (hashes >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
    keys[is_null] = np.arange(np.count_nonzero(is_null)) % count
    return dealt_rows(frame, keys, count)


@kernel
def _by_key(keys: Ints, count: int) -> tuple[Ints, Ints]:
    sizes = np.zeros(count, np.int64)
    for key in keys:
        sizes[key] += 1
    cursors, order = np.cumsum(sizes) - sizes, np.empty(len(keys), np.uint32)
    for row in range(len(keys)):
        order[cursors[keys[row]]] = row
        cursors[keys[row]] += 1
    return order, cursors
