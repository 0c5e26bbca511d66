"""How every command runs: progress, Ctrl-C, notes, and errors as exit statuses."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, NoReturn

import click

from liftkit.cli.messages import in_options
from liftkit.cli.stderr import display
from liftkit.cli.stdout import discard
from liftkit.errors import LiftkitError, LiftkitWarning

ALERT, BAD_DATA, INTERRUPTED, CLOSED_PIPE = 3, 4, 130, 141

_TICK = 0.1
_NOTE_CHARACTERS = 400  # on a terminal

_reword: ContextVar[Callable[[str], str]] = ContextVar("reword", default=str)


def show_notes(notes: Iterable[object]) -> None:
    for note in notes:
        display.notes.append(_reword.get()(str(note)))
        shown = display.notes[-1]
        is_long = sys.stderr.isatty() and len(shown) > _NOTE_CHARACTERS
        display.say_now(f"Note: {shown[:_NOTE_CHARACTERS]}... (a pipe gets all of it)" if is_long else f"Note: {shown}")


def run_command(command: Callable[..., None], options: dict[str, Any]) -> None:
    """Run a command on a thread of its own, which leaves this one free to show progress and to hear Ctrl-C."""
    failures: list[BaseException] = []
    paths = [str(value) for name, value in options.items() if name == "file" or isinstance(value, os.PathLike)]
    reword = partial(in_options, arguments=_option_names(), paths=paths)

    def work() -> None:
        _reword.set(reword)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", LiftkitWarning)
                warnings.showwarning = lambda message, *_, **__: show_notes([message])
                command(**options)
            sys.stdout.flush()
        except BaseException as failure:
            failures.append(failure)

    worker = threading.Thread(target=copy_context().run, args=[work], daemon=True)
    # A report's messages name the keys of its spec, which are not options.
    with exit_statuses(str if "spec" in options else reword):
        display.start()
        worker.start()
        while worker.is_alive():
            worker.join(_TICK)
            display.tick()
        display.stop()
        if failures:
            raise failures[0]


def _option_names() -> set[str]:
    root = click.get_current_context().find_root().command
    commands = root.commands.values() if isinstance(root, click.Group) else [root]
    return {
        each.name for command in commands for each in command.params if isinstance(each, click.Option) and each.name
    }


@contextmanager
def exit_statuses(reword: Callable[[str], str]) -> Iterator[None]:
    """A failure that is no fault in liftkit gets one line and its status, and no traceback."""
    try:
        yield
    except KeyboardInterrupt:
        _exit_now(INTERRUPTED, "Interrupted.")
    except BrokenPipeError:
        _exit_now(CLOSED_PIPE)
    except LiftkitError as error:
        _fail(reword(str(error)))
    except MemoryError:
        _fail("There is not enough memory. Use fewer rows, or a lower --memory-limit, so that files are read in parts.")
    except OSError as error:
        _fail(f"Could not use {error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")


def _say_last(line: str) -> None:
    try:
        display.stop()
        display.say_now(line)
    except OSError:  # standard error is itself on a full disk, or its terminal has gone
        discard(sys.stderr.fileno())


def _fail(message: str) -> NoReturn:
    _say_last(f"Error: {message}")
    with suppress(LiftkitError, OSError):
        sys.stdout.flush()
    sys.exit(BAD_DATA)


def _exit_now(status: int, line: str = "") -> NoReturn:
    """Leave without waiting for a long library call on another thread."""
    from liftkit.engine import scratch

    try:
        scratch.remove_all()
        if line:
            _say_last(line)
    finally:
        os._exit(status)
