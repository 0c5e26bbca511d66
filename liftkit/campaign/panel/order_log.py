"""The order log behind a panel: each line's customer, visit and category, and the days that the log covers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.columns.durations import DAY
from liftkit.columns.labels import Labels, check_label_type, comparable_ids, encode_labels
from liftkit.data.order_lines import OrderLines, read_purchases
from liftkit.engine.arrays import Ints, read_only
from liftkit.engine.jit import kernel
from liftkit.engine.partitions import Partitioned
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.notes import merged_notes, note

LogPartition = tuple[pl.DataFrame, list[str]]  # the columns of `read_purchases`, `id`, `basket` and `category`; notes


@dataclass(frozen=True)
class OrderLog:
    partitions: Partitioned[LogPartition]
    rows: int
    days: Ints  # the days that have a line, in order
    first_sales: Ints  # by category, the time of its first line
    categories: Labels | None
    notes: list[str]


def read_log(lines: OrderLines, customer: str, basket: str | None, category: str | None) -> OrderLog:
    check_label_type(lines.dataset.empty.get_column(customer))
    value_counts = None if category is None else lines.dataset.value_counts_of(category)
    categories = None if value_counts is None else encode_labels(value_counts)
    columns, readers, n_categories = lines.columns, lines.readers, len(categories.values) if categories else 0

    def read(frame: pl.DataFrame) -> LogPartition:
        values, notes = read_purchases(frame, columns, readers)
        if basket is not None:
            ids = comparable_ids(frame.get_column(basket))
            values["basket"] = ids.hash().set(ids.is_null(), None) if ids.has_nulls() else ids.hash()
        if value_counts is not None and categories is not None:
            values["category"] = pl.Series(value_counts.per_row(frame, categories.codes))
        return pl.DataFrame({"id": frame.get_column(customer)} | values), notes

    partitions = lines.dataset.map_cached(read)
    summaries = partitions.collect(lambda part: (*_summarise(part[0], n_categories), part[1]))
    days, first_sales, events, rows, notes = zip(*summaries, strict=True)
    met, bought = np.sum(events, axis=0)
    if met and not bought:
        fault = Option("event") + " is met only by returns, and the outcome counts purchases."
        raise DataError(fault, " Pass ", Option("quantity", None), ", and no ", Option("amount"), ".")
    all_notes = merged_notes(notes) + (categories.notes if categories else [])
    if columns.event is not None and not met:
        all_notes.append(note("event_never_met", "No line of the log meets ", Option("event"), ". Check its spelling."))
    return OrderLog(partitions, sum(rows), np.unique(np.hstack(days)), np.min(first_sales, 0), categories, all_notes)


def _summarise(frame: pl.DataFrame, n_categories: int) -> tuple[Ints, Ints, tuple[int, int], int]:
    """A partition's days, its categories' first sales, its events in all lines and in purchases, and its length."""
    first_sales = np.full(n_categories + 1, np.iinfo(np.int64).max)  # the last is for lines with no category
    if n_categories:
        firsts = frame.group_by("category").agg(pl.col("time").min())
        first_sales[firsts["category"].to_numpy()] = firsts["time"].to_numpy()
    events = (int(frame["event"].sum()), int((frame["event"] & frame["bought"]).sum())) if "event" in frame else (0, 0)
    return _days_of(read_only(frame["time"].to_numpy())), first_sales[:-1], events, frame.height


@kernel
def _days_of(times: Ints) -> Ints:
    """The days that have a line, in order. Marking them off is several times faster than hashing."""
    first, last = (times[0], times[0]) if len(times) else (0, 0)
    for time in times:
        first, last = min(first, time), max(last, time)
    has_line = np.zeros(last // DAY - first // DAY + 1, np.bool_)
    for time in times:
        has_line[time // DAY - first // DAY] = True
    days: Ints = np.flatnonzero(has_line) + first // DAY
    return days
