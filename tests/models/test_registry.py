"""The registry of model kinds: each entry agrees with its code, and a new kind needs one module and one entry."""

import inspect
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import liftkit as lk
from liftkit.lazy import resolve
from liftkit.models import schema
from liftkit.models.base import BinaryModel, Summary
from liftkit.models.features.fit_encoder import fit_encoder
from liftkit.models.learner import BinaryLearner
from liftkit.models.read_training import FeatureOptions, read_training
from liftkit.models.registry import FEATURE_OPTIONS, MODEL_KINDS, ModelKind
from liftkit.parameters import BASE_RATE, POSITIVE, Parameter, Takes
from tests.models.generated import customers

pytestmark = pytest.mark.filterwarnings("ignore::liftkit.LiftkitWarning")


@dataclass(frozen=True, eq=False, repr=False)
class ToyModel(BinaryModel):
    """Its log odds are a fixed slope times the first feature."""

    kind, saved_fields = "toy", schema.MODEL | {"slope": float}
    title, terms = "Toy model", pl.DataFrame()

    slope: float

    def _predictors(self, encoded, rows):
        return self.slope * encoded[self.columns[0]].values[None]


@dataclass(frozen=True)
class ToyLearner(BinaryLearner):
    slope: float = 1.0

    def fit(self, training):
        encoder, _, _, notes = fit_encoder(training)
        rows, totals = training.metadata, training.class_totals()
        summary, notes = Summary(float(totals.sum()), float(totals[1])), rows.model_notes(rows.event_meaning(), *notes)
        return ToyModel(rows.outcome, rows.classes.names, encoder, summary, notes, self.slope)


def toy(
    data,
    outcome,
    features=None,
    *,
    slope=1.0,
    exclude=(),
    categorical=(),
    positive=None,
    weight=None,
    missing="keep",
    base_rate=None,
    seed=0,
):
    learner = ToyLearner(slope, positive=positive, base_rate=base_rate, seed=seed)
    options = FeatureOptions(features, exclude, categorical, weight, missing)
    return learner.fit(read_training(data, outcome, learner.read_classes, options))


SLOPE = Parameter("slope", Takes.NUMBER, "Toy: the slope.")
TOY = ModelKind("toy", "toy:toy", "toy:ToyModel", "toy:ToyLearner", (*FEATURE_OPTIONS, POSITIVE, BASE_RATE, SLOPE))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(sys.modules, "liftkit.toy", sys.modules[__name__])
    monkeypatch.setitem(MODEL_KINDS, "toy", TOY)


@pytest.mark.parametrize("kind", [*MODEL_KINDS.values(), TOY], ids=lambda kind: kind.name)
def test_an_entry_agrees_with_its_function_learner_and_model(kind):
    arguments = dict(list(inspect.signature(resolve(kind.fit)).parameters.items())[2:])
    assert sorted(each.name for each in kind.options) == sorted(arguments)
    required = {name for name, each in arguments.items() if each.default is each.empty}
    assert {each.name for each in kind.options if each.required} == required

    learners = inspect.signature(resolve(kind.learner)).parameters
    own = set(arguments) - set(inspect.signature(FeatureOptions).parameters)
    assert own <= set(learners)
    assert all(learners[name].default == arguments[name].default for name in own - required)
    assert (resolve(kind.model).kind, resolve(kind.model).is_binary) == (kind.name, kind.is_binary)


def test_a_new_kind_fits_targets_saves_and_loads(tmp_path):
    data = customers(600)
    expected = 1 / (1 + np.exp(-2 * data["x"].to_numpy()))
    np.testing.assert_allclose(TOY.fit_table(data, "y", slope=2.0).predict(data), expected)

    campaign = lk.target(data, "y", model="toy", slope=2.0, cost=1, value=4, incrementality=1)
    np.testing.assert_allclose(campaign.scores["score"], expected)
    assert lk.target(data, "y", model=toy).model.slope == 1

    campaign.model.save(tmp_path / "toy.json")
    loaded = lk.load(tmp_path / "toy.json")
    assert loaded == campaign.model and loaded.slope == 2 and loaded.advice.cutoff is not None
    assert loaded.explain(data, top=1)["feature"].unique().to_list() == ["x"]

    classifier = lk.Classifier("toy", options={"slope": 2.0}).fit(data.drop("y"), data["y"])
    np.testing.assert_allclose(classifier.predict_proba(data.drop("y"))[:, 1], expected)


def test_an_option_of_another_kind_is_refused():
    with pytest.raises(lk.DataError, match="l2 does not apply to a model of the kind toy") as raised:
        lk.target(customers(200), "y", model="toy", l2=0.1)
    assert [each.name for each in raised.value.options] == ["l2"]


def test_a_public_function_takes_no_internal_training_data():
    options = FeatureOptions(None, (), (), None, "keep")
    training = read_training(customers(200), "y", ToyLearner().read_classes, options).in_memory()
    with pytest.raises(lk.DataError):
        lk.logistic(training, "y")
