"""Floats that are derived from columns of numbers, a tile of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.memory import memory_bytes
from hotcol_engine.numbers import floats_in
from hotcol_engine.rows import Rows
from hotcol_engine.tables import bits_where
from hotcol_engine.team import tiles_of
from hotcol_kernels.gather import transpose
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import BROKEN

# Fills some rows of an array of (outputs x rows), from a place in it, and returns its findings.
Fill = Callable[[slice, int, Array], int]
Explain = Callable[[float], str | None]  # why a value has no result, unless it is too large


def tiles_for(n_rows: int, width: int) -> list[slice]:
    """Small enough that what is made on the way stays in the cache."""
    return tiles_of(n_rows, min(max((1 << 18) // width, 1024), 1 << 16))


def room_for(n_rows: int, width: int, dtype: Any) -> Array:
    if (size := n_rows * width * np.dtype(dtype).itemsize) > memory_bytes():
        raise HotcolError(
            f"{n_rows:,} rows of {width:,} numbers would take {size / 1e9:,.0f} GB, more than "
            "there is. Make fewer, or write files, with to=."
        )
    return empty(n_rows * width, dtype)


def as_vectors(out: Array) -> list[Column]:
    """(rows x outputs) as one column. Parquet cannot hold a null vector, so NaNs stay."""
    return [[pa.FixedSizeListArray.from_arrays(to_arrow(out.reshape(-1)), out.shape[1])]]


def as_columns(out: Array, any_missing: bool, rows: Rows) -> list[Column]:
    """(outputs x rows) as a column for each."""
    if not any_missing or rows.run.keeps_nans:
        return [[to_arrow(values)] for values in out]

    def column(values: Array) -> Column:
        return [to_arrow(values, bits_where(values, lambda own: own == own, rows.team))]

    return rows.team.map(column, out, leaf=False)


def derive(
    rows: Rows,
    fields: list[Field],
    width: int,
    dtype: Any,
    fill: Fill,
    vector: bool = False,
    explain: Explain | None = None,
) -> list[Column]:
    """A column for each output, or one `vector` of them all."""
    shape = (rows.n_rows, width) if vector else (width, rows.n_rows)
    out = room_for(rows.n_rows, width, dtype).reshape(shape)

    def make(at: slice) -> int:
        own = empty(width * (at.stop - at.start), dtype).reshape(width, -1) if vector else out
        if (found := fill(at, 0 if vector else at.start, own)) & BROKEN:
            raise _broken(rows, fields, at, own if vector else out[:, at], explain)
        if vector:
            transpose(own, at.start, 0, out)
        return found

    team = rows.run.crew if len(fields) > 1 else rows.team  # the latter may be one thread
    found = team.map(make, tiles_for(rows.n_rows, width))
    return as_vectors(out) if vector else as_columns(out, any(found), rows)


def map_floats(
    rows: Rows,
    field: Field,
    dtype: Any,
    function: Callable[[Array, Array], int],
    explain: Explain | None = None,
) -> list[Column]:
    """One output, which `function(values, out)` fills."""
    column = rows.column(field)

    def fill(at: slice, _: int, out: Array) -> int:
        return function(floats_in(column, at), out[0, at])

    return derive(rows, [field], 1, dtype, fill, explain=explain)


def _broken(
    rows: Rows, fields: list[Field], at: slice, made: Array, explain: Explain | None
) -> HotcolError:
    given = np.array([floats_in(rows.column(field), at) for field in fields])
    lost = np.isnan(made).any(axis=0) & ~np.isnan(given).any(axis=0)
    if len(fields) > 1:
        lost &= np.isinf(given).any(axis=0)  # and not a zero divisor
    row = int((lost | (np.isinf(made).any(axis=0) & ~np.isinf(given).any(axis=0))).argmax())
    number = int(np.nan_to_num(np.abs(given[:, row])).argmax())
    field, value = fields[number], given[number, row]
    why = explain(value) if explain else None
    if why is None and np.isinf(value):
        why = "which has no result. Bound it with a Clipper"
    wider = ', or give dtype="float64"' * (made.dtype == np.float32)
    why = (
        why or f"whose result is too large for {made.dtype}. Use a Scaler or a Clipper first{wider}"
    )
    return out_of_domain(rows, field, at.start + row, why)


def out_of_domain(rows: Rows, field: Field, row: int, why: str) -> HotcolError:
    return HotcolError(
        f"Column {show(field.name)} holds {show(rows.value(field, row))} in "
        f"{rows.batch.place(row)}, {why}."
    )
