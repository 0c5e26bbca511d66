"""What libraries and the system raise while reading, as liftkit's own errors."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from liftkit.engine.spill import disk_full_error
from liftkit.errors import DataError

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError, zlib.error)


@contextmanager
def translate_read_errors(title: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        is_from_duckdb = type(error).__module__.lstrip("_").startswith("duckdb")  # which may not be loaded
        if isinstance(error, Exception) and re.search(r"(?i)query interrupted|interrupt error", str(error)):
            raise KeyboardInterrupt from None  # how duckdb reports Ctrl-C
        if not (is_from_duckdb or isinstance(error, _FAILURES)):
            raise
        if full := re.search(r"No space left on device|File too large|Disk quota exceeded|max_temp_dir", str(error)):
            raise disk_full_error("it is full" if full[0] == "max_temp_dir" else full[0]) from error
        cause = str(error).split("\nPossible ")[0].split("\n\n")[0].strip().removeprefix("got external error: ")
        raise DataError(f"Could not read {title}: {' '.join(cause[:500].splitlines())}") from error
