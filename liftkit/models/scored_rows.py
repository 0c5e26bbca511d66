"""A model's scores and reasons as columns to set beside the rows."""

import polars as pl

from liftkit.data.sources import Data
from liftkit.errors import collected_notes
from liftkit.models.model import Model


def score_columns(model: Model, data: Data, name: str, reasons: int = 0) -> list[pl.Series]:
    scores = model.predict(data)
    if isinstance(scores, pl.Series):
        columns = [scores.alias(name)]
    else:
        likeliest = pl.Series(f"{name}_class", model.classes)[scores.to_numpy().argmax(axis=1)]
        likeliest = likeliest.alias(f"{name}__class") if "class" in model.classes else likeliest
        columns = [*(each.alias(f"{name}_{each.name}") for each in scores), likeliest]
    if reasons:
        with collected_notes():  # predict has given the same ones
            found = model.explain(data, reasons)
        for (rank,), rows in found.group_by("rank", maintain_order=True):
            columns += [rows["feature"].alias(f"{name}_reason_{rank}"), rows["effect"].alias(f"{name}_effect_{rank}")]
    return columns
