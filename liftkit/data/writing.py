"""The one way out: tables to files, written whole or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from liftkit.data.labels import is_text
from liftkit.errors import DataError, LimitError
from liftkit.runtime import progress
from liftkit.runtime.scratch import Scratch

_WORKSHEET_ROWS = 1_048_575  # below the header
_WORKSHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_EXCEL_DIGITS = 15
_EXCEL_FORMATS: dict[type, str] = {pl.Date: "yyyy-mm-dd", pl.Time: "hh:mm:ss"}

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_OR_PHONE = r"^[+-](?:[\d .,()-]*(?:[eE][+-]?\d+)?%?)$"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A place to write, which takes over `path` only once the writing has succeeded."""
    target = Path(path).expanduser().resolve()
    try:
        scratch = Scratch(inside=target.parent)
        try:
            draft = scratch.path / target.name
            yield draft
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            scratch.remove()
    except OSError as error:
        raise DataError(f"Could not write {path}: {error.strerror or error}.") from error


def check_target(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy an input."""
    if not path.parent.is_dir():
        raise DataError(f"There is no folder {str(path.parent)!r} to write {path.name} in. Make it first.")
    if any(
        path.samefile(file) if path.exists() and file.exists() else path.resolve() == file.resolve() for file in inputs
    ):
        raise DataError(f"{path} is also an input, and would be lost. Write to another name.")


def new_files(folder: Path, names: list[str]) -> list[Path]:
    """Places for files whose names the user did not choose, and which therefore must replace nothing."""
    files = [folder / name for name in names]
    if taken := [file for file in files if file.exists()]:
        raise DataError(f"{taken[0]} exists, and would be lost. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"Could not make the folder {folder}: {error.strerror}.") from error
    return files


def write_table(frame: pl.DataFrame, path: Path) -> None:
    write_tables({path: frame})


def write_tables(frames: dict[Path, pl.DataFrame]) -> None:
    """None takes its place until all are written."""
    with ExitStack() as drafts:
        for path, frame in frames.items():
            progress.begin(f"Writing {path}")
            WRITERS[path.suffix.lower()](frame, drafts.enter_context(replacing(path)))


def keeps_types(path: Path) -> bool:
    return path.suffix.lower() not in (".csv", ".tsv")


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists as `a | b` and other nested values as text, for formats whose cells hold one value."""

    def flat(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.Array):
            column = column.arr.to_list()
        if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
            escaped = pl.element().cast(pl.String).str.replace_many(["\\", "|"], ["\\\\", "\\|"])
            return column.list.eval(escaped).list.join(" | ")
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
        return column

    return pl.DataFrame({column.name: flat(column) for column in frame})


def unflattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns that `flattened` made from lists, as lists of text again."""
    items = pl.all().cast(pl.String).str.replace(r"^'(\s*[=+\-@])", "$1").str.extract_all(r"(?s)(?:\\[\\|]|[^|])+")
    return frame.select(items.list.eval(pl.element().str.strip_chars().str.replace_all(r"\\([\\|])", "$1")))


def _defused(text: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = text.cast(pl.String)
    suspect = text.str.contains(_FORMULA_START).fill_null(False)
    if not suspect.any():
        return text
    return ("'" + text).zip_with(suspect & ~text.str.contains(_NUMBER_OR_PHONE), text)


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes], *, separator: str = ",", header: bool = True) -> None:
    names = _defused(pl.Series(frame.columns, dtype=pl.String))
    columns = (_defused(column) if is_text(column) else column for column in flattened(frame))
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(target, separator=separator, include_header=header)


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    frame = flattened(frame)
    lengths = (column.cast(pl.String).str.len_chars().fill_null(0).to_numpy() for column in frame if is_text(column))
    longest = max((int(each.max(initial=0)) for each in lengths), default=0)
    for size, limit, what in (
        (frame.height, _WORKSHEET_ROWS, "rows"),
        (frame.width, _WORKSHEET_COLUMNS, "columns"),
        (longest, _CELL_CHARACTERS, "characters in a cell"),
    ):
        if size > limit:
            raise LimitError(f"A worksheet holds {limit:,} {what}, and this table has {size:,}. Write Parquet or CSV.")

    with xlsxwriter.Workbook(path, {"constant_memory": True, "remove_timezone": True, "tmpdir": path.parent}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, frame.width - 1, 16)
        bold = book.add_format({"bold": True})
        cells = []
        for place, column in enumerate(frame):
            sheet.write_string(0, place, column.name, bold)
            column = _for_excel(column)
            style = None
            if column.dtype.is_temporal():
                shown = _EXCEL_FORMATS.get(column.dtype.base_type(), "yyyy-mm-dd hh:mm:ss")
                style = book.add_format({"num_format": shown})
            # `write` would take some text for a formula or a link.
            cells.append((column, sheet.write_string if is_text(column) else sheet.write, style))
        for row, values in enumerate(zip(*(column for column, _, _ in cells), strict=True), 1):
            for place, (value, (_, write, style)) in enumerate(zip(values, cells, strict=True)):
                if value is not None:
                    write(row, place, value, style)


def _for_json(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.Binary).bin.encode("hex"))


def _for_excel(column: pl.Series) -> pl.Series:
    """Excel has no infinity or NaN, and rounds long ids."""
    if column.dtype.is_float():
        return column.set(~column.is_finite().fill_null(False), None)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**_EXCEL_DIGITS).any():
        return column.cast(pl.String)
    return column


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": write_csv,
    ".tsv": lambda frame, path: write_csv(frame, path, separator="\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".json": lambda frame, path: _for_json(frame).write_json(path),
    ".jsonl": lambda frame, path: _for_json(frame).write_ndjson(path),
    ".xlsx": _write_workbook,
}
