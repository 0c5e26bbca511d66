"""`select`: the contact list, and its control group."""

import math
import os
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from liftkit.campaign.policy.suppression import Exclusions
from liftkit.columns.amounts import finite_numbers
from liftkit.columns.labels import id_text, refuse_rounded_codes
from liftkit.columns.names import Names, as_names
from liftkit.data.customers import customer_column
from liftkit.engine.arrays import Ints
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.io.table import frame_table
from liftkit.models.advice import Advice, Cutoff
from liftkit.notes import warn
from liftkit.phrases import counted
from liftkit.validation import check_amount, check_count, is_number

CONTACT, HOLDOUT = "contact", "holdout"

_FAR = 1 / 3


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
    `model`, a fitted or saved one, scores the rows first; if it was fitted with a cost and a value, the list needs no
    size, and holds those who pay. `keep` adds columns, such as an address. `id` is by default a column named like a
    customer's id; with none, rows are numbered from 0.

        lk.select(scored, "customer_id", "score", fraction=0.2, salt="2025-spring", exclude="opted_out.csv")
    """
    scorer = None if model is None else _scorer(model, score)
    advice: Advice = getattr(scorer, "advice", Advice())
    has_own_budget = budget is not None
    if advice.cutoff is not None:
        cost = advice.cutoff.cost if cost is None else cost
        budget = advice.cutoff.budget if budget is None else budget
    _check(n, fraction, min_score, budget, cost, holdout, salt)
    cutoff = advice.cutoff if (n, fraction, min_score) == (None,) * 3 else None
    if scorer is not None and (n, fraction, min_score, budget, cutoff) == (None,) * 5:
        raise DataError("Say how many to list with n=, fraction= or min_score=, or fit with a cost and a value.")
    if cutoff is not None:
        n, min_score = None if cutoff.depth else 0, cutoff.min_score if cutoff.depth < 1 else None
    needed = [*([score] if scorer is None else scorer.columns), *as_names(keep)]
    table = open_table(data, [*as_names(id), *needed])
    id = id or customer_column(table, "auto") or next(iter(table.matches("id")), None)
    exclusions = Exclusions(table, id, exclude)
    frame = table.read([*as_names(id), *needed, *exclusions.columns] or table.columns[:1])
    given = (
        frame.get_column(score) if scorer is None else scorer.predict(frame_table(frame, table.title, table.spelling))
    )
    given = given.get_column(str(advice.event)) if isinstance(given, pl.DataFrame) else given
    ids = pl.Series("row", np.arange(frame.height)) if id is None else frame.get_column(id)
    keys = _keys(ids)
    is_excluded, notes = exclusions.among(frame, keys)
    if id is None:
        notes.append("With no id, rows are numbered from 0, and their arms follow their order.")
    rows = np.flatnonzero(~is_excluded)
    scores = finite_numbers(given[rows] if is_excluded.any() else given, table.spelling, "score")
    wanted = len(rows) if n is None else n
    if fraction is not None:
        wanted = math.floor(fraction * len(rows) + 0.5)
    if wanted > len(rows):
        notes.append(f"Only {counted(len(rows), 'customer')} can be listed, fewer than the {wanted:,} asked for.")
    if min_score is not None:
        least = float(np.float32(min_score)) if given.dtype == pl.Float32 else min_score
        wanted = min(wanted, int(np.count_nonzero(scores >= least)))
    notes += advice.leaks + (_depth_notes(cutoff, given) if cutoff else [])
    contacts = len(rows) if budget is None or not cost else int(min(budget / cost + 1e-9, len(rows)))
    if cutoff is None and not has_own_budget and contacts < wanted * (1 - holdout):
        notes.append(
            f"The model's budget pays for only {counted(contacts, 'contact')}. For more, give a larger budget=."
        )
    if cutoff is not None and cost != cutoff.cost:
        notes.append(f"Who pays was worked out at the model's cost of {cutoff.cost:g}. For another cost, fit it again.")
    # Far more than the budget can reach, whatever the draw.
    wanted = min(wanted, len(rows), int((contacts + 10 * math.sqrt(contacts) + 100) / (1 - holdout)))

    lowest = np.partition(scores, -wanted)[-wanted] if wanted else np.inf
    listed = np.flatnonzero(scores >= lowest)
    draws = _draws(keys[rows[listed]], salt)
    order = np.lexsort((draws[:, 1], -scores[listed]))[:wanted]
    is_held_out = draws[order, 0] < np.uint64(holdout * 2**64)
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
        return ["The list is empty: when the model was fitted, no depth was shown to pay for itself."]
    if abs(paying - expected) <= max(_FAR * expected, 3 * math.sqrt(expected)):
        return []
    return [
        f"{paying / rows:.1%} of these customers score enough to pay, against the {cutoff.depth:.1%} advised, because "
        f"they score {'lower' if paying < expected else 'higher'} than those that the model was fitted on. If they "
        f"should be alike, drift shows which column has shifted. fraction={cutoff.depth:.2g} lists the share advised."
    ]


def _scorer(model: Any, score: str) -> Any:
    from liftkit.models.persistence import load

    if score != "score":
        raise DataError("Give score, a column, or a model, but not both.")
    model = load(model) if isinstance(model, str | os.PathLike) else model
    model = getattr(model, "model", model)  # a campaign's
    if not hasattr(model, "predict") or not hasattr(model, "columns"):
        raise DataError(f"model must be a fitted model, a campaign or a saved model's path; got {str(model)[:40]!r}.")
    if not getattr(model, "is_binary", True) and model.advice.event is None:
        raise DataError("The model scores several classes. Score the rows first, and select on one class's column.")
    return model


def arms_apart(listed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The contacts and the holdout, for files of their own, so that nobody mails the control group."""
    return listed.filter(arm=CONTACT), listed.filter(arm=HOLDOUT)


def _check(
    n: int | None,
    fraction: float | None,
    min_score: float | None,
    budget: float | None,
    cost: float | None,
    holdout: float,
    salt: str,
) -> None:
    check_count("n", n, 0)
    if fraction is not None and (n is not None or not (is_number(fraction) and 0 <= fraction <= 1)):
        raise DataError(f"fraction is the share to list, from 0 to 1, in place of n; got {fraction!r}.")
    if min_score is not None and not (is_number(min_score) and min_score == min_score):
        raise DataError(f"min_score must be a number on the score's scale; got {min_score!r}.")
    if not (is_number(holdout) and 0 <= holdout < 1):
        raise DataError(f"holdout is the share kept as a control group, such as 0.1; got {holdout!r}.")
    if budget is not None:
        check_amount("budget", budget, "the most to spend on contacts")
        check_amount("cost", cost, "what one contact costs, which a budget needs")
    if not (isinstance(salt, str) and salt.strip()):
        raise DataError(f"salt is this campaign's own name, such as '2025-spring', which fixes its arms; got {salt!r}.")


def _keys(ids: pl.Series) -> pl.Series:
    keys = id_text(ids)
    if keys.has_nulls():
        raise DataError(
            f"The id {ids.name!r} is null in {counted(keys.null_count(), 'row')}, which could not be contacted. "
            f"Fill it in, or pass data.drop_nulls({ids.name!r})."
        )
    if ids.dtype == pl.String:
        refuse_rounded_codes(keys.alias(ids.name))
    if keys.n_unique() < len(keys):
        repeated = keys.filter(keys.is_duplicated())
        raise DataError(
            f"The id {ids.name!r} repeats in {counted(len(repeated), 'row')}, such as {repeated[0]!r}, who would be "
            "contacted twice. Keep one row a customer; from a panel, one cut-off."
        )
    return keys


def _draws(keys: pl.Series, salt: str) -> Ints:
    """Two random numbers an id: one for its arm, one to break ties. Users rely on these never changing."""
    prefix = f"{salt}:"
    digests = b"".join([sha256((prefix + key).encode()).digest() for key in keys.to_list()])
    return np.frombuffer(digests, ">u8").reshape(-1, 4)[:, :2].astype(np.uint64)
