"""What a row's number in the whole input decides: its fold, and whether it is sampled."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, inline, kernel, u64
from hotcol_kernels.machine import address_of, lowest_bit, scratch, store_word, word_at


@inline
def _hash_number(number: int, seed: Word) -> Word:
    """SplitMix64's output at this position: no two numbers share a hash."""
    state = seed + u64(number) * u64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> u64(27))) * u64(0x94D049BB133111EB)
    return state ^ (state >> u64(31))


@kernel
def deal_folds(first_run: int, n_folds: int, seed: Word, cycle: Array, out: Array) -> None:
    """Deal each run of `n_folds` rows to all folds, starting from a hashed offset.

    `cycle` counts 0, 1, ... modulo `n_folds` for 2 * n_folds + 8 bytes. `out` holds whole runs.
    """
    offsets, n_runs = scratch(np.int64), len(out) // n_folds
    for first in range(0, n_runs, BLOCK):
        n_block = min(BLOCK, n_runs - first)
        for run in range(n_block):
            state = _hash_number(first_run + first + run, u64(seed))
            offsets[run] = ((state >> u64(32)) * u64(n_folds)) >> u64(32)
        for run in range(n_block):
            at = (first + run) * n_folds
            if n_folds <= 8 and at + 8 <= len(out):  # the next run overwrites the surplus
                store_word(address_of(out) + at, word_at(address_of(cycle) + offsets[run]))
            else:
                for row in range(n_folds):
                    out[u64(at + row)] = cycle[u64(offsets[run] + row)]


@kernel
def pick_rows(
    first_row: int, n_rows: int, seed: Word, limit: Word, rows: Array, hashes: Array
) -> int:
    """List the rows, from 0, whose number hashes to at most `limit`. Needs room for all."""
    flags, n_picked = scratch(np.uint8), 0
    for first in range(0, n_rows, BLOCK):
        for row in range(BLOCK):
            picked = _hash_number(first_row + first + row, u64(seed)) <= u64(limit)
            flags[row] = picked & (first + row < n_rows)
        for group in range(0, BLOCK, 64):
            bits = u64(0)
            for byte in range(8):  # the product gathers eight flags in its top byte
                eight = word_at(address_of(flags) + group + 8 * byte) * u64(0x0102040810204080)
                bits |= (eight >> u64(56)) << u64(8 * byte)
            while bits:
                rows[u64(n_picked)] = first + group + lowest_bit(bits)
                bits &= bits - u64(1)
                n_picked += 1
    for at in range(n_picked):
        hashes[at] = _hash_number(first_row + rows[at], u64(seed))
    return n_picked
