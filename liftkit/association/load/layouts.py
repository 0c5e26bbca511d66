"""Readers for the four layouts (long, lists, lines and onehot). Each finds a basket and an item for every line."""

from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.association.load.basket_keys import BasketColumns, BasketKeys, basket_keys
from liftkit.association.load.grouping import LoadedBaskets, load_in_memory
from liftkit.association.load.partitioned import load_partitioned
from liftkit.association.load.returns import drop_returns
from liftkit.columns.labels import encode_labels, is_text
from liftkit.columns.names import as_names, is_unnamed, named_like_customer
from liftkit.columns.outcomes import truth_of
from liftkit.data.customers import customer_column
from liftkit.data.order_lines import OrderColumns, OrderLines
from liftkit.engine import progress
from liftkit.engine.arrays import Flags
from liftkit.engine.parallel import run_all, run_both
from liftkit.errors import DataError
from liftkit.io.csv.basket_lines import read_lines, split_lines
from liftkit.io.dataframes import is_one_column
from liftkit.io.source import Data, as_source, open_table
from liftkit.io.table import Table
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.phrases import counted, listed
from liftkit.validation import check_choice

LAYOUTS = ("long", "lists", "lines", "onehot")

_LONG, _LISTS, _LINES, _ONEHOT = (Option("layout", layout) for layout in LAYOUTS)
_ITEM = Option("item", ...)


def read_layout(
    data: Data, columns: BasketColumns, layout: str, separator: str | None
) -> tuple[LoadedBaskets, str | None]:
    """The baskets, and the customer column if one was used."""
    _check_arguments(columns, layout, separator)
    if layout == "lines" and not columns.named() and (source := as_source(data)):
        lists, notes = read_lines(source, separator)
        warn(notes)
        return _from_lists(lists, basket_keys([], [], len(lists))), None
    if is_one_column(data):
        if layout not in ("lists", "lines"):
            raise DataError("data is one column, with a basket in each row. Pass ", _LISTS, " or ", _LINES, ".")
        data = {columns.item or "item": data}
    table = open_table(data, columns.named())
    if layout == "long":
        _check_long(table, columns)
    columns = replace(columns, customer=_find_customer(table, columns))
    if layout in ("lists", "lines"):
        return _from_column(table, columns, layout, separator), columns.customer
    return (_from_long if layout == "long" else _from_onehot)(table, columns), columns.customer


def _check_arguments(columns: BasketColumns, layout: str, separator: str | None) -> None:
    check_choice("layout", layout, LAYOUTS)
    for name, value in vars(columns).items():
        if name not in ("basket", "by") and not isinstance(value, str | None):
            raise DataError(f"One column is needed here, by name; got {value!r} for ", Option(name), ".")
    if not isinstance(separator, str | None):
        raise DataError(Option("separator"), f" must be text, such as ';'; got {separator!r}.")
    if separator is not None and layout != "lines":
        raise DataError(Option("separator", ...), " is for ", _LINES, ". A table's own separator is found without it.")
    if (columns.quantity not in ("auto", None) or columns.amount or columns.time) and layout != "long":
        options = Option("quantity", ...) + ", " + Option("amount", ...) + " and " + Option("time", ...)
        raise DataError(options, " are for ", _LONG, ", which has a row for each item bought.")
    if layout == "onehot" and columns.item is not None:
        raise DataError("With ", _ONEHOT, " every column is an item, so leave ", _ITEM, " out.")


def _check_long(table: Table, columns: BasketColumns) -> None:
    if not columns.basket or (item := columns.item) is None:
        missing = f"Name the basket and item columns of {table.title}, which has {listed(table.columns, 30)}."
        raise DataError(missing, " If a row is a whole basket, pass ", _LINES, ", 'lists' or 'onehot'.")
    if table.resolve(item) in map(table.resolve, columns.basket):
        raise DataError(f"{item!r} cannot be both the basket and the item. Name two columns.", columns=[item])


def _find_customer(table: Table, columns: BasketColumns) -> str | None:
    if columns.customer == "auto":
        if any(map(named_like_customer, columns.by)):  # the user is asking about each customer's own habits
            return None
        if ids := [name for name in columns.basket if named_like_customer(name)]:
            return ids[0]
    return customer_column(table, columns.customer, apart=columns.named())


def _read_keys(frame: pl.DataFrame, columns: BasketColumns, times: pl.Series | None = None) -> BasketKeys:
    progress.begin("Encoding baskets")
    ids, by = ([frame.get_column(name) for name in names] for names in (columns.basket, columns.by))
    return basket_keys(ids, by, frame.height, frame.get_column(columns.customer) if columns.customer else None, times)


def _other_columns(table: Table, columns: BasketColumns) -> list[str]:
    return [name for name in table.columns if name not in map(table.resolve, columns.named())]


def _from_long(table: Table, columns: BasketColumns) -> LoadedBaskets:
    item, ids = str(columns.item), [*columns.basket, *as_names(columns.customer)]
    amount = table.resolve(columns.amount) if columns.amount else None  # it must be a column, not an expression
    lines = OrderLines(table, OrderColumns(ids, [item, *columns.by], columns.time, columns.quantity, amount))
    if isinstance(lines.dataset.empty.get_column(item).dtype, pl.List | pl.Array):
        raise DataError(f"{item!r} holds lists of items. Pass ", _LISTS, ".", columns=[item])
    if (frame := lines.dataset.frame) is None:
        return load_partitioned(lines, columns)
    readers = lines.readers
    keys, items = run_both(
        lambda: _read_keys(frame, columns, readers["time"](frame).alias(columns.time) if columns.time else None),
        lambda: encode_labels(frame.get_column(item)),
    )
    numbers = {role: read(frame) for role, read in readers.items() if role != "time"}
    return load_in_memory(keys, items, *drop_returns(keys, items.codes, numbers, lines.columns))


def _from_column(table: Table, columns: BasketColumns, layout: str, separator: str | None) -> LoadedBaskets:
    """Read a table in which one column holds whole baskets, as lists or as text."""
    candidates = [columns.item] if columns.item else _other_columns(table, columns)
    if len(candidates) != 1:
        raise DataError(
            "Name the column that holds the items with ", _ITEM, f". The columns are {listed(candidates, 30)}."
        )
    item = candidates[0]
    frame = table.read([*columns.named(), item])
    column = frame.get_column(item)
    if layout == "lines" and is_text(column):
        column = split_lines(column.cast(pl.String), separator)
    elif layout == "lines" or not isinstance(column.dtype, pl.List | pl.Array):
        wanted = _LISTS + " takes a list column, and " + _LINES + " takes text such as 'milk,bread'."
        raise DataError(f"{item!r} holds {column.dtype}. ", wanted, columns=[item])
    return _from_lists(column, _read_keys(frame, columns))


def _from_lists(lists: pl.Series, keys: BasketKeys) -> LoadedBaskets:
    lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
    sizes = lists.list.len().fill_null(0).to_numpy()
    items = lists.filter(sizes > 0).explode()
    if nulls := items.null_count():
        keys.notes.append(note("null_items", f"{counted(nulls, 'null item')} left out.", columns=[lists.name]))
    return load_in_memory(replace(keys, baskets=np.repeat(keys.baskets, sizes)), encode_labels(items))


def _from_onehot(table: Table, columns: BasketColumns) -> LoadedBaskets:
    others = _other_columns(table, columns)
    names, indexes = [name for name in others if not is_unnamed(name)], list(filter(is_unnamed, others))
    if not names:
        raise DataError(f"There are no item columns in {table.title}. ", _ONEHOT, " takes a column an item.")
    frame = table.read([*columns.named(), *names])
    keys = _read_keys(frame, columns)
    rows = run_all(lambda name: np.flatnonzero(_is_present(frame.get_column(name))), names)
    if indexes:
        text = f"{listed(indexes)} is left out: it has no name, like a row index."
        keys.notes.append(note("unnamed_columns", text, columns=indexes))
    items = encode_labels(pl.Series("item", names))
    items = replace(items, codes=np.repeat(items.codes, [len(each) for each in rows]))
    return load_in_memory(replace(keys, baskets=keys.baskets[np.concatenate(rows)]), items)


def _is_present(column: pl.Series) -> Flags:
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    labels = encode_labels(column, keep_case=True)
    truths = truth_of(labels)
    if None in truths:
        fault = f"{column.name!r} holds {labels.values[truths.index(None)]!r}, and " + _ONEHOT
        fault += " takes only 0/1, true/false or yes/no. If it names the basket, pass " + Option("basket", column.name)
        raise DataError(fault, "; if it counts items, compare it with zero first.", columns=[column.name])
    return np.array([*truths, False]).take(labels.codes)
