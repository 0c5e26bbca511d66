"""The text of notes and errors, kept in parts so that no code has to parse it.

A message is a string that also remembers what it was made from. Python, the command line and a report's spec each
write an `Option` in their own way. Join parts with `+` or pass them one by one: an f-string would flatten them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, SupportsInt

from liftkit.phrases import counted, listed

NO_VALUE: Any = type("NoValue", (), {"__reduce__": lambda _: "NO_VALUE", "__module__": __name__})()


class Part:
    """A piece of a message that code may need to find or to reword. `str` gives the wording for Python."""

    def __add__(self, other: "str | Part") -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


@dataclass(frozen=True)
class Option(Part):
    """An argument. `Option("by")` reads `by`, `Option("by", ...)` reads `by=`, and `Option("top", 5)` reads `top=5`.

    `of` names the call that takes it, if that is `lk.source` or `lk.configure` and not the analysis itself.
    """

    name: str
    value: Any = NO_VALUE
    of: Literal["source", "configure"] | None = None

    @property
    def has_value(self) -> bool:
        return self.value is not NO_VALUE and self.value is not ...

    def __str__(self) -> str:
        if self.value is NO_VALUE:
            return self.name
        argument = f"{self.name}={repr(self.value) if self.has_value else '...' if self.of else ''}"
        return {None: argument, "source": f"lk.source(path, {argument})", "configure": f"lk.configure({argument})"}[
            self.of
        ]


@dataclass(frozen=True)
class PythonAdvice(Part):
    """Advice that is Python code, with words to use in its place on the command line and in a spec."""

    code: str
    elsewhere: str = "drop them from the file"

    def __str__(self) -> str:
        return self.code


@dataclass(frozen=True)
class Count(Part):
    """A number of rows or lines, with examples of their values. Counts from separate partitions add up."""

    n: SupportsInt
    noun: str = "row"
    examples: tuple[object, ...] = ()

    def __str__(self) -> str:
        return counted(self.n, self.noun) + (f" ({listed(self.examples)})" if self.examples else "")


@dataclass(frozen=True)
class RowNumber(Part):
    """A row's number, from 1. One that was counted within a partition is moved to its place in the whole table."""

    number: SupportsInt

    def __str__(self) -> str:
        return f"{int(self.number):,}"


class Message(str):
    """`code` names the kind of message, such as "leak", and `columns` are the user's columns that it is about."""

    parts: tuple[str | Part, ...]
    code: str | None
    columns: tuple[str, ...]

    def __new__(cls, *parts: str | Part, code: str | None = None, columns: Iterable[str] = ()) -> "Message":
        inner = [part for part in parts if isinstance(part, Message)]
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(each for part in parts for each in (part.parts if isinstance(part, Message) else [part]))
        message.code = code or next((part.code for part in inner if part.code), None)
        message.columns = tuple(dict.fromkeys([*columns, *(name for part in inner for name in part.columns)]))
        return message

    def __add__(self, other: str | Part) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    @property
    def options(self) -> tuple[Option, ...]:
        """The arguments that would mend the matter."""
        return tuple(part for part in self.parts if isinstance(part, Option))

    def reworded(self, reword: Callable[[Part], str | Part]) -> "Message":
        """A copy in which `reword` has replaced each part that is not plain text."""
        parts = (part if isinstance(part, str) else reword(part) for part in self.parts)
        return Message(*parts, code=self.code, columns=self.columns)
