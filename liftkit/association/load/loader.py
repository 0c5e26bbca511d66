"""`lk.baskets`, which loads a table of transactions and notes what it left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftkit.association.baskets import Baskets
from liftkit.association.item_codes import as_items
from liftkit.association.load.basket_keys import BasketColumns
from liftkit.association.load.layouts import read_layout
from liftkit.association.transactions import GroupedTransactions, Transactions
from liftkit.columns.labels import refuse_rounded_codes
from liftkit.columns.names import as_names
from liftkit.engine import progress
from liftkit.engine.spill import spill_scope
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.messages import Option
from liftkit.notes import collected_notes, note
from liftkit.phrases import counted, listed

_CATCH_ALL_SHARE, _CATCH_ALL_BASKETS = 0.2, 100  # a customer id with more baskets than both may stand for many people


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

    `layout` says what a row is: an item bought ("long"), a basket as a list ("lists"), a basket as a line of text that
    is split at `separator` ("lines"), or a basket with a true/false column for each item ("onehot"). `basket` may be
    several columns. An item counts once in a basket. Lines whose `quantity` is zero or less are returns and are left
    out; "auto" uses a column named quantity or qty, and None keeps every line. `amount` is each line's total, and
    results give it net of returns. With `by`, every query answers for each group on its own. `exclude` hides items,
    such as postage, but keeps their baskets.

    `customer` keeps one household's habit from passing for a rule: "auto" uses a column named like a customer's id,
    and None takes baskets as independent. The customer and `time` also tell apart orders that share a number.

        b = lk.baskets("order_lines.csv", "order_id", "product")
        b.rules(top=20, max_q=0.05, redundant=False)
    """
    columns = BasketColumns(as_names(basket), item, quantity, amount, as_names(by), customer, time)
    with collected_notes() as notes:  # notes from reading the file belong with the baskets' own notes
        loaded, customer = read_layout(data, columns, layout, separator)
    labels, groups, summary = (
        replace(loaded.labels, codes=loaded.labels.codes[:0].copy()),
        loaded.groups,
        loaded.summary,
    )
    refuse_rounded_codes(labels.values)
    notes += summary.notes + labels.notes
    hidden = np.zeros(len(labels.values), bool)
    if excluded := as_items(exclude):
        codes = labels.find(excluded)
        hidden[[code for code in codes if code is not None]] = True
        if absent := [name for name, code in zip(excluded, codes, strict=True) if code is None]:
            notes.append(
                note("unknown_items", Option("exclude", ...), f" names {listed(absent)}, which no basket holds.")
            )

    if not loaded.shards:
        reasons = (" " + each for each in notes)
        raise DataError("No basket has an item. Check the file and the columns named.", *reasons, code="no_baskets")
    if groups:
        is_filled = np.isin(np.arange(groups.keys.height), list(loaded.shards))
        if empty := [row[0] if len(row) == 1 else row for row in groups.keys.filter(~is_filled).rows()]:
            text = f"{counted(len(empty), 'group')} with no basket left out: {listed(empty)}."
            notes.append(note("empty_groups", text, columns=columns.by))
        groups = replace(groups, keys=groups.keys.filter(is_filled))
    progress.begin("Encoding baskets")
    refunds = summary.refunds.partition_by("group", as_dict=True)
    by_group = [Transactions(*shards, labels, hidden, refunds.get((group,))) for group, shards in loaded.shards.items()]
    if repeats := sum(each.repeats for each in by_group):
        notes.append(note("repeated_items", f"{counted(repeats, 'repeat')} of an item within a basket counted once."))
    if summary.empty_baskets:
        notes.append(
            note("empty_baskets", f"{counted(summary.empty_baskets, 'basket')} with no item left not counted.")
        )
    if sum(summary.lines.values()) == sum(each.n_baskets for each in by_group) > 1:
        advice = "Check " + Option("basket", ...) + " or " + Option("separator", ...) + "."
        notes.append(note("one_line_baskets", "Every basket has one line only, so nothing sells together. ", advice))
    notes += _customer_notes(customer, by_group) if customer else []
    return Baskets(GroupedTransactions(by_group, groups, customer is not None), notes)


def _customer_notes(name: str, by_group: list[Transactions]) -> list[str]:
    customers = sum(int(each.visits.sum()) for each in by_group)
    within = ", each counted within its groups" if len(by_group) > 1 else ""
    text = f"Intervals and q-values allow for repeats by {name!r}: {counted(customers, 'customer')}{within}."
    notes: list[str] = [note("repeat_customers", text, columns=[name])]
    busiest, baskets = sum(len(each.visits) - 1 for each in by_group), sum(each.n_baskets for each in by_group)
    if busiest > max(_CATCH_ALL_SHARE * baskets, _CATCH_ALL_BASKETS * len(by_group)):
        text = (
            f"One {name!r} has {busiest / baskets:.0%} of the baskets, which count as one customer's. If that id "
            "stands for unknown shoppers, blank it. If the column is no customer's id, pass "
        )
        notes.append(note("dominant_customer", text, Option("customer", None), ".", columns=[name]))
    return notes
