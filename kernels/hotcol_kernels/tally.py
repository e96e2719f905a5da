"""Counts and sums per level: a flat table with `width` adjacent cells for each code."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, u32, u64
from hotcol_kernels.machine import (
    CACHED_BYTES,
    address_of,
    choose,
    list_flagged,
    prefetch,
    scratch,
    stay_scalar,
)


@inline
def _place(codes: Array, cells: Array | None, width: int, row: Word) -> Word:
    if cells is None:
        return u64(codes[row])
    return choose(cells[row] < u32(width), codes[row] * u64(u32(width)) + cells[row], 0)


@inline
def weight_of(weights: Array | None, row: Word) -> Word:
    if weights is None:
        return 1
    return weights[row]


@inline
def add_row(
    table: Array, place: Word, values: Array | None, weights: Array | None, row: Word
) -> None:
    table[place] += weight_of(weights, row)
    if values is not None:
        table[place + u64(1)] += values[row] * weight_of(weights, row)


@kernel
def tally(
    codes: Array,
    cells: Array | None,
    values: Array | None,
    weights: Array | None,
    width: int,
    share: int,
    n_shares: int,
    table: Array,
) -> None:
    """Add each row's weight to its cell of its code, and that times any value to the next cell.

    Threads that share a table each take one of `n_shares` (a power of two) of the codes, dealt in
    runs of 256. A row whose cell is not below `width` goes to code 0. Needs codes in range.
    """
    if n_shares == 1 and table.size * table.itemsize <= CACHED_BYTES:
        for row in range(u64(len(codes))):
            add_row(table, _place(codes, cells, width, row), values, weights, row)
        return
    places, rows, flags = scratch(np.uint64), scratch(np.uint32), scratch(np.uint8)
    for first in range(0, len(codes), BLOCK):
        block = codes[first : first + BLOCK]
        for row in range(len(block)):
            flags[row] = u32(block[row] >> u32(8)) & u32(n_shares - 1) == u32(share)
        n_own = list_flagged(flags, len(block), rows)
        for at in range(n_own):
            stay_scalar()
            places[at] = _place(codes, cells, width, u64(first + rows[at]))
            prefetch(address_of(table) + table.itemsize * i64(places[at]))
        for at in range(n_own):
            prefetch(address_of(block) + 4 * (BLOCK + rows[at]))
            add_row(table, places[at], values, weights, u64(first + rows[at]))


@kernel
def add_rows(rows: Array, codes: Array, table: Array) -> None:
    """Add each row to the table's row of its code. Needs codes in range."""
    for row in range(len(codes)):
        prefetch(address_of(table) + table.strides[0] * codes[min(row + 16, len(codes) - 1)])
        for cell in range(table.shape[1]):
            table[codes[row], cell] += rows[row, cell]
