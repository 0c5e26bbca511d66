"""What a report remembers of each period, as versioned JSON. A folder's history is of one report and its parameters."""

import json
from datetime import date
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from liftkit.errors import DataError
from liftkit.reporting.periods import Unit

VERSION = 1
HISTORY, MANIFEST, INDEX = "history.json", "manifest.json", "index.html"

Status = Literal["new", "continuing", "resolved", "ok", "unchecked"]


class Identity(BaseModel):
    name: str
    unit: Unit
    parameters: dict[str, str]


class AlertRecord(BaseModel):
    key: str
    status: Status
    message: str

    @property
    def is_firing(self) -> bool:
        return self.status in ("new", "continuing")


class Entry(BaseModel):
    """One period. `end` is the day after its last."""

    period: date
    end: date
    rows: dict[str, int]
    figures: dict[str, dict[str, float | None]]  # by section
    findings: list[str]
    alerts: list[AlertRecord]


class Manifest(Entry):
    format: Literal["liftkit-report"] = "liftkit-report"
    version: int = VERSION
    report: Identity
    title: str
    timezone: str
    spec_sha256: str
    versions: dict[str, str]
    tables: dict[str, int]  # rows in each
    files: list[str]

    def entry(self) -> Entry:
        return Entry.model_validate(self.model_dump())


class History(BaseModel):
    format: Literal["liftkit-history"] = "liftkit-history"
    version: int = VERSION
    report: Identity
    periods: list[Entry] = []

    def with_entry(self, entry: Entry) -> "History":
        others = [each for each in self.periods if each.period != entry.period]
        return History(report=self.report, periods=sorted([*others, entry], key=lambda each: each.period))

    def before(self, period: date) -> list[Entry]:
        return [each for each in self.periods if each.period < period]


def read_manifest(folder: Path) -> Manifest | None:
    return Manifest.model_validate(found) if (found := _read(folder / MANIFEST, Manifest)) else None


def _read(file: Path, kind: type[Manifest] | type[History]) -> Any:
    try:
        document = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DataError(f"Could not read {file}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and document.get("format") == kind.model_fields["format"].default:
        if document.get("version") != VERSION:
            raise DataError(
                f"{file} is in format version {document.get('version')!r}, and this liftkit reads {VERSION}. Upgrade "
                "liftkit."
            )
        try:
            return kind.model_validate(document)
        except ValidationError:
            pass
    raise DataError(
        f"{file} is damaged, or is not liftkit's. Restore it, move it away, or name another folder with --out."
    )


def read_history(folder: Path, report: Identity, sections: list[str] | None) -> History:
    """Refuses a folder that another report has. A period's own manifest is the truth, if a run was cut short."""
    stored: History | None = _read(folder / HISTORY, History)
    manifests = [manifest for each in sorted(folder.glob("[0-9]" * 4 + "-??-??")) if (manifest := read_manifest(each))]
    history = History(report=report, periods=stored.periods if stored else [])
    for owner in (each.report for each in (stored, *manifests) if each):
        if owner != report:
            way_out = f' If it is this one under a new title, add name = "{owner.name}" to the spec.' * (
                owner.name != report.name
            )
            raise DataError(
                f"{folder} belongs to another report: {owner.name!r}, by {owner.unit}. Name another folder with "
                f"--out.{way_out}"
            )
    for manifest in manifests:
        history = history.with_entry(manifest.entry())
    if sections and history.periods and set(history.periods[-1].figures).isdisjoint(sections):
        raise DataError(
            f"{folder} belongs to another report, of the same title but with other sections. Name another folder with "
            f'--out. If it is this one, add name = "{report.name}" to the spec.'
        )
    return history
