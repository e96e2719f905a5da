"""From numbers to bins, and the extremes of numbers."""

from typing import Any

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, inline, kernel, u32
from hotcol_kernels.machine import choose, scratch, unpack_bits

COARSE = 16  # parts that comparisons alone tell apart


@inline
def _count_below(value: Any, edges: Array) -> Word:
    """A binary search of 15 edges that selects among them and never indexes, so it vectorises."""
    upper = value >= edges[7]
    second = value >= choose(upper, edges[11], edges[3])
    early, late = choose(upper, edges[9], edges[1]), choose(upper, edges[13], edges[5])
    third = value >= choose(second, late, early)
    early = choose(second, choose(upper, edges[12], edges[4]), choose(upper, edges[8], edges[0]))
    late = choose(second, choose(upper, edges[14], edges[6]), choose(upper, edges[10], edges[2]))
    return u32(8 * upper + 4 * second + 2 * third + (value >= choose(third, late, early)))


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
            value = block[row]
            bins[row] = _count_below(value, coarse) * u32(stride)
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
    flags, infinite = scratch(np.int8), False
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
