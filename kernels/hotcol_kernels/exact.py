"""Numbers that stay in their own units. `out` has a type that holds them."""

from typing import Any

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, kernel, u32
from hotcol_kernels.machine import choose, scratch, unpack_bits


@kernel
def fill_missing(
    values: Array, validity: int, first_bit: int, fill: Any, out: Array, missing: Array | None
) -> None:
    flags = scratch(np.int8)
    for first in range(0, len(values), BLOCK):
        block, own = values[first : first + BLOCK], out[first:]
        unpack_bits(validity, first_bit + first, len(block), flags)
        for row in range(len(block)):
            present = (flags[row] != 0) & (block[row] == block[row])
            own[row] = choose(present, out.dtype.type(block[row]), fill)
        if missing is not None:
            marks = missing[first:]
            for row in range(len(block)):
                marks[row] = (flags[row] == 0) | (block[row] != block[row])


@kernel
def clip(values: Array, low: Any, high: Any, out: Array) -> bool:
    """Returns whether any value was NaN."""
    unordered = u32(0)
    for row in range(len(values)):
        value = out.dtype.type(values[row])
        out[row] = choose(value < low, low, choose(value > high, high, value))
        unordered = u32(unordered | u32(value != value))
    return bool(unordered)
