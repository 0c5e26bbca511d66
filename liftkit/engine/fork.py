"""Refusing to work after a fork. The child has none of its parent's threads, so polars would wait for them forever."""

import os
import sys
from contextlib import suppress

_POLARS_THREADS = ("polars-0", "async-executor")

_had_threads = False  # whether polars had threads at the last fork
_has_lost_threads = False


def check_fork() -> None:
    if _has_lost_threads:
        from liftkit.errors import LiftkitError  # `import liftkit` loads this module, and should load little else

        raise LiftkitError(
            "liftkit cannot work in this process, which was forked after polars had started its threads. Spawn the "
            "workers instead, as multiprocessing.get_context('spawn') does, or use threads, or fork before any use "
            "of polars or liftkit."
        )


def _polars_has_threads() -> bool:
    """Importing polars starts no workers, so a server may load a model and then fork. Only Linux names threads."""
    if "polars" not in sys.modules:
        return False
    if not os.access("/proc/self/task", os.R_OK):
        return True
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208 (pathlib is slow to import)
        with suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:  # noqa: PTH123
            if name.read().decode(errors="replace").startswith(_POLARS_THREADS):
                return True
    return False


def _before_fork() -> None:
    global _had_threads
    _had_threads = _has_lost_threads or _polars_has_threads()


def _in_child() -> None:
    global _has_lost_threads
    _has_lost_threads = _had_threads


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
