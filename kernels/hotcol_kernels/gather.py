"""From codes or dictionary indices to the values of a small table."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, i64, kernel, u32, u64
from hotcol_kernels.machine import CACHED_BYTES, address_of, choose, prefetch, scratch, unpack_bits


@kernel
def gather(table: Array, codes: Array, folds: Array | None, n_folds: int, out: Array) -> None:
    """Copy each row's entry of a flat (codes x folds) table. Needs codes and folds in range."""
    places, far = scratch(np.uint64), table.size * table.itemsize > 4 * CACHED_BYTES
    for first in range(0, len(out), BLOCK):
        block, own = out[first : first + BLOCK], codes[first : first + BLOCK]
        for row in range(len(block)):
            if folds is None:
                places[row] = own[row]
            else:
                places[row] = own[row] * u64(u32(n_folds)) + folds[u64(first + row)]
        for row in range(len(block) if far else 0):
            prefetch(address_of(table) + table.itemsize * i64(places[row]))
        for row in range(len(block)):
            prefetch(address_of(own) + 4 * (BLOCK + row))
            block[row] = table[places[row]]


@kernel
def gather_entries(table: Array, indices: Array, validity: int, first_bit: int, out: Array) -> None:
    """Copy each row's entry, by unsigned dictionary index. A null row takes the last entry."""
    last, flags = u64(len(table) - 1), scratch(np.uint8)
    for first in range(0, len(out), BLOCK):
        block, entries = out[first : first + BLOCK], indices[first : first + BLOCK]
        if validity:
            unpack_bits(validity, first_bit + first, len(block), flags)
            for row in range(len(block)):
                block[row] = table[choose(flags[row] != 0, min(u64(entries[row]), last), last)]
        else:
            for row in range(len(block)):
                block[row] = table[min(u64(entries[row]), last)]


@kernel
def mark_entries(indices: Array, validity: int, first_bit: int, used: Array) -> None:
    """Set the flag of each entry that a row uses. A null row sets the last."""
    last, flags = u64(len(used) - 1), scratch(np.uint8)
    for first in range(0, len(indices), BLOCK):
        entries = indices[first : first + BLOCK]
        unpack_bits(validity, first_bit + first, len(entries), flags)
        for row in range(len(entries)):
            used[choose(flags[row] != 0, min(u64(entries[row]), last), last)] = True
