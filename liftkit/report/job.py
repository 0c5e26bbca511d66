"""One period of one report: what its sections can ask for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from liftkit.campaign.panel import OUTCOME_END
from liftkit.data.table import Table
from liftkit.data.values.durations import shown
from liftkit.errors import DataError, counted, warn
from liftkit.models.kinds import load
from liftkit.models.model import Model
from liftkit.report.feeds import Feed, Span
from liftkit.report.parameters import filled
from liftkit.report.periods import Period
from liftkit.report.spec import SectionSpec

if TYPE_CHECKING:
    from liftkit.report.plan import Plan


@dataclass
class Job:
    plan: "Plan"
    period: Period
    parameters: dict[str, Any]
    feeds: dict[str, Feed]
    reopened: Callable[[Period], "Job"]  # for another period, whose rows may be in another file
    models: dict[str, tuple[Model, SectionSpec]] = field(default_factory=dict)  # of the target sections so far

    def feed(self, section: SectionSpec) -> Feed:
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
                f"Every outcome's window is still open on {shown(self.period.end)}. Set horizon to its length."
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
        return filled(value, self.parameters)
