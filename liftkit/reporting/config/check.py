"""`liftkit check`: a spec, its values and its sources, tried without running any section."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from liftkit.analyses.base import Analysis
from liftkit.analyses.parameters import SCORING_MODEL
from liftkit.analyses.run import MODEL_SCORE, named_columns, refuse_score_beside_model, run_analysis, with_defaults
from liftkit.columns.names import as_names
from liftkit.data.expressions import query_tables
from liftkit.data.shares import AbsentShares
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.models.read_training import feature_columns
from liftkit.notes import collected_notes
from liftkit.parameters import Takes
from liftkit.phrases import counted
from liftkit.reporting.config.load import load_spec
from liftkit.reporting.config.schema import SectionSpec
from liftkit.reporting.config.values import at_key
from liftkit.reporting.context import RunContext
from liftkit.reporting.open_sources import SourceOpener, refuse_bad_sources
from liftkit.reporting.sections import SECTION_KINDS, Arguments, open_arguments, sources_of, typed_arguments
from liftkit.reporting.sources import ReportSource


def check(spec: str | os.PathLike[str], parameters: Mapping[str, Any], as_of: object, now: datetime) -> list[str]:
    """Returns a line on each source. Only with `as_of` must the sources be fresh and have rows for the period."""
    loaded = load_spec(spec, parameters)
    context = SourceOpener(loaded).context(loaded.spec.periods(as_of or now)[-1])
    lines = []
    for name, source in context.sources.items():
        with at_key(f"sources.{name}"):
            lines.append(_describe_source(source))
    fitted: list[str] = []
    for section in loaded.spec.sections:
        _check_section(context, section, fitted)
        if SECTION_KINDS[section.kind].analysis.fits_model:
            fitted.append(section.name)
    if as_of:
        refuse_bad_sources(context, as_of)
    if loaded.spec.mail:
        from liftkit.reporting.mail import credentials

        with at_key("mail"):
            credentials()
            if loaded.spec.mail.ca_file and not loaded.beside(loaded.spec.mail.ca_file).is_file():
                raise DataError(f"There is no ca_file {loaded.spec.mail.ca_file!r}.")
    return [*lines, f"{spec} is valid, with {counted(len(loaded.spec.sections), 'section')}."]


def _describe_source(source: ReportSource) -> str:
    table = source.all_rows()
    rows = table.read(as_names(source.spec.time) or table.columns[:1], allow_empty=True).height
    span = f", {extent}" if (extent := source.extent()) else ""
    return f"{source.name}: {counted(rows, 'row')}{span}."


def _check_section(context: RunContext, section: SectionSpec, fitted: list[str]) -> None:
    """`fitted` names the earlier sections that will have fitted a model by the time this one runs."""
    key, kind = f"sections.{section.name}", SECTION_KINDS[section.kind]
    arguments, parameters = typed_arguments(section, context.fill_in), kind.parameters.values()
    if kind.queries_sources:
        rows = {name: context.sources[name].all_rows() for name in sources_of(context.loaded, section)}
        with at_key(f"{key}.query"):
            query_tables(arguments["query"], rows, context.parameters, without_rows=True)
        return
    table = context.source_of(section).table
    columns = named_columns(parameters, with_defaults(parameters, arguments))
    takes_model = any(each.takes is Takes.MODEL and each.name in arguments for each in parameters)
    if takes_model and arguments["model"] not in fitted:
        with at_key(f"{key}.model"):
            needed = context.model(arguments["model"]).columns
        columns["model"] = AbsentShares.of(table, needed).stored(needed)
    # A model that scores the rows would read them, and one from an earlier section does not exist yet.
    if takes_model and (arguments["model"] in fitted or SCORING_MODEL in parameters):
        columns.pop("score", None)
        with at_key(key):
            refuse_score_beside_model(kind.analysis, arguments)
        del arguments["model"]
        arguments["score"] = MODEL_SCORE
    arguments = open_arguments(context, section, arguments)
    if "features" in arguments:
        with at_key(f"{key}.features"):
            feature_columns(table, arguments["features"])
    for name, named in columns.items():
        with at_key(f"{key}.{name}"):
            for column in named:
                table.resolve(column)
    if kind.analysis.run:
        with at_key(key, parameters):
            _dry_run(kind.analysis, table, arguments)


class _ReachedRows(BaseException):
    """Not an `Exception`, so that no handler of errors in reading takes it for one."""


def _dry_run(analysis: Analysis, table: Table, arguments: Arguments) -> None:
    """Every function checks its arguments before it reads a row, so we call it on a table that stops it there."""

    def stop(_: list[str]) -> NoReturn:
        raise _ReachedRows

    stopper = Table(table.title, [*table.columns, MODEL_SCORE], stop, table.parsing)
    more_rows = {each.name: stopper for each in analysis.parameters if each.takes is Takes.MORE_ROWS}
    own = {each.name: arguments[each.name] for each in analysis.parameters if each.name in arguments}
    with suppress(_ReachedRows), collected_notes():
        run_analysis(analysis, stopper, own | more_rows)
