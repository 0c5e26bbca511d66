"""Which model `target` fits: the one that is named, or else the one that its options, features and outcome call for."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from liftkit.campaign.targeting.campaign_data import CampaignOptions
from liftkit.errors import DataError
from liftkit.lazy import resolve
from liftkit.messages import Option
from liftkit.models.external import ExternalLearner
from liftkit.models.read_training import FeatureOptions
from liftkit.models.registry import DEFAULT_TARGET_KIND, MODEL_KINDS, ModelKind
from liftkit.phrases import listed


@dataclass(frozen=True)
class ModelChoice:
    kind: ModelKind | None  # None for a scikit-learn classifier
    estimator: Any
    options: dict[str, Any]
    is_named: bool
    positive: object
    shared: CampaignOptions

    @property
    def name(self) -> str | None:
        return None if self.kind is None else self.kind.name

    def of_kind(self, name: str) -> "ModelChoice":
        return replace(self, kind=MODEL_KINDS[name])

    def learner(self) -> Any:
        """Making a learner checks its options."""
        shared, kind = self.shared, self.kind
        if kind is None:
            return ExternalLearner(self.estimator, positive=self.positive, base_rate=shared.base_rate, seed=shared.seed)
        offered = {"seed": shared.seed, "level": shared.level, "positive": self.positive}
        options = {name: value for name, value in offered.items() if kind.takes(name)} | self.options
        options = options if shared.base_rate is None else {"base_rate": shared.base_rate} | options
        kind.check_options(options)
        return resolve(kind.learner)(**options)


def choose_model(model: Any, options: dict[str, Any], positive: object, shared: CampaignOptions) -> ModelChoice:
    """The choice as far as the arguments alone decide it. They are checked here, before any row is read."""
    if isinstance(model, partial):
        model, options = model.func, model.keywords | options
    if hasattr(model, "fit") and hasattr(model, "get_params"):
        if options:
            raise DataError(Option(next(iter(options))), " is not an option of target. Set it on the classifier.")
        return ModelChoice(None, model() if isinstance(model, type) else model, {}, True, positive, shared)
    if callable(model):
        model = next((name for name, kind in MODEL_KINDS.items() if model is resolve(kind.fit)), model)
    if model is not None and not (isinstance(model, str) and model in MODEL_KINDS):
        choices = f" must be one of {listed(MODEL_KINDS, len(MODEL_KINDS))}, or a scikit-learn classifier"
        raise DataError(Option("model"), f"{choices}; got {str(model)[:40]!r}.")
    if misplaced := [each.name for each in fields(FeatureOptions) if each.name in options]:
        raise DataError("Pass ", Option(misplaced[0]), " to target itself, and not to the model's function.")
    kind = _kind_that_takes(list(options)) if model is None else MODEL_KINDS[model]
    choice = ModelChoice(kind, None, options, model is not None, positive, shared)
    choice.learner()
    return choice


def _kind_that_takes(options: list[str]) -> ModelKind:
    """The first kind that takes the most of these options, starting from the default."""
    kinds = MODEL_KINDS[DEFAULT_TARGET_KIND], *MODEL_KINDS.values()
    return max(kinds, key=lambda kind: sum(map(kind.takes, options)))
