"""Counts and sums per level: a flat table with `width` adjacent cells for each code."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, i64, kernel, u32, u64
from hotcol_kernels.machine import address_of, prefetch, scratch

_CACHED_BYTES = 1 << 20


@kernel
def tally(
    codes: Array,
    cells: Array | None,
    values: Array | None,
    width: int,
    share: int,
    n_shares: int,
    table: Array,
) -> None:
    """Add 1 to each row's cell of its code, and its value, if given, to the cell after that.

    Threads that share a table each take one of `n_shares` (a power of two) of the codes, dealt in
    runs of 256. A row whose cell is not below `width` is skipped. Needs codes in range.
    """
    places, rows = scratch(np.uint64), scratch(np.uint32)
    far = table.size * table.itemsize > _CACHED_BYTES
    for first in range(0, len(codes), BLOCK):
        block, n_own = codes[first : first + BLOCK], u64(0)
        for row in range(len(block)):
            place = block[row] * u64(width)
            own = (block[row] >> u32(8)) & u32(n_shares - 1) == u32(share)
            if cells is not None:
                place += cells[u64(first + row)]
                own &= cells[u64(first + row)] < width
            places[n_own] = place
            if values is not None:
                rows[n_own] = row
            n_own += u64(own)
        if far:
            for at in range(i64(n_own)):
                prefetch(address_of(table) + table.itemsize * i64(places[at]))
        for at in range(i64(n_own)):
            table[places[at]] += 1
            if values is not None:
                table[places[at] + u64(1)] += values[u64(first) + rows[at]]
