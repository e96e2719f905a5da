"""A step's numbers as NumPy arrays, for NumPy and pandas."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import NUMBER_DTYPES, empty, values_of
from hotcol_engine.columns import alongside
from hotcol_engine.numbers import Numbers, numbers_of
from hotcol_engine.team import Team
from hotcol_kernels.exact import fill_missing
from hotcol_kernels.jit import Array

_DTYPES = NUMBER_DTYPES | {pa.float16().id: np.dtype("f2")}


def number_dtype(type_: pa.DataType) -> np.dtype[Any] | None:
    """None unless it is of integers or floats."""
    return _DTYPES.get(type_.id)


def to_numpy(values: pa.ChunkedArray, dtype: Any) -> Array:
    """A writable array, null slots included."""
    if values.num_chunks == 1:
        joined = values_of(values.chunk(0), dtype)
        return joined if joined.flags.writeable else joined.copy()
    return np.concatenate([np.empty(0, dtype), *(values_of(own, dtype) for own in values.chunks)])


def with_nans(values: pa.ChunkedArray, stored: Any, dtype: Any, team: Team) -> Array:
    """A writable array of floats that hold numbers of the type `stored`."""
    if not values.null_count:
        return to_numpy(values, stored).astype(dtype, copy=False)
    out = empty(len(values), dtype)

    def fill(numbers: Numbers, own: Array, at: slice) -> None:
        first_bit, nan = numbers.array.offset + at.start, out.dtype.type(np.nan)
        fill_missing(numbers.values[at], numbers.validity, first_bit, nan, own[at], None)

    for chunk, own in alongside(values.chunks, out):
        team.split(len(own), partial(fill, numbers_of(chunk), own))
    return out


class _Adjacent:
    """Columns that lie end to end in memory, and so are one array already. It keeps them alive."""

    def __init__(self, columns: list[Array]) -> None:
        self._columns, shape = columns, (len(columns), len(columns[0]))
        self.__array_interface__ = columns[0].__array_interface__ | {"shape": shape}


def side_by_side(columns: list[Any]) -> Array | None:
    """(rows x columns), if these are arrays of numbers that make one without a copy."""
    if not columns or any(type(column) is not np.ndarray for column in columns):
        return None
    first = columns[0]
    if first.dtype.kind not in "iuf" or not len(first):
        return None
    start = first.ctypes.data
    for number, column in enumerate(columns):
        alike = column.dtype == first.dtype and column.flags.c_contiguous
        if not alike or column.ctypes.data != start + number * first.nbytes:
            return None
    return np.asarray(_Adjacent(columns)).T
