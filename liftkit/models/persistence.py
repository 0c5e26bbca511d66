"""Models as versioned JSON. The stored fields are those of the model's dataclasses."""

import dataclasses
import json
import math
import os
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import numpy as np

from liftkit.engine.arrays import Floats
from liftkit.errors import DataError
from liftkit.io.write import atomic_write

FORMAT = "liftkit-model"
VERSION = 2

Model = TypeVar("Model")


def as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {each.name: as_json(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, list) and value and dataclasses.is_dataclass(value[0]):
        return [as_json(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def save(model: Any, kind: str, path: str | os.PathLike[str]) -> None:
    document = {"format": FORMAT, "version": VERSION, "kind": kind, "model": as_json(model)}
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


def load(path: str | os.PathLike[str], kinds: dict[str, type[Model]]) -> Model:
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise DataError(f"Could not open the model {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(
            f"{path} is not a liftkit model, or is cut short. Name a file written by save or `liftkit fit`."
        )
    version, kind = document.get("version"), str(document.get("kind"))
    if version not in (1, VERSION) or kind not in kinds:
        raise DataError(
            f"{path} holds a {kind} model in format version {version!r}, and this liftkit reads "
            f"{', '.join(kinds)} models up to version {VERSION}. Upgrade liftkit to open a newer file."
        )
    try:
        stored = document.get("model")
        model: Model = _checked(_from_version_1(stored) if version == 1 else stored, kinds[kind], "model")
    except (ValueError, OverflowError) as error:
        cause = str(error).rstrip(".")
        raise DataError(f"The model {path} is damaged: {cause}. Restore the file, or fit and save again.") from error
    return model


def _from_version_1(stored: Any) -> Any:
    """Version 1 has no advice, and keeps its warnings of leaks among the notes."""
    if not isinstance(stored, dict) or not isinstance(stored.get("notes"), list):
        return stored
    leaks = [note for note in stored["notes"] if "looks like a leak" in str(note)]
    return stored | {"advice": {"event": None, "leaks": leaks, "cutoff": None}}


def _checked(value: Any, expected: Any, where: str) -> Any:
    """A JSON value as the annotated type."""
    if expected is Floats:
        numbers = np.array(value)
        if numbers.dtype.kind in "if" and np.isfinite(numbers).all():
            return numbers.astype(np.float64)
    elif isinstance(expected, UnionType):
        for option in get_args(expected):
            if _has_shape(value, option):
                return _checked(value, option, where)
    elif _has_shape(value, expected):
        if isinstance(value, dict):
            fields = dataclasses.fields(expected)
            return expected(
                **{each.name: _checked(value[each.name], each.type, f"{where}.{each.name}") for each in fields}
            )
        if isinstance(value, list):
            return [_checked(each, get_args(expected)[0], f"{where}[{place}]") for place, each in enumerate(value)]
        return value
    raise ValueError(f"{where} is missing or malformed")


def _has_shape(value: Any, expected: Any) -> bool:
    if dataclasses.is_dataclass(expected):
        return isinstance(value, dict) and set(value) == {each.name for each in dataclasses.fields(expected)}
    if expected is float:
        return type(value) in (int, float) and math.isfinite(value)
    return type(value) is (get_origin(expected) or expected)
