"""How a workload is checked and timed."""

import gc
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

_ROUNDS = 7
_SECONDS_A_CONTENDER = 4.0
_FEWEST_ROUNDS = 3
_PAUSE_SECONDS = 0.15  # BLAS and OpenMP threads spin for a while after their work


@dataclass(frozen=True)
class Contender:
    """Only `run` is timed. `answer` turns its result into a form that can be compared."""

    run: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: result


@dataclass(frozen=True)
class Workload:
    title: str
    target: float
    ours: Contender
    peers: dict[str, Contender]
    check: Callable[[Any, Any], None] = field(repr=False)  # raises unless our answer and a peer's agree
    allowed_seconds: float | None = None  # the time limit of a workload that has no peer


def measure(workload: Workload) -> dict[str, float]:
    """Return each contender's median seconds. The warm-up runs must agree, and then the contenders take turns."""
    expected = workload.ours.answer(workload.ours.run())
    first_runs = {}
    for name, peer in workload.peers.items():
        start = time.perf_counter()
        result = peer.run()
        first_runs[name] = time.perf_counter() - start
        try:
            workload.check(expected, peer.answer(result))
        except AssertionError as error:
            raise SystemExit(f"{workload.title}: {name} gives another answer. {error}") from error
        del result
    del expected

    # A peer that is far behind another cannot be the fastest.
    in_reach = 2 * min(first_runs.values(), default=0) + 1
    contenders = {"liftkit": workload.ours} | {
        name: peer for name, peer in workload.peers.items() if first_runs[name] < in_reach
    }
    seconds = {name: [] for name in contenders}
    for done in range(_ROUNDS):
        for name, contender in contenders.items():
            if done < _FEWEST_ROUNDS or sum(seconds[name]) < _SECONDS_A_CONTENDER:
                seconds[name].append(_timed(contender.run))
    limit = {"(the limit)": workload.allowed_seconds} if workload.allowed_seconds else {}
    return {name: statistics.median(each) for name, each in seconds.items()} | limit


def _timed(run: Callable[[], Any]) -> float:
    gc.collect()
    time.sleep(_PAUSE_SECONDS)
    start = time.perf_counter()
    result = run()
    elapsed = time.perf_counter() - start
    del result
    return elapsed
