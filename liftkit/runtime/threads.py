"""One thread pool, fed with short tasks so that Ctrl-C is never kept waiting."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from liftkit.runtime import progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORKER_NAME = "liftkit-worker"


def thread_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix=_WORKER_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task], *, ahead: int | None = None) -> Iterator[Result]:
    """Each task's result, in the tasks' order, so that sums do not depend on the number of threads.

    `ahead` caps how many results wait in memory.
    """
    if len(tasks) <= 1 or threading.current_thread().name.startswith(_WORKER_NAME):
        yield from map(work, tasks)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        for done in range(len(tasks)):
            waiting.extend(
                _pool().submit(work, task) for task in tasks[done + len(waiting) : done + (ahead or len(tasks))]
            )
            yield waiting.popleft().result()
            progress.advance((done + 1) / len(tasks))
    finally:
        for future in waiting:
            future.cancel()


def run_all(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    return list(in_parallel(work, tasks))


def spans(n: int, size: int) -> list[slice]:
    """`range(n)` cut into slices of at most `size`."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def both(first: Callable[[], Task], second: Callable[[], Result]) -> tuple[Task, Result]:
    """Two unlike jobs at once."""
    jobs: list[Callable[[], Any]] = [first, second]
    first_result, second_result = run_all(lambda job: job(), jobs)
    return first_result, second_result
