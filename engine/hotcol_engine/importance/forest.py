"""Any sum of decision trees, in one layout."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcol_engine.buffers import empty, for_kernel
from hotcol_engine.importance.model import Pass, Shuffles
from hotcol_engine.team import tiles_of
from hotcol_kernels import trees as kernels
from hotcol_kernels.jit import Array
from hotcol_kernels.lanes import LANES

_BLOCK_BYTES, _DEEP_BLOCK_BYTES = 1 << 17, 1 << 19
_DEEP_SPLITS = 1 << 10  # a tree this large is worth more rows, once it is in the cache


class Tree(NamedTuple):
    """Arrays by node, the root first. A value up to the threshold goes left."""

    left: Array  # negative in a leaf
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array
    values: Array  # nodes x outputs
    output: int = 0  # the first that it adds to
    sets: dict[Any, Array] = {}  # noqa: RUF012 (the categories that go left, at nodes that have such)


def _records(dtype: Any) -> np.dtype[Any]:
    fields = [("threshold", dtype), ("test", "i4"), ("left", "i4"), ("right", "i4")]
    return np.dtype(fields, align=True)


class Forest:
    """Values and thresholds are compared as `dtype`. The sums have the type of `start`."""

    def __init__(self, trees: Sequence[Tree], start: Array, dtype: Any) -> None:
        self._start, self.n_outputs = start, len(start)
        splits, leaves, roots, sets = [], [], [], list[Array]()
        n_splits = n_leaves = 0
        for tree in trees:
            inner, outer = np.flatnonzero(tree.left >= 0), np.flatnonzero(tree.left < 0)
            numbers = np.empty(len(tree.left), np.int32)
            numbers[inner] = np.arange(n_splits, n_splits := n_splits + len(inner))
            numbers[outer] = ~np.arange(n_leaves, n_leaves := n_leaves + len(outer))
            own = np.empty(len(inner), _records(dtype))
            own["left"], own["right"] = numbers[tree.left[inner]], numbers[tree.right[inner]]
            own["threshold"] = _at_most(tree.threshold[inner], dtype)
            own["test"] = tree.feature[inner].astype("i4") << kernels.FLAG_BITS
            own["test"] |= tree.missing_left[inner].astype(bool)
            for node, categories in tree.sets.items():
                own["threshold"][at := inner.searchsorted(node)] = len(sets)
                own["test"][at] |= kernels.BY_SET
                sets.append(np.bincount(categories) > 0)
            splits.append(own.view(np.uint8))
            leaves.append(tree.values.take(outer, axis=0))
            roots.append(numbers[0])
        self._trees = kernels.Trees(
            np.concatenate(splits).view(_records(dtype)),
            np.concatenate(leaves).astype(start.dtype, copy=False),
            np.array(roots, np.int32),
            np.array([tree.output for tree in trees], np.int32),
            np.cumsum([0, *map(len, sets)]),
            np.concatenate([*sets, [False]]),
        )
        self._used = np.flatnonzero(np.bincount(self._trees.splits["test"] >> kernels.FLAG_BITS))

    def over(self, values: Array, shuffles: Shuffles, exact_ties: bool) -> Pass:
        trees, used, n_groups = self._trees, self._used, len(shuffles.groups)
        if len(used) and used[-1] >= values.shape[1]:
            raise ValueError("the model reads more columns than there are")
        features = np.concatenate(shuffles.groups)
        groups = np.zeros(values.shape[1], np.int32)
        groups[features] = np.repeat(np.arange(n_groups), list(map(len, shuffles.groups)))
        read = np.flatnonzero(np.isin(features, used))
        own = shuffles.source is None
        source, columns = (values, features[read]) if own else (shuffles.source, read)
        shuffled = for_kernel(source), for_kernel(shuffles.orders)  # type: ignore[arg-type]
        row_bytes = LANES * (len(used) * values.itemsize + n_groups * self._start.nbytes)
        deep = len(trees.splits) > _DEEP_SPLITS * len(trees.roots)
        size = (_DEEP_BLOCK_BYTES if deep else _BLOCK_BYTES) // row_bytes
        size = max(1, min(max(size, 32), kernels.MAX_ROWS, (1 << 20) // values.shape[1]))

        def blocks(piece: slice) -> Iterator[tuple[slice, Array]]:
            room = kernels.Room(
                _aligned((size, values.shape[1], LANES), values.dtype),
                np.zeros((size, n_groups), np.uint8),
                *empty(3 * (size * n_groups * LANES + 1), np.int64).reshape(3, -1),
            )
            cells = _aligned((self.n_outputs * size * n_groups * LANES,), self._start.dtype)
            for block in tiles_of(piece.stop - piece.start, size):
                rows = slice(piece.start + block.start, piece.start + block.stop)
                lanes = room.lanes[: (n_rows := rows.stop - rows.start)]
                kernels.fill_lanes(for_kernel(values[rows]), used, lanes)
                kernels.shuffle_lanes(*shuffled, rows.start, columns, features[read], lanes)
                sums = cells[: len(cells) // size * n_rows].reshape(self.n_outputs, -1)
                sums[:] = self._start[:, None]
                kernels.add_trees(trees, groups, room, sums.reshape(-1, n_rows, n_groups, LANES))
                yield rows, sums.reshape(self.n_outputs, n_rows, -1)

        cells = np.arange(n_groups * LANES).reshape(n_groups, LANES)[:, : 1 + len(shuffles.orders)]
        return Pass(blocks, cells, n_groups * LANES, size * max(1, 512 // size))


def _at_most(thresholds: Array, dtype: Any) -> Array:
    """Rounded down, so that no value of the type changes sides."""
    with np.errstate(over="ignore"):
        near = thresholds.astype(dtype)
    return np.where(near > thresholds, np.nextafter(near, near.dtype.type(-np.inf)), near)


def _aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """No set of lanes may straddle two cache lines."""
    size = int(np.prod(shape))
    cells = empty(size + 64, dtype)
    return cells[-cells.ctypes.data % 64 // cells.itemsize :][:size].reshape(shape)
