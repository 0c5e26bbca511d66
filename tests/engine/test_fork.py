import sys

import liftkit as lk
from tests.conftest import ROOT
from tests.engine.processes import finished, needs_linux, python

pytestmark = needs_linux

CUSTOMERS = ROOT / "datasets/customers.csv"
WORKER = """
import multiprocessing, sys
import liftkit as lk

model = lk.load(sys.argv[1])
for method in ("fork", "fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            print(len(pool.apply_async(model.predict, [sys.argv[2]]).get(60)))
        except lk.LiftkitError as error:
            print(error)
    model.predict(sys.argv[2])
"""


def test_predict_works_in_a_worker_or_says_to_spawn(tmp_path):
    lk.logistic(CUSTOMERS, "responded").save(tmp_path / "model.json")
    run = finished(python(WORKER, tmp_path / "model.json", CUSTOMERS))
    forked_early, forked_late, spawned = run.stdout.splitlines()
    assert (forked_early, spawned) == ("5000", "5000") and "Spawn the workers" in forked_late


def test_no_public_call_hangs_after_a_fork(tmp_path):
    run = finished([sys.executable, "-m", "tests.engine.calls", tmp_path], cwd=ROOT)
    outcomes = dict(line.split(": ") for line in run.stdout.splitlines())
    assert run.returncode == 0 and set(outcomes.values()) == {"works", "refuses"}, (outcomes, run.stderr)
