"""Functions as commands. An option left unset is not passed, so that the library's default holds."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import liftkit as lk
from liftkit.cli.options import option
from liftkit.cli.stderr import display
from liftkit.cli.supervisor import run_command
from liftkit.engine.address_space import check_address_space

Body = Callable[..., None]

_WRITTEN = ("output", "save_model")  # the options that name a file to write

_FILE = click.Argument(["file"], help="CSV, TSV, Parquet, JSON Lines, xlsx or duckdb file, or a quoted glob.")
READING = (
    option("--table", "The table to read in a duckdb file."),
    option("--source-sql", "Read this query's rows: on a duckdb file, or any other as `data`.", metavar="SQL"),
    option("--sheet", "The worksheet's name, or its number from 1."),
    option("--encoding", "The file's text encoding, such as cp949 or utf-16.", default="utf-8"),
    option("--decimal", "The decimal mark, '.' or ',', where that is unclear."),
    option("--date-format", "The form of dates, such as %d/%m/%Y, where unclear."),
    option("--drop-first", "Rows below the header to leave out, such as units.", int, metavar="N"),
    option("--drop-last", "Last rows to leave out, such as totals.", int, metavar="N"),
)
MACHINE = (
    option("--memory-limit", "Such as 4GB. Files stream past a quarter of it, or 1 GB.", metavar="SIZE"),
    option("--threads", "Default: every core.", click.IntRange(1), metavar="N"),
    option("--spill-folder", "For temporary files.", metavar="FOLDER"),
)


def taken(options: dict[str, Any], parameters: tuple[click.Parameter, ...]) -> dict[str, Any]:
    """Those parameters' values, out of the options."""
    return {each.name: options.pop(each.name) for each in parameters if each.name and each.name in options}


def command(name: str, *parameters: click.Parameter, runs_bare: bool = False) -> Callable[[Body], click.Command]:
    def made(body: Body) -> click.Command:
        def run(**options: Any) -> None:
            run_command(prepared, {key: value for key, value in options.items() if value is not None})

        def prepared(**options: Any) -> None:
            from liftkit.engine.scratch import remove_abandoned

            if "threads" in options and "polars" not in sys.modules:  # it sizes its own pool once, as it loads
                os.environ["POLARS_MAX_THREADS"] = str(options["threads"])
            check_address_space()
            with lk.configure(**taken(options, MACHINE)):
                remove_abandoned()
                body(**options)

        return click.Command(
            name, callback=run, params=list(parameters), help=body.__doc__, no_args_is_help=not runs_bare
        )

    return made


def file_command(name: str, *parameters: click.Parameter) -> Callable[[Body], click.Command]:
    """It also takes FILE and the reading options, and its function gets the source that they describe."""

    def made(body: Body) -> click.Command:
        def run(file: str, **options: Any) -> None:
            from liftkit.io.atomic import all_or_none
            from liftkit.io.write import check_target

            reading = taken(options, READING)
            source = lk.source(file, sql=reading.pop("source_sql", None), **reading)
            written = [name for name in _WRITTEN if name in options]
            for name in written:
                others = [value for key, value in options.items() if isinstance(value, Path) and key != name]
                check_target(options[name], [*source.files(), *others])
            display.subject = Path(source.path).name
            with ExitStack() as stack:
                if len(written) > 1:
                    stack.enter_context(display.on_success())
                    stack.enter_context(all_or_none())
                body(source, **options)

        run.__doc__ = body.__doc__
        return command(name, _FILE, *parameters, *READING, *MACHINE)(run)

    return made
