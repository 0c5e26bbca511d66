"""A frame's rows cut into pieces by id, for a shuffle."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from liftkit.data.values.labels import comparable_ids
from liftkit.runtime.keys import keys_of, rows_by_key


def dealt_by_id(frame: pl.DataFrame, ids: list[str], count: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Rows whose ids are the same label share a key. Those with no id, of which there may be many, are spread out."""
    if count == 1:
        return iter([(0, frame)])
    hashes, is_null = np.zeros(frame.height, np.uint64), np.zeros(frame.height, bool)
    for name in ids:
        column = comparable_ids(frame.get_column(name))
        hashes = hashes * np.uint64(31) + column.to_physical().hash(1).to_numpy()
        if column.has_nulls():
            is_null |= column.is_null().to_numpy()
    keys = keys_of(hashes, count)
    keys[is_null] = np.arange(np.count_nonzero(is_null)) % count
    frame = frame.rechunk()
    return ((key, frame[rows]) for key, rows in rows_by_key(keys, count))
