"""Arrow arrays as kernels read numbers from them. Times are numbers of their unit."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import NUMBER_DTYPES, empty, for_kernel, validity_of, values_of
from hotcol_engine.columns import Column, alongside, cut, decoded, length, nanoseconds
from hotcol_engine.tables import bits_where
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import read_floats

_is = pa.types
_FLOAT64 = pa.float64().id


class Numbers(NamedTuple):
    array: pa.Array
    values: Array  # null slots hold garbage
    validity: int  # an address, or 0; the first row's bit is `array.offset`
    nanoseconds: int


def decimals_as_floats(array: pa.Array) -> pa.Array:
    """The nearest float64 of each; Arrow's direct cast can be one step off."""
    return array.cast(pa.large_string()).cast(pa.float64())


def numbers_of(chunk: pa.Array) -> Numbers:
    """Needs a chunk of numbers, booleans, times or nulls."""
    if (dtype := NUMBER_DTYPES.get(chunk.type.id)) is not None:
        return Numbers(chunk, for_kernel(values_of(chunk, dtype)), validity_of(chunk), 1)
    array = decoded(chunk)
    if _is.is_decimal(array.type):
        array = decimals_as_floats(array)
    elif _is.is_boolean(array.type) or _is.is_null(array.type):
        array = array.cast(pa.uint8())
    elif _is.is_float16(array.type):
        array = array.cast(pa.float32())
    code = (
        "f" if _is.is_floating(array.type) else "u" if _is.is_unsigned_integer(array.type) else "i"
    )
    values = for_kernel(values_of(array, f"{code}{array.type.byte_width}"))
    return Numbers(array, values, validity_of(array), nanoseconds(array.type))


def as_floats(column: Column, out: Array | None = None) -> Array:
    """A column's numbers, or its times' nanoseconds, as float64. NaN where missing."""
    out = empty(length(column), np.float64) if out is None else out
    for chunk, rows in alongside(column, out):
        numbers = numbers_of(chunk)
        if not rows.flags.c_contiguous:
            rows[:] = as_floats([chunk])
            continue
        if numbers.validity:
            read_floats(numbers.values, numbers.validity, numbers.array.offset, rows)
        else:
            rows[:] = numbers.values
        if numbers.nanoseconds > 1:
            rows *= numbers.nanoseconds
    return out


def is_valid(column: Column) -> Array:
    """Whether each row is not null."""
    flags = (values_of(chunk.is_valid().cast(pa.uint8()), bool) for chunk in column)
    return np.concatenate([np.empty(0, bool), *flags])


def is_plain_floats(column: Column) -> bool:
    """Whether it is one chunk of float64 without nulls."""
    return len(column) == 1 and column[0].type.id == _FLOAT64 and not column[0].null_count


def floats_in(column: Column, rows: slice) -> Array:
    """`as_floats` of some rows, read-only, and without a copy where they are that already."""
    part = cut(column, rows.start, rows.stop)
    return for_kernel(values_of(part[0], np.float64) if is_plain_floats(part) else as_floats(part))


def present_bits(numbers: Numbers, has_nan: bool, team: Team) -> pa.Buffer | None:
    """A bitmap from bit 0 of the rows that are not missing."""
    array, bits = numbers.array, None
    if array.null_count and not array.offset:
        bits = array.buffers()[0]
    elif array.null_count:
        present = array.is_valid()
        bits = (pa.concat_arrays([present]) if present.offset else present).buffers()[1]
    if not has_nan:
        return bits
    known = bits_where(numbers.values, lambda own: own == own, team)
    if bits is None:
        return known
    return pa.py_buffer(np.frombuffer(known, np.uint8) & np.frombuffer(bits, np.uint8, known.size))


def all_wide_integers(column: Column) -> bool:
    """Whether float64 might round its values."""
    return all(_is.is_integer(chunk.type) and chunk.type.bit_width == 64 for chunk in column)


def remainders_in(column: Column, rows: slice, period: int) -> Array:
    """`floats_in`, of some integers modulo a period."""
    out = np.empty(rows.stop - rows.start)
    for chunk, own in alongside(cut(column, rows.start, rows.stop), out):
        array, values, validity, _ = numbers_of(chunk)
        large = max(int(values.max(initial=0)), -int(values.min(initial=0))) > 2**32
        read_floats(for_kernel(values % period) if large else values, validity, array.offset, own)
    return for_kernel(out)
