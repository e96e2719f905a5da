"""Putting a column's values in bins."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.columns import Column, alongside, decoded, length, value_type
from hotcol_engine.numbers import numbers_of, present_bits
from hotcol_engine.team import Team, pieces
from hotcol_kernels.bins import COARSE, find_bins
from hotcol_kernels.cells import bin_of
from hotcol_kernels.jit import Array

MAX_BINS = 2**16
_LARGEST = {kind: float(np.finfo(kind).max) for kind in (np.float32, np.float64)}


def bin_dtype(n_bins: int) -> str:
    return "uint8" if n_bins <= 256 else "uint16"


class Bins:
    """Edges that compare exactly with any type: each becomes the least value not below it."""

    def __init__(self, edges: list[float], dtype: str) -> None:
        self._edges, self._dtype = edges, dtype
        self._all_floats = set(map(type, edges)) == {float}
        whole = [] if self._all_floats else [edge for edge in edges if isinstance(edge, int)]
        self._long = [float(edge) for edge in whole if abs(edge) >= 2**53]
        self._typed: dict[tuple[Any, int], tuple[Array, int, int]] = {}

    def apply(self, column: Column, team: Team) -> Column:
        """Each row's bin, or null."""
        chunks = list(alongside(column, empty(length(column), self._dtype)))
        parts = [(numbers_of(chunk), out) for chunk, out in chunks]
        tasks = [(n, piece) for n, (_, out) in enumerate(parts) for piece in pieces(len(out))]

        def find(task: tuple[int, slice]) -> int | None:
            (numbers, out), rows = parts[task[0]], task[1]
            edges, n_edges, n_below = self._edges_for(numbers.values.dtype, numbers.nanoseconds)
            has_nan = find_bins(numbers.values[rows], edges, n_edges, out[rows])
            if n_below:
                out[rows] += n_below
            return task[0] if has_nan else None

        with_nan = set(team.map(find, tasks))
        for chunk, (numbers, out) in zip(column, parts, strict=True) if self._long else []:
            if pa.types.is_decimal(value_type(chunk.type)):
                # Read as floats, only decimals that round as an edge does can be misplaced.
                rows = np.flatnonzero(np.isin(numbers.values, self._long))
                exact = decoded(chunk).take(to_arrow(rows)).to_pylist()
                out[rows] = [bisect_right(self._edges, value or 0) for value in exact]
        return [
            to_arrow(out, present_bits(numbers, n in with_nan, team))
            for n, (numbers, out) in enumerate(parts)
        ]

    def of_floats(self, values: Array) -> Array:
        """The bins of float64 values. A NaN's is 0."""
        edges, n_edges, _ = self._edges_for(values.dtype, 1)
        find_bins(values, edges, n_edges, out := np.empty(len(values), self._dtype))
        return out

    def finder(self) -> Callable[[float], int]:
        """A function from one int64, or one float that is not NaN, to its bin."""
        typed = {kind: self._edges_for(np.dtype(kind), 1) for kind in (int, float)}

        def find(value: float) -> int:
            edges, n_edges, n_below = typed[type(value)]
            return bin_of(value, edges, n_edges) + n_below

        return find

    def _edges_for(self, dtype: Any, unit: int) -> tuple[Array, int, int]:
        """The padded edges within the type's range, their number, and the number below it."""
        key = dtype, unit
        if key not in self._typed:
            if dtype == np.float64 and self._all_floats:
                below, top, edges = 0, math.inf, self._edges
            elif dtype.kind == "f":
                below, top = 0, math.inf
                edges = [_float_at_least(edge, dtype.type) for edge in self._edges]
            else:
                bottom, top = np.iinfo(dtype).min, np.iinfo(dtype).max
                whole = [-(-math.ceil(edge) // unit) for edge in self._edges]
                below = sum(edge < bottom for edge in whole)
                edges = [edge for edge in whole if bottom <= edge <= top]
            size = max(COARSE, 1 << len(edges).bit_length())
            self._typed[key] = (
                np.array(edges + [top] * (size - len(edges)), dtype),
                len(edges),
                below,
            )
        return self._typed[key]


def _float_at_least(edge: float, kind: Any) -> float:
    largest = _LARGEST[kind]
    if abs(edge) > largest:
        return math.inf if edge > 0 else -largest
    near = float(kind(edge))
    return near if near >= edge else float(np.nextafter(kind(near), kind(math.inf)))
