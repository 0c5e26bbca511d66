"""Pieces of sentences that several pages share."""

from typing import Any

import polars as pl

from liftkit.plot.base import group_columns, labels

_MOST_SENTENCES = 6  # a longer table speaks for itself


def group_prefixes(table: pl.DataFrame, first_column: str) -> list[tuple[str, dict[str, Any]]]:
    """Each row of a short table, with a start for its sentence that names its group, such as "In North: "."""
    if table.height > _MOST_SENTENCES:
        return []
    groups = group_columns(table, first_column)
    prefixes = [f"In {name}: " for name in labels(groups)] if groups else [""] * table.height
    return list(zip(prefixes, table.iter_rows(named=True), strict=True))
