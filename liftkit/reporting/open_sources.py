"""Opening a report's sources for a period, and refusing those that would mislead."""

import re
from datetime import datetime
from functools import partial
from typing import Any

from liftkit.analyses.run import named_columns
from liftkit.errors import DataError
from liftkit.reporting.config.parameters import fill_in, with_period
from liftkit.reporting.config.schema import LoadedSpec
from liftkit.reporting.config.values import at_key
from liftkit.reporting.context import RunContext
from liftkit.reporting.periods import Period, periods_for
from liftkit.reporting.sections import SECTION_KINDS, sources_of, typed_arguments
from liftkit.reporting.sources import ReportSource, Span


class SourceOpener:
    """Opens each period's sources. One that does not depend on the period is read once for a whole backfill."""

    def __init__(self, loaded: LoadedSpec) -> None:
        self._loaded, self._sources = loaded, dict[str, ReportSource]()

    def context(self, period: Period) -> RunContext:
        loaded, parameters = self._loaded, with_period(self._loaded.parameters, period)
        for name, spec in loaded.spec.sources.items():
            if name not in self._sources or re.search(r"[{$]period", str(spec)):
                wanted = _wanted_columns(loaded, name, parameters)
                with at_key(f"sources.{name}"):
                    path = loaded.beside(fill_in(spec.path, parameters))
                    self._sources[name] = ReportSource(name, spec, path, loaded.spec.named_zone, parameters, wanted)
        return RunContext(loaded, period, parameters, dict(self._sources), self.context)


def _wanted_columns(loaded: LoadedSpec, source: str, parameters: dict[str, Any]) -> list[str]:
    """The columns that sections will ask the source for. They help to find its header."""
    wanted = []
    for section in (each for each in loaded.spec.sections if source in sources_of(loaded, each)):
        arguments = typed_arguments(section, partial(fill_in, parameters=parameters))
        named = named_columns(SECTION_KINDS[section.kind].parameters.values(), arguments)
        wanted += [column for columns in named.values() for column in columns]
    return wanted


def refuse_bad_sources(context: RunContext, as_of: object) -> None:
    """Every source must have rows, and a source that a section reads must reach the end of the period."""
    spec = context.loaded.spec
    is_early = context.period > periods_for(as_of, spec.period, spec.timezone, spec.lag)[-1]
    for name, source in context.sources.items():
        spans = [
            context.span(section)
            for section in context.loaded.spec.sections
            if name in sources_of(context.loaded, section)
        ]
        with at_key(f"sources.{name}"):
            if is_early and source.has_zone():
                raise DataError(
                    "Its times have a zone and the report names none, so days end at midnight UTC, and "
                    f"{context.period.label} is not over yet. Give the report its own zone, such as "
                    'timezone = "Asia/Seoul".'
                )
            for span in spans or [Span(None, datetime.max)]:
                source.refuse_empty(span)
            if spans or source.spec.max_age is not None:
                source.refuse_stale(context.period)
