"""`Baskets.roll_up`, which replaces each item by its parent in a product hierarchy."""

from dataclasses import replace

import numpy as np

from liftkit.association.incidence import Incidence
from liftkit.association.transactions import Transactions
from liftkit.columns.labels import Labels, encode_labels
from liftkit.engine.arrays import Ints
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.messages import Option
from liftkit.phrases import counted, listed


def read_parents(hierarchy: Data, item: str, to: str, items: Labels, sold: Ints) -> Labels:
    """Read the parents, with a code for each of `items`. Each item that was `sold` needs exactly one parent."""
    frame = open_table(hierarchy, [item, to]).read([item, to])
    children, parents = encode_labels(frame.get_column(item), keep_case=True), encode_labels(frame.get_column(to))
    known = np.array([-1 if code is None else code for code in items.find(children.values.to_list())] + [-1])
    links = np.unique(np.column_stack([known[children.codes], parents.codes]), axis=0)
    links = links[np.isin(links[:, 0], sold) & (links[:, 1] >= 0)]
    parent_counts = np.bincount(links[:, 0], minlength=len(items.values))
    if len(ambiguous := np.flatnonzero(parent_counts > 1)):
        theirs = parents.values.gather(links[links[:, 0] == ambiguous[0], 1])
        raise DataError(
            f"The hierarchy gives {counted(len(ambiguous), 'item')} more than one {to!r}: "
            f"{items.values[int(ambiguous[0])]!r} is under {listed(theirs)}. Keep one row for each.",
            columns=[item, to],
        )
    if len(orphans := sold[parent_counts[sold] == 0]):
        raise DataError(
            f"The hierarchy gives {counted(len(orphans), 'item')} no {to!r}: {listed(items.values.gather(orphans))}. "
            "Add them to it, or hide them with " + Option("exclude", ...) + ".",
            columns=[item, to],
        )
    codes = np.zeros(len(items.values), np.uint32)
    codes[links[:, 0]] = links[:, 1]
    return replace(parents, codes=codes)


def roll_up(transactions: Transactions, parents: Labels) -> Transactions:
    codes = parents.codes.astype(np.uint32)
    raw = transactions.shards.map(Incidence.to_raw).map(lambda each: replace(each, codes=codes[each.codes]))
    return Transactions(raw, transactions.shard_count, parents)
