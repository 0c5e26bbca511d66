"""The command that writes a contact list."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import liftkit as lk
from liftkit.cli.display import display
from liftkit.cli.evaluation import Score
from liftkit.cli.options import (
    Budget,
    Cost,
    column_option,
    columns_option,
    file_command,
    output_option,
)
from liftkit.cli.running import show_notes
from liftkit.errors import counted

if TYPE_CHECKING:
    from liftkit.data.sources.opening import Source


@file_command
def select(
    source: "Source",
    *,
    id: Annotated[str | None, column_option("The customer's id. Without it, rows are numbered.")] = None,
    salt: Annotated[str, typer.Option(help="This campaign's own name. With the id, it decides who is held out.")],
    score: Score = "score",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score the rows with this saved model first.")
    ] = None,
    n: Annotated[int | None, typer.Option("--n", help="How many to list, both arms together.")] = None,
    fraction: Annotated[float | None, typer.Option(help="The share to list, such as 0.2.")] = None,
    min_score: Annotated[float | None, typer.Option(help="The lowest score to list.")] = None,
    budget: Budget = None,
    cost: Cost = None,
    holdout: Annotated[float, typer.Option(help="The share kept as a control group.")] = 0.1,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE|COLUMN", help="A file of ids not to contact, or a yes/no column. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None, columns_option("What to copy into the list, such as an address. With no --id: everything.")
    ] = None,
    output: Annotated[
        Path | None, output_option("The contacts' file. The holdout goes beside it, as NAME.holdout.csv.")
    ] = None,
) -> None:
    """Make a contact list, with its control group in a file of its own.

    \b
      liftkit select prospects.csv --model model.json --id customer_id --fraction 0.2 --salt spring -o mail.csv
    """
    from liftkit.campaign.leaks import LOOKS_LIKE_A_LEAK
    from liftkit.campaign.selection import arms_apart
    from liftkit.cli.printing import emit
    from liftkit.data.output.writing import check_target, write_tables
    from liftkit.data.sources.opening import open_table

    table = open_table(source, [id] if id else [])
    banned = [
        each
        if table.matches(each)
        else replace(source, path=each, table=None, sql=None, sheet=None, drop_first=0, drop_last=0)
        for each in exclude or ()
    ]
    inputs = [file for each in (source, *banned) if not isinstance(each, str) for file in each.files()]
    inputs += [model] if model else []
    beside = output and output.with_suffix(f".holdout{output.suffix}")
    for path in filter(None, (output, beside)):
        check_target(path, inputs)
    options: dict[str, Any] = {"n": n, "fraction": fraction, "min_score": min_score, "budget": budget, "cost": cost}
    options |= {"holdout": holdout, "salt": salt, "exclude": banned}
    fitted = None if model is None else lk.load(model)
    listed = lk.select(source, id, score, model=fitted, keep=keep or ([] if id else table.columns), **options)
    if fitted is not None:
        show_notes(note for note in fitted.notes if LOOKS_LIKE_A_LEAK in note)
        if table.matches(fitted.outcome):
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
