"""The four layouts, each brought to one form: a basket and an item for every line."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from liftkit.association.load.basket_keys import Keys, basket_keys
from liftkit.association.load.lines import Columns, Lines, Sharded, in_memory, long_lines
from liftkit.association.load.partitioned import sharded
from liftkit.columns.dates import to_datetimes
from liftkit.columns.labels import encode_labels, is_text
from liftkit.columns.names import as_names, is_unnamed, named_like_customer
from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import truth_of
from liftkit.data.customers import customer_column
from liftkit.data.dataset import Dataset
from liftkit.data.order_lines import quantity_column
from liftkit.engine import progress
from liftkit.engine.arrays import Flags
from liftkit.engine.parallel import run_all, run_both
from liftkit.errors import DataError
from liftkit.io.csv.basket_lines import read_lines, split_lines
from liftkit.io.dataframes import is_one_column
from liftkit.io.source import Data, as_source, open_table
from liftkit.io.table import Table
from liftkit.notes import collected_notes, warn
from liftkit.phrases import counted, listed

LAYOUTS = ("long", "lists", "lines", "onehot")


def read_layout(data: Data, columns: Columns, layout: str, separator: str | None) -> Sharded:
    with collected_notes() as notes:  # what reading left out belongs with the baskets' own notes
        found = _in_layout(data, columns, layout, separator)
    return replace(found, notes=notes + found.notes)


def _in_layout(data: Data, columns: Columns, layout: str, separator: str | None) -> Sharded:
    if separator is not None and layout != "lines":
        raise DataError("separator= is for layout='lines'. A table's own separator is found without it.")
    if (columns.quantity not in ("auto", None) or columns.amount or columns.time) and layout != "long":
        raise DataError("quantity=, amount= and time= are for layout='long', which has a row for each item bought.")
    if layout == "lines" and not columns.named() and (source := as_source(data)):
        lists, notes = read_lines(source, separator)
        warn(notes)
        return _from_lists(lists, basket_keys([], [], len(lists)))
    if is_one_column(data):
        if layout not in ("lists", "lines"):
            raise DataError("data is one column, with a basket in each row. Pass layout='lists' or layout='lines'.")
        data = {columns.item or "item": data}
    table = open_table(data, columns.named())
    columns = replace(columns, customer=_customer_of(table, columns))
    return replace(_from_table(table, columns, layout, separator), customer=columns.customer)


def _customer_of(table: Table, columns: Columns) -> str | None:
    if columns.customer == "auto":
        if any(map(named_like_customer, columns.by)):  # then each customer's own habits are the question
            return None
        if own := [name for name in columns.basket if named_like_customer(name)]:
            return own[0]
    return customer_column(table, columns.customer, apart=columns.named())


def _from_table(table: Table, columns: Columns, layout: str, separator: str | None) -> Sharded:
    if layout == "long":
        return _from_long(table, columns)
    if layout == "onehot":
        return _from_onehot(table, columns)

    item = columns.item or _only_other_column(table, columns.named())
    frame = table.read([*columns.named(), item])
    column = frame.get_column(item)
    if layout == "lines" and is_text(column):
        column = split_lines(column.cast(pl.String), separator)
    elif layout == "lines" or not isinstance(column.dtype, pl.List | pl.Array):
        raise DataError(
            f"{item!r} holds {column.dtype}. layout='lists' takes a list column, and layout='lines' takes text "
            "such as 'milk,bread'."
        )
    return _from_lists(column, _keys_of(frame, columns))


def _keys_of(frame: pl.DataFrame, columns: Columns, times: pl.Series | None = None) -> Keys:
    progress.begin("Encoding baskets")
    ids, by = ([frame.get_column(name) for name in names] for names in (columns.basket, columns.by))
    return basket_keys(ids, by, frame.height, frame.get_column(columns.customer) if columns.customer else None, times)


def _only_other_column(table: Table, named: list[str]) -> str:
    others = [name for name in table.columns if name not in map(table.resolve, named)]
    if len(others) != 1:
        raise DataError(f"Name the column that holds the items with item=. The columns are {listed(others, 30)}.")
    return others[0]


def _from_long(table: Table, columns: Columns) -> Sharded:
    basket, item, quantity = columns.basket, columns.item, columns.quantity
    if not basket or item is None:
        raise DataError(
            f"Name the basket and item columns of {table.title}, which has {listed(table.columns, 30)}. If a row is "
            "a whole basket, pass layout='lines', 'lists' or 'onehot'."
        )
    if table.resolve(item) in map(table.resolve, basket):
        raise DataError(f"{item!r} cannot be both the basket and the item. Name two columns.")
    columns = replace(columns, quantity=quantity_column(table) if quantity == "auto" else quantity)
    names, passing = [*columns.named(), *as_names(columns.quantity)], [*basket, *as_names(columns.customer)]
    batches = Dataset(table, names, labels=[item, *columns.by], passing=passing)
    time, clock = columns.time, batches.date_spelling(columns.time) if columns.time else table.spelling

    def times_of(frame: pl.DataFrame) -> pl.Series | None:
        return to_datetimes(frame.get_column(time), clock).alias(time) if time else None

    if isinstance(batches.empty.get_column(item).dtype, pl.List | pl.Array):
        raise DataError(f"{item!r} holds lists of items. Pass layout='lists'.")
    if (frame := batches.frame) is None:
        return sharded(batches, columns, times_of)
    keys, items = run_both(
        lambda: _keys_of(frame, columns, times_of(frame)), lambda: encode_labels(frame.get_column(item))
    )
    quantities, amounts = (
        to_numbers(frame.get_column(name), table.spelling).to_numpy() if name else None
        for name in (columns.quantity, columns.amount)
    )
    return in_memory(long_lines(keys, items.codes, quantities, amounts, columns), items)


def _from_lists(lists: pl.Series, keys: Keys) -> Sharded:
    lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
    sizes = lists.list.len().fill_null(0).to_numpy()
    items = lists.filter(sizes > 0).explode()
    if nulls := items.null_count():
        keys.notes.append(f"{counted(nulls, 'null item')} left out.")
    labels = encode_labels(items)
    return in_memory(Lines(replace(keys, baskets=np.repeat(keys.baskets, sizes)), labels.codes), labels)


def _from_onehot(table: Table, columns: Columns) -> Sharded:
    if columns.item is not None:
        raise DataError("With layout='onehot' every column is an item, so leave item= out.")
    others = [name for name in table.columns if name not in map(table.resolve, columns.named())]
    names, indexes = [name for name in others if not is_unnamed(name)], list(filter(is_unnamed, others))
    if not names:
        raise DataError(f"There are no item columns in {table.title}. layout='onehot' takes a column an item.")
    frame = table.read([*columns.named(), *names])
    keys = _keys_of(frame, columns)
    rows = run_all(lambda name: np.flatnonzero(_is_present(frame.get_column(name))), names)
    if indexes:
        keys.notes.append(f"{listed(indexes)} is left out: it has no name, like a row index.")
    items = encode_labels(pl.Series("item", names))
    codes = np.repeat(items.codes, [len(each) for each in rows])
    return in_memory(Lines(replace(keys, baskets=keys.baskets[np.concatenate(rows)]), codes), items)


def _is_present(column: pl.Series) -> Flags:
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    labels = encode_labels(column, keep_case=True)
    truths: Sequence[bool | None] = truth_of(labels)
    if None in truths:
        raise DataError(
            f"{column.name!r} holds {labels.values[truths.index(None)]!r}, and layout='onehot' takes only 0/1, "
            f"true/false or yes/no. If it names the basket, pass basket={column.name!r}; if it counts items, "
            "compare it with zero first."
        )
    return np.array([*truths, False]).take(labels.codes)
