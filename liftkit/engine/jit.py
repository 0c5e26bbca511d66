"""The decorators that compile liftkit's loops with numba.

Kernels leave sums and other array reductions to their callers, because numba's versions import scipy as they load.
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


def _compile(function: Function, **options: object) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, to run without the GIL."""
    return _compile(function)


def inner_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing. It skips reference counts, which threads would contend over."""
    return _compile(function, _nrt=False, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """Compile a kernel whose float sums may be regrouped, which lets them use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})
