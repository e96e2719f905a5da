"""A weighted sum of the features, of which a shuffle changes only its own term."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hotcol_engine.buffers import empty, for_kernel
from hotcol_engine.importance.model import Pass, Shuffles
from hotcol_engine.team import tiles_of
from hotcol_kernels.jit import Array
from hotcol_kernels.linear import change_terms

_BLOCK_CELLS = 1 << 16


class Linear:
    """`weights` is outputs x features. The values may be a sparse matrix."""

    def __init__(self, weights: Array, intercepts: Array) -> None:
        self._weights, self.n_outputs = np.ascontiguousarray(weights, float), len(weights)
        self._intercepts = np.broadcast_to(intercepts, len(weights)).astype(float)
        self._scored: tuple[Any, Array] | None = None

    def over(self, values: Any, shuffles: Shuffles, exact_ties: bool) -> Pass:
        features, n_groups = np.concatenate(shuffles.groups), len(shuffles.groups)
        in_a_row = len(features) == n_groups and bool((np.diff(features) == 1).all())
        direct = isinstance(values, np.ndarray) and shuffles.source is None and not exact_ties
        if direct and in_a_row and all(map(len, shuffles.groups)):
            terms = [
                (values, values, int(features[0]), weights[features], scores)
                for weights, scores in zip(self._weights, self._scores(values), strict=True)
            ]
        else:
            terms = [self._summed(values, shuffles, output) for output in range(self.n_outputs)]
        terms = [(for_kernel(own), for_kernel(source), *rest) for own, source, *rest in terms]  # type: ignore[misc]
        orders = for_kernel(shuffles.orders)
        n_cells = 1 + n_groups * len(orders)
        size = max(16, _BLOCK_CELLS // (n_cells * self.n_outputs))

        def blocks(piece: slice) -> Iterator[tuple[slice, Array]]:
            cells = empty(self.n_outputs * size * n_cells, float)
            for block in tiles_of(piece.stop - piece.start, size):
                first, n_rows = piece.start + block.start, block.stop - block.start
                raw = cells[: len(cells) // size * n_rows].reshape(-1, n_rows, n_cells)
                for own, out in zip(terms, raw, strict=True):
                    change_terms(*own, orders, first, out)
                yield slice(first, first + n_rows), raw

        cells = np.zeros((n_groups, 1 + len(orders)), int)
        cells[:, 1:] = np.arange(1, n_cells).reshape(-1, n_groups).T
        return Pass(blocks, cells, n_cells, 8 * size)

    def is_finite_on(self, values: Any) -> bool:
        """Whether the values are. The scores show it, and are kept for the passes."""
        if not isinstance(values, np.ndarray):
            return bool(np.isfinite(values.data).all())
        self._scored = values, self._scores(values)
        return bool(np.isfinite(self._scored[1]).all())

    def _scores(self, values: Array) -> Array:
        if self._scored and self._scored[0] is values:
            return self._scored[1]
        # Not by BLAS, whose threads would go on spinning beside ours.
        scores = np.einsum("kf,nf->kn", self._weights, values) + self._intercepts[:, None]
        return np.ascontiguousarray(scores)

    def _summed(self, values: Any, shuffles: Shuffles, output: int) -> tuple[Any, ...]:
        """A term for each group. All lie on one grid, where sums are exact in any order."""
        from scipy.sparse import csc_array

        weights, features = self._weights[output], np.concatenate(shuffles.groups)
        rest = np.setdiff1d(np.arange(len(weights)), features)
        rows = np.concatenate([features, rest])
        starts = np.cumsum([0, *map(len, shuffles.groups), len(rest)])
        by_group = csc_array((weights[rows], rows, starts), (len(weights), len(starts) - 1))
        if isinstance(values, np.ndarray) and all(len(own) == 1 for own in shuffles.groups):
            in_order = not len(rest) and (np.diff(rows) == 1).all()
            terms = source = (values if in_order else values.take(rows, axis=1)) * weights[rows]
        else:
            terms = source = _dense(values @ by_group)
        if shuffles.source is not None:
            source = _dense(shuffles.source @ by_group[features])
        both = [terms] if source is terms else [terms, source]
        largest = max(max(own.max(), -own.min()) for own in both) * terms.shape[1]
        rounder = np.ldexp(1.5, np.frexp(largest + abs(self._intercepts[output]))[1] + 2)
        for own in both:
            own += rounder
            own -= rounder
        scores = np.einsum("ng->n", terms) + (self._intercepts[output] + rounder - rounder)
        return terms, source, 0, np.ones(len(shuffles.groups)), scores


def _dense(matrix: Any) -> Array:
    return np.ascontiguousarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)
