"""Counts and sums per level: a flat table with `width` adjacent cells for each code."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, i64, kernel, u32, u64
from hotcol_kernels.machine import (
    CACHED_BYTES,
    address_of,
    list_flagged,
    prefetch,
    scratch,
    stay_scalar,
)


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
    places, rows, flags = scratch(np.uint64), scratch(np.uint32), scratch(np.uint8)
    far = table.size * table.itemsize > CACHED_BYTES
    for first in range(0, len(codes), BLOCK):
        block, all_own = codes[first : first + BLOCK], True
        for row in range(len(block)):
            place = block[row] * u64(u32(width))
            own = u32(block[row] >> u32(8)) & u32(n_shares - 1) == u32(share)
            if cells is not None:
                place += cells[u64(first + row)]
                own &= cells[u64(first + row)] < u32(width)
            places[row], flags[row] = place, own
            all_own &= own
        n_own = len(block) if all_own else list_flagged(flags, len(block), rows)
        for at in range(0 if all_own else n_own):
            stay_scalar()
            places[at] = places[rows[at]]
        for at in range(n_own if far else 0):
            prefetch(address_of(table) + table.itemsize * i64(places[at]))
        for at in range(n_own):
            prefetch(address_of(block) + 4 * (BLOCK + at))
            table[places[at]] += 1
            if values is not None:
                table[places[at] + u64(1)] += values[u64(first + (at if all_own else rows[at]))]
