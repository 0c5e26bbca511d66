"""Locking a report's folder and replacing a period atomically, so that a crash or a full disk loses nothing."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout
from xlsxwriter.exceptions import FileCreateError

from liftkit.engine.scratch import PREFIX, Scratch
from liftkit.errors import DataError
from liftkit.reporting.history import ANOTHER_FOLDER, HISTORY, INDEX, MANIFEST, read_manifest

_WAIT_SECONDS = 1800
_ASIDE = ".replaced-"


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Lock the folder, waiting for any other run to finish. Then clean up after any run that was killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=_WAIT_SECONDS):
            for aside in folder.glob(f"{_ASIDE}*"):
                home = folder / aside.name.removeprefix(_ASIDE)
                shutil.rmtree(aside) if home.exists() else aside.rename(home)
            for draft in folder.glob(f"{PREFIX}report-*"):
                shutil.rmtree(draft)
            yield
    except Timeout:
        fault = f"Another run has been writing to {folder} for half an hour."
        raise DataError(fault, " Let it finish, or stop it.", code="folder_locked") from None
    except (OSError, FileCreateError, pl.exceptions.ComputeError) as error:
        fault = f"Could not write the report in {folder}: {getattr(error, 'strerror', None) or error}."
        raise DataError(fault, " Earlier reports are as they were.", code="write_failed") from error


def refuse_foreign_files(folder: Path, period: str) -> None:
    """Refuse to replace a period's folder or an index.html that liftkit did not write."""
    target, index = folder / period, folder / INDEX
    advice = " Move it away, or name " + ANOTHER_FOLDER + "."
    if target.exists() and not (target / MANIFEST).exists() and (not target.is_dir() or any(target.iterdir())):
        raise DataError(f"{target} exists and is not a liftkit report.", advice, code="folder_taken")
    if index.exists() and b'name="generator" content="liftkit"' not in index.read_bytes()[:1000]:
        raise DataError(f"{index} exists and is not liftkit's.", advice, code="folder_taken")


@contextmanager
def atomic_publish(folder: Path, period: str) -> Iterator[Path]:
    """Yield a scratch folder for the period's folder, the history and the index. Publish them once all are on disk."""
    scratch = Scratch(inside=folder, label="report-")
    try:
        (scratch.path / period).mkdir()
        yield scratch.path
        _copy_user_files(folder / period, scratch.path / period)
        for path in scratch.path.rglob("*"):
            _flush(path)
        _swap(scratch.path / period, folder / period)
        for name in (HISTORY, INDEX):
            (scratch.path / name).replace(folder / name)
        _flush(folder)
    finally:
        scratch.remove()


def _copy_user_files(old: Path, new: Path) -> None:
    """Copy the files that a user added to the period's folder, so that a rerun keeps them."""
    if manifest := read_manifest(old):
        ours = {old / name for name in (*manifest.files, MANIFEST)}
        for path in old.rglob("*"):
            copy = new / path.relative_to(old)
            if path not in ours and (path.is_symlink() or not path.is_dir()):
                if copy.exists():
                    raise DataError(f"{path} is not part of the last report, and would be lost. Move it away.")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy, follow_symlinks=False)


def _flush(path: Path) -> None:
    if not path.is_symlink() and (os.name == "posix" or path.is_file()):
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _swap(new: Path, target: Path) -> None:
    if not target.exists():
        new.rename(target)
    elif not _try_exchange(new, target):
        # A kill between these two renames leaves the old folder set aside. The next run puts it back.
        aside = target.rename(target.with_name(_ASIDE + target.name))
        new.rename(target)
        shutil.rmtree(aside)


def _try_exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, and return whether the system could. Python has no call for this."""
    paths, at_cwd, exchange = (os.fsencode(first), os.fsencode(second)), -100, 2
    library = ctypes.CDLL(None) if sys.platform in ("linux", "darwin") else None
    if hasattr(library, "renameat2"):
        return bool(library and library.renameat2(at_cwd, paths[0], at_cwd, paths[1], exchange) == 0)
    return bool(library and hasattr(library, "renamex_np") and library.renamex_np(*paths, exchange) == 0)
