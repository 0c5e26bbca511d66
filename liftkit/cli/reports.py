"""`liftkit report`, `check` and `init`."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.options import file_command
from liftkit.cli.running import ALERT, supervised

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source

SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="The report's TOML file.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Give a parameter its value. Repeatable.")
]


def _checked_dates(text: str | None) -> str | None:
    try:
        for each in [] if text is None else text.split("..", 1):
            datetime.fromisoformat(each.strip())
    except ValueError:
        raise typer.BadParameter("write it like 2025-03-01, or 2025-01-01..2025-03-01.") from None
    return text


def _parameters(settings: list[str] | None) -> dict[str, str]:
    if not all("=" in each for each in settings or ()):
        raise typer.BadParameter("write it like region=North.", param_hint="--set")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in settings or ())}


@supervised
def report(
    spec: SpecFile,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            callback=_checked_dates,
            help="Report on the period before this. FIRST..LAST backfills. Default: now.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the periods' folders go.")] = Path("reports"),
    settings: Settings = None,
    mail: Annotated[bool, typer.Option(help="Send it, if the spec has [mail].")] = True,
) -> None:
    """Write the report of the last complete day, week or month.

    Exits 3 if an alert fired, and 4, replacing nothing, if a source is empty or stale.

    \b
      liftkit report weekly.toml --out reports
      liftkit report weekly.toml --as-of 2025-01-06..2025-06-30 --set region=North
    """
    written = lk.report(spec, as_of=as_of or datetime.now(UTC), out=out, parameters=_parameters(settings), send=mail)
    for note in written.notes:
        display.say(f"Note: {note}")
    display.stop()
    print(written.summary, end="", flush=True)
    for each in (*written.earlier, written):
        display.say(f"Wrote {each.path / 'report.html'}")
    if written.has_alerts:
        raise typer.Exit(ALERT)


@supervised
def check(
    spec: SpecFile,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="DATE", callback=_checked_dates, help="Also check that its period has fresh rows."),
    ] = None,
    settings: Settings = None,
) -> None:
    """Check a report's spec and sources, without running it."""
    from liftkit.errors import printable
    from liftkit.report.checking import check

    lines = check(spec, _parameters(settings), as_of, datetime.now(UTC))
    display.stop()
    print("\n".join(map(printable, lines)))


@file_command
def init(
    source: "Source",
    *,
    period: Annotated[
        Literal["day", "week", "month"] | None, typer.Option(help="Default: week, or month if a week has few rows.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The spec to write.")] = Path(
        "report.toml"
    ),
) -> None:
    """Write a starting spec for a report, from a file's columns.

    \b
      liftkit init sales.parquet --period week -o weekly.toml
    """
    from liftkit.data.output.writing import new_files, replacing
    from liftkit.report.starting import starting_spec

    new_files(output.parent, [output.name])
    text, unit, as_of = starting_spec(source, output.parent, period)
    with replacing(output) as draft:
        draft.write_text(text, encoding="utf-8")
    dated = f" --as-of {as_of:%Y-%m-%d}" if as_of else ""
    display.say(
        f"Wrote {output}, for a report each {unit}. Read it over, then run: liftkit report "
        f"{shlex.quote(str(output))}{dated}"
    )
