"""Every analysis is a function, a command, a report section and a page, with the same arguments."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import liftkit as lk
from liftkit.analyses.registry import ANALYSES
from liftkit.cli.main import app
from liftkit.io.flatten import flatten_nested
from liftkit.lazy import resolve
from liftkit.models.registry import MODEL_KINDS
from liftkit.parameters import Takes
from liftkit.reporting.sections import SECTION_KINDS
from tests.analyses.examples import EXAMPLES, spec_of, write_files
from tests.conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

NOT_ANALYSES = {"baskets", "configure", "load", "report", "source", "synthetic_retailer"}
# What a command and a section take beyond the function's own arguments.
ADDED = {"model", "hierarchy", "to", "sql"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_every_public_function_and_basket_query_is_an_analysis():
    registered = {resolve(each.function) for each in ANALYSES.values()}
    functions = {name: getattr(lk, name) for name in lk.__all__} | vars(lk.Baskets)
    left = {name for name, each in functions.items() if inspect.isfunction(each) and each not in registered}
    assert {name for name in left if name[0] != "_"} == NOT_ANALYSES | {"roll_up", "sql"}
    assert set(EXAMPLES) == set(ANALYSES)


def own_arguments(function):
    """Without the data, or `self`."""
    parameters = list(inspect.signature(function).parameters.values())
    names = {each.name for each in parameters[parameters[0].kind is not parameters[0].KEYWORD_ONLY :]}
    if "options" in names:  # they go to the kind of model
        return names - {"options"} | {
            name for kind in MODEL_KINDS.values() for name in own_arguments(resolve(kind.fit))
        }
    return names - {"data", "path"}


@pytest.mark.parametrize("name", ANALYSES)
def test_the_command_and_the_section_take_the_functions_arguments(name):
    analysis = ANALYSES[name]
    wanted = own_arguments(resolve(analysis.function))
    if "Baskets." in analysis.function:
        wanted |= own_arguments(lk.baskets)
    taken = {each.argument or each.name for each in analysis.parameters}
    assert wanted <= taken <= wanted | ADDED | ({"score", "bins"} if name == "uplift" else set())
    assert len({each.name for each in analysis.parameters}) == len(analysis.parameters)

    names = {each.name for each in analysis.parameters}
    assert names <= {each.name for each in app.commands[analysis.command_name].params}
    keys = {each.name for each in SECTION_KINDS[name].parameters.values()}
    assert names - {"current"} <= keys  # a section's own rows are the current ones


def command_line(name):
    analysis, (file, keys, _) = ANALYSES[name], EXAMPLES[name]
    words = [analysis.command_name, *([f"{file}.csv"] if file else []), *(["--kind", name] * (name in MODEL_KINDS))]
    for parameter in analysis.parameters:
        flag, value = (
            (parameter.flag or "").partition(" ")[0] or f"--{parameter.name.replace('_', '-')}",
            keys.get(parameter.key or parameter.name),
        )
        if isinstance(value, dict):
            value = [f"{arm}={cost}" for arm, cost in value.items()]
        if value is not None:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            words += [flag] if value is True else [flag, text] if flag[0] == "-" else [text]
    return words


@pytest.mark.parametrize("name", ANALYSES)
def test_the_function_the_command_and_the_section_give_one_table(name, tmp_path):
    expected = EXAMPLES[name][2]()
    assert expected.height

    run = invoke(*command_line(name), "-o", tmp_path / "out.parquet")
    assert run.exit_code == 0, run.stderr
    Path("spec.toml").write_text(spec_of(name))
    assert (checked := invoke("check", "spec.toml")).exit_code == 0, checked.stderr
    report = lk.report("spec.toml", as_of="2026-01-01", out=tmp_path)
    for path in (tmp_path / "out.parquet", report.path / "tables/it.parquet"):
        assert_frame_equal(flatten_nested(pl.read_parquet(path)[expected.columns]), flatten_nested(expected))
    assert report.findings or name == "curve"

    if name not in ("score", "select"):  # their commands write customers' rows
        assert invoke(*command_line(name), "-o", tmp_path / "page.html").exit_code == 0
        assert ANALYSES[name].title in (tmp_path / "page.html").read_text(encoding="utf-8")


BAD_VALUES = {
    Takes.NUMBER: [-2, "ten", True],
    Takes.WHOLE_NUMBER: [-2, 2.5, "ten"],
    Takes.NUMBER_OR_CV: [-2, "ten"],
    Takes.NUMBER_OR_COLUMN: ["no such column", [1]],
    Takes.COST_BY_ARM: [-2, "ten"],
    Takes.BINS: [0, "ten", [0.5, 0.2], [2.5]],
    Takes.FLAG: ["no"],
    Takes.CHOICE: ["other"],
    Takes.NAMES: ["other"],
    Takes.COLUMN: ["no such column", 1],
    Takes.COLUMNS: [["no such column"]],
    Takes.OPTIONAL_COLUMN: ["no such column"],
    Takes.FEATURES: [["spline(no such column)"]],
    Takes.DATE: ["soon"],
    Takes.DATES: [["soon"]],
    Takes.DURATION: ["soon"],
    Takes.DURATIONS: ["soon", ["1mo", "soon"], []],
    Takes.SQL: ["no_such_column +"],
    Takes.TABLE: ["nothing.csv"],
    Takes.MORE_ROWS: ["nothing"],
    Takes.TABLES_OR_COLUMNS: ["nothing.csv"],
    Takes.MODEL: ["nothing.json"],
}
ANY_NUMBER = {"threshold", "min_score"}


@pytest.mark.parametrize("name", ANALYSES)
def test_check_refuses_a_bad_value_for_every_key(name):
    accepted = []
    for key, parameter in SECTION_KINDS[name].parameters.items():
        values = ["other"] if key == "sort" else BAD_VALUES.get(parameter.takes, [{"a": 1}])
        for value in values[key in ANY_NUMBER :]:
            Path("spec.toml").write_text(spec_of(name, **{key: value}))
            run = invoke("check", "spec.toml")
            if run.exit_code != 4 or "sections.it" not in run.stderr:
                accepted.append((key, value))
    assert not accepted


@pytest.mark.parametrize(
    ("name", "changed", "message"),
    [
        ("best_threshold", {"rule": "f1"}, "at_least is for the rules"),
        ("target", {"cost": 1}, "needs both cost"),
        ("target", {"firth": True}, "firth does not apply"),
        ("rules", {"min_support": 5}, "min_support is the share"),
        ("rules", {"hierarchy": "products.csv"}, "hierarchy and to go together"),
        ("pairs", {"to": "aisle"}, "no column 'aisle'"),
        ("gains", {"score": "age"}, "but not both"),
        ("select", {"fraction": 0.1}, "fraction"),
        ("panel", {"event": "product = '{period}'"}, "cannot use a parameter"),
    ],
)
def test_check_refuses_values_that_do_not_go_together(name, changed, message):
    Path("spec.toml").write_text(spec_of(name, **changed))
    run = invoke("check", "spec.toml")
    assert run.exit_code == 4 and message in run.stderr
    with pytest.raises(lk.DataError, match=message):
        lk.report("spec.toml", as_of="2026-01-01")


def test_the_new_analysis_in_the_contributors_guide_reaches_every_interface(tmp_path):
    module, entry = re.findall(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.DOTALL)[:2]
    package = shutil.copytree(ROOT / "liftkit", tmp_path / "liftkit", ignore=shutil.ignore_patterns("*.nb?"))
    (package / "metrics/response_rate.py").write_text(module)
    registry = package / "analyses/registry.py"
    registry.write_text(registry.read_text().replace("_METRICS = (\n", f"_METRICS = (\n{entry},"))
    (tmp_path / "rows.csv").write_text("region,bought\nN,1\nN,0\nS,1\n")
    section = 'name = "rates"\nkind = "response_rate"\noutcome = "bought"\nby = "region"'
    (tmp_path / "a.toml").write_text(
        f'title = "A"\nperiod = "day"\n[sources.a]\npath = "rows.csv"\n[[sections]]\n{section}'
    )

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        run = subprocess.run([sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return run.stdout

    line = ["-m", "liftkit", "response-rate", "rows.csv", "--outcome", "bought", "--by", "region"]
    call = "import liftkit as lk; print(lk.response_rate('rows.csv', 'bought', by='region').write_csv(), end='')"
    assert python(*line) == python("-c", call) == "region,rate\nN,0.5\nS,1.0\n"
    python(*line, "-o", "page.html")
    python("-m", "liftkit", "report", "a.toml", "--as-of", "2026-01-02")
    for page in ("page.html", "reports/2026-01-01/report.html"):
        assert "50.0%" in (tmp_path / page).read_text("utf-8")
