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
    from liftkit.association.baskets import Baskets
    from liftkit.association.load.loader import baskets
    from liftkit.campaign.experiment.qini import uplift_gains
    from liftkit.campaign.experiment.sample_size import sample_size
    from liftkit.campaign.experiment.uplift import uplift
    from liftkit.campaign.panel.panel import panel
    from liftkit.campaign.policy.profit import profit
    from liftkit.campaign.policy.select import select
    from liftkit.campaign.targeting.results import Campaign
    from liftkit.campaign.targeting.target import target
    from liftkit.campaign.targeting.uplift_model import uplift_model
    from liftkit.demo.retailer import synthetic_retailer
    from liftkit.engine.config import configure
    from liftkit.io.source import source
    from liftkit.metrics.best_threshold import best_threshold
    from liftkit.metrics.confusion import ConfusionMatrix, confusion
    from liftkit.metrics.curve import curve
    from liftkit.metrics.delong import compare
    from liftkit.metrics.drift import drift
    from liftkit.metrics.evaluate import evaluate
    from liftkit.metrics.gains import gains
    from liftkit.models.base import Model
    from liftkit.models.classifier import Classifier as Classifier  # not in __all__: it needs an extra
    from liftkit.models.glm.fit import logistic, multinomial, ordinal
    from liftkit.models.glm.results import LogisticModel, MultinomialModel, OrdinalModel
    from liftkit.models.persistence import load
    from liftkit.models.svm.fit import svm
    from liftkit.models.svm.results import SvmModel
    from liftkit.models.uplift import UpliftModel
    from liftkit.reporting.run import Report, report
else:
    from liftkit.engine import fork  # noqa: F401 (it must be watching before the process forks)
    from liftkit.engine.address_space import check_address_space

    # polars, numba and duckdb load with the first name that needs them.
    _HOMES = {
        "Baskets": "association.baskets",
        "Campaign": "campaign.targeting.results",
        "Classifier": "models.classifier",
        "ConfusionMatrix": "metrics.confusion",
        "LogisticModel": "models.glm.results",
        "Model": "models.base",
        "MultinomialModel": "models.glm.results",
        "OrdinalModel": "models.glm.results",
        "Report": "reporting.run",
        "SvmModel": "models.svm.results",
        "UpliftModel": "models.uplift",
        "baskets": "association.load.loader",
        "best_threshold": "metrics.best_threshold",
        "compare": "metrics.delong",
        "configure": "engine.config",
        "confusion": "metrics.confusion",
        "curve": "metrics.curve",
        "drift": "metrics.drift",
        "evaluate": "metrics.evaluate",
        "gains": "metrics.gains",
        "load": "models.persistence",
        "logistic": "models.glm.fit",
        "multinomial": "models.glm.fit",
        "ordinal": "models.glm.fit",
        "panel": "campaign.panel.panel",
        "profit": "campaign.policy.profit",
        "report": "reporting.run",
        "sample_size": "campaign.experiment.sample_size",
        "select": "campaign.policy.select",
        "source": "io.source",
        "svm": "models.svm.fit",
        "synthetic_retailer": "demo.retailer",
        "target": "campaign.targeting.target",
        "uplift": "campaign.experiment.uplift",
        "uplift_gains": "campaign.experiment.qini",
        "uplift_model": "campaign.targeting.uplift_model",
    }

    def __getattr__(name):
        if name != "plot" and name not in _HOMES:
            raise AttributeError(f"module 'liftkit' has no attribute {name!r}")
        check_address_space()
        if name == "plot":
            return import_module("liftkit.plot")
        return getattr(import_module(f"liftkit.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
