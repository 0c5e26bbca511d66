"""What the machine refuses gets one line and exit status 4."""

import errno
import os
from pathlib import Path

import pytest

import liftkit as lk
from tests.cli.conftest import CUSTOMERS
from tests.engine.processes import LIFTKIT, finished, limited, needs_linux

SIZE = ["sample-size", "--base-rate", "0.05", "--uplift", "0.01"]


@pytest.fixture
def model(tmp_path):
    (fitted := lk.logistic(CUSTOMERS, "responded")).save(path := tmp_path / "model.json")
    fitted.predict_to(CUSTOMERS, tmp_path / "warm.xlsx")  # so that no kernel is left to compile
    return path


def assert_one_error(run, message):
    lines = [line for line in run.stderr.splitlines() if not line.startswith("Compiling")]
    assert run.returncode == 4 and len(lines) == 1 and lines[0].startswith("Error: ") and message in lines[0], lines


@needs_linux
@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize("command", ["score", "sql"])
def test_a_short_write_to_standard_output_fails(tmp_path, model, command, unbuffered):
    arguments = ["score", CUSTOMERS, "--model", model] if command == "score" else ["sql", model]
    with (tmp_path / "out.csv").open("w") as out:
        run = finished(limited([*LIFTKIT, *arguments], FSIZE=300), stdout=out, PYTHONUNBUFFERED=unbuffered)
    assert_one_error(run, "standard output: File too large")


@needs_linux
@pytest.mark.parametrize("arguments", [SIZE, ["--help"]])
def test_a_full_device_as_standard_output(arguments):
    with Path("/dev/full").open("w") as full:
        assert_one_error(finished([*LIFTKIT, *arguments], stdout=full), "standard output: No space left")
        assert finished([*LIFTKIT, *arguments], stdout=full, stderr=full, PYTHONUNBUFFERED="").returncode == 4


@needs_linux
def test_a_closed_standard_output():
    assert_one_error(finished(["sh", "-c", '"$@" >&-', "sh", *LIFTKIT, *SIZE]), "standard output")


@needs_linux
@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet", "json", "jsonl"])
def test_a_full_disk_under_each_format(tmp_path, model, file, suffix):
    old = file("old", f"out/scored.{suffix}")
    run = finished(limited([*LIFTKIT, "score", CUSTOMERS, "--model", model, "-o", old], FSIZE=20_000))
    assert_one_error(run, f"Could not write {old}: ")
    assert old.read_text() == "old" and list(old.parent.iterdir()) == [old]


@needs_linux
def test_a_disk_that_fills_as_a_workbook_is_packed(tmp_path, model, file):
    rows = file("\n".join(CUSTOMERS.read_text().splitlines()[:2]))
    command = [*LIFTKIT, "score", rows, "--model", model, "-o", tmp_path / "t.xlsx"]
    assert_one_error(finished(limited(command, FSIZE=3_000)), "t.xlsx: File too large")


@needs_linux
def test_a_full_disk_under_a_recoded_copy_blames_the_spill_folder(tmp_path, model):
    command = [*LIFTKIT, "score", CUSTOMERS, "--model", model, "--encoding", "cp1252", "--spill-folder", tmp_path]
    assert_one_error(finished(limited(command, FSIZE=20_000)), f"Could not spill to {tmp_path}: File too large")


@pytest.mark.parametrize(
    "line",
    [
        "gains locked/a.csv --outcome y",
        "gains customers.csv --outcome responded --score age -o locked/a.csv",
        "score customers.csv --model locked/a.json",
        "demo --out locked/shop",
    ],
)
def test_an_unreadable_folder(run, monkeypatch, line):
    """Permissions would not stop the superuser, so the refusal is staged."""

    def refusing(call):
        def refused(path, *arguments, **options):
            if "locked" in path.parts[:-1]:
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            return call(path, *arguments, **options)

        return refused

    Path("locked").mkdir()
    for name in ("stat", "open", "is_file", "exists"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    error = run(line, 4).stderr
    assert "locked/" in error and "Permission denied" in error


def test_running_out_of_memory(run, monkeypatch):
    monkeypatch.setattr("liftkit.cli.output.emit", lambda *_, **__: bytearray(2**60))
    assert "Error: There is not enough memory" in run(" ".join(SIZE), 4).stderr


def test_a_refused_thread_is_a_limit(monkeypatch):
    from liftkit.engine.parallel import run_all

    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("threading.Thread.start", refuse)
    with lk.configure(threads=93), pytest.raises(lk.LimitError, match="refused a worker thread"):
        run_all(abs, [1, 2])


SELECT = "select customers.csv --id customer_id --score age --n 100 --salt a -o m.csv"
TARGET = "target customers.csv --outcome responded --features age --save-model m.json -o m.csv"


@pytest.mark.parametrize("has_older", [False, True])
@pytest.mark.parametrize("locked", [0, 1])
@pytest.mark.parametrize(("line", "names"), [(SELECT, ["m.holdout.csv", "m.csv"]), (TARGET, ["m.json", "m.csv"])])
def test_a_command_writes_all_of_its_files_or_none(run, file, tmp_path, monkeypatch, line, names, locked, has_older):
    """One file can be neither moved nor replaced, as when Excel has it open."""
    for name in names * has_older:
        file("old", name)
    before, replace = {path: path.read_bytes() for path in tmp_path.iterdir()}, Path.replace

    def refused(source, target):
        if tmp_path / names[locked] in (source, target):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refused)
        said = run(line, 4).stderr
    assert f"Could not write {names[locked]}: Permission denied" in said and "Saved" not in said and "Wrote" not in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    assert "Wrote" in run(line).stderr
    assert all(len((tmp_path / name).read_text()) > 20 for name in names) and not list(tmp_path.glob(".*"))


def test_a_folder_in_the_holdouts_place_stops_the_list(run, file, tmp_path):
    kept = file("mine", "m.holdout.csv/notes.txt")
    assert "m.holdout.csv: it is a folder" in run(SELECT, 4).stderr
    assert kept.exists() and not (tmp_path / "m.csv").exists()


@needs_linux
def test_a_pipe_or_device_is_never_replaced_by_a_file(run, tmp_path):
    os.mkfifo(tmp_path / "m.json")
    assert "it is a pipe or a device" in run(TARGET, 4).stderr
    assert (tmp_path / "m.json").is_fifo() and not (tmp_path / "m.csv").exists()
