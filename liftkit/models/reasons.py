"""Each row's largest effects, as a table."""

import numpy as np
import polars as pl

from liftkit.data.values.labels import as_text
from liftkit.runtime.arrays import Floats


def top_reasons(
    frame: pl.DataFrame,
    first_row: int,
    columns: list[str],
    effects: Floats,
    predictors: Floats,
    classes: list[str] | None,
    top: int,
) -> pl.DataFrame:
    """`effects` runs by column, predictor and row. With `classes`, predictors are log odds against the first."""
    size, top = frame.height, min(top, len(columns))
    rows, likeliest = np.repeat(np.arange(size), top), {}
    if classes is None:
        own = effects[:, 0]
    else:
        best = np.vstack([np.zeros(size), predictors]).argmax(axis=0)
        chosen = np.where(best > 0, effects[:, best - 1, np.arange(size)], 0)
        own = chosen - (effects.sum(axis=1) - chosen) / (len(classes) - 1)
        likeliest = {"class": pl.Series(classes)[best[rows]]}
    places = np.argsort(-np.abs(own.T), axis=1, kind="stable")[:, :top].ravel()
    chosen_rows = [np.flatnonzero(places == place) for place in range(len(columns))]
    texts = (as_text(frame.get_column(name)[rows[each]]) for name, each in zip(columns, chosen_rows, strict=True))
    values, order = pl.concat([pl.Series(dtype=pl.String), *texts], rechunk=True), np.empty(len(places), np.uint32)
    order[np.concatenate([np.empty(0, int), *chosen_rows])] = np.arange(len(places))
    return pl.DataFrame(
        {
            "row": first_row + rows,
            **likeliest,
            "rank": np.tile(np.arange(1, top + 1), size),
            "feature": pl.Series(columns, dtype=pl.String)[places],
            "value": values[order],
            "effect": own[places, rows],
        }
    )
