"""Excel workbooks."""

import logging
from pathlib import Path

import polars as pl

from liftkit.data.header import ROWS_SEARCHED, column_names, find_header, names_held
from liftkit.data.table import Spelling, Table, table_of_series
from liftkit.errors import DataError, listed


def workbook_table(file: Path, sheet: str | int | None, wanted: list[str]) -> Table:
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
                headers[name] = place, rows[place]
                if wanted and names_held(rows[place], wanted) == len(wanted):
                    break
        if not headers:
            raise DataError(f"{file} is empty. It needs a header and at least one row.")
        chosen = max(headers, key=lambda name: names_held(headers[name][1], wanted))
        place, header = headers[chosen]
        frame = book.load_sheet(chosen, header_row=None, skip_rows=place + 1, schema_sample_rows=None).to_polars()
    except fastexcel.FastExcelError as error:
        raise DataError(f"Could not read {file} as a workbook: {str(error).splitlines()[0]}") from error

    frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
    series = [
        (name, _narrowed(column))
        for cell, name, column in zip(header, column_names(header), frame, strict=True)
        if cell or column.count()  # a title may reach into columns that the table does not
    ]
    return table_of_series(f"sheet {chosen!r} of {file}", series, Spelling(untyped=True))


def _narrowed(column: pl.Series) -> pl.Series:
    """Excel keeps every number as a float; whole ones read better, and match ids, as integers."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
