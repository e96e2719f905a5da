"""What a fitted extraction makes of rows, from its arrays alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hotcol_engine.block import Block, Piece, as_weights, new_tile
from hotcol_engine.columns import Column
from hotcol_engine.deriving import as_columns, as_vectors, room_for
from hotcol_kernels.gather import transpose
from hotcol_kernels.jit import BLOCK, Array
from hotcol_kernels.matrices import find_nearest, keep_positive, project

N_NEIGHBOURS = 5
_TREE_COLUMNS = 8  # with more, a tree looks at most points anyway


class Linear:
    """(outputs x inputs) weights on the distances from a centre."""

    def __init__(self, weights: Array, centre: Array | None = None) -> None:
        self.width, self._weights = len(weights), as_weights(weights)
        self._centre = np.zeros(weights.shape[1]) if centre is None else centre

    def fill(self, piece: Piece, start: int, out: Array) -> bool:
        tiles = new_tile(len(self._centre)), new_tile(self.width)
        return project(piece.places, piece.n_rows, self._centre, self._weights, *tiles, start, out)

    def __call__(self, lines: Array) -> Array:
        self.fill(Piece.of(lines), 0, out := np.empty((self.width, lines.shape[1])))
        return out


Mapping = Linear | Callable[[Array], Array]  # from (inputs x rows) to (outputs x rows)


def applied(
    block: Block, mapping: Mapping, width: int, dtype: Any, vector: bool, positive: bool = False
) -> list[Column]:
    """A column for each output, or one `vector` of them all."""
    rows = block.rows
    out = room_for(rows.n_rows, width, dtype)
    out = out.reshape((rows.n_rows, width) if vector else (width, rows.n_rows))

    def make(at: slice) -> None:
        own, start = (
            (np.empty((width, at.stop - at.start), dtype), 0) if vector else (out, at.start)
        )
        if isinstance(mapping, Linear):
            broken = mapping.fill(block.piece(at), start, own)
        else:
            part = own[:, start : start + at.stop - at.start]
            with np.errstate(all="ignore"):
                part[:] = mapping(block.checked(at, positive))
            broken = not np.isfinite(part).all()
        if broken:
            raise block.refusal(at)
        if vector:
            transpose(own, at.start, 0, out)

    block.crew.map(make, block.tiles() if isinstance(mapping, Linear) else block.tiles(4096))
    return as_vectors(out) if vector else as_columns(out, False, rows)


def parts_of(components: Array) -> Mapping:
    """To the amounts of each component, none below 0, that come nearest to a row."""
    lengths = np.linalg.norm(components, axis=1, keepdims=True)
    lengths[lengths == 0] = 1
    units = components / lengths
    solve, gram = Linear(np.linalg.pinv(units, 1e-7).T), units @ units.T
    np.fill_diagonal(gram, 1)

    def amounts(lines: Array) -> Array:
        keep_positive(gram, new_tile(len(gram)), new_tile(len(gram)), solved := solve(lines))
        return solved / lengths

    return amounts


def network(layers: list[list[Array]], last_is_linear: bool) -> Callable[[Array], Array]:
    """Through layers of weights and biases, with tanh after each."""
    products = [(Linear(weights), biases[:, None]) for weights, biases in layers]

    def through(lines: Array) -> Array:
        for number, (product, biases) in enumerate(products, 1):
            lines = product(lines)
            lines += biases
            if number < len(products) or not last_is_linear:
                np.tanh(lines, out=lines)
        return lines

    return through


def between_neighbours(points: Array, embedding: Array) -> Mapping:
    """To the mean of the nearest points' places, weighted by distance to the power of -4."""
    centre, k = np.median(points, axis=0), min(N_NEIGHBOURS, len(points))
    spreads = np.ptp(points, axis=0)
    # Distances from products would lose the small columns beside a far larger one.
    unlike = spreads.max() > 1e5 * spreads.min(initial=np.inf, where=spreads > 0)
    if points.shape[1] <= _TREE_COLUMNS or unlike:
        from scipy.spatial import KDTree

        tree = KDTree(points)

        def nearest(lines: Array) -> Array:
            return np.minimum(tree.query(lines.T, range(1, k + 1))[1], len(points) - 1)
    else:
        weights = as_weights(points - centre)
        halves = (weights[: len(points)] ** 2).sum(axis=1) / 2

        def nearest(lines: Array) -> Array:
            out, scores = np.empty((lines.shape[1], k), np.int64), np.empty((BLOCK, k))
            tiles = new_tile(len(lines)), new_tile(16)
            find_nearest(Piece.of(lines).places, centre, weights, halves, *tiles, scores, out)
            return out

    def place(lines: Array) -> Array:
        numbers = nearest(lines)
        squares = np.stack([((points[own] - lines.T) ** 2).sum(axis=1) for own in numbers.T], 1)
        least = squares.min(axis=1, keepdims=True)
        shares = np.divide(least, squares, out=np.ones_like(squares), where=squares != 0) ** 2
        return np.einsum("rk,rkc->cr", shares / shares.sum(1, keepdims=True), embedding[numbers])

    return place
