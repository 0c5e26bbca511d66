"""The kinds of section: each one's keys, and the calls that it makes."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from liftkit.analyses import baskets as about_baskets
from liftkit.analyses import campaigns, scores
from liftkit.analyses.calls import Arguments, judged, keys_of, only, ranked, trial
from liftkit.analyses.content import Content, Figure, Result
from liftkit.analyses.formats import Style, capitalised, format_number
from liftkit.association.baskets import SHORT_LIST, Baskets
from liftkit.association.load.loader import baskets
from liftkit.campaign.experiment.uplift import uplift
from liftkit.campaign.policy.select import arms_apart, select
from liftkit.campaign.policy.suppression import FILE_NAME
from liftkit.campaign.targeting.target import target
from liftkit.columns.names import as_names, named_like_id
from liftkit.data.customers import customer_column
from liftkit.data.expressions import query_tables
from liftkit.errors import DataError
from liftkit.io.source import source
from liftkit.io.table import Table, frame_table
from liftkit.metrics.drift import drift
from liftkit.metrics.evaluate import evaluate
from liftkit.metrics.gains import gains
from liftkit.models.predict import score_columns
from liftkit.notes import warn
from liftkit.phrases import counted
from liftkit.reporting.config.schema import SectionSpec
from liftkit.reporting.context import RunContext
from liftkit.reporting.sources import Span

SQL_KEYS = ("query",)
COLUMN_KEYS = (
    "keep",
    "outcome",
    "score",
    "by",
    "weight",
    "id",
    "time",
    "arm",
    "pre",
    "strata",
    "basket",
    "item",
    "amount",
    "categorical",
)

_MOST_FIGURES = 6


@dataclass(frozen=True)
class Kind:
    run: Callable[[RunContext, SectionSpec, Arguments], Content]
    keys: list[str]
    required: tuple[str, ...]


def _scored(job: RunContext, section: SectionSpec, arguments: Arguments) -> Table:
    """The rows with a settled outcome, scored first if the section names a model."""
    table = job.settled_rows(section)
    if "model" not in arguments:
        arguments.setdefault("score", "score")
        return table
    if "score" in arguments:
        raise DataError("Give score, a column, or model, but not both.")
    job.refuse_training_rows(arguments["model"], section)
    predicted = job.model(arguments.pop("model")).predict(table)
    if not isinstance(predicted, pl.Series):
        raise DataError("The model scores several classes, and this section needs a yes/no model.")
    arguments["score"] = "model score"
    named = [name for key in (*COLUMN_KEYS, "value") for name in as_names(arguments.get(key)) if isinstance(name, str)]
    named = [name for name in named if name != "model score"]
    frame = table.read([*named, *as_names(customer_column(table, arguments.get("customer", "auto"), apart=named))])
    return frame_table(frame.hstack([predicted.alias("model score")]), table.title, table.spelling)


def _gains(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    table = _scored(job, section, arguments)
    return ranked(table, arguments, gains(table, **arguments))


def _evaluate(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    table = _scored(job, section, arguments)
    return judged(table, arguments, evaluate(table, **arguments))


def _target(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    # The date that puts rows in periods would drift for ever as a feature.
    if "features" not in arguments:
        arguments["exclude"] = [*as_names(arguments.get("exclude")), *as_names(job.feed(section).spec.time)]
    campaign = target(job.settled_rows(section), **arguments)
    job.models[section.name] = campaign.model, section
    return campaigns.targeting(campaign, arguments.get("base_rate")) + Content(model=campaign.model)


def _score(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    model, table = job.model(arguments["model"]), job.rows(section)
    frame, readings, notes = model.read(table)
    warn(notes)
    added = score_columns(model, frame, readings, "score", arguments.get("explain", 0))
    ids = table.read(as_names(arguments["id"])).get_columns() if "id" in arguments else []
    if clashes := [each.name for each in ids if each.name in (column.name for column in added)]:
        raise DataError(f"id is {clashes[0]!r}, which is the name of a result column. Rename it first.")
    rows = pl.DataFrame([*(ids or [pl.int_range(len(added[0]), eager=True).alias("row")]), *added])
    figures = [Figure("n", "Customers scored", rows.height, Style.COUNT)]
    finding = f"{counted(rows.height, 'customer')} scored."
    if model.is_binary:
        mean = float(added[0].sum()) / rows.height
        figures.insert(0, Figure("mean_score", "Mean score", mean, Style.SCORE))
        finding = f"{counted(rows.height, 'customer')} scored, at {mean:.3f} on average."
    content = Content([finding], figures, measures={"n": rows.height}, customers={"": rows})

    feed, start = job.feed(section), job.span(section).start
    if "reference" in arguments:
        feed = job.feeds[arguments["reference"]]
    earlier = Span(None, start if start and feed is job.feed(section) else job.period.end)
    if not model.columns or (
        feed is job.feed(section) and (feed.times is None or not start or not feed.count(earlier))
    ):
        return content + Content(
            notes=["There are no earlier rows to measure drift against. Name a source as reference."]
        )
    feed.refuse_empty(earlier)
    categories = [each.name for each in model.encoder.inputs if hasattr(each, "levels")]
    return content + scores.drift(
        drift(feed.rows(feed.holds(earlier)), table, model.columns, categorical=categories), "drift"
    )


def _select(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    table = job.rows(section)
    arguments["salt"] = str(arguments["salt"])
    arguments["exclude"] = [exclusion(job, table, each) for each in as_names(arguments.get("exclude"))]
    if "model" in arguments:
        arguments["model"] = job.model(arguments["model"])
    listed = select(table, **arguments)
    contacts, held_out = arms_apart(listed)
    return Content(
        [f"{counted(contacts.height, 'customer')} to contact, and {held_out.height:,} held out to measure the effect."],
        [
            Figure("contacts", "To contact", contacts.height, Style.COUNT),
            Figure("holdout", "Held out", held_out.height, Style.COUNT),
            Figure("score_min", "Lowest score listed", min(listed["score"].tail(1), default=None), Style.SCORE),
        ],
        customers={"": contacts, "holdout": held_out},
        lists={"contact": contacts, "holdout": held_out},
    )


def exclusion(job: RunContext, table: Table, name: object) -> object:
    """A source, all of whose rows count however recent; a file; or a yes/no column."""
    if isinstance(name, str) and name in job.feeds:
        return job.feeds[name].all_rows()
    if table.matches(str(name)):
        return name
    if not (FILE_NAME.fullmatch(str(name)) or job.plan.beside(name).is_file()):
        raise DataError(f"exclude names {name!r}, which is no source, column or file. List ids in a file.")
    return source(job.plan.beside(name))


def _uplift(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    table = _scored(job, section, arguments) if "model" in arguments else job.settled_rows(section)
    return trial(table, arguments, uplift(table, **only(arguments, uplift)))


def _loaded(job: RunContext, section: SectionSpec, arguments: Arguments) -> Baskets:
    if arguments.get("layout", "long") == "long":  # the source's dates tell apart orders that share a number
        arguments.setdefault("time", job.feed(section).spec.time)
    return baskets(job.rows(section), **only(arguments, baskets))


def _links(query: str) -> Callable[[RunContext, SectionSpec, Arguments], Content]:
    def run(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
        loaded, options = _loaded(job, section, arguments), only(arguments, getattr(Baskets, query))
        if query == "rules" and not {"min_support", "min_count"} & set(options):
            options = SHORT_LIST | options
        return about_baskets.links(getattr(loaded, query)(**options), loaded.n_baskets, options.get("top")) + Content(
            notes=loaded.notes
        )

    return run


def _bought_with(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    loaded, product = _loaded(job, section, arguments), arguments["product"]
    options = only(arguments, Baskets.bought_with, "item")
    try:
        table = loaded.bought_with(product, **options)
    except DataError:
        # A product that the source has never sold is a slip, and raises here too.
        table = (
            baskets(job.feed(section).all_rows(), **only(arguments, baskets)).bought_with(product, **options).clear()
        )
        return replace(about_baskets.companions(table, product), findings=[f"No basket held {product}."])
    return about_baskets.companions(table, product) + Content(notes=loaded.notes)


def _changes(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    now, span = _loaded(job, section, arguments), job.span(section, 1)
    feed = job.feed(section)
    if section.window is None:
        with suppress(DataError):  # there may be no file for the period before
            feed = job.reopened(job.period.shifted(-1)).feed(section)
    if not feed.count(span):
        return Content([f"There are no baskets {span} to compare with."], notes=now.notes)
    is_earlier = feed.holds(span)
    table = now.changes(baskets(feed.rows(is_earlier), **only(arguments, baskets)), **only(arguments, Baskets.changes))
    assert feed.times is not None
    span = Span(feed.times.filter(is_earlier).sort()[0], span.end)
    return about_baskets.changes(table) + Content(notes=[f"Compared with the baskets {span}.", *now.notes])


def queried_sources(names: Iterable[str], query: object) -> list[str]:
    code = re.sub(r"(?s)'[^']*'|--[^\n]*|/\*.*?\*/", " ", str(query))
    return [
        name
        for name in names
        if re.search(rf'(?i)(\b(from|join|table|summarize)\b|,)[\s(]*"?{re.escape(name)}(?![\w(])', code)
    ]


def _sql(job: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    query = str(arguments["query"])
    tables = {name: job.rows(section.model_copy(update={"source": name})) for name in queried_sources(job.feeds, query)}
    rows = query_tables(query, tables, job.parameters)
    rows = rows.cast(
        {
            name: pl.Float64 if kind.scale else pl.Int64
            for name, kind in rows.schema.items()
            if isinstance(kind, pl.Decimal)
        },
        strict=False,
    )
    is_label = {name: named_like_id(name) or name.lower() == "year" for name in rows.columns}
    numbers = [name for name, kind in rows.schema.items() if kind.is_numeric() and not is_label[name]]
    figures = [
        Figure(name, capitalised(name), rows[name][0], Style.PLAIN)
        for name in numbers[:_MOST_FIGURES]
        if rows.height == 1
    ]
    shown = [] if len(figures) == rows.width else rows.columns
    styles = {name: Style.PLAIN for name in numbers if rows.schema[name].is_float()}
    findings = ["; ".join(f"{each.label}: {format_number(each.value)}" for each in figures) + "."] if figures else []
    findings += ["The query gives no rows."] * rows.is_empty()
    return Content(findings, figures, results=[Result("", rows, shown, styles, own_names=rows.columns)])


_FIT_KEYS = ["l1", "l2", "firth", "solver", "kernel", "c", "gamma", "degree"]

KINDS = {
    "gains": Kind(_gains, [*keys_of(gains), "model"], ("outcome",)),
    "evaluate": Kind(_evaluate, [*keys_of(evaluate), "model"], ("outcome",)),
    "target": Kind(_target, [*keys_of(target), *_FIT_KEYS], ("outcome",)),
    "score": Kind(_score, ["model", "id", "reference", "explain"], ("model",)),
    "select": Kind(_select, keys_of(select), ("id", "salt")),
    "uplift": Kind(_uplift, [*keys_of(uplift), "score", "bins", "model"], ("outcome", "arm", "control")),
    "rules": Kind(_links("rules"), keys_of(baskets, Baskets.rules), ()),
    "pairs": Kind(_links("pairs"), keys_of(baskets, Baskets.pairs), ()),
    "bought_with": Kind(_bought_with, [*keys_of(baskets, Baskets.bought_with), "product"], ("product",)),
    "changes": Kind(_changes, [key for key in keys_of(baskets, Baskets.changes) if key != "earlier"], ()),
    "sql": Kind(_sql, ["query"], ("query",)),
}
