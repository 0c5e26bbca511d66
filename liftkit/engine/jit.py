"""How liftkit's loops are compiled.

Kernels leave sums and other reductions of arrays to their callers: numba's versions import scipy as they load.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from liftkit.engine import progress
from liftkit.engine.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileWatcher(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        progress.current.has_compiled = True

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileWatcher())


def _compiled(function: Function, **options: object) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = KernelCache(function)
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
