"""Several files as one table: partition folders, columns that some lack, and exports that overlap."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.io.source import open_table
from liftkit.notes import collected_notes


def read(path, *names):
    with collected_notes() as notes:
        table = open_table(path)
        return table.read(names or table.columns), notes


def log(lines=6000):
    random = np.random.default_rng(0)
    orders = np.sort(random.integers(0, lines // 3, lines))
    days = [date(2025, 1, 1) + timedelta(int(each) * 180 // lines) for each in orders]
    return pl.DataFrame({"order": orders, "date": days, "item": random.choice(list("abcdefghijkl"), lines)})


@pytest.fixture(params=["csv", "parquet"])
def files(request, tmp_path):
    """Write frames, and return their glob."""

    def write(*frames):
        for place, frame in enumerate(frames):
            getattr(frame, f"write_{request.param}")(tmp_path / f"{place}.{request.param}")
        return tmp_path / f"*.{request.param}"

    return write


def test_an_order_in_two_exports_counts_once(file, tmp_path):
    file("customer,order,date,amount\nA,1,2025-03-01,10\nA,2,2025-03-31,20\n", "1.csv")
    file("customer,order,date,amount\nA,2.0,2025-03-31,20.00\nB,3,2025-04-30,5\n", "2.csv")
    with pytest.warns(lk.LiftkitWarning, match=r"2.csv repeats 1 row of .*1.csv, counted once"):
        found = lk.panel(tmp_path / "?.csv", "customer", "date", cutoffs="2025-04-01", lookback="1mo", amount="amount")
    assert found["spend"].item() == 30


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("limit", ["1GB", "1MB"])
def test_overlapping_exports_give_the_log_with_its_own_identical_lines(files, is_sorted, limit):
    lines = log(30_000)
    assert lines.is_duplicated().any()
    starts = lines["order"].search_sorted(pl.Series([0, 4500, 4505]), "left")
    parts = [lines[starts[0] : 20_000], lines[starts[1] : 25_000], lines[starts[2] :], lines]
    path = files(*(each if is_sorted else each.sample(fraction=1, shuffle=True, seed=0) for each in parts))
    with lk.configure(memory_limit=limit), collected_notes() as notes:
        table = open_table(path)
    found = table.read(table.columns)
    assert_frame_equal(found.cast(pl.String), lines.cast(pl.String), check_row_order=False)
    assert len(notes) == 3


def test_equal_rows_are_no_overlap_by_themselves(files):
    random, lines = np.random.default_rng(0), log()
    scored = pl.DataFrame({"y": random.integers(0, 2, 6000), "score": random.integers(0, 5, 6000) / 5})
    shuffled = lines.sample(fraction=1, shuffle=True, seed=0)
    for rows in (scored, scored.with_columns(date=date(2025, 1, 1)), shuffled, lines):
        found, notes = read(files(rows[:3000], rows[3000:]))
        assert (found.height, notes) == (6000, [])


def test_files_of_separate_days_are_read_once(files, monkeypatch):
    monkeypatch.setattr("liftkit.io.multi_file.duplicate_rows._Search._shared_stamps", None)
    assert read(files(*(rows for _, rows in log().group_by(pl.col("date").dt.month()))))[0].height == 6000


@pytest.mark.parametrize("ending", ["", "/*/*/*.parquet", "/**/*.parquet"])
def test_partition_folders_are_columns(tmp_path, ending):
    rows = pl.DataFrame({"x": [1, 1, 1], "store": [1, 2, None], "town": ["a/b", "서울", "007"]})
    for row in rows.iter_slices(1):
        store, town = row["store"].item() or "__HIVE_DEFAULT_PARTITION__", row["town"].item().replace("/", "%2F")
        (folder := tmp_path / "run=3" / "lake" / f"store={store}" / f"town={town}").mkdir(parents=True)
        row.select("x").write_parquet(folder / "0.parquet")
        (folder / "_SUCCESS").touch()
    assert_frame_equal(read(f"{tmp_path}/run=3/lake{ending}")[0], rows)


def test_partitions_part_equal_orders_and_overwrite_nothing(file, tmp_path):
    file("order,item\n1,tea\n", "store=1/a.csv"), file("order,item\n1,tea\n", "store=2/a.csv")
    assert lk.baskets(tmp_path / "*/a.csv", ["store", "order"], "item").n_baskets == 2
    file("order,item,Store\n1,tea,own\n", "store=3/a.csv")
    assert read(tmp_path / "*/a.csv", "store")[0]["store"].to_list() == ["1", "2", "own"]
    assert read(tmp_path / "store=2/*.csv")[0].rows() == [("1", "tea", "2")]


def test_a_column_that_the_first_file_lacks(files):
    found, notes = read(files(pl.DataFrame({"a": ["x"]}), pl.DataFrame({"a": ["y"], "b": ["z"]})))
    assert found.rows() == [("x", None), ("y", "z")]
    assert len(notes) == 1 and "'b' is absent from 1 file of 2" in notes[0]


def test_two_campaigns_to_the_same_customers_both_count(files):
    first, second = (pl.DataFrame({"customer_id": range(100), "y": np.arange(100) % 50 == each}) for each in (0, 1))
    found, notes = read(files(first, second))
    assert found.height == 200 and "so all count" in notes[0]


@pytest.mark.parametrize("pattern", ["*/a.csv", "**/a.csv"])
def test_a_folder_that_may_not_be_read_is_not_passed_over(file, tmp_path, monkeypatch, pattern):
    for folder in ("open", "shut"):
        file("order,item\n1,Mug\n", f"{folder}/a.csv")
    monkeypatch.setattr("os.access", lambda path, _: "shut" not in Path(path).name)  # root may read any folder
    with pytest.raises(lk.DataError, match=r"Could not read the folder .*shut"):
        lk.baskets(tmp_path / pattern, "order", "item")
