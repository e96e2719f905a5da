"""Columns of lists and maps, as flat tokens and the offsets of their rows."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import places_among, to_arrow, values_of
from hotcol_engine.columns import Column, describe, length, take, value_type
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.numbers import is_valid
from hotcol_kernels.jit import Array

_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


class Tokens(NamedTuple):
    keys: Column
    offsets: Any = None  # int64, one more than the rows; None if each row has one key
    weights: Column | None = None  # a map's values


def _is_pair(type_: pa.DataType) -> bool:
    """A map's entry. Polars has no maps, and gives lists of these."""
    return pa.types.is_struct(type_) and [field.name for field in type_] == ["key", "value"]


def _item_type(type_: pa.DataType) -> pa.DataType | None:
    if pa.types.is_map(type_):
        return pa.struct([type_.key_field.with_name("key"), type_.item_field.with_name("value")])
    return type_.value_type if isinstance(type_, _LISTS) else None


def token_type(type_: pa.DataType) -> pa.DataType:
    """The type of a list's items or a map's keys. Any other type is its own."""
    item = _item_type(value_type(type_))
    return type_ if item is None else item[0].type if _is_pair(item) else item


def _flattened(chunk: pa.Array, name: str) -> tuple[Array, pa.Array]:
    """Each row's number of items, and the items. A missing list is one missing item."""
    if pa.types.is_null(chunk.type):
        return np.ones(len(chunk), np.int64), chunk
    if (item := _item_type(chunk.type)) is None:
        raise HotcolError(f"Column {show(name)} holds {describe(chunk.type)}, not lists.")
    if pa.types.is_map(chunk.type):
        chunk = chunk.cast(pa.list_(item))
    counted, items = pc.list_value_length(chunk).cast(pa.int64()), chunk.flatten()
    lengths = values_of(counted, np.int64)
    if not chunk.null_count:
        return lengths, items
    present = is_valid([chunk])
    lengths = np.where(present, lengths, 1)
    places = places_among(np.repeat(present, lengths))
    if pa.types.is_struct(items.type):
        parts = [take(part, places) for part in items.flatten()]
        return lengths, pa.StructArray.from_arrays(parts, [field.name for field in items.type])
    return lengths, take(items, places)


def tokens_of(column: Column, name: str, type_: pa.DataType) -> Tokens:
    """`type_` is the fitted one: a map has weights even where all its rows are missing."""
    offsets, row = np.zeros(length(column) + 1, np.int64), 1
    keys, weights = [], []
    for chunk in column:
        offsets[row : row + len(chunk)], items = _flattened(chunk, name)
        row += len(chunk)
        pair = items.flatten() if _is_pair(items.type) else (items, pa.nulls(len(items)))
        keys.append(pair[0])
        weights.append(pair[1])
    weighted = _is_pair(_item_type(value_type(type_)) or pa.null()) or any(
        not pa.types.is_null(chunk.type) for chunk in weights
    )
    return Tokens(keys, np.cumsum(offsets, out=offsets), weights if weighted else None)


def as_lists(offsets: Any, values: Any) -> pa.Array:
    return pa.LargeListArray.from_arrays(
        to_arrow(offsets.astype(np.int64, copy=False)), to_arrow(values)
    )
