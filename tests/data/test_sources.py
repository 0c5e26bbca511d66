import gzip
import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import liftkit as lk
from liftkit.io.source import open_table

TABLE = pl.DataFrame({"sku": ["00123", "123", "1E5", "100000"], "x": [1.5, 2.5, 3.5, 4.5], "y": [0, 1, 0, 1]})
CSV = "sku,x,y\n00123,1.5,0\n123,2.5,1\n1E5,3.5,0\n100000,4.5,1\n"


def read(data, *names):
    return open_table(data, names).read(names)


def assert_is_the_table(data):
    assert read(data, "sku")["sku"].cast(pl.String).to_list() == TABLE["sku"].to_list()
    assert lk.evaluate(data, "y", "x").select("n", "events", "auc").row(0) == (4, 2, 0.75)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE,
        TABLE.lazy,
        TABLE.to_pandas,
        TABLE.to_arrow,
        lambda: TABLE.to_pandas().astype({"sku": object}),
        lambda: TABLE.to_pandas().astype({"sku": "category", "y": "Int64", "x": "Float64"}),
        lambda: TABLE.to_pandas(use_pyarrow_extension_array=True),
        lambda: TABLE.to_dict(as_series=False),
        lambda: {column.name: column.to_numpy() for column in TABLE},
        lambda: duckdb.from_arrow(TABLE.to_arrow()),
    ],
)
def test_every_kind_of_frame(make):
    assert_is_the_table(make())


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl", "t.json", "t.xlsx", "it's [1] *.parquet"])
def test_every_kind_of_file(tmp_path, name):
    writers = {"csv": "csv", "parquet": "parquet", "jsonl": "ndjson", "json": "json", "xlsx": "excel"}
    getattr(TABLE, f"write_{writers[name.split('.')[1]]}")(tmp_path / name)
    assert_is_the_table(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", "|"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "\ufeff" + CSV,
        "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
        "Sales, by product\n\n" + CSV,
        "Sales,,\nexported today,,\n,,\n" + CSV,
        CSV.replace("\n1", "\n\n,,\n1") + ",,\n\n",
        CSV.replace("sku,x,y", " SKU ,X, Y"),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(CSV.splitlines())),
        CSV.rstrip(),
        CSV.replace("\n1E5", "\n  \n1E5"),
        CSV.replace("\n1E5", "\r\n1E5"),
        CSV.replace("\n1E5", "\nsku,x,y\n1E5"),
    ],
)
def test_csv_as_people_save_it(file, content):
    assert_is_the_table(file(content))


def test_gzip_and_named_encodings(file):
    assert_is_the_table(file(gzip.compress(CSV.encode()), "t.csv.gz"))
    assert_is_the_table(lk.source(file(CSV.encode("utf-16")), encoding="utf-16"))
    korean = file("상품,n\n우유,1\n".encode("cp949"))
    assert read(lk.source(korean, encoding="cp949"), "상품").item() == "우유"


@pytest.mark.parametrize(
    "content", ["a,b\n우유,1\n".encode("cp949"), CSV.encode("utf-16"), b"a,b\n" + b"1,2\n" * 9000 + b"\xe9,1\n"]
)
def test_other_encodings_must_be_named(file, content):
    with pytest.raises(lk.DataError, match=r"not UTF-8.*encoding="):
        read(file(content), "a")


@pytest.mark.parametrize("late", ["19.99", "00123", "1E5", "C5363", "#1", "'tis", "01/02/24"])
def test_a_late_value_arrives_as_typed(file, late):
    assert read(file("id,n\n" + "7,1\n" * 30_000 + f"{late},1\n"), "id")["id"][-1] == late


def test_late_quotes_are_quotes(file):
    assert read(file("id,n\n" + "7,1\n" * 30_000 + '"a, ""b""",1\n'), "id")["id"][-1] == 'a, "b"'


def test_apostrophes_inch_marks_and_hashes_are_text(file):
    values = ["#1", "'tis", "kids'", '12" pizza', "2"]
    assert read(file("item,n\n" + "".join(f"{value},1\n" for value in values)), "item")["item"].to_list() == values


def test_a_workbooks_text_ids_country_codes_and_error_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for row, values in enumerate([("id", "country", "x"), *[(7, "NA", 1.5)] * 3000, ("00123", "NA", "n/a")]):
            sheet.write_row(row, 0, values)
        sheet.write_formula(1, 2, "=1/0", None, "#DIV/0!")
    table = read(tmp_path / "t.xlsx", "id", "country", "x")
    assert table.row(-1)[:2] == ("00123", "NA") and table["country"].count() == 3001
    assert "'x' is null in 2 rows" in " ".join(
        lk.logistic(table.with_columns(y=pl.int_range(3001) % 2), "y", "x").notes
    )


def test_json_ids_are_not_retyped(file):
    lines = '{"id": 1, "day": "2020-01-01"}\n{"id": "C1", "day": "2020-01-02"}\n'
    assert read(file(lines, "t.jsonl"), "id", "day").rows() == [("1", "2020-01-01"), ("C1", "2020-01-02")]


def test_a_row_empty_only_in_the_columns_read_is_kept(file):
    assert read(file("a,b\n1,2\n,3\n,\n"), "a")["a"].to_list() == ["1", None]


def test_paths_are_taken_literally(file):
    file("region\nwrong\n", "region=EU/sales1.csv")
    assert read(file("region\nright\n", "region=EU/sales[1].csv"), "region").item() == "right"
    for name in ("sales?.csv", "sales*.csv"):
        assert read(file("region\nright\n", f"region=EU/{name}"), "region").item() == "right"


def test_a_glob_matches_columns_by_name(file, tmp_path):
    file("a,b\n1,2\n", "one.csv"), file("B;a\n4;3\n", "two.csv"), file("a,b\n", "zero.csv")
    assert read(tmp_path / "*.csv", "a", "b").rows() == [("1", "2"), ("3", "4")]
    file("a,c\n1,2\n", "wrong.csv")
    with pytest.raises(lk.DataError, match=r"no column 'b' in .*wrong.csv"):
        read(tmp_path / "*.csv", "a", "b")


def test_workbook_with_notes_a_title_and_late_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Sales")
        sheet.write(1, 0, "Sales")
        for row, values in enumerate([("id", "n"), *((number, 1) for number in range(3000)), ("C5363", 2)], 3):
            sheet.write_row(row, 1, values)
    for sheet in (None, "Sales", 2):
        table = read(lk.source(tmp_path / "t.xlsx", sheet=sheet), "id", "n")
        assert (table.height, table.row(5), table.row(-1)) == (3001, ("5", 1), ("C5363", 2))
    with pytest.raises(lk.DataError, match=r"no sheet 'x'.*'Notes', 'Sales'"):
        read(lk.source(tmp_path / "t.xlsx", sheet="x"), "id")


def test_duckdb_file_is_only_read(tmp_path):
    path = tmp_path / "shop.db"
    with duckdb.connect(path) as connection:
        connection.register("frame", TABLE.to_arrow())
        connection.execute('CREATE TABLE "my ""t""" AS FROM frame; CREATE TABLE other AS SELECT 1')
    before = path.read_bytes()
    assert_is_the_table(lk.source(path, table='my "t"'))
    assert_is_the_table(lk.source(path, sql='FROM "my ""t"""'))
    with pytest.raises(lk.DataError, match=r"Pass table or sql .*'other'"):
        read(path, "x")
    with pytest.raises(lk.DataError, match="one SELECT"):
        read(lk.source(path, sql="DROP TABLE other"), "x")
    with pytest.raises(lk.DataError, match="nowhere"):
        read(lk.source(path, sql="FROM nowhere"), "x")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_sql_on_a_file(file):
    assert read(lk.source(file(CSV), sql="FROM data WHERE y = '1'"), "sku")["sku"].to_list() == ["123", "100000"]


def test_only_the_columns_used_are_read():
    failing = TABLE.lazy().with_columns(bad=pl.col("sku").str.to_date("%Y"))
    assert lk.evaluate(failing, "y", "x")["n"].item() == 4


def test_column_names_are_not_patterns(tmp_path):
    frame = pl.DataFrame({"*": [0, 1, 0, 1], "^a$": [1, 2, 3, 4], 'q"; --': list("aabb")})
    frame.write_csv(tmp_path / "t.csv"), frame.write_parquet(tmp_path / "t.parquet")
    for data in (frame, frame.lazy(), tmp_path / "t.csv", tmp_path / "t.parquet"):
        assert lk.evaluate(data, "*", "^a$", by='q"; --')["auc"].to_list() == [1, 1]


def test_pandas_objects_keep_every_value():
    frame = pd.DataFrame({"id": [1, "C2", np.nan, None]})
    assert read(frame, "id")["id"].to_list() == ["1", "C2", None, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n" + "1,2\n" * 1000 + "1,2,3\n", "Line 1,002 .* more fields"),
        ("a,b\n1,2\n3\n4,5\n", "Line 3 .* fewer fields"),
        ('a,b\n1,"2\n3,4\n', "quote that never closes"),
        ("a,a\n1,2\n", "2 columns .* named 'a'"),
        ("aa,b\n1,2\n", "no column 'a'.*Did you mean 'aa'"),
    ],
)
def test_bad_csv_names_its_fault(file, content, message):
    with pytest.raises(lk.DataError, match=message):
        read(file(content), "a")


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.jsonl", "t.csv.gz"])
def test_damaged_files(file, name):
    with pytest.raises(lk.DataError, match="Could not read"):
        read(file("not what the name says", name), "a")


def test_other_bad_sources(file, tmp_path):
    file(CSV, "sales.csv")
    for data, message in [
        (tmp_path / "sale.csv", r"no file .*Did you mean .*sales.csv"),
        (tmp_path, "is a folder"),
        (42, "data must be a path"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (pl.DataFrame(), "it is empty"),
    ]:
        with pytest.raises(lk.DataError, match=message):
            read(data, "a", "b")


def test_an_endless_line_is_refused(file):
    with pytest.raises(lk.LimitError, match="2,000,000 bytes"):
        read(file("a,b\n" + "x" * 3_000_000), "a")


def test_pandas_dates_in_any_unit():
    frame = pd.DataFrame({"day": np.array(["2024-02-01"], "datetime64[s]")})
    assert str(read(frame, "day").item()) == "2024-02-01 00:00:00"


@pytest.mark.parametrize("value", ["uuid()", "INTERVAL 3 DAYS", "'[1]'::JSON", "DATE 'infinity'"])
def test_parquet_from_duckdb_with_an_uncommon_type(tmp_path, value):
    path = tmp_path / "rows.parquet"
    duckdb.sql(f"SELECT range % 2 AS y, range AS p, {value} AS odd FROM range(9)").write_parquet(str(path))
    assert lk.evaluate(path, "y", "p")["n"].item() == 9
    if value == "uuid()":
        assert lk.baskets(path, "y", "odd").items["item"].str.len_chars().unique().item() == 36
    if value.startswith("DATE"):
        with pytest.raises(lk.DataError, match="'odd' is an infinite date in 9 rows"):
            lk.logistic(path, "y")


def test_parquet_from_pandas_with_an_offset_and_a_period(tmp_path):
    times = pd.date_range("2025-01-01", periods=4, tz="+05:30")
    rows = pd.DataFrame(
        {"y": [0, 1, 1, 0], "p": [1, 2, 4, 3], "at": times, "month": pd.period_range("2025-01", periods=4, freq="M")}
    )
    rows.to_parquet(path := tmp_path / "rows.parquet")
    assert lk.logistic(path, "y", "p").predict_to(path, tmp_path / "out.csv") == 4


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        for name in ("old", "new"):
            book.add_worksheet(name).write_column(0, 0, ["a", name])
        book.worksheets()[1].activate()
        book.worksheets()[0].hide()
    assert (read(path, "a").item(), read(lk.source(path, sheet="old"), "a").item()) == ("new", "old")


@pytest.mark.parametrize("keys_a_row", [250, 1])
def test_json_with_many_keys_or_rare_ones(file, keys_a_row):
    rows = [{f"k{(row + key) % 250}": row for key in range(keys_a_row)} for row in range(250)]
    path = file("\n".join(map(json.dumps, rows)), "t.jsonl")
    assert len(open_table(path).columns) == 250 and read(path, "k7")["k7"][7] == 7


def test_long_json_numbers_keep_their_digits(file):
    ids = [10**22 + 1, 10**22 + 2]
    path = file("\n".join(json.dumps({"id": each, "items": [each], "x": 0.1 + 0.2}) for each in ids), "t.jsonl")
    assert read(path, "id", "items", "x").rows() == [(str(each), [str(each)], 0.1 + 0.2) for each in ids]
