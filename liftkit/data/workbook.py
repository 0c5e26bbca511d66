"""Excel workbooks."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from liftkit.data.header import ROWS_SEARCHED, Row, column_names, filled, find_header, names_held
from liftkit.data.labels import as_text
from liftkit.data.margins import Margins
from liftkit.data.table import Spelling, Table, table_of_series
from liftkit.errors import DataError, listed


def workbook_table(file: Path, sheet: str | int | None, wanted: list[str], margins: Margins) -> Table:
    """The sheet asked for or, without one, the first that holds the most wanted columns."""
    import fastexcel

    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # it remarks on every empty column
    try:
        book = fastexcel.read_excel(file)
        sheets = [name for name in book.sheet_names if sheet in (None, name)] or [
            name for place, name in enumerate(book.sheet_names, 1) if str(place) == str(sheet)
        ]
        if not sheets:
            raise DataError(f"There is no sheet {sheet!r} in {file}. Its sheets are {listed(book.sheet_names, 30)}.")
        headers = {}
        for name in sheets:
            top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=ROWS_SEARCHED, dtypes="string")
            rows = top.to_polars().rows()
            if (place := find_header(rows, wanted)) is not None:
                headers[name] = place, rows[place], rows[place + 1 :]
                if wanted and names_held(rows[place], wanted) == len(wanted):
                    break
        if not headers:
            raise DataError(f"{file} is empty. It needs a header and at least one row.")
        chosen = max(headers, key=lambda name: names_held(headers[name][1], wanted))
        place, header, top_rows = headers[chosen]
        frame = book.load_sheet(
            chosen,
            header_row=None,
            skip_rows=place + 1 + _rows_spanned(top_rows, margins.first),
            schema_sample_rows=None,
        ).to_polars()
    except fastexcel.FastExcelError as error:
        raise DataError(f"Could not read {file} as a workbook: {str(error).splitlines()[0]}") from error

    frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
    title = f"sheet {chosen!r} of {file}"
    last = [as_text(column.tail(1))[0] for column in frame] if frame.height else None
    margins.check(title, top_rows, last)
    frame = replace(margins, first=0).trimmed(frame)
    series = [
        (name, _narrowed(column))
        for cell, name, column in zip(header, column_names(header), frame, strict=True)
        if cell or column.count()  # a title may reach into columns that the table does not
    ]
    return table_of_series(title, series, Spelling(untyped=True))


def _rows_spanned(rows: Sequence[Row], count: int | None) -> int:
    """By the first `count` that hold anything. Skipped unread, a row of units cannot turn its column into text."""
    return ([0, *(place for place, row in enumerate(rows, 1) if filled(row))])[: (count or 0) + 1][-1]


def _narrowed(column: pl.Series) -> pl.Series:
    """Excel keeps every number as a float; whole ones read better, and match ids, as integers."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
