import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import liftkit as lk
from tests.cluster import local_cluster

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
PUBLIC = Path(os.environ.get("LIFTKIT_PUBLIC", ROOT.parent / "shared"))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would skip")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def public():
    """The folder of public data sets."""
    if not (PUBLIC / "data").is_dir():
        pytest.skip(f"the public data sets are not in {PUBLIC}")
    return PUBLIC / "data"


@pytest.fixture(scope="session")
def reference(public):
    """Answers from R for those data sets: a JSON file's contents, or any other's path."""

    def read(name):
        path = PUBLIC / "reference" / name
        return json.loads(path.read_text()) if path.suffix == ".json" else path

    return read


@pytest.fixture
def file(tmp_path):
    """Write a file and return its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def threads():
    """Work on this many threads."""
    with ExitStack() as undo:
        yield lambda count: undo.enter_context(lk.configure(threads=count))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executor processes, on loopback."""
    pytest.importorskip("pyspark", reason="the extra 'spark' is not installed")
    session = local_cluster(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()
