"""Which basket, group and customer each row belongs to."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from liftkit.columns.factorize import safely_named
from liftkit.columns.groups import Groups, find_groups
from liftkit.columns.labels import check_label_type, combine_codes, encode_labels, refuse_rounded_codes
from liftkit.data.customers import UNKNOWN, customer_keys, without_catch_all
from liftkit.engine.arrays import Ints
from liftkit.messages import Count, Message
from liftkit.phrases import listed

_LONGEST_PAUSE = 6 * 3_600_000_000  # microseconds between two lines of one order


@dataclass(frozen=True)
class Keys:
    baskets: Ints  # -1 for a row that is left out; otherwise numbered by group, and within one by customer
    count: int
    groups: Groups | None  # with a code a basket
    notes: list[str]
    customers: Ints | None = None  # a key a basket

    def owners(self) -> Ints:
        """Numbers the baskets' customers. A basket with none, or in another group, is a customer of its own."""
        if self.customers is None:
            return np.arange(self.count)
        is_new = (np.diff(self.customers) != 0) | (self.customers[1:] == UNKNOWN)
        if self.groups:
            is_new |= np.diff(self.groups.codes) != 0
        return np.cumsum(np.append(0, is_new))[: self.count]


def basket_keys(
    ids: list[pl.Series],
    by: list[pl.Series],
    rows: int,
    customers: pl.Series | None = None,
    times: pl.Series | None = None,
) -> Keys:
    """For rows that hold all of their customers' baskets."""
    keys, run_lengths = order_keys(ids, by, rows, customers, times)
    keys = _by_customer(keys)
    return keys if run_lengths is None else replace(keys, baskets=np.repeat(keys.baskets, run_lengths))


def order_keys(
    ids: list[pl.Series], by: list[pl.Series], rows: int, customers: pl.Series | None, times: pl.Series | None
) -> tuple[Keys, Ints | None]:
    """A basket for each run of like rows, and the runs' lengths.

    Without ids, every row is a basket. An id that occurs in two groups is a basket in each.
    """
    if not ids or not rows:
        own = None if customers is None else customer_keys(customers)
        return _within_groups(Keys(np.arange(rows, dtype=np.int32), rows, None, [], own), by), None
    for column in ids + by:
        check_label_type(column)
    # A basket's lines usually stand together, and then only the first of each run needs looking up.
    columns = [safely_named(column) for column in (*ids, *by, customers, times) if column is not None]
    changes = reduce(or_, (column[1:].ne_missing(column[:-1]) for column in columns))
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
        notes.append(Message(Count(run_lengths[has_null].sum()), f" left out for a null in {names}."))
    keys = Keys(codes, count, None, notes)
    if customers is not None or times is not None:
        keys = _separate_orders(keys, *(None if each is None else each[firsts] for each in (customers, times)))
    return _within_groups(keys, [column[firsts] for column in by]), run_lengths


def _separate_orders(keys: Keys, customers: pl.Series | None, times: pl.Series | None) -> Keys:
    """Shops and tills reuse order numbers. Lines of two customers, or of unknown ones hours apart, are two orders."""
    known = keys.baskets >= 0
    codes, count, notes = keys.baskets[known], keys.count, keys.notes
    own = np.full(len(codes), UNKNOWN, np.uint64) if customers is None else customer_keys(customers)[known]
    lines = pl.DataFrame(
        {"id": codes, "customer": own, "time": 0 if times is None else times.alias("time").filter(known).to_physical()}
    )
    by_basket = np.zeros(count, np.uint64)
    by_basket[codes] = own
    if len(codes) > count and (times is not None or (by_basket.take(codes) != own).any()):
        orders = _orders(lines)
        codes, count = combine_codes([encode_labels(column) for column in orders])
        by_basket, ids = np.zeros(count, np.uint64), np.zeros(count, np.int64)
        by_basket[codes], ids[codes] = orders["customer"].to_numpy(), orders["id"].to_numpy()
        keys.baskets[known] = codes
        if shared := np.count_nonzero(np.bincount(ids) > 1):
            names = " or ".join(repr(column.name) for column in (customers, times) if column is not None)
            after = f" used for several orders, going by {names}, counted as a basket for each."
            notes = [*notes, Message(Count(shared, "basket id"), after)]
    return Keys(keys.baskets, count, None, notes, None if customers is None else by_basket)


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    """For each line: its id, its customer, and a number for its visit if it has no customer."""
    time, customer = pl.col("time"), pl.col("customer")
    is_new_visit = (pl.col("id").diff() != 0) | (time.diff() > _LONGEST_PAUSE)
    # Some exports give the time and the customer on an order's first line only.
    visits = (
        lines.with_row_index()
        .with_columns(time.fill_null(time.min().over("id")).fill_null(0))
        .sort("id", "time")
        .with_columns(visit=is_new_visit.fill_null(True).cum_sum())
        .with_columns(pl.when(customer == UNKNOWN).then(customer.max().over("visit")).otherwise(customer))
    )
    return visits.sort("index").select("id", customer, pl.col("visit") * (customer == UNKNOWN))


def _within_groups(keys: Keys, by: list[pl.Series]) -> Keys:
    if not by:
        return keys
    groups, known = find_groups(by), keys.baskets >= 0
    pairs, baskets = np.unique(
        groups.codes[known].astype(np.int64) * keys.count + keys.baskets[known], return_inverse=True
    )
    keys.baskets[known] = baskets
    notes, (group_codes, before) = keys.notes + groups.notes, np.divmod(pairs, max(keys.count, 1))
    if spanning := np.count_nonzero(np.bincount(before) > 1):
        notes.append(
            Message(Count(spanning, "basket id"), " found in more than one group counted as a basket in each.")
        )
    customers = None if keys.customers is None else keys.customers.take(before)
    return Keys(keys.baskets, len(pairs), replace(groups, codes=group_codes), notes, customers)


def _by_customer(keys: Keys) -> Keys:
    """With each customer's baskets side by side, one walk over an item's baskets meets each customer once."""
    if keys.customers is None:
        return keys
    customers = without_catch_all(keys.customers)
    if customers is not keys.customers:
        baskets = np.count_nonzero(customers != keys.customers)
        note = Message("The customer 0 has ", Count(baskets, "basket"), ", so that id is taken to mean no customer.")
        keys = replace(keys, customers=customers, notes=[*keys.notes, note])
    order = np.lexsort((customers, keys.groups.codes)) if keys.groups else np.argsort(customers)
    places = np.full(keys.count + 1, -1, np.int32)
    places[order] = np.arange(keys.count)
    return replace(keys, baskets=places.take(keys.baskets), customers=customers.take(order))
