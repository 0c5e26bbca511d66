"""Temporary folders. They hold customers' rows, so their process removes them or, if it is killed, the next run does.

The process locks a file in its folder, and the system frees that lock however the process ends. The file holds the
folder's name, which tells liftkit's folders from any others.
"""

import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from liftkit.engine.config import spill_folder

if sys.platform != "win32":
    import fcntl

PREFIX = ".liftkit-"
_LOCK = ".liftkit-lock"

in_use = threading.RLock()  # held during steps that `remove_all` must not interrupt


class _Root:
    """A process's locked folder in one parent. Its scratch folders share the lock, since a glob may need thousands."""

    def __init__(self, parent: Path, label: str) -> None:
        remove_abandoned(parent)
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX + label, dir=parent))
        try:
            lock = (self.path / _LOCK).open("xb", buffering=0)
        except OSError:
            self.path.rmdir()
            raise
        self.remove = weakref.finalize(self, _in_process, os.getpid(), partial(_delete, self.path, lock))
        _live.add(self)
        with suppress(OSError):  # if locking fails, the name is not written, so no other run removes the folder
            if sys.platform != "win32":
                fcntl.flock(lock, fcntl.LOCK_EX)
            lock.write(os.fsencode(self.path.name))
            _link_to(self.path).symlink_to(self.path)


_live = weakref.WeakSet[_Root]()
_roots = weakref.WeakValueDictionary[tuple[int, Path, str], _Root]()


class Scratch:
    def __init__(self, inside: Path | None = None, label: str = "") -> None:
        parent = Path(inside or spill_folder() or tempfile.gettempdir()).absolute()
        root = _roots.get(key := (os.getpid(), parent, label))
        if root is None or not root.path.exists():
            root = _roots[key] = _Root(parent, label)
        self.path = Path(tempfile.mkdtemp(dir=root.path))
        self.remove = weakref.finalize(self, _in_process, os.getpid(), partial(_leave, root, self.path))


def _in_process(owner: int, remove: Callable[[], None]) -> None:
    if owner == os.getpid():  # a forked process must leave its parent's folders
        remove()


def _leave(_: _Root, folder: Path) -> None:
    """The first argument keeps the root alive until this is called."""
    shutil.rmtree(folder, ignore_errors=True)


def _link_to(folder: Path) -> Path:
    """A link in the system's temporary folder leads the next run to a folder elsewhere."""
    return Path(tempfile.gettempdir(), folder.name)


def _delete(folder: Path, lock: IO[bytes]) -> None:
    """Remove the lock last, so that a kill half way leaves a folder that the next run still recognises."""
    with suppress(OSError), lock:
        for entry in folder.iterdir():
            shutil.rmtree(entry, ignore_errors=True)  # this skips the lock, which is not a folder
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        if (link := _link_to(folder)).readlink() == folder:
            link.unlink()


def _renew_in_use() -> None:
    global in_use
    in_use = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_in_use)  # the thread that held it is not in the child


def remove_all() -> None:
    """Remove every folder, just before the process exits. No other thread can acquire `in_use` afterwards."""
    in_use.acquire()
    for root in list(_live):
        root.remove()


def remove_abandoned(inside: Path | None = None) -> None:
    """Remove what killed runs left in `inside`, in the spill folder and in the system's temporary folder."""
    for parent in {inside, spill_folder(), None}:
        with suppress(OSError):
            place = parent or Path(tempfile.gettempdir())
            for name in os.listdir(place):  # noqa: PTH208 (a Path for every file is slow in a large folder)
                if name.startswith(PREFIX):
                    with suppress(OSError):  # a live run's lock raises this
                        _sweep_one(place / name)


def _sweep_one(entry: Path) -> None:
    folder = entry.readlink() if entry.is_symlink() else entry
    if folder.name != entry.name or not _is_own(entry):
        return
    if entry == _link_to(folder) and not folder.exists():
        entry.unlink()
    elif _is_own(folder) and not folder.is_symlink():
        if sys.platform == "win32":
            (folder / _LOCK).rename(folder / _LOCK)  # Windows refuses while its owner has it open
        with (folder / _LOCK).open("r+b", buffering=0) as lock:
            if sys.platform != "win32":
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock.read() == os.fsencode(folder.name):
                _delete(folder, lock)


def _is_own(path: Path) -> bool:
    return sys.platform == "win32" or path.lstat().st_uid == os.geteuid()
