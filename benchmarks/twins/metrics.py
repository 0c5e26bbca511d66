"""The in-memory shortcuts of the score metrics and of quantiles, each beside the general path on the same rows."""

from unittest.mock import patch

import numpy as np
import polars as pl

import liftkit as lk
from liftkit.engine.partitions import InMemory
from liftkit.metrics.ranking import condense, partitioned
from liftkit.stats import quantiles

_ROWS = 2_000_000


def _without_shortcut(module, call):
    """The module then fails to recognise rows in memory, and takes its general path."""

    def general():
        with patch.object(module, "InMemory", type(None)):
            return call()

    return general


def cases():
    random = np.random.default_rng(0)
    score = random.beta(1, 6, _ROWS)
    table = pl.DataFrame({"score": score, "y": random.random(_ROWS) < score})
    calls = {
        "gains: condense by histogram": (condense, lambda: lk.gains(table, "y", "score")),
        "evaluate: rank without a shuffle": (partitioned, lambda: lk.evaluate(table, "y", "score")),
        "quantiles: select in place": (
            quantiles,
            lambda: quantiles.quantiles(InMemory((score, None)), np.linspace(0.05, 0.95, 5)),
        ),
    }
    for name, (module, call) in calls.items():
        yield name, call, _without_shortcut(module, call)
