import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import liftkit as lk
from liftkit.engine.config import memory_limit, thread_count
from liftkit.engine.parallel import run_all
from liftkit.io.write import write_frames
from tests.engine.processes import finished, python


def test_overlapping_blocks_keep_their_own_settings_in_the_pool_too():
    before, entered, first_left = memory_limit(), threading.Barrier(2, timeout=60), threading.Event()

    def seen(limit):
        with lk.configure(memory_limit=limit):
            entered.wait()
            limits = {memory_limit(), *run_all(lambda _: memory_limit(), range(20))}
            entered.wait()
            if limit == 2_000_000:
                first_left.wait(60)
                limits.add(memory_limit())
        first_left.set()
        return limits

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(seen, [1_000_000, 2_000_000])) == [{1_000_000}, {2_000_000}]
    assert memory_limit() == before


def test_a_block_is_not_seen_by_others_even_as_it_starts(monkeypatch):
    monkeypatch.setattr("liftkit.engine.config._ENTERED_WITHIN", 60)
    before = thread_count()
    with ThreadPoolExecutor(1) as pool:
        block = lk.configure(threads=77)
        asked = pool.submit(thread_count)
        with pytest.raises(TimeoutError):
            asked.result(0.05)
        with block:
            assert (asked.result(), thread_count()) == (before, 77)


def test_async_tasks_keep_their_own():
    async def seen(count):
        with lk.configure(threads=count):
            await asyncio.sleep(0)
            return thread_count()

    async def both():
        return await asyncio.gather(seen(5), seen(6))

    assert asyncio.run(both()) == [5, 6]


def test_parts_made_for_a_parquet_file_see_the_block(tmp_path):
    with lk.configure(threads=5):
        write_frames((pl.DataFrame({"n": [thread_count()]}) for _ in range(4)), tmp_path / "t.parquet")
    assert pl.read_parquet(tmp_path / "t.parquet")["n"].to_list() == [5] * 4


LASTING = """
from concurrent.futures import ThreadPoolExecutor
import liftkit as lk
from liftkit.engine.config import thread_count

other = ThreadPoolExecutor(1)
show = lambda: print(thread_count(), other.submit(thread_count).result(), end="; ")
kept = other.submit(lk.configure, threads=3).result()
show()
with lk.configure(threads=4):
    other.submit(lk.configure, threads=5).result()
    show()
    lk.configure(threads=6)
    show()
show()
"""


def test_a_setting_without_with_lasts_for_the_process():
    assert finished(python(LASTING)).stdout == "3 3; 4 5; 6 6; 6 6; "
