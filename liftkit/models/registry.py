"""The kinds of model. An entry here gives `lk.<name>`, `liftkit fit --kind <name>`, a report section, and loading.

An entry also serves `lk.target` and `lk.Classifier`. Entries name their code as text, so that `liftkit --help` can
list the kinds without importing them.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from liftkit.errors import DataError
from liftkit.lazy import resolve
from liftkit.messages import Option
from liftkit.parameters import BASE_RATE, CATEGORICAL, LEVEL, POSITIVE, SEED, WEIGHT, Parameter, Takes, choice


@dataclass(frozen=True)
class ModelKind:
    name: str
    fit: str  # the public function, which takes the data, the outcome, and `options`
    model: str  # the class of what it returns
    learner: str  # a `Learner`, whose arguments are the `options` beyond `FEATURE_OPTIONS`, and the seed
    options: tuple[Parameter, ...]
    is_binary: bool = True  # whether it gives one score, so that `target` needs no class to be named
    predicts_amount: bool = False  # whether that score is an expected amount, and not a probability

    def takes(self, name: str) -> bool:
        return any(name == option.name for option in self.options)

    def check_options(self, names: Collection[str]) -> None:
        """Refuse an option that this kind does not take, and the lack of one that it requires."""
        if others := [name for name in names if not self.takes(name)]:
            raise DataError(Option(others[0]), f" does not apply to a model of the kind {self.name}. Leave it out.")
        if lacking := [each for each in self.options if each.required and each.name not in names]:
            raise DataError(f"The {self.name} model needs ", Option(lacking[0].name), f". {lacking[0].help}")

    def fit_table(self, data: Any, outcome: str, **options: Any) -> Any:
        """Call the public function, for a caller that offers the options of every kind together."""
        self.check_options(options)
        return resolve(self.fit)(data, outcome, **options)


# Every kind takes these.
FEATURE_OPTIONS = (
    Parameter("features", Takes.FEATURES, "Columns, spline(age) or month:channel. Default: all but identifiers."),
    Parameter("exclude", Takes.COLUMNS, "What to leave out, such as leaks of the outcome."),
    CATEGORICAL,
    WEIGHT,
    choice("missing", "Give nulls a term of their own (the default), or leave their rows out.", "keep drop"),
    SEED,
)
_L1 = Parameter("l1", Takes.NUMBER_OR_CV, "Lasso penalty: a strength, or cv to choose one.")
_L2 = replace(_L1, name="l2", help="Ridge penalty: a strength, or cv to choose one.")
SOLVER_OPTIONS = _L1, _L2, choice("solver", "Default: auto.", "auto newton gradient sgd"), LEVEL
_YES_NO = POSITIVE, BASE_RATE
_ADDITIVE_OPTIONS = (
    Parameter("interactions", Takes.FLAG, "Additive models: search for interactions. Default: yes."),
    Parameter("monotone", Takes.DIRECTIONS, "Additive models: hold curves to one direction, as in recency=down."),
)

_KINDS = (
    ModelKind(
        "logistic",
        "models.glm.fit:logistic",
        "models.glm.results:LogisticModel",
        "models.glm.fit:LogisticLearner",
        (
            *FEATURE_OPTIONS,
            *_YES_NO,
            *SOLVER_OPTIONS,
            Parameter("firth", Takes.FLAG, "Logistic: Firth's penalty, with profile intervals."),
        ),
    ),
    ModelKind(
        "gam",
        "models.gam.fit:gam",
        "models.gam.results:GamModel",
        "models.gam.fit:GamLearner",
        (*FEATURE_OPTIONS, *_YES_NO, *_ADDITIVE_OPTIONS, LEVEL),
    ),
    ModelKind(
        "two_part",
        "models.two_part.fit:two_part",
        "models.two_part.results:TwoPartModel",
        "models.two_part.fit:TwoPartLearner",
        (*FEATURE_OPTIONS, BASE_RATE, *_ADDITIVE_OPTIONS, LEVEL),
        predicts_amount=True,
    ),
    ModelKind(
        "multinomial",
        "models.glm.fit:multinomial",
        "models.glm.results:MultinomialModel",
        "models.glm.fit:MultinomialLearner",
        (*FEATURE_OPTIONS, *SOLVER_OPTIONS, Parameter("reference", Takes.LABEL, "Multinomial: the baseline class.")),
        is_binary=False,
    ),
    ModelKind(
        "ordinal",
        "models.glm.fit:ordinal",
        "models.glm.results:OrdinalModel",
        "models.glm.fit:OrdinalLearner",
        (
            *FEATURE_OPTIONS,
            *SOLVER_OPTIONS,
            Parameter("order", Takes.LABELS, "Ordinal: every class, from the lowest up.", required=True),
        ),
        is_binary=False,
    ),
    ModelKind(
        "svm",
        "models.svm.fit:svm",
        "models.svm.results:SvmModel",
        "models.svm.fit:SvmLearner",
        (
            *FEATURE_OPTIONS,
            *_YES_NO,
            choice("kernel", "SVM: the kernel. Default: linear.", "linear poly rbf"),
            Parameter("c", Takes.NUMBER, "SVM: the cost of a row on the wrong side. Default: 1."),
            Parameter("gamma", Takes.NUMBER, "SVM: the kernel's sharpness. Default: 1 / terms."),
            Parameter("degree", Takes.WHOLE_NUMBER, "SVM: the polynomial's degree. Default: 3."),
        ),
    ),
)
MODEL_KINDS = {kind.name: kind for kind in _KINDS}
DEFAULT_KIND, DEFAULT_MULTICLASS_KIND = "logistic", "multinomial"
DEFAULT_TARGET_KIND = "gam"  # `target` is judged by its list, and `fit` by agreeing with R
