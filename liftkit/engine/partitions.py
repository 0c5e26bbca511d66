"""Data in parts, each of which gives a small summary. Memory, disk and Spark differ only in who holds the parts."""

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
    """Summaries add, and so do plain tuples and lists of them, place by place."""
    if type(first) in (tuple, list):
        return type(first)(add_summaries(one, other) for one, other in zip(first, second, strict=True))
    return first + second


class Partitioned(ABC, Generic[Part]):
    """Work may be done again, or in another process, so it must change nothing outside its own result."""

    pass_rows = 0  # a pass takes as long as this many rows would, however few it reads

    @abstractmethod
    def map(self, work: Callable[[Part], Result]) -> "Partitioned[Result]":
        """Unless they are `kept`, the new parts may be made anew for each pass."""

    @abstractmethod
    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        """One pass: each part's summary, in the parts' order."""

    def reduce(self, work: Callable[[Part], Result], add: Callable[[Result, Result], Result] = add_summaries) -> Result:
        return reduce(add, self.collect(work))

    @abstractmethod
    def cache(self) -> "Partitioned[Part]":
        """Made once, for several passes."""

    @abstractmethod
    def shuffle(
        self, deal: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "Partitioned[Result]":
        """A shuffle. `deal` cuts a part into pieces with keys under `keys`; each key's pieces merge into a new part.

        `size` is roughly the bytes of all pieces.
        """

    @abstractmethod
    def only(self, keys: range) -> "Partitioned[Part]":
        """Those of some keys, after a shuffle."""

    def partitions_for(self, size: float) -> int:
        """How many parts a shuffle of so many bytes should make."""
        return max(math.ceil(size / (2 * part_bytes(size))), 1)


class InMemory(Partitioned[Part]):
    """One part, in memory. Threads work inside it."""

    def __init__(self, part: Part) -> None:
        self.part = part

    def map(self, work: Callable[[Part], Result]) -> "InMemory[Result]":
        return InMemory(work(self.part))

    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        yield work(self.part)

    def cache(self) -> "InMemory[Part]":
        return self

    def shuffle(
        self, deal: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "InMemory[Result]":
        return InMemory(merge(0, (piece for _, piece in deal(self.part))))

    def only(self, keys: range) -> "InMemory[Part]":
        return self

    def partitions_for(self, size: float) -> int:
        return 1


def only_part(parts: Partitioned[Result]) -> Result:
    """For work that needs every row at once, and has read them so."""
    assert isinstance(parts, InMemory)
    part: Result = parts.part
    return part


Loaders = Iterable[tuple[int, Callable[[], Part]]]


class Streamed(Partitioned[Part]):
    """Parts that a source or a spill gives up one at a time. Each thread works on its own."""

    def __init__(self, loaders: Callable[[], Loaders[Part]], count: float | None = None) -> None:
        self._loaders, self._count = loaders, count

    def map(self, work: Callable[[Part], Result]) -> "Streamed[Result]":
        def made(load: Callable[[], Part]) -> Result:
            return work(load())

        return Streamed(lambda: ((key, partial(made, load)) for key, load in self._loaders()), self._count)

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
        self, deal: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "Streamed[Result]":
        spill, places = Spill(), defaultdict[int, list[Place]](list)
        for pieces in self.collect(lambda part: [(key, spill.put(piece)) for key, piece in deal(part)]):
            for key, place in pieces:
                places[key].append(place)

        def merged(key: int) -> Result:
            return merge(key, map(spill.get, places[key]))

        return _from_loaders([(key, partial(merged, key)) for key in sorted(places)])

    def only(self, keys: range) -> "Streamed[Part]":
        return _from_loaders([(key, load) for key, load in self._loaders() if key in keys])


def _from_loaders(loaders: list[tuple[int, Callable[[], Result]]]) -> Streamed[Result]:
    return Streamed(lambda: loaders, len(loaders))


def rows_by_key(keys: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """For each key under `count` that has rows: those rows, in order."""
    order, ends = _by_key(keys.astype(np.uint32, copy=False), count)
    for key, (start, stop) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        if stop > start:
            yield key, order[start:stop]


def keys_of(hashes: Ints, count: int) -> Ints:
    """Equal ranges of a 64-bit hash."""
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
