import subprocess
import sys

import liftkit as lk


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_every_export_exists():
    assert all(callable(getattr(lk, name)) for name in lk.__all__ if name != "plot")
    assert all(callable(getattr(lk.plot, name)) for name in lk.plot.__all__)


def test_importing_loads_no_heavy_library():
    code = "import sys, liftkit.cli.main; print({'polars', 'numpy', 'numba', 'duckdb', 'rich'} & set(sys.modules))"
    assert run_python(code) == "set()"


def test_errors_are_value_errors():
    assert issubclass(lk.DataError, lk.LiftkitError) and issubclass(lk.LimitError, lk.LiftkitError)
    assert issubclass(lk.LiftkitError, ValueError)
