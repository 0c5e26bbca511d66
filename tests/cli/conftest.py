import io
import shlex

import polars as pl
import pytest
from click.testing import CliRunner

from liftkit.cli.main import app
from tests.conftest import ROOT

CUSTOMERS, LINES, CAMPAIGN = (ROOT / f"datasets/{name}.csv" for name in ("customers", "order_lines", "campaign"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in a folder that has the demo's files."""
    monkeypatch.chdir(tmp_path)
    for path in (CUSTOMERS, LINES, CAMPAIGN):
        (tmp_path / path.name).write_bytes(path.read_bytes())

    def run(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run


def table_of(result):
    return pl.read_csv(io.StringIO(result.stdout))
