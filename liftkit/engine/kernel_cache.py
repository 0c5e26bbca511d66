"""The disk cache of compiled kernels. A kernel whose entry is stale, damaged or unwritable is compiled again.

numba's own `cache=True` runs old code after an edit to another file, fails on a damaged entry, and imports its whole
compiler to load a kernel. Mending that takes numba's internals, so pyproject.toml caps its version.
"""

import hashlib
import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


def _source_digest(package: Path) -> bytes:
    """Hash the whole package, since a kernel may compile in constants and other kernels from any file."""
    digest = hashlib.sha256()
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(names):
            if name.endswith(".py") and not name.startswith("."):  # an editor's lock file starts with a dot
                with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (Path doubles the time)
                    digest.update(file.read())
    return digest.digest()


_PACKAGE_DIGEST = _source_digest(Path(__file__).parents[1])


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Labels each entry. numba writes its index first, so after a failed write the index points to older code."""

    def save(self, key: object, data: object) -> None:
        code = self._dump(data)
        super().save(key, (self._label(key, code), code))

    def load(self, key: object) -> object:
        with suppress(Exception):  # no entry, or a damaged pickle, which can raise anything
            label, code = super().load(key)
            if label == self._label(key, code):
                return pickle.loads(code)
        return None

    def _label(self, key: object, code: bytes) -> object:
        return self._version, self._source_stamp, key, zlib.crc32(code)

    def _load_index(self) -> object:
        with suppress(Exception):
            return super()._load_index()
        return {}


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _PACKAGE_DIGEST, self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: object) -> object:
        """Start only numba's runtime, which is all that compiled code needs."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):
            self._save_overload(signature, compiled)
