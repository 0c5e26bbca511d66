"""Spark workloads beside MLlib, on a local cluster. Both start from the same cached DataFrame of synthetic rows."""

import atexit
import shutil
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import liftkit as lk
from benchmarks import scale
from benchmarks.models import customer_table
from benchmarks.timing import Contender, Workload
from tests.cluster import local_cluster


def cached_frame(write, *columns):
    """`write` puts a Parquet file in a folder."""
    warnings.simplefilter("ignore", FutureWarning)  # Spark warns about pandas 3
    atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()))
    spark = local_cluster(folder)
    spark.conf.set("spark.sql.shuffle.partitions", 4)  # the default of 200 would slow MLlib down
    frame = spark.read.parquet(str(write(folder))).select(*columns).repartition(2).cache()
    frame.count()
    return frame


def logistic(numbers, levels, size):
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

    def write(folder):
        customer_table(numbers, levels, size).write_parquet(folder / "customers.parquet")
        return folder / "customers.parquet"

    rows = cached_frame(write, "*")
    features = rows.columns[:-1]
    text = features[numbers:]
    codes, dummies = ([f"{name}_{suffix}" for name in text] for suffix in ("code", "dummies"))
    stages = [StringIndexer(inputCols=text, outputCols=codes), OneHotEncoder(inputCols=codes, outputCols=dummies)]
    stages = [
        *(stages if text else []),
        VectorAssembler(inputCols=features[:numbers] + dummies, outputCol="features"),
        LogisticRegression(labelCol="y"),
    ]
    shape = f"{numbers} numbers" + (f" and {len(text)} categories" if text else "")
    return Workload(
        f"Spark: logistic, {size // 10**6}M rows, {shape} (peer: no standard errors)",
        2,
        Contender(lambda: lk.logistic(rows, "y", features).terms, lambda terms: terms["estimate"][1 : numbers + 1]),
        {
            "MLlib": Contender(
                lambda: Pipeline(stages=stages).fit(rows), lambda fit: fit.stages[-1].coefficients[:numbers]
            )
        },
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-3),
    )


def evaluate():
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    rows = cached_frame(partial(scale.parquet_file, scale.CUSTOMERS, 3_000_000), "score", "bought")
    peer = BinaryClassificationEvaluator(rawPredictionCol="score", labelCol="bought")
    return Workload(
        "Spark: all of `evaluate`, 3M rows (peer: AUC alone, from 1,000 bins)",
        2,
        Contender(lambda: lk.evaluate(rows, "bought", "score"), lambda table: table["auc"].item()),
        {"MLlib": Contender(lambda: peer.evaluate(rows))},
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-5),
    )


def rules():
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql.functions import collect_set

    rows = cached_frame(partial(scale.parquet_file, scale.LINES, 1_000_000), "order_id", "product")
    support, confidence = 1e-3, 0.1

    def ours():
        found = lk.baskets(rows, "order_id", "product")
        return found.rules(min_support=support, min_confidence=confidence, measures="plain")

    def theirs():
        baskets = rows.groupBy("order_id").agg(collect_set("product").alias("items"))
        return FPGrowth(minSupport=support, minConfidence=confidence).fit(baskets).associationRules.collect()

    def as_set(found):
        return {(frozenset(row[0]), row[1][0]) for row in found}

    def check(one, other):
        assert one == other and one, f"{len(one)} rules against {len(other)}"

    return Workload(
        "Spark: rules, 1M order lines, support 0.001",
        2,
        Contender(ours, lambda table: as_set(table.iter_rows())),
        {"MLlib": Contender(theirs, as_set)},
        check,
    )
