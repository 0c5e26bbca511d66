"""Reading Parquet files. polars reads the common types in half of duckdb's time, and duckdb reads the rest."""

import base64
import re
from pathlib import Path

import polars as pl

from liftkit.engine.config import is_default
from liftkit.io.dataframes import lazy_table
from liftkit.io.duckdb import Database, exact_path, relation_table
from liftkit.io.errors import translate_read_errors
from liftkit.io.table import Table

_SAMPLE_ROWS = 1000
_COMMON = re.compile(
    r"(U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|VARCHAR|DATE|TIMESTAMP[ \w]*|DECIMAL\(.*\))(\[\])?"
)
_UNCOMMON_IN_ARROW = re.compile(rb"ARROW:extension|[+-]\d\d:\d\d")  # an extension type, or an offset as a time zone


def parquet_table(file: Path, *_: object) -> Table:
    database, path = Database(spills=False), exact_path(file)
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
    """Sample the mean bytes of each text column. The file's own sizes are too small if it uses a dictionary."""
    first = scan.select(pl.selectors.string()).head(_SAMPLE_ROWS).collect()
    return {each.name: each.estimated_size() / max(len(each), 1) for each in first}
