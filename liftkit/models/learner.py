"""`Learner`: the protocol through which every kind of model is fitted, by its own function and by `target`."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

from liftkit.columns.outcomes import Classes, binary_outcome
from liftkit.columns.value_counts import ValueCounts
from liftkit.models.base import Model
from liftkit.models.training_data import TrainingParts
from liftkit.validation import check_base_rate, check_count

Fitted = TypeVar("Fitted", bound=Model, covariant=True)


class Learner(Protocol[Fitted]):
    """A kind of model with its options. Its constructor checks the options, before any row is read."""

    def read_classes(self, outcome: ValueCounts) -> Classes: ...

    def fit(self, training: TrainingParts) -> Fitted:
        """Fit to the rows given: a whole table, or the training rows of one fold."""


@dataclass(frozen=True, kw_only=True)
class BinaryLearner:
    """The options that every learner of a yes/no outcome takes. A subclass adds its own, and `fit`."""

    positive: object = None
    base_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_base_rate(self.base_rate)
        check_count("seed", self.seed, 0, optional=False)

    def read_classes(self, outcome: ValueCounts) -> Classes:
        return binary_outcome(outcome, self.positive).as_classes()
