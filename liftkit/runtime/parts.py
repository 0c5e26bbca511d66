"""Data in parts, each of which gives a small summary. Memory, disk and Spark differ only in who holds the parts."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, Generic, TypeVar

from liftkit.runtime import progress
from liftkit.runtime.settings import part_bytes, thread_count
from liftkit.runtime.spill import Place, Spill
from liftkit.runtime.threads import in_parallel

Part = TypeVar("Part", covariant=True)
Piece = TypeVar("Piece")
Result = TypeVar("Result")

Deal = Callable[[Part], Iterable[tuple[int, Piece]]]
Merge = Callable[[int, Iterator[Piece]], Result]


def added(first: Any, second: Any) -> Any:
    """Summaries add, and so do plain tuples and lists of them, place by place."""
    if type(first) in (tuple, list):
        return type(first)(added(one, other) for one, other in zip(first, second, strict=True))
    return first + second


class Parts(ABC, Generic[Part]):
    """Work may be done again, or in another process, so it must change nothing outside its own result."""

    pass_rows = 0  # a pass takes as long as this many rows would, however few it reads

    @abstractmethod
    def map(self, work: Callable[[Part], Result]) -> "Parts[Result]":
        """Unless they are `kept`, the new parts may be made anew for each pass."""

    @abstractmethod
    def each(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        """One pass: each part's summary, in the parts' order."""

    def total(self, work: Callable[[Part], Result], add: Callable[[Result, Result], Result] = added) -> Result:
        return reduce(add, self.each(work))

    @abstractmethod
    def kept(self) -> "Parts[Part]":
        """Made once, for several passes."""

    @abstractmethod
    def dealt(self, deal: Deal[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float) -> "Parts[Result]":
        """A shuffle. `deal` cuts a part into pieces with keys under `keys`; each key's pieces merge into a new part.

        `size` is roughly the bytes of all pieces.
        """

    @abstractmethod
    def only(self, keys: range) -> "Parts[Part]":
        """Those of some keys, after a shuffle."""

    def keys_for(self, size: float) -> int:
        """How many parts a shuffle of so many bytes should make."""
        return max(math.ceil(size / (2 * part_bytes(size))), 1)


class Whole(Parts[Part]):
    """One part, in memory. Threads work inside it."""

    def __init__(self, part: Part) -> None:
        self.part = part

    def map(self, work: Callable[[Part], Result]) -> "Whole[Result]":
        return Whole(work(self.part))

    def each(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        yield work(self.part)

    def kept(self) -> "Whole[Part]":
        return self

    def dealt(self, deal: Deal[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float) -> "Whole[Result]":
        return Whole(merge(0, (piece for _, piece in deal(self.part))))

    def only(self, keys: range) -> "Whole[Part]":
        return self

    def keys_for(self, size: float) -> int:
        return 1


def whole(parts: Parts[Result]) -> Result:
    """For work that needs every row at once, and has read them so."""
    assert isinstance(parts, Whole)
    part: Result = parts.part
    return part


Loaders = Iterable[tuple[int, Callable[[], Part]]]


class Streamed(Parts[Part]):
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

    def each(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        return (result for _, result in self._keyed(work))

    def kept(self) -> "Streamed[Part]":
        spill = Spill()
        return _listed([(key, partial(spill.get, place)) for key, place in self._keyed(spill.put)])

    def dealt(self, deal: Deal[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float) -> "Streamed[Result]":
        spill, places = Spill(), defaultdict[int, list[Place]](list)
        for pieces in self.each(lambda part: [(key, spill.put(piece)) for key, piece in deal(part)]):
            for key, place in pieces:
                places[key].append(place)

        def merged(key: int) -> Result:
            return merge(key, map(spill.get, places[key]))

        return _listed([(key, partial(merged, key)) for key in sorted(places)])

    def only(self, keys: range) -> "Streamed[Part]":
        return _listed([(key, load) for key, load in self._loaders() if key in keys])


def _listed(loaders: list[tuple[int, Callable[[], Result]]]) -> Streamed[Result]:
    return Streamed(lambda: loaders, len(loaders))
