"""What only a real process shows: terminals, pipes and signals."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.cli.output import print_table
from liftkit.display.layouts import GAINS
from tests.conftest import ROOT

pty = pytest.importorskip("pty")

LIFTKIT = [sys.executable, "-m", "liftkit"]


def start_on_terminal(*arguments, **environment):
    screen, terminal = pty.openpty()
    environment = os.environ | {"COLUMNS": "80", "TERM": "xterm", "NO_COLOR": "1"} | environment
    process = subprocess.Popen([*LIFTKIT, *map(str, arguments)], stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    return process, screen


def read_screen(screen, until=None):
    shown = b""
    try:
        while (until is None or until.encode() not in shown) and (more := os.read(screen, 4096)):
            shown += more
    except OSError:  # the process has closed its end
        pass
    return shown.decode(errors="replace")


def test_a_terminal_gets_a_table_in_which_text_stays_text(file):
    process, screen = start_on_terminal("pairs", file("[bold]x,\x1b[2Jy\n" * 5), "--layout", "lines")
    shown = read_screen(screen)
    assert process.wait() == 0
    assert "[bold]x" in shown and "\\x1b[2Jy" in shown and "\x1b[2J" not in shown
    assert "confidence" in shown and "1.0," not in shown


def test_progress_shows_and_ctrl_c_leaves_nothing_behind(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    pl.DataFrame(np.random.default_rng(0).random((200_000, 60)) < 0.9).write_parquet(tmp_path / "dense.parquet")
    endless = ["--layout", "onehot", "--min-count", 1, "--max-results", 10**12, "-o", scratch / "out.csv"]
    process, screen = start_on_terminal("rules", tmp_path / "dense.parquet", *endless, TMPDIR=str(scratch))
    try:
        assert "Searching for itemsets" in read_screen(screen, until="Searching for itemsets")
        process.send_signal(signal.SIGINT)
        shown = read_screen(screen)
        assert process.wait() == 130
    finally:
        process.kill()
    assert "Interrupted" in shown and "Traceback" not in shown
    assert not list(scratch.iterdir())


def test_a_closed_pipe_is_not_an_error_to_report():
    command = [*LIFTKIT, "pairs", ROOT / "datasets/order_lines.csv", "--basket", "order_id", "--item", "sku"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("antecedent,consequent,")
        process.stdout.close()
        assert "Error" not in process.stderr.read()


@pytest.mark.parametrize("width", range(50, 130, 7))
def test_a_narrow_terminal_keeps_the_key_columns_and_never_half_an_interval(width, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(width))
    print_table(lk.gains(ROOT / "datasets/customers.csv", "responded", "age", by="channel"), GAINS)
    heading = capsys.readouterr().out.splitlines()[0].split()
    assert {"channel", "depth", "rate", "lift"} <= set(heading)
    assert [name[:-4] for name in heading if "_low" in name] == [name[:-5] for name in heading if "_high" in name]
