"""What a fitted generalised linear model holds. The feature tests and the marginal effects work from this."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

from liftkit.engine.arrays import Floats
from liftkit.engine.partitions import Partitioned
from liftkit.models import schema
from liftkit.models.base import Model
from liftkit.models.features.fit_encoder import EncodedRows
from liftkit.models.features.linear_predictor import Coefficients, LinearPredictor
from liftkit.models.glm.families import Family
from liftkit.models.glm.inference import Estimates, Uncertainty
from liftkit.models.importance import EffectSizes, linear_sizes
from liftkit.validation import check_level


@dataclass(frozen=True)
class Refit:
    """The options that are needed, beside the encoder, to fit the same model again."""

    weight: str | None
    missing: str
    firth: bool


@dataclass(frozen=True, eq=False, repr=False)
class Glm(Model):
    saved_fields = schema.REGRESSION

    coefficients: Coefficients
    threshold_increments: Floats  # the distances between an ordinal model's cuts
    estimates: Estimates
    uncertainty: Uncertainty | None
    level: float
    refit: Refit

    def __post_init__(self) -> None:
        check_level(self.level)
        family = self.family
        self.coefficients.check(family.predictors, self.encoder)
        size = family.predictors * (1 + len(self.encoder.coefficient_names)) + family.increment_count
        if not (
            2 <= family.classes == len(set(self.classes)) == len(self.classes)
            and self.threshold_increments.shape == (family.increment_count,)
            and (self.threshold_increments > 0).all()
            and len(self.estimates.estimate) == size
            and (self.uncertainty is None or len(self.uncertainty.errors) == size)
        ):
            raise ValueError("its classes, terms and estimates do not fit together")

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @cached_property
    def _linear(self) -> LinearPredictor:
        return LinearPredictor(self.encoder, self.coefficients)

    def _measure_effects(self, rows: Partitioned[EncodedRows] | None) -> EffectSizes | None:
        return linear_sizes(self.encoder, self.coefficients.slopes, rows)
