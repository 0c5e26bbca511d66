"""Saved models. The files in `saved/` pin each format version: add to them, and never write them again."""

import dataclasses
import inspect
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import liftkit as lk
from liftkit.lazy import resolve
from liftkit.models import schema
from liftkit.models.registry import MODEL_KINDS
from tests.models.generated import fitted, graded

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")

SAVED = Path(__file__).parent / "saved/v1"
NAMES = ["logistic", "multinomial", "ordinal", "svm-linear", "svm-rbf", "uplift"]
CURRENT = SAVED.parent / f"v{schema.VERSION}"
CLASSES = {name: resolve(kind.model) for name, kind in MODEL_KINDS.items()} | {"uplift": lk.UpliftModel}


def described(expected):
    """A field's type as JSON, with only what a file shows: no name of a class or of an attribute."""
    if isinstance(expected, schema.Record):
        return {name: described(each) for name, each in expected.fields.items()}
    if isinstance(expected, tuple):
        return {"one of": list(map(described, expected))}
    return list(map(described, expected)) if isinstance(expected, list) else getattr(expected, "__name__", None)


@pytest.mark.parametrize("kind", CLASSES)
def test_the_format_changes_only_with_its_version(kind):
    fields = described(schema.model_record(CLASSES[kind]))
    pinned = json.loads((CURRENT / "fields.json").read_bytes())
    assert kind in pinned, f"Add this to {CURRENT}/fields.json: {json.dumps({kind: fields})}"
    assert fields == pinned[kind], "The saved format changed. Raise schema.VERSION, and add a migration."


@pytest.mark.parametrize("name", [*NAMES, "campaign", "measured", "gam"])
def test_a_current_file_is_written_again_as_it_was(name, tmp_path):
    lk.load(CURRENT / f"{name}.json").save(tmp_path / "model.json")
    written, pinned = (path.read_text(encoding="utf-8") for path in (tmp_path / "model.json", CURRENT / f"{name}.json"))
    assert written == pinned


@pytest.mark.parametrize("name", NAMES)
def test_a_version_1_file_loads_whole(name):
    assert lk.load(SAVED / f"{name}.json") == lk.load(SAVED.parent / f"v2/{name}.json")


def test_a_new_dataclass_field_changes_no_file(monkeypatch, tmp_path):
    @dataclasses.dataclass(frozen=True, eq=False, repr=False)
    class Wider(lk.LogisticModel):
        added: int = 7

    monkeypatch.setattr("liftkit.models.glm.results.LogisticModel", Wider)
    model = lk.load(CURRENT / "logistic.json")
    model.save(tmp_path / "model.json")
    assert model.added == 7
    assert json.loads((tmp_path / "model.json").read_bytes()) == json.loads((CURRENT / "logistic.json").read_bytes())


def test_a_field_that_is_not_saved_has_a_default():
    def check(expected):
        if isinstance(expected, schema.Record):
            saved = {expected.attributes.get(name, name): None for name in expected.fields}
            inspect.signature(resolve(expected.cls)).bind(**saved)
            expected = list(expected.fields.values())
        for each in expected if isinstance(expected, list | tuple) else []:
            check(each)

    for kind in MODEL_KINDS.values():
        check(schema.model_record(resolve(kind.model), kind.model))


def test_a_path_of_the_wrong_type():
    model = lk.load(SAVED / "logistic.json")
    for call in (lk.load, model.save, lambda path: model.predict_to(SAVED / "rows.csv", path)):
        with pytest.raises(lk.DataError, match="path must name a file"):
            call(7)


@pytest.mark.parametrize("name", NAMES)
def test_a_version_1_file_scores_as_it_did(name):
    model, expected = lk.load(SAVED / f"{name}.json"), json.loads((SAVED / "scores.json").read_bytes())[name]
    np.testing.assert_allclose(model.predict(SAVED / "rows.csv").to_numpy(), expected, rtol=1e-12)
    assert model.kind == name.split("-")[0] and model.notes[0] in repr(model)


def test_a_version_1_files_doubt_about_a_leak_stays_with_its_lists(file):
    text = (SAVED / "logistic.json").read_text(encoding="utf-8")
    model = lk.load(file(text.replace('"notes": [', '"notes": ["\'x\' looks like a leak.", '), "model.json"))
    with pytest.warns(lk.LiftkitWarning, match="'x' looks like a leak"):
        lk.select(SAVED / "rows.csv", model=model, n=1, salt="a")
    assert [each.code for each in model.advice.leaks] == ["leak"] and model.notes[0].code == "leak"


def test_a_version_2_file_lists_whom_it_did():
    listed = lk.select(SAVED / "rows.csv", model=SAVED.parent / "v2/campaign.json", salt="a")
    assert listed["id"].to_list() == [4, 1, 7, 5, 8, 2]


@pytest.mark.parametrize(
    ("kind", "options"),
    [("logistic", {}), ("logistic", {"l1": 0.01}), ("multinomial", {}), ("ordinal", {}), ("svm", {"kernel": "poly"})],
)
def test_a_saved_model_is_the_same_model(tmp_path, kind, options):
    data = graded(500).with_columns(pl.when(pl.col("z") < 2).then("x"), copy=pl.col("z"), 도시=pl.col("z") > 1)
    model = fitted(kind, data, **options)
    model.save(tmp_path / "model.json")
    loaded = lk.load(tmp_path / "model.json")
    assert loaded == model != fitted(kind, data[1:], **options)
    assert loaded.terms.equals(model.terms) and loaded.predict(data).equals(model.predict(data))
    assert loaded.explain(data).equals(model.explain(data))
    assert json.loads((tmp_path / "model.json").read_bytes())["version"] == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "version 3.*Upgrade"),
        ('"liftkit-model"', '"other"', "not a liftkit model"),
        ("}}}", "", "cut short"),
        ('"baselines"', '"base"', "damaged"),
        ('"level": 0.95', '"level": NaN', "model.level is missing or malformed"),
        ('"levels": ["a", ', '"levels": [', "damaged"),
        ('"levels": ["a", ', '"levels": [7, ', r"levels\[0\]"),
        ('"slopes": [[', '"slopes": [[1.0, ', "one coefficient for each term"),
    ],
)
def test_a_damaged_or_newer_file(file, old, new, message):
    text = (SAVED / "logistic.json").read_text(encoding="utf-8")
    with pytest.raises(lk.DataError, match=message):
        lk.load(file(text.replace(old, new), "model.json"))


@given(name=st.sampled_from(NAMES), choices=st.data())
def test_any_damage_is_refused_or_harmless(tmp_path_factory, name, choices):
    document = json.loads((SAVED / f"{name}.json").read_bytes())
    holder, key = document, "model"
    while isinstance(holder[key], dict | list) and holder[key] and choices.draw(st.integers(0, 7)):
        holder = holder[key]
        key = choices.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = choices.draw(st.sampled_from([None, [], [[]], "x", -1, 0, 7, True, {}, [1.5], ["x"]]))
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    try:
        model = lk.load(path)
        scores = model.predict(SAVED / "rows.csv").to_numpy()
    except lk.DataError:
        return
    lowest = -1 if name == "uplift" else 0  # a difference of two probabilities
    assert ((scores >= lowest) & (scores <= 1)).all() and model.title in repr(model)


def test_a_missing_model_file(tmp_path):
    with pytest.raises(lk.DataError, match="Could not open the model"):
        lk.load(tmp_path / "none.json")
