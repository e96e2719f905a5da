"""One value, as a column of one row for the kernels that columns go through.

A key is a layout and the bytes of its value.
"""

from typing import Any

import numpy as np

from hotcol_kernels.bins import find_bins
from hotcol_kernels.hashing import hash_keys
from hotcol_kernels.jit import Array, brief, i64, inline
from hotcol_kernels.keys import OFFSETS, KeyView
from hotcol_kernels.machine import address_of, address_of_bytes, choose, scratch
from hotcol_kernels.vocabulary import Missed, Table, find_codes


@inline
def _view(layout: int, data: bytes, offsets: Array) -> KeyView:
    start, none = address_of_bytes(data), i64(0)
    offsets[0], offsets[1] = 0, len(data)
    values = choose(layout == OFFSETS, address_of(offsets), start)
    return KeyView(layout, i64(8), none, none, values, start, start + len(data), i64(1), none)


@brief
def code_of(layout: int, data: bytes, table: Table) -> int:
    words, rows, offsets = scratch(np.uint64)[:0], scratch(np.uint32), scratch(np.int64)
    no_room = Missed(words, offsets[:0], words, scratch(np.int32)[:0], rows[:0], rows[:0])
    find_codes(_view(layout, data, offsets), i64(0), table, rows[:1], no_room)
    return i64(rows[0])


@brief
def bucket_of(layout: int, data: bytes, numbers: Array, secret: Array | None) -> int:
    """Needs up to 2^31 buckets."""
    out = scratch(np.uint32)
    hash_keys(_view(layout, data, scratch(np.int64)), i64(0), numbers, secret, out[:1])
    return i64(out[0])


@brief
def bin_of(value: Any, edges: Array, n_edges: int) -> int:
    values, out = scratch(edges.dtype), scratch(np.uint16)
    values[0] = value
    find_bins(values[:1], edges, n_edges, out[:1])
    return i64(out[0])
