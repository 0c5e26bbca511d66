"""Standard error: notes, and on a terminal one line of progress."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from liftkit.engine import progress
from liftkit.phrases import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


class Stderr:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._bar: Progress | None = None
        self._due: float | None = None
        self._told_of_compiling = False
        self._held: list[str] | None = None
        # A page shows the name of the file that the command reads, and the notes so far.
        self.subject = ""
        self.notes: list[str] = []

    def start(self) -> None:
        self.notes = []
        self._due = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else None

    def stop(self) -> None:
        with self._lock:
            self._due = None
            self._hide()

    def say(self, line: str) -> None:
        if self._held is None:
            self.say_now(line)
        else:
            self._held.append(line)

    def say_now(self, line: str) -> None:
        with self._lock:
            self._hide()
            print(printable(line), file=sys.stderr, flush=True)

    @contextmanager
    def on_success(self) -> Iterator[None]:
        """Hold back messages such as "Saved the model" until the block has succeeded."""
        held = self._held = list[str]()
        try:
            yield
        finally:
            self._held = None
        for line in held:
            self.say(line)

    def tick(self) -> None:
        """Redraw the progress bar, which appears once a command has run for a second."""
        with self._lock:
            if progress.current.has_compiled and not self._told_of_compiling:
                self._told_of_compiling = True
                self.say_now("Compiling for this machine, which can take 20 seconds the first time.")
            if self._due is None or time.monotonic() < self._due:
                return
            bar = self._bar = self._bar or _new_bar()
            task, fraction = bar.tasks[0], progress.current.fraction
            task.description = printable(progress.current.stage)
            task.total, task.completed = (None, 0) if fraction is None else (1, fraction)
            bar.refresh()

    def _hide(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar


stderr = Stderr()
