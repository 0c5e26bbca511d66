"""The errors that liftkit raises, and its warning."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from liftkit.messages import Message, Option, Part


class _HasMessage(Exception):
    default_code = "error"

    def __init__(self, *parts: str | Part, code: str | None = None, columns: Iterable[str] = ()) -> None:
        self.message = Message(*parts, code=code, columns=columns)
        self.code: str = self.message.code or self.default_code
        self.columns: tuple[str, ...] = self.message.columns
        self.options: tuple[Option, ...] = self.message.options
        super().__init__(self.message)


class LiftkitError(_HasMessage, ValueError):
    """Base of every error that liftkit raises on purpose.

    `code` names the kind of fault, `columns` are the user's columns at fault, and `options` would mend it.
    """


class DataError(LiftkitError):
    """The data or the arguments cannot give a right answer."""

    default_code = "bad_input"


class AmbiguityError(DataError):
    """Text could be read in two ways."""

    default_code = "ambiguous"


class LimitError(LiftkitError):
    """The work asked for is past a stated limit."""

    default_code = "limit"


class LiftkitWarning(_HasMessage, UserWarning):
    """A note: something was left out, merged or filled in. It has a `code`, `columns` and `options`, as errors do."""

    default_code = "note"


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Wrap the import of an optional library in this, so that the error says how to install it."""
    try:
        yield
    except ImportError as error:
        missing = f"{what} needs {error.name or extra}, which is not installed."
        raise LiftkitError(f"{missing} In liftkit's folder, run: pip install '.[{extra}]'", code="extra") from error
