"""Start-up time, compile time and working memory, saved in results/overheads.md. Exits 1 if a target is missed."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

import liftkit as lk
from benchmarks.models import LEVELS, customer_table
from benchmarks.record import record_row
from benchmarks.scale import in_new_process

DATASETS = Path(__file__).resolve().parents[1] / "datasets"
COMMANDS = {
    "gains": "campaign.csv --outcome bought --score spend",
    "evaluate": "campaign.csv --outcome bought --score spend",
    "fit": "customers.csv --outcome responded",
    "target": "customers.csv --outcome responded",
    "uplift": "campaign.csv --outcome spend --arm arm --control holdout",
    "rules": "order_lines.csv --basket order_id --item product",
    "with": "order_lines.csv Gin --basket order_id --item product",
    "sample-size": "--base-rate 0.02 --uplift 0.005",
    "sql": "{model}",
    "init": "order_lines.csv -o {fresh}/spec.toml",
    "check": "monthly.toml",
}


def seconds(*arguments, runs=9, **variables):
    def once():
        with tempfile.TemporaryDirectory() as fresh:
            command = [sys.executable, *(each.replace("{fresh}", fresh) for each in arguments)]
            start = time.perf_counter()
            subprocess.run(command, cwd=DATASETS, env=os.environ | variables, check=True, capture_output=True)
            return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def start_up(folder):
    lk.logistic(DATASETS / "customers.csv", "responded").save(model := Path(folder, "model.json"))
    compileall.compile_dir(Path(lk.__file__).parent, quiet=1)
    polars = seconds("-c", "import polars")
    yield "`import liftkit`, over `import polars`", seconds("-c", "import liftkit") / polars, 1
    yield "`liftkit --help`, over `import polars`", seconds("-m", "liftkit", "--help") / polars, 1
    for verb, rest in COMMANDS.items():
        command = "-m", "liftkit", verb, *(each.replace("{model}", str(model)) for each in rest.split())
        ratio = seconds(*command) / seconds("-c", "import pandas, sklearn.linear_model, sklearn.metrics", runs=3)
        yield f"`{verb}`, warm, over importing pandas and scikit-learn", ratio, 0.5
        with tempfile.TemporaryDirectory() as cache:
            yield f"`{verb}`, first run, in seconds", seconds(*command, runs=1, NUMBA_CACHE_DIR=cache), 20


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def memory():
    tables = {
        "a fit of 30 numbers": lambda: customer_table(30),
        "a fit of 30 one-byte numbers": lambda: customer_table(30, rows=4_000_000).cast(pl.Int8),
        "a fit of 15 numbers and 8 categories": lambda: customer_table(15, LEVELS),
        "gains": lambda: customer_table(1, rows=10_000_000),
    }
    for name, table in tables.items():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "table.npz"), **{each.name: each.to_physical() for each in table()})
            growth = in_new_process(memory_growth, name, path)
            yield f"Memory beyond the input of {name}, over the columns used", growth, 1.5


def memory_growth(name, path):
    """Call this in a new process. An old one would reuse the pages that it has freed, which hides the growth."""

    def call(rows):
        categorical = [each for each in rows.columns if each.startswith("c")]
        return lk.gains(rows, "y", "x0") if name == "gains" else lk.logistic(rows, "y", categorical=categorical)

    table = pl.DataFrame(dict(np.load(path)))
    call(table[:200_000].gather_every(10))
    worker, before, peak = threading.Thread(target=call, args=[table]), resident(), 0
    worker.start()
    while worker.is_alive():
        peak = max(peak, resident())
        time.sleep(0.001)
    return (peak - before) / table.estimated_size()


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for title, figure, most in (row for rows in (start_up(folder), memory()) for row in rows):
            record_row("overheads", {"Measure": title, "Figure": f"{figure:.2f}", "At most": str(most)})
            missed += figure > most
    if missed:
        raise SystemExit(f"{missed} targets are missed.")


if __name__ == "__main__":
    main()
