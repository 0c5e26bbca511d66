"""`liftkit check`: a spec and its sources, tried without running any section."""

import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from liftkit.columns.names import as_names
from liftkit.data.expressions import query_tables
from liftkit.errors import DataError
from liftkit.io.source import Source
from liftkit.models.read_training import feature_columns
from liftkit.phrases import counted
from liftkit.reporting import mail
from liftkit.reporting.config.load import at_key, load_spec
from liftkit.reporting.config.schema import SectionSpec
from liftkit.reporting.context import RunContext
from liftkit.reporting.open_sources import Opener, named_columns, refuse_bad_sources, sources_of
from liftkit.reporting.sections import KINDS, exclusion
from liftkit.reporting.sources import ReportSource


def check(spec: str | os.PathLike[str], parameters: Mapping[str, Any], as_of: object, now: datetime) -> list[str]:
    """A line on each source. Only with `as_of` must the sources have rows for the period, and be fresh."""
    plan = load_spec(spec, parameters)
    job = Opener(plan).job(plan.spec.periods(as_of or now)[-1])
    lines = []
    for name, feed in job.feeds.items():
        with at_key(f"sources.{name}"):
            lines.append(_described(feed))
    fitted: list[str] = []
    for section in plan.spec.sections:
        _check_section(job, section, fitted)
        if section.kind == "target":
            fitted.append(section.name)
    if as_of:
        refuse_bad_sources(job, as_of)
    if plan.spec.mail:
        with at_key("mail"):
            mail.credentials()
            if plan.spec.mail.ca_file and not plan.beside(plan.spec.mail.ca_file).is_file():
                raise DataError(f"There is no ca_file {plan.spec.mail.ca_file!r}.")
    return [*lines, f"{spec} is valid, with {counted(len(plan.spec.sections), 'section')}."]


def _described(feed: ReportSource) -> str:
    table = feed.all_rows()
    rows = table.read(as_names(feed.spec.time) or table.columns[:1], allow_empty=True).height
    span = f", {extent}" if (extent := feed.extent()) else ""
    return f"{feed.name}: {counted(rows, 'row')}{span}."


def _check_section(job: RunContext, section: SectionSpec, fitted: list[str]) -> None:
    key, arguments = f"sections.{section.name}", section.arguments
    if section.kind == "sql":
        with at_key(f"{key}.query"):
            query = str(arguments["query"])
            rows = {name: job.feeds[name].all_rows() for name in sources_of(job.plan, section)}
            query_tables(query, rows, job.parameters, without_rows=True)
        return
    table, columns = job.feed(section).table, named_columns(section, job.parameters)
    if section.kind != "target" and "model" in arguments and (model := job.filled(arguments["model"])) not in fitted:
        with at_key(f"{key}.model"):
            columns["model"] = job.model(model).columns
    if section.kind == "target":
        with at_key(f"{key}.features"):
            feature_columns(table, job.filled(arguments.get("features")))
        columns["exclude"] = as_names(job.filled(arguments.get("exclude")))
    if section.kind in ("gains", "evaluate", "select") and "model" not in arguments:
        columns.setdefault("score", ["score"])
    if "basket" in KINDS[section.kind].keys and arguments.get("layout", "long") == "long":
        for needed in ("basket", "item"):
            if needed not in columns:
                raise DataError(f"{key}.{needed} is missing.")
    for name, each in columns.items():
        with at_key(f"{key}.{name}"):
            for column in each:
                table.resolve(column)
    for name in as_names(job.filled(arguments.get("exclude"))) if section.kind == "select" else ():
        with at_key(key):
            if isinstance(found := exclusion(job, table, name), Source):
                found.files()
