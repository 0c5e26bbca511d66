import os
import signal
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import liftkit as lk
from liftkit.engine.parallel import in_parallel, run_all, single_threaded_blas


def test_results_keep_the_order_of_their_tasks():
    def slow_first(task):
        time.sleep(0.02 * (task == 0))
        return task

    assert list(in_parallel(slow_first, range(9), ahead=3)) == list(range(9))


def test_tasks_may_start_tasks():
    assert run_all(lambda n: sum(run_all(abs, range(n))), range(20)) == [sum(range(n)) for n in range(20)]


def test_a_failure_cancels_the_tasks_not_yet_started():
    started = []

    def work(task):
        started.append(task)
        time.sleep(0.002)
        return 1 / task

    with pytest.raises(ZeroDivisionError):
        run_all(work, range(2000))
    run_all(abs, range(64))
    assert len(started) < 2000


def test_ctrl_c_ends_a_search_and_frees_the_workers():
    random = np.random.default_rng(0)
    dense = lk.baskets({str(item): random.random(200_000) < 0.9 for item in range(60)}, layout="onehot")
    dense.itemsets(min_support=0.7, max_len=3)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        dense.itemsets(min_count=1, max_results=10**12)  # would never finish
    assert dense.itemsets(min_support=0.85).height == 60


def test_blas_threads_come_back_after_overlapping_fits():
    def counts():
        return [library["num_threads"] for library in threadpool_info()]

    before = counts()
    first, second = single_threaded_blas(), single_threaded_blas()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert 1 in counts()
    second.__exit__(None, None, None)
    assert counts() == before
