"""The `liftkit` command. Each command imports its libraries when it runs, so that `--help` is quick."""

import atexit
import gc
import signal
from typing import Annotated

import typer

import liftkit
from liftkit.cli import baskets, campaigns, demo, evaluation, lists, models, reports, trials

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"liftkit {liftkit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Marketing lift: whom to contact, and what sells together. Start with `liftkit demo`.

    Results are a table on a terminal and CSV in a pipe; -o writes a file. Notes go to standard error.
    Exit status: 0 done, 1 internal error, 2 usage, 3 an alert fired, 4 bad data or a limit.
    """


for command in (
    demo.demo,
    campaigns.panel,
    campaigns.target,
    campaigns.profit,
    lists.select,
    trials.uplift,
    trials.sample_size,
    models.fit,
    models.score,
    models.sql,
    evaluation.gains,
    evaluation.evaluate,
    evaluation.compare,
    evaluation.curve,
    evaluation.threshold,
    evaluation.confusion,
    evaluation.drift,
    baskets.rules,
    baskets.pairs,
    reports.report,
    reports.check,
    reports.init,
):
    app.command(no_args_is_help=command is not demo.demo)(command)
app.command("with", no_args_is_help=True)(baskets.bought_with)


def main() -> None:
    # Loading the libraries makes many objects that live to the end, and sweeping them is much of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    app(prog_name="liftkit")
