"""Terms for methods that need them as a full matrix, with mean 0 and deviation 1."""

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_DENSE_TERMS
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.fit_encoder import Coder, learn_encoder
from liftkit.models.glm.design_blocks import matrix_of
from liftkit.models.glm.design_matrix import Design
from liftkit.models.training_data import TrainingParts
from liftkit.phrases import listed


def standardised_terms(training: TrainingParts) -> tuple[Encoder, Coder, Floats, list[str]]:
    """The encoder, how it codes training rows, each term's standard deviation, and notes."""
    encoder, code, coded, notes = learn_encoder(training)
    if len(encoder.terms) > MAX_DENSE_TERMS:
        raise LimitError(
            f"The features make {len(encoder.terms):,} terms, past the limit of {MAX_DENSE_TERMS:,} for this method. "
            "Group rare levels, or leave features out."
        )
    design = Design(matrix_of(encoder, coded, max(len(training.outline.classes.names), 1)))
    units = design.by_slot(
        1, [each.scale for each in design.numbers], [np.ones(len(each.cells)) for each in design.levels]
    )
    deviations = (design.deviations * units)[design.term_slots[1:]]
    if not deviations.any():
        raise DataError(
            f"This needs a feature that varies, and none does among {listed(encoder.by_name) or 'those given'}."
        )
    return encoder, code, deviations, notes
