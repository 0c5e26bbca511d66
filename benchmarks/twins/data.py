"""The branches of `Dataset` and the readers that exist only to be quicker in memory, beside the general path."""

import tempfile
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

from liftkit.columns.numbers import to_numbers
from liftkit.columns.outcomes import binary_outcome
from liftkit.data.dataset import Dataset
from liftkit.engine.partitions import Streamed
from liftkit.io.databases import query_table
from liftkit.io.multi_file import duplicate_rows
from liftkit.io.source import open_table, source
from liftkit.io.table import Batch, Scan, frame_table

ROWS = 2_000_000


def outcome(table):
    dataset = Dataset(table, ["bought"], labels=["bought"])
    counts = dataset.value_counts_of("bought")
    events = binary_outcome(counts).events
    return dataset.map(lambda frame: int(counts.per_row(frame, events).sum())).reduce(int)


def category(table):
    dataset = Dataset(table, ["region"])
    _, read = dataset.infer_column("region", categorical=False, optional=True)
    return dataset.map(lambda frame: int(read(frame).labels.codes.sum())).reduce(int)


def groups(table):
    dataset = Dataset(table, ["region"], labels=["region"])
    _, codes_of = dataset.groups(["region"])
    return dataset.map(lambda frame: int(codes_of(frame).sum())).reduce(int)


def text_numbers(table):
    dataset = Dataset(table, ["visits"])
    parsing = dataset.number_options("visits")
    return dataset.map(lambda frame: int(to_numbers(frame["visits"], parsing).sum())).reduce(int)


def text_weights(table):
    dataset = Dataset(table, ["visits"])
    return dataset.map(dataset.weights("visits")).reduce(lambda weights: int(weights.sum()))


def query(table):
    rows = query_table(table, source("rows", sql="SELECT region FROM data WHERE bought = 1"))
    return rows.read(["region"]).height


def overlap(folder, *, is_held):
    """Two files of interleaved orders, whose stamps must be compared."""
    with patch.object(duplicate_rows, "is_held_whole", lambda _: is_held):
        return open_table(f"{folder.name}/*.parquet").read(["order_id"]).height


def cases():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "bought": random.integers(0, 2, ROWS),
            "region": pl.Series([f"region {letter}" for letter in "abcdefgh"])[random.integers(0, 8, ROWS)],
            "visits": pl.Series(random.integers(0, 5000, ROWS)).cast(pl.String),
        }
    )
    frames = list(frame.iter_slices(ROWS // 4))
    loaders = [(key, partial(Batch, each)) for key, each in enumerate(frames)]
    in_memory = frame_table(frame)
    general = replace(in_memory, fetch_parts=lambda _: Scan(frame.head(), lambda _: Streamed(lambda: loaders)))
    for work in (outcome, category, groups, text_numbers, text_weights, query):
        yield f"data: {work.__name__}", partial(work, in_memory), partial(work, general)
    folder = tempfile.TemporaryDirectory()
    for first in range(2):
        pl.DataFrame({"order_id": np.arange(first, ROWS, 2)}).write_parquet(f"{folder.name}/{first}.parquet")
    yield "data: overlap", partial(overlap, folder, is_held=True), partial(overlap, folder, is_held=False)
