"""Marketing lift: propensity models, gains tables, classifier evaluation and basket rules."""

from importlib import import_module
from typing import TYPE_CHECKING

from liftkit.errors import DataError, LiftkitError, LiftkitWarning, LimitError

__version__ = "0.1.0"

__all__ = [
    "Baskets",
    "Campaign",
    "ConfusionMatrix",
    "DataError",
    "LiftkitError",
    "LiftkitWarning",
    "LimitError",
    "LogisticModel",
    "Model",
    "MultinomialModel",
    "OrdinalModel",
    "Report",
    "SvmModel",
    "UpliftModel",
    "baskets",
    "best_threshold",
    "compare",
    "configure",
    "confusion",
    "curve",
    "drift",
    "evaluate",
    "gains",
    "load",
    "logistic",
    "multinomial",
    "ordinal",
    "panel",
    "plot",
    "profit",
    "report",
    "sample_size",
    "select",
    "source",
    "svm",
    "synthetic_retailer",
    "target",
    "uplift",
    "uplift_gains",
    "uplift_model",
]

if TYPE_CHECKING:
    from liftkit import plot
    from liftkit.baskets.loading import baskets
    from liftkit.baskets.queries import Baskets
    from liftkit.campaign.panel import panel
    from liftkit.campaign.persuading import uplift_model
    from liftkit.campaign.power import sample_size
    from liftkit.campaign.profit import profit
    from liftkit.campaign.qini import uplift_gains
    from liftkit.campaign.results import Campaign
    from liftkit.campaign.selection import select
    from liftkit.campaign.targeting import target
    from liftkit.campaign.uplift import uplift
    from liftkit.data.sources.opening import source
    from liftkit.demo.retailer import synthetic_retailer
    from liftkit.evaluation.classes import ConfusionMatrix, confusion
    from liftkit.evaluation.comparing import compare
    from liftkit.evaluation.curve import curve
    from liftkit.evaluation.drift import drift
    from liftkit.evaluation.gains import gains
    from liftkit.evaluation.metrics import evaluate
    from liftkit.evaluation.thresholds import best_threshold
    from liftkit.models.estimator import Classifier as Classifier  # not in __all__: it needs an extra
    from liftkit.models.kinds import load
    from liftkit.models.model import Model
    from liftkit.models.regressing import logistic, multinomial, ordinal
    from liftkit.models.regressions import LogisticModel, MultinomialModel, OrdinalModel
    from liftkit.models.svm import svm
    from liftkit.models.svm_model import SvmModel
    from liftkit.models.uplift import UpliftModel
    from liftkit.report.running import Report, report
    from liftkit.runtime.settings import configure
else:
    from liftkit.runtime import fork  # noqa: F401 (it must be watching before the process forks)
    from liftkit.runtime.address_space import check_address_space

    # polars, numba and duckdb load with the first name that needs them.
    _HOMES = {
        "Baskets": "baskets.queries",
        "Campaign": "campaign.results",
        "Classifier": "models.estimator",
        "ConfusionMatrix": "evaluation.classes",
        "LogisticModel": "models.regressions",
        "Model": "models.model",
        "MultinomialModel": "models.regressions",
        "OrdinalModel": "models.regressions",
        "Report": "report.running",
        "SvmModel": "models.svm_model",
        "UpliftModel": "models.uplift",
        "baskets": "baskets.loading",
        "best_threshold": "evaluation.thresholds",
        "compare": "evaluation.comparing",
        "configure": "runtime.settings",
        "confusion": "evaluation.classes",
        "curve": "evaluation.curve",
        "drift": "evaluation.drift",
        "evaluate": "evaluation.metrics",
        "gains": "evaluation.gains",
        "load": "models.kinds",
        "logistic": "models.regressing",
        "multinomial": "models.regressing",
        "ordinal": "models.regressing",
        "panel": "campaign.panel",
        "profit": "campaign.profit",
        "report": "report.running",
        "sample_size": "campaign.power",
        "select": "campaign.selection",
        "source": "data.sources.opening",
        "svm": "models.svm",
        "synthetic_retailer": "demo.retailer",
        "target": "campaign.targeting",
        "uplift": "campaign.uplift",
        "uplift_gains": "campaign.qini",
        "uplift_model": "campaign.persuading",
    }

    # Python binds a subpackage to its parent once, on first import. Let that happen now and undo it,
    # so that `liftkit.baskets` and `liftkit.report` are always the functions.
    for _name in ("baskets", "report"):
        import_module(f"liftkit.{_name}")
        del globals()[_name]

    def __getattr__(name):
        if name != "plot" and name not in _HOMES:
            raise AttributeError(f"module 'liftkit' has no attribute {name!r}")
        check_address_space()
        if name == "plot":
            return import_module("liftkit.plot")
        return getattr(import_module(f"liftkit.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
