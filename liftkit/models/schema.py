"""The saved-model format: the JSON fields of each record, and how objects are written to them and read from them.

Only the fields listed here are saved, so a new dataclass field changes no file. A change to these lists needs a new
`VERSION` and a migration in `persistence`.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from liftkit.lazy import resolve

FORMAT = "liftkit-model"
VERSION = 2

# A field's type is str, int, bool, float, None, ARRAY, a Record, [type] for a list, or a tuple of alternatives.
Fields = dict[str, Any]
ARRAY = np.ndarray  # of finite numbers, with any number of axes


@dataclass(frozen=True)
class Record:
    """A JSON object that holds exactly `fields`, and becomes an instance of the class that `cls` names."""

    cls: str
    fields: Fields
    attributes: dict[str, str] = field(default_factory=dict)  # for each field that the class names differently


_NUMBER_INPUT = Record(
    "models.features.columns:NumberInput", {"name": str, "is_date": bool, "mean": float, "had_nulls": bool}
)
_CATEGORY_INPUT = Record(
    "models.features.columns:CategoryInput",
    {"name": str, "any_case": bool, "levels": [str], "had_nulls": bool, "spellings": [str], "spelled_cells": [int]},
)
_TERM = Record(
    "models.features.terms:Term",
    {"feature": str, "numbers": [str], "knots": [float], "categories": [str], "shares": ARRAY}
    | {"term_cells": [int], "terms": [str], "means": ARRAY},
    {"term_cells": "estimated_cells", "terms": "coefficient_names"},
)
_ENCODER = Record(
    "models.features.encoder:Encoder",
    {"inputs": [(_NUMBER_INPUT, _CATEGORY_INPUT)], "parts": [_TERM]},
    {"parts": "terms"},
)
_SUMMARY = Record(
    "models.base:Summary",
    {"n": float, **dict.fromkeys(("events", "log_likelihood", "aic", "bic", "pseudo_r2"), (float, None))}
    | {"iterations": (int, None), "solver": (str, None), "l1": float, "l2": float},
)
_CUTOFF = Record("models.advice:Cutoff", {"depth": float, "min_score": float, "cost": float, "budget": (float, None)})
_ADVICE = Record("models.advice:Advice", {"event": (str, None), "leaks": [str], "cutoff": (_CUTOFF, None)})
_ESTIMATES = dict.fromkeys(("estimate", "low", "high", "std_error", "p_value"), [(float, None)])  # noqa: RUF024
_SUPPORT = {"deviations": ARRAY, "vectors": ARRAY, "weights": ARRAY, "intercept": float}
_EFFECT_SIZES = Record("models.importance:EffectSizes", {"features": [str], "sizes": ARRAY})
COEFFICIENTS = Record("models.features.linear_predictor:Coefficients", {"baselines": ARRAY, "slopes": ARRAY})

# Each model class takes one of these as its `saved_fields`, or adds its own fields to MODEL.
MODEL: Fields = {
    "outcome": str,
    "classes": [str],
    "encoder": _ENCODER,
    "summary": _SUMMARY,
    "notes": [str],
    "advice": _ADVICE,
}
MEASURED = MODEL | {"effect_sizes": (_EFFECT_SIZES, None)}  # for a model that is fitted `with_importance`
REGRESSION = MEASURED | {
    "coefficients": COEFFICIENTS,
    "gaps": ARRAY,
    "estimates": Record("models.glm.inference:Estimates", _ESTIMATES),
    "uncertainty": (Record("models.glm.inference:Uncertainty", {"errors": ARRAY, "correlations": ARRAY}), None),
    "level": float,
    "refit": Record("models.glm.base:Refit", {"weight": (str, None), "missing": str, "firth": bool}),
}
UPLIFT = REGRESSION | {"is_interaction": bool}
SVM = MEASURED | {
    "kernel": Record("models.svm.results:Kernel", {"name": str, "gamma": float, "degree": int}),
    "c": float,
    "solution": (COEFFICIENTS, Record("models.svm.results:Support", _SUPPORT)),
    "calibration_intercept": float,
    "calibration_slope": float,
}
_SHAPE = Record(
    "models.gam.predictor:Shape", {"column": str, **dict.fromkeys(("knots", "effects", "errors", "counts"), ARRAY)}
)
_TABLE = Record(
    "models.gam.predictor:Table",
    {"columns": [str], "groups": [[int]], "keys": [int], "effects": ARRAY, "counts": ARRAY},
)
ADDITIVE = Record("models.gam.predictor:AdditivePredictor", {"baseline": float, "shapes": [_SHAPE], "tables": [_TABLE]})
GAM = MODEL | {"predictor": ADDITIVE, "level": float}
_OWN_VALUE = Record("models.two_part.results:OwnValue", {"column": str, "mean_effect": float})
TWO_PART = MODEL | {"chance": (ADDITIVE, None), "size": (ADDITIVE, _OWN_VALUE), "value": (str, None), "level": float}


def model_record(cls: Any, reference: str = "") -> Record:
    """The record for a model class. Reading needs the `reference` that names the class."""
    return Record(reference, cls.saved_fields, {"gaps": "threshold_increments"})


def to_json(value: Any, expected: Any) -> Any:
    """Turn a value of the expected type into plain lists, dicts, text and numbers."""
    if isinstance(expected, tuple):
        records = (each for each in expected if isinstance(each, Record))
        expected = next((each for each in records if isinstance(value, resolve(each.cls))), None)
    if isinstance(expected, Record):
        return {
            name: to_json(getattr(value, expected.attributes.get(name, name)), each)
            for name, each in expected.fields.items()
        }
    if isinstance(expected, list):
        return [to_json(each, expected[0]) for each in value]
    return value.tolist() if expected is ARRAY else value


def from_json(value: Any, expected: Any, where: str) -> Any:
    """Check a JSON value against the expected type and build its object. A ValueError says `where` it is wrong."""
    for option in expected if isinstance(expected, tuple) else [expected]:
        if isinstance(option, Record) and isinstance(value, dict) and set(value) == set(option.fields):
            found = {name: from_json(value[name], each, f"{where}.{name}") for name, each in option.fields.items()}
            return resolve(option.cls)(**{option.attributes.get(name, name): each for name, each in found.items()})
        if isinstance(option, list) and isinstance(value, list):
            return [from_json(each, option[0], f"{where}[{place}]") for place, each in enumerate(value)]
        if option is ARRAY and (numbers := np.array(value)).dtype.kind in "if" and np.isfinite(numbers).all():
            return numbers.astype(np.float64)
        if option is float:
            if type(value) in (int, float) and math.isfinite(value):
                return value
        elif type(value) is option or value is option is None:
            return value
    raise ValueError(f"{where} is missing or malformed")
