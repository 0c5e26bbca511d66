"""Excel workbooks."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from liftkit.columns.labels import as_text
from liftkit.columns.numbers import has_decimal_commas
from liftkit.columns.parse_options import ParseOptions
from liftkit.errors import DataError
from liftkit.io.header import ROWS_SEARCHED, column_names, filled, find_header, names_held
from liftkit.io.subtotals import NO_SUBTOTALS, subtotals_in
from liftkit.io.table import Table, table_of_series
from liftkit.io.totals import NonDataRows
from liftkit.notes import warn
from liftkit.phrases import listed


def workbook_table(
    file: Path, sheet: str | int | None, wanted: list[str], margins: NonDataRows, decimal: str | None
) -> Table:
    """The sheet asked for or, without one, the first visible one that holds the most wanted columns."""
    import fastexcel

    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # it remarks on every empty column
    try:
        book = fastexcel.read_excel(file)
        sheets = [name for name in book.sheet_names if sheet in (None, name)] or [
            name for place, name in enumerate(book.sheet_names, 1) if str(place) == str(sheet)
        ]
        if not sheets:
            raise DataError(f"There is no sheet {sheet!r} in {file}. Its sheets are {listed(book.sheet_names, 30)}.")
        headers, hidden = {}, []
        for name in sheets:
            top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=ROWS_SEARCHED, dtypes="string")
            if sheet is None and top.visible != "visible":
                hidden.append(name)
                continue
            rows = top.to_polars().rows()
            if (place := find_header(rows, wanted)) is not None:
                headers[name] = place, rows[place], rows[place + 1 :]
                if wanted and names_held(rows[place], wanted) == len(wanted):
                    break
        if hidden and not headers:
            raise DataError(f"Only hidden sheets of {file} may hold rows. Name one, as in sheet={hidden[0]!r}.")
        if not headers:
            raise DataError(f"{file} is empty. It needs a header and at least one row.")
        chosen = max(headers, key=lambda name: names_held(headers[name][1], wanted))
        place, header, top_rows = headers[chosen]
        # Skipped unread, a row of units cannot turn its column into text.
        filled_rows = [count for count, row in enumerate(top_rows, 1) if filled(row)][: margins.first or 0]
        skip = place + 1 + max(filled_rows, default=0)
        load = partial(book.load_sheet, chosen, header_row=None, skip_rows=skip, schema_sample_rows=None)
        frame = _with_one_decimal_mark(load().to_polars(), lambda: load(dtypes="boolean").to_polars(), decimal)
    except fastexcel.FastExcelError as error:
        raise DataError(f"Could not read {file} as a workbook: {str(error).splitlines()[0]}") from error

    frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
    named = [(column, cell) for column, cell in zip(frame, header, strict=True) if cell]
    if len(named) > 1 and all(column.dtype == pl.String for column, _ in named):
        frame = frame.filter(~pl.all_horizontal(column.eq_missing(cell) for column, cell in named))  # the header again
    title = f"sheet {chosen!r} of {file}"
    bottom = frame.tail(min((margins.last or 0) + 1, ROWS_SEARCHED))
    frame = replace(margins, first=(margins.first or 0) - len(filled_rows)).trimmed(frame)
    subtotals = NO_SUBTOTALS if margins.last == 0 else subtotals_in(frame)
    subtotals.beside(margins).check(title, top_rows, list(zip(*map(as_text, bottom), strict=True)))
    if len(subtotals.rows):
        warn([subtotals.note(title)])
        frame = frame.filter(~pl.int_range(frame.height).is_in(subtotals.rows.tolist()))
    series = [
        (name, _narrowed(column))
        for cell, name, column in zip(header, column_names(header), frame, strict=True)
        if cell or column.count()  # a title may reach into columns that the table does not
    ]
    return table_of_series(title, series, ParseOptions(untyped=True))


def _with_one_decimal_mark(
    frame: pl.DataFrame, as_flags: Callable[[], pl.DataFrame], decimal: str | None
) -> pl.DataFrame:
    """Beside text, number cells arrive as text with a point, which among decimal commas would mark thousands."""
    flags = None
    for column in frame:
        if decimal == "." or column.dtype != pl.String or not column.str.contains(r"^-?\d+\.\d+$").any():
            continue
        if decimal is None and not column.str.contains(r"\d,\d|\.\d{3}\.").any():
            continue
        flags = as_flags() if flags is None else flags
        is_number = flags[column.name].is_not_null()  # text has no truth value
        if decimal == "," or has_decimal_commas(column.filter(~is_number)):
            frame = frame.with_columns(column.str.replace(".", ",", literal=True).zip_with(is_number, column))
    return frame


def _narrowed(column: pl.Series) -> pl.Series:
    """Excel keeps every number as a float; whole ones read better, and match ids, as integers."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
