"""Time the charts and the other calls that read no source, and update results/interfaces_results.md.

Each chart is timed beside a bare bar chart in matplotlib.
"""

import contextlib
import tempfile
import timeit
import warnings
from functools import partial

import polars as pl

import liftkit as lk
from benchmarks.interfaces import shapes
from benchmarks.interfaces.jobs import FEATURES, ITEM, load_baskets, model
from benchmarks.record import record_row

ROWS = 1_000_000


def tables():
    """The table for each chart. The charts of `curve` are in jobs.py, because their tables grow with the rows."""
    people, lines = shapes.customers(ROWS), shapes.sorted_lines(ROWS)
    baskets, earlier = load_baskets(lines), load_baskets(lines.sample(fraction=0.5, seed=0))
    gains, pairs = lk.gains(people, "bought", "score"), baskets.pairs(min_count=5)
    return {
        "lift": gains,
        "calibration": gains,
        "confusion": lk.confusion(people, "tier", "guess"),
        "odds_ratios": model().terms,
        "drift": lk.drift(people.head(ROWS // 2), people.tail(ROWS // 2), FEATURES),
        "profit": lk.profit(people, "bought", "score", cost=1, value=30, incrementality=1),
        "qini": lk.uplift_gains(people, "bought", "arm", "score", control="holdout"),
        "uplift": lk.uplift(people, "bought", "arm", control="holdout", by="store"),
        "rules": baskets.rules(min_count=5),
        "pairs": pairs,
        "network": pairs,
        "bought_with": baskets.bought_with(ITEM),
        "changes": baskets.changes(earlier, min_count=20, max_q=1),
    }


def draw(name, table):
    lk.plot.save(getattr(lk.plot, name)(table), "chart.svg")


def draw_bare(table):
    from matplotlib.figure import Figure

    values = getattr(table, "classes", table).select(pl.selectors.float()).to_series().head(25)
    figure = Figure()
    figure.subplots().barh(range(len(values)), values.fill_null(0))
    figure.savefig("chart.svg")


def milliseconds(run):
    return 1000 * min(timeit.repeat(run, number=1, repeat=7))


def main():
    warnings.simplefilter("ignore")
    calls = {
        "save": lambda: model().save("model.json"),
        "load": lambda: lk.load("model.json"),
        "to_sql": lambda: model().to_sql(),
        "sample_size": lambda: lk.sample_size(base_rate=0.02, uplift=0.005),
        "synthetic_retailer": lk.synthetic_retailer,
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, table in tables().items():
            ours, bare = milliseconds(partial(draw, name, table)), milliseconds(partial(draw_bare, table))
            times = {"liftkit": f"{ours:.0f} ms", "A bare bar chart": f"{bare:.0f} ms", "Ratio": f"{bare / ours:.2f}x"}
            record_row("interfaces_results", {"Call": f"`plot.{name}`, as SVG", **times})
        for name, call in calls.items():
            record_row("interfaces_results", {"Call": f"`{name}`", "liftkit": f"{milliseconds(call):.1f} ms"})


if __name__ == "__main__":
    main()
