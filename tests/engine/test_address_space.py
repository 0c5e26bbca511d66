import os

import pytest

from tests.conftest import ROOT
from tests.engine.processes import LIFTKIT, finished, limited, needs_linux, python

pytestmark = needs_linux

CUSTOMERS = ROOT / "datasets/customers.csv"
FIT = [*LIFTKIT, "fit", CUSTOMERS, "--outcome", "responded"]


def least():
    """As docs/limits.md gives it."""
    return 1_700_000_000 + 50_000_000 * len(os.sched_getaffinity(0))


def test_a_command_refuses_a_gigabyte():
    run = finished(limited(FIT, AS=10**9))
    assert run.returncode == 4 and run.stderr.count("\n") == 1
    assert f"1.00 GB of address space (ulimit -v), and liftkit needs {least() / 1e9:.2f} GB" in run.stderr


@pytest.mark.parametrize("use", ["lk.logistic", "from liftkit import gains", "lk.plot.gains"])
def test_python_refuses_it_before_any_library_loads(use):
    code = f"import sys, liftkit as lk\ntry: {use}\nexcept lk.LimitError as e: print('polars' in sys.modules, e)"
    assert finished(limited(python(code), AS=10**9)).stdout.startswith("False This process may reserve 1.00 GB")


def test_what_the_program_has_reserved_counts():
    code = "import mmap, liftkit as lk; taken = mmap.mmap(-1, 10**9); lk.logistic"
    assert "LimitError: This process may reserve" in finished(limited(python(code), AS=least())).stderr


def test_the_stated_minimum_is_enough_even_to_compile(tmp_path):
    run = finished(limited(FIT, AS=least()), NUMBA_CACHE_DIR=tmp_path)
    assert run.returncode == 0 and run.stdout.startswith("term,"), run.stderr


def test_files_stream_within_what_the_cap_leaves():
    code = "import liftkit as lk; lk.gains; from liftkit.engine.config import memory_limit; print(memory_limit())"
    assert finished(limited(python(code), AS=least() + 500_000_000)).stdout == "500000000\n"


def test_a_chart_is_refused_where_its_engine_would_abort(tmp_path):
    command = [*LIFTKIT, "gains", CUSTOMERS, "--outcome", "responded", "--score", "age", "-o", tmp_path / "g.html"]
    run = finished(limited(command, AS=least() + 10**10))
    assert run.returncode == 4 and "drawing a chart needs" in run.stderr
