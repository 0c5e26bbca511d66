"""A Spark DataFrame as a table in parts. Executors work on Arrow batches; only the DataFrame API is used."""

import math
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count, groupby
from operator import itemgetter
from typing import Any

import polars as pl

from liftkit.engine.config import configure, memory_limit
from liftkit.engine.parallel import chunk_slices
from liftkit.engine.partitions import Merge, Part, Partitioned, Piece, Result, Split, add_summaries
from liftkit.engine.spill import release_with_call, serialise
from liftkit.errors import LiftkitError, needs_extra
from liftkit.io.stream import resized, too_large
from liftkit.io.table import Batch, Scan, Table

with needs_extra("spark", "A Spark DataFrame"):
    import pandas  # noqa: F401  (Spark's Arrow workers need it)
    import pyarrow as pa
    from pyspark import StorageLevel, TaskContext
    from pyspark.errors import PySparkException
    from pyspark.sql import DataFrame, functions
    from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
    from pyspark.sql.types import StructField, StructType

_TITLE = "the Spark DataFrame"
_PACKED = "key int, place long, is_last boolean, chunk binary"
_CHUNK_BYTES = 2**20  # a whole part in one row would be copied several times on the JVM's heap
_PART_BYTES = 2**24
_BYTES_A_CELL = 32

Keyed = Iterator[tuple[int, Any]]


def spark_table(frame: DataFrame) -> Table:
    def selected(names: list[str]) -> DataFrame:
        return _numbered(frame).select(*(f"c{frame.columns.index(name)}" for name in names))

    def fetch(names: list[str]) -> pl.DataFrame:
        most = min(memory_limit() // (_BYTES_A_CELL * len(names)), 2**31 - 2)
        with _running():
            if selected(names).limit(most + 1).count() > most:
                raise too_large(_TITLE)
            return _as_polars(selected(names).toArrow(), names)

    def empty(names: list[str]) -> pl.DataFrame:
        return _as_polars(to_arrow_schema(selected(names).schema).empty_table(), names)

    def parts(names: list[str]) -> Partitioned[Batch]:
        return SparkPartitions(selected(names), partial(_batches, names), _if_none=lambda: Batch(empty(names)))

    return Table(_TITLE, frame.columns, fetch, fetch_parts=lambda names: Scan(empty(names), parts))


def _numbered(frame: DataFrame) -> DataFrame:
    """Spark would read dots and backticks in a name as syntax."""
    return frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))


def _as_polars(rows: Any, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, pl.DataFrame(rows), strict=True)))


def _partition() -> int:
    return int(TaskContext.get().partitionId())


def _batches(names: list[str], arrow: Iterable[Any]) -> Keyed:
    for frame in resized((_as_polars(each, names) for each in arrow), _PART_BYTES):
        yield _partition(), Batch(frame.rechunk())


@dataclass(frozen=True)
class _Refusal:
    """Travels as a part. Raised in a task, it would be retried, and then reach the caller inside a Java trace."""

    error: LiftkitError


def _unpacked(rows: Iterable[tuple[int, int, bool, Any]]) -> Keyed:
    chunks = []
    for key, _, is_last, chunk in rows:
        chunks.append(chunk)
        if is_last:
            part, chunks = pickle.loads(b"".join(chunks)), []
            if isinstance(part, _Refusal):
                raise part.error
            yield key, part


def _stored(arrow: Iterable[Any]) -> Keyed:
    rows = (row for batch in arrow for row in zip(*batch.columns, strict=True))
    return _unpacked((key.as_py(), 0, is_last.as_py(), chunk.as_buffer()) for key, _, is_last, chunk in rows)


def _packing(make: Callable[[Iterable[Any]], Keyed], arrow: Iterable[Any]) -> Iterator[Any]:
    places = count(_partition() << 32)

    def rows(key: int, part: object) -> Iterator[Any]:
        whole = memoryview(serialise(part))
        for span in chunk_slices(len(whole), _CHUNK_BYTES):
            cells = (
                pa.array([key], pa.int32()),
                [next(places)],
                [span.stop == len(whole)],
                pa.array([whole[span]], pa.binary()),
            )
            yield pa.record_batch(list(cells), ["key", "place", "is_last", "chunk"])

    with configure(threads=1):  # Spark runs a task a core
        try:
            for key, part in make(arrow):
                yield from rows(key, part)
        except LiftkitError as error:
            yield from rows(0, _Refusal(error))


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        if "No module named 'liftkit'" in str(error):
            raise LiftkitError("Spark's executors lack liftkit. Install it there, with its spark extra.") from error
        raise


def _unpersist(frame: DataFrame) -> None:
    with suppress(Exception):  # the session may have stopped
        frame.unpersist()


class _Cache:
    def __init__(self, frame: DataFrame, sources: tuple["_Cache", ...]) -> None:
        self.sources = sources  # held until it is filled
        frame.persist(StorageLevel.DISK_ONLY)  # which leaves the executors' memory to the user's own caches
        release = weakref.finalize(self, _unpersist, frame)
        release.atexit = False
        release_with_call(release)


@dataclass(frozen=True, eq=False)
class SparkPartitions(Partitioned[Part]):
    _frame: DataFrame
    _open: Callable[[Iterable[Any]], Keyed]  # a partition's Arrow batches as parts
    _caches: tuple[_Cache, ...] = ()
    _if_none: Callable[[], Any] | None = None

    pass_rows = 5_000_000

    def __reduce__(self) -> tuple[Any, ...]:
        """Work may belong to an object that holds the parts, and has no use for them on an executor."""
        return type(None), ()

    def _then(self, step: Callable[[Keyed], Keyed]) -> DataFrame:
        opened = self._open
        return self._frame.mapInArrow(partial(_packing, lambda arrow: step(opened(arrow))), _PACKED)

    def _collected(self, step: Callable[[Keyed], Keyed]) -> list[Any]:
        with _running():
            rows = self._then(step).collect()
        for cache in self._caches:
            cache.sources = ()
        return [summary for _, summary in sorted(_unpacked(rows), key=itemgetter(0))]

    def map(self, work: Callable[[Part], Result]) -> "SparkPartitions[Result]":
        opened, if_none = self._open, self._if_none
        return SparkPartitions(
            self._frame,
            lambda arrow: ((key, work(part)) for key, part in opened(arrow)),
            self._caches,
            if_none and (lambda: work(if_none())),
        )

    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        return iter(self._collected(lambda parts: ((key, work(part)) for key, part in parts)))

    def reduce(self, work: Callable[[Part], Result], add: Callable[[Result, Result], Result] = add_summaries) -> Result:
        def by_partition(parts: Keyed) -> Keyed:
            for key, first in parts:
                yield key, reduce(add, (work(part) for _, part in parts), work(first))

        summaries: list[Result] = self._collected(by_partition)
        return reduce(add, summaries) if summaries or not self._if_none else work(self._if_none())

    def cache(self) -> "SparkPartitions[Part]":
        frame = self._then(lambda parts: parts)
        return SparkPartitions(frame, _stored, (_Cache(frame, self._caches),))

    def shuffle(
        self, deal: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "SparkPartitions[Result]":
        tasks = min(keys, self.partitions_for(size))

        def merged(arrow: Iterable[Any]) -> Keyed:
            for key, pieces in groupby(_stored(arrow), itemgetter(0)):
                yield key, merge(key, map(itemgetter(1), pieces))

        pieces = self._then(lambda parts: (piece for _, part in parts for piece in deal(part)))
        by_key = pieces.repartitionById(tasks, (functions.col("key").cast("long") * tasks / keys).cast("int"))
        return SparkPartitions(by_key.sortWithinPartitions("key", "place"), merged, self._caches)

    def only(self, keys: range) -> "SparkPartitions[Part]":
        return replace(self, _frame=self._frame.where(functions.col("key").between(keys.start, keys.stop - 1)))

    def partitions_for(self, size: float) -> int:
        return max(math.ceil(size / (2 * _PART_BYTES)), 2)


def _fields(example: pl.DataFrame) -> list[StructField]:
    schema = example.to_arrow(compat_level=pl.CompatLevel.oldest()).schema
    return [StructField(each.name, from_arrow_type(each.type, prefer_timestamp_ntz=True)) for each in schema]


def _as_arrow(frame: pl.DataFrame, fields: list[StructField]) -> Any:
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest()).cast(to_arrow_schema(StructType(fields)))


def as_spark(parts: Partitioned[pl.DataFrame], example: pl.DataFrame) -> DataFrame:
    """Parts that are tables with the example's columns, left on the cluster."""
    assert isinstance(parts, SparkPartitions)
    fields, opened = _fields(example), parts._open

    def rows(arrow: Iterable[Any]) -> Iterator[Any]:
        with configure(threads=1):
            for _, frame in opened(arrow):
                yield from _as_arrow(frame, fields).to_batches()

    return parts._frame.mapInArrow(rows, StructType(fields))


def with_columns(
    frame: DataFrame, names: dict[str, str], add: Callable[[pl.DataFrame], pl.DataFrame], example: pl.DataFrame
) -> DataFrame:
    """The DataFrame with the columns that `add` makes from some of its own, which `names` gives other names."""
    fields, places = _fields(example), [frame.columns.index(name) for name in names.values()]

    def rows(arrow: Iterable[Any]) -> Iterator[Any]:
        with configure(threads=1):
            for batch in arrow:
                new = _as_arrow(add(_as_polars(batch.select(places), list(names))), fields)
                columns = [*batch.columns, *new.columns]
                yield from pa.table(columns, [f"c{place}" for place in range(len(columns))]).to_batches()

    types = [*frame.schema.fields, *fields]
    schema = StructType([StructField(f"c{place}", each.dataType) for place, each in enumerate(types)])
    return _numbered(frame).mapInArrow(rows, schema).toDF(*(each.name for each in types))
