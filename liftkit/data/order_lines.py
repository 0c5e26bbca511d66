"""The reader of order lines under baskets and panels: times, quantities, amounts, and what counts as a return."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from liftkit.columns.dates import to_datetimes
from liftkit.columns.factorize import safely_named
from liftkit.columns.names import as_names, name_key
from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import flags_of
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.dataset import Dataset, Reader
from liftkit.data.expressions import Computed, columns_in, expression_reader
from liftkit.engine.arrays import Flags, Floats
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.messages import Count, Option, PythonAdvice
from liftkit.notes import note
from liftkit.phrases import listed

Readers = dict[str, Reader[pl.Series]]


@dataclass(frozen=True)
class OrderColumns:
    ids: list[str]  # such as the customer and the order number, which the caller reads as they are
    labels: list[str]  # such as the item, whose distinct values the caller will ask for
    time: str | None
    quantity: str | None  # may be "auto"
    amount: Computed | None
    event: Computed | None = None


class OrderLines:
    """An opened table of order lines.

    With `local_time`, a column with a time zone is read as the clock in that zone shows it, and otherwise in UTC.
    With `in_utc`, a text time with an offset is moved to UTC.
    """

    def __init__(self, table: Table, columns: OrderColumns, *, local_time: bool = False, in_utc: bool = False) -> None:
        self.columns = columns = replace(columns, quantity=quantity_column(table, columns.quantity))
        inputs = [*columns_in(table, columns.event), *columns_in(table, columns.amount)]
        names = [*columns.ids, *columns.labels, *as_names(columns.time), *as_names(columns.quantity), *inputs]
        passing = [name for name in columns.ids if name not in inputs]
        self.dataset = Dataset(table, names, labels=columns.labels, passing=passing)
        dtype = self.dataset.empty.get_column(columns.time).dtype if columns.time else None
        self.zone = dtype.time_zone if local_time and isinstance(dtype, pl.Datetime) else None
        self._in_utc = in_utc

    @cached_property
    def readers(self) -> Readers:
        """For each of "time", "quantity", "amount" and "event" that was named, a function that reads a partition.

        The functions hold no rows, so they can be sent to Spark's workers.
        """
        dataset, table, readers = self.dataset, self.dataset.table, Readers()
        if (time := self.columns.time) is not None:
            options = replace(dataset.date_options(time), in_utc=self._in_utc)
            readers["time"] = partial(_read_times, time, options, self.zone)
        for role, wanted in (("quantity", self.columns.quantity), ("amount", self.columns.amount)):
            if wanted is not None:
                is_column = isinstance(wanted, str) and table.matches(wanted)
                options = dataset.number_options(table.resolve(str(wanted))) if is_column else table.parsing
                readers[role] = partial(_read_numbers, expression_reader(dataset, wanted, role), options)
        if self.columns.event is not None:
            readers["event"] = expression_reader(dataset, self.columns.event, "event")
        return readers


def _read_times(name: str, options: ParseOptions, zone: str | None, frame: pl.DataFrame) -> pl.Series:
    times = safely_named(frame.get_column(name))
    return to_datetimes(times.dt.replace_time_zone(None) if zone else times, options)


def _read_numbers(read: Reader[pl.Series], options: ParseOptions, frame: pl.DataFrame) -> pl.Series:
    return to_numbers(read(frame), options)


def quantity_column(table: Table, quantity: str | None = "auto") -> str | None:
    """The column that `quantity=` means. "auto" means one named quantity or qty, if the table has one."""
    if not (isinstance(quantity, str) and quantity == "auto"):
        return None if quantity is None else table.resolve(quantity)
    named = [name for name in table.columns if name_key(name) in ("quantity", "qty")]
    if len(named) > 1:
        either = f"Either of {listed(named)} could be the quantity. Name one with "
        raise DataError(either, Option("quantity", ...), ".", columns=named)
    return named[0] if named else None


def is_return(quantities: Floats) -> Flags:
    """A line whose quantity is zero or less is a return. A line with no quantity (NaN) is not."""
    return quantities <= 0


def note_lines(code: str, lines: Flags, after: str, columns: Iterable[object], before: str = "") -> list[str]:
    """A note that counts the flagged lines, if there are any. Only the names among `columns` are recorded."""
    count, names = np.count_nonzero(lines), [name for name in columns if isinstance(name, str)]
    return [note(code, before, Count(count, "line"), after, columns=names)] if count else []


def read_purchases(
    frame: pl.DataFrame, columns: OrderColumns, readers: Readers
) -> tuple[dict[str, pl.Series], list[str]]:
    """A partition's `time` (in microseconds) and `bought`, with `amount` and `event` if they were named; and notes.

    This is the reading for customers' histories. Returns stay in, with negative amounts, and are not `bought`.
    A line with a negative amount is a return too.
    """
    times, notes = readers["time"](frame), list[str]()
    if nulls := times.null_count():
        where = f"{columns.time!r} is null in " + Count(nulls, "line") + ", which no window can place. Date them, or "
        advice = PythonAdvice(f"pass data.drop_nulls({columns.time!r})")
        raise DataError(where, advice, ".", code="null_time", columns=as_names(columns.time))
    values, returns = {"time": times.to_physical()}, np.zeros(frame.height, bool)
    if "quantity" in readers:
        returns = is_return(readers["quantity"](frame).to_numpy())
    if "amount" in readers:
        amounts = readers["amount"](frame).to_numpy()
        if infinite := np.count_nonzero(np.isinf(amounts)):
            names = [columns.amount] if isinstance(columns.amount, str) else []
            raise DataError("The amount is infinite in ", Count(infinite, "line"), ". Mend those.", columns=names)
        is_null = np.isnan(amounts)
        notes += note_lines(
            "null_amounts", is_null, ", which add no spend.", [columns.amount], "The amount is null in "
        )
        amounts = np.where(is_null, 0.0, amounts)
        amounts[returns] = -np.abs(amounts[returns])
        values["amount"], returns = pl.Series(amounts), returns | (amounts < 0)
    effect = "lower spend but are" if "amount" in readers else "are"
    after = f" with a negative amount or no quantity) {effect} not purchases."
    notes += note_lines("returns", returns, after, [columns.quantity, columns.amount], "Returns (")
    values["bought"] = pl.Series(~returns)
    if "event" in readers:
        values["event"] = pl.Series(flags_of(readers["event"](frame), "event"))
    return values, notes
