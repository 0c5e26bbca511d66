from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.cli.main import app
from tests.scale.cases import CASES, ROWS, answer, assert_same, customers, fitted, lines


def as_parquet(frame, folder):
    frame.write_parquet(folder / "rows.parquet", row_group_size=3000)
    return folder / "rows.parquet"


def as_csv(frame, folder):
    frame.write_csv(folder / "rows.csv")
    return folder / "rows.csv"


def as_duckdb_file(frame, folder):
    with duckdb.connect(folder / "rows.duckdb") as database:
        database.from_arrow(frame.to_arrow()).create("rows")
    return lk.source(folder / "rows.duckdb", table="rows")


def as_glob(frame, folder):
    for place, part in enumerate([frame[:10], frame[:0], frame[10:15_000], frame[15_000:]]):
        part.write_parquet(folder / f"part-{place}.parquet")
    return folder / "part-*.parquet"


OTHER_DOORS = {
    "duckdb file": as_duckdb_file,
    "relation": lambda frame, folder: duckdb.connect().read_parquet(str(as_parquet(frame, folder))),
    "lazy frame": lambda frame, _: frame.lazy(),
    "glob": as_glob,
    "query": lambda frame, folder: lk.source(as_parquet(frame, folder), sql="FROM data"),
}
EVERY = [(case, door) for case in CASES for door in ("parquet", "csv")]
EVERY += [(case, door) for case in ("fit", "gains", "panel", "pairs") for door in OTHER_DOORS]


@pytest.mark.parametrize(("case", "door"), EVERY)
def test_streaming_changes_nothing(case, door, tmp_path, streaming, spill):
    table, call = CASES[case]
    data = ({"parquet": as_parquet, "csv": as_csv} | OTHER_DOORS)[door](table(), tmp_path)
    expected = answer(call, data)
    with streaming():
        assert_same(answer(call, data), expected)
    assert not list(spill.iterdir())


@pytest.mark.parametrize("door", [as_parquet, as_csv])
@pytest.mark.parametrize("suffix", ["parquet", "csv", "json", "jsonl"])
def test_scores_go_to_a_file_in_row_order(door, suffix, tmp_path, streaming):
    model = lk.logistic(customers()[:8000], "bought", ["age", "region", "joined"])
    data, outputs = door(customers().drop("score"), tmp_path), [tmp_path / f"{name}.{suffix}" for name in "ab"]
    read = {"parquet": pl.read_parquet, "csv": pl.read_csv, "json": pl.read_json, "jsonl": pl.read_ndjson}[suffix]

    def call(output):
        return lambda data: [[model.predict_to(data, output, explain=1)], read(output), model.predict(data).to_frame()]

    expected = answer(call(outputs[0]), data)
    with streaming():
        assert_same(answer(call(outputs[1]), data), expected)
    assert expected[0] == [ROWS] and "'north', 'rare', 'south', 'west'" in " ".join(expected[-1])
    assert_frame_equal(expected[1].select("score"), expected[2])


def late_evidence():
    """Text that early parts alone would read wrongly, or not at all."""
    random = np.random.default_rng(3)
    is_late = np.arange(ROWS) > ROWS - 50
    days = [date(2024, 1 + place % 12, 25 if late else 1 + place % 11) for place, late in enumerate(is_late)]
    return pl.DataFrame(
        {
            "bought": np.where(random.random(ROWS) < 0.3, "Y", "N"),
            "amount": [
                f"{each % 900 + 1},{each % 997:03}"[: -1 if late else None]
                for each, late in zip(random.integers(0, 10**6, ROWS), is_late, strict=True)
            ],
            "day": [f"{each:%d/%m/%Y}" for each in days],
            "moment": [
                f"{each + timedelta(0):%m/%d/%Y} {place % 24}:{place % 59:02}" for place, each in enumerate(days)
            ],
            "code": np.where(is_late, "007", random.integers(1, 6, ROWS).astype(str)),
            "blank": [str(place) if late else None for place, late in enumerate(is_late)],
            "note": [f"call {place} back" for place in range(ROWS)],
        }
    )


@pytest.mark.parametrize("most_values", [100, 10**6])
def test_the_whole_column_decides_how_its_text_reads(tmp_path, streaming, monkeypatch, most_values):
    monkeypatch.setattr("liftkit.columns.table_profile._MOST_VALUES", most_values)
    late_evidence().write_csv(path := tmp_path / "late.csv", separator=";")
    expected = lk.logistic(path, "bought")
    with streaming():
        assert_same(fitted(lk.logistic(path, "bought")), fitted(expected))
    assert "code=007" not in expected.terms["term"] and "code=1" in expected.terms["term"]
    assert expected.encoder.by_name["amount"].mean < 1000 and "note" not in expected.columns


def test_margins_and_joined_exports_are_read_as_in_memory(tmp_path, streaming):
    rows = customers().select("bought", "score")
    header, body = rows.write_csv().split("\n", 1)
    (path := tmp_path / "joined.csv").write_text(f"Export\n\n{header}\n-,-\n{body * 8},\n{header}\n{body}Total,9999\n")
    with streaming():
        found = lk.gains(lk.source(path, drop_first=1, drop_last=1), "bought", "score")
    assert_frame_equal(found, lk.gains(pl.concat([rows] * 9), "bought", "score"))


def test_a_bad_row_is_placed(tmp_path, streaming):
    rows = customers().select("bought", score=pl.when(pl.int_range(pl.len()) != 15_000).then("score"))
    with streaming(), pytest.raises(lk.DataError, match=r"^In rows 1.* null or NaN in 1 of .* first in row 15,001"):
        lk.evaluate(as_parquet(rows, tmp_path), "bought", "score")


def test_an_expression_sees_the_same_types_in_every_part(tmp_path, streaming):
    rows = lines().with_columns(price=pl.int_range(pl.len()) * 1.0, data=pl.col("time").dt.date())
    path, options = as_csv(rows, tmp_path), {"amount": "price // 100", "event": "extract(month from data) = 9"}

    def call(data):
        return [lk.panel(data, "customer", "time", cutoffs="2024-09-01", lookback=90, horizon=60, **options)]

    expected = answer(call, path)
    with streaming():
        assert_same(answer(call, path), expected)
    assert (expected[0]["spend"] % 1 == 0).all()


def test_codes_that_would_merge_stay_text(tmp_path, streaming):
    codes = [f"{place}.5" for place in range(ROWS - 1)]
    rows = customers().select("spend", kept=pl.Series([*codes, "7.50"]), cast=pl.Series([*codes, "7.25"]))
    model = lk.logistic(customers(), "bought", "spend")
    with streaming(), lk.configure(memory_limit="3MB"):
        model.predict_to(as_csv(rows, tmp_path), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").dtypes == [pl.Float64, pl.String, pl.Float64, pl.Float64]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.when(pl.int_range(pl.len()) % 4000 > 0).then("bought"), "null in 5 of 20,000 rows"),
        (pl.when(pl.int_range(pl.len()) < ROWS - 2).then("bought").otherwise(pl.lit("maybe")), "'maybe', is in 2 rows"),
        (pl.lit("no").alias("bought"), "only one class"),
    ],
)
def test_a_bad_outcome_is_counted_over_all_parts(tmp_path, streaming, change, message):
    with streaming(), pytest.raises(lk.DataError, match=message):
        lk.gains(as_parquet(customers().with_columns(change), tmp_path), "bought", "score")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: lk.baskets(data, "order", "product").itemsets(min_count=1, max_results=500), "more than 500"),
        (lambda data: lk.baskets(data, "order", "product").itemsets(min_count=2, max_results=8000), "more than 8,000"),
        (
            lambda data: lk.panel(
                data,
                "customer",
                "time",
                cutoffs="2024-09-01",
                lookback=30,
                amount=pl.col("price") / pl.col("price").max(),
            ),
            "looks at other rows",
        ),
        (
            lambda data: lk.panel(
                data, "customer", "time", cutoffs="2024-09-01", lookback=30, amount="sum(price) OVER ()"
            ),
            "looks at other rows",
        ),
        (
            lambda data: lk.panel(
                data,
                "customer",
                "time",
                cutoffs="2024-09-01",
                lookback=30,
                amount='price / (SELECT max(price) FROM "data")',
            ),
            "looks at other rows",
        ),
        (lambda data: lk.drift(data, data), "pass the memory limit of 1 MB"),
    ],
)
def test_what_cannot_stream_is_refused(tmp_path, call, message):
    with lk.configure(memory_limit="1MB"), pytest.raises(lk.LimitError, match=message):
        call(as_parquet(lines(), tmp_path))


def test_commands_stream(tmp_path, streaming):
    arguments = ["gains", str(as_csv(customers(), tmp_path)), "--outcome", "bought", "--score", "score"]
    expected = CliRunner().invoke(app, arguments)
    with streaming(), lk.configure(memory_limit="1GB"):
        found = CliRunner().invoke(app, [*arguments, "--memory-limit", "1MB", "--threads", "1"])
    assert_frame_equal(pl.read_csv(found.stdout_bytes), pl.read_csv(expected.stdout_bytes))


@pytest.mark.parametrize(
    ("first", "rest", "late", "message"),
    [("0.5", "1.250", "1.250", None), ("1.250", "950", "0.5", None), ("0.5", "0.25", "1,5", "not a number")],
)
def test_one_sure_value_settles_the_decimal_mark_wherever_it_stands(tmp_path, streaming, first, rest, late, message):
    model = lk.logistic(customers(), "bought", "spend")
    texts = [first, *[rest] * ROWS * 3, late]
    pl.DataFrame({"spend": texts, "other": 1}).write_csv(path := tmp_path / "rows.csv", separator=";")
    with streaming():
        if message:
            with pytest.raises(lk.DataError, match=message):
                model.predict(path)
        else:
            np.testing.assert_array_equal(model.predict(path), model.predict({"spend": list(map(float, texts))}))
