"""Putting a period's folder in place so that a crash, a full disk or a second run leaves the last one whole."""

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
from liftkit.reporting.history import HISTORY, INDEX, MANIFEST, read_manifest

_WAIT_SECONDS = 1800
_ASIDE = ".replaced-"


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Waits for any other run, and clears up after one that was killed."""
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
        raise DataError(
            f"Another run has been writing to {folder} for half an hour. Let it finish, or stop it."
        ) from None
    except (OSError, FileCreateError, pl.exceptions.ComputeError) as error:
        raise DataError(
            f"Could not write the report in {folder}: {getattr(error, 'strerror', None) or error}. Earlier reports "
            "are as they were."
        ) from error


def refuse_strangers(folder: Path, period: str) -> None:
    """Files with our names that we did not write."""
    target, index = folder / period, folder / INDEX
    if target.exists() and not (target / MANIFEST).exists() and (not target.is_dir() or any(target.iterdir())):
        raise DataError(
            f"{target} exists and is not a liftkit report. Move it away, or name another folder with --out."
        )
    if index.exists() and b'name="generator" content="liftkit"' not in index.read_bytes()[:1000]:
        raise DataError(f"{index} exists and is not liftkit's. Move it away, or name another folder with --out.")


@contextmanager
def drafting(folder: Path, period: str) -> Iterator[Path]:
    """Gives a folder for the period's folder, the history and the index. Nothing moves until all are on the disk."""
    scratch = Scratch(inside=folder, label="report-")
    try:
        (scratch.path / period).mkdir()
        yield scratch.path
        _carry_over(folder / period, scratch.path / period)
        for path in scratch.path.rglob("*"):
            _flush(path)
        _swap(scratch.path / period, folder / period)
        for name in (HISTORY, INDEX):
            (scratch.path / name).replace(folder / name)
        _flush(folder)
    finally:
        scratch.remove()


def _carry_over(old: Path, new: Path) -> None:
    """What someone has put beside a report outlives a rerun."""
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
    elif not _exchanged(new, target):
        # Here a kill can fall between two steps. The old folder then lies aside, and the next run puts it back.
        aside = target.rename(target.with_name(_ASIDE + target.name))
        new.rename(target)
        shutil.rmtree(aside)


def _exchanged(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, where the system can: Python has no call for it."""
    paths, at_cwd, exchange = (os.fsencode(first), os.fsencode(second)), -100, 2
    library = ctypes.CDLL(None) if sys.platform in ("linux", "darwin") else None
    if hasattr(library, "renameat2"):
        return bool(library and library.renameat2(at_cwd, paths[0], at_cwd, paths[1], exchange) == 0)
    return bool(library and hasattr(library, "renamex_np") and library.renamex_np(*paths, exchange) == 0)
