"""The number, mean, spread and extremes of a column's finite values."""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import validity_of
from hotcol_engine.columns import Column, cut
from hotcol_engine.graph import Field
from hotcol_engine.numbers import floats_in, numbers_of
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
from hotcol_engine.team import tiles_of
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import LANES, sum_moments

_TILE_ROWS = 1 << 17
_START = np.repeat([0, 0, 0, np.inf, -np.inf], LANES).reshape(5, LANES)


class Summary(NamedTuple):
    """It keeps the standard deviation, since the variance of 1e200 or of 1e-200 has no float."""

    n_values: int = 0
    mean: float = 0.0
    deviation: float = 0.0
    low: float = 0.0
    high: float = 0.0

    def joined(self, other: "Summary") -> "Summary":
        if not (self.n_values and other.n_values):
            return self if self.n_values else other
        total, half_gap = self.n_values + other.n_values, other.mean / 2 - self.mean / 2
        own, share = self.n_values / total, other.n_values / total
        deviation = math.hypot(
            self.deviation * own**0.5,
            other.deviation * share**0.5,
            half_gap * (4 * own * share) ** 0.5,
        )
        mean = self.mean + half_gap * share + half_gap * share
        return Summary(total, mean, deviation, min(self.low, other.low), max(self.high, other.high))


def summary_of(values: Array, factor: float = 1.0, nulls: pa.Array | None = None) -> Summary:
    """Sums run from the first finite value, so that a large mean cancels no digits.

    `nulls` is the array that holds the values, if some may be null. Its first is then finite.
    """
    shift = values[0] if math.isfinite(values[0]) else values[np.isfinite(values).argmax()]
    validity, first_bit = (0, 0) if nulls is None else (validity_of(nulls), nulls.offset)
    sum_moments(values, validity, first_bit, shift, factor, lanes := _START.copy())
    with np.errstate(all="ignore"):
        count, total, squares = lanes[:3].sum(axis=1).tolist()
    if not count:
        return Summary()
    low, high = float(lanes[3].min()), float(lanes[4].max())
    if factor == 1 and low != high and not 1e-140 < high - low < 1e140:
        return summary_of(values, 2.0 ** min(-math.frexp(high / 2 - low / 2)[1], 1000), nulls)
    step = total / count
    deviation = math.sqrt(max(squares / count - step * step, 0)) / factor
    return Summary(int(count), float((shift * factor + step) / factor), deviation, low, high)


def _summary(column: Column, rows: slice) -> Summary:
    """Float64 is read in place, nulls and all, from a first value that is among the first few."""
    if len(part := cut(column, rows.start, rows.stop)) == 1 and pa.types.is_float64(part[0].type):
        for start in range(min(len(part[0]), 8)):
            if (first := part[0][start].as_py()) is not None and math.isfinite(first):
                own = part[0][start:] if start else part[0]
                return summary_of(numbers_of(own).values, nulls=own)
    return summary_of(floats_in(column, rows))


class Moments:
    def __init__(self, field: Field) -> None:
        self.fields, self.summary = [field], Summary()

    def update(self, rows: Rows) -> None:
        column = rows.column(self.fields[0])
        tiles = tiles_of(rows.n_rows, _TILE_ROWS)
        found = rows.team.map(partial(_summary, column), tiles)
        self.summary = reduce(Summary.joined, found, self.summary)

    def merge(self, other: "Moments", moved: Moved) -> None:
        self.summary = self.summary.joined(other.summary)
