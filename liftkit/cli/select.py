"""`liftkit select`, which writes a contact list and its control group to separate files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import liftkit as lk
from liftkit.analyses.registry import ANALYSES
from liftkit.cli.analyses import help_of, options_of
from liftkit.cli.build import file_command
from liftkit.cli.options import output_option
from liftkit.cli.stderr import stderr
from liftkit.cli.supervisor import show_notes
from liftkit.phrases import counted

if TYPE_CHECKING:
    from liftkit.io.file_source import FileSource


@file_command(
    "select",
    *options_of(ANALYSES["select"]),
    output_option("The contacts' file. The holdout goes beside it, as NAME.holdout.csv."),
    help=help_of(ANALYSES["select"]),
)
def select(
    source: "FileSource",
    id: str | None = None,
    model: Path | None = None,
    exclude: Sequence[str] = (),
    keep: Sequence[str] = (),
    output: Path | None = None,
    **options: Any,
) -> None:
    from liftkit.campaign.policy.select import arms_apart
    from liftkit.cli.output import emit
    from liftkit.io.source import open_table
    from liftkit.io.write import check_target, write_tables

    table = open_table(source, [id] if id else [])
    banned = [
        each
        if table.matches(each)
        else replace(source, path=each, table=None, sql=None, sheet=None, drop_first=0, drop_last=0)
        for each in exclude
    ]
    inputs = [file for each in (source, *banned) if not isinstance(each, str) for file in each.files()]
    inputs += [model] if model else []
    beside = output and output.with_suffix(f".holdout{output.suffix}")
    for path in filter(None, (output, beside)):
        check_target(path, inputs)
    fitted = None if model is None else lk.load(model)
    listed = lk.select(source, id, model=fitted, exclude=banned, keep=keep or ([] if id else table.columns), **options)
    if fitted is not None and table.matches(fitted.outcome):
        show_notes(
            [f"These rows already have {fitted.outcome!r}. If they are the past campaign, list prospects instead."]
        )
    contacts, held_out = arms_apart(listed)
    if output and beside:
        write_tables({beside: held_out, output: contacts})
        stderr.say(
            f"Wrote {counted(contacts.height, 'contact')} to {output}, and {held_out.height:,} held out to {beside}."
        )
    else:
        emit(contacts, None)
        stderr.say(
            f"Not shown: {counted(held_out.height, 'customer')} held out. -o writes them to a file of their own."
        )
