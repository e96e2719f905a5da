"""The number, mean, spread and extremes of a column's finite values."""

import math
from functools import partial, reduce
from typing import NamedTuple

import pyarrow as pa

from hotcol_engine.columns import Column, cut
from hotcol_engine.graph import Field
from hotcol_engine.numbers import floats_in, numbers_of
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
from hotcol_engine.team import tiles_of
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import sum_moments

_TILE_ROWS = 1 << 17


class Summary(NamedTuple):
    """It keeps the standard deviation, since the variance of 1e200 or of 1e-200 has no float."""

    n_values: int = 0
    mean: float = 0.0
    deviation: float = 0.0
    low: float = 0.0
    high: float = 0.0

    def joined(self, other: Summary) -> Summary:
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


def summary_of(
    values: Array, validity: int = 0, first_bit: int = 0, factor: float = 1.0
) -> Summary:
    """Sums run from the first finite value, so that a large mean cancels no digits."""
    count, shift, total, squares, low, high = sum_moments(values, validity, first_bit, factor)
    if not count:
        return Summary()
    if factor == 1 and low != high and not 1e-140 < high - low < 1e140:
        factor = 2.0 ** min(-math.frexp(high / 2 - low / 2)[1], 1000)
        return summary_of(values, validity, first_bit, factor)
    step = total / count
    deviation = math.sqrt(max(squares / count - step * step, 0)) / factor
    return Summary(int(count), (shift * factor + step) / factor, deviation, low, high)


def _summary(column: Column, rows: slice) -> Summary:
    """Float64 is read in place, nulls and all."""
    if len(part := cut(column, rows.start, rows.stop)) == 1 and pa.types.is_float64(part[0].type):
        array, values, validity, _ = numbers_of(part[0])
        return summary_of(values, validity, array.offset)
    return summary_of(floats_in(column, rows))


class Moments:
    def __init__(self, field: Field) -> None:
        self.fields, self.summary = [field], Summary()

    def update(self, rows: Rows) -> None:
        column = rows.column(self.fields[0])
        tiles = tiles_of(rows.n_rows, _TILE_ROWS)
        found = rows.team.map(partial(_summary, column), tiles)
        self.summary = reduce(Summary.joined, found, self.summary)

    def merge(self, other: Moments, moved: Moved) -> None:
        self.summary = self.summary.joined(other.summary)
