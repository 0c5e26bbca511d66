"""Writing tables as the sheets of an Excel workbook. Numbers stay numbers, and text is never run as a formula."""

import io
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from liftkit.columns.factorize import safely_named
from liftkit.columns.labels import is_text
from liftkit.errors import LimitError
from liftkit.io.flatten import flatten_nested

SHEET_ROWS = 1_048_575  # below the header
_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_NAME_CHARACTERS = 31
_DIGITS = 15
_WIDTHS = (11, 110)
_TIME_FORMATS: dict[type, str] = {pl.Date: "yyyy-mm-dd", pl.Time: "hh:mm:ss"}


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: pl.DataFrame
    formats: Mapping[str, str | Sequence[str]] = field(default_factory=dict)  # one for each column, or for each cell


def write_workbook(sheets: Sequence[Sheet], path: Path) -> None:
    """A write that fails raises `OSError`, as it does for any other file."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    frames = [flatten_nested(sheet.rows) for sheet in sheets]
    for frame in frames:
        _check_size(frame)
    # xlsxwriter leaves its files open after a failure, and each would print another error when it is collected.
    zipped = io.BytesIO()
    book = xlsxwriter.Workbook(zipped, {"constant_memory": True, "remove_timezone": True, "tmpdir": path.parent})
    style, names = cache(lambda **options: book.add_format(options)), ["history"]  # Excel reserves it
    try:
        for sheet, frame in zip(sheets, frames, strict=True):
            name = sheet.name[:_NAME_CHARACTERS]
            while name.lower() in names:
                name = f"{len(names)} {name}"[:_NAME_CHARACTERS]
            names.append(name.lower())
            _fill(book.add_worksheet(name), frame, sheet.formats, style)
        book.close()
    except FileCreateError as error:
        traceback.clear_frames(error.args[0].__traceback__)
        raise error.args[0] from None
    finally:
        for file in (file for each in book.worksheets() for file in (each.fh, each.row_data_fh)):
            with suppress(OSError):
                file.close()
    path.write_bytes(zipped.getbuffer())


def _longest(column: pl.Series) -> int:
    column = column.alias("cell")
    return int(column.cast(pl.String).str.len_chars().fill_null(0).to_numpy().max(initial=0)) if is_text(column) else 0


def _check_size(frame: pl.DataFrame) -> None:
    for size, limit, what in (
        (frame.height, SHEET_ROWS, "rows"),
        (frame.width, _COLUMNS, "columns"),
        (max(map(_longest, frame), default=0), _CELL_CHARACTERS, "characters in a cell"),
    ):
        if size > limit:
            raise LimitError(
                f"A worksheet holds {limit:,} {what}, and this table has {size:,} or more. Write Parquet or CSV."
            )


def _fill(sheet: Any, frame: pl.DataFrame, formats: Mapping[str, str | Sequence[str]], style: Any) -> None:
    sheet.freeze_panes(1, 0)
    cells = []
    for place, column in enumerate(map(_for_excel, frame)):
        width = max(_longest(column), len(column.name), 17 * column.dtype.is_temporal(), _WIDTHS[0])
        sheet.set_column(place, place, min(width, _WIDTHS[1]) + 2)
        align = "right" if column.dtype.is_numeric() else "left"
        sheet.write_string(0, place, column.name, style(bold=True, bottom=1, align=align))
        shown = formats.get(column.name, "General")
        if column.dtype.is_temporal():
            shown = _TIME_FORMATS.get(column.dtype.base_type(), "yyyy-mm-dd hh:mm:ss")
        styles = [style(num_format=each) for each in ([shown] if isinstance(shown, str) else shown)]
        styles *= len(column) if isinstance(shown, str) else 1
        # `write` would take some text for a formula or a link.
        cells.append((column, sheet.write_string if is_text(column) else sheet.write, styles))
    for row, values in enumerate(zip(*(column for column, _, _ in cells), strict=True)):
        for place, (value, (_, write, styles)) in enumerate(zip(values, cells, strict=True)):
            if value is not None:
                write(row + 1, place, value, styles[row])


def _for_excel(column: pl.Series) -> pl.Series:
    """Excel has no infinity or NaN, so they become blank. It rounds long ids, so they become text."""
    column = safely_named(column)
    if column.dtype.is_float():
        return column.set(~column.is_finite().fill_null(False), None)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**_DIGITS).any():
        return column.cast(pl.String)
    return column
