"""Which categories get a `share_` column, and each customer's shares at one cut-off."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from liftkit.campaign.panel.order_log import LogPartition, OrderLog
from liftkit.campaign.panel.windows import Window
from liftkit.columns.durations import microseconds
from liftkit.columns.labels import as_text
from liftkit.data.shares import OTHER_SHARES, SHARE, pack_shares
from liftkit.engine.arrays import Floats, Ints
from liftkit.io.duckdb import Database
from liftkit.limits import MAX_SHARES
from liftkit.notes import note


@dataclass(frozen=True)
class Categories:
    names: pl.Series  # by code, as text
    kept: Ints  # the codes that have a column, in order
    has_others: bool  # whether a category with no column sold in a lookback

    @property
    def notes(self) -> list[str]:
        text = (
            f"{self.names.name!r} has more than {MAX_SHARES:,} categories, so only the {MAX_SHARES:,} largest have a "
            f"{SHARE} column. The rest are in {OTHER_SHARES!r}, which is for scoring and is no feature."
        )
        return [note("largest_categories", text, columns=[self.names.name])] if self.has_others else []

    def shares_at(self, database: Database, window: Window, customers: Ints, *, has_amount: bool) -> list[pl.Series]:
        """The columns for these `customers`, who are in order, from the database's table `lines`."""
        totals = database.connection.sql(
            f"SELECT customer, category, CAST(sum({'amount' if has_amount else 1}) AS DOUBLE) AS size FROM lines "
            f"WHERE customer >= 0 AND bought AND time >= {microseconds(window.start)} "
            f"AND time < {microseconds(window.cutoff)} GROUP BY ALL"
        ).fetchnumpy()
        codes, rows = totals["category"], (np.cumsum(np.bincount(customers)) - 1).take(totals["customer"])
        shares = totals["size"] / np.maximum(np.bincount(rows, totals["size"]), 1e-300).take(rows)
        # The table's last row takes the categories with no column, and the lines with no category, whose code is -1.
        places = np.full(len(self.names) + 1, len(self.kept))
        places[self.kept] = np.arange(len(self.kept))
        places, table = places.take(codes), np.zeros((len(self.kept) + 1, len(customers)))
        table[places, rows] = shares
        columns = [pl.Series(SHARE + name, each) for name, each in zip(self.names[self.kept], table[:-1], strict=True)]
        if self.has_others:
            other = (places == len(self.kept)) & (codes >= 0) & (shares > 0)
            entries = {"row": rows[other], "category": self.names[codes[other]], "share": shares[other]}
            columns.append(pack_shares(pl.DataFrame(entries), len(customers)))
        return columns


def choose_categories(log: OrderLog, windows: list[Window]) -> Categories | None:
    """Every category that sold before the last cut-off gets a column or, if they are too many, the largest do.

    The cut-offs take the free columns in turn, each by the sales in its own lookback. So no line at or after a cut-off
    decides which shares that cut-off's rows show: a column that is taken later is zero in them.
    """
    if log.categories is None:
        return None
    names, sold = as_text(log.categories.values), np.flatnonzero(log.first_sales < microseconds(windows[-1].cutoff))
    if len(sold) <= MAX_SHARES:
        return Categories(names, sold, False)
    kept: Ints = np.empty(0, np.intp)
    for window in windows:
        # Rounded, so that the order of the lines cannot break a tie.
        sizes = log.partitions.reduce(partial(_sales, window, len(names))).astype(np.float32)
        sizes[kept] = 0
        kept = np.append(kept, np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)])
        if len(kept) > MAX_SHARES:
            break
    return Categories(names, np.sort(kept[:MAX_SHARES]), len(kept) > MAX_SHARES)


def _sales(window: Window, count: int, part: LogPartition) -> Floats:
    """Each category's amount in the lookback or, with no amounts, its number of lines."""
    is_recent = pl.col("time").is_between(microseconds(window.start), microseconds(window.cutoff), "left")
    lines = part[0].drop("id").filter(is_recent, "bought", pl.col("category") >= 0)
    amounts = lines["amount"].to_numpy() if "amount" in lines.columns else None
    return np.bincount(lines["category"].to_numpy(), amounts, count).astype(np.float64)
