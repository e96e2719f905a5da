"""Whatever predicts, as an estimator that scikit-learn's scorers take."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from hotcol.importance.lineage import is_own
from hotcol.importance.tables import rows_of
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_kernels.jit import Array

_TRIED_ROWS = 1000


def checked_scorer(scoring: Any) -> Any:
    try:
        return get_scorer(scoring)
    except ValueError:
        hint = nearest(str(scoring), get_scorer_names())
        raise HotcolError(f"There is no scoring {show(scoring)}. {hint}") from None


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


class _Ranker(_Labeller):
    def decision_function(self, X: Any) -> Array:
        return np.asarray(self.function(X))

    def predict(self, X: Any) -> Array:
        labels: Array = self.classes_.take(self.decision_function(X) > 0)
        return labels


def as_estimator(model: Any, X: Any, y: Any, scoring: Any) -> tuple[Any, Any]:
    """The estimator to score, and the scoring."""
    if is_own(model, "GridSearchCV", "RandomizedSearchCV") and hasattr(model, "best_estimator_"):
        own = (
            model.scorer_[model.refit] if model.multimetric_ and scoring is None else model.scoring
        )
        return model.best_estimator_, own if scoring is None else scoring
    if hasattr(model, "__sklearn_tags__") or (hasattr(model, "score") and scoring is None):
        return model, scoring
    if callable(scoring) and not is_own(scoring, "_Scorer"):
        return model, scoring  # which the user's own scorer knows how to call
    function, booster = getattr(model, "predict", model), None
    if not callable(function):
        raise HotcolError(
            f"model must be a fitted model or a function, not {type(model).__name__}."
        )
    if type(model).__name__ == "Booster":
        function, booster = getattr(model, "inplace_predict", function), model
    elif hasattr(model, "predict_proba"):
        function = model.predict_proba
    if y is None or np.ndim(y) > 1:
        return _Regressor(function, booster), scoring
    made = np.asarray(function(rows_of(X, np.arange(min(X.shape[0], _TRIED_ROWS)))))
    classes = np.asarray(getattr(model, "classes_", np.unique(y)))
    if made.size > len(made) and len(classes) != made.shape[1]:
        classes = np.arange(made.shape[1])
    kind = _kind(made, classes, len(y), scoring)
    return kind(function, booster, None if kind is _Regressor else classes), scoring


def _kind(made: Array, classes: Array, n_rows: int, scoring: Any) -> type[Function]:
    """A function's, from its scoring and from what it returns."""
    several = isinstance(scoring, list | tuple | set | dict)
    given = (
        list(scoring.values() if isinstance(scoring, dict) else scoring) if several else [scoring]
    )
    metrics = (getattr(checked_scorer(own), "_score_func", None) for own in given)
    of_errors = {getattr(metric, "__module__", "").endswith("_regression") for metric in metrics}
    if of_errors == {True}:
        return _Regressor
    if len(of_errors) > 1:
        raise HotcolError(
            "A function or a Booster is scored either as a classifier or by its errors. Make a "
            "call for each kind of scoring."
        )
    if made.size > len(made):
        return _Classifier
    if len(classes) == 2 and made.dtype.kind == "f" and made.min() >= 0 and made.max() <= 1:
        return _Classifier
    few = scoring or classes.dtype.kind not in "iuf" or len(classes) <= max(2, n_rows // 10)
    if few and np.isin(made, classes).all():
        return _Labeller
    return _Ranker if scoring and len(classes) == 2 else _Regressor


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
