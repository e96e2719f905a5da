"""Filling and clipping, which leave all other values exactly as they are."""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import NUMBER_DTYPES, empty, to_arrow, values_of
from hotcol_engine.columns import (
    TEXT,
    Column,
    alongside,
    decoded,
    kind_of,
    length,
    nanoseconds,
)
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.levels import level_type
from hotcol_engine.numbers import Numbers, decimals_as_floats, is_valid, numbers_of, present_bits
from hotcol_engine.rows import Run
from hotcol_engine.team import Team, pieces
from hotcol_kernels.exact import clip, fill_missing
from hotcol_kernels.jit import Array

_is = pa.types


def holding_type(column_type: pa.DataType, fractions: bool, huge: bool) -> pa.DataType:
    """For a column's values and some new ones, which may be `fractions`.

    Integers then become float64, unless some are too `huge` for that: the new ones are rounded.
    """
    type_ = level_type(column_type)
    if _is.is_null(type_) or (_is.is_decimal(type_) and fractions and type_.precision <= 15):
        return pa.float64()
    if _is.is_integer(type_) or _is.is_boolean(type_):
        whole = type_ if type_ in (pa.uint64(), pa.bool_()) else pa.int64()
        return pa.float64() if fractions and not huge else whole
    return type_


def _dtype(type_: pa.DataType) -> np.dtype[Any]:
    return (
        NUMBER_DTYPES[type_.id] if type_.id in NUMBER_DTYPES else np.dtype(f"i{type_.byte_width}")
    )


def one_value(number: Any, type_: pa.DataType, rounding: Callable[[Any], int] = round) -> pa.Array:
    """A number, or a time's nanoseconds, as an array of one."""
    try:
        if _is.is_float64(type_):
            return to_arrow(np.array([float(number)]))
        if _is.is_floating(type_):
            with np.errstate(over="raise"):
                return to_arrow(np.array([float(number)], _dtype(type_)))
        if _is.is_decimal(type_):
            digits = rounding(Fraction(str(number)) * Fraction(10) ** type_.scale)
            return pa.array([Decimal(f"{digits}e{-type_.scale}")], type_)
        whole = rounding(Fraction(number) / nanoseconds(type_))
        array = to_arrow(np.array([whole], "u1" if _is.is_boolean(type_) else _dtype(type_)))
        return array.cast(type_) if _is.is_boolean(type_) else array.view(type_)
    except ArithmeticError, pa.ArrowInvalid:
        raise HotcolError(f"A column of {type_} cannot hold {number}. Give dtype=.") from None


def as_type(chunk: pa.Array, type_: pa.DataType, name: str) -> pa.Array:
    """Without loss, unless the type is a float that is narrower than the chunk's."""
    if (chunk := decoded(chunk)).type == type_:
        return chunk
    if chunk.null_count == len(chunk):
        return pa.nulls(len(chunk), type_)
    if _is.is_decimal(chunk.type) and _is.is_floating(type_):
        chunk = decimals_as_floats(chunk)
    if _is.is_floating(chunk.type) and not _is.is_floating(type_):
        chunk = pc.if_else(chunk.is_nan(), pa.nulls(1, chunk.type)[0], chunk)
    try:
        cast = chunk.cast(type_)
        loose = _is.is_boolean(type_) or _is.is_date(type_) or _is.is_decimal(type_)
        if loose and not cast.cast(chunk.type).equals(chunk):
            raise pa.ArrowInvalid(f"some {chunk.type} values would change")
        narrowed = _is.is_float64(chunk.type) and _is.is_float32(type_)
        if narrowed and pc.is_inf(cast).true_count > pc.is_inf(chunk).true_count:
            raise pa.ArrowInvalid("some are too large")
    except pa.ArrowException as error:
        raise HotcolError(
            f"Column {show(name)} is written as {type_} since the fit, which cannot hold its "
            f"values now ({error}). Give the step a dtype=, or fit again."
        ) from None
    return cast


def _has_kernel(type_: pa.DataType) -> bool:
    if type_.id in NUMBER_DTYPES:
        return True
    return kind_of(type_) != TEXT and not _is.is_boolean(type_) and not _is.is_decimal(type_)


def _in_pieces(
    column: Column, type_: pa.DataType, name: str, team: Team, run: Callable[..., Any]
) -> list[tuple[Numbers, Array, bool]]:
    """`run(numbers, their rows, the first in the column, out)`. Returns what was made of each
    chunk, and whether `run` was true for any of it.
    """
    dtype, found, first = _dtype(type_), [], 0
    for chunk, out in alongside(column, empty(length(column), dtype)):
        small = _is.is_integer(chunk.type) and chunk.type.bit_width < 64 and dtype == np.float64
        numbers = numbers_of(chunk if small else as_type(chunk, type_, name))

        def piece(
            at: slice, numbers: Numbers = numbers, out: Array = out, first: int = first
        ) -> Any:
            return run(numbers, at, first + at.start, out[at])

        found.append((numbers, out, any(team.map(piece, pieces(len(out))))))
        first += len(out)
    return found


def _array(values: Array, type_: pa.DataType, validity: pa.Buffer | None = None) -> pa.Array:
    return pa.Array.from_buffers(type_, len(values), [validity, pa.py_buffer(values)])


def filled(
    column: Column, fill: pa.Array, name: str, marks: bool, team: Team
) -> tuple[Column, Array | None]:
    """The column with `fill` for its missing values and, if `marks`, 1 for each of those."""
    if not _has_kernel(type_ := fill.type):
        chunks = [as_type(chunk, type_, name) for chunk in column]
        missing = (~is_valid(chunks)).view(np.uint8) if marks else None
        return [chunk.fill_null(fill[0]) for chunk in chunks], missing
    value, flags = (
        values_of(fill, _dtype(type_))[0],
        empty(length(column), np.uint8) if marks else None,
    )

    def run(numbers: Numbers, at: slice, first: int, out: Array) -> None:
        first_bit, own = numbers.array.offset + at.start, None if flags is None else flags[first:]
        fill_missing(numbers.values[at], numbers.validity, first_bit, value, out, own)

    return [_array(out, type_) for _, out, _ in _in_pieces(column, type_, name, team, run)], flags


def clipped(
    column: Column, bounds: list[pa.Array | None], type_: pa.DataType, name: str, run: Run
) -> Column:
    """`bounds` are the lower and the upper."""
    if not _has_kernel(type_):
        chunks = [as_type(chunk, type_, name) for chunk in column]
        for bound, choose in zip(bounds, (pc.max_element_wise, pc.min_element_wise), strict=True):
            chunks = [choose(c, bound[0], skip_nulls=False) if bound else c for c in chunks]
        return chunks
    dtype = _dtype(type_)
    ends = (
        (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    low, high = (
        values_of(b, dtype)[0] if b else dtype.type(e) for b, e in zip(bounds, ends, strict=True)
    )

    def clip_piece(numbers: Numbers, at: slice, _: int, out: Array) -> bool:
        return clip(numbers.values[at], low, high, out) and not run.keeps_nans

    made = _in_pieces(column, type_, name, run.team, clip_piece)
    return [_array(out, type_, present_bits(numbers, nan, run.team)) for numbers, out, nan in made]
