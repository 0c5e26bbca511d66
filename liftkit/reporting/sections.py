"""Running a report's sections. Every analysis is a kind of section, and a few have more to do than make their call."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from liftkit.analyses.base import Analysis
from liftkit.analyses.content import Content, Figure, Result
from liftkit.analyses.registry import ANALYSES
from liftkit.analyses.run import run_analysis, with_defaults
from liftkit.columns.names import as_names, named_like_id
from liftkit.data.expressions import query_tables, tables_in
from liftkit.display.layouts import capitalised
from liftkit.display.numbers import Style, format_number
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.lazy import resolve
from liftkit.models.predict import score_columns
from liftkit.notes import collected_notes, warn
from liftkit.parameters import Parameter, Takes
from liftkit.reporting.config.schema import LoadedSpec, SectionSpec
from liftkit.reporting.config.values import at_key, check_type
from liftkit.reporting.context import RunContext
from liftkit.reporting.sources import Span

Arguments = dict[str, Any]

_MOST_FIGURES = 6


def _described(analysis: Analysis, rows: Table | None, arguments: Arguments) -> Content:
    call = run_analysis(analysis, rows, arguments)
    content: Content = resolve(analysis.describe)(call)
    return content + Content(notes=list(getattr(call.result, "notes", ())))


def _run_analysis(context: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    analysis = ANALYSES[section.kind]
    if analysis.rows is None:
        return _described(analysis, None, arguments)
    if analysis.fits_model and "features" not in arguments:  # the date that puts rows in periods would drift for ever
        arguments["exclude"] = [*as_names(arguments.get("exclude")), *as_names(context.source_of(section).spec.time)]
    if any(each.name == "layout" for each in analysis.parameters):
        _add_order_times(context, section, arguments)
    rows = context.rows_with_outcomes(section) if analysis.rows == "outcome known" else context.rows(section)
    return _described(analysis, rows, arguments)


def _add_order_times(context: RunContext, section: SectionSpec, arguments: Arguments) -> None:
    """The source's dates tell apart orders that share a number."""
    if arguments.get("layout", "long") == "long" and (time := context.source_of(section).spec.time):
        arguments.setdefault("time", time)


def _run_bought_with(context: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    """A product that did not sell in the period is a finding. One that the source has never sold is an error."""
    analysis = ANALYSES[section.kind]
    try:
        return _run_analysis(context, section, arguments)
    except DataError as error:
        if error.code != "unknown_items":
            raise
        with collected_notes():
            call = run_analysis(analysis, context.source_of(section).all_rows(), arguments)
    nothing = replace(call, result=replace(call.result, table=call.result.table.clear()))
    content: Content = resolve(analysis.describe)(nothing)
    return replace(content, findings=[f"No basket held {arguments['product']}."])


def _run_changes(context: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    """By default the earlier baskets are those of the period, or the window, before."""
    if "earlier" in arguments:
        source, span = context.sources[arguments["earlier"]], context.earlier_span(section, arguments["earlier"])
    else:
        source, span = context.source_of(section), context.span(section, 1)
        if section.window is None:
            with suppress(DataError):  # there may be no file for the period before
                source = context.reopened(context.period.shifted(-1)).source_of(section)
    if span is None or not source.count(span):
        return Content([f"There are no baskets {span or 'from earlier'} to compare with."])
    is_earlier = source.holds(span)
    content = _run_analysis(context, section, arguments | {"earlier": source.rows(is_earlier)})
    if source.times is not None:
        content.notes.append(f"Compared with the baskets {Span(source.times.filter(is_earlier).sort()[0], span.end)}.")
    return content


def _run_drift(context: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    """Compares the section's rows with those of the `reference` source, or with the source's own earlier rows."""
    name = arguments.pop("reference", context.loaded.source_name(section))
    if (span := context.earlier_span(section, name)) is None:
        return Content(notes=["There are no earlier rows to measure drift against. Name a source as reference."])
    (source := context.sources[name]).refuse_empty(span)
    content = _described(
        ANALYSES["drift"], source.rows(source.holds(span)), arguments | {"current": context.rows(section)}
    )
    return content + Content(measures={"n": context.source_of(section).count(context.span(section))})


def _run_score(context: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    """Scores the rows, and measures the drift of the model's columns."""
    from liftkit.analyses.describe.models import scored_rows_content

    arguments = with_defaults(ANALYSES["score"].parameters, arguments)
    model, table = arguments["model"], context.rows(section)
    frame, readings, notes = model.read(table)
    warn(notes)
    added = score_columns(model, frame, readings, arguments["name"], arguments["explain"])
    ids = table.read(as_names(arguments["id"])).get_columns() if "id" in arguments else []
    if clashes := [each.name for each in ids if each.name in (column.name for column in added)]:
        raise DataError(f"id is {clashes[0]!r}, which is the name of a result column. Rename it first.")
    rows = pl.DataFrame([*(ids or [pl.int_range(len(added[0]), eager=True).alias("row")]), *added])
    content = scored_rows_content(rows, added[0] if model.is_binary else None)
    if not (columns := [name for name in model.columns if table.matches(name)]):  # a panel may lack some shares
        return content
    categories = [each.name for each in model.encoder.inputs if hasattr(each, "levels")]
    reference = {name: value for name, value in arguments.items() if name == "reference"}
    drift = _run_drift(context, section, reference | {"columns": columns, "categorical": categories})
    return content + replace(drift, results=[replace(each, suffix="drift") for each in drift.results])


def _run_sql(context: RunContext, section: SectionSpec, arguments: Arguments) -> Content:
    """The numbers of a single row become figures."""
    names = sources_of(context.loaded, section)
    tables = {name: context.rows(section.model_copy(update={"source": name})) for name in names}
    rows = query_tables(arguments["query"], tables, context.parameters)
    decimals = {name: kind for name, kind in rows.schema.items() if isinstance(kind, pl.Decimal)}
    rows = rows.cast({name: pl.Float64 if kind.scale else pl.Int64 for name, kind in decimals.items()}, strict=False)
    is_label = {name: named_like_id(name) or name.lower() == "year" for name in rows.columns}
    numbers = [name for name, kind in rows.schema.items() if kind.is_numeric() and not is_label[name]]
    headlined = numbers[:_MOST_FIGURES] if rows.height == 1 else []
    figures = [Figure(name, capitalised(name), rows[name][0], Style.PLAIN) for name in headlined]
    shown = [] if len(figures) == rows.width else rows.columns
    styles = {name: Style.PLAIN for name in numbers if rows.schema[name].is_float()}
    findings = ["; ".join(f"{each.label}: {format_number(each.value)}" for each in figures) + "."] if figures else []
    findings += ["The query gives no rows."] * rows.is_empty()
    return Content(findings, figures, results=[Result("", rows, shown, styles, user_columns=rows.columns)])


@dataclass(frozen=True)
class SectionKind:
    analysis: Analysis
    run: Callable[[RunContext, SectionSpec, Arguments], Content] = _run_analysis
    own_parameters: tuple[Parameter, ...] = ()  # they come beside the analysis's, or in place of its `MORE_ROWS`
    queries_sources: bool = False  # whether its `query` says which sources it reads
    compares_periods: bool = False

    @property
    def parameters(self) -> dict[str, Parameter]:
        """By key."""
        shared = [each for each in self.analysis.parameters if each.takes is not Takes.MORE_ROWS]
        return {each.key or each.name: each for each in (*shared, *self.own_parameters)}


_REFERENCE = Parameter("reference", Takes.MORE_ROWS, "The source to measure drift against.")
_QUERY = Parameter("query", Takes.SQL, "A duckdb query on the sources.", required=True)
_WRITTEN_OUT = (
    SectionKind(ANALYSES["score"], _run_score, (Parameter("id", Takes.COLUMNS, "The customer's id."), _REFERENCE)),
    SectionKind(ANALYSES["drift"], _run_drift, (_REFERENCE,)),
    SectionKind(ANALYSES["bought_with"], _run_bought_with),
    SectionKind(
        ANALYSES["changes"],
        _run_changes,
        (replace(_REFERENCE, name="earlier", help="The source of the earlier baskets."),),
        compares_periods=True,
    ),
    SectionKind(Analysis("sql", "", "", "", (_QUERY,), rows=None), _run_sql, queries_sources=True),
)
SECTION_KINDS = {kind.analysis.name: kind for kind in (*map(SectionKind, ANALYSES.values()), *_WRITTEN_OUT)}


def sources_of(loaded: LoadedSpec, section: SectionSpec) -> list[str]:
    """The sources whose rows of the period the section reads."""
    kind = SECTION_KINDS[section.kind]
    if not kind.queries_sources:
        return [] if kind.analysis.rows is None else [loaded.source_name(section)]
    with at_key(f"sections.{section.name}.query"):
        queried = {name.casefold() for name in tables_in(str(section.arguments["query"]))}
    return [name for name in loaded.spec.sources if name.casefold() in queried]


def typed_arguments(section: SectionSpec, fill_in: Callable[[Any], Any]) -> Arguments:
    """The section's keys by parameter name, with the report's parameters filled in and their types checked."""
    arguments, parameters = {}, SECTION_KINDS[section.kind].parameters
    for key, written in section.arguments.items():
        parameter = parameters[key]
        value = written if parameter.takes is Takes.SQL else fill_in(written)
        with at_key(f"sections.{section.name}.{key}"):
            check_type(parameter, value)
        arguments[parameter.name] = str(value) if parameter.takes is Takes.TEXT else value
    if section.horizon and "horizon" in parameters:
        arguments["horizon"] = section.horizon
    return arguments


def open_arguments(context: RunContext, section: SectionSpec, arguments: Arguments) -> Arguments:
    """With the models and the further tables that they name in place of those names."""
    opened, kind = dict(arguments), SECTION_KINDS[section.kind]
    for key, parameter in kind.parameters.items():
        if (value := arguments.get(parameter.name)) is None:
            continue
        with at_key(f"sections.{section.name}.{key}"):
            if parameter.takes is Takes.MODEL:
                if kind.analysis.rows == "outcome known":
                    context.refuse_training_rows(value, section)
                opened[parameter.name] = context.model(value)
            elif parameter.takes is Takes.TABLE:
                opened[parameter.name] = context.other_table(value)
            elif parameter.takes is Takes.TABLES_OR_COLUMNS:
                opened[parameter.name] = [context.table_or_column(section, each) for each in as_names(value)]
    return opened
