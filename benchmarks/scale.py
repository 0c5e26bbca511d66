"""Time and peak memory on 1M to 200M synthetic rows, saved in results/scale.md. Exits 1 if a target is missed.

Each job reads a Parquet file in a process of its own. The files need 20 GB of disk.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import liftkit as lk
from benchmarks.record import record_row

MOST_BYTES, MOST_GROWTH = 2e9, 12
LOW_MEMORY = "600MB"  # about the highest memory limit at which 10M rows still stream
SIZES = {"1M": 10**6, "10M": 10**7, "100M": 10**8}
NUMBERS = [f"x{place}" for place in range(8)]

CUSTOMERS = f"""
    WITH features AS (
        SELECT {", ".join(f"random() + random() - 1 AS {name}" for name in NUMBERS)},
            'region ' || hash(range) % 12 AS region, 'segment ' || hash(range, 1) % 40 AS segment FROM range({{rows}}))
    SELECT *, 1 / (1 + exp(2.5 - 2 * x0 + x1 - 0.5 * x2 - length(region) / 9)) AS score,
        CAST(random() < score AS TINYINT) AS bought FROM features
"""
# A basket has ten lines, scattered over the file. The 20,000 items have a long tail. A third of the lines come from
# one of 200 sets of six items, which the basket's id chooses.
LINES = """
    WITH lines AS (SELECT CAST(hash(range) % ({rows} // 10) AS BIGINT) AS order_id, random() AS a, random() AS b
        FROM range({rows}))
    SELECT order_id, 'product ' || CAST(CASE WHEN a < 1 / 3 THEN hash(order_id) % 200 * 6 + floor(b * 6)
        ELSE floor(pow(1000, b) * 20) END AS INTEGER) AS product FROM lines
"""


def baskets(path):
    return lk.baskets(path, "order_id", "product")


JOBS = {
    "fit": (CUSTOMERS, lambda path: lk.logistic(path, "bought", [*NUMBERS, "region", "segment"]).terms),
    "gains": (CUSTOMERS, lambda path: lk.gains(path, "bought", "score")),
    "evaluate": (CUSTOMERS, lambda path: lk.evaluate(path, "bought", "score")),
    "pairs": (LINES, lambda path: baskets(path).pairs(min_support=2e-5, min_count=5)),
    "rules": (LINES, lambda path: baskets(path).rules(min_support=2e-4, min_count=5)),
}


def parquet_file(sql, rows, folder):
    import duckdb

    path = folder / f"{'lines' if sql == LINES else 'customers'}-{rows}.parquet"
    if not path.exists():
        with duckdb.connect() as database:
            database.execute("SET enable_progress_bar = false")
            database.sql(sql.format(rows=rows)).write_parquet(str(path))
    return path


def time_and_memory(job, path, small, memory_limit):
    with lk.configure(memory_limit="1MB"):
        JOBS[job][1](small)  # compiles or loads the kernels of both modes
    JOBS[job][1](small)
    with lk.configure(memory_limit=memory_limit):
        start = time.perf_counter()
        JOBS[job][1](path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def run_job(job, folder, rows, memory_limit=None):
    path, small = (in_new_process(parquet_file, JOBS[job][0], each, folder) for each in (rows, 20_000))
    return in_new_process(time_and_memory, job, path, small, memory_limit)


def growth(job, folder):
    """What ten times the rows costs, in memory and streaming."""
    run = partial(run_job, job, folder)
    return run(5 * 10**6)[0] / run(5 * 10**5)[0], run(10**8, LOW_MEMORY)[0] / run(10**7, LOW_MEMORY)[0]


def main(jobs, folder):
    missed = []
    for job in jobs:
        sizes = SIZES | ({"200M": 2 * 10**8} if JOBS[job][0] == LINES else {})
        found = {column: run_job(job, folder, rows) for column, rows in sizes.items()}
        in_memory, streaming = growth(job, folder)
        cells = {column: f"{seconds:.3g} s, {size / 1e9:.2f} GB" for column, (seconds, size) in found.items()}
        cells["In memory, 5M over 500,000"] = f"{in_memory:.1f}x"
        cells["Streaming, 100M over 10M"] = f"{streaming:.1f}x"
        record_row("scale", {"Job": job, **cells})
        if max(size for _, size in found.values()) > MOST_BYTES or max(in_memory, streaming) > MOST_GROWTH:
            missed.append(job)
    if missed:
        raise SystemExit(f"Past the target: {', '.join(missed)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(JOBS), Path(scratch))
