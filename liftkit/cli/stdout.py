"""Standard output that is written in full, or fails aloud."""

import io
import os
import sys
from typing import Any

from liftkit.errors import DataError


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            discard(self.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise DataError(f"Could not write all of the standard output: {error.strerror}.") from error


def discard(descriptor: int) -> None:
    """Python flushes its streams as it exits, and one that failed again would change the exit status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def secure_streams() -> None:
    """Under PYTHONUNBUFFERED, Python ignores a write that the disk took only part of. A buffer writes the rest."""
    if sys.stdout is None:  # closed by the shell, so writing must fail
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Output(os.open(os.devnull, os.O_RDONLY), "w")))
    elif not sys.stdout.isatty():
        output = io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, sys.stdout.encoding, sys.stdout.errors)
    if sys.stderr is None:
        sys.stderr = io.TextIOWrapper(io.FileIO(os.devnull, "w"), errors="replace")
