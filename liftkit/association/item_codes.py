"""Looks up the items that a user names, singly or in lists, and reports the unknown ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftkit.association.transactions import GroupedTransactions
from liftkit.columns.labels import Labels, as_text, encode_labels
from liftkit.engine.arrays import Ints, offsets_of
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.notes import note, warn
from liftkit.phrases import counted, did_you_mean, listed


def as_items(items: object) -> list[object]:
    """One item, several or none, as a list."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def side_codes(loaded: GroupedTransactions, antecedent: object, consequent: object) -> tuple[Ints, Ints]:
    left, right = _sold_codes(loaded, antecedent), _sold_codes(loaded, consequent)
    if shared := loaded.labels.values.gather(np.intersect1d(left, right)).to_list():
        raise DataError(f"{listed(shared)} is on both sides. A rule's sides share no item.")
    return left, right


def item_code(loaded: GroupedTransactions, item: object) -> int:
    if len(codes := _sold_codes(loaded, item)) != 1:
        raise DataError(
            "Name one item. For what goes with several, pass them to rules as ", Option("antecedent", ...), "."
        )
    return int(codes[0])


def _sold_codes(loaded: GroupedTransactions, items: object) -> Ints:
    wanted = as_items(items)
    codes = loaded.labels.find(wanted) if wanted else []
    for name, code in zip(wanted, codes, strict=True):
        if code is None:
            hint = did_you_mean(str(name), as_text(loaded.labels.values.gather(loaded.sold)))
            hint = hint or " Check it against the table of items."
            raise DataError(f"No basket holds the item {name!r}.{hint}", code="unknown_items")
        if code not in loaded.sold:
            reason = "it is hidden by " + Option("exclude", ...) + ", or was only returned."
            raise DataError(f"No basket holds the item {name!r}: ", reason, code="unknown_items")
    return np.unique(np.array(codes, np.uint32))


@dataclass(frozen=True)
class ItemLists:
    """Lists of items, as codes. An unknown item has the code after the last."""

    starts: Ints
    codes: Ints
    unknown: list[object]


def encode_item_lists(lists: pl.Series, labels: Labels) -> ItemLists:
    """Encode a column of lists, or of single items. Nulls and blanks are left out."""
    if isinstance(lists.dtype, pl.List):
        sizes = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        given = encode_labels(lists.filter(sizes > 0).explode(), keep_case=True)
    else:
        sizes, given = np.ones(len(lists), np.int64), encode_labels(lists, keep_case=True)
    names = given.values.to_list()
    found = labels.find(names)
    codes = np.array([len(labels.values) if code is None else code for code in found], np.uint32)
    starts = offsets_of(given.codes >= 0)[offsets_of(sizes)]
    unknown = [name for name, code in zip(names, found, strict=True) if code is None]
    return ItemLists(starts, codes[given.codes[given.codes >= 0]], unknown)


def warn_of_unknown_items(unknown: list[object], effect: str) -> None:
    if names := list(dict.fromkeys(unknown)):
        warn(
            [note("unknown_items", f"No basket holds {counted(len(names), 'item')} named ({listed(names)}); {effect}.")]
        )
