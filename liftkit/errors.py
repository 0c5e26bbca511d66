"""What liftkit raises and warns with, and the phrases that its messages share."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import SupportsInt

_PACKAGE = __file__.rpartition(os.sep)[0] + os.sep
# Messages hold users' names and values as `repr` shows them. An apostrophe inside a word opens nothing.
QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


class LiftkitError(ValueError):
    """Base of every error that liftkit raises on purpose."""


class DataError(LiftkitError):
    """The data or the arguments cannot give a right answer."""


class AmbiguityError(DataError):
    """Text could be read two ways."""


class LimitError(LiftkitError):
    """The work asked for is past a stated limit."""


class LiftkitWarning(UserWarning):
    """Something was left out, merged or filled in on the way to a table."""


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Within it, notes go to a list and are not issued, for a caller that keeps notes of its own."""
    notes: list[str] = []
    token = _collector.set(notes)
    try:
        yield notes
    finally:
        _collector.reset(token)


def warn(notes: Iterable[str]) -> None:
    """Issue notes as warnings, from the line that called the public function."""
    if (collector := _collector.get()) is not None:
        collector.extend(notes)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, LiftkitWarning, stacklevel=level)


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ImportError as error:
        way_out = f"In liftkit's folder, run: pip install '.[{extra}]'"
        raise LiftkitError(f"{what} needs {error.name or extra}, which is not installed. {way_out}") from error


def with_source_options(message: str, written: Callable[[str, str], str]) -> str:
    """Messages show `lk.source(path, name=value)`, which a command or a spec writes in its own way."""
    pattern = rf"{QUOTED}|lk\.source\(path, (\w+)=({QUOTED}|\d+)\)"
    return re.sub(pattern, lambda found: written(found[1], found[2]) if found[1] else found[0], message)


def printable(text: str) -> str:
    """Control characters in users' text would be commands to the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def counted(n: SupportsInt, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{int(n):,} {noun}{'' if n == 1 else 's'}"


class RowNote(str):
    """A note that counts rows. Those made on separate parts of a table add up, through `merged_notes`."""

    form: tuple[str, str, str]
    rows: int
    examples: list[object]

    @classmethod
    def of(cls, before: str, rows: SupportsInt, noun: str, after: str, examples: Iterable[object] = ()) -> "RowNote":
        examples = list(examples)
        note = cls(f"{before}{counted(rows, noun)}{f' ({listed(examples)})' if examples else ''}{after}")
        note.form, note.rows, note.examples = (before, noun, after), int(rows), examples
        return note


def merged_notes(by_part: Iterable[Iterable[str]]) -> list[str]:
    merged: dict[object, str] = {}
    for note in (note for notes in by_part for note in notes):
        key = note.form if isinstance(note, RowNote) else note
        if isinstance(note, RowNote) and isinstance(earlier := merged.get(key), RowNote):
            examples = sorted({*earlier.examples, *note.examples}, key=lambda each: (each is not None, str(each)))
            note = RowNote.of(note.form[0], earlier.rows + note.rows, *note.form[1:], examples)
        merged[key] = note
    return list(map(str, merged.values()))


def _shortened(shown: str) -> str:
    """It keeps its closing quote, which tells a reader and the command line where the user's text ends."""
    return shown if len(shown) <= 80 else shown[:76].rstrip("\\") + "..." + shown[-1]


def listed(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    shown = ", ".join(_shortened(repr(value)) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choices, or nothing if none is near."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(name.lower(), by_lower_case, n=3)
    near = near or [choice for choice in by_lower_case if name.strip() and name.lower() in choice][:3]
    return f" Did you mean {' or '.join(repr(by_lower_case[match]) for match in near)}?" if near else ""
