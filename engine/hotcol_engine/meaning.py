"""What a target is, and how sums of it carry over when more rows change that."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hotcol_engine.errors import HotcolError
from hotcol_kernels.jit import Array


@dataclass(frozen=True)
class Meaning:
    """How the cells of a level and fold stand for the target.

    With `classes`, each cell counts one; numbers with two values are counted so too. Otherwise the
    two cells are a count and a sum. Either way, the mean of an output's cell, times `scale`, plus
    `shift`, is in the target's units.
    """

    classes: list[Any] | None
    span: list[float] | None  # the least and the greatest value, if the target is a quantity

    @property
    def n_cells(self) -> int:
        return len(self.classes) if self.classes else 2

    @property
    def n_counts(self) -> int:
        """The first cells, which add up to the rows."""
        return self.n_cells if self.classes else 1

    @property
    def outputs(self) -> list[int]:
        return list(range(self.n_cells))[-1 if self.n_cells < 3 else 0 :]

    @property
    def shift(self) -> float:
        """Sums are taken from the value nearest 0, so that a large mean cancels no digits."""
        low, high = self.span or (0.0, 1.0)
        return low if self.classes else min(max(low, 0.0), high)

    @property
    def scale(self) -> float:
        low, high = self.span or (0.0, 1.0)
        exponent = math.frexp(max(-low, high))[1] - 1  # squares cannot overflow
        return high - low if self.classes else math.ldexp(1, max(exponent, -1022))

    @property
    def dtype(self) -> str:
        size = max(map(abs, self.span or [1]))
        fits = size in (0, 1) or 1e-30 < size < min(1e30, 16 * self.scale)
        return "float32" if self.classes and fits else "float64"

    def joined(self, other: Meaning) -> Meaning:
        """The meaning of both targets' rows together."""
        classes = [*(self.classes or []), *(other.classes or [])]
        if (self.span is None) != (other.span is None) or len(
            {type(c) is str for c in classes}
        ) > 1:
            raise HotcolError(
                "The target is of another kind than in the fit: text, categorical or numbers. "
                "Give it one type."
            )
        if self.span is None or other.span is None:
            return Meaning(sorted(set(classes)), None)
        few = self.classes and other.classes and len(set(classes)) <= 2
        span = [min(self.span[0], other.span[0]), max(self.span[1], other.span[1])]
        return Meaning(sorted(set(classes)) if few else None, span)

    def converted(self, totals: Array, squares: float, new: Meaning) -> tuple[Array, float]:
        """(codes x 1 x cells) totals and the sum of squares, under a meaning that holds this."""
        if new.classes:
            wider = np.zeros((len(totals), 1, new.n_cells), totals.dtype)
            wider[..., [new.classes.index(value) for value in self.classes or []]] = totals
            return wider, 0.0
        if self.classes:
            values = np.array(self.classes, float) / new.scale - new.shift / new.scale
            counts, sums = totals.sum(axis=2, dtype=float), totals @ values
            return np.stack([counts, sums], axis=2), float((totals @ values**2).sum())
        factor, moved = self.scale / new.scale, self.shift / new.scale - new.shift / new.scale
        counts, sums = totals[..., 0], totals[..., 1] * factor
        squares = squares * factor**2 + 2 * moved * sums.sum() + moved**2 * counts.sum()
        return np.stack([counts, sums + moved * counts], axis=2), float(squares)
