"""Columns as the engine holds them, and the kinds of value that they can have."""

from collections.abc import Iterator
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from hotcol_kernels.jit import Array

# Chunks in row order. Unlike a ChunkedArray's, their types may differ: each file, or row group,
# is read in the layout that is fastest for it.
type Column = list[pa.Array]

TEXT, NUMBERS, DURATIONS = "text", "numbers", "durations"
LOCAL_TIMES, ZONED_TIMES, CLOCK_TIMES = "dates or times", "times with a zone", "times of day"
NESTED = "nested values"

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_SMALL_CHUNK = 4096
_COMMON_KINDS = {
    **{type_.id: TEXT for type_ in (pa.string(), pa.large_string(), pa.string_view())},
    **{
        type_.id: NUMBERS
        for type_ in (pa.uint8(), pa.int32(), pa.int64(), pa.float32(), pa.float64())
    },
}
_WRAPPED = {  # the types that `tidy` has to look at
    type_.id
    for type_ in (
        pa.dictionary(pa.int8(), pa.null()),
        pa.run_end_encoded(pa.int16(), pa.null()),
        pa.float16(),
        pa.uuid(),
    )
}
_is = pa.types


def value_type(type_: pa.DataType) -> pa.DataType:
    """The type of the values, under any dictionary, run-end or extension wrapping."""
    if type(type_) is pa.DataType:
        return type_
    if isinstance(type_, pa.BaseExtensionType):
        return value_type(type_.storage_type)
    if isinstance(type_, pa.DictionaryType | pa.RunEndEncodedType):
        return value_type(type_.value_type)
    return type_


def is_string(type_: pa.DataType) -> bool:
    return _is.is_string(type_) or _is.is_large_string(type_) or _is.is_string_view(type_)


def is_view(type_: pa.DataType) -> bool:
    return _is.is_string_view(type_) or _is.is_binary_view(type_)


def is_vector(type_: pa.DataType) -> bool:
    """Lists of one length, of floats."""
    return bool(_is.is_fixed_size_list(type_) and _is.is_floating(type_.value_type))


def kind_of(type_: pa.DataType) -> str | None:
    """Values of one kind can be equal, however they are stored. The null type has no kind."""
    if kind := _COMMON_KINDS.get(type_.id):  # a wide table asks thousands of times
        return kind
    type_ = value_type(type_)
    if _is.is_null(type_):
        return None
    if _is.is_nested(type_) or _is.is_interval(type_):
        return NESTED
    if _is.is_timestamp(type_) or _is.is_date(type_):
        return ZONED_TIMES if getattr(type_, "tz", None) else LOCAL_TIMES
    if _is.is_temporal(type_):
        return DURATIONS if _is.is_duration(type_) else CLOCK_TIMES
    return NUMBERS if _is.is_primitive(type_) or _is.is_decimal(type_) else TEXT


def describe(type_: pa.DataType) -> str:
    """A type as a message names it."""
    return TEXT if is_string(value_type(type_)) else str(value_type(type_))


def nanoseconds(type_: pa.DataType) -> int:
    """Nanoseconds per unit of a time; 1 for any other type."""
    if type_.id in _COMMON_KINDS:
        return 1
    if _is.is_date(type_):
        return 86_400 * 10**9 if _is.is_date32(type_) else 10**6
    return _NANOSECONDS[getattr(type_, "unit", "ns")]


def length(column: Column) -> int:
    return sum(map(len, column))


def alongside(column: Column, out: Array) -> Iterator[tuple[pa.Array, Array]]:
    """Each chunk, with its rows of an array as long as the column."""
    start = 0
    for chunk in column:
        yield chunk, out[start : start + len(chunk)]
        start += len(chunk)


def cut(column: Column, start: int, stop: int) -> Column:
    """Rows `start` to `stop`."""
    if len(column) == 1 and start <= 0 < len(column[0]) <= stop:
        return list(column)
    chunks = []
    for chunk in column:
        if start < len(chunk) and stop > 0:
            chunks.append(chunk[max(start, 0) : stop])
        start, stop = start - len(chunk), stop - len(chunk)
    return chunks


def take(array: pa.Array, indices: pa.Array) -> pa.Array:
    """`array.take`, also for views, which pyarrow cannot take from."""
    if not is_view(array.type):
        return array.take(indices)
    data = array.buffers()[2:]
    as_bytes = pa.Array.from_buffers(
        pa.binary(16), len(array), array.buffers()[:2], -1, array.offset
    )
    buffers = [*as_bytes.take(indices).buffers(), *data]
    return pa.Array.from_buffers(array.type, len(indices), buffers)


def decoded(chunk: pa.Array) -> pa.Array:
    """A dictionary's values, row by row. Any other chunk as it is."""
    return take(chunk.dictionary, chunk.indices) if _is.is_dictionary(chunk.type) else chunk


def _unwrapped(chunk: pa.Array) -> pa.Array:
    if isinstance(chunk, pa.ExtensionArray):
        return _unwrapped(chunk.storage)
    if _is.is_run_end_encoded(chunk.type):
        return _unwrapped(pc.run_end_decode(chunk))
    if _is.is_dictionary(chunk.type):
        # Encoding a dictionary once pays only if it is shorter than the rows.
        plain = chunk.type.value_type == value_type(chunk.type)
        return chunk if plain and len(chunk.dictionary) < len(chunk) else _unwrapped(decoded(chunk))
    return chunk.cast(pa.float32()) if _is.is_float16(chunk.type) else chunk


def tidy(column: Column) -> Column:
    """The same values in chunks that kernels can read, and that are long enough to be worth it."""
    chunks = [_unwrapped(c) if c.type.id in _WRAPPED else c for c in column if len(c)]
    if len(chunks) < 4:
        return chunks
    joined = []
    for (type_, small), group in groupby(chunks, lambda c: (c.type, len(c) < _SMALL_CHUNK)):
        run = list(group)
        if small and not _is.is_dictionary(type_):
            run = pa.table([pa.chunked_array(run)], ["run"]).combine_chunks()[0].chunks
        joined += run
    return joined


def all_missing(chunk: pa.Array) -> bool:
    if chunk.null_count == len(chunk):
        return True
    if not _is.is_floating(value_type(chunk.type)):
        if not _is.is_dictionary(chunk.type) or not chunk.dictionary.null_count:
            return False
    elif _is.is_floating(chunk.type) and (first := chunk[0].as_py()) is not None and first == first:
        return False
    parts = (decoded(_unwrapped(part)) for part in (chunk[:16], chunk))
    return all(pc.all(part.is_null(nan_is_null=True)).as_py() for part in parts)
