"""Standardised terms, for the methods that need a dense matrix: SVMs, scikit-learn classifiers and CUPED."""

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError, LimitError
from liftkit.limits import MAX_DENSE_TERMS
from liftkit.models.features.encoder import Encoder
from liftkit.models.features.fit_encoder import RowEncoder, fit_encoder
from liftkit.models.glm.design_matrix import Design, matrix_of
from liftkit.models.training_data import TrainingParts
from liftkit.phrases import listed


def standardised_terms(training: TrainingParts) -> tuple[Encoder, RowEncoder, Floats, list[str]]:
    """Return the encoder, a function that encodes training rows, each matrix column's standard deviation, and notes."""
    encoder, encode, encoded, notes = fit_encoder(training)
    if (count := len(encoder.coefficient_names)) > MAX_DENSE_TERMS:
        raise LimitError(
            f"The features make {count:,} terms, past the limit of {MAX_DENSE_TERMS:,} for this method. "
            "Group rare levels, or leave features out."
        )
    design = Design(matrix_of(encoder, encoded, max(len(training.metadata.classes.names), 1)))
    deviations = (design.deviations * design.units)[design.coefficient_columns[1:]]
    if not deviations.any():
        names = listed(encoder.columns) or "those given"
        raise DataError(f"This needs a feature that varies, and none does among {names}.", columns=encoder.columns)
    return encoder, encode, deviations, notes
