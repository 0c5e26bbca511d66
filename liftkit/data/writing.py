"""The one way out: tables to files, written whole or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from liftkit.data.flattening import flattened
from liftkit.data.labels import is_text
from liftkit.data.sheets import Sheet, write_workbook
from liftkit.errors import DataError
from liftkit.runtime import progress
from liftkit.runtime.scratch import Scratch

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
        raise DataError(f"{taken[0]} exists, and would be lost. Choose another name.")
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


def _for_json(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.Binary).bin.encode("hex"))


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": write_csv,
    ".tsv": lambda frame, path: write_csv(frame, path, separator="\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".json": lambda frame, path: _for_json(frame).write_json(path),
    ".jsonl": lambda frame, path: _for_json(frame).write_ndjson(path),
    ".xlsx": lambda frame, path: write_workbook([Sheet("Sheet1", frame)], path),
}
