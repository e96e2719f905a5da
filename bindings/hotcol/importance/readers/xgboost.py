"""XGBoost's models, from their JSON. All their arithmetic is in float32."""

import json
from typing import Any

import numpy as np

from hotcol.importance.readers.base import Reading, UnreadableError, as_matrix, classes_of
from hotcol.importance.tables import is_named
from hotcol_engine.importance.forest import Forest, Tree
from hotcol_engine.importance.model import Head
from hotcol_kernels.jit import Array

_LINKS = dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "exp")
_LINKS |= dict.fromkeys(["binary:logistic", "reg:logistic"], "sigmoid")
_LINKS |= dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax")
_HALF = 1.5 * 2.0**-24  # up to this score, the sigmoid rounds to one half


def _booster(model: Any) -> Any:
    """With the trees that the model's `predict` uses."""
    if not hasattr(model, "get_booster"):
        return model.booster
    booster = model.get_booster()
    return booster[: booster.best_iteration + 1] if hasattr(booster, "best_iteration") else booster


def impurities(model: Any) -> Array | None:
    if getattr(model, "booster", None) == "gblinear":
        return None
    booster = _booster(model)
    gains = booster.get_score(importance_type="total_gain")
    names = booster.feature_names or [f"f{number}" for number in range(booster.num_features())]
    return np.array([gains.get(name, 0.0) for name in names])


def _tree(entries: dict[str, Any], output: int, weight: float) -> Tree:
    if int(entries["tree_param"]["size_leaf_vector"]) > 1:
        raise UnreadableError("the trees have vectors as leaves")
    left, right = np.array(entries["left_children"]), np.array(entries["right_children"])
    conditions = np.array(entries["split_conditions"], np.float32)
    missing_left, nodes = np.array(entries["default_left"], bool), entries["categories_nodes"]
    spans = zip(nodes, entries["categories_segments"], entries["categories_sizes"], strict=True)
    sets = {
        node: np.array(entries["categories"][start : start + size], int)
        for node, start, size in spans
        if left[node] >= 0
    }
    turned = list(sets)  # XGBoost sends a set's members right
    left[turned], right[turned] = right[turned], left[turned]
    missing_left[turned] ^= True
    below = np.nextafter(conditions, np.float32(-np.inf))
    values = conditions[:, None] * np.float32(weight)
    return Tree(
        left, right, np.array(entries["split_indices"]), below, missing_left, values, output, sets
    )


def read(model: Any) -> Reading:
    booster = _booster(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    boosting, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if boosting["name"] == "gblinear":
        raise UnreadableError("there is no reader for gblinear")
    entries = boosting.get("gbtree", boosting)["model"]
    weights = (boosting | entries).get("weight_drop") or [1] * len(entries["trees"])
    trees = list(map(_tree, entries["trees"], entries["tree_info"], weights, strict=True))
    link = _LINKS.get(learner["objective"]["name"], "identity")
    start = np.array(json.loads(sizes["base_score"]), np.float32)
    if link in ("sigmoid", "exp"):
        start = np.log(start, dtype=float) if link == "exp" else -np.log(1 / start - 1, dtype=float)
    width = max(int(sizes["num_class"]), int(sizes["num_target"]))
    forest = Forest(trees, np.broadcast_to(start, width).astype(np.float32), np.float32)

    def matrix(table: Any) -> Array:
        categories = {}
        if is_named(table) and "c" in (booster.feature_types or []):
            listed = booster.get_categories(export_to_arrow=True).to_arrow() or []
            categories = {n: levels for n, (_, levels) in enumerate(listed) if levels is not None}
        values = as_matrix(table, np.float32, categories, absent=np.nan)
        missing = np.float32(getattr(model, "missing", np.nan))
        return values if np.isnan(missing) else np.where(values == missing, np.nan, values)

    cut = _HALF if link == "sigmoid" else 0.0
    return Reading("trees", forest, Head(link, classes_of(model), cut=cut), matrix)
