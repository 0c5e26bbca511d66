"""Which column says who the customer is, and which rows are one customer's."""

import re
from collections.abc import Sequence
from operator import or_

import numpy as np
import polars as pl

from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import check_label_type, id_text
from liftkit.columns.names import CUSTOMER_WORDS, named_like_customer
from liftkit.data.dataset import Dataset
from liftkit.engine.arrays import Ints, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import chunk_slices, run_all
from liftkit.io.table import Table

UNKNOWN = 0  # the key of a row with no customer
ZERO = 2  # that of the id 0, which many tills write for no customer. Every other key is odd

_FEW_VALUES = 20
_MOST_VISITS = 200
_CHUNK_ROWS = 2**17
# What tills and exports write for a shopper whom they do not know.
_NOBODY = (
    "-1",
    "guest",
    "anonymous",
    "unknown",
    "walk-in",
    "walk in",
    "none",
    "null",
    "nan",
    "na",
    "n/a",
    "\\n",
    "비회원",
)


def named_customer(customer: str | None) -> list[str]:
    """The column that `customer=` names itself, if any. Commands and specs write None as "none"."""
    return [] if customer is None or customer in ("auto", "none") else [customer]


def customer_column(table: Table, customer: str | None, *, apart: Sequence[str] = ()) -> str | None:
    """What `customer=` means for this table. "auto" passes over the columns `apart`, which play other parts."""
    if customer != "auto":
        return next(map(table.resolve, named_customer(customer)), None)
    taken = {table.resolve(name) for name in apart}
    names = [name for name in table.columns if name not in taken and table.columns.count(name) == 1]
    # A bare "customer" or "household" may be an id, but also a kind of customer or a size.
    bare = (name for name in names if re.fullmatch(CUSTOMER_WORDS, name.strip()) and _has_many_values(table, name))
    return next(filter(named_like_customer, names), None) or next(bare, None)


def _has_many_values(table: Table, name: str) -> bool:
    def some(frame: pl.DataFrame) -> set[int]:
        column = frame.get_column(name)
        is_amount = column.dtype.is_float() and (column != column.round()).any()
        return set() if is_amount or column.dtype == pl.Object else set(column.hash().unique().head(_FEW_VALUES + 1))

    return len(Dataset(table, [name], passing=[name], allow_empty=True).map(some).reduce(set, or_)) > _FEW_VALUES


def customer_keys(ids: pl.Series) -> Ints:
    """A 64-bit hash for each row, the same for one customer in every part of a table."""
    ids = safely_named(ids)
    is_text = not (ids.dtype.is_integer() or ids.dtype.is_nested() or ids.dtype == pl.Binary)
    words = [spell(word) for word in _NOBODY for spell in (str.lower, str.upper, str.title)]
    nobody = pl.Series(words) if is_text else pl.Series([-1] * ids.dtype.is_signed_integer(), dtype=ids.dtype)
    keys, unknown = np.empty(len(ids), np.uint64), read_only(nobody.extend_constant(None, 1).hash().to_numpy())

    zeros = (
        pl.Series(["0" * digits for digits in range(1, 13)])
        if is_text
        else pl.Series([0] * ids.dtype.is_integer(), dtype=ids.dtype)
    )
    zero = read_only(zeros.hash().to_numpy())

    def fill(rows: slice) -> None:
        _as_keys(read_only((id_text(ids[rows]) if is_text else ids[rows]).hash().to_numpy()), unknown, zero, keys[rows])

    run_all(fill, chunk_slices(len(ids), _CHUNK_ROWS))
    return keys


def without_catch_all(keys: Ints) -> Ints:
    """The id 0 is a customer like any other, unless it comes too often for one."""
    is_zero = keys == ZERO
    return np.where(is_zero, np.uint64(UNKNOWN), keys) if np.count_nonzero(is_zero) > _MOST_VISITS else keys


def customer_numbers(ids: pl.Series) -> Ints:
    """From 0, with a number of its own for each row that has no customer."""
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
