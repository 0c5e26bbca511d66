"""The four layouts, each brought to one form: a basket and an item for every line."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from liftkit.data.columns import is_unnamed
from liftkit.data.labels import Labels, combine_codes, encode_labels, is_text
from liftkit.data.lines import read_lines, split_lines
from liftkit.data.numbers import to_numbers
from liftkit.data.outcomes import truth_of
from liftkit.data.sources import Data, as_source, open_table
from liftkit.data.table import Table, name_key
from liftkit.errors import DataError, counted, listed
from liftkit.runtime import progress
from liftkit.runtime.arrays import Flags, Ints
from liftkit.runtime.threads import both, run_all

LAYOUTS = ("long", "lists", "lines", "onehot")

_QUANTITY_NAMES = ("quantity", "qty")


@dataclass(frozen=True)
class Lines:
    baskets: Ints  # -1 for a line that is left out
    basket_count: int
    items: Labels
    notes: list[str] = field(default_factory=list)


def read_layout(
    data: Data, basket: list[str], item: str | None, layout: str, quantity: str | None, separator: str | None
) -> Lines:
    if separator is not None and layout != "lines":
        raise DataError("separator= is for layout='lines'. A table's own separator is found without it.")
    if quantity not in ("auto", None) and layout != "long":
        raise DataError("quantity= is for layout='long', which has a row for each item bought.")
    if layout == "lines" and item is None and not basket and (source := as_source(data)):
        return _from_lists(split_lines(read_lines(source), separator), [])
    if layout in ("lists", "lines") and isinstance(data, list | tuple | pl.Series):
        data = {item or "item": data}
    table = open_table(data, [*basket, *([item] if item else [])])
    if layout == "long":
        return _from_long(table, basket, item, quantity)
    if layout == "onehot":
        return _from_onehot(table, basket, item)

    item = item or _only_other_column(table, basket)
    frame = table.read([*basket, item])
    column = frame.get_column(item)
    if layout == "lines" and is_text(column):
        column = split_lines(column.cast(pl.String), separator)
    elif layout == "lines" or not isinstance(column.dtype, pl.List | pl.Array):
        raise DataError(
            f"{item!r} holds {column.dtype}. layout='lists' takes a list column, and layout='lines' takes text "
            "such as 'milk,bread'."
        )
    return _from_lists(column, [frame.get_column(name) for name in basket])


def _only_other_column(table: Table, basket: list[str]) -> str:
    others = [name for name in table.columns if name not in map(table.resolve, basket)]
    if len(others) != 1:
        raise DataError(f"Name the column that holds the items with item=. The columns are {listed(others, 30)}.")
    return others[0]


def _basket_codes(ids: list[pl.Series], rows: int) -> tuple[Ints, int, list[str]]:
    """Each row's basket, or -1 where its id is null. Without ids, every row is a basket."""
    if not ids:
        return np.arange(rows, dtype=np.int32), rows, []
    # A basket's lines usually stand together, and then only the first of each run needs looking up.
    changes = [column.ne_missing(column.shift()) for column in ids]
    is_first = pl.select(pl.any_horizontal(changes)).to_series().scatter(0, True)
    firsts = is_first.arg_true().to_numpy()
    parts = [encode_labels(column.filter(is_first), is_id=True) for column in ids]
    codes, count = combine_codes(parts)
    has_null = np.any([part.codes < 0 for part in parts], axis=0)
    if has_null.any():
        kept, codes[~has_null] = np.unique(codes[~has_null], return_inverse=True)
        count, codes[has_null] = len(kept), -1
    run_lengths = np.diff(firsts, append=rows)
    unknown = int(run_lengths[codes < 0].sum())
    notes = (
        [f"{counted(unknown, 'row')} left out for a null in {listed(each.name for each in ids)}."] if unknown else []
    )
    return np.repeat(codes, run_lengths), count, notes


def _from_long(table: Table, basket: list[str], item: str | None, quantity: str | None) -> Lines:
    if not basket or item is None:
        raise DataError(
            f"Name the basket and item columns of {table.title}, which has {listed(table.columns, 30)}. If a row is "
            "a whole basket, pass layout='lines', 'lists' or 'onehot'."
        )
    if table.resolve(item) in map(table.resolve, basket):
        raise DataError(f"{item!r} cannot be both the basket and the item. Name two columns.")
    if quantity == "auto":
        named = [name for name in table.columns if name_key(name) in _QUANTITY_NAMES]
        if len(named) > 1:
            raise DataError(f"Either of {listed(named)} could be the quantity. Name one with quantity=.")
        quantity = named[0] if named else None
    frame = table.read([*basket, item, *([quantity] if quantity else [])])
    if isinstance(frame.get_column(item).dtype, pl.List | pl.Array):
        raise DataError(f"{item!r} holds lists of items. Pass layout='lists'.")

    progress.begin("Encoding baskets")
    coded, items = both(
        lambda: _basket_codes([frame.get_column(name) for name in basket], frame.height),
        lambda: encode_labels(frame.get_column(item)),
    )
    baskets, count, notes = coded
    if quantity:
        quantities = to_numbers(frame.get_column(quantity), table.spelling).to_numpy()
        if returns := np.count_nonzero(quantities <= 0):
            baskets[quantities <= 0] = -1
            notes.append(f"{counted(returns, 'line')} left out as returns: {quantity!r} is zero or less.")
        if blanks := np.count_nonzero(np.isnan(quantities)):
            notes.append(f"{counted(blanks, 'line')} with no {quantity!r} counted as bought.")
    if nameless := np.count_nonzero((items.codes < 0) & (baskets >= 0)):
        notes.append(f"{counted(nameless, 'line')} left out for a null in {item!r}.")
    return Lines(baskets, count, items, notes)


def _from_lists(lists: pl.Series, ids: list[pl.Series]) -> Lines:
    progress.begin("Encoding baskets")
    lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
    sizes = lists.list.len().fill_null(0).to_numpy()
    baskets, count, notes = _basket_codes(ids, len(lists))
    items = lists.filter(sizes > 0).explode()
    if nulls := items.null_count():
        notes.append(f"{counted(nulls, 'null item')} left out.")
    return Lines(np.repeat(baskets, sizes), count, encode_labels(items), notes)


def _from_onehot(table: Table, basket: list[str], item: str | None) -> Lines:
    if item is not None:
        raise DataError("With layout='onehot' every column is an item, so leave item= out.")
    ids = [table.resolve(name) for name in basket]
    indexes = [name for name in table.columns if is_unnamed(name) and name not in ids]
    names = [name for name in table.columns if name not in ids and name not in indexes]
    if not names:
        raise DataError(f"There are no item columns in {table.title}. layout='onehot' takes a column an item.")
    frame = table.read([*ids, *names])
    progress.begin("Encoding baskets")
    baskets, count, notes = _basket_codes([frame.get_column(name) for name in ids], frame.height)
    rows = run_all(lambda name: np.flatnonzero(_is_present(frame.get_column(name))), names)
    if indexes:
        notes.append(f"{listed(indexes)} is left out: it has no name, like a row index.")
    items = encode_labels(pl.Series("item", names))
    items = replace(items, codes=np.repeat(items.codes, [len(each) for each in rows]))
    return Lines(baskets[np.concatenate(rows)], count, items, notes)


def _is_present(column: pl.Series) -> Flags:
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    labels = encode_labels(column, is_id=True)
    truths: Sequence[bool | None] = truth_of(labels)
    if None in truths:
        raise DataError(
            f"{column.name!r} holds {labels.values[truths.index(None)]!r}, and layout='onehot' takes only 0/1, "
            f"true/false or yes/no. If it names the basket, pass basket={column.name!r}; if it counts items, "
            "compare it with zero first."
        )
    return np.array([*truths, False]).take(labels.codes)
