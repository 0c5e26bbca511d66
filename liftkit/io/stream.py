"""`Stream`, for a source that yields its rows in frames. The rows stay in memory if they fit, and stream if not."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Ints
from liftkit.engine.config import is_held_whole, is_within_limit, memory_limit, part_bytes
from liftkit.engine.partitions import Loaders, Partitioned, Streamed
from liftkit.errors import LimitError
from liftkit.io.table import HEAD_ROWS, Batch, Scan, Table
from liftkit.messages import Option

_FEWEST_ROWS = 256

Frames = Generator[pl.DataFrame, None, None]


def bytes_of(frame: pl.DataFrame) -> int:
    """Estimate the working size of a frame. A number takes at least 8 bytes, and text also has a 16-byte view."""
    sizes = (int(each.estimated_size()) + (16 * len(each) if each.dtype == pl.String else 0) for each in frame)
    return sum(max(size, 8 * frame.height) for size in sizes)


def too_large(title: str) -> LimitError:
    finding = f"The columns needed from {title} pass the memory limit of {memory_limit() / 1e6:,.0f} MB, and this job"
    advice = "Pass fewer rows, or raise the limit with " + Option("memory_limit", ..., of="configure")
    return LimitError(finding, " needs them all at once. ", advice, ".", code="memory_limit")


@dataclass(frozen=True)
class Stream:
    title: str
    frames: Callable[[list[str]], Frames]
    empty: Callable[[list[str]], pl.DataFrame]  # gives the columns' types, with no rows
    rows: float = 0  # an estimate, or 0 if there is none without reading
    is_repeatable: bool = True  # a query may be slow, or give other rows the next time
    ends: Callable[[list[str]], pl.DataFrame] | None = None  # gives the first and last rows without a pass

    def table(self, columns: list[str], parsing: ParseOptions | None = None) -> Table:
        return Table(self.title, columns, self, parsing or ParseOptions(), self.open)

    def __call__(self, names: list[str]) -> pl.DataFrame:
        with closing(self.frames(names)) as frames:
            held, is_all = self._start(frames, is_within_limit)
        if not is_all:
            raise too_large(self.title)
        return self._concat(held, names)

    def open(self, names: list[str]) -> Scan:
        with closing(self.frames(names)) as frames:
            held, is_all = self._start(frames, is_held_whole)
            if is_all:
                return Scan.whole(self._concat(held, names))
            head = pl.read_ipc(held[0].head(HEAD_ROWS).write_ipc(None).getvalue())  # a slice would keep the whole frame
            if not self.is_repeatable:
                size = part_bytes(0, len(names))  # the total size is not known
                every = chain((held.popleft() for _ in range(len(held))), frames)  # each is freed once it is spilled
                kept = Streamed(lambda: _batch_loaders(every, size)).cache()
                return Scan(head, lambda _: kept)
        sizes = {each.name: self.rows * bytes_of(each.to_frame()) / len(each) for each in held[0]}

        def parts(some: list[str]) -> Partitioned[Batch]:
            total = sum(map(sizes.__getitem__, some))
            size = part_bytes(total, len(some))
            return Streamed(lambda: _batch_loaders(self.frames(some), size), total / size)

        return Scan(head, parts)

    def _start(self, frames: Frames, fits: Callable[[float], bool]) -> tuple[deque[pl.DataFrame], bool]:
        """Read frames for as long as the whole table may still fit. Also return whether the table has ended."""
        held, size, rows = deque[pl.DataFrame](), 0, 0
        for frame in frames:
            if frame.height:
                held.append(frame)
                size, rows = size + bytes_of(frame), rows + frame.height
                if not fits(size * max(self.rows / rows, 1)):
                    return held, False
        return held, True

    def _concat(self, frames: deque[pl.DataFrame], names: list[str]) -> pl.DataFrame:
        return pl.concat(frames) if frames else self.empty(names)


def stream_of(table: Table) -> Stream:
    def frames(names: list[str]) -> Frames:
        yield table.fetch(names)

    if isinstance(table.fetch, Stream):
        return table.fetch
    return Stream(table.title, frames, lambda names: table.fetch(names).clear())


def without_rows(stream: Stream, rows: Ints) -> Stream:
    """Leave out the `rows`, which are sorted and count from 0."""

    def frames(names: list[str]) -> Frames:
        first = 0
        with closing(stream.frames(names)) as every:
            for frame in every:
                start, stop = np.searchsorted(rows, [first, first + frame.height])
                is_kept = np.ones(frame.height, bool)
                is_kept[rows[start:stop] - first] = False
                first += frame.height
                yield frame if start == stop else frame.filter(is_kept)

    return replace(stream, frames=frames)


def rebatch(frames: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """Yield the same rows in frames of about `size` bytes."""
    waiting, filled = list[pl.DataFrame](), 0.0
    for frame in filter(len, frames):
        a_row = bytes_of(frame) / frame.height
        for piece in frame.iter_slices(max(int(size / a_row), _FEWEST_ROWS)):
            waiting.append(piece)
            if (filled := filled + a_row * piece.height) >= size * 0.75:
                yield pl.concat(waiting)
                waiting, filled = [], 0.0
    if waiting:
        yield pl.concat(waiting)


def _batch_loaders(frames: Iterable[pl.DataFrame], size: int) -> Loaders[Batch]:
    first = 0
    for key, frame in enumerate(rebatch(frames, size)):
        yield key, partial(Batch, frame, first)
        first += frame.height
