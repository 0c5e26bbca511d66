"""Parquet files. duckdb knows every type in them; polars reads the common ones in half the time."""

import base64
import glob
import re
from pathlib import Path

import polars as pl

from liftkit.engine.config import is_default
from liftkit.io.dataframes import lazy_table
from liftkit.io.duckdb import Database, relation_table
from liftkit.io.errors import translate_read_errors
from liftkit.io.table import Table

_GLANCE = 1000
_COMMON = re.compile(
    r"(U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|VARCHAR|DATE|TIMESTAMP[ \w]*|DECIMAL\(.*\))(\[\])?"
)
_UNCOMMON_IN_ARROW = re.compile(rb"ARROW:extension|[+-]\d\d:\d\d")  # the second is a fixed offset in place of a zone


def parquet_table(file: Path) -> Table:
    database, path = Database(spills=False), glob.escape(str(file.absolute()))
    sql = database.connection.sql
    with translate_read_errors(str(file)):
        relation = sql("FROM read_parquet(?, hive_partitioning = false)", params=[path])
        arrow = sql("SELECT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'", params=[path]).fetchall()
        is_common = all(_COMMON.fullmatch(str(kind)) for kind in relation.types)
        if is_common and not any(_UNCOMMON_IN_ARROW.search(base64.b64decode(schema)) for (schema,) in arrow):
            scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
            rows = scan.select(pl.len()).collect().item()
            return lazy_table(scan, str(file), rows, {} if is_default("memory_limit") else _text_widths(scan))
    return relation_table(relation, str(file), database=database)


def _text_widths(scan: pl.LazyFrame) -> dict[str, float]:
    """The mean bytes of each text column, in the first rows. The file's own sizes leave out what a dictionary saves."""
    first = scan.select(pl.selectors.string()).head(_GLANCE).collect()
    return {each.name: each.estimated_size() / max(len(each), 1) for each in first}
