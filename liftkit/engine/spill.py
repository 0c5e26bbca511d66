"""Spill files, which hold values on disk. They have no names, so they cannot outlive the process."""

import functools
import io
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import IO, Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
import polars as pl

from liftkit.engine.config import spill_folder
from liftkit.engine.fork import check_fork
from liftkit.errors import LimitError
from liftkit.messages import Option

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Place: TypeAlias = tuple[int, list[tuple[int, bool]]]  # where a value starts; each buffer's size, and if it was bytes

_releases: ContextVar[list[Callable[[], object]] | None] = ContextVar("releases", default=None)


def release_with_call(release: Callable[[], object]) -> None:
    """Call `release` when the current public call ends, even if a traceback still holds the resource."""
    if (releases := _releases.get()) is not None:
        releases.append(release)


def spill_scope(*, on_success: bool = True) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Decorate a public call that may spill. Pass `on_success=False` if its result goes on reading the spill."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            check_fork()
            releases: list[Callable[[], object]] = []
            token = _releases.set(releases)
            try:
                result = function(*arguments, **options)
                if not on_success:
                    releases.clear()
                return result
            finally:
                _releases.reset(token)
                for release in releases:
                    release()

        return call

    return decorate


def disk_full_error(cause: object) -> LimitError:
    return LimitError(
        f"Could not spill to {spill_folder() or tempfile.gettempdir()}: {cause}. Free some space there, or name a "
        "larger folder with " + Option("spill_folder", ..., of="configure") + "."
    )


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # polars' own pickling of text takes three times as long.
        if isinstance(value, pl.Series):
            return pl.DataFrame.to_series, (value.to_frame(),)
        if isinstance(value, pl.DataFrame) and value.width:
            return pl.read_ipc, (pickle.PickleBuffer(value.write_ipc(None).getvalue()),)
        return NotImplemented


def serialise(value: object, buffers: list[pickle.PickleBuffer] | None = None) -> bytes:
    """Pickle a value. If `buffers` is given, arrays and frames are added to it without being copied."""
    stream = io.BytesIO()
    _Pickler(stream, 5, buffer_callback=None if buffers is None else buffers.append).dump(value)
    return stream.getvalue()


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # what a full disk left unwritten is no longer wanted
        file.close()


class Spill:
    """Only this process can reach the file, so what it unpickles is what it wrote."""

    def __init__(self) -> None:
        try:
            self._file = tempfile.TemporaryFile(dir=spill_folder())  # noqa: SIM115
        except OSError as error:
            raise disk_full_error(error.strerror) from error
        self._lock = threading.Lock()
        release_with_call(weakref.finalize(self, _close, self._file))

    def put(self, value: object) -> Place:
        buffers: list[pickle.PickleBuffer] = []
        views = [memoryview(serialise(value, buffers)), *(each.raw() for each in buffers)]
        with self._lock:
            try:
                start = self._file.seek(0, io.SEEK_END)
                self._file.writelines(views)
                self._file.flush()
            except OSError as error:
                raise disk_full_error(error.strerror) from error
        return start, [(each.nbytes, isinstance(each.obj, bytes)) for each in views]

    def get(self, place: Place) -> Any:
        start, sizes = place
        with self._lock:
            self._file.seek(start)
            buffers = [self._file.read(size) if is_bytes else self._read_array(size) for size, is_bytes in sizes]
        return pickle.loads(buffers[0], buffers=buffers[1:])

    def _read_array(self, size: int) -> memoryview:
        self._file.readinto(buffer := np.empty(size, np.uint8).data)
        return buffer
