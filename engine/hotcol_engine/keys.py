"""Arrow arrays as kernels read keys from them."""

import struct
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import byte_strings, empty, for_kernel, validity_of, values_of
from hotcol_engine.columns import Column, alongside, is_view, length, nanoseconds
from hotcol_engine.errors import HotcolError
from hotcol_engine.numbers import decimals_as_floats
from hotcol_engine.team import Team, pieces
from hotcol_kernels import keys
from hotcol_kernels.gather import gather_entries, mark_entries
from hotcol_kernels.jit import Array

MAX_KEY_BYTES = 2**31 - 1
_FLOAT_DIGITS = 15  # decimals of up to this many digits each have a float64 of their own
_is = pa.types


class KeyArray:
    """One flat array's addresses for a kernel. They are valid while this object lives."""

    def __init__(self, array: pa.Array, tags: Array | None = None) -> None:
        if (type_ := array.type).id in _COMMON_LAYOUTS:  # a wide table asks thousands of times
            (layout, width), unit = _COMMON_LAYOUTS[type_.id], 1
        else:
            if _is.is_decimal(type_):
                array, tags = _decimal_keys(array)
            elif _is.is_fixed_size_binary(type_):
                array = array.cast(pa.large_binary())
            (layout, width), unit = _layout(array.type), nanoseconds(array.type)
        self._array, self._tags = array, tags
        validity = values = data = data_end = 0
        if layout != keys.NULLS:
            bits, cells, *others = array.buffers()
            validity = bits.address if array.null_count else 0
            values = 0 if cells is None else cells.address
        if layout == keys.VIEWS:
            self._buffers = np.array(
                [*(0 if own is None else own.address for own in others), 0], np.int64
            )
            data = self._buffers.ctypes.data
        elif layout == keys.OFFSETS and others[0] is not None:
            data_end = (data := others[0].address) + others[0].size
            if data_end - data > MAX_KEY_BYTES:
                _refuse_huge_keys(array)
        own_tags = 0 if tags is None else tags.ctypes.data
        self.view = keys.KeyView(
            layout, width, array.offset, validity, values, data, data_end, unit, own_tags
        )


def _layout(type_: pa.DataType) -> tuple[int, int]:
    if _is.is_string(type_) or _is.is_binary(type_):
        return keys.OFFSETS, 4
    if _is.is_large_string(type_) or _is.is_large_binary(type_):
        return keys.OFFSETS, 8
    if is_view(type_):
        return keys.VIEWS, 16
    if _is.is_null(type_) or _is.is_boolean(type_):
        return keys.NULLS if _is.is_null(type_) else keys.BITS, 0
    if _is.is_floating(type_):
        return keys.FLOATS, type_.byte_width
    unsigned = _is.is_unsigned_integer(type_)
    return keys.UNSIGNED_INTS if unsigned else keys.SIGNED_INTS, type_.byte_width


_COMMON_LAYOUTS = {
    type_.id: _layout(type_)
    for type_ in (
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.int32(),
        pa.int64(),
        pa.null(),
    )
}


def _refuse_huge_keys(array: pa.Array) -> None:
    if (longest := pc.max(pc.binary_length(array)).as_py() or 0) > MAX_KEY_BYTES:
        raise HotcolError(f"A value has {longest:,} bytes; a key may have 2 GiB. Shorten it.")


def _decimal_key(value: Decimal) -> tuple[int, bytes]:
    if value == value.to_integral_value() and -(2**63) <= value < 2**64:
        tag = keys.WHOLE if value < 2**63 else keys.UNSIGNED
        return tag, (int(value) % 2**64).to_bytes(8, "little")
    shortest = value.normalize(Context(prec=80))
    if len(shortest.as_tuple().digits) <= _FLOAT_DIGITS:
        return keys.REAL, struct.pack("<d", float(value))
    return 0, f"{shortest:f}".encode()


def _decimal_keys(array: pa.Array) -> tuple[pa.Array, Array | None]:
    """Decimals as the integers or floats that they equal, and as their digits where none does."""
    if array.type.precision <= _FLOAT_DIGITS and array.type.scale >= 0:
        return decimals_as_floats(array), None
    for exact in (pa.int64(), pa.decimal128(_FLOAT_DIGITS, min(array.type.scale, 6))):
        try:
            array[:16].cast(exact)  # a failing cast is slow, and usually fails early
            narrow = array.cast(exact)
        except pa.ArrowInvalid:
            continue
        return (narrow, None) if exact == pa.int64() else _decimal_keys(narrow)
    tags, values = zip(
        *(_decimal_key(value or Decimal()) for value in array.to_pylist()), strict=True
    )
    return byte_strings(values, array.is_valid().buffers()[1]), np.array(tags, np.int8)


MISSING_KEY = KeyArray(pa.nulls(1))


def _indices(chunk: pa.DictionaryArray) -> tuple[Array, int, int]:
    indices = chunk.indices
    values = values_of(indices, f"u{indices.type.byte_width}")
    return for_kernel(values), validity_of(indices), indices.offset


def used_entries(chunk: pa.DictionaryArray) -> Array:
    """Whether any row uses each entry of the dictionary, and last whether any row is null."""
    used = np.zeros(len(chunk.dictionary) + 1, bool)
    mark_entries(*_indices(chunk), used)
    return used


def spread_entries(entries: Array, chunk: pa.DictionaryArray, out: Array, team: Team) -> None:
    """Give each row its dictionary entry's value. The last of `entries` is for null rows."""
    indices, validity, offset = _indices(chunk)

    def gather(rows: slice) -> None:
        gather_entries(entries, indices[rows], validity, offset + rows.start, out[rows])

    team.split(len(out), gather)


Encode = Callable[[keys.KeyView, int, Array], object]


def encode_entries(chunk: pa.DictionaryArray, encode: Encode, dtype: Any, team: Team) -> Array:
    """What `encode` gives each entry of the dictionary, and last a missing value."""
    entries = np.empty(len(chunk.dictionary) + 1, dtype)
    entries[:-1] = encode_keys([chunk.dictionary], encode, dtype, team)
    encode(MISSING_KEY.view, 0, entries[-1:])
    return entries


def encode_keys(column: Column, encode: Encode, dtype: Any, team: Team) -> Array:
    """Run the kernel `encode(view, first row, out)` over a column, once per dictionary entry."""
    out, tasks = empty(length(column), dtype), []
    for chunk, rows in alongside(column, out):
        if _is.is_dictionary(chunk.type):
            spread_entries(encode_entries(chunk, encode, dtype, team), chunk, rows, team)
        elif len(chunk):
            array = KeyArray(chunk)
            tasks += [(array, piece.start, rows[piece]) for piece in pieces(len(chunk))]
    team.map(lambda task: encode(task[0].view, *task[1:]), tasks)
    return out
