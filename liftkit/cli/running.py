"""How every command runs: progress, Ctrl-C, notes, and errors as exit statuses."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from liftkit.cli.display import display
from liftkit.errors import LiftkitError, LiftkitWarning, with_source_options

ALERT, BAD_DATA, INTERRUPTED, CLOSED_PIPE = 3, 4, 130, 141

_TICK = 0.1
_NOTE_CHARACTERS = 400  # on a terminal

_KEYWORDS = (
    "categorical|exclude|positive|layout|basket|item|quantity|separator|sheet|table|by|amount|sort|top|antecedent"
    "|reference|solver|l1|l2|control|treatment|name"
)
_AS_OPTIONS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"lk\.configure\((\w+)=\.\.\.\)", lambda found: f"--{found[1].replace('_', '-')}"),
    (r"\bsql=", "--source-sql"),
    (r"pass data\..*\)\.$", "drop them from the file."),
    (rf"(?<![\w'=])({_KEYWORDS})=\[?('[^']*'|\d+)\]?", r"--\1 \2"),
    (rf"(?<![\w'=])({_KEYWORDS})=(?=[ .,]|$)", r"--\1"),
    (
        r"(?<![\w'-])(m(?:in|ax)_[a-z]+|base_rate|at_least|log_start|log_end|f[pn]_cost)\b",
        lambda found: f"--{found[1].replace('_', '-')}",
    ),
)


def _in_options(message: str) -> str:
    """The library's messages show Python calls; here the same ways out are options."""
    message = with_source_options(message, lambda name, value: f"--{name.replace('_', '-')} {value}")
    for pattern, replacement in _AS_OPTIONS:
        message = re.sub(pattern, replacement, message)
    return message


def show_notes(notes: Iterable[object]) -> None:
    for note in notes:
        display.notes.append(_in_options(str(note)))
        shown = display.notes[-1]
        is_long = sys.stderr.isatty() and len(shown) > _NOTE_CHARACTERS
        display.say(f"Note: {shown[:_NOTE_CHARACTERS]}... (a pipe gets all of it)" if is_long else f"Note: {shown}")


def supervised(command: Callable[..., None], options: dict[str, Any]) -> None:
    """Run a command on a thread of its own, which leaves this one free to show progress and to hear Ctrl-C."""
    failures: list[BaseException] = []

    def work() -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", LiftkitWarning)
                warnings.showwarning = lambda message, *_, **__: show_notes([message])
                command(**options)
            sys.stdout.flush()
        except BaseException as failure:
            failures.append(failure)

    worker = threading.Thread(target=work, daemon=True)
    try:
        display.start()
        worker.start()
        while worker.is_alive():
            worker.join(_TICK)
            display.tick()
        display.stop()
        if failures:
            raise failures[0]
    except KeyboardInterrupt:
        display.stop()
        display.say("Interrupted.")
        _exit_now(INTERRUPTED)
    except LiftkitError as error:
        # A report's messages name the keys of its spec, which are not options.
        display.say(f"Error: {error if 'spec' in options else _in_options(str(error))}")
        sys.exit(BAD_DATA)
    except BrokenPipeError:
        _exit_now(CLOSED_PIPE)


def _exit_now(status: int) -> None:
    """Leave without waiting for a long library call on another thread."""
    from liftkit.runtime import scratch

    scratch.remove_all()
    os._exit(status)
