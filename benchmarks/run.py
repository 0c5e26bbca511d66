"""Time workloads beside their peers, and update results/run.md. Exits 1 if a target is missed.

The arguments name workloads or sets of them. With no arguments, the headline workloads run.
"""

import multiprocessing
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks import baskets, campaigns, cluster, evaluation, files, models, reports
from benchmarks.record import record_row
from benchmarks.timing import measure

ITEMSETS = {
    "retail": partial(baskets.itemsets, "retail", 9),
    "t10": partial(baskets.itemsets, "T10I4D100K", 20),
    "chess": partial(baskets.itemsets, "chess", 1600),
    "mushroom": partial(baskets.itemsets, "mushroom", 813),
    "online-retail": partial(baskets.itemsets, "Online Retail", 130),
}
HEADLINE = {
    "numbers": models.numbers,
    "categories": models.categories,
    "evaluate": evaluation.evaluate,
    "gains": evaluation.gains,
    **ITEMSETS,
    "pairs": baskets.pairs,
}
QUERIES = {
    **{f"{kind}-{name}": partial(each, kind) for kind in ("closed", "maximal") for name, each in ITEMSETS.items()},
    "rules-retail": partial(baskets.rules, "retail", 20, 1),
    "rules-chess": partial(baskets.rules, "chess", 2200, 1),
    "rules-chess-small": partial(baskets.rules, "chess", 2600, 1),
    "rules-online-retail": partial(baskets.rules, "Online Retail", 80, 1),
    "rules-any-consequent": partial(baskets.rules, "Online Retail", 80, None),
    "adjustment": baskets.adjustment,
    "customers": baskets.customers,
    "bought-with": baskets.bought_with,
}
MODELS = {
    "ridge": partial(models.penalised, 0, 0.01),
    "lasso": partial(models.penalised, 0.003, 0),
    "elastic-net": partial(models.penalised, 0.001, 0.001, models.LEVELS),
    "cross-validated": models.cross_validated,
    "multinomial": partial(models.multinomial, 4, 1_000_000),
    "multinomial-many": partial(models.multinomial, 12, 200_000),
    "ordinal": models.ordinal,
    "predict": models.predict,
    "predict-text": partial(models.predict, models.LEVELS),
}
CAMPAIGNS = {"target": campaigns.target, "panel": campaigns.panel, "uplift-gains": campaigns.uplift_gains}
FILES = {"report": reports.weekly, "csv": files.csv}
SPARK = {
    "spark-numbers": partial(cluster.logistic, 30, (), 10**6),
    "spark-categories": partial(cluster.logistic, 15, models.LEVELS, 10**6),
    "spark-evaluate": cluster.evaluate,
    "spark-rules": cluster.rules,
}
SETS = {"spark": SPARK, "queries": QUERIES, "models": MODELS, "campaigns": CAMPAIGNS, "files": FILES}
WORKLOADS = HEADLINE | QUERIES | MODELS | CAMPAIGNS | FILES | SPARK
ITEMSETS_MEAN_TARGET = 3


def run(name):
    workload = WORKLOADS[name]()
    seconds = measure(workload)
    for child in multiprocessing.active_children():  # joblib's workers would keep this process alive for minutes
        child.terminate()
    return workload.title, workload.target, seconds


def main(names):
    if unknown := set(names) - set(WORKLOADS):
        raise SystemExit(f"No workload {unknown}. There are: {', '.join(WORKLOADS)}.")
    for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these would hold the peers' BLAS back
        os.environ.pop(setting, None)

    ratios, missed = {}, []
    for name in names:
        # Each workload gets its own process, so that no workload inherits another's threads or heap.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            title, target, seconds = process.submit(run, name).result()
        ours = seconds.pop("liftkit")
        fastest = f"{min(seconds, key=seconds.get)} {min(seconds.values()):.3g} s"
        ratios[name] = min(seconds.values()) / ours
        times = {"liftkit": f"{ours:.3g} s", "Fastest peer": fastest}
        record_row("run", {"Workload": title, **times, "Ratio": f"{ratios[name]:.3g}x", "Target": f"{target}x"})
        if ratios[name] < target:
            missed.append(name)
    if set(ITEMSETS) <= set(ratios):
        mean = statistics.geometric_mean(ratios[name] for name in ITEMSETS)
        row = {"Workload": "itemsets, geometric mean", "Ratio": f"{mean:.1f}x", "Target": f"{ITEMSETS_MEAN_TARGET}x"}
        record_row("run", row)
        if mean < ITEMSETS_MEAN_TARGET:
            missed.append("the itemsets' mean")
    if missed:
        raise SystemExit(f"Below target: {', '.join(missed)}.")


if __name__ == "__main__":
    main([each for name in sys.argv[1:] for each in SETS.get(name, [name])] or list(HEADLINE))
