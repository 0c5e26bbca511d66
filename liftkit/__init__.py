"""Marketing lift: propensity models, gains tables, classifier evaluation and basket rules.

Each public name is imported when it is first used, because polars, numba and duckdb take a while to load.
Type checkers read `__init__.pyi`, which `make reference` writes from `exports.py`.
"""

from importlib import import_module
from typing import Any

from liftkit.engine import fork  # noqa: F401 (it must be watching before the process forks)

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    exports = import_module("liftkit.exports").EXPORTS
    if name == "__all__":
        return sorted({*exports, "plot"} - {"Classifier"})  # that one needs an extra
    if name != "plot" and name not in exports:
        raise AttributeError(f"module 'liftkit' has no attribute {name!r}")
    if exports.get(name) != "liftkit.errors":  # `except lk.LimitError` must work whatever the limit
        import_module("liftkit.engine.address_space").check_address_space()
    return import_module("liftkit.plot") if name == "plot" else getattr(import_module(exports[name]), name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
