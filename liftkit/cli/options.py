"""Options that mean the same in every command, and ways to make more."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)


def option(name: str, help: str, type: Any = None, **more: Any) -> click.Option:
    return click.Option(name.split(), help=help, type=type, show_default=True, **more)


def required(optional: click.Option) -> click.Option:
    return option(" ".join(optional.opts), str(optional.help), optional.type, metavar=optional.metavar, required=True)


def choice(name: str, help: str, choices: str, **more: Any) -> click.Option:
    return option(name, help, click.Choice(choices.split()), **more)


def parsed(parse: Callable[[Any], object], advice: str = "") -> Callable[[click.Context, click.Parameter, Any], object]:
    """A callback for an option that is given. A ValueError becomes the advice."""

    def callback(_: click.Context, __: click.Parameter, value: Any) -> object:
        try:
            return None if value in (None, ()) else parse(value)
        except ValueError as error:
            raise click.BadParameter(advice or str(error)) from None

    return callback


def repeatable(name: str, metavar: str, help: str) -> click.Option:
    return option(name, f"{help} Repeatable.", metavar=metavar, multiple=True, callback=parsed(list))


def column(name: str, help: str, **more: Any) -> click.Option:
    return option(name, help, metavar="COLUMN", **more)


def columns(name: str, help: str, metavar: str = "COLUMNS", **more: Any) -> click.Option:
    help = f"{help} Separate several with commas."
    return option(name, help, metavar=metavar, multiple=True, callback=parsed(_split_at_commas), **more)


def _split_at_commas(values: tuple[str, ...]) -> list[str]:
    """A comma stays where it is quoted, or is that of `spline(age, 3)`."""
    hidden = (re.sub(r"(?i)(spline\([^,]*),(?=[\s=df]*\d+\s*\))", "\\1\x1f", value) for value in values)
    return [name.replace("\x1f", ",") for row in csv.reader(hidden, skipinitialspace=True) for name in row if name]


def output_option(help: str, *others: str) -> click.Option:
    def checked(path: Path) -> Path:
        from liftkit.io.write import WRITERS

        if path.suffix.lower() not in (*WRITERS, *others):
            raise ValueError(f"the name must end in one of {', '.join([*WRITERS, *others])}.")
        return path.expanduser()

    return option("-o --output", help, PATH, metavar="FILE", callback=parsed(checked))


def bins_option(default: int) -> click.Option:
    def bins(text: str) -> int | list[float]:
        return int(text) if text.lstrip("-").isdecimal() else [float(depth) for depth in text.split(",")]

    help = "A count (100 for percentiles), or depths such as 0.01,0.05,0.2."
    advice = "give a count, or depths such as 0.01,0.05,0.2."
    return option("--bins", help, default=str(default), callback=parsed(bins, advice))


def value_option(help: str, **more: Any) -> click.Option:
    def number_or_column(text: str) -> float | str:
        return float(text) if re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", text) else text

    return option("--value", help, metavar="NUMBER|COLUMN", callback=parsed(number_or_column), **more)


def quantity_named(text: str) -> str | None:
    return None if text.lower() == "none" else text


OUTPUT = output_option("Write the result to a .csv, .parquet, .json or .xlsx file.")
PAGE_OUTPUT = output_option(
    "Write the result to a .csv, .parquet, .json or .xlsx file, or with charts to .html.", ".html"
)
OUTCOME = column("--outcome", "The yes/no column.", required=True)
SCORE = column("--score", "The score; higher means likelier.", default="score")
BY = columns("--by", "Give each group of these its own result.")
POSITIVE = option("--positive", "The event class, unless it is 1, true, yes or y.", metavar="VALUE")
WEIGHT = column("--weight", "How many rows each row stands for.")
CATEGORICAL = columns("--categorical", "Numbers that are really codes.")
QUANTITY = column(
    "--quantity", "Lines where this is zero or less are returns. auto: quantity or qty. none: keep all.", default="auto"
)
CUSTOMER = column(
    "--customer", "The customer's id, to allow for repeats. auto: by its name. none: ignore.", default="auto"
)
STRATA = columns("--strata", "Within which the arms were drawn, such as tiers with their own holdouts.")
POPULATION = option("--population", "Customers in the campaign. Default: these rows.", float)
ARM = column("--arm", "The arm of a randomised trial that each customer was in.")
CONTROL = option("--control", "The arm that was not contacted.", metavar="VALUE")
BASE_RATE = option("--base-rate", "The population's true event rate, if events were oversampled.", float)
COST = option("--cost", "What one contact costs.", float)
BUDGET = option("--budget", "The most to spend on contacts.", float)
SEED = option("--seed", "Another seed gives other random folds.", click.IntRange(0), default=0)
LEVEL = option("--level", "Coverage of the intervals. Default: 0.95.", float)
