"""The command that writes a contact list."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import liftkit as lk
from liftkit.cli.build import file_command
from liftkit.cli.options import (
    BUDGET,
    COST,
    PATH,
    SCORE,
    column,
    columns,
    option,
    output_option,
    repeatable,
)
from liftkit.cli.stderr import display
from liftkit.cli.supervisor import show_notes
from liftkit.phrases import counted

if TYPE_CHECKING:
    from liftkit.io.source import Source


@file_command(
    "select",
    column("--id", "The customer's id. Default: a column named like one, or else row numbers."),
    option("--salt", "This campaign's own name. With the id, it decides who is held out.", required=True),
    SCORE,
    option(
        "--model",
        "Score the rows with this saved model first. With its cost and value, list those who pay.",
        PATH,
        metavar="FILE",
    ),
    option("--n", "How many to list, both arms together.", int),
    option("--fraction", "The share to list, such as 0.2.", float),
    option("--min-score", "The lowest score to list.", float),
    BUDGET,
    COST,
    option("--holdout", "The share kept as a control group.", default=0.1),
    repeatable("--exclude", "FILE|COLUMN", "A file of ids not to contact, or a yes/no column."),
    columns("--keep", "What to copy into the list, such as an address. With no --id: everything."),
    output_option("The contacts' file. The holdout goes beside it, as NAME.holdout.csv."),
)
def select(
    source: "Source",
    id: str | None = None,
    model: Path | None = None,
    exclude: Sequence[str] = (),
    keep: Sequence[str] = (),
    output: Path | None = None,
    **options: Any,
) -> None:
    """Make a contact list, with its control group in a file of its own.

    \b
      liftkit select prospects.csv --model model.json --id customer_id --fraction 0.2 --salt spring -o mail.csv
    """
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
        display.say(
            f"Wrote {counted(contacts.height, 'contact')} to {output}, and {held_out.height:,} held out to {beside}."
        )
    else:
        emit(contacts, None)
        display.say(
            f"Not shown: {counted(held_out.height, 'customer')} held out. -o writes them to a file of their own."
        )
