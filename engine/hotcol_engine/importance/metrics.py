"""Scores that kernels work out. Higher is better, and each equals scikit-learn's of that name."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hotcol_engine.importance.model import Head
from hotcol_kernels import metrics as kernels
from hotcol_kernels.jit import Array


class Summed(NamedTuple):
    """A score that follows from a sum over the rows."""

    add: Callable[[Array, slice, Array], None]  # the raw scores of some rows, to each cell's sum
    finish: Callable[[Array], Array]


Whole = Callable[[Array], float]  # a score that needs the (outputs x rows) raw scores at once


def metric(name: str, method: str, head: Head, y: Array, weights: Array) -> Summed | Whole | None:
    """None if there is no kernel for it, or the truth is such that scikit-learn must judge."""
    if y.ndim != 1 or len(y) < 2 or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        return None
    if head.classes is None:
        return _of_errors(name, head, y, weights)
    labels, total = _labels(head.classes, y), weights.sum()
    if labels is None or len(head.classes) < 2:
        return None
    if name == "accuracy":
        return Summed(partial(_add_hits, head, labels, weights), lambda sums: sums / total)
    if not np.bincount(labels, weights, len(head.classes)).all():
        return None
    if name == "neg_log_loss":
        return Summed(partial(_add_log_shares, head, labels, weights), lambda sums: sums / total)
    if name == "roc_auc" and len(head.classes) == 2:
        return _Area(head, method, labels, weights)
    return None


def _of_errors(name: str, head: Head, y: Array, weights: Array) -> Summed | None:
    if y.dtype.kind not in "biuf" or not np.isfinite(truth := np.array(y, float)).all():
        return None
    total = weights.sum()
    finishes: dict[str, Callable[[Array], Array]] = {
        "neg_mean_squared_error": lambda sums: -sums / total,
        "neg_root_mean_squared_error": lambda sums: -np.sqrt(sums / total),
        "neg_mean_absolute_error": lambda sums: -sums / total,
    }
    if name == "r2" and (
        spread := (weights * (truth - (weights * truth).sum() / total) ** 2).sum()
    ):
        finishes[name] = lambda sums: 1 - sums / spread

    def add(raw: Array, rows: slice, sums: Array) -> None:
        squared = name != "neg_mean_absolute_error"
        kernels.sum_errors(head.means(raw)[0], truth[rows], weights[rows], squared, sums)

    return Summed(add, finishes[name]) if name in finishes else None


def _labels(classes: Array, y: Array) -> Array | None:
    """Each row's place among the classes, which rise, if all have one."""
    try:
        labels = classes.searchsorted(y).clip(max=len(classes) - 1)
        return labels if (classes.take(labels) == y).all() else None
    except TypeError, ValueError:
        return None


def _add_hits(
    head: Head, labels: Array, weights: Array, raw: Array, at: slice, sums: Array
) -> None:
    kernels.sum_hits(head.votes(raw), head.cut, labels[at], weights[at], sums)


def _add_log_shares(
    head: Head, labels: Array, weights: Array, raw: Array, at: slice, sums: Array
) -> None:
    shares = head.shares(raw)
    if len(shares) == 2:  # a scorer sees only the second
        shares = np.stack([1 - shares[1], shares[1]]) if len(raw) == 2 else shares
    kernels.sum_log_shares(shares, float(np.finfo(shares.dtype).eps), labels[at], weights[at], sums)


class _Area:
    """Under the ROC curve: the share of pairs of a high and a low row that are in order."""

    def __init__(self, head: Head, method: str, labels: Array, weights: Array) -> None:
        self._head, self._method = head, method
        self._rows = np.flatnonzero(labels), np.flatnonzero(labels == 0)
        self._weights = [weights.take(rows) for rows in self._rows]
        self._even = weights.min() == weights.max()
        self._running = np.r_[0, self._weights[1].cumsum()]

    def __call__(self, raw: Array) -> float:
        by_share = self._method == "predict_proba"
        scores = (self._head.means if by_share else self._head.scores)(raw)[-1]
        highs, lows = (scores.take(rows) for rows in self._rows)
        weights, running = self._weights[0], self._running
        if self._even:
            highs.sort()
            lows.sort()
        else:
            highs, weights = highs.take(order := highs.argsort()), weights.take(order)
            lows, running = lows.take(order := lows.argsort()), running.copy()
            self._weights[1].take(order).cumsum(out=running[1:])
        ordered = kernels.sum_ordered_pairs(highs, weights, lows, running)
        return float(ordered / (weights.sum() * running[-1]))
