"""`load`: opening a saved model, and migrating one that an older version wrote. The format is in `schema`."""

import json
import os
from dataclasses import replace
from typing import Any

from liftkit.errors import DataError
from liftkit.lazy import resolve
from liftkit.models.base import Model, as_path
from liftkit.models.registry import MODEL_KINDS
from liftkit.models.schema import FORMAT, VERSION, from_json, model_record
from liftkit.notes import note


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `save` wrote. The file is plain JSON: opening it runs no code."""
    file = as_path(path)
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise DataError(f"Could not open the model {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        advice = "Name a file written by save or `liftkit fit`."
        raise DataError(f"{path} is not a liftkit model, or is cut short. {advice}", code="not_a_model")
    classes = {name: kind.model for name, kind in MODEL_KINDS.items()} | {"uplift": "models.uplift:UpliftModel"}
    version, kind, saved = document.get("version"), str(document.get("kind")), document.get("model")
    if version not in (*_MIGRATIONS, VERSION) or kind not in classes:
        raise DataError(
            f"{path} holds a {kind} model in format version {version!r}, and this liftkit reads "
            f"{', '.join(classes)} models up to version {VERSION}. Upgrade liftkit to open a newer file.",
            code="newer_model",
        )
    try:
        for older in range(int(version), VERSION):
            saved = _MIGRATIONS[older](saved)
        model: Model = from_json(saved, model_record(resolve(classes[kind]), classes[kind]), "model")
    except (ValueError, OverflowError) as error:
        fault = f"The model {path} is damaged: {str(error).rstrip('.')}."
        raise DataError(f"{fault} Restore the file, or fit and save again.", code="damaged_model") from error
    leaks: list[str] = [note("leak", text) for text in model.advice.leaks]  # a file keeps only the text of a note
    notes: list[str] = [note("leak" if text in leaks else "saved_note", text) for text in model.notes]
    return replace(model, notes=notes, advice=replace(model.advice, leaks=leaks))


def _from_version_1(saved: Any) -> Any:
    """Version 1 has no advice or importance. Its leak warnings are among the notes, in wording that is part of it."""
    if not isinstance(saved, dict) or not isinstance(saved.get("notes"), list):
        return saved
    leaks = [text for text in saved["notes"] if "looks like a leak" in str(text)]
    return saved | {"advice": {"event": None, "leaks": leaks, "cutoff": None}, "effect_sizes": None}


_MIGRATIONS = {1: _from_version_1}  # each takes a model's JSON from that version to the next
