"""Calls that take a result or a few numbers, and so have no doors. A chart is timed beside a bare matplotlib one."""

import contextlib
import tempfile
import timeit
import warnings
from functools import partial

import polars as pl
from matplotlib.figure import Figure

import liftkit as lk
from benchmarks.doors import shapes
from benchmarks.doors.jobs import FEATURES, ITEM, loaded, model

ROWS = 1_000_000


def tables():
    """By the name of the chart that draws each. Those of `curve` grow with the rows, so they are among the doors."""
    people, lines = shapes.customers(ROWS), shapes.sorted_lines(ROWS)
    baskets, earlier = loaded(lines), loaded(lines.sample(fraction=0.5, seed=0))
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
    values = getattr(table, "classes", table).select(pl.selectors.float()).to_series().head(25)
    figure = Figure()
    figure.subplots().barh(range(len(values)), values.fill_null(0))
    figure.savefig("chart.svg")


def milliseconds(run):
    return 1000 * min(timeit.repeat(run, number=1, repeat=7))


def main():
    warnings.simplefilter("ignore")
    print("| Call | liftkit | A bare bar chart | Ratio |\n| --- | --- | --- | --- |")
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
            print(f"| `plot.{name}`, as SVG | {ours:.0f} ms | {bare:.0f} ms | {bare / ours:.2f}x |", flush=True)
        for name, call in calls.items():
            print(f"| `{name}` | {milliseconds(call):.1f} ms | | |", flush=True)


if __name__ == "__main__":
    main()
