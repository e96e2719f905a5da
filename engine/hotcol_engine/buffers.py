"""Moving between NumPy arrays and Arrow buffers without copies.

`pa.array` and `pa.scalar` import pandas, a third of a second that a job on files never needs, so
arrays are built from their buffers.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_kernels.jit import Array

_POOLED_BYTES = 1 << 16


def empty(n_items: int, dtype: Any) -> Array:
    """An uninitialised array. Arrow's pool reuses pages, where a fresh one would fault on each."""
    n_bytes = n_items * np.dtype(dtype).itemsize
    if n_bytes < _POOLED_BYTES:
        return np.empty(n_items, dtype)
    return np.frombuffer(pa.allocate_buffer(n_bytes), dtype)


def zeros(n_items: int, dtype: Any) -> Array:
    array = empty(n_items, dtype)
    array.fill(0)
    return array


def enlarged(array: Array, n_used: int, n_needed: int) -> Array:
    """The array if it has room, or else a longer one that starts with its first `n_used` items."""
    if n_needed <= len(array):
        return array
    n_items = max(n_needed, (4 if array.nbytes < 1 << 22 else 2) * len(array))
    # Fresh pages take no memory until they are used, and are given back at the next growth.
    larger = (empty if array.nbytes < 1 << 22 else np.empty)(n_items, array.dtype)
    larger[:n_used] = array[:n_used]
    return larger


@cache
def arrow_type(dtype: Any) -> pa.DataType:
    return pa.from_numpy_dtype(np.dtype(dtype))


NUMBER_DTYPES = {  # by the id of an Arrow type, which is far faster to look up than the type
    arrow_type(name).id: np.dtype(name)
    for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
}


def to_arrow(values: Array, validity: pa.Buffer | None = None) -> pa.Array:
    """Wrap a contiguous array of numbers."""
    buffers = [validity, pa.py_buffer(values)]
    return pa.Array.from_buffers(arrow_type(values.dtype), len(values), buffers)


def places_among(present: Array) -> pa.Array:
    """Indices that spread some values over the rows that are `present`, and are null elsewhere."""
    return to_arrow(np.cumsum(present) - 1, pa.py_buffer(np.packbits(present, bitorder="little")))


def values_of(array: pa.Array, dtype: Any) -> Array:
    """The value buffer of a fixed-width array, null slots included."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(
        array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize
    )


def bytes_of(strings: pa.Array) -> Array:
    """The data buffer of a string array. For a slice, that of its parent."""
    return np.frombuffer(strings.buffers()[2] or b"", np.uint8)


def for_kernel(values: Array) -> Array:
    """A read-only, aligned view: Numba compiles again for each other kind of array."""
    view = values.view() if values.flags.aligned else values.copy()
    view.setflags(write=False)
    return view


def validity_of(array: pa.Array) -> int:
    """The address of the validity bitmap, or 0 if no row is null."""
    return array.buffers()[0].address if array.null_count else 0


def byte_strings(items: Sequence[bytes], validity: pa.Buffer | None = None) -> pa.Array:
    offsets = np.cumsum([0, *map(len, items)], dtype=np.int64)
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(items))]
    return pa.Array.from_buffers(pa.large_binary(), len(items), buffers)


def texts(items: Sequence[str]) -> pa.Array:
    return byte_strings([item.encode() for item in items]).cast(pa.string())
