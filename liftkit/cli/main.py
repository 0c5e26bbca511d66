"""The `liftkit` command. Each command imports its libraries when it runs, so that `--help` is quick."""

import atexit
import gc
import signal
import sys

import click

from liftkit import __version__
from liftkit.analyses.registry import ANALYSES
from liftkit.cli import demo, models, reports, select
from liftkit.cli.analyses import analysis_command
from liftkit.cli.stdout import secure_streams
from liftkit.cli.supervisor import exit_statuses


def _commands() -> list[click.Command]:
    """Each analysis gets a command from its record, unless one of its name is written out."""
    written_out = {each.name: each for each in (select.select, models.fit, models.score)}
    of_analyses = [written_out.get(each.command_name) or analysis_command(each) for each in ANALYSES.values()]
    return [demo.demo, *of_analyses, models.sql, reports.report, reports.check, reports.init]


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group("liftkit", cls=_InOrderOfUse, commands=_commands())
@click.version_option(__version__, message="liftkit %(version)s")
def app() -> None:
    """Marketing lift: whom to contact, and what sells together. Start with `liftkit demo`.

    Results are a table on a terminal and CSV in a pipe; -o writes a file. Notes go to standard error.
    Exit status: 0 done, 1 internal error, 2 usage, 3 an alert fired, 4 bad data, a limit or a failed write.
    """


def main() -> None:
    # The libraries make many objects that live to the end. Collecting garbage among them would be much of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    secure_streams()
    with exit_statuses():  # for what click prints itself, such as --help
        app(prog_name="liftkit")
