"""The benchmarks import, and save their figures without disturbing the others. Nothing here is timed."""

from importlib import import_module

import pytest

from benchmarks import record
from tests.conftest import ROOT

PAGE = """# Title

| Call | Rows | CSV | Parquet |
| --- | --- | --- | --- |
| gains | 10 | 1 s | 2 s |
| gains | 20 | 3 s |  |
| rules | 10 | 5 s | 6 s |

Words below.
"""


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "RESULTS", tmp_path)
    (tmp_path / "times.md").write_text(PAGE)
    return tmp_path / "times.md"


def test_every_module_imports():
    for file in (ROOT / "benchmarks").rglob("*.py"):
        import_module(".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))


def test_a_run_replaces_only_its_own_cells(page, capsys):
    record.record_row("times", {"Call": "gains", "Rows": "10", "Parquet": "9 s"}, key_columns=2)
    assert page.read_text() == PAGE.replace("2 s", "9 s")
    assert capsys.readouterr().out.endswith("| gains | 10 |  | 9 s |\n")


@pytest.mark.parametrize(("call", "after"), [("gains", "| 3 s |  |\n"), ("fit", "| 6 s |\n")])
def test_a_new_row_follows_its_call_or_ends_the_table(page, call, after):
    record.record_row("times", {"Call": call, "Rows": "30", "CSV": "9 s"}, key_columns=2)
    assert page.read_text() == PAGE.replace(after, f"{after}| {call} | 30 | 9 s |  |\n")


def test_a_missing_file_is_created(page):
    record.record_row("new", {"Call": "gains", "Time": "1 s"})
    assert page.with_name("new.md").read_text() == "| Call | Time |\n| --- | --- |\n| gains | 1 s |\n"


def test_a_figure_with_no_column_is_refused(page):
    with pytest.raises(SystemExit, match="no column 'Excel'"):
        record.record_row("times", {"Call": "gains", "Excel": "1 s"})
    assert page.read_text() == PAGE
