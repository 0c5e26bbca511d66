"""Checking `ulimit -v`. The libraries reserve far more address space than they use, and abort or hang without it."""

import math
import os
import sys
from functools import cache

from liftkit.errors import LimitError
from liftkit.messages import Option

_PYTHON_BYTES = 100_000_000
_LIBRARY_BYTES = 1_600_000_000
_CORE_BYTES = 50_000_000  # stacks and buffers, over all the libraries' threads
_CHART_BYTES = 2**36  # for the JavaScript engine that draws charts
_M_ARENA_MAX = -8  # from malloc.h


def _limit() -> float:
    if sys.platform != "linux":  # no other system enforces the limit
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return math.inf if limit == resource.RLIM_INFINITY else limit


@cache
def _least_bytes() -> int:
    """Estimate the space needed, on top of what the program had reserved when it first called liftkit."""
    assert sys.platform == "linux"
    from pathlib import Path

    reserved = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    return max(reserved, _PYTHON_BYTES) + _LIBRARY_BYTES + _CORE_BYTES * len(os.sched_getaffinity(0))


def spare_bytes() -> float:
    """Return the address space that the limit leaves for data."""
    return math.inf if (limit := _limit()) == math.inf else limit - _least_bytes()


def check_address_space() -> None:
    """Call this before the libraries load."""
    _require(0, "liftkit")
    if _limit() < math.inf:
        _share_arenas()


def check_chart_space() -> None:
    _require(_CHART_BYTES, "drawing a chart")


def _require(size: int, what: str) -> None:
    if spare_bytes() < size:
        raise LimitError(
            f"This process may reserve {_limit() / 1e9:.2f} GB of address space (ulimit -v), and {what} needs "
            f"{(_least_bytes() + size) / 1e9:.2f} GB, most of which is never used. Raise that limit, and hold down "
            "the memory that is used with " + Option("memory_limit", ..., of="configure") + "."
        )


@cache
def _share_arenas() -> None:
    """Limit malloc's arenas. It would reserve 64 MB for each new thread, up to half a gigabyte for each core."""
    import ctypes

    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
