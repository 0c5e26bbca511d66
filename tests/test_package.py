import ast
import inspect
import pickle
import pkgutil
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter

import liftkit as lk
from liftkit.analyses.registry import ANALYSES
from liftkit.messages import Option
from tests.conftest import ROOT

MODULES = [each.name for each in pkgutil.walk_packages(lk.__path__, "liftkit.") if each.name != "liftkit.__main__"]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in (ROOT / "liftkit").rglob("*.py")
}


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_every_export_exists():
    assert all(callable(getattr(lk, name)) for name in lk.__all__ if name != "plot")
    assert all(callable(getattr(lk.plot, name)) for name in lk.plot.__all__)


def test_importing_loads_no_heavy_library():
    code = "import sys, liftkit.cli.main; print({'polars', 'numpy', 'numba', 'duckdb', 'rich'} & set(sys.modules))"
    assert run_python(code) == "set()"


def test_every_module_is_reached_by_its_dotted_name():
    """A public function with a module's name would hide that module."""
    modules = {name: import_module(name) for name in MODULES if find_spec("pyspark") or "spark" not in name}
    assert [name for name, module in modules.items() if attrgetter(name[8:])(lk) is not module] == []
    assert all(inspect.ismodule(getattr(lk, name)) == (name == "plot") for name in lk.__all__)


def test_there_is_no_import_circle():
    """Imports inside functions, and those for type checkers alone, count too."""
    imports = {name: set() for name in SOURCES}
    for name, tree in SOURCES.items():
        for node in (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)):
            imports[name] |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)} & SOURCES.keys()
    assert len(list(TopologicalSorter(imports).static_order())) == len(SOURCES) > 200


def test_no_message_spells_an_option_by_hand():
    """A command or a spec would then show Python's spelling. Write an `Option`."""
    names = {each.name for analysis in ANALYSES.values() for each in analysis.parameters} | {*vars(lk.source("a"))}
    by_hand = re.compile(
        rf"(?<![^ (])({'|'.join(names)})=|(?<![^ (])({'|'.join(each for each in names if '_' in each)})\b(?!['`])"
        r"|lk\.(source|configure)\("
    )
    found = []
    for name, tree in SOURCES.items():
        calls = (each for each in ast.walk(tree) if isinstance(each, ast.Call) and isinstance(each.func, ast.Name))
        messages = (each for each in calls if re.fullmatch(r"\w+Error|note|Message", each.func.id))
        texts = (each.value for call in messages for each in ast.walk(call) if isinstance(each, ast.Constant))
        if not name.startswith(("liftkit.reporting", "liftkit.cli")):  # they speak of their own keys and options
            found += [(name, text) for text in texts if isinstance(text, str) and " " in text and by_hand.search(text)]
    assert found == []


def test_an_error_keeps_its_code_columns_and_options_through_a_pickle():
    """Spark's workers send errors back that way."""
    error = lk.DataError("Name it, as in ", Option("positive", "won"), " or ", Option("by"), code="a", columns=["y"])
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.code, copy.columns) == ("Name it, as in positive='won' or by", "a", ("y",))
    assert copy.options == error.options and [each.has_value for each in copy.options] == [True, False]


def test_errors_are_value_errors():
    assert issubclass(lk.DataError, lk.LiftkitError) and issubclass(lk.LimitError, lk.LiftkitError)
    assert issubclass(lk.LiftkitError, ValueError)
