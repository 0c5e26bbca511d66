"""A report's history.json and each period's manifest.json. A folder belongs to one report and one set of parameters."""

import json
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.reporting.periods import Unit

VERSION = 1
HISTORY, MANIFEST, INDEX = "history.json", "manifest.json", "index.html"
ANOTHER_FOLDER = "another folder with " + Option("out", ...)

Status = Literal["new", "continuing", "resolved", "ok", "unchecked"]
_Stored = TypeVar("_Stored", bound=BaseModel)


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
    """What the history keeps of one period. `period` is its first day, and `end` is the day after its last."""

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
    tables: dict[str, int]  # the number of rows in each table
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
    return _read(folder / MANIFEST, Manifest)


def _read(file: Path, kind: type[_Stored]) -> _Stored | None:
    try:
        document = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DataError(f"Could not read {file}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and document.get("format") == kind.model_fields["format"].default:
        if (version := document.get("version")) != VERSION:
            fault = f"{file} is in format version {version!r}, and this liftkit reads {VERSION}."
            raise DataError(fault, " Upgrade liftkit.", code="format_version")
        with suppress(ValidationError):
            return kind.model_validate(document)
    fault = f"{file} is damaged, or is not liftkit's."
    raise DataError(fault, " Restore it, move it away, or name ", ANOTHER_FOLDER, ".", code="damaged_history")


def read_history(folder: Path, report: Identity, sections: list[str] | None) -> History:
    """Read a folder's history, and refuse the folder if it belongs to another report.

    A period's manifest overrides history.json, which a killed run may have left out of date.
    """
    stored = _read(folder / HISTORY, History)
    manifests = [manifest for each in sorted(folder.glob("[0-9]" * 4 + "-??-??")) if (manifest := read_manifest(each))]
    history = History(report=report, periods=stored.periods if stored else [])
    if owner := next((each.report for each in (stored, *manifests) if each and each.report != report), None):
        fault = f"{folder} belongs to another report: {owner.name!r}, by {owner.unit}."
        advice = f' If it is this one under a new title, add name = "{owner.name}" to the spec.'
        raise DataError(fault, " Name ", ANOTHER_FOLDER, ".", advice * (owner.name != report.name), code="folder_taken")
    for manifest in manifests:
        history = history.with_entry(manifest.entry())
    if sections and history.periods and set(history.periods[-1].figures).isdisjoint(sections):
        fault = f"{folder} belongs to another report, of the same title but with other sections."
        advice = f' If it is this one, add name = "{report.name}" to the spec.'
        raise DataError(fault, " Name ", ANOTHER_FOLDER, ".", advice, code="folder_taken")
    return history
