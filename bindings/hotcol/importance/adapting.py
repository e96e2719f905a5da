"""Whatever predicts, as an estimator that scikit-learn's scorers take."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from hotcol.importance.lineage import is_own
from hotcol_engine.errors import HotcolError
from hotcol_kernels.jit import Array


class Function(BaseEstimator):
    """`booster` is the LightGBM or XGBoost Booster that the function calls, if there is one."""

    def __init__(self, function: Callable[[Any], Any], booster: Any, classes: Any = None) -> None:
        self.function, self.booster, self.classes = function, booster, classes
        if classes is not None:
            self.classes_ = classes

    def predict(self, X: Any) -> Array:
        return np.asarray(self.function(X))


class _Regressor(RegressorMixin, Function):
    pass


class _Labeller(ClassifierMixin, Function):
    pass


class _Classifier(_Labeller):
    def predict_proba(self, X: Any) -> Array:
        shares = np.asarray(self.function(X))
        return np.c_[1 - shares, shares] if shares.size == len(shares) else shares

    def predict(self, X: Any) -> Array:
        labels: Array = self.classes_.take(self.predict_proba(X).argmax(axis=1))
        return labels


def as_estimator(model: Any, X: Any, y: Any, scoring: Any) -> tuple[Any, Any]:
    """The estimator to score, and the scoring. A function's kind is read off what it returns."""
    if is_own(model, "GridSearchCV", "RandomizedSearchCV") and hasattr(model, "best_estimator_"):
        if scoring is None and not isinstance(model.scoring, str | None):
            return model, scoring
        return model.best_estimator_, model.scoring if scoring is None else scoring
    if hasattr(model, "__sklearn_tags__") or (hasattr(model, "score") and scoring is None):
        return model, scoring
    if callable(scoring) and not hasattr(scoring, "_response_method"):
        return model, scoring  # which the user's own scorer knows how to call
    function, booster = getattr(model, "predict", model), None
    if not callable(function):
        raise HotcolError(
            f"model must be a fitted model or a function, not {type(model).__name__}."
        )
    if y is None:
        raise HotcolError("y is needed, to score what the model predicts.")
    if isinstance(model, getattr(sys.modules.get("xgboost"), "Booster", ())):
        function, booster = getattr(model, "inplace_predict"), model  # noqa: B009
    elif isinstance(model, getattr(sys.modules.get("lightgbm"), "Booster", ())):
        booster = model
    elif hasattr(model, "predict_proba"):
        function = model.predict_proba
    made, y = np.asarray(function(X)), np.asarray(y)
    classes = getattr(model, "classes_", None)
    classes = np.unique(y) if classes is None else np.asarray(classes)
    if y.ndim > 1 or _of_errors(scoring):
        return _Regressor(function, booster), scoring
    if made.dtype.kind == "f" and made.size > len(made):
        classes = classes if len(classes) == made.shape[1] else np.arange(made.shape[1])
        return _Classifier(function, booster, classes), scoring
    if made.dtype.kind == "f" and len(classes) == 2 and made.min() >= 0 and made.max() <= 1:
        return _Classifier(function, booster, classes), scoring
    few = y.dtype.kind not in "iuf" or len(classes) <= max(2, len(y) // 10)
    if made.dtype.kind != "f" and few:
        return _Labeller(function, booster, classes), scoring
    return _Regressor(function, booster), scoring


def _of_errors(scoring: Any) -> bool:
    return isinstance(scoring, str) and (scoring == "r2" or scoring.endswith("_error"))


class StandIn:
    """A model whose methods return predictions that were made already."""

    def __init__(self, model: Any, methods: list[str], respond: Callable[[str], Array]) -> None:
        self.__sklearn_tags__ = model.__sklearn_tags__
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_
        for name in methods:

            def method(X: Any, name: str = name) -> Array:
                return respond(name)

            method.__name__ = name
            setattr(self, name, method)
