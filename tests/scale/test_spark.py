import os
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.scale.cases import CASES, ROWS, answer, assert_same, customers, fitted


def scattered(spark, frame, folder):
    """Five partitions, in the rows' order: two are empty, and one holds nine rows in ten."""
    cuts = [0, 0, frame.height * 9 // 10, frame.height - 40, frame.height - 40, frame.height]
    frames = []
    for place in range(5):
        frame[cuts[place] : cuts[place + 1]].write_parquet(path := folder / f"{place}.parquet")
        frames.append(spark.read.parquet(str(path)))
    return frames[0].union(frames[1]).union(frames[2]).union(frames[3]).union(frames[4])


def collected(frame):
    return pl.DataFrame(frame.toArrow())


@pytest.mark.parametrize("case", [case for case in CASES if case not in ("fit firth", "fit tuned", "other queries")])
def test_a_cluster_changes_nothing(spark, case, tmp_path):
    table, call = CASES[case]
    assert_same(answer(call, scattered(spark, table(), tmp_path)), answer(call, table()))


def test_the_partitions_are_empty_and_skewed_and_on_other_processes(spark, tmp_path):
    def census(batches):
        import pyarrow as pa

        yield pa.record_batch({"rows": [sum(map(len, batches))], "process": [os.getpid()]})

    found = collected(scattered(spark, customers(), tmp_path).mapInArrow(census, "rows long, process long"))
    assert found["rows"].to_list() == [0, 18_000, 1960, 0, 40] and os.getpid() not in found["process"]


def test_scores_stay_on_the_cluster(spark, tmp_path):
    rows = customers().drop("score").rename({"age": "age.`years`"})
    for model in (
        lk.logistic(rows[:8000], "bought", ["age.`years`", "region"]),
        lk.multinomial(rows[:8000], "tier", ["spend", "region"]),
    ):
        expected, notes = answer(lambda data, model=model: [pl.DataFrame(model.predict(data))], rows)
        scored, warned = answer(lambda data, model=model: [model.predict(data)], scattered(spark, rows, tmp_path))
        assert_frame_equal(collected(scored), rows.hstack(expected))
        assert warned == notes != []
    assert model.predict(scattered(spark, rows, tmp_path).limit(0)).count() == 0


def test_a_panel_that_lacks_a_share_is_scored_on_the_cluster(spark, tmp_path):
    others = pl.Series(['{"tea":0.25}', "{}"] * 250)
    rows = pl.DataFrame({"recency": range(500), "share_beer": 0.5, "other_shares": others})
    complete = rows.with_columns(share_tea=(others != "{}") / 4)
    model = lk.logistic(complete.with_columns(y=pl.col("recency") % 4 < 3), "y", "share_tea")
    scored = collected(model.predict(scattered(spark, rows, tmp_path)))
    assert_frame_equal(scored, rows.with_columns(model.predict(complete)))


def test_a_failed_task_is_retried_and_counted_once(spark, tmp_path):
    def fails_at_first(marker, batches):
        from pyspark import TaskContext

        for batch in batches:
            yield batch
            if TaskContext.get().partitionId() == 1 and not Path(marker).exists():
                Path(marker).touch()
                raise RuntimeError("this executor is lost")

    rows = scattered(spark, customers(), tmp_path)
    flaky = rows.mapInArrow(partial(fails_at_first, str(tmp_path / "failed")), rows.schema)
    model = lk.logistic(flaky, "bought", ["age", "region"])
    assert (tmp_path / "failed").exists() and model.summary.n == ROWS
    assert_same(fitted(model), fitted(lk.logistic(customers(), "bought", ["age", "region"])))


def test_only_summaries_reach_the_driver_and_nothing_stays_cached(spark, monkeypatch):
    rows = spark.range(0, 3_000_000, 1, 4).selectExpr("rand(1) AS score", "CAST(rand(2) < rand(1) AS INT) AS y")
    sizes, collect = [], type(rows).collect

    def measured(frame):
        found = collect(frame)
        sizes.append(sum(len(row.chunk) for row in found))
        return found

    monkeypatch.setattr(type(rows), "collect", measured)
    spark.catalog.clearCache()
    assert lk.evaluate(rows, "y", "score")["auc"].item() == pytest.approx(5 / 6, abs=2e-3)
    assert lk.logistic(rows, "y").summary.n == 3_000_000
    assert 0 < sum(sizes) < 1_000_000  # of 36 MB
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: lk.gains(rows, "bought", "age"), r"^Among some 18,000 rows of .* 'age' is null or NaN in 301 of"),
        (lambda rows: lk.gains(rows, "tier", "score"), "^The outcome 'tier' has 3 classes"),
        (lambda rows: lk.gains(rows.limit(0), "bought", "score"), "^There are no rows in the Spark DataFrame"),
        (lambda rows: lk.gains(rows, "bought", "scroe"), "Did you mean 'score'"),
        (lambda rows: lk.logistic(customers(), "bought", ["spend"]).predict(rows), "already has a column 'score'"),
    ],
)
def test_bad_data_gives_our_own_error(spark, tmp_path, call, message):
    with pytest.raises(lk.DataError, match=message):
        call(scattered(spark, customers(), tmp_path))


def test_other_calls_collect_what_fits(spark, tmp_path):
    rows = scattered(spark, customers(), tmp_path)
    assert_frame_equal(lk.curve(rows, "bought", "coarse"), lk.curve(customers(), "bought", "coarse"))
    with lk.configure(memory_limit="1MB"), pytest.raises(lk.LimitError, match="needs them all at once"):
        lk.curve(rows, "bought", "coarse")
