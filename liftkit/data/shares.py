"""A panel's `share_` columns, as a model reads them.

Which categories have a column depends on the log, so a model may ask a later panel for a share that it lacks. If that
category sold, its share is in the text column `other_shares`. If it is not there either, its share is zero.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftkit.columns.names import word_key
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import Scan, Table
from liftkit.messages import Count
from liftkit.notes import note, warn
from liftkit.phrases import listed

SHARE, OTHER_SHARES = "share_", "other_shares"

_ENTRY = r'"(?:[^"\\]|\\.)*":\s*[0-9.eE+-]+'
_DECIMALS = 12  # sums in another order differ in later digits, and would give other text


def share_columns(table: Table) -> list[str]:
    """The table's shares, if it is a panel. Its cut-off may have been dropped, or its recency, but not both."""
    is_panel = table.matches("cutoff") or table.matches("recency")
    return [name for name in table.columns if name.startswith(SHARE)] if is_panel else []


def pack_shares(entries: pl.DataFrame, height: int) -> pl.Series:
    """A JSON object for each of `height` rows, from a table of `row`, `category` (as text) and `share`."""
    key = pl.struct(k="category").struct.json_encode().str.strip_prefix('{"k":').str.strip_suffix("}")
    entry = pl.concat_str(key, pl.lit(":"), pl.col("share").round(_DECIMALS))
    in_order = entries.sort("row", "category").select("row", entry=entry)
    found = in_order.group_by("row").agg(pl.col("entry").str.join(","))
    texts = pl.repeat("", height, eager=True).scatter(found["row"], found["entry"])
    return ("{" + texts + "}").alias(OTHER_SHARES)


def _unpack_shares(texts: pl.Series) -> pl.DataFrame:
    """A table of `row`, `key` (a category in JSON's quotes) and `share`."""
    texts = texts.cast(pl.String).alias("entry")
    if broken := len(texts) - texts.str.contains(r"^\{.*\}$").sum():
        fault = f"{OTHER_SHARES!r} is blank or cut short in " + Count(int(broken))
        raise DataError(fault, ". Score the panel as it was made.", columns=[OTHER_SHARES])
    entries = texts.str.extract_all(_ENTRY).to_frame().with_row_index("row").explode("entry").drop_nulls()
    parts = entries.select("row", pl.col("entry").str.extract_groups(r'^(?<key>.*"):\s*(?<share>[^"]+)$'))
    return parts.unnest("entry").cast({"share": pl.Float64})


@dataclass(frozen=True)
class AbsentShares:
    """The shares that a model reads and a panel has no column for."""

    names: list[str]
    wanted: frozenset[str]  # all that the model reads
    stand_in: str  # the column to read in their place: `other_shares`, or any other to count the rows by

    @staticmethod
    def of(table: Table, wanted: Sequence[str]) -> "AbsentShares":
        shares, every = share_columns(table), frozenset(wanted)

        def is_absent(name: str) -> bool:
            """A column in another spelling will do, unless the model knows that spelling as another category."""
            return all(own != name and own in every for own in table.matches(name))

        names = [name for name in wanted if shares and name.startswith(SHARE) and is_absent(name)]
        return AbsentShares(names, every, OTHER_SHARES if OTHER_SHARES in table.columns or not shares else shares[0])

    def stored(self, names: Sequence[str]) -> list[str]:
        """The columns to read, so that `add_to` can give all of `names`."""
        return list(dict.fromkeys(self.stand_in if name in self.names else name for name in names))

    def add_to(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self.names or self.stand_in not in frame.columns:
            return frame
        shares = np.zeros((len(self.names), frame.height))
        if self.stand_in == OTHER_SHARES:
            entries = _unpack_shares(frame.get_column(OTHER_SHARES))
            found = entries.join(self._places(entries["key"].unique()), "key")
            np.add.at(shares, (found["place"].to_numpy(), found["row"].to_numpy()), found["share"].to_numpy())
        return frame.hstack([pl.Series(name, each) for name, each in zip(self.names, shares, strict=True)])

    def _places(self, keys: pl.Series) -> pl.DataFrame:
        """The place in `names` of each key that is one of them. Spellings match as the names of columns do."""
        exact = {name: place for place, name in enumerate(self.names)}
        loose = {word_key(name): place for name, place in exact.items()}
        names = (SHARE + json.loads(key) for key in keys)
        places = [exact.get(name) if name in self.wanted else loose.get(word_key(name)) for name in names]
        return pl.DataFrame({"key": keys, "place": pl.Series(places, dtype=pl.Int64)}).drop_nulls()

    def added_to(self, table: Table) -> Table:
        """The table with these columns too. It warns if they are zero only because nothing says otherwise."""
        if not self.names:
            return table
        if self.stand_in != OTHER_SHARES:
            text = f"The panel has no {listed(self.names)}: scored as zero, as for a category that sold nothing."
            warn([note("absent_shares", text, columns=self.names)])

        def complete(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
            frame = frame if set(names).isdisjoint(self.names) else self.add_to(frame)
            return pl.DataFrame({name: frame.get_column(name) for name in names})

        def fetch_parts(names: list[str]) -> Scan:
            scan = table.open(self.stored(names))
            return Scan(
                complete(scan.head, names),
                lambda some: scan.parts(self.stored(some)).map(
                    lambda batch: replace(batch, frame=complete(batch.frame, some))
                ),
            )

        return replace(
            table,
            columns=[*table.columns, *self.names],
            fetch=lambda names: complete(table.fetch(self.stored(names)), names),
            fetch_parts=None if table.fetch_parts is None else fetch_parts,
        )


def open_for_scoring(data: Data, columns: Sequence[str], others: Sequence[str] = ()) -> Table:
    """Open the rows that a model of these `columns` will score. `others` are further columns that the caller reads."""
    table = open_table(data, [*others, *columns])
    return AbsentShares.of(table, columns).added_to(table)
