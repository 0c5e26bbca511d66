"""Reading a Spark DataFrame. The executors work on Arrow batches, and only the DataFrame API is used."""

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
from liftkit.io.errors import executors_lack_liftkit
from liftkit.io.stream import rebatch, too_large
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
_CHUNK_BYTES = 2**20  # the JVM would copy a whole partition several times if it were sent as one row
_PART_BYTES = 2**24
_BYTES_A_CELL = 32

Keyed = Iterator[tuple[int, Any]]


def spark_table(frame: DataFrame) -> Table:
    def select(names: list[str]) -> DataFrame:
        return _number_columns(frame).select(*(f"c{frame.columns.index(name)}" for name in names))

    def fetch(names: list[str]) -> pl.DataFrame:
        most = min(memory_limit() // (_BYTES_A_CELL * len(names)), 2**31 - 2)
        with _translate_errors():
            if select(names).limit(most + 1).count() > most:
                raise too_large(_TITLE)
            return _as_polars(select(names).toArrow(), names)

    def empty(names: list[str]) -> pl.DataFrame:
        return _as_polars(to_arrow_schema(select(names).schema).empty_table(), names)

    def parts(names: list[str]) -> Partitioned[Batch]:
        return SparkPartitions(select(names), partial(_batches, names), _if_none=lambda: Batch(empty(names)))

    return Table(_TITLE, frame.columns, fetch, fetch_parts=lambda names: Scan(empty(names), parts))


def _number_columns(frame: DataFrame) -> DataFrame:
    """Rename the columns c0, c1 and so on, because Spark reads dots and backticks in a name as syntax."""
    return frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))


def _as_polars(rows: Any, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, pl.DataFrame(rows), strict=True)))


def _partition() -> int:
    return int(TaskContext.get().partitionId())


def _batches(names: list[str], arrow: Iterable[Any]) -> Keyed:
    for frame in rebatch((_as_polars(each, names) for each in arrow), _PART_BYTES):
        yield _partition(), Batch(frame.rechunk())


@dataclass(frozen=True)
class _Failure:
    """An error that is sent back as data. Spark would retry a task that raised it, and wrap it in a Java trace."""

    error: LiftkitError


def _unpack(rows: Iterable[tuple[int, int, bool, Any]]) -> Keyed:
    chunks = []
    for key, _, is_last, chunk in rows:
        chunks.append(chunk)
        if is_last:
            part, chunks = pickle.loads(b"".join(chunks)), []
            if isinstance(part, _Failure):
                raise part.error
            yield key, part


def _unpack_arrow(arrow: Iterable[Any]) -> Keyed:
    rows = (row for batch in arrow for row in zip(*batch.columns, strict=True))
    return _unpack((key.as_py(), 0, is_last.as_py(), chunk.as_buffer()) for key, _, is_last, chunk in rows)


def _pack(make: Callable[[Iterable[Any]], Keyed], arrow: Iterable[Any]) -> Iterator[Any]:
    places = count(_partition() << 32)

    def rows(key: int, part: object) -> Iterator[Any]:
        whole = memoryview(serialise(part))
        for span in chunk_slices(len(whole), _CHUNK_BYTES):
            chunk, is_last = pa.array([whole[span]], pa.binary()), [span.stop == len(whole)]
            cells = [pa.array([key], pa.int32()), [next(places)], is_last, chunk]
            yield pa.record_batch(cells, ["key", "place", "is_last", "chunk"])

    with configure(threads=1):  # Spark already runs one task on each core
        try:
            for key, part in make(arrow):
                yield from rows(key, part)
        except LiftkitError as error:
            yield from rows(0, _Failure(error))


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        if executors_lack_liftkit(error):
            raise LiftkitError("Spark's executors lack liftkit. Install it there, with its spark extra.") from error
        raise


def _unpersist(frame: DataFrame) -> None:
    with suppress(Exception):  # the session may have stopped
        frame.unpersist()


class _SparkCache:
    def __init__(self, frame: DataFrame, sources: tuple["_SparkCache", ...]) -> None:
        self.sources = sources  # the caches that this one reads must live until it is filled
        frame.persist(StorageLevel.DISK_ONLY)  # the executors' memory is left for the user's own caches
        release = weakref.finalize(self, _unpersist, frame)
        release.atexit = False
        release_with_call(release)


@dataclass(frozen=True, eq=False)
class SparkPartitions(Partitioned[Part]):
    _frame: DataFrame
    _open: Callable[[Iterable[Any]], Keyed]  # turns one Spark task's Arrow batches into keyed partitions
    _caches: tuple[_SparkCache, ...] = ()
    _if_none: Callable[[], Any] | None = None  # makes an empty partition, for a DataFrame with no rows

    pass_rows = 5_000_000

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as None. A task's function may belong to an object that holds these partitions but never uses them."""
        return type(None), ()

    def _then(self, step: Callable[[Keyed], Keyed]) -> DataFrame:
        opened = self._open
        return self._frame.mapInArrow(partial(_pack, lambda arrow: step(opened(arrow))), _PACKED)

    def _collect(self, step: Callable[[Keyed], Keyed]) -> list[Any]:
        with _translate_errors():
            rows = self._then(step).collect()
        for cache in self._caches:
            cache.sources = ()
        return [summary for _, summary in sorted(_unpack(rows), key=itemgetter(0))]

    def map(self, work: Callable[[Part], Result]) -> "SparkPartitions[Result]":
        opened, if_none = self._open, self._if_none

        def mapped(arrow: Iterable[Any]) -> Keyed:
            return ((key, work(part)) for key, part in opened(arrow))

        return SparkPartitions(self._frame, mapped, self._caches, if_none and (lambda: work(if_none())))

    def collect(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        return iter(self._collect(lambda parts: ((key, work(part)) for key, part in parts)))

    def reduce(self, work: Callable[[Part], Result], add: Callable[[Result, Result], Result] = add_summaries) -> Result:
        def by_partition(parts: Keyed) -> Keyed:
            for key, first in parts:
                yield key, reduce(add, (work(part) for _, part in parts), work(first))

        summaries: list[Result] = self._collect(by_partition)
        return reduce(add, summaries) if summaries or not self._if_none else work(self._if_none())

    def cache(self) -> "SparkPartitions[Part]":
        frame = self._then(lambda parts: parts)
        return SparkPartitions(frame, _unpack_arrow, (_SparkCache(frame, self._caches),))

    def shuffle(
        self, split: Split[Part, Piece], merge: Merge[Piece, Result], keys: int, size: float
    ) -> "SparkPartitions[Result]":
        tasks = min(keys, self.partitions_for(size))

        def merge_pieces(arrow: Iterable[Any]) -> Keyed:
            for key, pieces in groupby(_unpack_arrow(arrow), itemgetter(0)):
                yield key, merge(key, map(itemgetter(1), pieces))

        pieces = self._then(lambda parts: (piece for _, part in parts for piece in split(part)))
        by_key = pieces.repartitionById(tasks, (functions.col("key").cast("long") * tasks / keys).cast("int"))
        return SparkPartitions(by_key.sortWithinPartitions("key", "place"), merge_pieces, self._caches)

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
    """Turn partitions that have the example's columns into a DataFrame, without moving them off the cluster."""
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
    """Append the columns that `add` computes. `names` maps each name that `add` reads to a column of the frame."""
    fields, places = _fields(example), [frame.columns.index(name) for name in names.values()]

    def rows(arrow: Iterable[Any]) -> Iterator[Any]:
        with configure(threads=1):
            for batch in arrow:
                new = _as_arrow(add(_as_polars(batch.select(places), list(names))), fields)
                columns = [*batch.columns, *new.columns]
                yield from pa.table(columns, [f"c{place}" for place in range(len(columns))]).to_batches()

    types = [*frame.schema.fields, *fields]
    schema = StructType([StructField(f"c{place}", each.dataType) for place, each in enumerate(types)])
    return _number_columns(frame).mapInArrow(rows, schema).toDF(*(each.name for each in types))
