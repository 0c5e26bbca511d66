"""Reading CSV and other delimited files as text. Only the separator and the header row are detected."""

import csv
import re
import statistics
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb
import polars as pl

from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.scratch import Scratch
from liftkit.errors import DataError
from liftkit.io.csv.text import SEPARATORS, declared_separator, last_lines, open_text
from liftkit.io.duckdb import Database, exact_path, frames_of
from liftkit.io.errors import csv_error, line_too_long, may_be_line_ends, translate_read_errors, wrong_encoding
from liftkit.io.file_source import FileSource
from liftkit.io.formula_escape import unescape_formulas
from liftkit.io.header import ROWS_SEARCHED, column_names, count_filled, count_wanted, find_header
from liftkit.io.stream import Frames, Stream, without_rows
from liftkit.io.table import Table
from liftkit.io.totals import NO_SUBTOTALS, NonDataRows, Subtotals, find_subtotals, lines_show_subtotals
from liftkit.limits import MAX_LINE_BYTES

_START_CHARACTERS = 2**22
_READ = """
    SELECT {columns} FROM read_csv(
        $path, auto_detect = false, header = true, skip = $skip, delim = $separator, columns = $types,
        quote = '"', escape = '"', hive_partitioning = false, max_line_size = $longest)
"""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    skip: int
    header: list[str]
    top: list[list[str]]  # the first rows below the header
    fit: tuple[int, bool, float, int]  # the dialect with the highest score is used


def delimited_table(file: Path, source: FileSource, wanted: list[str]) -> Table:
    encoding, non_data = source.encoding, NonDataRows(source.drop_first, source.drop_last)
    with open_text(file, encoding) as text:
        lines = list(islice(iter(lambda: text.readline(MAX_LINE_BYTES), ""), ROWS_SEARCHED))
        if any(len(line) == MAX_LINE_BYTES for line in lines):
            raise line_too_long(file)
        if lines and "\0" in lines[0]:
            raise wrong_encoding(file, encoding)
    dialect = _sniff_dialect(file, lines, wanted)
    has_commas = any(re.fullmatch(r"-?[\d.]+,\d\d?", cell) for row in dialect.top for cell in row if "," in cell)
    parsing = ParseOptions(untyped=True, points_may_group=dialect.separator == ";" or has_commas)
    reader = _Reader(file, encoding, dialect)
    columns = column_names(list(unescape_formulas(pl.Series(dialect.header, dtype=pl.String))))
    bottom = reader.last_rows((non_data.last or 0) + 1)
    if non_data.last:
        reader.allow_short(dict(list(bottom.items())[-non_data.last :]))
    subtotals = NO_SUBTOTALS if non_data.last == 0 else reader.subtotals(non_data)
    subtotals.check_and_warn(non_data, str(file), dialect.top, list(bottom.values()))

    def frames(names: list[str]) -> Frames:
        yield from non_data.trim_frames(reader.frames({name: columns.index(name) for name in names}))

    def ends(names: list[str]) -> pl.DataFrame:
        last = list(reader.last_rows(ROWS_SEARCHED).values())
        rows = [row for row in dialect.top if count_filled(row)][non_data.first :]
        if len(lines) < ROWS_SEARCHED:
            rows = rows[: len(rows) - (non_data.last or 0)]
        else:  # a row of nulls stands for last rows that could not be read
            rows += last[: len(last) - (non_data.last or 0)] or [[]]
        places = {name: columns.index(name) for name in names}
        cells = {name: [row[at] or None if at < len(row) else None for row in rows] for name, at in places.items()}
        return pl.DataFrame(cells, dict.fromkeys(names, pl.String))

    def empty(names: list[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))

    a_line = statistics.fmean(len(line.encode()) for line in lines)
    rows = 0 if file.suffix.lower() == ".gz" or encoding != "utf-8" else file.stat().st_size / a_line
    stream = Stream(str(file), frames, empty, rows, ends=ends)
    return (without_rows(stream, subtotals.rows) if len(subtotals.rows) else stream).table(columns, parsing)


class _Reader:
    def __init__(self, file: Path, encoding: str, dialect: _Dialect) -> None:
        self._file, self._encoding, self._dialect = file, encoding, dialect
        self._places = [f"c{place}" for place in range(len(dialect.header))]
        self._copy: Scratch | None = None
        self._path = file  # duckdb reads this, which is the file or its copy
        self._is_filtered = False
        if encoding != "utf-8":
            self._make_copy()
        self._tail = last_lines(self._path)

    def subtotals(self, non_data: NonDataRows) -> Subtotals:
        """An export with subtotals has them throughout, so search it all only if its start or end has some."""
        separator, every = self._dialect.separator, {place: number for number, place in enumerate(self._places)}
        with open_text(self._file, self._encoding) as stream:
            for _ in range(self._dialect.skip + 1):
                stream.readline()
            start = "\n" + stream.read(_START_CHARACTERS)
        is_all = len(start) <= _START_CHARACTERS
        ends = [start] if is_all else [start.rpartition("\n")[0] + "\n", "\n".join(["", *self._tail, ""])]
        if not any(lines_show_subtotals(text, separator, len(every)) for text in ends):
            return NO_SUBTOTALS
        try:
            return find_subtotals(non_data.trim_frames(self.frames(every)))
        except DataError:  # `NonDataRows` explains a short footer better, and reading raises any other fault again
            return NO_SUBTOTALS

    def last_rows(self, count: int) -> dict[str, list[str]]:
        """Return the last non-empty rows, keyed by their text. Stop at a row that has a line break inside it."""
        found: dict[str, list[str]] = {}
        with suppress(csv.Error):
            for line in reversed(self._tail):
                row = next(csv.reader([line], delimiter=self._dialect.separator), [])
                if len(found) == count or len(row) > len(self._places) or '"' in "".join(row):
                    break
                if count_filled(row):
                    found[line] = row
        return dict(reversed(found.items()))

    def allow_short(self, rows: dict[str, list[str]]) -> None:
        """Pad the footer rows that will be dropped, because duckdb refuses a row that lacks fields."""
        width, separator = len(self._places), self._dialect.separator
        padded = {line: line + separator * (width - len(row)) for line, row in rows.items() if len(row) < width}
        if padded:
            self._make_copy(padded)

    def frames(self, names: dict[str, int]) -> Frames:
        """If the file turns out to need a filter or a clean copy, start again and skip the rows already yielded."""
        header, places = self._dialect.header, [self._places[place] for place in names.values()]
        first_name, given = header[self._places.index(places[0])], 0
        while True:
            seen, is_filtered, is_copy = 0, self._is_filtered, self._copy is not None
            with translate_read_errors(str(self._file)):
                try:
                    for frame in frames_of(self._relation(places)):
                        if not is_filtered and _may_hold_filler(frame, first_name):
                            self._is_filtered = True
                            break
                        fresh, seen = frame.slice(min(given - seen, frame.height)), seen + frame.height
                        given = max(given, seen)
                        yield pl.DataFrame(dict(zip(names, map(unescape_formulas, fresh), strict=True)))
                    else:
                        return
                except (duckdb.Error, pl.exceptions.ComputeError) as error:
                    if is_copy or not may_be_line_ends(error):
                        raise csv_error(error, self._file) from error
                    self._make_copy()

    def _relation(self, places: list[str]) -> duckdb.DuckDBPyRelation:
        sql, header = _READ.format(columns=", ".join(places)), self._dialect.header
        parameters: dict[str, object] = {
            "path": exact_path(self._path),
            "skip": self._dialect.skip,
            "separator": self._dialect.separator,
            "types": dict.fromkeys(self._places, "VARCHAR"),
            "longest": MAX_LINE_BYTES,
        }
        if self._is_filtered:
            cells = ", ".join(f"coalesce(trim({place}), '')" for place in self._places)
            sql += f" WHERE [{cells}] NOT IN ($empty, $header)"
            parameters["empty"] = [""] * len(header)
            parameters["header"] = [cell.strip() for cell in header] if len(header) > 1 else [""]
        return Database(spills=False).connection.sql(sql, params=parameters)

    def _make_copy(self, replaced: dict[str, str] | None = None) -> None:
        """Copy the file as duckdb needs it: in UTF-8, with one kind of line end, and no spaces on empty lines."""
        self._copy = Scratch()
        self._path = self._copy.path / "copy.csv"
        with open_text(self._file, self._encoding) as lines, self._path.open("w", encoding="utf-8") as copy:
            kept = (line if line.strip(" \n") else "\n" for line in lines)
            if replaced:
                kept = (f"{replaced[bare]}\n" if (bare := line.rstrip("\n")) in replaced else line for line in kept)
            copy.writelines(kept)


def _may_hold_filler(frame: pl.DataFrame, first_name: str) -> bool:
    """Whether a row could be empty or a repeated header. Only a filter on all columns can tell for sure."""
    if (frame.to_series() == first_name).any():
        return True
    return all(each.has_nulls() for each in frame) and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()


def _sniff_dialect(file: Path, lines: list[str], wanted: list[str]) -> _Dialect:
    declared = declared_separator(lines[0]) if lines else None
    if declared:
        lines = ["\n", *lines[1:]]
    separators = declared or (each for each in SEPARATORS if each == "," or any(each in line for line in lines))
    dialects = [dialect for separator in separators if (dialect := _dialect_with(separator, lines, wanted))]
    if not dialects:
        raise DataError(f"{file} is empty. It needs a header and at least one row.")
    return max(dialects, key=lambda dialect: dialect.fit)


def _dialect_with(separator: str, lines: list[str], wanted: list[str]) -> _Dialect | None:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the csv module stops at a very long field; the rows before it will do
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row)
    skip = find_header(rows, wanted)
    if skip is None:
        return None
    header = rows[skip]
    widths = Counter(len(row) for row in rows[skip:] if count_filled(row))
    agreement = widths[len(header)] / widths.total()
    fit = count_wanted(header, wanted), len(header) > 1, agreement, len(header)
    return _Dialect(separator, skip, header, rows[skip + 1 :], fit)
