"""Parameters as click options, and the options that commands have for reading, writing and the machine."""

import csv
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import click

from liftkit.parameters import Parameter, Takes

PATH = click.Path(path_type=Path)


def option(name: str, help: str, type: Any = None, **more: Any) -> click.Option:
    return click.Option(name.split(), help=help, type=type, show_default=True, **more)


def parsing(
    parse: Callable[[Any], object], advice: str = ""
) -> Callable[[click.Context, click.Parameter, Any], object]:
    """A callback that parses an option's text, if it was given. A ValueError becomes a usage error with the advice."""

    def callback(_: click.Context, __: click.Parameter, value: Any) -> object:
        try:
            return None if value in (None, ()) else parse(value)
        except ValueError as error:
            raise click.BadParameter(advice or str(error)) from None

    return callback


def _split_at_commas(values: tuple[str, ...]) -> list[str]:
    """A comma inside quotes does not split, and nor does the one in `spline(age, 3)`."""
    hidden = (re.sub(r"(?i)(spline\([^,]*),(?=[\s=df]*\d+\s*\))", "\\1\x1f", value) for value in values)
    return [name.replace("\x1f", ",") for row in csv.reader(hidden, skipinitialspace=True) for name in row if name]


def _bins(text: str) -> int | list[float]:
    return int(text) if text.lstrip("-").isdecimal() else [float(depth) for depth in text.split(",")]


def _number_or_column(text: str) -> float | str:
    return float(text) if re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", text) else text


def _by_name(texts: tuple[str, ...]) -> dict[str, str]:
    """From text such as `a=1,b=2`."""
    pairs = [each.rpartition("=") for each in _split_at_commas(texts)]
    if not all(name for name, _, _ in pairs):
        raise ValueError
    return {name: value for name, _, value in pairs}


def _cost_by_arm(text: str) -> float | dict[str, float]:
    return {arm: float(cost) for arm, cost in _by_name((text,)).items()} if "=" in text else float(text)


_LIST = {"multiple": True, "callback": parsing(_split_at_commas), "hint": " Separate several with commas."}
_REPEATED = {"multiple": True, "callback": parsing(list), "hint": " Repeatable."}
_FILE = {"type": PATH, "metavar": "FILE"}
_CLICK_SETTINGS: dict[Takes, dict[str, Any]] = {
    Takes.COLUMN: {"metavar": "COLUMN"},
    Takes.COLUMNS: {"metavar": "COLUMNS", **_LIST},
    Takes.OPTIONAL_COLUMN: {"metavar": "COLUMN"},
    Takes.NUMBER_OR_COLUMN: {"metavar": "NUMBER|COLUMN", "callback": parsing(_number_or_column)},
    Takes.FEATURES: {"metavar": "COLUMNS", **_LIST},
    Takes.NUMBER: {"type": float},
    Takes.WHOLE_NUMBER: {"type": int},
    Takes.NUMBER_OR_CV: {
        "metavar": "NUMBER|cv",
        "callback": parsing(lambda text: text if text == "cv" else float(text), "give a number, or cv."),
    },
    Takes.COST_BY_ARM: {
        "metavar": "NUMBER",
        "callback": parsing(_cost_by_arm, "write it like 0.6, or mail=0.6,sms=0.1."),
    },
    Takes.DIRECTIONS: {
        "metavar": "COLUMN=up|down",
        **_LIST,
        "callback": parsing(_by_name, "write it like recency=down."),
    },
    Takes.BINS: {"callback": parsing(_bins, "give a count, or depths such as 0.01,0.05,0.2.")},
    Takes.FLAG: {"default": None},
    Takes.NAMES: {"metavar": "NAMES", **_LIST},
    Takes.SQL: {"metavar": "SQL"},
    Takes.LABEL: {"metavar": "VALUE"},
    Takes.LABELS: {"metavar": "VALUES", **_LIST},
    Takes.ITEMS: {"metavar": "ITEM", **_REPEATED},
    Takes.DATE: {"metavar": "DATE"},
    Takes.DATES: {"metavar": "DATES", **_LIST},
    Takes.DURATIONS: {"metavar": "LENGTHS", **_LIST},
    Takes.TABLE: _FILE,
    Takes.MORE_ROWS: _FILE,
    Takes.TABLES_OR_COLUMNS: {"metavar": "FILE|COLUMN", **_REPEATED},
    Takes.MODEL: _FILE,
}


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@cache
def click_parameter(parameter: Parameter) -> click.Parameter:
    """It has no default of its own, so that an option left out is not passed and the function's default holds."""
    flag = parameter.flag or flag_of(parameter.name)
    if not flag.startswith("-"):
        return click.Argument([parameter.name], metavar=flag, help=parameter.help)
    settings = dict(_CLICK_SETTINGS.get(parameter.takes, {}))
    if parameter.choices:
        settings["type"] = click.Choice(parameter.choices)
    if parameter.takes is Takes.FLAG:
        flag += f"/--no-{flag[2:]}"
    default = "" if parameter.default is None else f" Default: {parameter.default}."
    help = parameter.help + default + settings.pop("hint", "")
    return option(f"{flag} {parameter.name}", help, required=parameter.required, **settings)


def output_option(help: str, *other_suffixes: str) -> click.Option:
    def checked(path: Path) -> Path:
        from liftkit.io.write import WRITERS

        if path.suffix.lower() not in (suffixes := [*WRITERS, *other_suffixes]):
            raise ValueError(f"the name must end in one of {', '.join(suffixes)}.")
        return path.expanduser()

    return option("-o --output", help, PATH, metavar="FILE", callback=parsing(checked))


OUTPUT = output_option("Write the result to a .csv, .parquet, .json or .xlsx file, or with charts to .html.", ".html")
SAVE_MODEL = option("--save-model", "Also save the model, as JSON.", PATH, metavar="FILE")
FILE = click.Argument(["file"], help="CSV, TSV, Parquet, JSON Lines, xlsx or duckdb file, or a quoted glob.")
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
