"""Score metrics on synthetic rows."""

import numpy as np
import polars as pl

import liftkit as lk
from benchmarks.timing import Contender, Workload

_ROWS = 10_000_000


def _table():
    random = np.random.default_rng(0)
    score = random.beta(1, 6, _ROWS)
    return pl.DataFrame({"score": score, "y": (random.random(_ROWS) < score).astype(np.int64)})


def evaluate():
    from rapidstats.metrics import roc_auc
    from sklearn.metrics import roc_auc_score

    table = _table()
    return Workload(
        "all of `evaluate`, 10M rows (peers: AUC alone)",
        3,
        Contender(lambda: lk.evaluate(table, "y", "score"), lambda result: result["auc"][0]),
        {
            "rapidstats": Contender(lambda: roc_auc(table["y"], table["score"])),
            "scikit-learn": Contender(lambda: roc_auc_score(table["y"], table["score"])),
        },
        lambda ours, theirs: np.testing.assert_allclose(theirs, ours, rtol=1e-9),
    )


def gains():
    table = _table()

    def binned(bins):
        totals = pl.len().alias("n"), pl.col("y").sum().alias("events"), pl.col("score").mean().alias("mean_score")
        deciles = table.lazy().group_by(bins.alias("bin")).agg(totals).sort("bin", descending=True)
        rate = pl.col("events") / pl.col("n")
        return deciles.with_columns(lift=rate / (pl.col("events").sum() / pl.col("n").sum())).collect()

    def check(ours, theirs):  # a quantile's own row may fall on either side of it
        np.testing.assert_allclose(theirs["events"], ours["events"], atol=2)
        np.testing.assert_allclose(theirs["lift"], ours["lift"], rtol=1e-4)

    score = pl.col("score")
    peers = {
        "polars bin_quantiles": Contender(lambda: binned(score.bin_quantiles(10, labels=False))),
        "polars bin_ranks": Contender(lambda: binned(score.bin_ranks(10, labels=False))),
    }
    return Workload("`gains`, 10M rows", 3, Contender(lambda: lk.gains(table, "y", "score")), peers, check)
