"""`make reference`: writes reference.md from the code, and the stub that shows type checkers the public names."""

import inspect
from functools import cached_property
from pathlib import Path

import liftkit as lk
from liftkit.cli.main import app
from liftkit.cli.options import MACHINE, READING
from liftkit.exports import EXPORTS
from liftkit.reporting.sections import SECTION_KINDS

INTRODUCTION = "Made from the code. `help(lk.gains)` and `liftkit gains --help` say more, and so do the topic pages."
TITLES = {"Model": "Every model", "LogisticModel": "Regression models", "SvmModel": "SVMs"}
FIELDS = {
    "Model": "terms summary notes outcome classes",
    "LogisticModel": "level",
    "SvmModel": "kernel c",
    "Baskets": "n_baskets notes",
    "Campaign": "model scores gains metrics profit notes",
    "ConfusionMatrix": "matrix classes averages accuracy notes",
    "Report": " ".join(lk.Report.__dataclass_fields__),
}
SHARED_OPTIONS = [each.name for each in (*READING, *MACHINE)]
INTERNAL = {"chances", "read", "reasons", "score_frame"}


def summary(documented):
    return (inspect.getdoc(documented) or "").split("\n\n")[0].replace("\n", " ").replace("|", "\\|")


def call(name, function):
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    plain = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return f"| `{name}{plain}` | {summary(function)} |"


def members(kind):
    """Its methods and properties, less those that every model has and those that only liftkit calls."""
    for name, member in inspect.getmembers(kind):
        is_inherited = kind is not lk.Model and issubclass(kind, lk.Model) and hasattr(lk.Model, name)
        if name.startswith("_") or name in INTERNAL or is_inherited:
            continue
        if inspect.isfunction(member):
            yield call(f".{name}", member)
        elif isinstance(member, property | cached_property) and member.__doc__:
            yield f"| `.{name}` | {summary(member)} |"


def commands():
    for name, command in app.commands.items():
        arguments = [each.human_readable_name for each in command.params if each.param_type_name == "argument"]
        own = [each for each in command.params if each.param_type_name == "option"]
        shown = (
            f"**`{each.opts[-1]}`**" if each.required else f"`{each.opts[-1]}`"
            for each in own
            if each.name not in SHARED_OPTIONS or "FILE" not in arguments
        )
        yield f"| `{' '.join(['liftkit', name, *arguments])}` | {command.help.splitlines()[0]} | {' '.join(shown)} |"


def sections():
    for name, kind in SECTION_KINDS.items():
        keys = (f"**`{key}`**" if each.required else f"`{key}`" for key, each in kind.parameters.items())
        yield f"| `{name}` | {' '.join(keys)} |"


def page():
    header = "| Call | Gives |\n| --- | --- |"
    functions = [name for name in lk.__all__ if inspect.isfunction(getattr(lk, name))]
    lines = ["# Reference", "", INTRODUCTION, "", "## Functions", "", header]
    lines += [call(f"lk.{name}", getattr(lk, name)) for name in functions]
    for name in FIELDS:
        kind = getattr(lk, name)
        fields = ", ".join(f"`.{each}`" for each in FIELDS[name].split())
        lines += ["", f"## {TITLES.get(name, f'`{name}`')}", "", f"Holds {fields}."]
        lines += ["", header, *rows] if (rows := list(members(kind))) else []
    lines += [
        "",
        "## Charts",
        "",
        header,
        *(call(f"lk.plot.{name}", getattr(lk.plot, name)) for name in lk.plot.__all__),
    ]
    shared = " ".join(f"`--{name.replace('_', '-')}`" for name in SHARED_OPTIONS)
    lines += [
        "",
        "## Commands",
        "",
        f"Options in bold are required. Each command that reads a FILE also takes {shared}.",
    ]
    lines += ["", "| Command | Does | Options |", "| --- | --- | --- |", *commands()]
    lines += ["", "## Report sections", "", "Keys in bold are required. [reports.md](reports.md#sections) says more."]
    return "\n".join([*lines, "", "| `kind` | Keys |", "| --- | --- |", *sections(), ""])


def stub():
    by_module = sorted((module, not name[0].isupper(), name) for name, module in EXPORTS.items())
    imports = [f"from {module} import {name} as {name}" for module, _, name in by_module]
    header = "# Written by `make reference`, from exports.py."
    return "\n".join([header, "from liftkit import plot as plot", *imports, "", "__version__: str", ""])


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), encoding="utf-8")
    Path(lk.__file__).with_suffix(".pyi").write_text(stub(), encoding="utf-8")
