"""CSV and its kin, read as text. Only the separator and the header's place are worked out."""

import csv
import glob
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
from liftkit.io.csv.text import SEPARATORS, declared_separator, last_lines, line_too_long, open_text, wrong_encoding
from liftkit.io.duckdb import Database, frames_of
from liftkit.io.errors import translate_read_errors
from liftkit.io.formula_escape import restored
from liftkit.io.header import ROWS_SEARCHED, column_names, filled, find_header, names_held
from liftkit.io.stream import Frames, Stream, without_rows
from liftkit.io.subtotals import NO_SUBTOTALS, Subtotals, find_subtotals, lines_show_subtotals
from liftkit.io.table import Table
from liftkit.io.totals import NonDataRows
from liftkit.limits import MAX_LINE_BYTES
from liftkit.notes import warn

_START_CHARACTERS = 2**22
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
    top: list[list[str]]  # the first rows below it
    fit: tuple[int, bool, float, int]


def delimited_table(file: Path, encoding: str, wanted: list[str], margins: NonDataRows) -> Table:
    with open_text(file, encoding) as stream:
        lines = list(islice(iter(lambda: stream.readline(MAX_LINE_BYTES), ""), ROWS_SEARCHED))
        if any(len(line) == MAX_LINE_BYTES for line in lines):
            raise line_too_long(file)
        if lines and "\0" in lines[0]:
            raise wrong_encoding(file, encoding)
    layout = _find_layout(file, lines, wanted)
    has_commas = any(re.fullmatch(r"-?[\d.]+,\d\d?", cell) for row in layout.top for cell in row if "," in cell)
    spelling = ParseOptions(untyped=True, points_may_group=layout.separator == ";" or has_commas)
    reader = _Reader(file, encoding, layout)
    columns, bottom = (
        column_names(list(restored(pl.Series(layout.header, dtype=pl.String)))),
        reader.last_rows((margins.last or 0) + 1),
    )
    if margins.last:
        reader.allow_short(dict(list(bottom.items())[-margins.last :]))
    subtotals = NO_SUBTOTALS if margins.last == 0 else reader.subtotals(margins)
    subtotals.beside(margins).check(str(file), layout.top, list(bottom.values()))

    def frames(names: list[str]) -> Frames:
        yield from margins.trimming(reader.frames({name: columns.index(name) for name in names}))

    def ends(names: list[str]) -> pl.DataFrame:
        last = list(reader.last_rows(ROWS_SEARCHED).values())
        rows = [row for row in layout.top if filled(row)][margins.first :]
        if len(lines) < ROWS_SEARCHED:
            rows = rows[: len(rows) - (margins.last or 0)]
        else:  # a null stands for an end that could not be read
            rows += last[: len(last) - (margins.last or 0)] or [[]]
        places = {name: columns.index(name) for name in names}
        cells = {name: [row[at] or None if at < len(row) else None for row in rows] for name, at in places.items()}
        return pl.DataFrame(cells, dict.fromkeys(names, pl.String))

    a_line = statistics.fmean(len(line.encode()) for line in lines)
    rows = 0 if file.suffix.lower() == ".gz" or encoding != "utf-8" else file.stat().st_size / a_line
    source = Stream(
        str(file), frames, lambda names: pl.DataFrame(schema=dict.fromkeys(names, pl.String)), rows, ends=ends
    )
    if len(subtotals.rows):
        warn([subtotals.note(str(file))])
        source = without_rows(source, subtotals.rows)
    return source.table(columns, spelling)


class _Reader:
    def __init__(self, file: Path, encoding: str, layout: _Layout) -> None:
        self._file, self._encoding, self._layout = file, encoding, layout
        self._places = [f"c{place}" for place in range(len(layout.header))]
        self._copy: Scratch | None = None
        self._is_filtered = False
        if encoding != "utf-8":
            self._make_copy()
        self._tail = last_lines(self._copy.path / "copy.csv" if self._copy else self._file)

    def subtotals(self, margins: NonDataRows) -> Subtotals:
        """A report has subtotals all the way down, so the whole file is searched only if its start or end has any."""
        separator, every = self._layout.separator, {place: number for number, place in enumerate(self._places)}
        with open_text(self._file, self._encoding) as stream:
            for _ in range(self._layout.skip + 1):
                stream.readline()
            start = "\n" + stream.read(_START_CHARACTERS)
        is_all = len(start) <= _START_CHARACTERS
        ends = [start] if is_all else [start.rpartition("\n")[0] + "\n", "\n".join(["", *self._tail, ""])]
        if not any(lines_show_subtotals(text, separator, len(every)) for text in ends):
            return NO_SUBTOTALS
        try:
            return find_subtotals(margins.trimming(self.frames(every)))
        except DataError:  # a footer that lacks fields is better named by `Margins`, and any other fault comes again
            return NO_SUBTOTALS

    def last_rows(self, count: int) -> dict[str, list[str]]:
        """That hold anything, by their lines. It stops at a row with a line break inside it."""
        found: dict[str, list[str]] = {}
        with suppress(csv.Error):
            for line in reversed(self._tail):
                row = next(csv.reader([line], delimiter=self._layout.separator), [])
                if len(found) == count or len(row) > len(self._places) or '"' in "".join(row):
                    break
                if filled(row):
                    found[line] = row
        return dict(reversed(found.items()))

    def allow_short(self, rows: dict[str, list[str]]) -> None:
        """A footer that is to be dropped need not have every field."""
        width, separator = len(self._places), self._layout.separator
        padded = {line: line + separator * (width - len(row)) for line, row in rows.items() if len(row) < width}
        if padded:
            self._make_copy(padded)

    def frames(self, names: dict[str, int]) -> Frames:
        """A file that turns out to need more care is started again, passing over the rows already given."""
        header, places = self._layout.header, [self._places[place] for place in names.values()]
        first_name, given = header[self._places.index(places[0])], 0
        while True:
            seen, is_filtered, is_copy = 0, self._is_filtered, self._copy is not None
            with translate_read_errors(str(self._file)):
                try:
                    for frame in frames_of(self._relation(places)):
                        if not is_filtered and _is_suspect(frame, first_name):
                            self._is_filtered = True
                            break
                        fresh, seen = frame.slice(min(given - seen, frame.height)), seen + frame.height
                        given = max(given, seen)
                        yield pl.DataFrame(dict(zip(names, map(restored, fresh), strict=True)))
                    else:
                        return
                except (duckdb.Error, pl.exceptions.ComputeError) as error:
                    if is_copy or not re.search(r"invalid state|Found: 1\b", str(error)):
                        raise _explained(error, self._file) from error
                    self._make_copy()

    def _relation(self, places: list[str]) -> duckdb.DuckDBPyRelation:
        sql, header = _READ.format(columns=", ".join(places)), self._layout.header
        parameters: dict[str, object] = {
            "path": glob.escape(str(self._copy.path / "copy.csv" if self._copy else self._file.absolute())),
            "skip": self._layout.skip,
            "separator": self._layout.separator,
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
        """The file as duckdb needs it: UTF-8, one kind of line end, and nothing on an empty line."""
        self._copy = Scratch()
        with (
            open_text(self._file, self._encoding) as lines,
            (self._copy.path / "copy.csv").open("w", encoding="utf-8") as copy,
        ):
            kept = (line if line.strip(" \n") else "\n" for line in lines)
            if replaced:
                kept = (f"{replaced[bare]}\n" if (bare := line.rstrip("\n")) in replaced else line for line in kept)
            copy.writelines(kept)


def _is_suspect(frame: pl.DataFrame, first_name: str) -> bool:
    """Rows of separators only, and the header again where files were joined, show only in all columns together."""
    if (frame.to_series() == first_name).any():
        return True
    return all(each.has_nulls() for each in frame) and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()


def _find_layout(file: Path, lines: list[str], wanted: list[str]) -> _Layout:
    declared = declared_separator(lines[0]) if lines else None
    if declared:
        lines = ["\n", *lines[1:]]
    separators = (
        [declared] if declared else [each for each in SEPARATORS if each == "," or any(each in line for line in lines)]
    )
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
    return _Layout(
        separator, skip, header, rows[skip + 1 :], (names_held(header, wanted), len(header) > 1, agreement, len(header))
    )


def _explained(error: Exception, file: Path) -> Exception:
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
            "A file with one basket a line needs layout='lines'."
        )
    if "unterminated quote" in message:
        return DataError(f'{where} opens a quote that never closes. Inside quotes, write " as "".')
    if "invalid state" in message:
        return DataError(f"{where} has a stray quote. Save it again as CSV.")
    return DataError(f"Could not read {file}: {message.splitlines()[0].removeprefix('got external error: ')}")
