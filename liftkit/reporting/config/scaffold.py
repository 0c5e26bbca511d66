"""`liftkit init`: a first spec, guessed from a file's columns."""

import json
import os
import re
from contextlib import suppress
from dataclasses import fields
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from liftkit.columns.dates import to_datetimes
from liftkit.columns.infer import CategoryColumn, NumberColumn, read_column
from liftkit.columns.labels import as_text, encode_labels
from liftkit.columns.names import ORDER_WORDS, named_like_id
from liftkit.columns.outcomes import truth_of
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.value_counts import ValueCounts
from liftkit.errors import LiftkitError
from liftkit.io.file_source import FileSource
from liftkit.io.source import open_table
from liftkit.reporting.periods import Unit, period_containing

# Each role's likely names, the surest first.
_NAMES = {
    "basket": (rf"({ORDER_WORDS}|bill|영수증)[\W_]*(id|no|nr|num|number|번호)?",),
    "item": (
        r"(product|item)?[\W_]*(description|name)|상품명",
        r"product|item|article|상품",
        r"(product|item|stock)[\W_]*(id|code)|sku",
    ),
    "outcome": (r"outcome|respon\w+|bought|purchased?|churn\w*|conver\w+|target|label|y", r".*"),
    "score": (r"score|probability|propensity", r".*score"),
    "arm": (r"arm|treatment|variant|group|segment",),
}
_CONTROL = r"(?i)control|hold[\W_]*out|none|no[\W_].*|0"
_ROWS_A_WEEK = 1000
_SAMPLE_ROWS = 1000  # rows that rule most columns out of a role


def starting_spec(source: FileSource, folder: Path, period: Unit | None) -> tuple[str, Unit, datetime | None]:
    """Returns the spec's text, its period, and an as-of date with rows, if any. Its paths are relative to `folder`."""
    table = open_table(source)
    frame = table.read(table.columns)
    found = {role: _column_for(frame, role) for role in _NAMES}
    time = next((each for column in frame if (each := _as_times(column, table.parsing)) is not None), None)
    is_log = bool(found["basket"] and found["item"])
    # In a table of customers, a date may well be the day they joined, which should not put them in periods.
    time = time if is_log or found["score"] or not found["outcome"] else None

    unit: Unit = period or "month"
    as_of = None
    if time is not None:
        last = time.top_k(1).item()
        unit = period or ("week" if len(time) / ((last - time.min()).days / 7 + 1) >= _ROWS_A_WEEK else "month")
        as_of = period_containing(last + timedelta(1), unit).start

    path = Path(source.path).expanduser()
    options = {
        each.name: value
        for each in fields(source)[1:]
        if (value := getattr(source, each.name)) not in (None, "utf-8", ())
    }
    is_near = path.resolve().is_relative_to(folder.resolve().parent) and len(folder.resolve().parts) > 2
    keys = {
        "path": Path(os.path.relpath(path.resolve(), folder.resolve()) if is_near else path.resolve()).as_posix(),
        **options,
    }
    blocks = [
        _toml({"title": re.sub(r"[\W_]+", " ", path.stem).strip().capitalize() or "Report", "period": unit})
        + '# timezone = "Europe/London"\n# lag = "1d"  # if the data comes late\n',
        "[sources.data]\n" + _toml(keys | ({} if time is None else {"time": time.name})),
        *("[[sections]]\n" + _toml(section) for section in _sections(frame, found)),
        "[[alerts]]\n" + _toml({"kind": "volume", "source": "data"}),
        f"# The columns: {json.dumps(table.columns[:60], ensure_ascii=False)}\n",
    ]
    return "\n".join(blocks).replace("\x7f", "\\u007f"), unit, as_of


def _toml(keys: dict[str, object]) -> str:
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in keys.items())


def _column_for(frame: pl.DataFrame, role: str) -> str | None:
    def suits(column: pl.Series) -> bool:
        if column.dtype.is_nested():
            return False
        if role == "outcome":
            has_few = column.head(_SAMPLE_ROWS).n_unique() < 10 and column.n_unique() < 10
            return has_few and set(truth_of(encode_labels(column))) == {True, False}
        return role != "arm" or _control_arm(column) is not None

    # A yes/no column with no telling name is likelier to be the outcome the later it stands.
    matches = (
        column.name
        for pattern in _NAMES[role]
        for column in (frame.get_columns()[::-1] if pattern == ".*" else frame)
        if re.fullmatch(pattern, column.name.strip(), re.IGNORECASE) and suits(column)
    )
    return next(matches, None)


def _control_arm(column: pl.Series) -> str | None:
    arms = as_text(column.drop_nulls().unique().sort())
    return next((arm for arm in arms if re.fullmatch(_CONTROL, arm)), None) if 1 < len(arms) < 10 else None


def _as_times(column: pl.Series, parsing: ParseOptions) -> pl.Series | None:
    first_rows = ValueCounts(column).sample(_SAMPLE_ROWS)
    with suppress(LiftkitError):  # other rows may settle the order of day and month
        if isinstance(read_column(first_rows, parsing, categorical=False, optional=False), CategoryColumn):
            return None
    try:
        found = read_column(column, parsing, categorical=False, optional=True)
    except LiftkitError as error:
        is_date_fault = any(option.name == "date_format" for option in error.options)
        if is_date_fault and re.search(r"(?i)date|time|day|일", column.name):
            raise
        return None
    is_time = isinstance(found, NumberColumn) and found.is_date and not found.nulls().any()
    return to_datetimes(column, parsing).alias(column.name) if is_time else None


def _sections(frame: pl.DataFrame, found: dict[str, str | None]) -> list[dict[str, object]]:
    basket, item, outcome, score, arm = found.values()
    if basket and item:
        columns: dict[str, object] = {"source": "data", "basket": basket, "item": item}
        return [{"name": "together", "kind": "pairs", **columns}, {"name": "changes", "kind": "changes", **columns}]
    columns = {"source": "data", "outcome": outcome}
    if outcome and arm:
        return [
            {"name": "effect", "kind": "uplift", **columns, "arm": arm, "control": _control_arm(frame.get_column(arm))}
        ]
    if outcome and score:
        return [{"name": kind, "kind": kind, **columns, "score": score} for kind in ("gains", "evaluate")]
    if outcome:
        ids = [each.name for each in frame if each.name and named_like_id(each.name) and each.n_unique() == len(each)]
        return [{"name": "targeting", "kind": "target", **columns, **({"id": ids[0]} if ids else {})}]
    return [{"name": "rows", "kind": "sql", "query": "SELECT count(*) AS rows FROM data"}]
