"""Standard output: a write that falls short is an error."""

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
    """Python flushes its streams as it exits. If a stream failed again then, the exit status would change."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def secure_streams() -> None:
    """Buffer the output. Under PYTHONUNBUFFERED, Python would not notice that the disk took only part of a write."""
    if sys.stdout is None:  # closed by the shell, so writing must fail
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Output(os.open(os.devnull, os.O_RDONLY), "w")))
    elif not sys.stdout.isatty():
        output = io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, sys.stdout.encoding, sys.stdout.errors)
    if sys.stderr is None:
        sys.stderr = io.TextIOWrapper(io.FileIO(os.devnull, "w"), errors="replace")
