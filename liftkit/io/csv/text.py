"""Text files as lines."""

import gzip
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from liftkit.errors import DataError, LimitError
from liftkit.io.errors import translate_read_errors
from liftkit.limits import MAX_LINE_BYTES

SEPARATORS = (",", ";", "\t", "|")

_TAIL_BYTES = 2**17


def declared_separator(first_line: str) -> str | None:
    """That of Excel's `sep=;` line."""
    found = re.fullmatch(r'"?sep=(.)"?\n?', first_line, re.IGNORECASE)
    return found[1] if found else None


def wrong_encoding(file: Path, encoding: str) -> DataError:
    return DataError(
        f"{file} is not {encoding.upper()} text. Name its encoding, as in lk.source(path, encoding='cp949'); "
        "cp1252 and utf-16 are also common."
    )


def line_too_long(file: Path) -> LimitError:
    return LimitError(f"{file} has a line past the limit of {MAX_LINE_BYTES:,} bytes. Is it a text table?")


def last_lines(file: Path) -> list[str]:
    """Of a UTF-8 file."""
    is_gzip = file.suffix.lower() == ".gz"
    with gzip.open(file) if is_gzip else file.open("rb") as stream:
        if not is_gzip:
            stream.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
        blocks = deque(iter(lambda: stream.read(_TAIL_BYTES), b""), 2)
    return re.split(r"[\r\n]+", b"".join(blocks).decode(errors="replace"))[1:]


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[TextIO]:
    """The file's text with any line ends as newlines, and without a byte-order mark."""
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with (
            translate_read_errors(str(file)),
            opener(file, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as stream,
        ):
            yield stream
    except UnicodeError:
        raise wrong_encoding(file, encoding) from None
