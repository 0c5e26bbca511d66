"""The workload for a weekly report. Like a scheduler, it starts a new process for each run."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.baskets import DATA
from benchmarks.timing import Contender, Workload

_SPEC = """
title = "Weekly baskets"
period = "week"

[sources.sales]
path = {path}
time = "InvoiceDate"

[[sections]]
name = "together"
kind = "pairs"
source = "sales"
basket = "InvoiceNo"
item = "Description"
quantity = "Quantity"
"""


def weekly():
    folder = tempfile.TemporaryDirectory()

    def run():
        spec = Path(folder.name, "weekly.toml")
        spec.write_text(_SPEC.format(path=json.dumps(str(DATA.absolute() / "baskets/online_retail.parquet"))))
        command = [sys.executable, "-m", "liftkit", "report", spec, "--as-of", "2011-11-16"]
        subprocess.run(command, cwd=folder.name, check=True, capture_output=True)

    return Workload("`liftkit report`, a week of Online Retail", 1, Contender(run), {}, None, allowed_seconds=5)
