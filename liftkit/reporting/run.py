"""`report`: from a spec and a date to a period's folder."""

import math
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from liftkit import __version__
from liftkit.columns.durations import format_moment
from liftkit.display.layouts import capitalised
from liftkit.engine import progress
from liftkit.errors import DataError
from liftkit.notes import collected_notes
from liftkit.phrases import counted, listed
from liftkit.reporting import mail, publish
from liftkit.reporting.alerts import check_alerts
from liftkit.reporting.config.load import load_spec
from liftkit.reporting.config.parameters import fill_in, folder_name
from liftkit.reporting.config.schema import LoadedSpec, SectionSpec
from liftkit.reporting.config.values import at_key, in_spec_words
from liftkit.reporting.context import RunContext
from liftkit.reporting.history import HISTORY, INDEX, MANIFEST, AlertRecord, History, Identity, Manifest, read_history
from liftkit.reporting.open_sources import SourceOpener, refuse_bad_sources
from liftkit.reporting.periods import Period, periods_for
from liftkit.reporting.render.document import Document, Section
from liftkit.reporting.render.files import summary_text, write_files
from liftkit.reporting.render.html import index_page
from liftkit.reporting.sections import SECTION_KINDS, open_arguments, sources_of, typed_arguments
from liftkit.reporting.sources import Span


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` wrote. After a backfill this is the last period, and `earlier` holds the others."""

    path: Path  # the period's folder
    period: str  # its first day
    findings: list[str]
    alerts: list[AlertRecord]
    notes: list[str]
    summary: str
    earlier: tuple["Report", ...] = ()

    @property
    def has_alerts(self) -> bool:
        return any(alert.is_firing for alert in self.alerts)

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"Note: {note}" for note in self.notes), f"Written to {self.path}."])


def report(
    spec: str | os.PathLike[str],
    *,
    as_of: object,
    out: str | os.PathLike[str] = "reports",
    parameters: Mapping[str, Any] | None = None,
    send: bool = True,
) -> Report:
    """Write the report of the last complete period before `as_of`, in a folder of `out` named for its first day.

    `as_of` is a date, or a pair of dates to backfill. A rerun replaces its period. If the spec has `[mail]`, the last
    period is sent, unless `send` is false. An empty or stale source raises `DataError`, and nothing is replaced.

        lk.report("weekly.toml", as_of="2025-11-19", out="reports").findings
    """
    loaded = load_spec(spec, parameters)
    periods = loaded.spec.periods(as_of)
    folder, opener, done = Path(out).expanduser() / folder_name(loaded.parameters), SourceOpener(loaded), list[Report]()
    faults: dict[str, DataError] = {}
    for period in periods:
        try:
            refuse_bad_sources(context := opener.context(period), as_of)
        except DataError as fault:  # a shutdown in the middle of a backfill should not stop the rest
            faults[period.key] = fault
            continue
        sections = [_section(context, section) for section in loaded.spec.sections]
        with publish.lock_folder(folder):
            document = _publish(context, sections, folder)
            message = _message(context, document, folder / period.key) if send and period == periods[-1] else None
        said = dict.fromkeys(note for section in sections for note in section.content.notes)
        notes = [", ".join(each.name for each in sections if note in each.content.notes) + ": " + note for note in said]
        notes += _still_running(loaded, as_of, period) if period == periods[-1] else []
        earlier = tuple(done) if period == periods[-1] else ()
        done.append(
            Report(
                folder / period.key,
                period.key,
                document.findings,
                document.alerts,
                notes,
                summary_text(document),
                earlier,
            )
        )
    if faults:
        written = f" Not written: {listed(faults, 10)}. Written: {counted(len(done), 'other period')}."
        raise DataError(next(iter(faults.values())).message, written * (len(periods) > 1))
    if message and (settings := loaded.spec.mail):
        progress.begin("Sending mail")
        mail.send(settings, message, loaded.beside(settings.ca_file) if settings.ca_file else None, done[-1].path)
    return done[-1]


def _still_running(loaded: LoadedSpec, as_of: object, period: Period) -> list[str]:
    """A scheduler whose clock is ahead of the report's gets an older period than it may expect, so we say so."""
    spec = loaded.spec
    if (meant := periods_for(as_of, spec.period, None, spec.lag)[-1]) <= period:
        return []
    return [
        f"This report is of {period.label}, because it is too early in {spec.timezone} for {meant.label}. For that "
        f"{spec.period}, run it later."
    ]


def _section(context: RunContext, section: SectionSpec) -> Section:
    kind = SECTION_KINDS[section.kind]
    arguments = open_arguments(context, section, typed_arguments(section, context.fill_in))
    with at_key(f"sections.{section.name}", kind.parameters.values()), collected_notes() as notes:
        content = kind.run(context, section, arguments)
    if content.model is not None:
        context.models[section.name] = content.model, section
    notes += [note for name in sources_of(context.loaded, section) for note in context.sources[name].notes]
    content.notes = [in_spec_words(note, kind.parameters.values()) for note in (*content.notes, *notes)]
    scope = ""
    if kind.analysis.rows is not None and context.source_of(section).times is None:
        scope = "All rows of the source, whatever the period."
    elif kind.analysis.rows == "history":
        scope = f"Rows {context.span(section)}."
    elif section.window or section.horizon:
        scope = f"Rows {context.span(section)}{', whose outcomes are now settled' if section.horizon else ''}."
    return Section(section.name, str(context.fill_in(section.title or capitalised(section.name))), scope, content)


def identity_of(loaded: LoadedSpec) -> Identity:
    parameters = {name: str(value) for name, value in loaded.parameters.items()}
    return Identity(name=loaded.spec.name or loaded.spec.title, unit=loaded.spec.period, parameters=parameters)


def _publish(context: RunContext, sections: list[Section], folder: Path) -> Document:
    loaded, period = context.loaded, context.period
    progress.begin(f"Writing the report of {period.label}")
    history = read_history(
        folder, identity_of(loaded), None if loaded.spec.name else [section.name for section in sections]
    )
    publish.refuse_foreign_files(folder, period.key)
    earlier = history.before(period.start.date())
    alerts = check_alerts(context, {section.name: section.content.measures for section in sections}, earlier)
    rows = {name: source.count(Span(period.start, period.end)) for name, source in context.sources.items()}
    subtitle = " · ".join([period.label, *(f"{name}: {value}" for name, value in loaded.parameters.items())])
    sources = ", ".join(f"{name} ({counted(count, 'row')})" for name, count in rows.items())
    window = f"from {format_moment(period.start)} up to {format_moment(period.end)}, {loaded.spec.timezone}"
    footer = f"Changes are from the {period.unit} before. The period runs {window}. Sources: {sources}."
    document = Document(str(context.fill_in(loaded.spec.title)), subtitle, sections, period, alerts, earlier, footer)

    with publish.atomic_publish(folder, period.key) as draft:
        own = draft / period.key
        manifest = _manifest(context, document, history, rows, write_files(document, own), own)
        (own / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        history = history.with_entry(manifest.entry())
        (draft / HISTORY).write_text(history.model_dump_json(indent=1) + "\n", encoding="utf-8")
        title = str(
            fill_in(
                loaded.spec.title,
                loaded.parameters | dict.fromkeys(context.parameters.keys() - loaded.parameters.keys(), ""),
            )
        )
        (draft / INDEX).write_text(index_page(title, history, folder, document), encoding="utf-8")
    return document


def _manifest(
    context: RunContext,
    document: Document,
    history: History,
    rows: dict[str, int],
    tables: dict[str, int],
    folder: Path,
) -> Manifest:
    def finite(value: float | None) -> float | None:
        return value if value is not None and math.isfinite(value) else None

    libraries = {name: version(name) for name in ("polars", "duckdb", "numpy", "numba")}
    return Manifest(
        period=context.period.start.date(),
        end=context.period.end.date(),
        rows=rows,
        figures={
            each.name: {figure.key: finite(figure.value) for figure in each.content.figures}
            for each in document.sections
        },
        findings=document.findings,
        alerts=document.alerts,
        report=history.report,
        title=document.title,
        timezone=context.loaded.spec.timezone,
        spec_sha256=context.loaded.sha256,
        versions={"liftkit": __version__, "python": platform.python_version(), **libraries},
        tables=tables,
        files=sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()),
    )


def _message(context: RunContext, document: Document, folder: Path) -> bytes | None:
    settings, firing = context.loaded.spec.mail, sum(alert.is_firing for alert in document.alerts)
    has_news = firing or any(alert.status == "resolved" for alert in document.alerts)
    if settings is None or (settings.when == "alerts" and not has_news):
        return None
    headline = next(iter(document.findings), "")
    subject = f"{document.title}, {context.period.label}" + (f": {headline}" if headline else "")
    if settings.subject is not None:
        subject = str(fill_in(settings.subject, context.parameters | {"headline": headline}))
    if firing:
        subject = f"[{counted(firing, 'alert')}] {subject}"
    return mail.build_message(settings, subject, folder)
