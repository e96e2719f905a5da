"""A model that kernels can run: raw scores, and the predictions that are made of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from hotcol_kernels.jit import BLOCK, Array
from hotcol_kernels.lanes import LANES

MOST_ORDERS, MOST_GROUPS = LANES - 1, BLOCK // LANES  # in one pass over the rows


class Shuffles(NamedTuple):
    """For each order and each group, the rows with that group's features taken from other rows."""

    groups: list[Array]  # that share no feature
    orders: Array  # orders x rows: rows of the source
    source: Array | None = None  # a column for each feature of the groups; None is the rows' own


class Pass(NamedTuple):
    """`blocks` yields some rows with their (outputs x rows x cells) raw scores."""

    blocks: Callable[[slice], Iterator[tuple[slice, Array]]]
    cells: Array  # groups x 1 + orders: the cell of the rows as they are, then of each shuffle
    n_cells: int
    piece_rows: int  # that make a task for a thread


class Model(Protocol):
    @property
    def n_outputs(self) -> int: ...

    def over(self, values: Any, shuffles: Shuffles, exact_ties: bool) -> Pass:
        """With `exact_ties`, rows that become equal must get equal scores."""


def _exp(raw: Array) -> Array:
    """NumPy's own for float32 is often a step off, which would part or join near ties."""
    with np.errstate(over="ignore"):
        return np.exp(raw, dtype=float).astype(raw.dtype, copy=False)


def _sigmoid(raw: Array) -> Array:
    return 1 / (1 + _exp(-raw))


def _softmax(raw: Array) -> Array:
    powers = _exp(raw - raw.max(axis=0))
    return powers / powers.sum(axis=0, dtype=float).astype(raw.dtype, copy=False)


_LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda raw: raw,
    "exp": _exp,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
}


@dataclass(frozen=True)
class Head:
    """From raw scores, with outputs along the first axis, to what the model's methods give."""

    link: str = "identity"
    classes: Array | None = None
    divisor: float = 1.0
    slope: float = 1.0  # of the link
    cut: float = 0.0  # a single score above this predicts the second class
    single: bool = False  # whether the model rounds its scores to float32

    def scores(self, raw: Array) -> Array:
        raw = raw.astype(np.float32) if self.single else raw
        return raw if self.divisor == 1 else raw / self.divisor

    def means(self, raw: Array) -> Array:
        return _LINKS[self.link](self.scores(raw if self.slope == 1 else self.slope * raw))

    def votes(self, raw: Array) -> Array:
        """What decides the class. In float32, shares can tie where scores do not."""
        return self.means(raw) if len(raw) > 1 and raw.dtype == np.float32 else self.scores(raw)

    def shares(self, raw: Array) -> Array:
        means = self.means(raw)
        return np.concatenate([1 - means, means]) if len(means) == 1 else means

    def respond(self, method: str, raw: Array) -> Array:
        """What a method of that name returns, for (outputs x rows) raw scores."""
        if method == "predict_proba":
            return self.shares(raw).T
        if method == "predict" and self.classes is not None:
            scores = self.votes(raw)
            return self.classes.take(scores[0] > self.cut if len(raw) == 1 else scores.argmax(0))
        values = self.means(raw) if method == "predict" else self.scores(raw)
        return values[0] if len(values) == 1 else values.T
