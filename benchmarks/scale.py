"""Time and peak memory from Parquet files of synthetic rows, each job in a process of its own. Needs 20 GB of disk."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import liftkit as lk

MOST_BYTES, MOST_GROWTH, SHORT = 2e9, 12, "250MB"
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


def main(jobs, folder):
    print(f"| Job | 1M | 10M | 100M | 200M | 10M, limit {SHORT} | 100M, limit {SHORT} |\n{'| --- ' * 7}|")
    missed = []
    for job in jobs:
        sql = JOBS[job][0]
        runs = [(10**6, None), (10**7, None), (10**8, None), (2 * 10**8, None), (10**7, SHORT), (10**8, SHORT)]
        small, found = apart(written, sql, 20_000, folder), {}
        for rows, limit in runs:
            if sql == LINES or rows <= 10**8:
                found[rows, limit] = apart(measured, job, apart(written, sql, rows, folder), small, limit)
        cells = (f"{found[run][0]:.3g} s, {found[run][1] / 1e9:.2f} GB" if run in found else "" for run in runs)
        print(f"| {job} | {' | '.join(cells)} |", flush=True)
        if max(size for (rows, _), (_, size) in found.items() if rows >= 10**8) > MOST_BYTES:
            missed.append(f"{job}'s memory")
        for mode, fewer, more in (("in memory", runs[0], runs[1]), ("streaming", runs[4], runs[5])):
            if (growth := found[more][0] / found[fewer][0]) > MOST_GROWTH:
                missed.append(f"{job} {mode} ({growth:.1f} times the time)")
    if missed:
        raise SystemExit(f"Past the target: {', '.join(missed)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(JOBS), Path(scratch))
