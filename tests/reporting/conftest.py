import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import liftkit as lk

AWKWARD = ["<script>alert(1)</script>", "=1+1", "$5 - $10", "'); DROP TABLE sales; --", "우유"]
SALES = '[sources.sales]\npath = "sales.parquet"\ntime = "time"\n'
PAIRS = '[[sections]]\nname = "together"\nkind = "pairs"\nsource = "sales"\nbasket = "order"\nitem = "item"\n'
COUNT = '[[sections]]\nname = "count"\nkind = "sql"\nquery = "SELECT count(*) AS lines FROM sales"\n'


def sales(days=35):
    """Synthetic orders from Monday 2025-03-03, one an hour. The awkward items come in pairs."""
    random, rows = np.random.default_rng(0), []
    for order in range(days * 24):
        items = [f"item {each}" for each in random.choice(40, 3, replace=False)]
        items += [AWKWARD[order % 6], f"{AWKWARD[order % 6]} mate"] if order % 6 < 5 else []
        time = datetime(2025, 3, 3) + timedelta(hours=order)
        rows += [(order, time, item, ["North", "South"][order // 6 % 2]) for item in items]
    return pl.DataFrame(rows, ["order", "time", "item", "region"], orient="row")


class Desk:
    """A folder with a spec, its sources and its reports."""

    def __init__(self, folder):
        self.folder, self.spec, self.out = folder, folder / "weekly.toml", folder / "reports"
        self.put("sales", sales())

    def put(self, name, rows):
        rows.write_parquet(self.folder / f"{name}.parquet")

    def write(self, *blocks, title="Weekly", period="week"):
        self.spec.write_text("\n".join([f'title = "{title}"\nperiod = "{period}"', *blocks]), encoding="utf-8")
        return self

    def run(self, as_of="2025-03-19", **options):
        return lk.report(self.spec, as_of=as_of, out=self.out, **options)

    def files(self):
        """Everything that a reader sees."""
        found = (path for path in self.out.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in found if not path.relative_to(self.out).parts[0].startswith(".")}

    def history(self):
        return json.loads((self.out / "history.json").read_bytes())["periods"]


def table(report, name):
    return pl.read_parquet(report.path / f"tables/{name}.parquet")


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
