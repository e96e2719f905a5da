"""The order of many numbers."""

import numpy as np

from hotcol_engine.buffers import empty
from hotcol_kernels.jit import Array
from hotcol_kernels.sorting import pack_places

_FEW = 1 << 12


def sorting_order(values: Array) -> Array:
    """An `argsort`. For integers, a plain sort with each one's place in its low bits is faster."""
    if values.dtype.kind == "f" or len(values) < _FEW:
        return values.argsort()
    low, n_bits = int(values.min()), (len(values) - 1).bit_length()
    dropped = max((int(values.max()) - low).bit_length() + n_bits - 64, 0)
    packed = empty(len(values), np.uint64)
    pack_places(values.view(np.uint64), np.uint64(low % 2**64), dropped, n_bits, packed)
    packed.sort()
    tied = tied_places(packed >> n_bits) if dropped else np.empty(0, np.int64)
    packed &= (1 << n_bits) - 1
    order = packed.view(np.int64)
    near = values.take(own := order.take(tied))
    if (near[1:] < near[:-1]).any():
        order[tied] = own.take(near.argsort())
    return order


def tied_places(ordered: Array) -> Array:
    """Where a value equals a neighbour."""
    same = np.zeros(len(ordered) + 1, bool)
    np.equal(ordered[1:], ordered[:-1], out=same[1:-1])
    return np.flatnonzero(same[1:] | same[:-1])
