"""The public names, `lk.*`, and the module that each comes from."""

from liftkit.analyses.registry import ANALYSES
from liftkit.models.registry import MODEL_KINDS

_REFERENCES = (
    *(analysis.function for analysis in ANALYSES.values()),
    *(kind.model for kind in MODEL_KINDS.values()),
    "association.load.loader:baskets",
    "campaign.targeting.results:Campaign",
    "demo.retailer:synthetic_retailer",
    "engine.config:configure",
    "errors:DataError",
    "errors:LiftkitError",
    "errors:LiftkitWarning",
    "errors:LimitError",
    "io.source:source",
    "metrics.confusion:ConfusionMatrix",
    "models.classifier:Classifier",
    "models.persistence:load",
    "models.uplift:UpliftModel",
    "reporting.run:Report",
    "reporting.run:report",
)
# A reference to a method, such as `Baskets.rules`, exports its class.
EXPORTS = {name.partition(".")[0]: f"liftkit.{module}" for module, name in (each.split(":") for each in _REFERENCES)}
