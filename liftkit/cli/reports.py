"""`liftkit report`, `check` and `init`."""

import shlex
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import liftkit as lk
from liftkit.cli.build import command, file_command
from liftkit.cli.options import MACHINE, PATH, option, parsing
from liftkit.cli.stderr import stderr
from liftkit.cli.supervisor import ALERT, in_command_words

if TYPE_CHECKING:
    from liftkit.io.file_source import FileSource


def _now() -> datetime:
    return datetime.now().astimezone()


def _checked_dates(text: str) -> str:
    for each in text.split("..", 1):
        datetime.fromisoformat(each.strip())
    return text


def _as_of(help: str) -> click.Option:
    advice = "write it like 2025-03-01, or 2025-01-01..2025-03-01."
    return option("--as-of", help, metavar="DATE", callback=parsing(_checked_dates, advice))


def _parameters(settings: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise ValueError("write it like region=North.")
        if (first := values.setdefault(name.strip(), value)) != value:
            raise ValueError(
                f"{name.strip()} is set to both {first!r} and {value!r}, and a report takes one. Run it once for each."
            )
    return values


_SPEC = click.Argument(["spec"], type=PATH, help="The report's TOML file.")
_SET = option(
    "--set parameters",
    "Give a parameter its value. Repeat it for other parameters.",
    metavar="KEY=VALUE",
    multiple=True,
    callback=parsing(_parameters),
)


@command(
    "report",
    _SPEC,
    _as_of("Report on the period before this. FIRST..LAST backfills. Default: now."),
    option("--out", "Where the periods' folders go.", PATH, metavar="FOLDER", default="reports"),
    _SET,
    option("--mail/--no-mail send", "Send it, if the spec has [mail].", default=True),
    *MACHINE,
)
def report(spec: Path, as_of: str | None = None, **options: Any) -> None:
    """Write the report of the last complete day, week or month.

    Exits 3 if an alert fired, and 4, replacing nothing, if a source is empty or stale.

    \b
      liftkit report weekly.toml --out reports
      liftkit report weekly.toml --as-of 2025-01-06..2025-06-30 --set region=North
    """
    written = lk.report(spec, as_of=as_of or _now(), **options)
    for note in written.notes:
        stderr.say(f"Note: {in_command_words(note)}")
    stderr.stop()
    print(written.summary, end="", flush=True)
    for each in (*written.earlier, written):
        stderr.say(f"Wrote {each.path / 'report.html'}")
    if written.has_alerts:
        sys.exit(ALERT)


@command("check", _SPEC, _as_of("Also check that its period has fresh rows."), _SET, *MACHINE)
def check(spec: Path, as_of: str | None = None, parameters: dict[str, str] | None = None) -> None:
    """Check a report's keys, values and sources, without running it."""
    from liftkit.phrases import printable
    from liftkit.reporting.config.check import check

    lines = check(spec, parameters or {}, as_of, _now())
    stderr.stop()
    print("\n".join(map(printable, lines)))


@file_command(
    "init",
    option("--period", "Default: week, or month if a week has few rows.", click.Choice(["day", "week", "month"])),
    option("-o --output", "The spec to write.", PATH, metavar="FILE", default="report.toml"),
)
def init(source: "FileSource", output: Path, period: Literal["day", "week", "month"] | None = None) -> None:
    """Write a starting spec for a report, from a file's columns.

    \b
      liftkit init sales.parquet --period week -o weekly.toml
    """
    from liftkit.io.atomic import atomic_write
    from liftkit.io.write import new_files
    from liftkit.reporting.config.scaffold import starting_spec

    new_files(output.parent, [output.name])
    text, unit, as_of = starting_spec(source, output.parent, period)
    with atomic_write(output) as draft:
        draft.write_text(text, encoding="utf-8")
    dated = f" --as-of {as_of:%Y-%m-%d}" if as_of else ""
    stderr.say(
        f"Wrote {output}, for a report each {unit}. Read it over, then run: liftkit report "
        f"{shlex.quote(str(output))}{dated}"
    )
