"""Columns that are valid but rare: names that look like patterns, Decimals, objects, and very long text."""

import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import liftkit as lk

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

RANDOM = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": RANDOM.integers(0, 40, 300),
        "y": RANDOM.integers(0, 2, 300),
        "x": RANDOM.random(300),
        "group": RANDOM.choice(list("abc"), 300),
        "day": [date(2025, 1, 1) + timedelta(int(each)) for each in RANDOM.integers(0, 60, 300)],
    }
)
CALLS = {
    "gains": lambda data, n: lk.gains(data, n("y"), n("x"), by=n("group"), value=n("x"))["lift"],
    "logistic": lambda data, n: lk.logistic(data, n("y"), [n("x"), n("group"), n("day")]).predict(data),
    "drift": lambda data, n: lk.drift(data, data, [n("x"), n("group"), n("day")])["psi"],
    "uplift": lambda data, n: lk.uplift(data, n("y"), n("group"), control="a")["uplift"],
    "panel": lambda data, n: lk.panel(
        data, n("id"), n("day"), cutoffs="2025-02-01", lookback=30, horizon=20, amount=n("x"), event=n("y")
    ).select((pl.col("spend") + pl.col("outcome")).sort())["spend"],
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_name_that_looks_like_a_pattern_changes_nothing(file, call):
    named = pl.DataFrame({f"^{each.name}$": each for each in ROWS})
    for data in (named, file(named.write_csv())):
        assert call(data, "^{}$".format).to_list() == pytest.approx(call(ROWS, str).to_list())


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_outcome_of_decimals_is_yes_or_no(call):
    assert call(ROWS.cast({"y": pl.Decimal(5, 2)}), str).to_list() == pytest.approx(call(ROWS, str).to_list())


@pytest.mark.parametrize("odd", [pl.Series([[1]] * 300), pl.Series([object()] * 300, dtype=pl.Object)])
def test_lists_and_objects_are_left_out_or_refused(odd):
    assert lk.logistic(ROWS.with_columns(id=odd), "y").columns == ["x", "group", "day"]
    with pytest.raises(lk.DataError, match=r"'id' holds .* cannot be labels"):
        lk.select(ROWS.with_columns(id=odd), "id", "x", salt="a")
    with pytest.raises(lk.DataError, match="dates are needed"):
        CALLS["panel"](ROWS.with_columns(day=odd), str)


PEAK = """
import re, sys, liftkit as lk
with lk.configure(memory_limit="200MB", threads=2):
    assert lk.load(sys.argv[1]).predict_to(sys.argv[2], sys.argv[3]) == 60_000
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="peak memory is listed only on Linux")
@pytest.mark.parametrize(("kind", "most"), [("csv", 750), ("parquet", 550)])
def test_scoring_600_mb_of_long_text_stays_near_the_memory_limit(tmp_path, kind, most):
    lk.logistic(ROWS, "y", "x").save(model := tmp_path / "model.json")
    rows = pl.LazyFrame({"x": np.linspace(0, 1, 60_000)}).with_columns(text=pl.col("x").cast(pl.String) + "a" * 10_000)
    paths = tmp_path / f"rows.{kind}", tmp_path / "scored.jsonl"
    getattr(rows, f"sink_{kind}")(paths[0])
    run = subprocess.run([sys.executable, "-c", PEAK, model, *paths], capture_output=True, text=True, check=True)
    for path in paths:
        path.unlink()
    assert int(run.stdout) < most * 1000
