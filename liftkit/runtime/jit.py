"""How liftkit's loops are compiled.

numba's cache does not notice an edit to a kernel in another file, so kernels call only kernels in their own.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from liftkit.runtime import progress

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileWatcher(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        progress.current.has_compiled = True

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileWatcher())


def _compiled(function: Function, **options: object) -> Function:
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile on first use, to run without the GIL."""
    return _compiled(function)


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references, which threads would contend over."""
    return _compiled(function, _nrt=False, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """A kernel whose float sums may be regrouped, which lets them use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})
