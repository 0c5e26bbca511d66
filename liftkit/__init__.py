"""Marketing lift: propensity models, gains tables, classifier evaluation and basket rules."""

from importlib import import_module
from typing import TYPE_CHECKING

from liftkit.errors import DataError, LiftkitError, LiftkitWarning, LimitError

__version__ = "0.1.0"

__all__ = [
    "Baskets",
    "DataError",
    "LiftkitError",
    "LiftkitWarning",
    "LimitError",
    "LogisticModel",
    "baskets",
    "curve",
    "evaluate",
    "gains",
    "load",
    "logistic",
    "source",
    "synthetic_retailer",
]

if TYPE_CHECKING:
    from liftkit.baskets.loading import baskets
    from liftkit.baskets.queries import Baskets
    from liftkit.data.sources import source
    from liftkit.demo.retailer import synthetic_retailer
    from liftkit.evaluation.curve import curve
    from liftkit.evaluation.gains import gains
    from liftkit.evaluation.metrics import evaluate
    from liftkit.models.logistic import logistic
    from liftkit.models.model import LogisticModel, load
else:
    # polars, numba and duckdb load with the first name that needs them.
    _HOMES = {
        "Baskets": "baskets.queries",
        "LogisticModel": "models.model",
        "baskets": "baskets.loading",
        "curve": "evaluation.curve",
        "evaluate": "evaluation.metrics",
        "gains": "evaluation.gains",
        "load": "models.model",
        "logistic": "models.logistic",
        "source": "data.sources",
        "synthetic_retailer": "demo.retailer",
    }

    # Python binds a subpackage to its parent once, on first import. Let that happen now and undo it,
    # so that `liftkit.baskets` is always the function.
    import_module("liftkit.baskets")
    del globals()["baskets"]

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'liftkit' has no attribute {name!r}")
        return getattr(import_module(f"liftkit.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
