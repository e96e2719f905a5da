"""scikit-learn's trees, forests, boosting and linear models."""

from functools import partial
from typing import Any

import numpy as np

from hotcol.importance.readers.base import Reading, UnreadableError, as_matrix, classes_of, members
from hotcol.importance.tables import is_sparse
from hotcol_engine.importance.forest import Forest, Tree
from hotcol_engine.importance.linear import Linear
from hotcol_engine.importance.model import Head
from hotcol_kernels.jit import Array

_LINKS = {"IdentityLink": "identity", "LogLink": "exp", "MultinomialLogit": "softmax"}
_FORESTS = ("BaseDecisionTree", "ForestClassifier", "ForestRegressor")
_BY_SET = 1  # of a tree's `split_kind`. Numeric splits and leaves are below it.


def _is(model: Any, *names: str) -> bool:
    return any(kind.__name__ in names for kind in type(model).__mro__)


def read(model: Any) -> Reading:
    if _is(model, *_FORESTS):
        return _forest(model)
    if _is(model, "BaseGradientBoosting"):
        return _boosting(model)
    if _is(model, "BaseHistGradientBoosting"):
        return _histogram_boosting(model)
    if type(model).__module__.startswith("sklearn.") and "coef_" in vars(model):
        return _linear(model)
    if _is(model, "LinearModel", "LinearClassifierMixin"):
        return _linear(model)
    raise UnreadableError(f"there is no reader for {type(model).__name__}")


def impurities(model: Any) -> Array | None:
    if not _is(model, "BaseHistGradientBoosting"):
        return getattr(model, "feature_importances_", None)
    nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
    splits, places = nodes[nodes["is_leaf"] == 0], _places(model)
    return np.bincount(places[splits["feature_idx"]], splits["gain"], len(places))


def _tree(tree: Any, factor: float = 1.0, output: int = 0) -> Tree:
    values = tree.value.reshape(tree.node_count, -1)
    kinds = getattr(tree, "split_kind", np.zeros(1))  # before 1.10, all splits are numeric
    if kinds.max() > _BY_SET:
        raise UnreadableError("the trees split categories by a hash")
    by_set = np.flatnonzero(kinds == _BY_SET)
    sets = map(members, tree._left_cat_bitset[by_set]) if len(by_set) else ()
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        values if factor == 1 else factor * values,
        output,
        dict(zip(by_set, sets, strict=True)),
    )


def _forest(model: Any) -> Reading:
    classes = classes_of(model)
    trees = [_tree(own.tree_) for own in getattr(model, "estimators_", [model])]
    if classes is not None and len(classes) < 2:
        raise UnreadableError("the model knows one class")
    forest = Forest(trees, np.zeros(trees[0].values.shape[1]), np.float32)

    def matrix(table: Any) -> Array:
        coded = getattr(model, "is_categorical_", None) is not None
        return as_matrix(model._preprocess_X(table, reset=False) if coded else table, np.float32)

    return Reading("trees", forest, Head("identity", classes, len(trees)), matrix)


def _link(model: Any) -> str:
    return _LINKS.get(type(model._loss.link).__name__, "sigmoid")


def _boosting(model: Any) -> Reading:
    if not (model.init_ == "zero" or _is(model.init_, "DummyClassifier", "DummyRegressor")):
        raise UnreadableError("the boosting starts from another model")
    trees = [
        _tree(own.tree_, model.learning_rate, output)
        for (_, output), own in np.ndenumerate(model.estimators_)
    ]
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    head = Head(_link(model), classes_of(model), cut=-np.finfo(float).tiny)
    forest = Forest(trees, np.array(start, float), np.float32)
    return Reading("trees", forest, head, partial(as_matrix, dtype=np.float32))


def _places(model: Any) -> Array:
    """The input column of each of the trees' features: the categorical ones come first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def _histogram_boosting(model: Any) -> Reading:
    places = _places(model)

    def tree(output: int, own: Any) -> Tree:
        nodes = own.nodes
        by_set = np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0))
        return Tree(
            np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
            nodes["right"],
            places[nodes["feature_idx"]],
            nodes["num_threshold"],
            nodes["missing_go_to_left"],
            nodes["value"][:, None],
            output,
            {n: members(own.raw_left_cat_bitsets[nodes["bitset_idx"][n]]) for n in by_set},
        )

    def matrix(table: Any) -> Array:
        if model.is_categorical_ is None:
            return as_matrix(table, float)
        return as_matrix(model._preprocess_X(table, reset=False)[:, places.argsort()], float)

    trees = [tree(*numbered) for stage in model._predictors for numbered in enumerate(stage)]
    forest = Forest(trees, np.ravel(model._baseline_prediction).astype(float), float)
    return Reading("trees", forest, Head(_link(model), classes_of(model)), matrix)


def _linear(model: Any) -> Reading:
    weights = np.atleast_2d(model.coef_.toarray() if is_sparse(model.coef_) else model.coef_)
    if (classes := classes_of(model)) is not None:
        link = "sigmoid" if len(weights) == 1 else "softmax"
    else:
        glm = hasattr(model, "_base_loss")
        link = _LINKS.get(type(model._base_loss.link).__name__, "") if glm else "identity"

    single = weights.dtype == np.float32

    def matrix(table: Any) -> Any:
        narrow = getattr(table, "dtype", None) == np.float32
        return table if is_sparse(table) else as_matrix(table, np.float32 if narrow else float)

    linear = Linear(weights, np.ravel(model.intercept_))
    return Reading("linear", linear, Head(link, classes, single=single), matrix)
