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


def examples(page, language):
    """Each block of code, with the output that the page shows right after it, if any."""
    pattern = rf"```{language}\n(.*?)```(?:\s*```text\n(.*?)```)?"
    return [each.groups() for each in re.finditer(pattern, page.read_text(encoding="utf-8"), re.DOTALL)]


@pytest.fixture(autouse=True)
def beside_the_datasets(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: str(page.relative_to(ROOT))
)
@pytest.mark.filterwarnings("ignore:Returns")
def test_python_examples_run_and_print_what_the_page_shows(page, capsys, request):
    names = {}
    shutil.copytree("datasets", "shop")  # as `liftkit demo --out shop` leaves it
    for code, shown in examples(page, "python"):
        if "spark." in code:
            names["spark"] = request.getfixturevalue("spark")
            code = code.replace(
                '"scored.parquet"', repr(str(Path("scored.parquet").absolute()))
            )  # its JVM is elsewhere
        exec(code, names)
        printed = capsys.readouterr().out
        assert shown is None or printed.split() == shown.split()


def test_command_examples_run_and_print_what_the_page_shows():
    for code, shown in (each for page in PAGES for each in examples(page, "sh")):
        commands = [shlex.split(line, comments=True)[1:] for line in code.splitlines() if line.startswith("liftkit ")]
        runs = [CliRunner().invoke(app, command) for command in commands]
        assert all(run.exit_code == 0 for run in runs), code
        assert shown is None or not runs or runs[-1].stdout.split() == shown.split()


@pytest.mark.parametrize("name", ["baskets", "campaigns", "cli", "data", "evaluation", "models", "reports", "scale"])
def test_a_topic_page_opens_with_an_example_and_its_output(name):
    opening = "".join((ROOT / f"docs/{name}.md").read_text(encoding="utf-8").split("\n## ")[:2])
    assert "```text" in opening


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert target.exists() and anchor in anchors, (page.name, path, anchor)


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
