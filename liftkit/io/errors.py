"""Turning the errors of duckdb, polars, Spark and the system into liftkit's own.

Only this module may read the text of another library's error, and it does so only where there is no other sign. duckdb
raises one class, with no fields, for every fault in a CSV. polars passes on the errors of duckdb and the system as text
alone, and Spark does the same with an executor's error.
"""

import errno
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from liftkit.engine.spill import disk_full_error
from liftkit.errors import DataError, LiftkitError, LimitError
from liftkit.limits import MAX_LINE_BYTES
from liftkit.messages import Option

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError, zlib.error)


@contextmanager
def translate_read_errors(title: str) -> Iterator[None]:
    try:
        yield
    except LiftkitError:
        raise
    except BaseException as error:
        is_from_duckdb = type(error).__module__.lstrip("_").startswith("duckdb")  # duckdb may not be imported
        if isinstance(error, Exception) and re.search(r"(?i)query interrupted|interrupt error", str(error)):
            raise KeyboardInterrupt from None  # duckdb reports Ctrl-C as a plain RuntimeError
        if not (is_from_duckdb or isinstance(error, _FAILURES)):
            raise
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise disk_full_error(error.strerror) from error
        if full := re.search(r"No space left on device|File too large|Disk quota exceeded|max_temp_dir", str(error)):
            raise disk_full_error("it is full" if full[0] == "max_temp_dir" else full[0]) from error
        cause = str(error).split("\nPossible ")[0].split("\n\n")[0].strip().removeprefix("got external error: ")
        raise DataError(f"Could not read {title}: {' '.join(cause[:500].splitlines())}") from error


def forbidden_file(error: Exception) -> DataError:
    return DataError(
        f"This SQL sees only the tables that it is given. {str(error).partition(': ')[2].partition(' - ')[0]}. "
        "In a report, make that file a source, and query it in a section."
    )


def executors_lack_liftkit(error: Exception) -> bool:
    return "No module named 'liftkit'" in str(error)


def wrong_encoding(file: Path, encoding: str) -> DataError:
    advice = "Name its encoding, as in " + Option("encoding", "cp949", of="source")
    return DataError(f"{file} is not {encoding.upper()} text. ", advice, "; cp1252 and utf-16 are also common.")


def line_too_long(file: Path) -> LimitError:
    return LimitError(f"{file} has a line past the limit of {MAX_LINE_BYTES:,} bytes. Is it a text table?")


def may_be_line_ends(error: Exception) -> bool:
    """Whether mixed line ends, or a line of only spaces, could have caused this CSV error."""
    return bool(re.search(r"invalid state|Found: 1\b", str(error)))


def csv_error(error: Exception, file: Path) -> LiftkitError:
    message = str(error)
    line = re.search(r"CSV Error on Line: (\d+)", message)
    where = f"Line {int(line[1]):,} of {file}" if line else str(file)
    if "not utf-8 encoded" in message:
        return wrong_encoding(file, "utf-8")
    if "Maximum line size" in message:
        return line_too_long(file)
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return DataError(
            f"{where} has {'more' if int(widths[2]) > int(widths[1]) else 'fewer'} fields than the header's "
            f"{widths[1]}. Mend or remove that line; a value that holds the separator needs quotes. "
            "A file with one basket a line needs " + Option("layout", "lines") + "."
        )
    if "unterminated quote" in message:
        return DataError(f'{where} opens a quote that never closes. Inside quotes, write " as "".')
    if "invalid state" in message:
        return DataError(f"{where} has a stray quote. Save it again as CSV.")
    return DataError(f"Could not read {file}: {message.splitlines()[0].removeprefix('got external error: ')}")
