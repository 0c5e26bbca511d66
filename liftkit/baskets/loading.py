"""`baskets`: from a table to encoded baskets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from liftkit.baskets.arguments import as_items
from liftkit.baskets.encoding import encode, group_lines
from liftkit.baskets.layouts import LAYOUTS, Columns, read_layout
from liftkit.baskets.queries import Baskets
from liftkit.data.labels import refuse_rounded_codes
from liftkit.data.sources import Data
from liftkit.data.table import as_names
from liftkit.errors import DataError, counted, listed
from liftkit.runtime.arrays import offsets_of
from liftkit.stats.checks import check_choice


def baskets(
    data: Data,
    basket: str | Sequence[str] | None = None,
    item: str | None = None,
    *,
    layout: str = "long",
    quantity: str | None = "auto",
    amount: str | None = None,
    by: str | Sequence[str] | None = None,
    exclude: object = (),
    separator: str | None = None,
) -> Baskets:
    """Load transactions, to ask what sells together.

    `layout` is "long" (a row an item bought), "lists" (a list column), "lines" (a basket a line, split at
    `separator`) or "onehot" (a true/false column an item). `basket` may be several columns. An item counts once a
    basket. Lines whose `quantity` is zero or less are returns and are left out; "auto" uses a column named quantity
    or qty, and None keeps every line. `amount` is each line's total. With `by`, every query answers for each group
    on its own. `exclude` hides items, such as postage, without removing their baskets.

        b = lk.baskets("order_lines.csv", "order_id", "product")
        b.rules(top=20, max_q=0.05, redundant=False)
    """
    check_choice("layout", layout, LAYOUTS)
    lines = read_layout(data, Columns(as_names(basket), item, quantity, amount, as_names(by)), layout, separator)
    keys, labels = lines.keys, replace(lines.items, codes=lines.items.codes[:0].copy())
    refuse_rounded_codes(labels.values)
    notes = keys.notes + labels.notes
    hidden = np.zeros(len(labels.values), bool)
    if excluded := as_items(exclude):
        codes = labels.find(excluded)
        hidden[[code for code in codes if code is not None]] = True
        if absent := [name for name, code in zip(excluded, codes, strict=True) if code is None]:
            notes.append(f"exclude= names {listed(absent)}, which no basket holds.")

    rows, kept = group_lines(keys.baskets, keys.count, lines.items.codes, lines.amounts)
    if not len(kept):
        raise DataError(" ".join(["No basket has an item. Check the file and the columns named.", *notes]))
    groups, parts = keys.groups, [rows]
    if groups:
        sizes = np.bincount(groups.codes[kept], minlength=groups.keys.height)
        parts = [rows.part(first, last) for first, last in pairwise(offsets_of(sizes[sizes > 0]))]
        if not sizes.all():
            empty = (row[0] if len(row) == 1 else row for row in groups.keys.filter(sizes == 0).rows())
            notes.append(f"{counted(np.count_nonzero(sizes == 0), 'group')} with no basket left out: {listed(empty)}.")
        groups = replace(groups, keys=groups.keys.filter(sizes > 0))

    encodings, repeats = zip(*(encode(part, labels, hidden) for part in parts), strict=True)
    if sum(repeats):
        notes.append(f"{counted(sum(repeats), 'repeat')} of an item within a basket counted once.")
    if keys.count > len(kept):
        notes.append(f"{counted(keys.count - len(kept), 'basket')} with no item left not counted.")
    if len(rows.codes) == len(kept) > 1:
        notes.append("Every basket has one line only, so nothing sells together. Check basket= or separator=.")
    return Baskets(encodings, groups, notes)
