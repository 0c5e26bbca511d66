"""Loading a clean synthetic CSV."""

import tempfile
from pathlib import Path

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

import liftkit as lk
from benchmarks.timing import Contender, Workload
from liftkit.columns.dates import to_datetimes
from liftkit.columns.numbers import to_numbers
from liftkit.io.source import open_table


def csv():
    folder, lines = tempfile.TemporaryDirectory(), lk.synthetic_retailer(300_000, orders=2_200_000).order_lines
    lines.filter(pl.col("quantity") > 0).head(10_000_000).write_csv(Path(folder.name, "lines.csv"))
    readers = {"date": to_datetimes, "quantity": to_numbers, "unit_price": to_numbers}

    def ours():
        table = open_table(Path(folder.name, "lines.csv"))
        frame = table.read(table.columns)
        return frame.with_columns(read(frame[name], table.parsing).alias(name) for name, read in readers.items())

    def plain():
        return pl.DataFrame(duckdb.read_csv(str(Path(folder.name, "lines.csv"))))

    def check(ours, theirs):
        assert_frame_equal(theirs.cast(ours.schema), ours)

    title = "a CSV of 10M order lines to typed columns (at most 1.5 times the peer's time)"
    return Workload(title, 0.67, Contender(ours), {"duckdb read_csv": Contender(plain)}, check)
