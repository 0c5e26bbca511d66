"""Time each in-memory path beside its general twin, and update results/twins.md. Exits 1 if one no longer pays.

Each module here has `cases()`, which yields a name and the two calls. Arguments name the modules to run.
"""

import pkgutil
import sys
from importlib import import_module

from benchmarks import twins
from benchmarks.record import record_row
from benchmarks.timing import Contender, Workload, measure

PAYS = 1.1


def main(names):
    idle = []
    for module in names or [each.name for each in pkgutil.iter_modules(twins.__path__) if each.name != "__main__"]:
        for name, in_memory, general in import_module(f"benchmarks.twins.{module}").cases():
            # tests/scale holds the two paths to one answer.
            seconds = measure(
                Workload(name, PAYS, Contender(in_memory), {"general": Contender(general)}, lambda *_: None)
            )
            ratio = seconds["general"] / seconds["liftkit"]
            times = {"In memory": f"{seconds['liftkit']:.3g} s", "General path": f"{seconds['general']:.3g} s"}
            record_row("twins", {"Step": name, **times, "Ratio": f"{ratio:.3g}x"})
            idle += [name] * (ratio < PAYS)
    if idle:
        raise SystemExit(f"These second paths no longer pay, and can go: {'; '.join(idle)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
