"""`select`: the contact list, made of the best-scored customers who are not excluded."""

import math
import os
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.policy.holdout import draw_holdout
from liftkit.campaign.policy.suppression import Exclusions
from liftkit.columns.amounts import finite_numbers
from liftkit.columns.labels import id_text, refuse_rounded_codes
from liftkit.columns.names import Names, as_names
from liftkit.data.customers import customer_column
from liftkit.data.shares import open_for_scoring
from liftkit.errors import DataError
from liftkit.io.source import Data
from liftkit.io.table import frame_table
from liftkit.messages import Option, PythonAdvice
from liftkit.models.advice import Advice, Cutoff
from liftkit.notes import note, warn
from liftkit.phrases import counted
from liftkit.validation import check_amount, check_count, check_number, check_score

CONTACT, HOLDOUT = "contact", "holdout"

_FAR = 1 / 3  # a list that is further than this share from the advised length gets a note


def select(
    data: Data,
    id: str | None = None,
    score: str = "score",
    *,
    model: Any = None,
    n: int | None = None,
    fraction: float | None = None,
    min_score: float | None = None,
    budget: float | None = None,
    cost: float | None = None,
    holdout: float = 0.1,
    salt: str,
    exclude: object = None,
    keep: Names = (),
) -> pl.DataFrame:
    """Whom to contact? The best-scored customers, each in the arm "contact" or "holdout": `id`, `score`, `rank`, `arm`.

    `n` or `fraction` counts both arms, after `exclude`; a `budget` pays `cost` for contacts only. A customer's arm
    follows from their id and the `salt` alone, so use a new salt for each campaign. `exclude` is a list of ids, a
    table or file of them, a yes/no column, or several of those. Mail only the rows whose arm is "contact".
    A fitted or saved `model` scores the rows first. If it was fitted with a cost and a value, the list needs no size,
    and holds the customers who are worth contacting. `keep` adds columns, such as an address. `id` is by default a
    column named like a customer's id. With no such column, rows are numbered from 0.

        lk.select(scored, "customer_id", "score", fraction=0.2, salt="2025-spring", exclude="opted_out.csv")
    """
    _check_arguments(n, fraction, min_score, holdout, salt)
    scorer = None if model is None else _scorer(model, score)
    advice: Advice = getattr(scorer, "advice", Advice())
    has_own_budget = budget is not None
    if advice.cutoff is not None:
        cost = advice.cutoff.cost if cost is None else cost
        budget = advice.cutoff.budget if budget is None else budget
    if budget is not None:
        check_amount("budget", budget, "the most to spend on contacts")
    if budget is not None or cost is not None:
        check_amount("cost", cost, "what one contact costs, which a budget needs")
    cutoff = advice.cutoff if (n, fraction, min_score) == (None,) * 3 else None
    if scorer is not None and (n, fraction, min_score, budget, cutoff) == (None,) * 5:
        sizes = Option("n", ...) + ", " + Option("fraction", ...) + " or " + Option("min_score", ...)
        raise DataError("Say how many to list with ", sizes, ", or fit with a cost and a value.")
    if cutoff is not None:
        n, min_score = None if cutoff.depth else 0, cutoff.min_score if cutoff.depth < 1 else None
    needed = [*([score] if scorer is None else scorer.columns), *as_names(keep)]
    table = open_for_scoring(data, [] if scorer is None else scorer.columns, [*as_names(id), *needed])
    id = id or customer_column(table, "auto") or next(iter(table.matches("id")), None)
    if id is not None:
        table.resolve(id)
    exclusions = Exclusions(table, id, exclude)
    frame = table.read([*as_names(id), *needed, *exclusions.columns] or table.columns[:1])
    given = frame[score] if scorer is None else scorer.predict(frame_table(frame, table.title, table.parsing))
    given = given.get_column(str(advice.event)) if isinstance(given, pl.DataFrame) else given
    ids = pl.Series("row", np.arange(frame.height)) if id is None else frame.get_column(id)
    keys = _keys(ids)
    is_excluded, notes = exclusions.among(frame, keys)
    if id is None:
        notes.append(note("no_id", "With no id, rows are numbered from 0, and their arms follow their order."))
    rows = np.flatnonzero(~is_excluded)
    scores = finite_numbers(given[rows] if is_excluded.any() else given, table.parsing, "score")
    wanted = len(rows) if n is None else n
    if fraction is not None:
        wanted = math.floor(fraction * len(rows) + 0.5)
    if wanted > len(rows):
        text = f"Only {counted(len(rows), 'customer')} can be listed, fewer than the {wanted:,} asked for."
        notes.append(note("short_list", text))
    if min_score is not None:
        least = float(np.float32(min_score)) if given.dtype == pl.Float32 else min_score
        wanted = min(wanted, int(np.count_nonzero(scores >= least)))
    notes += advice.leaks + (_depth_notes(cutoff, given) if cutoff else [])
    contacts = len(rows) if budget is None or not cost else int(min(budget / cost + 1e-9, len(rows)))
    if cutoff is None and not has_own_budget and contacts < wanted * (1 - holdout):
        text = f"The model's budget pays for only {counted(contacts, 'contact')}. For more, give a larger "
        notes.append(note("model_budget", text, Option("budget", ...), "."))
    if cutoff is not None and cost != cutoff.cost:
        text = f"Who pays was worked out at the model's cost of {cutoff.cost:g}. For another cost, fit it again."
        notes.append(note("model_cost", text))
    # To save hashing, keep only a number of rows that exceeds what the budget can reach under any draw.
    wanted = min(wanted, len(rows), int((contacts + 10 * math.sqrt(contacts) + 100) / (1 - holdout)))

    lowest = np.partition(scores, -wanted)[-wanted] if wanted else np.inf
    listed = np.flatnonzero(scores >= lowest)
    is_held_out, tie_breakers = draw_holdout(keys[rows[listed]], salt, holdout)
    order = np.lexsort((tie_breakers, -scores[listed]))[:wanted]
    is_held_out = is_held_out[order]
    size = int(np.searchsorted(np.cumsum(~is_held_out), contacts, "right")) if contacts else 0
    listed, is_held_out = listed[order[:size]], is_held_out[:size]
    warn(notes)
    columns: dict[str, Any] = {
        "id": ids[rows[listed]],
        "score": scores[listed],
        "rank": np.arange(1, size + 1),
        "arm": pl.Series([CONTACT, HOLDOUT])[is_held_out.astype(np.uint8)],
    }
    for name in as_names(keep):
        own = name
        while own.lower() in map(str.lower, columns):
            own += "_"
        columns[own] = frame.get_column(name)[rows[listed]]
    return pl.DataFrame(columns)


def _depth_notes(cutoff: Cutoff, scores: pl.Series) -> list[str]:
    rows = len(scores)
    expected, paying = cutoff.depth * rows, int((scores >= cutoff.min_score).sum()) if cutoff.depth < 1 else rows
    if not cutoff.depth:
        text = "The list is empty: when the model was fitted, no depth was shown to pay for itself."
        return [note("empty_list", text)]
    if abs(paying - expected) <= max(_FAR * expected, 3 * math.sqrt(expected)):
        return []
    text = (
        f"{paying / rows:.1%} of these customers score enough to pay, against the {cutoff.depth:.1%} advised, because "
        f"they score {'lower' if paying < expected else 'higher'} than those that the model was fitted on. If they "
        "should be alike, drift shows which column has shifted. "
    )
    return [note("depth_differs", text, Option("fraction", float(f"{cutoff.depth:.2g}")), " lists the share advised.")]


def _scorer(model: Any, score: str) -> Any:
    from liftkit.models.persistence import load

    if score != "score":
        raise DataError("Give ", Option("score"), ", a column, or a ", Option("model"), ", but not both.")
    model = load(model) if isinstance(model, str | os.PathLike) else model
    model = getattr(model, "model", model)  # a campaign holds its model
    if not hasattr(model, "predict") or not hasattr(model, "columns"):
        rule = "must be a fitted model, a campaign or a saved model's path"
        raise DataError(Option("model"), f" {rule}; got {str(model)[:40]!r}.")
    if not getattr(model, "is_binary", True) and model.advice.event is None:
        raise DataError("The model scores several classes. Score the rows first, and select on one class's column.")
    return model


def arms_apart(listed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split a list into contacts and holdout, to be written to separate files so that nobody mails the holdout."""
    return listed.filter(arm=CONTACT), listed.filter(arm=HOLDOUT)


def _check_arguments(n: int | None, fraction: float | None, min_score: float | None, holdout: float, salt: str) -> None:
    check_count("n", n, 0)
    if fraction is not None:
        rule = "is the share to list, from 0 to 1, in place of n"
        check_number("fraction", fraction, rule, lambda share: n is None and 0 <= share <= 1)
    if min_score is not None:
        check_score("min_score", min_score)
    check_number("holdout", holdout, "is the share kept as a control group, such as 0.1", lambda share: 0 <= share < 1)
    if not (isinstance(salt, str) and salt.strip()):
        meaning = "this campaign's own name, such as '2025-spring', which fixes its arms"
        raise DataError(Option("salt"), f" is {meaning}; got {salt!r}.")


def _keys(ids: pl.Series) -> pl.Series:
    """The ids as text, checked to be present and distinct."""
    keys, name = id_text(ids), ids.name
    if keys.has_nulls():
        problem = f"The id {name!r} is null in {counted(keys.null_count(), 'row')}, which could not be contacted."
        advice = PythonAdvice(f"pass data.drop_nulls({name!r})")
        raise DataError(problem, " Fill it in, or ", advice, ".", code="null_id", columns=[name])
    if ids.dtype == pl.String:
        refuse_rounded_codes(keys.alias(name))
    if keys.n_unique() < len(keys):
        repeated = keys.filter(keys.is_duplicated())
        problem = f"The id {name!r} repeats in {counted(len(repeated), 'row')}, such as {repeated[0]!r}"
        problem += ", who would be contacted twice. Keep one row a customer; from a panel, one cut-off."
        raise DataError(problem, code="repeated_id", columns=[name])
    return keys
