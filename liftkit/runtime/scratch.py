"""Temporary folders that go away with their owner, or all at once when a command is interrupted."""

import shutil
import tempfile
import weakref
from pathlib import Path

PREFIX = ".liftkit-"

_live: "weakref.WeakSet[Scratch]" = weakref.WeakSet()


class Scratch:
    def __init__(self, inside: Path | None = None, label: str = "") -> None:
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX + label, dir=inside))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        _live.add(self)


def remove_all() -> None:
    for scratch in list(_live):
        scratch.remove()
