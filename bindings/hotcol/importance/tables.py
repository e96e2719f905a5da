"""A model's input in its own library's form: some of its rows, or all with columns shuffled."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.frames.base import is_swapped
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import take
from hotcol_engine.errors import HotcolError
from hotcol_kernels.jit import Array

New = list[tuple[Sequence[int], Any]]  # places of columns, with a table that holds their values


def _is(table: Any, library: str) -> bool:
    return isinstance(table, getattr(sys.modules.get(library), "DataFrame", ()))


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocsr")


def is_named(table: Any) -> bool:
    return _is(table, "pandas") or _is(table, "polars") or isinstance(table, pa.Table)


def as_table(given: Any) -> Any:
    if isinstance(given, pa.RecordBatch):
        given = pa.Table.from_batches([given])
    if is_sparse(given):
        return given.tocsr()
    if _is(given, "pandas") and any(map(is_swapped, given.dtypes)):
        given = given.astype(
            {n: t.newbyteorder("=") for n, t in given.dtypes.items() if is_swapped(t)}
        )
    table = given if is_named(given) else np.asarray(given)
    if len(table.shape) < 2:
        raise HotcolError(
            f"X must be a table in memory of rows by columns, not this {type(given).__name__}. "
            "Pass a pandas, Polars or pyarrow table, an array or a sparse matrix."
        )
    return table


def names_of(table: Any) -> list[Any]:
    if not is_named(table):
        return [f"x{number}" for number in range(table.shape[1])]
    return table.column_names if isinstance(table, pa.Table) else list(table.columns)


def rows_of(table: Any, rows: Array) -> Any:
    if isinstance(table, pa.Table):
        columns = [take(column.combine_chunks(), to_arrow(rows)) for column in table.columns]
        return pa.Table.from_arrays(columns, schema=table.schema)
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def columns_of(table: Any, places: Sequence[int]) -> Any:
    if isinstance(table, pa.Table):
        return table.select(list(places))
    return table.iloc[:, list(places)] if _is(table, "pandas") else table[:, list(places)]


def _dense(table: Any) -> Array:
    return np.asarray(table.toarray() if is_sparse(table) else table)


class Changed:
    """A table with some columns replaced. An array is copied once, and each change undone later."""

    def __init__(self, table: Any) -> None:
        self._table, self._dirty = table, list[int]()
        self._buffer: Any = None

    def __call__(self, moved: Sequence[int], order: Array, new: New) -> Any:
        """The `moved` columns in this order of rows, and the `new` ones as they are given."""
        table = self._table
        if len(moved):
            new = [(moved, rows_of(columns_of(table, moved), order)), *new]
        if isinstance(table, np.ndarray):
            return self._in_buffer(new)
        if is_sparse(table):
            return self._sparse(new)
        table = table.copy(deep=False) if _is(table, "pandas") else table[:]
        for places, values in new:
            for number, place in enumerate(places):
                table = _with_column(table, place, values, number)
        return table

    def _in_buffer(self, new: New) -> Array:
        if self._buffer is None:
            self._buffer = self._table.copy()
        places = [place for own, _ in new for place in own]
        for place in set(self._dirty).difference(places):
            self._buffer[:, place] = self._table[:, place]
        for own, values in new:
            self._buffer[:, own] = _dense(values)
        self._dirty = places
        view: Array = self._buffer.view()
        view.flags.writeable = False  # a model that changed it would spoil every later score
        return view

    def _sparse(self, new: New) -> Any:
        from scipy.sparse import hstack

        table, places = self._table, [place for own, _ in new for place in own]
        rest = np.setdiff1d(np.arange(table.shape[1]), places)
        blocks = [v if is_sparse(v) else type(table)(_dense(v), dtype=table.dtype) for _, v in new]
        joined = hstack([table[:, rest], *blocks], format="csr")
        return joined[:, np.argsort(np.r_[rest, places])].sorted_indices()


def _with_column(table: Any, place: int, values: Any, number: int) -> Any:
    if isinstance(table, pa.Table):
        return table.set_column(place, table.field(place), values.column(number))
    if _is(table, "pandas"):
        own = values.iloc[:, number] if _is(values, "pandas") else None
        table.isetitem(
            place, _dense(values)[:, number] if own is None else own.set_axis(table.index)
        )
        return table
    own = values[:, number] if _is(values, "polars") else _dense(values)[:, number]
    return table.with_columns(sys.modules["polars"].Series(table.columns[place], own))
