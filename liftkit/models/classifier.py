"""`Classifier`: liftkit's models as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import polars as pl

from liftkit.columns.names import Names
from liftkit.engine.arrays import Array, Floats
from liftkit.errors import DataError, needs_extra
from liftkit.io.source import open_table
from liftkit.messages import Message, Option
from liftkit.models.glm.problem import Strength
from liftkit.models.registry import DEFAULT_KIND, DEFAULT_MULTICLASS_KIND, MODEL_KINDS
from liftkit.validation import check_choice

with needs_extra("sklearn", "Classifier"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """For `Pipeline`, `cross_val_score` and `GridSearchCV`. A frame may hold text, dates and nulls.

    `kind="auto"` is logistic for two classes and multinomial for more. An array's columns are `x0`, `x1` and so on.
    The other arguments are those of the kind's own function, and `options` holds any that are not named here. The
    fitted model is `model_`.

        cross_val_score(lk.Classifier(l2=0.01), customers.drop("responded"), customers["responded"], scoring="roc_auc")
    """

    def __init__(
        self,
        kind: str = "auto",
        features: Names | None = None,
        *,
        exclude: Names = (),
        categorical: Names = (),
        missing: str = "keep",
        l1: Strength = 0,
        l2: Strength = 0,
        firth: bool = False,
        base_rate: float | None = None,
        solver: str = "auto",
        order: Sequence[object] | None = None,
        kernel: str = "linear",
        c: float = 1.0,
        gamma: float | None = None,
        degree: int = 3,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.kind, self.features, self.exclude, self.categorical = kind, features, exclude, categorical
        self.missing, self.l1, self.l2, self.firth, self.base_rate = missing, l1, l2, firth, base_rate
        self.solver, self.order, self.seed, self.options = solver, order, seed, options
        self.kernel, self.c, self.gamma, self.degree = kernel, c, gamma, degree

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = str(self.kind) not in MODEL_KINDS or not MODEL_KINDS[self.kind].is_binary
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice(
            "kind", self.kind, ("auto", *(name for name, each in MODEL_KINDS.items() if not each.predicts_amount))
        )
        if not isinstance(self.options, dict | None):
            raise DataError(Option("options"), f" must be a dict of the kind's arguments; got {self.options!r}.")
        order = self.order if self.order is not None else _own_order(y)
        frame, y = self._frame(X, reset=True), column_or_1d(y, warn=True)
        if y.dtype == object and all(isinstance(each, Decimal) for each in y):  # as a database's NUMERIC arrives
            y = y.astype(float)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        default = DEFAULT_KIND if len(self.classes_) <= 2 else DEFAULT_MULTICLASS_KIND
        kind = MODEL_KINDS[default if self.kind == "auto" else self.kind]
        defaults = Classifier().get_params()
        options = {name: value for name, value in self.get_params().items() if value is not defaults[name]}
        options = {name: value for name, value in options.items() if np.ndim(value) or value != defaults[name]}
        options.pop("kind", None)
        options |= options.pop("options", {})
        if kind.takes("order"):
            if order is None and self.classes_.dtype.kind in "OSU":
                raise DataError(
                    "An ordinal model of text needs ", Option("order"), ": every class, from the lowest up."
                )
            order = self.classes_.tolist() if order is None else list(order)
            if sorted(order, key=str) != sorted(self.classes_.tolist(), key=str):
                fault = f" must list each class of y once: {self.classes_.tolist()}; got {order}."
                raise DataError(Option("order"), fault)
            options["order"] = [self.classes_.tolist().index(each) for each in order]

        # The outcome and the weight need names that no feature has.
        outcome, weight = (name + "_" * max(map(len, frame.columns)) * (name in frame.columns) for name in ("y", "w"))
        columns = {each.name: each for each in frame} | {outcome: codes}
        if sample_weight is not None:
            columns[weight], options["weight"] = np.asarray(sample_weight, float), weight
        model = kind.fit_table(columns, outcome, **options)
        # The model was fitted on class numbers. Restore the names, and drop the note that gives the numbers.
        notes = [each for each in model.notes if Message(each).code != "score_meaning"]
        codes = np.array([0, 1] if model.is_binary else model.classes, int)
        self.model_ = replace(model, classes=list(map(str, self.classes_[codes])), notes=notes)
        self._columns = np.argsort(codes)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        scores = self.model_.predict(self._frame(X, reset=False))
        if isinstance(scores, pl.Series):
            return np.column_stack([1 - scores.to_numpy(), scores.to_numpy()])
        return np.asarray(scores.to_numpy()[:, self._columns])

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _frame(self, X: Any, *, reset: bool) -> pl.DataFrame:
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = open_table(X)
            return table.read(table.columns)
        X = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        X = X.toarray() if hasattr(X, "toarray") else X
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])])
        table = open_table(dict(zip(names, X.T, strict=True)))
        return table.read(table.columns)


def _own_order(y: Any) -> list[object] | None:
    """The order of a polars Enum or an ordered pandas categorical, without the classes that no row has."""
    dtype = getattr(y, "dtype", None)
    if not (isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False)):
        return None
    present = set(y)
    return [each for each in y.dtype.categories if each in present]
