import re
import runpy
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import liftkit as lk
from liftkit.cli.main import app
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def beside_the_datasets(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: str(page.relative_to(ROOT))
)
@pytest.mark.filterwarnings("ignore:Returns")
def test_python_examples_run(page, capsys, request):
    names = {}
    shutil.copytree("datasets", "shop")  # as `liftkit demo --out shop` leaves it
    for block in blocks(page, "python"):
        if "spark." in block:
            names["spark"] = request.getfixturevalue("spark")
            block = block.replace(
                '"scored.parquet"', repr(str(Path("scored.parquet").absolute()))
            )  # its JVM is elsewhere
        exec(block, names)
    assert "shape:" in capsys.readouterr().out


def test_command_examples_run():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("liftkit ")]
    assert {CliRunner().invoke(app, command).exit_code for command in commands} == {0}


def test_example_specs_run(tmp_path):
    specs = [block for page in PAGES for block in blocks(page, "toml")]
    for place, spec in enumerate(specs):
        (tmp_path / "spec.toml").write_text(spec, encoding="utf-8")
        assert lk.report("spec.toml", as_of="2025-11-19", out=f"reports-{place}").findings
    assert specs


def test_the_translations_run():
    page, names = ROOT / "docs/coming-from.md", {}
    exec(blocks(page, "python")[0], names)
    calls = re.findall(r"\| `((?:lk|b|model)\..*)` \|$", page.read_text(encoding="utf-8"), re.MULTILINE)
    results = [eval(call, names) for call in calls]
    assert len(results) > 25 and all(len(each) for each in results if isinstance(each, pl.DataFrame))


def test_the_reference_is_that_of_the_code():
    maker = runpy.run_path(ROOT / "docs/make_reference.py")
    assert maker["page"]() == (ROOT / "docs/reference.md").read_text(encoding="utf-8"), "run `make reference`"
    assert maker["stub"]() == (ROOT / "liftkit/__init__.pyi").read_text(encoding="utf-8"), "run `make reference`"
