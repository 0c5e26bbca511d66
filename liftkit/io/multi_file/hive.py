"""Hive partitions: folders such as `store=1/`, which give a column's value for all the files inside them."""

import glob
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

_FOLDER = re.compile(r"([^=]+)=(.*)")
_NULLS = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")  # how Hive, Spark, polars and duckdb write a null


def partitioned_files(folder: Path) -> list[Path]:
    """Return the data files of a partitioned folder. Any other folder gives none."""
    files = []
    for inner in sorted(folder.iterdir()):
        if inner.is_dir() and _FOLDER.fullmatch(inner.name) and not inner.name.startswith("."):
            own = (file for file in inner.iterdir() if file.is_file() and not file.name.startswith(("_", ".")))
            files += [*sorted(own), *partitioned_files(inner)]
    return files


def partition_columns(pattern: str, files: list[Path], *, as_text: bool) -> dict[str, pl.Series]:
    """Return a column for each key, with one value for each file. A path that names one file gives no columns."""
    path = Path(pattern).expanduser()
    if path.is_file():
        return {}
    fixed = path.parts if path.is_dir() else list(takewhile(lambda part: not glob.has_magic(part), path.parts))
    # A folder far above the data, such as /jobs/run=3/exports, says nothing about its rows.
    first = len(fixed) - len(list(takewhile(_FOLDER.fullmatch, reversed(fixed))))
    folders = (filter(None, map(_FOLDER.fullmatch, file.parts[first:-1])) for file in files)
    found = [{unquote(each[1]): unquote(each[2]) for each in own} for own in folders]
    columns = {}
    for key in dict.fromkeys(key for own in found for key in own):
        values = pl.Series([None if own.get(key, "") in _NULLS else own[key] for own in found], dtype=pl.String)
        columns[key] = values if as_text else _infer_type(values)
    return columns


def _infer_type(values: pl.Series) -> pl.Series:
    """Convert to whole numbers or dates if that loses nothing, so 007 stays text."""
    for typed in (values.cast(pl.Int64, strict=False), values.str.to_date("%Y-%m-%d", strict=False)):
        if typed.cast(pl.String).equals(values):
            return typed
    return values
