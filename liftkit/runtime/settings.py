"""How much of the machine liftkit may use."""

import math
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from liftkit.errors import DataError

_HELD_BYTES = 10**9
_SURELY_HELD_BYTES = 2**25  # so that small jobs need not ask what the machine has
_PART_BYTES = 2**25
_PARTS_GROW_FROM = 2**33  # bytes in all
_WORKING_COPIES = 12  # a thread takes about eight times its part
_LEAST_BYTES = 10**6

_chosen: dict[str, Any] = {}


def configure(
    *,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    spill_folder: str | os.PathLike[str] | None = None,
) -> AbstractContextManager[object]:
    """Set what liftkit may use, from now on or for a `with` block.

    `memory_limit` is bytes or text such as "4GB". Files stream once their columns pass a quarter of it, or 1 GB.
    `spill_folder` is where temporary files go. Each defaults to its environment variable, such as
    `LIFTKIT_MEMORY_LIMIT`, and then to what the machine or its container offers.

        with lk.configure(memory_limit="2GB", threads=4):
            lk.gains("scored.parquet", "bought", "score")
    """
    given = {"memory_limit": memory_limit, "threads": threads, "spill_folder": spill_folder}
    checked = {name: _CHECKS[name](name, value) for name, value in given.items() if value is not None}
    undo = ExitStack()
    undo.callback(_chosen.update, {name: _chosen.get(name) for name in checked})
    _chosen.update(checked)
    return undo


def _bytes(name: str, value: object) -> int:
    found = re.fullmatch(r"(?i)\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?(?:ytes)?\s*", str(value))
    size = found and float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index((found[2] or " ").lower())
    if not size or size < _LEAST_BYTES:
        raise DataError(f"{name} must be a size of 1MB or more, such as '4GB'; got {value!r}.")
    return int(size)


def _count(name: str, value: object) -> int:
    if not re.fullmatch(r"[1-9]\d{0,3}", str(value)):
        raise DataError(f"{name} must be a whole number from 1 up; got {value!r}.")
    return int(str(value))


def _folder(name: str, value: object) -> Path:
    folder = Path(str(value)).expanduser()
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise DataError(f"{name} must be a folder that exists and can be written in; got {str(value)!r}.")
    return folder.absolute()


_CHECKS: dict[str, Callable[[str, object], Any]] = {"memory_limit": _bytes, "threads": _count, "spill_folder": _folder}


def _setting(name: str) -> Any:
    variable = f"LIFTKIT_{name.upper()}"
    return _chosen.get(name) or (_CHECKS[name](variable, os.environ[variable]) if os.environ.get(variable) else None)


def is_default(name: str) -> bool:
    return _setting(name) is None


def thread_count() -> int:
    import polars as pl  # it reads a container's share of the cores

    return _setting("threads") or pl.thread_pool_size()


def memory_limit() -> int:
    return _setting("memory_limit") or _default_memory_limit()


@cache
def _default_memory_limit() -> int:
    import duckdb  # its default is four fifths of the machine's memory, or of the container's

    return _bytes("memory", duckdb.connect().sql("SELECT current_setting('memory_limit')").fetchall()[0][0])


def spill_folder() -> Path | None:
    """None for the system's temporary folder."""
    folder: Path | None = _setting("spill_folder")
    return folder


def is_within_limit(size: float, share: float = 1.0) -> bool:
    return (size < _SURELY_HELD_BYTES and is_default("memory_limit")) or size <= share * memory_limit()


def is_held_whole(size: float) -> bool:
    """Work on columns takes a few times their own bytes."""
    return size <= _HELD_BYTES and is_within_limit(size, 1 / 4)


def part_bytes(total: float, columns: int = 1) -> int:
    """Of rows that one thread works on at a time, out of `total` bytes. Each column costs a little to start.

    A shuffle cuts every part into a piece for every other. Parts grow as the root of the total, so that the number of
    pieces grows only as the total.
    """
    wanted = _PART_BYTES * max(min(columns // 50 + 1, 4), math.sqrt(total / _PARTS_GROW_FROM))
    return min(int(wanted), memory_limit() // (_WORKING_COPIES * thread_count()))
