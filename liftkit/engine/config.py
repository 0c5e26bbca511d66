"""How much of the machine liftkit may use."""

import math
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from liftkit.engine.address_space import spare_bytes
from liftkit.engine.fork import check_fork
from liftkit.errors import DataError

_HELD_BYTES = 10**9
_SURELY_HELD_BYTES = 2**25  # so that small jobs need not ask what the machine has
_PART_BYTES = 2**25
_PARTS_GROW_FROM = 2**33  # bytes in all
_WORKING_COPIES = 12  # a thread takes about eight times its part
_LEAST_BYTES = 10**6
_ENTERED_WITHIN = 0.2  # seconds from a call of `configure` to the start of its `with` block, at the most


class _Choice(AbstractContextManager[object]):
    """One call of `configure`. It holds for the process or, once `with` enters it, for that block alone."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values, self.made_within = values, _blocks.get()
        self._thread, self._settled_at = threading.get_ident(), time.monotonic() + _ENTERED_WITHIN
        self._is_entered = False
        for name in values:
            _lasting[name].append(self)

    def __enter__(self) -> None:
        _blocks.set((*_blocks.get(), self))
        if not self._is_entered:
            self._is_entered = True
            for name in self.values:
                _lasting[name].remove(self)

    def __exit__(self, *_: object) -> None:
        _blocks.set(tuple(block for block in _blocks.get() if block is not self))

    def lasts(self) -> bool:
        """Another thread may ask between the call and its `with`, so it waits until the caller has moved on."""
        if threading.get_ident() == self._thread:
            self._settled_at = 0
        while not self._is_entered and time.monotonic() < self._settled_at:
            time.sleep(0.001)
        return not self._is_entered


_blocks: ContextVar[tuple[_Choice, ...]] = ContextVar("blocks", default=())
_lasting: dict[str, list[_Choice]] = {"memory_limit": [], "threads": [], "spill_folder": []}


def configure(
    *,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    spill_folder: str | os.PathLike[str] | None = None,
) -> AbstractContextManager[object]:
    """Set what liftkit may use, from now on or for a `with` block.

    `memory_limit` is bytes or text such as "4GB". Files stream once their columns pass a quarter of it, or 1 GB.
    `spill_folder` is where temporary files go. Each defaults to its environment variable, such as
    `LIFTKIT_MEMORY_LIMIT`, and then to what the machine or its container offers. A `with` block holds only for
    the thread or async task that enters it.

        with lk.configure(memory_limit="2GB", threads=4):
            lk.gains("scored.parquet", "bought", "score")
    """
    given = {"memory_limit": memory_limit, "threads": threads, "spill_folder": spill_folder}
    return _Choice({name: _CHECKS[name](name, value) for name, value in given.items() if value is not None})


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
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):  # noqa: PTH112 (Path raises if it may not look)
        raise DataError(f"{name} must be a folder that exists and can be written in; got {str(value)!r}.")
    return folder.absolute()


_CHECKS: dict[str, Callable[[str, object], Any]] = {"memory_limit": _bytes, "threads": _count, "spill_folder": _folder}


def _chosen(name: str) -> Any:
    """The innermost block's value, unless a lasting one was set from inside that block."""
    block = next((each for each in reversed(_blocks.get()) if name in each.values), None)
    for choice in _lasting[name][::-1]:
        if (block is None or block in choice.made_within) and choice.lasts():
            return choice.values[name]
    return block and block.values[name]


def _setting(name: str) -> Any:
    check_fork()
    variable = f"LIFTKIT_{name.upper()}"
    return _chosen(name) or (_CHECKS[name](variable, os.environ[variable]) if os.environ.get(variable) else None)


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

    machine = _bytes("memory", duckdb.connect().sql("SELECT current_setting('memory_limit')").fetchall()[0][0])
    return int(min(machine, max(spare_bytes(), 4 * _SURELY_HELD_BYTES)))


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
