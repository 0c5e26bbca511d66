"""Notes tell the user what was left out, merged or filled in. In Python they are issued as warnings."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from liftkit.errors import LiftkitWarning
from liftkit.messages import Count, Message, Part

_PACKAGE = __file__.rpartition(os.sep)[0] + os.sep

_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


def note(code: str, *parts: str | Part, columns: Iterable[str] = ()) -> Message:
    """A note of the kind `code`, such as "returns_left_out". To a user it is a string."""
    return Message(*parts, code=code, columns=columns)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Inside this block, `warn` adds its notes to the list and issues no warnings."""
    notes: list[str] = []
    token = _collector.set(notes)
    try:
        yield notes
    finally:
        _collector.reset(token)


def warn(notes: Iterable[str]) -> None:
    """Issue notes as warnings that point at the user's own line."""
    if (collector := _collector.get()) is not None:
        collector.extend(notes)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for each in notes:
        warnings.warn(each, LiftkitWarning, stacklevel=level)


def merged_notes(by_partition: Iterable[Iterable[str]]) -> list[str]:
    """Each note once. Notes that differ only in their `Count` become one, with the counts added up."""
    alike: dict[tuple[str, ...], list[Message]] = {}
    for each in (Message(each) for notes in by_partition for each in notes):
        wording = tuple(part.noun if isinstance(part, Count) else str(part) for part in each.parts)
        alike.setdefault(wording, []).append(each)
    return [_with_total_count(notes) for notes in alike.values()]


def _with_total_count(notes: list[Message]) -> Message:
    counts = [part for each in notes for part in each.parts if isinstance(part, Count)]
    if len(counts) < 2:
        return notes[0]
    examples = {example for count in counts for example in count.examples}
    in_order = sorted(examples, key=lambda each: (each is not None, str(each)))
    total = replace(counts[0], n=sum(int(count.n) for count in counts), examples=tuple(in_order))
    return notes[0].reworded(lambda part: total if isinstance(part, Count) else part)
