"""Temporary folders that go away with their owner, or all at once when a command is interrupted."""

import shutil
import tempfile
import weakref
from pathlib import Path

from liftkit.runtime.settings import spill_folder

PREFIX = ".liftkit-"

_live: set[Path] = set()


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    _live.discard(path)


class Scratch:
    def __init__(self, inside: Path | None = None, label: str = "") -> None:
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX + label, dir=inside or spill_folder()))
        _live.add(self.path)
        self.remove = weakref.finalize(self, _remove, self.path)


def remove_all() -> None:
    for path in list(_live):
        _remove(path)
