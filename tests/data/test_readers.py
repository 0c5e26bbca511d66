"""The tables of readers, fingerprints, and what the errors and notes of reading carry."""

import polars as pl
import pytest

import liftkit as lk
from liftkit.columns.dates import to_datetimes
from liftkit.columns.parse_options import ParseOptions
from liftkit.data.dataset import Dataset
from liftkit.errors import DataError
from liftkit.io import files
from liftkit.io.source import open_table
from liftkit.io.table import frame_table
from liftkit.messages import Count, RowNumber


def test_a_file_type_takes_one_entry(tmp_path, monkeypatch):
    arrow = files.FileFormat("Arrow files", lambda file, *_: frame_table(pl.read_ipc(file), str(file)), (".arrow",))
    monkeypatch.setattr(files, "FORMATS", [arrow, *files.FORMATS])
    for n in range(2):
        pl.DataFrame({"n": [n + 1]}).write_ipc(tmp_path / f"{n}.arrow")
    assert open_table(lk.source(tmp_path / "*.arrow", sql="SELECT max(n) AS n FROM data")).read(["n"]).item() == 2
    with pytest.raises(lk.DataError, match="drop_last is for workbooks and CSV files"):
        open_table(lk.source(tmp_path / "0.arrow", drop_last=1))


def test_a_fingerprint_follows_a_globs_files(tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    table = open_table(tmp_path / "*.csv")
    first = table.fingerprint()
    assert table.fingerprint() == first and first.written_at == (tmp_path / "a.csv").stat().st_mtime
    (tmp_path / "b.csv").write_text("n\n2\n")
    assert table.fingerprint() != first


@pytest.mark.parametrize("wrong", [{"path": 3}, {"sql": 1}, {"table": ["t"]}, {"encoding": None}, {"date_format": 1}])
def test_an_option_of_the_wrong_type_is_a_data_error(wrong):
    with pytest.raises(lk.DataError):
        lk.source(**{"path": "t.csv"} | wrong)


@pytest.mark.parametrize("texts", [["01/02/2024"], ["45000"], ["2024-01-31", "soon"]])
def test_an_error_that_a_date_format_would_mend_names_that_option(texts):
    with pytest.raises(lk.DataError) as caught:
        to_datetimes(pl.Series("day", texts), ParseOptions())
    assert caught.value.columns == ("day",)
    assert [(each.name, each.of) for each in caught.value.options] == [("date_format", "source")]


def test_a_warning_has_a_code_and_columns(tmp_path):
    (tmp_path / "a.csv").write_text("n,m\n1,1\n")
    (tmp_path / "b.csv").write_text("n\n2\n")
    with pytest.warns(lk.LiftkitWarning) as caught:
        open_table(tmp_path / "*.csv").read(["m"])
    assert (caught[0].message.code, caught[0].message.columns) == ("column_absent", ("m",))


def test_only_row_numbers_are_moved_to_their_place_in_the_table():
    def refuse(frame):
        if (is_bad := frame["n"] == 90_000).any():
            place = RowNumber(is_bad.arg_max() + 1)
            raise DataError("'front row 2' in ", Count(1), ", row ", place, code="bad", columns=["n"])

    with lk.configure(memory_limit="1MB"), pytest.raises(lk.DataError) as caught:
        list(Dataset(open_table(pl.LazyFrame({"n": range(100_000)})), ["n"]).map(refuse).collect(bool))
    assert str(caught.value).startswith("In rows ") and str(caught.value).endswith("row 2' in 1 row, row 90,001")
    assert (caught.value.code, caught.value.columns) == ("bad", ("n",))
