"""Finds the basket, group and customer of each row, and tells apart orders that share a number."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from liftkit.columns.factorize import safely_named
from liftkit.columns.groups import Groups, find_groups
from liftkit.columns.labels import check_label_type, combine_codes, encode_labels, refuse_rounded_codes
from liftkit.columns.names import as_names
from liftkit.data.customers import UNKNOWN, customer_keys, named_customer, without_catch_all
from liftkit.engine.arrays import Ints
from liftkit.messages import Count
from liftkit.notes import note
from liftkit.phrases import listed

_LONGEST_PAUSE = 6 * 3_600_000_000  # the most microseconds between two lines of one order


@dataclass(frozen=True)
class BasketColumns:
    basket: list[str]
    item: str | None
    quantity: str | None
    amount: str | None
    by: list[str]
    customer: str | None
    time: str | None

    def named(self) -> list[str]:
        single = [*as_names(self.item), *as_names(self.amount), *named_customer(self.customer), *as_names(self.time)]
        return [*self.basket, *single, *self.by]


@dataclass(frozen=True)
class BasketKeys:
    baskets: Ints  # each row's basket, or -1 if it is left out. Baskets are numbered by group, then by customer
    count: int
    groups: Groups | None  # with a code for each basket
    notes: list[str]
    customers: Ints | None = None  # each basket's customer key

    def customer_numbers(self) -> Ints:
        """Number each basket's customer. Customers are new in each group, and a basket with none gets its own."""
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
) -> BasketKeys:
    """Find each row's basket. The rows must include every basket of their customers."""
    keys, run_lengths = order_keys(ids, by, rows, customers, times)
    keys = _sort_by_customer(keys)
    return keys if run_lengths is None else replace(keys, baskets=np.repeat(keys.baskets, run_lengths))


def order_keys(
    ids: list[pl.Series], by: list[pl.Series], rows: int, customers: pl.Series | None, times: pl.Series | None
) -> tuple[BasketKeys, Ints | None]:
    """Find the basket of each run of rows with equal keys, and the lengths of the runs.

    Without ids, every row is a basket. An id that occurs in two groups is a basket in each.
    """
    if not ids or not rows:
        own = None if customers is None else customer_keys(customers)
        return _within_groups(BasketKeys(np.arange(rows, dtype=np.int32), rows, None, [], own), by), None
    for column in ids + by:
        check_label_type(column)
    # A basket's lines are usually adjacent, so only the first row of each run is looked up.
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
        names, left_out = [column.name for column in ids], Count(run_lengths[has_null].sum())
        notes.append(note("null_baskets", left_out, f" left out for a null in {listed(names)}.", columns=names))
    keys = BasketKeys(codes, count, None, notes)
    if customers is not None or times is not None:
        keys = _separate_orders(keys, *(None if each is None else each[firsts] for each in (customers, times)))
    return _within_groups(keys, [column[firsts] for column in by]), run_lengths


def _separate_orders(keys: BasketKeys, customers: pl.Series | None, times: pl.Series | None) -> BasketKeys:
    """Split a reused order number where its lines have two customers, or have none and are hours apart."""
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
            names = [column.name for column in (customers, times) if column is not None]
            after = f" used for several orders, going by {' or '.join(map(repr, names))}, counted as a basket for each."
            notes = [*notes, note("reused_basket_ids", Count(shared, "basket id"), after, columns=names)]
    return BasketKeys(keys.baskets, count, None, notes, None if customers is None else by_basket)


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    """Give each line its order id, its customer and, if it has no customer, a number for its visit."""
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


def _within_groups(keys: BasketKeys, by: list[pl.Series]) -> BasketKeys:
    if not by:
        return keys
    groups, known = find_groups(by), keys.baskets >= 0
    pairs, baskets = np.unique(
        groups.codes[known].astype(np.int64) * keys.count + keys.baskets[known], return_inverse=True
    )
    keys.baskets[known] = baskets
    notes, (group_codes, before) = keys.notes + groups.notes, np.divmod(pairs, max(keys.count, 1))
    if spanning := np.count_nonzero(np.bincount(before) > 1):
        after = " found in more than one group counted as a basket in each."
        notes.append(note("baskets_span_groups", Count(spanning, "basket id"), after, columns=groups.keys.columns))
    customers = None if keys.customers is None else keys.customers.take(before)
    return BasketKeys(keys.baskets, len(pairs), replace(groups, codes=group_codes), notes, customers)


def _sort_by_customer(keys: BasketKeys) -> BasketKeys:
    """Put each customer's baskets side by side, so that a walk over an item's baskets meets each customer once."""
    if keys.customers is None:
        return keys
    customers = without_catch_all(keys.customers)
    if customers is not keys.customers:
        baskets = Count(np.count_nonzero(customers != keys.customers), "basket")
        zero = note("catch_all_customer", "The customer 0 has ", baskets, ", so that id is taken to mean no customer.")
        keys = replace(keys, customers=customers, notes=[*keys.notes, zero])
    order = np.lexsort((customers, keys.groups.codes)) if keys.groups else np.argsort(customers)
    places = np.full(keys.count + 1, -1, np.int32)
    places[order] = np.arange(keys.count)
    return replace(keys, baskets=places.take(keys.baskets), customers=customers.take(order))
