"""Choosing types for a text file's columns when they are copied into a typed format, such as Parquet."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl

from liftkit.columns.names import named_like_id
from liftkit.columns.numbers import to_numbers
from liftkit.data.dataset import Dataset, Reader, hash_partition
from liftkit.engine.arrays import Ints
from liftkit.engine.parallel import run_all

_WHOLE = r"-?(?:0|[1-9]\d{0,14})"
_PLAIN = rf"^{_WHOLE}(?:\.\d+)?(?:e-\d+)?$"


def with_numbers(dataset: Dataset, is_number: dict[str, bool]) -> Reader[pl.DataFrame]:
    """Cast the numeric columns. One that `is_number` does not list stays text if it could be an id or a code."""
    names = dataset.empty.columns
    found = dataset.for_columns(lambda name: _number_type(dataset, name, is_number.get(name)), names)
    unsure = {name: dtype for name, dtype in zip(names, found, strict=True) if dtype and not is_number.get(name)}
    codes = _unfit_for_numbers(dataset, unsure) if unsure else set()
    types = [None if name in codes else dtype for name, dtype in zip(names, found, strict=True)]
    spellings = {name: dataset.number_options(name) for name in names if is_number.get(name)}

    def retype(column: pl.Series, dtype: type[pl.DataType] | None) -> pl.Series:
        if dtype == pl.Float64 and column.name in spellings:
            return to_numbers(column, spellings[column.name]).alias(column.name)
        return column.cast(dtype) if dtype else column

    return lambda frame: pl.DataFrame(run_all(lambda pair: retype(*pair), list(zip(frame, types, strict=True))))


def _number_type(dataset: Dataset, name: str, known: bool | None) -> type[pl.DataType] | None:
    if dataset.empty.get_column(name).dtype != pl.String or known is False or (named_like_id(name) and not known):
        return None
    if not dataset.first_texts(name).str.contains(f"^{_WHOLE}$" if known else _PLAIN).all():
        return pl.Float64 if known else None
    counts, parsing = dataset.profile(name), dataset.table.parsing
    column = counts.values.alias("text")
    if not counts.present:
        return None
    is_whole = column.str.contains(f"^{_WHOLE}$").all()
    if known:
        return pl.Int64 if is_whole else pl.Float64
    if is_whole:
        return pl.Int64
    may_group = parsing.decimal == "," or (parsing.points_may_group and column.str.contains(r"\.\d{3}$").any())
    return None if may_group or not column.str.contains(_PLAIN).all() else pl.Float64


def _unfit_for_numbers(dataset: Dataset, types: dict[str, type[pl.DataType]]) -> set[str]:
    """Find columns of whole numbers that differ in every row, or of decimals that casting would merge."""
    names, size = list(types), dataset.size_of(types)
    keys = dataset.partitions_for(size)

    def spellings(frame: pl.DataFrame) -> pl.DataFrame:
        def of(place: int) -> pl.DataFrame:
            text, rows = frame.get_column(names[place]).alias("text").drop_nulls().value_counts()
            columns = {"text": text.hash(), "number": text.cast(pl.Float64), "odd": ~text.str.contains(_PLAIN)}
            return pl.DataFrame(columns).with_columns(rows=rows.cast(pl.Int64), place=place)

        return pl.concat(run_all(of, range(len(names))))

    def add_up(_: int, pieces: Iterator[pl.DataFrame]) -> Ints:
        totals = pl.concat(pieces).group_by("place").agg(pl.n_unique("text", "number"), pl.sum("odd", "rows"))
        counts = np.zeros((len(names), 4), np.int64)
        counts[totals["place"]] = totals.drop("place").to_numpy()
        return counts

    parts = dataset.map(spellings, names).shuffle(
        lambda frame: hash_partition(frame, ["number"], keys), add_up, keys, size
    )
    texts, numbers, odd, rows = parts.reduce(lambda counts: counts).T
    is_whole = [types[name] == pl.Int64 for name in names]
    return set(compress(names, np.where(is_whole, texts == rows, (numbers < texts) | (odd > 0))))
