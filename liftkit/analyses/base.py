"""The record that defines an analysis. Its Python name, command, report section and page are all made from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from liftkit.display.layouts import PLAIN, Layout
from liftkit.parameters import Parameter, Takes


@dataclass(frozen=True)
class Analysis:
    """Code is named by text, such as "metrics.gains:gains", so that `liftkit --help` need not import it."""

    name: str  # the section's kind, and with dashes the command
    function: str  # it takes the data first, and then the parameters by name
    help: str  # one line on the question that it answers, and any more after a blank line
    example: str  # what follows the command's name in an example
    parameters: tuple[Parameter, ...]

    # What it returns: one table with this layout, or an object whose attributes are tables. The first is the main one.
    layout: Layout = PLAIN
    tables: Mapping[str, Layout] = field(default_factory=dict)
    headline: Callable[[Any], str] | None = None  # what the command says about the result

    title: str = ""  # of its page
    describe: str = "analyses.content:describe_table"  # makes the page's findings, figures and charts from a `Call`

    # Which rows of its source a section gets: those of the period, those whose outcome became known in the period,
    # or all up to the period's end. None means that the function takes no data.
    rows: Literal["period", "outcome known", "history"] | None = "period"
    alerts: tuple[str, ...] = ()  # the kinds of alert that can watch its section

    command: str = ""  # if it is not the name
    run: str = "analyses.run:call_function"  # makes the call. Empty if both its command and section are written out

    @property
    def command_name(self) -> str:
        return self.command or self.name.replace("_", "-")

    @property
    def fits_model(self) -> bool:
        return any(each.takes is Takes.FEATURES for each in self.parameters)


@dataclass(frozen=True)
class Call:
    """One finished run of an analysis."""

    data: Any
    arguments: dict[str, Any]  # by parameter name
    result: Any
    layout: Layout = PLAIN
