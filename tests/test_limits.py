"""Past each limit, a process that may use only 2 GB still answers with a `LimitError`."""

import subprocess
import sys

import pytest

CASES = {
    "10,000,000 itemsets": "lk.baskets([list(range(50))] * 2, layout='lists').itemsets(min_count=2)",
    "10,000,000": "lk.baskets([list(range(6000))] * 5, layout='lists').pairs()",
    "limit of 20,000": "lk.baskets({'b': np.zeros(10**6), 'i': np.arange(10**6)}, 'b', 'i')",
    "limit of 1,000,000": "lk.logistic(rows, 'y', ['a', 'b', 'a:b'], categorical=['a', 'b'])",
    "limit of 5,000": "lk.logistic(rows, 'y', 'a', categorical='a', firth=True)",
    "limit of 2,000 ": "lk.svm(rows, 'y', 'a', categorical='a')",
    "limit of 200": "lk.logistic(rows, 'y', 'a:b', categorical='a')",
    "limit of 100": "lk.multinomial(rows, 'a')",
    "bins in all": "lk.gains(rows, 'y', 'a', bins=10**12)",
    "2,000,000 bytes": "lk.gains(endless, 'y', 'a')",
    "a line past": "lk.baskets(endless, layout='lines')",
}
PROGRAM = """
import gzip, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
import numpy as np, liftkit as lk

rows = {"a": np.arange(10**6) % 50_000, "b": np.arange(10**6) % 40_001, "y": np.arange(10**6) % 3 == 0}
with open(endless := sys.argv[1], "wb") as stream:
    stream.write(gzip.compress(b"x" * 10**7) * 300)
for call in sys.argv[2:]:
    try:
        eval(call)
    except lk.LimitError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to the cap")
def test_each_limit_is_refused_within_the_cap(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "endless.csv.gz", *CASES.values()]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    for expected, message in zip(CASES, finished.stdout.splitlines(), strict=True):
        assert expected in message
