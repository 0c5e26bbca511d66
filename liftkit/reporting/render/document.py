"""A finished report, ready for any format."""

from dataclasses import dataclass, field

from liftkit.analyses.content import Content
from liftkit.reporting.history import AlertRecord, Entry
from liftkit.reporting.periods import Period


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    scope: str  # a sentence on which rows it used, if they are not the period's
    content: Content

    def file_name(self, suffix: str) -> str:
        """A section's name cannot hold a dot, so two sections never get the same file name."""
        return f"{self.name}.{suffix}" if suffix else self.name


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: list[Section]
    period: Period | None = None
    alerts: list[AlertRecord] = field(default_factory=list)
    earlier: list[Entry] = field(default_factory=list)
    footer: str = ""

    @property
    def findings(self) -> list[str]:
        return [finding for section in self.sections for finding in section.content.findings]

    @property
    def notable_alerts(self) -> list[AlertRecord]:
        return sorted(
            (each for each in self.alerts if each.status != "ok"), key=lambda each: (not each.is_firing, each.status)
        )
