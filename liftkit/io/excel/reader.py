"""Reading Excel workbooks."""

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
from liftkit.io.file_source import FileSource
from liftkit.io.header import ROWS_SEARCHED, column_names, count_filled, count_wanted, find_header
from liftkit.io.table import Table, frame_table
from liftkit.io.totals import NO_SUBTOTALS, NonDataRows, subtotals_in
from liftkit.messages import Option
from liftkit.phrases import listed


def workbook_table(file: Path, source: FileSource, wanted: list[str]) -> Table:
    """Read the source's sheet or, if it names none, the first visible sheet that holds the most wanted columns."""
    import fastexcel

    sheet, non_data = source.sheet, NonDataRows(source.drop_first, source.drop_last)
    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # it warns of every empty column
    try:
        book = fastexcel.read_excel(file)
        by_number = [name for place, name in enumerate(book.sheet_names, 1) if str(place) == str(sheet)]
        sheets = [name for name in book.sheet_names if sheet in (None, name)] or by_number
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
                if wanted and count_wanted(rows[place], wanted) == len(wanted):
                    break
        if hidden and not headers:
            example = Option("sheet", hidden[0], of="source")
            raise DataError(f"Only hidden sheets of {file} may hold rows. Name one, as in ", example, ".")
        if not headers:
            raise DataError(f"{file} is empty. It needs a header and at least one row.")
        chosen = max(headers, key=lambda name: count_wanted(headers[name][1], wanted))
        place, header, top_rows = headers[chosen]
        # A row of units is skipped before reading, or it would turn its column into text.
        filled_rows = [count for count, row in enumerate(top_rows, 1) if count_filled(row)][: non_data.first or 0]
        skip = place + 1 + max(filled_rows, default=0)
        load = partial(book.load_sheet, chosen, header_row=None, skip_rows=skip, schema_sample_rows=None)
        frame = _with_one_decimal_mark(load().to_polars(), lambda: load(dtypes="boolean").to_polars(), source.decimal)
    except fastexcel.FastExcelError as error:
        raise DataError(f"Could not read {file} as a workbook: {str(error).splitlines()[0]}") from error

    frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
    named = [(column, cell) for column, cell in zip(frame, header, strict=True) if cell]
    if len(named) > 1 and all(column.dtype == pl.String for column, _ in named):
        frame = frame.filter(~pl.all_horizontal(column.eq_missing(cell) for column, cell in named))  # a repeated header
    title = f"sheet {chosen!r} of {file}"
    bottom = frame.tail(min((non_data.last or 0) + 1, ROWS_SEARCHED))
    (frame,) = replace(non_data, first=(non_data.first or 0) - len(filled_rows)).trim_frames([frame])
    subtotals = NO_SUBTOTALS if non_data.last == 0 else subtotals_in(frame)
    subtotals.check_and_warn(non_data, title, top_rows, list(zip(*map(as_text, bottom), strict=True)))
    if len(subtotals.rows):
        frame = frame.filter(~pl.int_range(frame.height).is_in(subtotals.rows.tolist()))
    columns = zip(header, column_names(header), frame, strict=True)
    used = [(name, own) for cell, name, own in columns if cell or own.count()]  # a title may be wider than the table
    frame = pl.DataFrame({name: _integers_if_whole(column) for name, column in used})
    table = frame_table(frame, title, ParseOptions(untyped=True))
    return replace(table, columns=[name for name, _ in used])  # unlike a frame, a sheet may repeat a name


def _with_one_decimal_mark(
    frame: pl.DataFrame, as_flags: Callable[[], pl.DataFrame], decimal: str | None
) -> pl.DataFrame:
    """In a text column, number cells arrive with a decimal point. Change it if the text cells use a comma."""
    flags = None
    for column in frame:
        if decimal == "." or column.dtype != pl.String or not column.str.contains(r"^-?\d+\.\d+$").any():
            continue
        if decimal is None and not column.str.contains(r"\d,\d|\.\d{3}\.").any():
            continue
        flags = as_flags() if flags is None else flags
        is_number = flags[column.name].is_not_null()  # read as booleans, only the text cells are null
        if decimal == "," or has_decimal_commas(column.filter(~is_number)):
            frame = frame.with_columns(column.str.replace(".", ",", literal=True).zip_with(is_number, column))
    return frame


def _integers_if_whole(column: pl.Series) -> pl.Series:
    """Excel keeps every number as a float. Whole numbers look better, and match ids, as integers."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
