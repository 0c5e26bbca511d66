"""How every command runs: progress, Ctrl-C, notes, and errors as exit statuses."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, NoReturn

from liftkit.cli.options import flag_of
from liftkit.cli.stderr import stderr
from liftkit.cli.stdout import discard
from liftkit.errors import LiftkitError, LiftkitWarning
from liftkit.messages import Message, Option, Part, PythonAdvice

USAGE, ALERT, BAD_DATA, INTERRUPTED, CLOSED_PIPE = 2, 3, 4, 130, 141

_TICK = 0.1
_NOTE_CHARACTERS = 400  # on a terminal


def in_command_words(message: str) -> str:
    """Write the message's options as those of the command line."""

    def reword(part: Part) -> str | Part:
        if not isinstance(part, Option):
            return part.elsewhere if isinstance(part, PythonAdvice) else part
        flag = "--source-sql" if (part.name, part.of) == ("sql", "source") else flag_of(part.name)
        if not part.has_value or part.value is True:
            return flag
        if isinstance(part.value, dict):
            return f"{flag} {','.join(f'{name}={value}' for name, value in part.value.items())}"
        values = part.value if isinstance(part.value, list | tuple) else [part.value]
        return " ".join(f"{flag} {'none' if value is None else repr(value)}" for value in values)

    return str(Message(message).reworded(reword))


def show_notes(notes: Iterable[str]) -> None:
    for note in map(in_command_words, notes):
        stderr.notes.append(note)
        is_long = sys.stderr.isatty() and len(note) > _NOTE_CHARACTERS
        stderr.say_now(f"Note: {note[:_NOTE_CHARACTERS]}... (a pipe gets all of it)" if is_long else f"Note: {note}")


def _show_warning(warning: Warning | str, *_: object, **__: object) -> None:
    show_notes([warning.message if isinstance(warning, LiftkitWarning) else str(warning)])


def run_command(command: Callable[..., None], options: dict[str, Any]) -> None:
    """Run a command on a thread of its own, which leaves this one free to show progress and to hear Ctrl-C."""
    failures: list[BaseException] = []

    def work() -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", LiftkitWarning)
                warnings.showwarning = _show_warning  # type: ignore[assignment]
                command(**options)
            sys.stdout.flush()
        except BaseException as failure:
            failures.append(failure)

    worker = threading.Thread(target=copy_context().run, args=[work], daemon=True)
    with exit_statuses():
        stderr.start()
        worker.start()
        while worker.is_alive():
            worker.join(_TICK)
            stderr.tick()
        stderr.stop()
        if failures:
            raise failures[0]


@contextmanager
def exit_statuses() -> Iterator[None]:
    """Unless a failure is a bug in liftkit, it gets one line and an exit status, and no traceback."""
    try:
        yield
    except KeyboardInterrupt:
        _exit_now(INTERRUPTED, "Interrupted.")
    except BrokenPipeError:
        _exit_now(CLOSED_PIPE)
    except LiftkitError as error:
        _fail(in_command_words(error.message), USAGE if error.code == "usage" else BAD_DATA)
    except MemoryError:
        _fail("There is not enough memory. Use fewer rows, or a lower --memory-limit, so that files are read in parts.")
    except OSError as error:
        _fail(f"Could not use {error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")


def _say_last(line: str) -> None:
    try:
        stderr.stop()
        stderr.say_now(line)
    except OSError:  # standard error is itself on a full disk, or its terminal has gone
        discard(sys.stderr.fileno())


def _fail(message: str, status: int = BAD_DATA) -> NoReturn:
    _say_last(f"Error: {message}")
    with suppress(LiftkitError, OSError):
        sys.stdout.flush()
    sys.exit(status)


def _exit_now(status: int, line: str = "") -> NoReturn:
    """Leave without waiting for a long library call on another thread."""
    from liftkit.engine import scratch

    try:
        scratch.remove_all()
        if line:
            _say_last(line)
    finally:
        os._exit(status)
