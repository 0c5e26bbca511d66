"""Nothing is lost: kills, a full disk, two runs at once, and other people's folders."""

import json
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

import liftkit as lk
from tests.reporting.conftest import COUNT, SALES, sales

# Runs the report again and again in forked children, each killed one step on the disk later than the last.
KILLER = """
import os, shutil, signal, sys
import liftkit.reporting.run
from liftkit.cli.main import app

spec, template = sys.argv[1:]
for fatal in range(1, 1000):
    out = shutil.copytree(template, f"{template}-{fatal}")
    if not (child := os.fork()):
        steps = []

        def watch(event, arguments):
            if event.startswith(("open", "os.re", "os.rm", "os.mk")) and str(arguments[0]).startswith(out):
                steps.append(event)
                if len(steps) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        app(["report", spec, "--as-of", "2025-03-19", "--out", out], standalone_mode=False)
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
"""


def lines_reported(folder):
    """Fails unless every file of the period is whole, and of one run."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    lines = pl.read_parquet(folder / "tables/count.parquet").item()
    assert manifest["rows"]["sales"] == lines and f"Lines: {lines}" in (folder / "summary.txt").read_text()
    page = (folder / "report.html").read_text()
    assert f"<dd>{lines}</dd>" in page and page.rstrip().endswith("</html>")
    assert zipfile.ZipFile(folder / "report.xlsx").testzip() is None
    return lines


@pytest.fixture
def changed(desk):
    """A report of 784 lines, whose source now has 168."""
    desk.write(SALES, COUNT).run()
    desk.put("sales", sales().unique("order"))
    return desk


def start(desk, as_of="2025-03-19", **options):
    words = [sys.executable, "-m", "liftkit", "report", desk.spec, "--as-of", as_of, "--out", desk.out]
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_kill_at_any_step_leaves_the_old_report_or_the_new(changed):
    subprocess.run([sys.executable, "-c", KILLER, changed.spec, changed.out], check=True, capture_output=True)
    outs, seen = sorted(changed.folder.glob("reports-*")), []
    for out in outs:
        seen.append(lines_reported(out / "2025-03-10"))
        assert len(json.loads((out / "history.json").read_bytes())["periods"]) == 1
        assert (out / "index.html").read_text().rstrip().endswith("</html>")
    assert len(outs) > 20 and seen.count(784) > 10 and seen.count(168) > 2
    for out, lines in list(zip(outs, seen, strict=True))[::3]:
        changed.out = out
        changed.run("2025-03-26")
        assert [each["rows"]["sales"] for each in changed.history()] == [lines, 168]
        assert [path.name for path in out.glob(".*")] in ([".lock"], [])


@pytest.mark.parametrize("limit", [2000, 5500])
def test_a_write_that_the_disk_refuses_changes_nothing(changed, limit):
    resource = pytest.importorskip("resource")

    def cap_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    before = changed.files()
    process = start(changed, preexec_fn=cap_files)
    assert "Could not write the report" in process.communicate()[1] and process.returncode == 4
    assert changed.files() == before and not list(changed.out.glob(".liftkit*"))


def test_runs_at_once_all_land(changed):
    runs = [start(changed, as_of) for as_of in ("2025-03-10..2025-04-07", "2025-03-19", "2025-03-26..2025-04-07")]
    assert [(each.communicate(), each.returncode)[1] for each in runs] == [0] * 3
    assert [lines_reported(changed.out / each["period"]) for each in changed.history()] == [168] * 5


def test_where_folders_cannot_be_exchanged_one_set_aside_comes_back(changed, monkeypatch):
    monkeypatch.setattr(sys.modules["liftkit.reporting.publish"], "_try_exchange", lambda *_: False)
    (changed.out / "2025-03-10").rename(changed.out / ".replaced-2025-03-10")
    changed.run("2025-03-26")
    assert lines_reported(changed.out / "2025-03-10") == 784
    assert lines_reported(changed.run().path) == 168


def test_history_outlives_its_folders(changed):
    shutil.rmtree(changed.out / "2025-03-10")
    assert "Down from 784" in (changed.run("2025-03-26").path / "report.html").read_text()
    assert (changed.out / "index.html").read_text().count("/report.html") == 1


def test_a_version_1_history_opens(desk):
    desk.out.mkdir()
    shutil.copy(Path(__file__).parent / "saved/v1/history.json", desk.out)
    report = desk.write(SALES, COUNT, '[[alerts]]\nkind = "volume"\nsource = "sales"').run("2025-03-26")
    assert report.alerts[0].status == "continuing" and "Up from 10" in (report.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("blocks", "options", "message"),
    [
        ((SALES, COUNT), {"title": "Another"}, "belongs to another report: 'Weekly'"),
        ((SALES, COUNT), {"period": "day"}, "belongs to another report"),
        ((SALES, COUNT.replace('"count"', '"other"')), {}, "with other sections"),
    ],
)
def test_another_reports_folder_is_refused(changed, blocks, options, message):
    before = changed.files()
    with pytest.raises(lk.DataError, match=message):
        changed.write(*blocks, **options).run()
    assert changed.files() == before
    assert changed.write('name = "Weekly"', SALES, COUNT, title="Renamed").run().period == "2025-03-10"


def test_a_refusal_names_the_argument_that_chooses_another_folder(changed):
    with pytest.raises(lk.DataError, match=r"Name another folder with out=\.") as caught:
        changed.write(SALES, COUNT, title="Another").run()
    assert (caught.value.code, [each.name for each in caught.value.options]) == ("folder_taken", ["out"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("2025-03-10/report.html", "mine", "is not a liftkit report"),
        ("index.html", "mine", "is not liftkit's"),
        ("history.json", "{", "is damaged"),
        ("history.json", '{"format": "liftkit-history", "version": 2}', "version 2.*Upgrade"),
    ],
)
def test_files_that_are_not_ours_are_left_alone(desk, file, name, content, message):
    path = file(content, f"reports/{name}")
    with pytest.raises(lk.DataError, match=message):
        desk.write(SALES, COUNT).run()
    assert desk.files() == {path: content.encode()}
