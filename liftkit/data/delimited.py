"""CSV and its kin, read as text. Only the separator and the header's place are worked out."""

import csv
import glob
import re
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb
import polars as pl

from liftkit.data.duck import Database, reading
from liftkit.data.header import ROWS_SEARCHED, column_names, filled, find_header, names_held
from liftkit.data.table import Spelling, Table
from liftkit.data.text import SEPARATORS, open_text, wrong_encoding
from liftkit.errors import DataError, LimitError
from liftkit.runtime.limits import MAX_LINE_BYTES

_READ = """
    SELECT {columns} FROM read_csv(
        $path, auto_detect = false, header = true, skip = $skip, delim = $separator, columns = $types,
        quote = '"', escape = '"', hive_partitioning = false, max_line_size = $longest)
"""


@dataclass(frozen=True)
class _Layout:
    separator: str
    skip: int
    header: list[str]
    fit: tuple[int, bool, float, int]


def delimited_table(file: Path, encoding: str, wanted: list[str], database: Database) -> Table:
    with open_text(file, encoding) as stream:
        lines = list(islice(iter(lambda: stream.readline(MAX_LINE_BYTES), ""), ROWS_SEARCHED))
        if any(len(line) == MAX_LINE_BYTES for line in lines):
            raise _line_too_long(file)
        if lines and "\0" in lines[0]:
            raise wrong_encoding(file, encoding)
        readable = file
        if encoding != "utf-8":
            readable = database.scratch.path / f"{len(list(database.scratch.path.iterdir()))}.csv"
            with readable.open("w", encoding="utf-8") as copy:
                copy.writelines(lines)
                shutil.copyfileobj(stream, copy)
    layout = _find_layout(file, lines, wanted)
    columns = column_names(layout.header)
    every_place = [f"c{place}" for place in range(len(columns))]
    parameters = {
        "path": glob.escape(str(readable.absolute())),
        "skip": layout.skip,
        "separator": layout.separator,
        "types": dict.fromkeys(every_place, "VARCHAR"),
        "longest": MAX_LINE_BYTES,
    }

    def query(sql: str) -> pl.DataFrame:
        with reading(str(file)):
            try:
                return pl.DataFrame(database.connection.sql(sql, params=parameters))
            except (duckdb.Error, pl.exceptions.ComputeError) as error:
                raise _explained(error, file) from error

    def fetch(names: list[str]) -> pl.DataFrame:
        places = [every_place[columns.index(name)] for name in names]
        sql = _READ.format(columns=", ".join(places))
        frame = query(sql)
        # Telling a row of separators only from one that is empty just here takes the other columns too.
        if all(frame.null_count().row(0)) and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            frame = query(f"{sql} WHERE coalesce({', '.join(every_place)}) IS NOT NULL")
        return frame.rename(dict(zip(places, names, strict=True)))

    return Table(str(file), columns, fetch, Spelling(untyped=True, points_may_group=layout.separator == ";"))


def _find_layout(file: Path, lines: list[str], wanted: list[str]) -> _Layout:
    declared = re.fullmatch(r'"?sep=(.)"?\n', lines[0], re.IGNORECASE) if lines else None
    if declared:
        lines = ["\n", *lines[1:]]
    separators = declared.groups() if declared else SEPARATORS
    layouts = [layout for separator in separators if (layout := _layout_with(separator, lines, wanted))]
    if not layouts:
        raise DataError(f"{file} is empty. It needs a header and at least one row.")
    return max(layouts, key=lambda layout: layout.fit)


def _layout_with(separator: str, lines: list[str], wanted: list[str]) -> _Layout | None:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the csv module stops at a very long field; the rows before it will do
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row)
    skip = find_header(rows, wanted)
    if skip is None:
        return None
    header = rows[skip]
    widths = Counter(len(row) for row in rows[skip:] if filled(row))
    agreement = widths[len(header)] / widths.total()
    return _Layout(separator, skip, header, (names_held(header, wanted), len(header) > 1, agreement, len(header)))


def _line_too_long(file: Path) -> LimitError:
    return LimitError(f"{file} has a line past the limit of {MAX_LINE_BYTES:,} bytes. Is it a text table?")


def _explained(error: Exception, file: Path) -> Exception:
    message = str(error)
    line = re.search(r"CSV Error on Line: (\d+)", message)
    where = f"Line {int(line[1]):,} of {file}" if line else str(file)
    if "not utf-8 encoded" in message:
        return wrong_encoding(file, "utf-8")
    if "Maximum line size" in message:
        return _line_too_long(file)
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return DataError(
            f"{where} has {'more' if int(widths[2]) > int(widths[1]) else 'fewer'} fields than the header's "
            f"{widths[1]}. Mend or remove that line; a value that holds the separator needs quotes. "
            "A file with one basket a line needs layout='lines'."
        )
    if "unterminated quote" in message:
        return DataError(f'{where} opens a quote that never closes. Inside quotes, write " as "".')
    if "invalid state" in message:
        return DataError(f"{where} mixes kinds of line end or has a stray quote. Save it again as CSV.")
    return DataError(f"Could not read {file}: {message.splitlines()[0]}")
