"""A vocabulary's levels as values again: in order, in their column's type, and as names."""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import NUMBER_DTYPES, empty, places_among, to_arrow, values_of
from hotcol_engine.columns import NUMBERS, TEXT, is_view, kind_of, nanoseconds, value_type
from hotcol_engine.lists import token_type
from hotcol_engine.sorting import sorting_order, tied_places
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels import keys
from hotcol_kernels.jit import Array
from hotcol_kernels.sorting import sort_words

_is = pa.types


def level_type(column_type: pa.DataType) -> pa.DataType:
    """The plain type that holds a column's levels."""
    if column_type.id in NUMBER_DTYPES:
        return column_type
    type_ = value_type(token_type(column_type))
    if is_view(type_):
        return pa.large_string() if _is.is_string_view(type_) else pa.large_binary()
    return pa.float32() if _is.is_float16(type_) else type_


def _exact(vocabulary: Vocabulary, codes: Array) -> list[Any]:
    """Numbers of any size as Python's own, and times as nanoseconds."""
    levels = vocabulary.values()
    values, tags = [levels[code - 1] for code in codes], vocabulary.tags[codes].tolist()
    return [
        Decimal(value.decode()) if tag >= 0
        else value * 1000 ** (keys.FAR + 1 - tag) if tag <= keys.FAR
        else value
        for value, tag in zip(values, tags, strict=True)
    ]  # fmt: skip


def _as_floats(words: Array, tags: Array) -> Array:
    """Exact for levels that came from floats."""
    whole = np.where(tags == keys.UNSIGNED, words.astype(float), words.view(np.int64))
    return np.where(tags == keys.REAL, words.view(np.float64), whole)


def _bytes(vocabulary: Vocabulary, codes: Array) -> pa.Array:
    return vocabulary.to_table()["key"].combine_chunks().take(to_arrow(codes - 1))


def sorted_codes(vocabulary: Vocabulary, codes: Array, kind: str | None) -> Array:
    """These codes, none of them missing's, in their levels' order. Text sorts by its bytes."""
    if len(codes) < 2:
        return codes
    if kind == TEXT:
        rough = empty(len(codes), np.uint64)
        sort_words(vocabulary.words, vocabulary.tags, vocabulary.text, codes, rough)
    else:
        words, tags = vocabulary.words.take(codes), vocabulary.tags.take(codes)
        if (tags == keys.WHOLE).all():
            return codes.take(sorting_order(words.view(np.int64)))
        if tags.max() >= 0 or tags.min() <= keys.FAR:
            return codes.take(np.array(_exact(vocabulary, codes), object).argsort())
        rough = _as_floats(words, tags)
    order = sorting_order(rough)
    codes = codes.take(order)
    if len(tied := tied_places(rough.take(order))):
        if kind == TEXT:
            order = values_of(pc.sort_indices(_bytes(vocabulary, codes[tied])), np.int64)
        else:
            order = np.array(_exact(vocabulary, codes[tied]), object).argsort()
        codes[tied] = codes[tied][order]
    return codes


def level_values(vocabulary: Vocabulary, codes: Array, type_: pa.DataType) -> pa.Array:
    """The levels of these codes. Code 0 is missing too."""
    present = (codes != 0) & (codes != vocabulary.missing_code)
    own = codes[present].astype(np.int64)
    if not len(own):
        return pa.nulls(len(codes), type_)
    words, tags = vocabulary.words.take(own), vocabulary.tags.take(own)
    if kind_of(type_) == TEXT:
        values = _bytes(vocabulary, own).cast(type_)
    elif _is.is_decimal(type_):
        values = pa.array([Decimal(str(value)) for value in _exact(vocabulary, own)], type_)
    elif _is.is_floating(type_):
        values = to_arrow(_as_floats(words, tags)).cast(type_)
    elif kind_of(type_) == NUMBERS:
        values = to_arrow(words if _is.is_unsigned_integer(type_) else words.view("i8")).cast(type_)
    else:
        far = tags.min() <= keys.FAR
        instants = np.array(_exact(vocabulary, own), object) if far else words.view(np.int64)
        units = (instants // nanoseconds(type_)).astype(f"i{type_.byte_width}")
        values = to_arrow(units).view(type_)
    if len(own) == len(codes):
        return values
    return values.take(places_among(present))


def level_names(values: pa.Array) -> list[str]:
    """As parts of column names. Equal levels are spelt alike, however they are stored."""
    if _is.is_temporal(values.type) and not _is.is_duration(values.type):
        spelt = pc.replace_substring_regex(
            values.cast(pa.string()), r"(\.\d*?)0*($|[Z+-])", r"\1\2"
        )
        values = pc.replace_substring_regex(spelt, r"( 00:00:00\.?$)|\.($|[Z+-])", r"\2")
    return list(map(_name, values.to_pylist()))


def _name(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | Decimal) and -(2**64) < value < 2**64 and value == int(value):
        return str(int(value))
    return "missing" if value is None else str(value)
