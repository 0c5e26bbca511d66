"""Opening a report's sources for a period, and refusing those that would mislead."""

import re
from datetime import datetime
from functools import partial
from typing import Any

from liftkit.analyses.run import named_columns
from liftkit.errors import DataError
from liftkit.reporting.config.parameters import fill_in, in_period
from liftkit.reporting.config.schema import LoadedSpec
from liftkit.reporting.config.values import at_key
from liftkit.reporting.context import RunContext
from liftkit.reporting.periods import Period, periods_for
from liftkit.reporting.sections import SECTION_KINDS, sources_of, typed_arguments
from liftkit.reporting.sources import ReportSource, Span


class Opener:
    """A source that does not depend on the period is read once for a whole backfill."""

    def __init__(self, plan: LoadedSpec) -> None:
        self._plan, self._feeds = plan, dict[str, ReportSource]()

    def job(self, period: Period) -> RunContext:
        plan, parameters = self._plan, in_period(self._plan.parameters, period)
        for name, spec in plan.spec.sources.items():
            if name not in self._feeds or re.search(r"[{$]period", str(spec)):
                wanted = _wanted_columns(plan, name, parameters)
                with at_key(f"sources.{name}"):
                    path = plan.beside(fill_in(spec.path, parameters))
                    self._feeds[name] = ReportSource(name, spec, path, plan.spec.named_zone, parameters, wanted)
        return RunContext(plan, period, parameters, dict(self._feeds), self.job)


def _wanted_columns(plan: LoadedSpec, source: str, parameters: dict[str, Any]) -> list[str]:
    """The columns that sections will ask the source for. They help to find its header."""
    wanted = []
    for section in (each for each in plan.spec.sections if source in sources_of(plan, each)):
        arguments = typed_arguments(section, partial(fill_in, parameters=parameters))
        named = named_columns(SECTION_KINDS[section.kind].parameters.values(), arguments)
        wanted += [column for columns in named.values() for column in columns]
    return wanted


def refuse_bad_sources(job: RunContext, as_of: object) -> None:
    """Every source must have rows, and a source that a section reads must reach the end of the period."""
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
