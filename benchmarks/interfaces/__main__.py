"""Time each job through each interface, and update results/interfaces.md. Exits 1 if a baseline is quicker."""

import argparse
import contextlib
import gc
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from functools import lru_cache, partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from benchmarks.interfaces import shapes
from benchmarks.interfaces.jobs import INTERFACES, JOBS, min_count_for, save_model, spec_for
from benchmarks.record import record_row

ROOT = Path(__file__).resolve().parents[2]
SIZES = (1000, 100_000, 10_000_000)
QUICK_ENOUGH, ENOUGH_SECONDS, ONCE_FROM, MOST_RUNS = 0.02, 0.2, 2.0, 5

# A command's baseline runs in its own process, which imports only the libraries that it uses.
PEER_SCRIPT = """
import sys, warnings, polars as pl
from benchmarks.interfaces.jobs import JOBS
warnings.simplefilter("ignore")
job, frame = JOBS[sys.argv[1]], pl.read_parquet(sys.argv[2])
job.baseline(frame.to_pandas() if job.from_pandas else frame, frame.height)
"""


def best_time(run):
    """Return the result, and the shortest time of up to five runs. A slow call runs only once or twice."""
    seconds = []
    while len(seconds) < MOST_RUNS and sum(seconds) < (ONCE_FROM if len(seconds) < 2 else ENOUGH_SECONDS):
        result = None
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


@lru_cache(1)
def table_of(shape, rows):
    return shape(rows)


def open_inputs(frame, folder, from_pandas):
    """For each interface, return liftkit's input and the quickest plain way to read it into the baseline's frame."""
    parquet, text, pandas, database = folder / "rows.parquet", folder / "rows.csv", frame.to_pandas(), duckdb.connect()
    frame.write_parquet(parquet), frame.write_csv(text)
    database.execute("SET enable_progress_bar = false")
    database.read_parquet(str(parquet)).create("rows")
    relation, finish = database.table("rows"), pl.DataFrame.to_pandas if from_pandas else lambda found: found
    return {
        "polars": (frame, lambda: finish(frame)),
        "pandas": (pandas, lambda: pandas if from_pandas else pl.from_pandas(pandas)),
        "Parquet": (parquet, lambda: finish(pl.read_parquet(parquet))),
        "CSV": (text, lambda: finish(pl.read_csv(text, schema=frame.schema))),
        "duckdb": (relation, lambda _=database: finish(pl.DataFrame(relation))),
    }


def process(*arguments):
    fresh = tempfile.mkdtemp(dir=".")
    arguments = [each.replace("{fresh}", fresh) for each in arguments]
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    subprocess.run([sys.executable, *arguments], check=True, env=os.environ | {"PYTHONPATH": str(ROOT)}, **quietly)


def measure(name, rows, folder, wanted):
    """Return the row count, and each interface's seconds for liftkit and for the baseline, which includes its read."""
    job = JOBS[name]
    frame = table_of(job.table, rows).select(job.columns or pl.all())
    interfaces, found = open_inputs(frame, folder, job.from_pandas), {}
    expected, work = best_time(partial(job.baseline, interfaces["polars"][1](), frame.height))
    for interface, (data, read) in interfaces.items():
        if interface in wanted and interface in job.interfaces:
            gc.collect()
            answer, ours = best_time(partial(job.ours, data, frame.height))
            if expected is not None:
                np.testing.assert_allclose(
                    answer, expected, rtol=5e-3, atol=1e-3, err_msg=f"{name}, {rows}, {interface}"
                )
            found[interface] = ours, work + job.reads * best_time(read)[1]
    if job.command and "command" in wanted:
        file = str(interfaces["Parquet"][0])
        filled = job.command.format(file=file, least=min_count_for(rows), spec=spec_for(file), fresh="{fresh}")
        verb, *options = shlex.split(filled)
        options = options if "{spec}" in job.command else [file, *options]
        ours = best_time(partial(process, "-m", "liftkit", verb, *options))[1]
        found["command"] = ours, best_time(partial(process, "-c", PEER_SCRIPT, name, file))[1]
    return frame.height, found


def warm_up(job, folder):
    """Load the compiled kernels before anything is timed."""
    small = job.table(20_000).select(job.columns or pl.all())
    small.write_parquet(file := folder / "small.parquet")
    if job.ours:
        job.ours(small if "polars" in job.interfaces else file, small.height)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    options, slower = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        save_model()
        for name in options.jobs:
            job = JOBS[name]
            warm_up(job, Path(folder))
            sizes = sorted({min(size, job.most) for size in options.sizes}) if job.table != shapes.journey else [0]
            for size in sizes:
                rows, found = measure(name, size, Path(folder), options.interfaces)
                cells = {"Call": job.title, "Beside": job.peer, "Rows": f"{rows:,}"}
                for interface, (ours, theirs) in found.items():
                    is_slower = ours > max(theirs, QUICK_ENOUGH if rows <= SIZES[0] else 0)
                    shown = f"{ours * 1000:.0f} ms" if ours < 1 else f"{ours:.1f} s"
                    ratio = f"{theirs / ours:.{0 if theirs > 10 * ours else 1 if theirs > 1.1 * ours else 2}f}x"
                    cells[interface] = f"{shown}, **{ratio}**" if is_slower else f"{shown}, {ratio}"
                    slower += is_slower
                record_row("interfaces", cells, key_columns=3)
    if slower:
        raise SystemExit(f"{slower} cells are slower than their baselines.")


if __name__ == "__main__":
    main()
