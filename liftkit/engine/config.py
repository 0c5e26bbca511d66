"""`lk.configure`: the memory limit, the number of threads and the spill folder, and the sizes that follow from them."""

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
from liftkit.messages import Option

_HELD_BYTES = 10**9
_SURELY_HELD_BYTES = 2**25  # a job this small need not ask how much memory the machine has
_PART_BYTES = 2**25
_PARTS_GROW_FROM = 2**33  # bytes in the whole table
_WORKING_COPIES = 12  # a thread uses about eight times the bytes of its partition
_LEAST_BYTES = 10**6
_ENTERED_WITHIN = 0.2  # seconds from a call of `configure` to the start of its `with` block, at the most


class _Settings(AbstractContextManager[object]):
    """One call of `configure`. It holds for the process or, once `with` enters it, for that block alone."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values, self.made_within = values, _blocks.get()
        self._thread, self._enter_by = threading.get_ident(), time.monotonic() + _ENTERED_WITHIN
        self._is_entered = False
        for name in values:
            _process_wide[name].append(self)

    def __enter__(self) -> None:
        _blocks.set((*_blocks.get(), self))
        if not self._is_entered:
            self._is_entered = True
            for name in self.values:
                _process_wide[name].remove(self)

    def __exit__(self, *_: object) -> None:
        _blocks.set(tuple(block for block in _blocks.get() if block is not self))

    def is_process_wide(self) -> bool:
        """Another thread may ask between the call and its `with`, so that thread waits briefly to find out."""
        if threading.get_ident() == self._thread:
            self._enter_by = 0
        while not self._is_entered and time.monotonic() < self._enter_by:
            time.sleep(0.001)
        return not self._is_entered


_blocks: ContextVar[tuple[_Settings, ...]] = ContextVar("blocks", default=())
_process_wide: dict[str, list[_Settings]] = {"memory_limit": [], "threads": [], "spill_folder": []}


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
    given = {name: value for name, value in given.items() if value is not None}
    return _Settings({name: _CHECKS[name](Option(name, of="configure"), value) for name, value in given.items()})


def _bytes(name: str | Option, value: object) -> int:
    found = re.fullmatch(r"(?i)\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?(?:ytes)?\s*", str(value))
    size = found and float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index((found[2] or " ").lower())
    if not size or size < _LEAST_BYTES:
        raise DataError(name, f" must be a size of 1MB or more, such as '4GB'; got {value!r}.")
    return int(size)


def _count(name: str | Option, value: object) -> int:
    if not re.fullmatch(r"[1-9]\d{0,3}", str(value)):
        raise DataError(name, f" must be a whole number from 1 up; got {value!r}.")
    return int(str(value))


def _folder(name: str | Option, value: object) -> Path:
    folder = Path(str(value)).expanduser()
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):  # noqa: PTH112 (Path raises if it may not look)
        raise DataError(name, f" must be a folder that exists and can be written in; got {str(value)!r}.")
    return folder.absolute()


_CHECKS: dict[str, Callable[..., Any]] = {"memory_limit": _bytes, "threads": _count, "spill_folder": _folder}


def _configured(name: str) -> Any:
    """Return the innermost block's value, unless a process-wide value was set from inside that block."""
    block = next((each for each in reversed(_blocks.get()) if name in each.values), None)
    for settings in _process_wide[name][::-1]:
        if (block is None or block in settings.made_within) and settings.is_process_wide():
            return settings.values[name]
    return block and block.values[name]


def _setting(name: str) -> Any:
    check_fork()
    variable = f"LIFTKIT_{name.upper()}"
    return _configured(name) or (_CHECKS[name](variable, os.environ[variable]) if os.environ.get(variable) else None)


def is_default(name: str) -> bool:
    return _setting(name) is None


def thread_count() -> int:
    import polars as pl  # polars knows a container's share of the cores

    return _setting("threads") or pl.thread_pool_size()


def memory_limit() -> int:
    return _setting("memory_limit") or _default_memory_limit()


@cache
def _default_memory_limit() -> int:
    import duckdb  # duckdb's default is four fifths of the machine's memory, or of the container's

    machine = _bytes("memory", duckdb.connect().sql("SELECT current_setting('memory_limit')").fetchall()[0][0])
    return int(min(machine, max(spare_bytes(), 4 * _SURELY_HELD_BYTES)))


def spill_folder() -> Path | None:
    """None means the system's temporary folder."""
    folder: Path | None = _setting("spill_folder")
    return folder


def is_within_limit(size: float, share: float = 1.0) -> bool:
    return (size < _SURELY_HELD_BYTES and is_default("memory_limit")) or size <= share * memory_limit()


def is_held_whole(size: float) -> bool:
    """Whether columns of this size stay in memory. Work on them takes a few times their own bytes."""
    return size <= _HELD_BYTES and is_within_limit(size, 1 / 4)


def part_bytes(total: float, columns: int = 1) -> int:
    """Choose the size of a partition for a table of `total` bytes. Each column adds a fixed cost to a partition.

    A shuffle cuts every partition into one piece for each new partition. Partitions grow as the square root of the
    total, so that the number of pieces grows only in proportion to it.
    """
    wanted = _PART_BYTES * max(min(columns // 50 + 1, 4), math.sqrt(total / _PARTS_GROW_FROM))
    return min(int(wanted), memory_limit() // (_WORKING_COPIES * thread_count()))
