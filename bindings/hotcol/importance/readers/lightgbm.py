"""LightGBM's models, from their text."""

from typing import Any

import numpy as np

from hotcol.importance.readers.base import Reading, UnreadableError, as_matrix, classes_of, members
from hotcol_engine.importance.forest import Forest, Tree
from hotcol_engine.importance.model import Head
from hotcol_kernels.jit import Array

_BY_SET, _MISSING_LEFT = 1, 2  # a split's flags. The two bits above them say what is missing:
_NOTHING, _ZERO = 0, 1
_NEAR_ZERO = float(np.float32(1e-35))
_LINKS = dict.fromkeys(["poisson", "gamma", "tweedie"], "exp") | {"multiclass": "softmax"}
_LINKS |= dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "sigmoid")


def _booster(model: Any) -> Any:
    return getattr(model, "booster_", None) or model.booster


def impurities(model: Any) -> Array:
    return np.asarray(_booster(model).feature_importance("gain"))


def _entries(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.splitlines())


def _tree(text: str, output: int, zeros_missing: set[int]) -> Tree:
    entries = _entries(text)
    if entries.get("is_linear") == "1":
        raise UnreadableError("the trees have linear leaves")

    def numbers(key: str, dtype: type = int) -> Array:
        return np.array(entries.get(key, "").split(), dtype)

    values, flags = numbers("leaf_value", float), numbers("decision_type")
    features, thresholds, n_splits = (
        numbers("split_feature"),
        numbers("threshold", float),
        len(flags),
    )
    by_set, missing = flags & _BY_SET != 0, flags >> 2 & 3
    zeros_missing.update(features[~by_set & (missing == _ZERO)].tolist())
    by_default = np.where(missing == _NOTHING, thresholds >= 0, flags & _MISSING_LEFT != 0)
    left, right = (
        np.r_[np.where(own < 0, n_splits + ~own, own), np.full(len(values), -1)]
        for own in (numbers("left_child"), numbers("right_child"))
    )
    sets = np.split(numbers("cat_threshold"), numbers("cat_boundaries")[1:])
    return Tree(
        left,
        right,
        features,
        thresholds,
        by_default & ~by_set,
        np.r_[np.zeros(n_splits), values][:, None],
        output,
        {node: members(sets[int(thresholds[node])]) for node in np.flatnonzero(by_set)},
    )


def read(model: Any) -> Reading:
    booster = _booster(model)
    header, *texts = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    entries, zeros_missing = _entries(header), set[int]()
    width = int(entries["num_tree_per_iteration"])
    trees = [_tree(text, number % width, zeros_missing) for number, text in enumerate(texts)]
    objective, *options = entries.get("objective", "custom").split()
    divisor = len(trees) / width if "average_output" in entries else 1.0
    slope = float(dict(o.partition(":")[::2] for o in options).get("sigmoid", 1))

    def matrix(table: Any) -> Array:
        dtypes = enumerate(table.dtypes if hasattr(table, "iloc") else ())
        coded = [number for number, dtype in dtypes if dtype == "category"]
        categories = dict(zip(coded, booster.pandas_categorical or [], strict=False))
        whole = isinstance(table, np.ndarray) and table.dtype.kind in "iu"
        values = as_matrix(table.astype(np.float32) if whole else table, float, categories)
        if places := sorted(zeros_missing):
            values, own = values.copy(), values[:, places]
            values[:, places] = np.where(np.abs(own) <= _NEAR_ZERO, np.nan, own)
        return values

    head = Head(_LINKS.get(objective, "identity"), classes_of(model), divisor, slope)
    return Reading("trees", Forest(trees, np.zeros(width), float), head, matrix)
