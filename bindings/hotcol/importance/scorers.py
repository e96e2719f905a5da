"""What `scoring` means: scikit-learn's scorers, and the kernels that can stand for them."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, d2_tweedie_score, make_scorer

from hotcol.importance.adapting import StandIn, checked_scorer
from hotcol.importance.lineage import is_own
from hotcol_engine.errors import HotcolError
from hotcol_engine.importance.metrics import Summed, metric
from hotcol_engine.importance.model import Head
from hotcol_engine.importance.scoring import Scores
from hotcol_kernels.jit import Array

_OWN_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


def _own_scoring(model: Any) -> Any:
    """One that gives what the model's `score` does, if that is known."""
    if is_own(model, "Pipeline"):
        return _own_scoring(model.steps[-1][1])
    if is_own(model, "PoissonRegressor", "GammaRegressor", "TweedieRegressor"):
        power = getattr(model, "power", 1 + is_own(model, "GammaRegressor"))
        return make_scorer(d2_tweedie_score, power=power)
    if is_own(model, "LogisticRegressionCV"):
        return "accuracy" if model.scoring in (None, "warn") else model.scoring
    return _OWN_SCORES.get(getattr(type(model), "score", None))


def _scorer(scoring: Any) -> Any:
    """scikit-learn's own would ask for a `fit`, which is never called."""
    if scoring is None:
        return lambda own, *arguments, **options: own.score(*arguments, **options)
    return check_scoring(None, scoring)


class Scorers:
    """Scores come in a dict. A single score's key is None."""

    def __init__(self, model: Any, scoring: Any, y: Any, weights: Any) -> None:
        self._y, self._weights, self._scoring = y, weights, scoring
        self.several = isinstance(scoring, list | tuple | set | dict)
        if scoring is None:
            scoring = _own_scoring(model)
        self.given: dict[Hashable, Any] = (
            dict(scoring) if isinstance(scoring, Mapping)
            else {name: name for name in scoring} if self.several
            else {None: scoring}
        )  # fmt: skip
        self.methods = {key: _method(model, own) for key, own in self.given.items()}
        if self._scoring is None and not hasattr(model, "score"):
            raise HotcolError(f"This {type(model).__name__} has no score method. Give a scoring.")
        self._scorer = _scorer(self._scoring)

    @property
    def need_only_predictions(self) -> bool:
        return None not in self.methods.values()

    def label(self, key: Hashable) -> str:
        name = self.given.get(None) if key is None else key
        return name if isinstance(name, str) else "score"

    def of_model(self, model: Any) -> Callable[[Any], Scores]:
        return partial(self._call, self._scorer, model)

    def of_raw_scores(
        self, model: Any, head: Head
    ) -> tuple[dict[Hashable, Summed], Callable[[Array], Scores] | None]:
        """The metrics that kernels sum, and a function that gives all others."""
        y = np.asarray(self._y)
        y = y[:, 0] if y.shape[1:] == (1,) else y
        weights = np.ones(len(y)) if self._weights is None else np.array(self._weights, float)
        found = {
            key: metric(name, str(self.methods[key]), head, y, weights)
            for key, name in self.given.items()
            if isinstance(name, str)
        }
        summed = {key: own for key, own in found.items() if isinstance(own, Summed)}
        whole: dict[Hashable, Any] = {k: own for k, own in found.items() if own and k not in summed}
        others = {key: own for key, own in self.given.items() if not found.get(key)}
        scorer = others and _scorer(others if self.several else others[None])
        methods = [str(self.methods[key]) for key in others]

        def rest(raw: Array) -> Scores:
            scores = {key: own(raw) for key, own in whole.items()}
            stand_in = StandIn(model, methods, lambda method: head.respond(method, raw))
            return scores | self._call(scorer, stand_in, None) if scorer else scores

        return summed, rest if whole or others else None

    def _call(self, scorer: Any, model: Any, table: Any) -> Scores:
        weighted = {} if self._weights is None else {"sample_weight": self._weights}
        scores = scorer(model, table, self._y, **weighted)
        return scores if isinstance(scores, dict) else {None: scores}


def _method(model: Any, scoring: Any) -> str | None:
    """The one whose result is all that a scorer reads of the model, if there is such."""
    scorer = checked_scorer(scoring)
    names = scorer._response_method if is_own(scorer, "_Scorer") else ()
    names = [names] if isinstance(names, str) else names
    return next((name for name in names if hasattr(model, name)), None)
