"""One period of one report: what its sections can ask for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from liftkit.campaign.panel.panel import OUTCOME_END
from liftkit.columns.durations import format_moment
from liftkit.errors import DataError
from liftkit.io.table import Table
from liftkit.models.base import Model
from liftkit.models.persistence import load
from liftkit.notes import warn
from liftkit.phrases import counted
from liftkit.reporting.config.parameters import fill_in
from liftkit.reporting.config.schema import SectionSpec
from liftkit.reporting.periods import Period
from liftkit.reporting.sources import ReportSource, Span

if TYPE_CHECKING:
    from liftkit.reporting.config.load import LoadedSpec


@dataclass
class RunContext:
    plan: "LoadedSpec"
    period: Period
    parameters: dict[str, Any]
    feeds: dict[str, ReportSource]
    reopened: Callable[[Period], "RunContext"]  # for another period, whose rows may be in another file
    models: dict[str, tuple[Model, SectionSpec]] = field(default_factory=dict)  # of the target sections so far

    def feed(self, section: SectionSpec) -> ReportSource:
        return self.feeds[self.plan.source_of(section)]

    def span(self, section: SectionSpec, back: int = 0) -> Span:
        """The period, or the `window` that ends with it, a `horizon` earlier. `back` takes the ones before."""
        window, period = section.window, self.period.shifted(-back)
        start: datetime | None = period.start
        end = period.end
        if window == "all":
            start = None
        elif window is not None:
            start, end = (window.after(self.period.end, -times) for times in (back + 1, back))
        if section.horizon:
            start, end = start and section.horizon.after(start, -1), section.horizon.after(end, -1)
        return Span(start, end)

    def rows(self, section: SectionSpec) -> Table:
        feed, span = self.feed(section), self.span(section)
        feed.refuse_empty(span)
        return feed.rows(feed.holds(span))

    def settled_rows(self, section: SectionSpec) -> Table:
        """Without those whose `outcome_end` says that their outcome's window is still open."""
        feed, table = self.feed(section), self.rows(section)
        if not table.matches(OUTCOME_END):
            return table
        chosen = feed.holds(self.span(section))
        is_settled = (feed.clock_times(OUTCOME_END) <= self.period.end).fill_null(False)
        if not (chosen & is_settled).any():
            raise DataError(
                f"Every outcome's window is still open on {format_moment(self.period.end)}. Set horizon to its length."
            )
        if still_open := (chosen & ~is_settled).sum():
            warn([f"{counted(still_open, 'row')} left out: the outcome's window is still open."])
        return feed.rows(chosen & is_settled)

    def model(self, name: object) -> Model:
        """That of an earlier target section, or a saved one."""
        return self.models[str(name)][0] if str(name) in self.models else load(self.plan.beside(name))

    def refuse_training_rows(self, name: object, section: SectionSpec) -> None:
        if str(name) not in self.models or self.feed(trained := self.models[str(name)][1]) is not self.feed(section):
            return
        feed = self.feed(section)
        if (feed.holds(self.span(trained)) & feed.holds(self.span(section))).any():
            raise DataError(
                f"The model {name!r} was fitted on these rows, and would look better on them than it is. Its own "
                "section shows it out of sample; here, name a saved model or other rows."
            )

    def filled(self, value: Any) -> Any:
        return fill_in(value, self.parameters)
