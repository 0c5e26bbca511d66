"""The command of an analysis, made from its record in the registry."""

from collections.abc import Collection
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import liftkit as lk
from liftkit.analyses.base import Analysis, Call
from liftkit.analyses.registry import ANALYSES
from liftkit.cli.build import command, file_command
from liftkit.cli.options import OUTPUT, SAVE_MODEL, click_parameter, flag_of, option
from liftkit.cli.stderr import stderr
from liftkit.cli.supervisor import show_notes
from liftkit.parameters import Parameter, Takes

if TYPE_CHECKING:
    from liftkit.io.file_source import FileSource

# With one of these options, a command runs a sister analysis. It therefore takes the sister's options too.
_SISTERS = {
    "target": ("uplift_model", ("arm",)),
    "uplift": ("uplift_gains", ("score", "model")),
    "bought_with": ("substitutes", ("substitutes",)),
}


def help_of(analysis: Analysis) -> str:
    return f"{analysis.help}\n\n\b\n  liftkit {analysis.command_name} {analysis.example}"


def options_of(first: Analysis, *others: Analysis) -> list[click.Parameter]:
    """The options of a command that runs any one of these analyses. Only the first's can be required."""
    parameters = {each.name: each for each in first.parameters}
    for each in (each for other in others for each in other.parameters):
        parameters.setdefault(each.name, replace(each, required=False))
    return list(map(click_parameter, parameters.values()))


def analysis_command(analysis: Analysis) -> click.Command:
    sister, switches = _SISTERS.get(analysis.name, ("", ()))
    help, options = help_of(analysis), options_of(analysis, *([ANALYSES[sister]] if sister else []))
    if sister:
        help += f"\n\nWith {flag_of(switches[0])}, it runs `liftkit {ANALYSES[sister].command_name}` instead."
    if sister in switches:
        options.append(option(flag_of(sister), ANALYSES[sister].help, is_flag=True, default=None))
    if len(names := list(_table_paths(analysis))) > 1:
        options.append(option("--show", "The table to give.", click.Choice(names), default=names[0]))
    options += [SAVE_MODEL, OUTPUT] if analysis.fits_model else [OUTPUT]

    def run(
        source: "FileSource | None" = None,
        show: str = "",
        save_model: Path | None = None,
        output: Path | None = None,
        **given: Any,
    ) -> None:
        chosen = analysis
        if sister:
            switch = next((name for name in switches if name in given), None)
            given.pop(sister, None)
            chosen = ANALYSES[sister] if switch else analysis
            if stray := sorted(given.keys() - {each.name for each in chosen.parameters}):
                advice = f"it goes {'without' if switch else 'only with'} {flag_of(switch or switches[0])}."
                raise click.BadParameter(advice, param_hint=flag_of(stray[0]))
        require_options(chosen, given, *["cost"] * (show == "profit"))
        call = run_and_announce(chosen, source, given)
        if save_model is not None:
            call.result.model.save(save_model)
            stderr.say(f"Saved the model to {save_model}.")
        emit_result(chosen, call, output, show)

    make = command if analysis.rows is None else file_command
    return make(analysis.command_name, *options, help=help)(run)


def require_options(analysis: Analysis, given: Collection[str], *others: str) -> None:
    """click cannot do this for a command that runs one of several analyses."""
    for name in (*(each.name for each in analysis.parameters if each.required), *others):
        if name not in given:
            raise click.BadParameter("it is needed here.", param_hint=flag_of(name))


def run_and_announce(analysis: Analysis, source: "FileSource | None", given: dict[str, Any]) -> Call:
    """Run the analysis, and show its notes and its headline on standard error."""
    from liftkit.analyses.run import run_analysis

    arguments = {each.name: _open(each, given[each.name], source) for each in analysis.parameters if each.name in given}
    call = run_analysis(analysis, source, arguments)
    show_notes(getattr(call.result, "notes", ()))
    if analysis.headline:
        stderr.say(analysis.headline(call.result))
    return call


def _open(parameter: Parameter, value: Any, source: "FileSource | None") -> Any:
    if parameter.takes is Takes.MORE_ROWS and source is not None:
        return replace(source, path=str(value))
    return lk.load(value) if parameter.takes is Takes.MODEL else value


def _table_paths(analysis: Analysis) -> dict[str, str]:
    """What `--show` calls each table, such as "terms" for the attribute "model.terms"."""
    return {path.rpartition(".")[2]: path for path in analysis.tables}


def emit_result(analysis: Analysis, call: Call, output: Path | None, show: str = "") -> None:
    from liftkit.cli.output import emit, write_page_of

    if output is not None and output.suffix.lower() == ".html":
        write_page_of(analysis, call, output)
    elif analysis.tables:
        path = _table_paths(analysis).get(show) or next(iter(analysis.tables))
        emit(attrgetter(path)(call.result), output, analysis.tables[path])
    else:
        emit(call.result, output, analysis.layout)
