"""`Partitioned`: map, reduce and shuffle over partitions, which may be in memory, on disk or on Spark."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from liftkit.engine import progress
from liftkit.engine.arrays import Ints
from liftkit.engine.config import part_bytes, thread_count
from liftkit.engine.jit import kernel
from liftkit.engine.parallel import in_parallel
from liftkit.engine.spill import Place, Spill

Part = TypeVar("Part", covariant=True)
Piece = TypeVar("Piece")
Result = TypeVar("Result")

Split = Callable[[Part], Iterable[tuple[int, Piece]]]
Merge = Callable[[int, Iterator[Piece]], Result]


def add_summaries(first: Any, second: Any) -> Any:
    """Add two summaries. Plain tuples and lists are added element by element."""
    if type(first) in (tuple, list):
        return type(first)(add_summaries(one, other) for one, other in zip(first, second, strict=True))
    return first + second


class Partitioned(ABC, Generic[Part]):
    """A work function may be run again, or in another process, so it must have no side effects."""

    pass_rows = 0  # the fixed cost of a pass, as the number of rows that would take as long

    @abstractmethod
    def map(self, work: Callable[[Part], Result]) -> "Partitioned[Result]":
        """Transform each partition. Without `cache`, the work may be repeated on every pass."""

    @abstractmethod
    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        """Make one pass, and yield each partition's result in order."""

    def reduce(self, work: Callable[[Part], Result], add: Callable[[Result, Result], Result] = add_summaries) -> Result:
        return reduce(add, self.collect(work))

    @abstractmethod
    def cache(self) -> "Partitioned[Part]":
        """Compute the partitions once, and keep them for several passes."""

    @abstractmethod
    def shuffle(
        self, split: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "Partitioned[Result]":
        """`split` cuts a partition into pieces with keys below `keys`. `merge` makes a partition of one key's pieces.

        `size` estimates the bytes of all pieces.
        """

    @abstractmethod
    def only(self, keys: range) -> "Partitioned[Part]":
        """After a shuffle, select the partitions that have these keys."""

    def partitions_for(self, size: float) -> int:
        """Choose how many partitions a shuffle of `size` bytes should make."""
        return max(math.ceil(size / (2 * part_bytes(size))), 1)


class InMemory(Partitioned[Part]):
    """A single partition in memory. The work on it may use threads itself."""

    def __init__(self, part: Part) -> None:
        self.part = part

    def map(self, work: Callable[[Part], Result]) -> "InMemory[Result]":
        return InMemory(work(self.part))

    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        yield work(self.part)

    def cache(self) -> "InMemory[Part]":
        return self

    def shuffle(
        self, split: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "InMemory[Result]":
        return InMemory(merge(0, (piece for _, piece in split(self.part))))

    def only(self, keys: range) -> "InMemory[Part]":
        return self

    def partitions_for(self, size: float) -> int:
        return 1


def only_part(parts: Partitioned[Result]) -> Result:
    """Return the single partition of data that was read whole."""
    assert isinstance(parts, InMemory)
    part: Result = parts.part
    return part


Loaders = Iterable[tuple[int, Callable[[], Part]]]


class Streamed(Partitioned[Part]):
    """Partitions that are loaded one by one from a source or a spill file. Each thread works on its own partition."""

    def __init__(self, loaders: Callable[[], Loaders[Part]], count: float | None = None) -> None:
        self._loaders, self._count = loaders, count

    def map(self, work: Callable[[Part], Result]) -> "Streamed[Result]":
        def compute(load: Callable[[], Part]) -> Result:
            return work(load())

        return Streamed(lambda: ((key, partial(compute, load)) for key, load in self._loaders()), self._count)

    def _keyed(self, work: Callable[[Part], Result]) -> Iterator[tuple[int, Result]]:
        results = in_parallel(lambda loader: (loader[0], work(loader[1]())), self._loaders(), ahead=thread_count() + 1)
        for done, result in enumerate(results, 1):
            yield result
            if self._count:
                progress.advance(min(done / self._count, 1))

    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        return (result for _, result in self._keyed(work))

    def cache(self) -> "Streamed[Part]":
        spill = Spill()
        return _from_loaders([(key, partial(spill.get, place)) for key, place in self._keyed(spill.put)])

    def shuffle(
        self, split: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "Streamed[Result]":
        spill, places = Spill(), defaultdict[int, list[Place]](list)
        for pieces in self.collect(lambda part: [(key, spill.put(piece)) for key, piece in split(part)]):
            for key, place in pieces:
                places[key].append(place)

        def merge_pieces(key: int) -> Result:
            return merge(key, map(spill.get, places[key]))

        return _from_loaders([(key, partial(merge_pieces, key)) for key in sorted(places)])

    def only(self, keys: range) -> "Streamed[Part]":
        return _from_loaders([(key, load) for key, load in self._loaders() if key in keys])


def _from_loaders(loaders: list[tuple[int, Callable[[], Result]]]) -> Streamed[Result]:
    return Streamed(lambda: loaders, len(loaders))


def rows_by_key(keys: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """Yield each key below `count` that has rows, with the indexes of those rows in order."""
    order, ends = _by_key(keys.astype(np.uint32, copy=False), count)
    for key, (start, stop) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        if stop > start:
            yield key, order[start:stop]


def keys_of(hashes: Ints, count: int) -> Ints:
    """Cut the range of a 64-bit hash into `count` equal keys."""
    return np.asarray((hashes >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))


@kernel
def _by_key(keys: Ints, count: int) -> tuple[Ints, Ints]:
    cursors, order = np.zeros(count + 1, np.int64), np.empty(len(keys), np.uint32)
    for key in keys:
        cursors[key + 1] += 1
    for key in range(count):
        cursors[key + 1] += cursors[key]
    for row in range(len(keys)):
        order[cursors[keys[row]]] = row
        cursors[keys[row]] += 1
    return order, cursors[:count]
