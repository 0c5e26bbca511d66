"""The kinds of model, by name."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.models import persistence
from liftkit.models.base import Model
from liftkit.models.glm.fit import logistic, multinomial, ordinal
from liftkit.models.glm.results import LogisticModel, MultinomialModel, OrdinalModel
from liftkit.models.svm.fit import svm
from liftkit.models.svm.results import SvmModel
from liftkit.models.uplift import UpliftModel


@dataclass(frozen=True)
class Kind:
    function: Callable[..., Model]
    model: type[Model]

    def fit(self, data: Data, outcome: str, **options: Any) -> Model:
        """For callers that offer every kind's options together."""
        if others := [name for name in options if name not in inspect.signature(self.function).parameters]:
            raise DataError(f"{others[0]} does not apply to a model of the kind {self.model.kind}. Leave it out.")
        return self.function(data, outcome, **options)


KINDS = {
    "logistic": Kind(logistic, LogisticModel),
    "multinomial": Kind(multinomial, MultinomialModel),
    "ordinal": Kind(ordinal, OrdinalModel),
    "svm": Kind(svm, SvmModel),
}


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `save` wrote. The file is plain JSON: opening it runs no code."""
    return persistence.load(path, {name: kind.model for name, kind in KINDS.items()} | {"uplift": UpliftModel})
