"""Writing tables as CSV, TSV, Parquet, JSON or xlsx. A file is written whole or not at all."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from liftkit.columns.labels import is_text
from liftkit.engine import progress
from liftkit.errors import DataError
from liftkit.io.atomic import all_or_none, check_replaceable, write_errors
from liftkit.io.atomic import atomic_write as atomic_write
from liftkit.io.excel.writer import SHEET_ROWS, Sheet, write_workbook
from liftkit.io.flatten import flatten_nested
from liftkit.io.formula_escape import escape_formulas

_ROW_GROUP_BYTES = 2**24
_BINARY_AS_HEX = pl.col(pl.Binary).bin.encode("hex")  # JSON has no type for bytes


def check_target(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy an input."""
    with write_errors(path):
        if not path.parent.is_dir():
            raise DataError(f"There is no folder {str(path.parent)!r} to write {path.name} in. Make it first.")
        check_replaceable(path)
        for file in inputs:
            if path.samefile(file) if path.exists() and file.exists() else path.resolve() == file.resolve():
                raise DataError(f"{path} is also an input, and would be lost. Write to another name.")


def new_files(folder: Path, names: list[str]) -> list[Path]:
    """Return paths for files whose names the user did not choose. Such files must not replace any other."""
    files = [folder / name for name in names]
    try:
        if taken := [file for file in files if file.exists()]:
            raise DataError(f"{taken[0]} exists, and would be lost. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"Could not make the folder {folder}: {error.strerror}.") from error
    return files


def write_table(frame: pl.DataFrame, path: Path) -> None:
    write_tables({path: frame})


def write_tables(frames: dict[Path, pl.DataFrame]) -> None:
    """Write all of the files or none. If one file must never exist without the others, put it last."""
    with all_or_none():
        for path, frame in frames.items():
            progress.begin(f"Writing {path}")
            write_frames(iter([frame]), path)


def write_frames(frames: Iterator[pl.DataFrame], path: Path) -> None:
    """Write one table that comes as one or more frames."""
    if path.suffix.lower() not in WRITERS:
        raise DataError(f"Could not tell what to write {path} as. End its name with one of {', '.join(WRITERS)}.")
    with atomic_write(path) as draft:
        WRITERS[path.suffix.lower()](frames, draft)


def keeps_types(path: Path) -> bool:
    return path.suffix.lower() not in (".csv", ".tsv")


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes], *, separator: str = ",", header: bool = True) -> None:
    names = escape_formulas(pl.Series(frame.columns, dtype=pl.String))
    columns = (escape_formulas(column) if is_text(column) else column for column in flatten_nested(frame))
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(target, separator=separator, include_header=header)


def _write_delimited(frames: Iterator[pl.DataFrame], path: Path, separator: str = ",") -> None:
    with path.open("wb") as stream:
        for place, frame in enumerate(frames):
            write_csv(frame, stream, separator=separator, header=not place)


def _write_json(frames: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.write("[")
        for place, frame in enumerate(filter(len, frames)):
            stream.write(("," if place else "") + frame.with_columns(_BINARY_AS_HEX).write_json()[1:-1])
        stream.write("]")


def _write_json_lines(frames: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as stream:
        for frame in frames:
            frame.with_columns(_BINARY_AS_HEX).write_ndjson(stream)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    first, second = next(frames), next(frames, None)
    if second is None:
        first.write_parquet(path)
        return
    failures: list[BaseException] = []
    context = copy_context()  # polars asks for the frames from a thread of its own, which lacks the caller's settings

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from (first, second)
            while (frame := context.run(next, frames, None)) is not None:
                yield frame
        except BaseException as failure:  # polars would pass on only its text
            failures.append(failure)

    rows = _ROW_GROUP_BYTES * len(first) // max(int(first.estimated_size()), 1)  # a row group is held whole
    register_io_source(source, schema=first.schema).sink_parquet(path, row_group_size=min(max(rows, 1), 2**17))
    if failures:
        raise failures[0]


def _write_xlsx(frames: Iterator[pl.DataFrame], path: Path) -> None:
    held, rows = [], 0
    for frame in frames:
        held.append(frame)
        if (rows := rows + frame.height) > SHEET_ROWS:
            break  # `write_workbook` will refuse so many rows
    write_workbook([Sheet("Sheet1", pl.concat(held))], path)


WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Path], None]] = {
    ".csv": _write_delimited,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": _write_parquet,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_xlsx,
}
