"""Options that mean the same in every command."""

import csv
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.running import supervised

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source


def column_option(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


def list_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Separate several with commas.", callback=_split_at_commas)


def columns_option(help: str) -> Any:
    return list_option("COLUMNS", help)


def _split_at_commas(values: list[str] | None) -> list[str] | None:
    """A comma stays where it is quoted, or is that of `spline(age, 3)`."""
    if not values:
        return None
    hidden = (re.sub(r"(?i)(spline\([^,]*),(?=[\s=df]*\d+\s*\))", "\\1\x1f", value) for value in values)
    return [name.replace("\x1f", ",") for row in csv.reader(hidden, skipinitialspace=True) for name in row if name]


def output_option(help: str, *others: str) -> Any:
    def checked(path: Path | None) -> Path | None:
        if path is None:
            return None
        from liftkit.data.output.writing import WRITERS

        if path.suffix.lower() not in (*WRITERS, *others):
            raise typer.BadParameter(f"the name must end in one of {', '.join([*WRITERS, *others])}.")
        return path.expanduser()

    return typer.Option("-o", "--output", metavar="FILE", help=help, callback=checked)


Output = Annotated[Path | None, output_option("Write the result to a .csv, .parquet, .json or .xlsx file.")]
PageOutput = Annotated[
    Path | None,
    output_option("Write the result to a .csv, .parquet, .json or .xlsx file, or with charts to .html.", ".html"),
]
Outcome = Annotated[str, column_option("The yes/no column.")]
Positive = Annotated[str | None, typer.Option(metavar="VALUE", help="The event class, unless it is 1, true, yes or y.")]
Weight = Annotated[str | None, column_option("How many rows each row stands for.")]
BaseRate = Annotated[float | None, typer.Option(help="The population's true event rate, if events were oversampled.")]
Cost = Annotated[float | None, typer.Option(help="What one contact costs.")]
Budget = Annotated[float | None, typer.Option(help="The most to spend on contacts.")]
Seed = Annotated[int, typer.Option(min=0, help="Another seed gives other random folds.")]
Level = Annotated[float, typer.Option(help="Coverage of the intervals.")]


def _open(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="CSV, TSV, Parquet, JSON Lines, xlsx or duckdb file, or a quoted glob."),
    ],
    *,
    table: Annotated[str | None, typer.Option(help="The table to read in a duckdb file.")] = None,
    source_sql: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="Read this query's rows: on a duckdb file, or any other as `data`."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The worksheet's name, or its number from 1.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's text encoding, such as cp949 or utf-16.")] = "utf-8",
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, '.' or ',', where that is unclear.")] = None,
    date_format: Annotated[str | None, typer.Option(help="The form of dates, such as %d/%m/%Y, where unclear.")] = None,
    drop_first: Annotated[
        int | None, typer.Option(metavar="N", help="Rows below the header to leave out, such as units.")
    ] = None,
    drop_last: Annotated[int | None, typer.Option(metavar="N", help="Last rows to leave out, such as totals.")] = None,
) -> "Source":
    from liftkit.data.sources.opening import source

    return source(
        file,
        table=table,
        sql=source_sql,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        date_format=date_format,
        drop_first=drop_first,
        drop_last=drop_last,
    )


def _machine(
    *,
    memory_limit: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 4GB. Files stream past a quarter of it, or 1 GB.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: every core.")] = None,
    spill_folder: Annotated[str | None, typer.Option(metavar="FOLDER", help="For temporary files.")] = None,
) -> AbstractContextManager[object]:
    if threads and "polars" not in sys.modules:  # it sizes its own pool once, as it loads
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return lk.configure(memory_limit=memory_limit, threads=threads, spill_folder=spill_folder)


def _configured(command: Callable[..., None]) -> Callable[..., None]:
    settings = inspect.signature(_machine).parameters

    @functools.wraps(command)
    def run(**options: Any) -> None:
        with _machine(**{name: options.pop(name) for name in settings}):
            command(**options)

    return _signed(run, [*inspect.signature(command).parameters.values(), *settings.values()])


def _signed(run: Callable[..., None], parameters: list[inspect.Parameter]) -> Callable[..., None]:
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _wired(
    load: Callable[..., object], command: Callable[..., None], finish: Callable[..., None]
) -> Callable[..., None]:
    """Give a command the options of `load`. `finish` gets what `load` returns, and the command's own options."""
    first, *shared = inspect.signature(load).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [first, *own, *shared] if load is _open else [first, *shared, *own]

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        taken = {each.name: options.pop(each.name) for each in (first, *shared) if each.name in options}
        finish(load(*arguments, **taken), **options)

    return _signed(run, parameters)


def loaded_by(load: Callable[..., object]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """For commands that start alike: `load` takes the source and some options, and its result replaces the source."""
    return lambda command: _wired(load, command, command)


def file_command(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the FILE argument and the reading options, and pass it the source that they describe."""

    def checked(source: "Source", **options: Any) -> None:
        from liftkit.data.output.writing import check_target

        if options["output"] is not None:
            others = [value for name, value in options.items() if isinstance(value, Path) and name != "output"]
            check_target(options["output"], [*source.files(), *others])
        display.subject = Path(source.path).name
        command(source, **options)

    return supervised(_configured(_wired(_open, command, checked)))
