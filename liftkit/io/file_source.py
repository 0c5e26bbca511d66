"""A path, folder or glob with its reading options, and the files that it names."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from liftkit.errors import DataError
from liftkit.io.multi_file.hive import partitioned_files
from liftkit.io.table import Fingerprint
from liftkit.phrases import did_you_mean


@dataclass(frozen=True)
class FileSource:
    """A path and the options for reading it, as `lk.source` returns them."""

    path: str
    table: str | None = None
    sql: str | None = None
    sheet: str | int | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None
    drop_first: int | None = None
    drop_last: int | None = None
    parameters: tuple[tuple[str, object], ...] = ()  # the values of each `$name` in `sql`
    report_zone: str | None = None  # a report sets this; `sql` then uses that time zone and may open no other file

    def files(self) -> list[Path]:
        """Return the file with exactly this name, the files of a partitioned folder, or else the glob's matches."""
        path = Path(self.path).expanduser()
        try:
            if path.is_file():
                return [path]
        except OSError as error:
            raise DataError(f"Could not read {self.path}: {error.strerror}.") from error
        if path.exists() and not path.is_dir():
            raise DataError(
                f"{self.path!r} is a pipe or a device, which cannot be read twice. Save it to a file first."
            )
        if path.is_dir():
            if files := partitioned_files(path):
                return files
            raise DataError(f"{self.path!r} is a folder. Name a file, or a glob such as '{path}/*.parquet'.")
        _refuse_closed_folders(path)
        found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if files := [file for file in found if file.is_file()]:
            return files
        siblings = (str(file) for file in path.parent.glob("*"))
        raise DataError(f"There is no file {self.path!r}.{did_you_mean(str(path), siblings) or ' Check the path.'}")

    def fingerprint(self) -> Fingerprint:
        stats = [file.stat() for file in self.files()]
        return Fingerprint(max(each.st_mtime for each in stats), [(each.st_mtime_ns, each.st_size) for each in stats])


def _refuse_closed_folders(pattern: Path) -> None:
    """A glob silently skips a folder that it may not read, so that folder's rows would go missing."""
    searched = (str(parent) for parent in pattern.parents if glob.escape(str(parent)) != str(parent))
    for folder in (each for parent in searched for each in glob.glob(parent + os.sep, recursive=True)):  # noqa: PTH207
        if not os.access(folder, os.R_OK | os.X_OK):
            raise DataError(
                f"Could not read the folder {folder!r}, which {str(pattern)!r} takes in. Check its permissions."
            )
