"""A transaction log's lines, read and checked for a panel."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.columns.dates import to_datetimes
from liftkit.columns.durations import DAY
from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import Labels, check_label_type, comparable_ids, encode_labels
from liftkit.columns.names import as_names, name_key
from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import flags_of
from liftkit.data.dataset import Dataset
from liftkit.data.expressions import Computed, columns_in, computing
from liftkit.engine.arrays import Array, Ints
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.messages import Count, Message
from liftkit.notes import merged_notes
from liftkit.phrases import counted, listed


@dataclass(frozen=True)
class OrderLines:
    frame: pl.DataFrame  # id, time, bought and, if asked for, event, amount, basket and category
    notes: list[str]


@dataclass(frozen=True)
class OrderLog:
    parts: Partitioned[OrderLines]
    size: int  # in bytes
    rows: int
    days: Ints  # those with a line, in order
    first_sales: Ints  # by category, as a time
    categories: Labels | None
    zone: str | None
    empty_ids: pl.Series
    notes: list[str]


def read_log(
    table: Table,
    customer: str,
    time: str,
    event: Computed | None,
    amount: Computed | None,
    basket: str | None,
    category: str | None,
    quantity: str | None,
    *,
    in_utc: bool,
) -> OrderLog:
    """`in_utc` moves text times with an offset to UTC."""
    customer, quantity = table.resolve(customer), quantity_column(table) if quantity == "auto" else quantity
    named = [customer, time, *as_names(basket), *as_names(category), *as_names(quantity)]
    inputs = [*columns_in(table, event), *columns_in(table, amount)]
    passing = {customer, *as_names(basket)} - set(inputs)
    batches = Dataset(table, [*named, *inputs], labels=as_names(category), passing=passing)
    check_label_type(batches.empty.get_column(customer))
    dtype, clock = batches.empty.get_column(time).dtype, replace(batches.date_spelling(time), in_utc=in_utc)
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    kinds = None if category is None else batches.tally(category)
    categories = None if kinds is None else encode_labels(kinds)
    quantities = table.spelling if quantity is None else batches.number_spelling(quantity)
    is_column = isinstance(amount, str) and table.matches(amount)
    money = batches.number_spelling(table.resolve(str(amount))) if is_column else table.spelling
    amounts_of = None if amount is None else computing(batches, amount, "amount")
    events_of = None if event is None else computing(batches, event, "event")

    def lines(frame: pl.DataFrame) -> OrderLines:
        times = safely_named(frame.get_column(time))
        times, notes = to_datetimes(times.dt.replace_time_zone(None) if zone else times, clock), list[str]()
        if times.has_nulls():
            raise DataError(
                f"{time!r} is null in {counted(times.null_count(), 'line')}, which no window can place. "
                f"Date them, or pass data.drop_nulls({time!r})."
            )
        columns: dict[str, pl.Series | Array] = {"id": frame.get_column(customer), "time": times.to_physical()}
        is_return = pl.repeat(False, frame.height, eager=True)
        if quantity is not None:
            is_return = (to_numbers(frame.get_column(quantity), quantities) <= 0).fill_null(False)
        if amounts_of is not None:
            amounts = _amounts(to_numbers(amounts_of(frame), money), notes)
            columns["amount"] = (-amounts.abs()).zip_with(is_return, amounts) if is_return.any() else amounts
            is_return |= amounts < 0
        if is_return.any():
            effect = "lower spend but are" if amounts_of else "are"
            after = f" with a negative amount or no quantity) {effect} not purchases."
            notes.append(Message("Returns (", Count(is_return.sum(), "line"), after))
        columns["bought"] = ~is_return
        if events_of is not None:
            columns["event"] = flags_of(events_of(frame), "event")
        if basket is not None:
            ids = comparable_ids(frame.get_column(basket))
            columns["basket"] = ids.hash().set(ids.is_null(), None) if ids.has_nulls() else ids.hash()
        if kinds is not None and categories is not None:
            columns["category"] = kinds.spread(frame, categories.codes)
        return OrderLines(pl.DataFrame(columns), notes)

    size, parts, count = (
        batches.size_of(set(named + inputs)),
        batches.converted(lines),
        len(categories.values) if categories else 0,
    )
    days, first_sales, events, rows, notes = zip(*parts.collect(lambda part: _summary(part, count)), strict=True)
    met, bought = np.sum(events, axis=0)
    if met and not bought:
        raise DataError(
            "event is met only by returns, and the outcome counts purchases. Pass quantity=None, and no amount."
        )
    return OrderLog(
        parts,
        size,
        sum(rows),
        np.unique(np.concatenate(days)),
        np.min(first_sales, axis=0),
        categories,
        zone,
        batches.empty.get_column(customer),
        merged_notes(notes) + (categories.notes if categories else []),
    )


def _amounts(amounts: pl.Series, notes: list[str]) -> pl.Series:
    amounts = amounts.fill_nan(None)
    if amounts.is_infinite().any():
        raise DataError(f"The amount is infinite in {counted(amounts.is_infinite().sum(), 'line')}. Mend those.")
    if amounts.has_nulls():
        notes.append(Message("The amount is null in ", Count(amounts.null_count(), "line"), ", which add no spend."))
    return amounts.fill_null(0)


def _summary(lines: OrderLines, categories: int) -> tuple[Ints, Ints, tuple[int, int], int, list[str]]:
    frame, first_sales = lines.frame, np.full(categories + 1, np.iinfo(np.int64).max)
    if categories:
        firsts = frame.group_by("category").agg(pl.col("time").min())
        first_sales[firsts["category"].to_numpy()] = firsts["time"].to_numpy()
    events = frame["event"] if "event" in frame.columns else frame["bought"].clear()
    met = int(events.sum()), int((events & frame["bought"].head(len(events))).sum())
    return (frame["time"] // DAY).unique().to_numpy(), first_sales[:-1], met, frame.height, lines.notes


_QUANTITY_NAMES = ("quantity", "qty")


def quantity_column(table: Table) -> str | None:
    named = [name for name in table.columns if name_key(name) in _QUANTITY_NAMES]
    if len(named) > 1:
        raise DataError(f"Either of {listed(named)} could be the quantity. Name one with quantity=.")
    return named[0] if named else None
