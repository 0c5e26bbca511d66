"""Time and peak memory from Parquet files of synthetic rows, each job in a process of its own. Needs 20 GB of disk."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import liftkit as lk

MOST_BYTES, MOST_GROWTH, SHORT = 2e9, 12, "600MB"  # about the most under which 10M rows stream
NUMBERS = [f"x{place}" for place in range(8)]

CUSTOMERS = f"""
    WITH features AS (
        SELECT {", ".join(f"random() + random() - 1 AS {name}" for name in NUMBERS)},
            'region ' || hash(range) % 12 AS region, 'segment ' || hash(range, 1) % 40 AS segment FROM range({{rows}}))
    SELECT *, 1 / (1 + exp(2.5 - 2 * x0 + x1 - 0.5 * x2 - length(region) / 9)) AS score,
        CAST(random() < score AS TINYINT) AS bought FROM features
"""
# Ten lines a basket, scattered over the file. 20,000 items with a long tail; a third of the lines follow a theme.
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


def written(sql, rows, folder):
    import duckdb

    path = folder / f"{'lines' if sql == LINES else 'customers'}-{rows}.parquet"
    if not path.exists():
        with duckdb.connect() as database:
            database.execute("SET enable_progress_bar = false")
            database.sql(sql.format(rows=rows)).write_parquet(str(path))
    return path


def measured(job, path, small, memory_limit):
    with lk.configure(memory_limit="1MB"):
        JOBS[job][1](small)  # compiles or loads the kernels of both modes
    JOBS[job][1](small)
    with lk.configure(memory_limit=memory_limit):
        start = time.perf_counter()
        JOBS[job][1](path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def timed(job, folder, rows, memory_limit=None):
    path, small = (apart(written, JOBS[job][0], each, folder) for each in (rows, 20_000))
    return apart(measured, job, path, small, memory_limit)


def growth(job, folder):
    """What ten times the rows costs, in memory and streaming."""
    run = partial(timed, job, folder)
    return run(5 * 10**6)[0] / run(5 * 10**5)[0], run(10**8, SHORT)[0] / run(10**7, SHORT)[0]


def main(jobs, folder):
    print(f"| Job | 1M | 10M | 100M | 200M | In memory, 5M over 500,000 | Streaming, 100M over 10M |\n{'| --- ' * 7}|")
    missed = []
    for job in jobs:
        run = partial(timed, job, folder)
        sizes = [10**6, 10**7, 10**8, 2 * 10**8] if JOBS[job][0] == LINES else [10**6, 10**7, 10**8]
        found = [run(rows) for rows in sizes]
        growths = growth(job, folder)
        cells = [f"{seconds:.3g} s, {size / 1e9:.2f} GB" for seconds, size in found] + [""] * (4 - len(sizes))
        print(f"| {job} | {' | '.join(cells)} | {' | '.join(f'{each:.1f}x' for each in growths)} |", flush=True)
        if max(size for _, size in found) > MOST_BYTES or max(growths) > MOST_GROWTH:
            missed.append(job)
    if missed:
        raise SystemExit(f"Past the target: {', '.join(missed)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(JOBS), Path(scratch))
