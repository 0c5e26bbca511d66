import csv
import zipfile
from datetime import date

import polars as pl
import pytest

import liftkit as lk
from liftkit.io.atomic import atomic_write
from liftkit.io.write import write_table

AWKWARD = 'a, "b"'


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx"])
def test_an_awkward_item_survives_every_format(tmp_path, suffix):
    path = tmp_path / f"rules{suffix}"
    write_table(lk.baskets([[AWKWARD, "c"]], layout="lists").rules(min_count=1), path)
    read = {
        ".csv": pl.read_csv,
        ".tsv": lambda path: pl.read_csv(path, separator="\t"),
        ".parquet": pl.read_parquet,
        ".json": pl.read_json,
        ".jsonl": pl.read_ndjson,
        ".xlsx": pl.read_excel,
    }
    items = read[suffix](path)["antecedent"]
    assert set(items.explode() if items.dtype == pl.List else items) == {AWKWARD, "c"}


def test_lists_in_csv_are_readable_and_unambiguous(tmp_path):
    write_table(pl.DataFrame({"items": [["a", "b"], ["a | b"]]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "items\na | b\na \\| b\n"


def test_csv_text_is_never_a_formula(tmp_path):
    formulas, plain = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =1"], ["+821012345678", "-1.5", "a=b", "-", "C-1"]
    write_table(pl.DataFrame({"=name": formulas + plain, "n": -1}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as stream:
        header, *rows = csv.reader(stream)
    assert header == ["'=name", "n"]
    assert rows == [[text, "-1"] for text in ["'" + text for text in formulas] + plain]


def test_workbook_text_stays_text(tmp_path):
    frame = pl.DataFrame(
        {"text": ["=1+1", "{=A1}", "00123"], "id": 2**60, "day": date(2024, 2, 1), "x": [1.5, None, 2]}, strict=False
    )
    write_table(frame, tmp_path / "t.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert pl.read_excel(tmp_path / "t.xlsx").equals(frame.cast({"id": pl.String}))


def test_a_table_too_long_for_a_worksheet_is_refused(tmp_path):
    with pytest.raises(lk.LimitError, match="1,048,575 rows"):
        write_table(pl.DataFrame({"n": range(1_048_576)}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(file, tmp_path):
    path = file("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
