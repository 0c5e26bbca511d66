"""How liftkit's loops are compiled.

numba's cache does not notice an edit to a kernel in another file, so kernels call only kernels in their own.
They also leave sums and other reductions of arrays to their callers: numba's versions import scipy as they load.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from liftkit.runtime import progress

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileWatcher(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        progress.current.has_compiled = True

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileWatcher())


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: object) -> object:
        """numba would first import all that it needs to compile, a third of a small command's time.

        Compiled code needs only its runtime. This leans on numba's internals, hence the cap in pyproject.toml.
        """
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compiled(function: Function, **options: object) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, to run without the GIL."""
    return _compiled(function)


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references, which threads would contend over."""
    return _compiled(function, _nrt=False, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """A kernel whose float sums may be regrouped, which lets them use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})
