"""Opening a report's sources for a period, and refusing those that would mislead."""

import re
from datetime import datetime
from typing import Any

from liftkit.columns.names import as_names
from liftkit.errors import DataError
from liftkit.reporting.config.load import LoadedSpec, at_key
from liftkit.reporting.config.parameters import fill_in, in_period
from liftkit.reporting.config.schema import SectionSpec
from liftkit.reporting.context import RunContext
from liftkit.reporting.periods import Period, periods_for
from liftkit.reporting.sections import COLUMN_KEYS, queried_sources
from liftkit.reporting.sources import ReportSource, Span


def named_columns(section: SectionSpec, parameters: dict[str, Any]) -> dict[str, list[str]]:
    """By key."""
    return {key: as_names(fill_in(value, parameters)) for key, value in section.arguments.items() if key in COLUMN_KEYS}


def sources_of(plan: LoadedSpec, section: SectionSpec) -> list[str]:
    if section.kind == "sql":
        return queried_sources(plan.spec.sources, section.arguments["query"])
    return [plan.source_of(section)]


class Opener:
    """A source that does not depend on the period is read once for a whole backfill."""

    def __init__(self, plan: LoadedSpec) -> None:
        self._plan, self._feeds = plan, dict[str, ReportSource]()

    def job(self, period: Period) -> RunContext:
        plan, parameters = self._plan, in_period(self._plan.parameters, period)
        for name, spec in plan.spec.sources.items():
            if name not in self._feeds or re.search(r"[{$]period", str(spec)):
                own = (section for section in plan.spec.sections if name in sources_of(plan, section))
                wanted = [
                    column for section in own for each in named_columns(section, parameters).values() for column in each
                ]
                with at_key(f"sources.{name}"):
                    path = plan.beside(fill_in(spec.path, parameters))
                    self._feeds[name] = ReportSource(name, spec, path, plan.spec.named_zone, parameters, wanted)
        return RunContext(plan, period, parameters, dict(self._feeds), self.job)


def refuse_bad_sources(job: RunContext, as_of: object) -> None:
    """Before any work: each source must have rows, and those that sections draw on must reach the period's end."""
    spec = job.plan.spec
    is_early = job.period > periods_for(as_of, spec.period, spec.timezone, spec.lag)[-1]
    for name, feed in job.feeds.items():
        spans = [job.span(section) for section in job.plan.spec.sections if name in sources_of(job.plan, section)]
        with at_key(f"sources.{name}"):
            if is_early and feed.has_zone():
                raise DataError(
                    "Its times have a zone and the report names none, so days end at midnight UTC, and "
                    f"{job.period.label} is not over yet. Give the report its own zone, such as "
                    'timezone = "Asia/Seoul".'
                )
            for span in spans or [Span(None, datetime.max)]:
                feed.refuse_empty(span)
            if spans or feed.spec.max_age is not None:
                feed.refuse_stale(job.period)
