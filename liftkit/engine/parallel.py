"""The thread pool, and the limit on BLAS threads. Tasks are kept short, so that Ctrl-C takes effect quickly."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from liftkit.engine import progress
from liftkit.engine.arrays import Array, Ints
from liftkit.engine.config import thread_count
from liftkit.errors import LimitError
from liftkit.messages import Option

Task = TypeVar("Task")
Result = TypeVar("Result")

SCAN_ROWS = 2**19  # the rows in each task of a simple pass over a column

_WORKER_NAME = "liftkit-worker"
_WAKE_SECONDS = 0.1


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix=_WORKER_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[Task], Result], tasks: Iterable[Task], *, ahead: int | None = None) -> Iterator[Result]:
    """Yield each task's result in the tasks' order, so that sums do not depend on the number of threads.

    `ahead` caps how many results wait in memory.
    """
    count = len(tasks) if isinstance(tasks, Sized) else None
    if count in (0, 1) or threading.current_thread().name.startswith(_WORKER_NAME):
        yield from map(work, tasks)
        return
    waiting: deque[Future[Result]] = deque()
    pool, unstarted, done = _pool(thread_count()), iter(tasks), 0
    try:
        while True:
            waiting.extend(_submit(pool, work, task) for task in islice(unstarted, ahead and ahead - len(waiting)))
            if not waiting:
                return
            yield _result(waiting.popleft())
            if count:
                progress.advance((done := done + 1) / count)
    finally:
        for future in waiting:
            future.cancel()


def _submit(pool: ThreadPoolExecutor, work: Callable[[Task], Result], task: Task) -> Future[Result]:
    """The task runs under its caller's settings."""
    try:
        return pool.submit(copy_context().run, work, task)
    except RuntimeError as error:
        advice = "Use fewer, with " + Option("threads", ..., of="configure")
        raise LimitError(f"The system refused a worker thread: {error}. ", advice, ".") from error


def _result(future: Future[Result]) -> Result:
    # polars' signal handler makes the system resume a wait without a timeout, so Ctrl-C would go unheard.
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_WAKE_SECONDS)
    return future.result()


def run_all(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    return list(in_parallel(work, tasks))


def parallel_take(values: Array, places: Ints) -> Array:
    """Compute `values[places]` in parallel chunks. An index past the end takes the last value."""
    result = np.empty(len(places), values.dtype)
    run_all(lambda rows: values.take(places[rows], out=result[rows], mode="clip"), chunk_slices(len(places), 2**16))
    return result


def chunk_slices(n: int, size: int) -> list[slice]:
    """Cut `range(n)` into slices of at most `size`."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def run_both(first: Callable[[], Task], second: Callable[[], Result]) -> tuple[Task, Result]:
    """Run two different jobs at once."""
    jobs: list[Callable[[], Any]] = [first, second]
    first_result, second_result = run_all(lambda job: job(), jobs)
    return first_result, second_result


_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit applies to the whole process, so it is lifted when the last overlapping fit ends."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
