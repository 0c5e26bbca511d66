"""`gam` gives one answer in memory, on a stream and on Spark, both within its sample and past it."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from tests.scale.cases import customers
from tests.scale.test_spark import collected, scattered

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

FEATURES = ["age", "spend", "seldom", "region", "channel", "store", "joined", "arm"]


def interacting():
    return customers().with_columns(
        bought=(pl.col("bought") == "yes") ^ ((pl.col("arm") == "mail") & (pl.col("spend") > 0))
    )


def repeated():
    """Three rows in five have one of two sets of values, and every other row comes four times."""
    rows = interacting()
    return rows[np.concatenate([np.repeat([0, 1], [9000, 3000]), np.tile(np.arange(0, 20_000, 10), 4)])]


def assert_same_model(found, expected, rows):
    """Adding the rows in another order moves a fit with heavily repeated rows by about 1e-7."""
    assert found.notes == expected.notes and expected.importance["feature"].str.contains(":").any()
    assert_frame_equal(found.importance, expected.importance, abs_tol=1e-7)
    assert_frame_equal(found.shapes, expected.shapes, abs_tol=1e-7)
    np.testing.assert_allclose(found.predict(rows), expected.predict(rows), atol=1e-6)
    assert found.summary.log_likelihood == pytest.approx(expected.summary.log_likelihood)


@pytest.mark.parametrize("sample_rows", [10**6, 3000])
@pytest.mark.parametrize(
    ("table", "options"),
    [(interacting, {}), (repeated, {}), (interacting, {"weight": "weight", "monotone": {"age": "up"}})],
    ids=["plain", "repeated", "weighted"],
)
def test_a_stream_changes_nothing(streaming, tmp_path, monkeypatch, table, options, sample_rows):
    monkeypatch.setattr("liftkit.models.gam.sample.SAMPLE_ROWS", sample_rows)
    (rows := table()).write_parquet(tmp_path / "rows.parquet")
    with streaming():
        found = lk.gam(tmp_path / "rows.parquet", "bought", FEATURES, categorical="store", **options)
    assert_same_model(found, lk.gam(rows, "bought", FEATURES, categorical="store", **options), rows)
    assert any(each.code == "form_from_sample" for each in found.notes) == (sample_rows < rows.height)


def test_a_cluster_changes_nothing(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("liftkit.models.gam.sample.SAMPLE_ROWS", 3000)
    rows = interacting().select(*FEATURES, "bought")
    on_spark = scattered(spark, rows, tmp_path)
    found = lk.gam(on_spark, "bought")
    assert_same_model(found, lk.gam(rows, "bought"), rows)
    np.testing.assert_allclose(collected(found.predict(on_spark))["score"], found.predict(rows))
