"""Which basket, and which group, each row belongs to."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from liftkit.data.values.distinct import safely_named
from liftkit.data.values.groups import Groups, find_groups
from liftkit.data.values.labels import check_label_type, combine_codes, encode_labels, refuse_rounded_codes
from liftkit.errors import RowNote, listed
from liftkit.runtime.arrays import Ints


@dataclass(frozen=True)
class Keys:
    baskets: Ints  # -1 for a row that is left out; otherwise numbered group by group
    count: int
    groups: Groups | None  # with a code a basket
    notes: list[str]


def basket_keys(ids: list[pl.Series], by: list[pl.Series], rows: int) -> Keys:
    """Without ids, every row is a basket. An id that occurs in two groups is a basket in each."""
    if not ids:
        return _within_groups(Keys(np.arange(rows, dtype=np.int32), rows, None, []), by)
    for column in ids + by:
        check_label_type(column)
    # A basket's lines usually stand together, and then only the first of each run needs looking up.
    changes = reduce(or_, (each[1:].ne_missing(each[:-1]) for each in map(safely_named, ids + by)))
    firsts = np.append(0, np.flatnonzero(changes.to_numpy()) + 1)
    run_lengths = np.diff(firsts, append=rows)
    parts = [encode_labels(column[firsts], is_id=True) for column in ids]
    for part in parts:
        refuse_rounded_codes(part.values)
    codes, count = combine_codes(parts)
    notes: list[str] = []
    if (has_null := np.any([part.codes < 0 for part in parts], axis=0)).any():
        kept, codes[~has_null] = np.unique(codes[~has_null], return_inverse=True)
        count, codes[has_null] = len(kept), -1
        names = listed(column.name for column in ids)
        notes.append(RowNote.of("", run_lengths[has_null].sum(), "row", f" left out for a null in {names}."))
    keys = _within_groups(Keys(codes, count, None, notes), [column[firsts] for column in by])
    return replace(keys, baskets=np.repeat(keys.baskets, run_lengths))


def _within_groups(keys: Keys, by: list[pl.Series]) -> Keys:
    if not by:
        return keys
    groups, known = find_groups(by), keys.baskets >= 0
    pairs, baskets = np.unique(
        groups.codes[known].astype(np.int64) * keys.count + keys.baskets[known], return_inverse=True
    )
    keys.baskets[known] = baskets
    notes = keys.notes + groups.notes
    if spanning := np.count_nonzero(np.bincount(pairs % max(keys.count, 1)) > 1):
        notes.append(
            RowNote.of("", spanning, "basket id", " found in more than one group counted as a basket in each.")
        )
    return Keys(keys.baskets, len(pairs), replace(groups, codes=pairs // max(keys.count, 1)), notes)
