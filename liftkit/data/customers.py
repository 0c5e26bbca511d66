"""Finding the customer column, and giving each customer's rows one key."""

from collections.abc import Sequence
from operator import or_

import numpy as np
import polars as pl

from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import check_label_type, id_text
from liftkit.columns.names import is_customer_word, named_like_customer
from liftkit.data.dataset import Dataset
from liftkit.engine.arrays import Ints, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.io.table import Table

UNKNOWN = 0  # the key of a row with no customer
ZERO = 2  # the key of the id 0, which many tills write for no customer; every other key is odd

_FEW_VALUES = 20
_MOST_VISITS = 200
_CHUNK_ROWS = 2**17
# Tills and exports write these for a shopper whom they do not know.
_GUEST_WORDS = ("-1", "guest", "anonymous", "unknown", "walk-in", "walk in", "비회원")
_NOBODY = (*_GUEST_WORDS, "none", "null", "nan", "na", "n/a", "\\n")


def named_customer(customer: str | None) -> list[str]:
    """Return the column that `customer` names outright, if any. Commands and specs write None as "none"."""
    return [] if customer is None or customer in ("auto", "none") else [customer]


def customer_column(table: Table, customer: str | None, *, apart: Sequence[str] = ()) -> str | None:
    """Resolve the `customer` argument. "auto" skips the columns in `apart`, which have other roles."""
    if customer != "auto":
        return next(map(table.resolve, named_customer(customer)), None)
    taken = {table.resolve(name) for name in apart}
    names = [name for name in table.columns if name not in taken and table.columns.count(name) == 1]
    bare = (name for name in names if is_customer_word(name) and _has_many_values(table, name))
    return next(filter(named_like_customer, names), None) or next(bare, None)


def _has_many_values(table: Table, name: str) -> bool:
    def some(frame: pl.DataFrame) -> set[int]:
        column = frame.get_column(name)
        is_amount = column.dtype.is_float() and (column != column.round()).any()
        return set() if is_amount or column.dtype == pl.Object else set(column.hash().unique().head(_FEW_VALUES + 1))

    return len(Dataset(table, [name], passing=[name], allow_empty=True).map(some).reduce(set, or_)) > _FEW_VALUES


def customer_keys(ids: pl.Series) -> Ints:
    """Return a 64-bit hash for each row. One customer has the same hash in every partition."""
    ids = safely_named(ids)
    is_text = not (ids.dtype.is_integer() or ids.dtype.is_nested() or ids.dtype == pl.Binary)
    words = [spell(word) for word in _NOBODY for spell in (str.lower, str.upper, str.title)]
    nobody = pl.Series(words) if is_text else pl.Series([-1] * ids.dtype.is_signed_integer(), dtype=ids.dtype)
    keys, unknown = np.empty(len(ids), np.uint64), read_only(nobody.extend_constant(None, 1).hash().to_numpy())
    padded = ["0" * digits for digits in range(1, 13)]
    zeros = pl.Series(padded) if is_text else pl.Series([0] * ids.dtype.is_integer(), dtype=ids.dtype)
    zero = read_only(zeros.hash().to_numpy())

    def fill(rows: slice) -> None:
        _as_keys(read_only((id_text(ids[rows]) if is_text else ids[rows]).hash().to_numpy()), unknown, zero, keys[rows])

    run_all(fill, chunk_slices(len(ids), _CHUNK_ROWS))
    return keys


def without_catch_all(keys: Ints) -> Ints:
    """Treat the id 0 as unknown if it has too many rows to be one customer."""
    is_zero = keys == ZERO
    return np.where(is_zero, np.uint64(UNKNOWN), keys) if np.count_nonzero(is_zero) > _MOST_VISITS else keys


def customer_numbers(ids: pl.Series) -> Ints:
    """Number the customers from 0. Each row that has no customer gets a number of its own."""
    check_label_type(ids)
    keys = without_catch_all(customer_keys(ids))
    is_known = keys != UNKNOWN
    if np.diff(np.sort(keys[is_known])).all():
        return np.arange(len(keys))
    known, numbers = np.unique(keys[is_known], return_inverse=True)
    found: Ints = len(known) + np.cumsum(~is_known) - 1
    found[is_known] = numbers
    return found


@kernel
def _as_keys(hashes: Ints, unknown: Ints, zero: Ints, keys: Ints) -> None:
    for row, own in enumerate(hashes):
        is_unknown = is_zero = False
        for each in unknown:
            is_unknown |= own == each
        for each in zero:
            is_zero |= own == each
        keys[row] = np.uint64(UNKNOWN) if is_unknown else np.uint64(ZERO) if is_zero else own | np.uint64(1)
