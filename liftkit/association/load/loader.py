"""`baskets`: from a table to encoded baskets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftkit.association.arguments import as_items
from liftkit.association.baskets import Baskets
from liftkit.association.grouped_transactions import GroupedTransactions
from liftkit.association.load.layouts import LAYOUTS, read_layout
from liftkit.association.load.lines import Columns
from liftkit.association.transactions import Transactions
from liftkit.columns.labels import refuse_rounded_codes
from liftkit.columns.names import as_names
from liftkit.engine import progress
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.phrases import counted, listed
from liftkit.validation import check_choice

_CATCH_ALL, _FEW_BASKETS = 0.2, 100


@spill_scope(on_success=False)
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
    customer: str | None = "auto",
    time: str | None = None,
) -> Baskets:
    """Load transactions, to ask what sells together.

    `layout` is "long" (a row an item bought), "lists" (a list column), "lines" (a basket a line, split at
    `separator`) or "onehot" (a true/false column an item). `basket` may be several columns. An item counts once a
    basket. Lines whose `quantity` is zero or less are returns and are left out; "auto" uses a column named quantity
    or qty, and None keeps every line. `amount` is each line's total; results give it net of returns. With `by`,
    every query answers for each group on its own. `exclude` hides items, such as postage, but not their baskets.

    `customer` keeps one household's habit from passing for a rule: "auto" uses a column named like a customer's id,
    and None takes baskets as independent. The customer and `time` also tell apart orders that share a number.

        b = lk.baskets("order_lines.csv", "order_id", "product")
        b.rules(top=20, max_q=0.05, redundant=False)
    """
    check_choice("layout", layout, LAYOUTS)
    columns = Columns(as_names(basket), item, quantity, amount, as_names(by), customer, time)
    found = read_layout(data, columns, layout, separator)
    labels = replace(found.labels, codes=found.labels.codes[:0].copy())
    refuse_rounded_codes(labels.values)
    notes = found.notes + labels.notes
    hidden = np.zeros(len(labels.values), bool)
    if excluded := as_items(exclude):
        codes = labels.find(excluded)
        hidden[[code for code in codes if code is not None]] = True
        if absent := [name for name, code in zip(excluded, codes, strict=True) if code is None]:
            notes.append(f"exclude= names {listed(absent)}, which no basket holds.")

    if not found.rows:
        raise DataError(" ".join(["No basket has an item. Check the file and the columns named.", *notes]))
    groups = found.groups
    if groups:
        is_filled = np.isin(np.arange(groups.keys.height), list(found.rows))
        if not is_filled.all():
            empty = [row[0] if len(row) == 1 else row for row in groups.keys.filter(~is_filled).rows()]
            notes.append(f"{counted(len(empty), 'group')} with no basket left out: {listed(empty)}.")
        groups = replace(groups, keys=groups.keys.filter(is_filled))
    progress.begin("Encoding baskets")
    refunds = found.refunds.partition_by("group", as_dict=True)
    populations = [Transactions(*shards, labels, hidden, refunds.get((group,))) for group, shards in found.rows.items()]
    if repeats := sum(each.repeats for each in populations):
        notes.append(f"{counted(repeats, 'repeat')} of an item within a basket counted once.")
    if found.unfilled:
        notes.append(f"{counted(found.unfilled, 'basket')} with no item left not counted.")
    if found.lines == sum(each.n_baskets for each in populations) > 1:
        notes.append("Every basket has one line only, so nothing sells together. Check basket= or separator=.")
    notes += _customer_notes(found.customer, populations) if found.customer else []
    return Baskets(GroupedTransactions(populations, groups, found.customer is not None), list(map(str, notes)))


def _customer_notes(name: str, populations: list[Transactions]) -> list[str]:
    customers = sum(int(each.visits.sum()) for each in populations)
    within = ", each counted within its groups" if len(populations) > 1 else ""
    notes = [f"Intervals and q-values allow for repeats by {name!r}: {counted(customers, 'customer')}{within}."]
    busiest, baskets = sum(len(each.visits) - 1 for each in populations), sum(each.n_baskets for each in populations)
    if busiest > max(_CATCH_ALL * baskets, _FEW_BASKETS * len(populations)):
        notes.append(
            f"One {name!r} has {busiest / baskets:.0%} of the baskets, which count as one customer's. If that id "
            "stands for unknown shoppers, blank it. If the column is no customer's id, pass customer=None."
        )
    return notes
