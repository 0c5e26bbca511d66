"""The `attributes` of a panel: a table with a row for each customer, read whole and joined by id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from liftkit.columns.dates import to_datetimes
from liftkit.columns.infer import NumberColumn, infer_type
from liftkit.columns.labels import id_text, refuse_rounded_codes
from liftkit.columns.names import named_like_id, word_key
from liftkit.columns.parse_options import ParseOptions
from liftkit.columns.value_counts import ValueCounts
from liftkit.errors import DataError
from liftkit.io.source import Data, open_table
from liftkit.messages import Option
from liftkit.notes import note
from liftkit.phrases import counted, listed

_PREFIX = "attribute_"
_EXAMPLES = 3


@dataclass(frozen=True)
class Matches:
    """How the customers of one partition fared in the join."""

    customers: int
    unmatched: int
    examples: list[str]  # the first of the unmatched ids


@dataclass(frozen=True)
class Attributes:
    customer: str
    ids: pl.Series  # as text, each once
    columns: list[pl.Series]
    notes: list[str]

    def for_rows(self, ids: pl.Series) -> tuple[list[pl.Series], Matches]:
        """The columns for rows with these ids. They are null where the table lacks the customer."""
        wanted, known = id_text(ids).to_frame("id"), self.ids.to_frame("id").with_row_index()
        found = wanted.join(known, "id", "left", maintain_order="left")
        unmatched = found.filter(pl.col("index").is_null())["id"].unique().sort()
        columns = [each.alias("value").gather(found["index"]).alias(each.name) for each in self.columns]
        return columns, Matches(wanted["id"].n_unique(), len(unmatched), unmatched.head(_EXAMPLES).to_list())

    def check_matches(self, parts: Sequence[Matches]) -> list[str]:
        """Note the customers with no match. If none has one, the ids are of two kinds."""
        customers, unmatched = sum(each.customers for each in parts), sum(each.unmatched for each in parts)
        examples = listed(sorted(id for each in parts for id in each.examples)[:_EXAMPLES])
        if unmatched == customers:
            ids = f"The log has ids such as {examples}, and it has {listed(self.ids.sort().head(_EXAMPLES)) or 'none'}."
            fault = f" has none of the panel's customers. {ids} Write them alike in both."
            raise DataError(Option("attributes"), fault, code="no_attributes_match", columns=[self.customer])
        text = f" lacks {counted(unmatched, 'customer')} of {customers:,}, such as {examples}. Theirs are null."
        return [note("unmatched_customers", Option("attributes"), text, columns=[self.customer])] if unmatched else []


def read_attributes(data: Data, customer: str, is_reserved: Callable[[str], object]) -> Attributes:
    """`is_reserved` says which names, in lower case, a panel keeps for its own columns."""
    try:
        table = open_table(data, [customer])
        id = table.resolve(customer)
        frame = table.read(table.columns)
        ids = id_text(frame.get_column(id))
        refuse_rounded_codes(ids.alias(id))
    except DataError as error:
        raise type(error)("In ", Option("attributes"), ": ", error.message) from None
    if frame.width == 1:
        raise DataError(Option("attributes"), f" has no column but {id!r}. Add those to join, or leave it out.")
    notes = list[str]()
    if blanks := ids.null_count():
        left_out = f"{counted(blanks, 'row')} of " + Option("attributes") + f" left out for having no {id!r}."
        notes.append(note("null_customers", left_out, columns=[id]))
        frame, ids = frame.filter(ids.is_not_null()), ids.drop_nulls()
    if len(repeated := ids.filter(ids.is_duplicated()).unique().sort()):
        fault = f" has more than one row for {counted(len(repeated), 'customer')}, such as {id!r} {repeated[0]!r}."
        raise DataError(Option("attributes"), fault, " Keep one row for each.", code="repeated_customer", columns=[id])

    columns = [each for each in frame if each.name != id]
    columns = [_typed(each, table.parsing, notes) for each in columns] if table.parsing.untyped else columns
    names = _new_names(frame.columns, [each.name for each in columns if is_reserved(word_key(each.name))])
    if names:
        changes = ", ".join(f"{old!r} is {new!r}" for old, new in names.items())
        text = f" has names that a panel keeps for its own columns, so {changes}."
        notes.append(note("attributes_renamed", Option("attributes"), text, columns=names))
    return Attributes(customer, ids, [each.alias(names.get(each.name, each.name)) for each in columns], notes)


def _new_names(names: list[str], reserved: list[str]) -> dict[str, str]:
    taken, found = set(map(word_key, names)), {}
    for name in reserved:
        new = _PREFIX + name
        while word_key(new) in taken:
            new += "_"
        found[name] = new
        taken.add(word_key(new))
    return found


def _typed(column: pl.Series, parsing: ParseOptions, notes: list[str]) -> pl.Series:
    """Read a text file's numbers and dates now, since the panel will not remember how that file writes them."""
    name = column.name
    if column.dtype != pl.String or named_like_id(name) or column.null_count() == len(column):
        return column
    try:
        found = infer_type(ValueCounts(column), parsing)
    except DataError as error:
        notes.append(note("attribute_as_text", f"The attribute {name!r} stays text. ", error.message, columns=[name]))
        return column
    if not isinstance(found, NumberColumn):
        return column
    if found.is_date:
        values = to_datetimes(column, parsing).alias("value")
        plainer = values.cast(pl.Date)
    else:
        values = pl.Series("value", found.values, nan_to_null=True)
        plainer = values.cast(pl.Int64, strict=False)
    return (plainer if plainer.cast(values.dtype).equals(values) else values).alias(name)
