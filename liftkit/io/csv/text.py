"""Opening text files, which may be gzipped, and reading their lines."""

import gzip
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from liftkit.io.errors import translate_read_errors, wrong_encoding

SEPARATORS = (",", ";", "\t", "|")

_TAIL_BYTES = 2**17


def declared_separator(first_line: str) -> str | None:
    """Return the separator that Excel's `sep=;` line declares, if this is such a line."""
    found = re.fullmatch(r'"?sep=(.)"?\n?', first_line, re.IGNORECASE)
    return found[1] if found else None


def last_lines(file: Path) -> list[str]:
    """Return the lines in the last 128 kB or more of a UTF-8 file."""
    is_gzip = file.suffix.lower() == ".gz"
    with gzip.open(file) if is_gzip else file.open("rb") as stream:
        if not is_gzip:
            stream.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
        blocks = deque(iter(lambda: stream.read(_TAIL_BYTES), b""), 2)
    return re.split(r"[\r\n]+", b"".join(blocks).decode(errors="replace"))[1:]


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file so that every line ends in a newline and a byte-order mark is skipped."""
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with (
            translate_read_errors(str(file)),
            opener(file, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as stream,
        ):
            yield stream
    except UnicodeError:
        raise wrong_encoding(file, encoding) from None
