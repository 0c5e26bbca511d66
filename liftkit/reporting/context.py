"""One period of one report: the rows, tables and models that its sections can ask for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from liftkit.analyses.registry import ANALYSES
from liftkit.campaign.panel.panel import OUTCOME_END
from liftkit.campaign.policy.suppression import FILE_NAME
from liftkit.columns.durations import format_moment
from liftkit.errors import DataError
from liftkit.io.file_source import FileSource
from liftkit.io.source import source as open_source
from liftkit.io.table import Table
from liftkit.models.base import Model
from liftkit.models.persistence import load
from liftkit.notes import note, warn
from liftkit.phrases import counted
from liftkit.reporting.config.parameters import fill_in
from liftkit.reporting.config.schema import LoadedSpec, SectionSpec
from liftkit.reporting.periods import Period
from liftkit.reporting.sources import ReportSource, Span


@dataclass
class RunContext:
    loaded: LoadedSpec
    period: Period
    parameters: dict[str, Any]
    sources: dict[str, ReportSource]
    reopened: Callable[[Period], "RunContext"]  # for another period, whose rows may be in another file
    models: dict[str, tuple[Model, SectionSpec]] = field(default_factory=dict)  # of the sections so far

    def source_of(self, section: SectionSpec) -> ReportSource:
        return self.sources[self.loaded.source_name(section)]

    def span(self, section: SectionSpec, back: int = 0) -> Span:
        """The dates of a section's rows: the period, or the `window` that ends with it, moved back by the `horizon`.

        `back=1` gives the span before that one.
        """
        takes_history = section.kind in ANALYSES and ANALYSES[section.kind].rows == "history"
        window, period = section.window or ("all" if takes_history else None), self.period.shifted(-back)
        start: datetime | None = period.start
        end = period.end
        if window == "all":
            start = None
        elif window is not None:
            start, end = (window.after(self.period.end, -times) for times in (back + 1, back))
        if section.horizon and not takes_history:
            start, end = start and section.horizon.after(start, -1), section.horizon.after(end, -1)
        return Span(start, end)

    def earlier_span(self, section: SectionSpec, name: str) -> Span | None:
        """The dates of that source's rows to compare the section's with. None if its own source has none earlier."""
        if (source := self.sources[name]) is not self.source_of(section):
            return Span(None, self.period.end)
        start = self.span(section).start
        return Span(None, start) if start and source.times is not None and source.count(Span(None, start)) else None

    def rows(self, section: SectionSpec) -> Table:
        source, span = self.source_of(section), self.span(section)
        source.refuse_empty(span)
        return source.rows(source.holds(span))

    def rows_with_outcomes(self, section: SectionSpec) -> Table:
        """The section's rows, less any whose `outcome_end` says that the outcome is not known yet."""
        source, table = self.source_of(section), self.rows(section)
        if not table.matches(OUTCOME_END):
            return table
        chosen = source.holds(self.span(section))
        is_known = (source.clock_times(OUTCOME_END) <= self.period.end).fill_null(False)
        if not (chosen & is_known).any():
            raise DataError(
                f"Every outcome's window is still open on {format_moment(self.period.end)}. Set horizon to its length."
            )
        if still_open := (chosen & ~is_known).sum():
            warn([note("outcome_open", f"{counted(still_open, 'row')} left out: the outcome's window is still open.")])
        return source.rows(chosen & is_known)

    def other_table(self, name: str) -> Table | FileSource:
        """A file, or a source with all of its rows, whatever their dates."""
        if name in self.sources:
            return self.sources[name].all_rows()
        (found := open_source(self.loaded.beside(name))).files()  # so that a missing file is refused before any work
        return found

    def table_or_column(self, section: SectionSpec, name: str) -> Table | FileSource | str:
        if name not in self.sources and self.source_of(section).table.matches(name):
            return name
        if not (name in self.sources or FILE_NAME.fullmatch(name) or self.loaded.beside(name).is_file()):
            raise DataError(f"{name!r} is no source, column or file. List ids in a file.")
        return self.other_table(name)

    def model(self, name: object) -> Model:
        """The model that an earlier section of this name fitted, or else a saved one."""
        return self.models[str(name)][0] if str(name) in self.models else load(self.loaded.beside(name))

    def refuse_training_rows(self, name: object, section: SectionSpec) -> None:
        if str(name) not in self.models or self.source_of(trained := self.models[str(name)][1]) is not self.source_of(
            section
        ):
            return
        source = self.source_of(section)
        if (source.holds(self.span(trained)) & source.holds(self.span(section))).any():
            raise DataError(
                f"The model {name!r} was fitted on these rows, and would look better on them than it is. Its own "
                "section shows it out of sample; here, name a saved model or other rows."
            )

    def fill_in(self, value: Any) -> Any:
        return fill_in(value, self.parameters)
