"""Money given back, taken off the purchases that it undoes."""

import numpy as np
import polars as pl

from liftkit.engine.arrays import Flags, Floats, Ints, ratio

NO_REFUNDS = pl.DataFrame(schema={"group": pl.Int64, "item": pl.Int64, "amount": pl.Float64})


def net_amounts(
    owners: Ints, groups: Ints, items: Ints, amounts: Floats, is_return: Flags
) -> tuple[Floats, pl.DataFrame]:
    """Each line's amount, less its share of what the same customer got back for that item.

    Also the refunds, by group and item, that found no such purchase. A line with a negative owner or item is none.
    """
    lines = np.flatnonzero(np.isin(owners, owners[is_return]) & (owners >= 0) & (items >= 0))
    cells = owners[lines].astype(np.int64) * (int(items.max()) + 1) + items[lines]
    _, firsts, cells = np.unique(cells, return_index=True, return_inverse=True)
    paid = np.bincount(cells, amounts[lines] * ~is_return[lines])
    refunded = np.bincount(cells, np.abs(amounts[lines]) * is_return[lines])
    matched = np.clip(paid, 0, refunded)
    net = amounts.copy()
    net[lines] *= 1 - np.nan_to_num(ratio(matched, paid)).take(cells)
    rest = {"group": groups[lines[firsts]], "item": items[lines[firsts]], "amount": refunded - matched}
    return net, totalled(pl.DataFrame(rest, NO_REFUNDS.schema).filter(pl.col("amount") > 0))


def totalled(refunds: pl.DataFrame) -> pl.DataFrame:
    return refunds.group_by("group", "item").sum()
