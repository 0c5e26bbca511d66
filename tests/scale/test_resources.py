import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

import liftkit as lk
from liftkit.engine import config
from liftkit.engine.partitions import Streamed
from tests.scale.cases import customers, lines

needs_proc = pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="open files are listed only on Linux")


def open_in(folder, process="self"):
    return [each for each in Path(f"/proc/{process}/fd").iterdir() if str(each.resolve()).startswith(str(folder))]


def python(code, **variables):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | variables)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_settings_last_for_their_block():
    before = config.memory_limit(), config.thread_count()
    with lk.configure(memory_limit="1.5 GiB", threads=7):
        assert (config.memory_limit(), config.thread_count()) == (3 * 2**29, 7)
        assert config.is_held_whole(4e8) and not config.is_held_whole(4.1e8)
    assert (config.memory_limit(), config.thread_count()) == before
    with lk.configure(memory_limit="1TB"):
        assert config.is_held_whole(1e9) and not config.is_held_whole(1.1e9)


@pytest.mark.parametrize(
    "setting",
    [{"memory_limit": "lots"}, {"memory_limit": 4}, {"threads": 0}, {"threads": 1.5}, {"spill_folder": "/no/such"}],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(lk.DataError, match=f"{next(iter(setting))} must be"):
        lk.configure(**setting)


SHOW = "from liftkit.engine import config as settings; print(settings.memory_limit(), settings.thread_count())"


def test_the_environment_sets_them_too():
    assert python(SHOW, LIFTKIT_MEMORY_LIMIT="300MB", LIFTKIT_THREADS="5") == ["300000000", "5"]


@needs_proc
def test_defaults_follow_what_the_process_is_allowed():
    """A batch system's allowance stands in for a container's, which only its host can set."""
    one_core = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    memory, threads = python(one_core + SHOW, SLURM_MEM_PER_NODE="1000")
    assert 7e8 < int(memory) < 9e8 and threads == "1"


@needs_proc
def test_spills_end_with_their_call_or_their_baskets(tmp_path, streaming, spill):
    lines().write_parquet(path := tmp_path / "lines.parquet")
    with streaming():
        loaded = lk.baskets(path, "order", "product")
        loaded.pairs()
        assert len(open_in(spill)) == 1
        del loaded
        with pytest.raises(lk.DataError, match="past the end of the log") as caught:
            lk.panel(path, "customer", "time", cutoffs="2030-01-01", lookback=30)
    assert caught.traceback and not open_in(spill) and not list(spill.iterdir())


@needs_proc
@pytest.mark.parametrize("query", [None, "FROM data"])
def test_a_full_spill_folder_is_named_and_left_empty(tmp_path, spill, query):
    """A limit on the size of files stands in for a full disk."""
    import resource

    customers().write_parquet(path := tmp_path / "rows.parquet")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with lk.configure(memory_limit="1MB", spill_folder=spill):
        lk.logistic(lk.source(path, sql=query), "bought", ["age", "spend"])  # so that no kernel is left to be cached
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, before[1]))
        try:
            with pytest.raises(lk.LimitError, match=f"Could not spill to {spill}: File too large. Free") as caught:
                lk.logistic(lk.source(path, sql=query), "bought", ["age", "spend"])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caught.traceback and not open_in(spill) and not list(spill.iterdir())


@needs_proc
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_leaves_nothing(tmp_path, spill, stop):
    duckdb.connect(path := tmp_path / "empty.duckdb").close()
    endless = "SELECT range % 2 AS y, random() AS p FROM range(10000000000)"
    options = ["--source-sql", endless, "--memory-limit", "8MB", "--spill-folder", spill]
    with subprocess.Popen(
        [sys.executable, "-m", "liftkit", "gains", path, "--outcome", "y", "--score", "p", *options]
    ) as run:
        while not open_in(spill, run.pid):
            time.sleep(0.02)
        run.send_signal(stop)
    assert run.returncode == 130 and not list(spill.iterdir())


def test_a_relation_can_be_used_again_after_a_refusal():
    connection = duckdb.connect()
    rows = connection.sql("SELECT range % 2 AS y, range AS p FROM range(5000000)")
    with lk.configure(memory_limit="1MB"), pytest.raises(lk.LimitError):
        lk.curve(rows, "y", "p")
    assert connection.sql("SELECT 42").fetchall() == [(42,)]


def test_a_missing_extra_says_what_to_install():
    code = """
import sys, liftkit as lk
sys.modules["pyarrow"] = None
frame = type("DataFrame", (), {"__module__": "pyspark.sql", "mapInArrow": None})()
try:
    lk.gains(frame, "y", "p")
except lk.LiftkitError as error:
    print(error)
"""
    assert " ".join(python(code)).endswith("pip install '.[spark]'")


def test_a_shuffles_pieces_grow_only_as_its_bytes():
    def pieces(total):
        return total / config.part_bytes(total) * Streamed(list).partitions_for(total)

    with lk.configure(memory_limit="64GB", threads=2):
        assert pieces(1e12) <= 100.1 * pieces(1e10)
    with lk.configure(memory_limit="1GB", threads=2):
        assert config.part_bytes(1e12) < 1e9 / 20
