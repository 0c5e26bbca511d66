import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.engine.processes import LIFTKIT, finished, limited, needs_linux, python

pytestmark = needs_linux

# The real command, held up as its finished drafts are about to take their places.
HELD = """
import pathlib, sys, time
from liftkit.cli.main import main

def held(*_):
    print("held", flush=True)
    sys.stdin.readline()

pathlib.Path.chmod = held
main()
"""
SELECT = ["select", "in.csv", "--encoding", "cp949", "--id", "id", "--salt", "a", "--n", "50", "-o", "out/m.csv"]


@pytest.fixture
def folder(tmp_path, file):
    file("id,score\n" + "".join(f"고객{row},{row}\n" for row in range(100)), "utf8.csv")
    file((tmp_path / "utf8.csv").read_text().encode("cp949"), "in.csv")
    file("old", "out/m.csv")
    (tmp_path / "temp").mkdir()
    return tmp_path


@contextmanager
def held_select(folder, before=""):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(folder / "temp")}
    with subprocess.Popen(python(before + HELD, *SELECT), cwd=folder, env=environment, **pipes) as run:
        try:
            assert run.stdout.readline() == "held\n"
            assert {"copy.csv", "m.csv", "m.holdout.csv"} <= {path.name for path in folder.glob("*/.liftkit-*/*/*")}
            yield run
        finally:
            run.kill()


def leftovers(folder):
    return sorted(path for place in ("out", "temp") for path in (folder / place).iterdir() if path.name[0] == ".")


def another_run(folder):
    command = [*LIFTKIT, "sample-size", "--base-rate", "0.05", "--uplift", "0.01"]
    assert finished(command, TMPDIR=folder / "temp").returncode == 0


def test_any_next_command_clears_up_after_a_kill(folder):
    with held_select(folder) as run:
        run.kill()
    assert leftovers(folder)
    another_run(folder)
    assert not leftovers(folder) and (folder / "out/m.csv").read_text() == "old"


def test_the_next_write_to_a_folder_clears_it_from_another_temporary_folder_too(folder):
    with held_select(folder) as run:
        run.kill()
    shutil.rmtree(folder / "temp"), (folder / "temp").mkdir()  # as after a restart
    assert finished([*LIFTKIT, *SELECT], cwd=folder, TMPDIR=folder / "temp").returncode == 0
    assert not leftovers(folder)


def test_a_hang_up_clears_up_at_once(folder):
    with held_select(folder, "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)") as run:
        run.send_signal(signal.SIGHUP)
        assert run.wait() == 130
    assert not leftovers(folder)


def test_a_live_run_outlasts_another_and_under_nohup_a_hang_up(folder):
    with held_select(folder, "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)") as run:
        before = leftovers(folder)
        run.send_signal(signal.SIGHUP)
        another_run(folder)
        assert leftovers(folder) == before
        run.communicate("\n")
    assert run.returncode == 0 and "고객99" in (folder / "out/m.csv").read_text() and not leftovers(folder)


def test_what_is_not_ours_stays(folder, file):
    with held_select(folder) as run:
        run.kill()
    dead = next(folder.glob("out/.liftkit-*"))
    copy = shutil.copytree(dead, folder / "temp/.liftkit-copy")
    notes, plain = file("mine", "temp/.liftkit-notes/a.txt"), file("mine", "temp/.liftkit-file")
    (link := folder / "temp/.liftkit-link").symlink_to(folder / "out")
    another_run(folder)
    assert leftovers(folder) == sorted([copy, notes.parent, plain, link])
    assert notes.exists() and list(copy.glob("*/m.csv")) and (folder / "out/m.csv").exists()


def test_a_forked_process_leaves_its_parents_folder(tmp_path):
    code = """
import os, sys
from liftkit.engine.scratch import Scratch
scratch = Scratch()
if not os.fork():
    sys.exit()
os.wait()
print(scratch.path.exists())
"""
    assert finished(python(code), TMPDIR=tmp_path).stdout == "True\n" and not list(tmp_path.iterdir())


def test_many_folders_take_one_open_file_and_leave_nothing(tmp_path):
    code = """
import os, tempfile
from liftkit.engine.scratch import Scratch
folders = [Scratch() for _ in range(500)]
for each in folders:
    each.remove()
print(os.listdir(tempfile.gettempdir()))
"""
    assert finished(limited(python(code), NOFILE=50), TMPDIR=tmp_path).stdout == "[]\n"
