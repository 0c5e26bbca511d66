"""Decorators that turn a function into a command. An option that is left out is not passed to the function."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

import liftkit as lk
from liftkit.cli.options import FILE, MACHINE, READING
from liftkit.cli.stderr import stderr
from liftkit.cli.supervisor import run_command
from liftkit.engine.address_space import check_address_space

Body = Callable[..., None]

_WRITTEN = ("output", "save_model")  # the options that name a file to write


def _pop_values(options: dict[str, Any], parameters: tuple[click.Parameter, ...]) -> dict[str, Any]:
    return {each.name: options.pop(each.name) for each in parameters if each.name and each.name in options}


def _matches(pattern: Path) -> list[Path]:
    """A second table may be a glob too. If it matches nothing, reading it will say so."""
    with suppress(lk.DataError):
        return lk.source(pattern).files()
    return []


def command(
    name: str, *parameters: click.Parameter, help: str | None = None, runs_bare: bool = False
) -> Callable[[Body], click.Command]:
    """The help is by default the function's docstring. Unless it `runs_bare`, no arguments at all show the help."""

    def decorate(body: Body) -> click.Command:
        def run(**options: Any) -> None:
            run_command(configure_and_run, {key: value for key, value in options.items() if value is not None})

        def configure_and_run(**options: Any) -> None:
            from liftkit.engine.scratch import remove_abandoned

            if "threads" in options and "polars" not in sys.modules:  # polars sizes its pool once, as it loads
                os.environ["POLARS_MAX_THREADS"] = str(options["threads"])
            check_address_space()
            with lk.configure(**_pop_values(options, MACHINE)):
                remove_abandoned()
                body(**options)

        return click.Command(
            name, callback=run, params=list(parameters), help=help or body.__doc__, no_args_is_help=not runs_bare
        )

    return decorate


def file_command(name: str, *parameters: click.Parameter, help: str | None = None) -> Callable[[Body], click.Command]:
    """The command also takes FILE and the options for reading it. The function's first argument is that source."""

    def decorate(body: Body) -> click.Command:
        def run(file: str, **options: Any) -> None:
            from liftkit.io.atomic import all_or_none
            from liftkit.io.write import check_target

            reading = _pop_values(options, READING)
            source = lk.source(file, sql=reading.pop("source_sql", None), **reading)
            written = [name for name in _WRITTEN if name in options]
            for name in written:
                others = [value for key, value in options.items() if isinstance(value, Path) and key != name]
                check_target(
                    options[name], [*source.files(), *others, *(file for each in others for file in _matches(each))]
                )
            stderr.subject = Path(source.path).name
            with ExitStack() as stack:
                if len(written) > 1:
                    stack.enter_context(stderr.on_success())
                    stack.enter_context(all_or_none())
                body(source, **options)

        return command(name, FILE, *parameters, *READING, *MACHINE, help=help or body.__doc__)(run)

    return decorate
