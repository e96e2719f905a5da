"""Buffers whose last byte is the last that may be read: a load past it ends the process."""

import ctypes
import mmap

import pyarrow as pa

from hotcol_engine import buffers, columns

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded_buffer(n_bytes):
    end = -(-max(n_bytes, 1) // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = mmap.mmap(-1, end + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    assert _protect(pa.py_buffer(pages).address + end, mmap.PAGESIZE, 0) == 0
    return pa.py_buffer(memoryview(pages)[end - n_bytes : end])


def _copied(buffer):
    memoryview(copy := guarded_buffer(buffer.size)).cast("B")[:] = memoryview(buffer).cast("B")
    return copy


def guarded(array):
    if pa.types.is_dictionary(array.type):
        parts = guarded(array.indices), guarded(array.dictionary)
        return pa.DictionaryArray.from_arrays(*parts, ordered=array.type.ordered, safe=False)
    if (
        array.type.num_fields
        or pa.types.is_null(array.type)
        or array.get_total_buffer_size() > 2**30
    ):
        return array
    array = pa.concat_arrays([array]) if not array.offset else array  # which trims its buffers
    moved = [None if buffer is None else _copied(buffer) for buffer in array.buffers()]
    return pa.Array.from_buffers(array.type, len(array), moved, offset=array.offset)


def guard_everything():
    """Every column that kernels read, and every array that the engine allocates."""
    unwrapped = columns._unwrapped
    columns._unwrapped = lambda chunk: guarded(unwrapped(chunk))
    buffers._POOLED_BYTES, pa.allocate_buffer = 256, guarded_buffer
