"""A row for each job and size: liftkit's time and its ratio through each door. Exits 1 if a cell is slower."""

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

from benchmarks.doors import shapes
from benchmarks.doors.jobs import DOORS, JOBS, least, save_model, spec_for

ROOT = Path(__file__).resolve().parents[2]
SIZES = (1000, 100_000, 10_000_000)
QUICK_ENOUGH, ENOUGH_SECONDS, ONCE_FROM, MOST_RUNS = 0.02, 0.2, 2.0, 5

# The peer's own process: it loads only what it uses.
PEER_SCRIPT = """
import sys, warnings, polars as pl
from benchmarks.doors.jobs import JOBS
warnings.simplefilter("ignore")
job, frame = JOBS[sys.argv[1]], pl.read_parquet(sys.argv[2])
job.baseline(frame.to_pandas() if job.from_pandas else frame, frame.height)
"""


def timed(run):
    """The result, and the least time of as many runs as fit in a moment."""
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


def doors_of(frame, folder, from_pandas):
    """For each door: what liftkit is given, and the quickest plain way from there to the baseline's frame."""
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
    """Seconds by door, liftkit's and the baseline's. The baseline's are its reading plus its work."""
    job = JOBS[name]
    frame = table_of(job.table, rows).select(job.columns or pl.all())
    doors, found = doors_of(frame, folder, job.from_pandas), {}
    expected, work = timed(partial(job.baseline, doors["polars"][1](), frame.height))
    for door, (data, read) in doors.items():
        if door in wanted and door in job.doors:
            gc.collect()
            answer, ours = timed(partial(job.ours, data, frame.height))
            if expected is not None:
                np.testing.assert_allclose(answer, expected, rtol=5e-3, atol=1e-3, err_msg=f"{name}, {rows}, {door}")
            found[door] = ours, work + job.reads * timed(read)[1]
    if job.command and "command" in wanted:
        file = str(doors["Parquet"][0])
        filled = job.command.format(file=file, least=least(rows), spec=spec_for(file), fresh="{fresh}")
        verb, *options = shlex.split(filled)
        options = options if "{spec}" in job.command else [file, *options]
        ours = timed(partial(process, "-m", "liftkit", verb, *options))[1]
        found["command"] = ours, timed(partial(process, "-c", PEER_SCRIPT, name, file))[1]
    return frame.height, found


def warm_up(job, folder):
    """Loads the kernels."""
    small = job.table(20_000).select(job.columns or pl.all())
    small.write_parquet(file := folder / "small.parquet")
    if job.ours:
        job.ours(small if "polars" in job.doors else file, small.height)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--doors", nargs="+", default=DOORS)
    options, slower = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    print(f"| Call | Beside | Rows | {' | '.join(DOORS)} |\n{'| --- ' * (3 + len(DOORS))}|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        save_model()
        for name in options.jobs:
            job = JOBS[name]
            warm_up(job, Path(folder))
            sizes = sorted({min(size, job.most) for size in options.sizes}) if job.table != shapes.journey else [0]
            for place, size in enumerate(sizes):
                rows, found = measure(name, size, Path(folder), options.doors)
                cells = dict.fromkeys(DOORS, "")
                for door, (ours, theirs) in found.items():
                    is_slower = ours > max(theirs, QUICK_ENOUGH if rows <= SIZES[0] else 0)
                    shown = f"{ours * 1000:.0f} ms" if ours < 1 else f"{ours:.1f} s"
                    ratio = f"{theirs / ours:.{0 if theirs > 10 * ours else 1 if theirs > 1.1 * ours else 2}f}x"
                    cells[door] = f"{shown}, **{ratio}**" if is_slower else f"{shown}, {ratio}"
                    slower += is_slower
                names = ("", "") if place else (job.title, job.peer)
                print(f"| {' | '.join(names)} | {rows:,} | {' | '.join(cells.values())} |", flush=True)
    if slower:
        raise SystemExit(f"{slower} cells are slower than their baselines.")


main()
