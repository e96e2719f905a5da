"""From numbers to bins, and the extremes of numbers."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, kernel, u32
from hotcol_kernels.machine import choose, scratch, unpack_bits

COARSE = 16  # parts that comparisons alone tell apart


@kernel
def find_bins(values: Array, edges: Array, n_edges: int, out: Array) -> bool:
    """Count the edges at or below each value. Returns whether any value was NaN.

    `edges` has the values' type and is padded with its largest value to COARSE * 2^k entries.
    Comparisons with every 2^k-th edge vectorise; a search without branches does the rest.
    """
    bins, stride, unordered = scratch(np.uint32), len(edges) // COARSE, False
    coarse = scratch(edges.dtype)
    for part in range(COARSE - 1):
        coarse[part] = edges[(part + 1) * stride - 1]
    for first in range(0, len(out), BLOCK):
        block = values[first : first + BLOCK]
        for row in range(len(block)):
            value, below = block[row], u32(0)
            for part in range(COARSE - 1):
                below = u32(below + u32(value >= coarse[part]))
            bins[row] = below * u32(stride)
            unordered |= value != value
        step = stride >> 1
        while step:
            ahead = edges[step - 1 :]
            for row in range(len(block)):
                bins[row] += choose(block[row] >= ahead[bins[row]], u32(step), 0)
            step >>= 1
        rows = out[first : first + BLOCK]
        for row in range(len(block)):
            rows[row] = min(bins[row], u32(n_edges))
    return unordered


@kernel
def find_extremes(values: Array, validity: int, first_bit: int, lows: Array, highs: Array) -> bool:
    """Lower `lows` and raise `highs`, BLOCK lanes each, by the finite values that are not null.

    Returns whether any value was infinite.
    """
    flags, infinite = scratch(np.uint8), False
    for first in range(0, len(values), BLOCK):
        block = values[first : first + BLOCK]
        unpack_bits(validity, first_bit + first, len(block), flags)
        for row in range(len(block)):
            value = block[row]
            finite, present = value - value == 0, (flags[row] != 0) & (value == value)
            lows[row] = choose(present & finite & (value < lows[row]), value, lows[row])
            highs[row] = choose(present & finite & (value > highs[row]), value, highs[row])
            infinite |= present & (not finite)
    return infinite
