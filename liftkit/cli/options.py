"""Options that mean the same in every command."""

import csv
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from liftkit.cli.running import supervised

if TYPE_CHECKING:
    from liftkit.data.sources import Source


def column_option(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


def columns_option(help: str) -> Any:
    return typer.Option(metavar="COLUMNS", help=f"{help} Separate several with commas.", callback=_split_at_commas)


def _split_at_commas(values: list[str] | None) -> list[str] | None:
    return values and [name for row in csv.reader(values, skipinitialspace=True) for name in row if name]


def _check_extension(path: Path | None) -> Path | None:
    if path is not None:
        from liftkit.data.writing import WRITERS

        if path.suffix.lower() not in WRITERS:
            raise typer.BadParameter(f"the name must end in one of {', '.join(WRITERS)}.")
        return path.expanduser()
    return None


def output_option(help: str) -> Any:
    return typer.Option("-o", "--output", metavar="FILE", help=help, callback=_check_extension)


Output = Annotated[Path | None, output_option("Write the result to a .csv, .parquet, .json or .xlsx file.")]
Outcome = Annotated[str, column_option("The yes/no column.")]
Positive = Annotated[str | None, typer.Option(metavar="VALUE", help="The event class, unless it is 1, true, yes or y.")]
Weight = Annotated[str | None, column_option("How many rows each row stands for.")]
BaseRate = Annotated[float | None, typer.Option(help="The population's true event rate, if events were oversampled.")]
Level = Annotated[float, typer.Option(help="Coverage of the intervals.")]


def _open(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="CSV, TSV, Parquet, JSON Lines, xlsx or duckdb file, or a quoted glob."),
    ],
    *,
    table: Annotated[str | None, typer.Option(help="The table to read in a duckdb file.")] = None,
    sql: Annotated[str | None, typer.Option(help="A query on a duckdb file, or on any other file as `data`.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The worksheet's name, or its number from 1.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's text encoding, such as cp949 or utf-16.")] = "utf-8",
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, '.' or ',', where that is unclear.")] = None,
    date_format: Annotated[str | None, typer.Option(help="The form of dates, such as %d/%m/%Y, where unclear.")] = None,
) -> "Source":
    from liftkit.data.sources import source

    return source(file, table=table, sql=sql, sheet=sheet, encoding=encoding, decimal=decimal, date_format=date_format)


def file_command(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the FILE argument and the reading options, and pass it the source that they describe."""
    file, *reading = inspect.signature(_open).parameters.values()
    parameters = [file, *list(inspect.signature(command).parameters.values())[1:], *reading]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        from liftkit.data.writing import check_target

        source = _open(**{each.name: options.pop(each.name) for each in (file, *reading)})
        if options["output"] is not None:
            check_target(options["output"], [*source.files(), *filter(None, [options.get("model")])])
        command(source, **options)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return supervised(run)
