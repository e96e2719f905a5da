"""What a row's number in the whole input decides: its fold, and whether it is sampled."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, kernel, stage, u32, u64
from hotcol_kernels.machine import address_of, has_bit, list_flagged, scratch, store_word, word_at
from hotcol_kernels.murmur3 import mix


@stage
def _hash_block(first: int, seed: Word, out: Array) -> None:
    """Hash the BLOCK numbers from `first`, a multiple of BLOCK. Among 2^32, none hash alike."""
    key = mix(u32(u32(first >> 32) + u32(seed >> u64(32))))
    state = u32(u32(u32(first) * u32(0x9E3779B9)) + u32(seed))
    for number in range(BLOCK):
        out[number] = mix(u32(state ^ key))
        state = u32(state + u32(0x9E3779B9))


@kernel
def deal_folds(first_run: int, n_folds: int, seed: Word, cycle: Array, out: Array) -> None:
    """Deal each run of `n_folds` rows to all folds, starting from a hashed offset.

    `cycle` counts 0, 1, ... modulo `n_folds` for 2 * n_folds + 8 bytes. `out` holds whole runs.
    """
    offsets, at, end = scratch(np.uint32), address_of(out), address_of(out) + len(out)
    last_run = first_run + len(out) // n_folds
    for first in range(first_run & -BLOCK, last_run, BLOCK):
        _hash_block(first, u64(seed), offsets)
        for run in range(BLOCK):
            offsets[run] = u32(u32(offsets[run] >> u32(8)) * u32(n_folds)) >> u32(24)
        start, stop = u64(max(first_run - first, 0)), u64(min(last_run - first, BLOCK))
        if n_folds <= 8 and at + 8 * BLOCK <= end:
            for run in range(start, stop):  # the next run overwrites the surplus
                store_word(at, word_at(address_of(cycle) + offsets[run]))
                at += n_folds
        else:
            for run in range(start, stop):
                own, dealt = out[at - address_of(out) :], cycle[offsets[run] :]
                for row in range(n_folds):
                    own[row] = dealt[row]
                at += n_folds


@kernel
def pick_rows(
    first_row: int, n_rows: int, seed: Word, limit: Word, rows: Array, hashes: Array
) -> int:
    """List the rows, from 0, whose number hashes to at most `limit`. Needs room for n_rows + 1.

    A number's high half follows its hash, so that no two are equal.
    """
    highs, flags, picked = scratch(np.uint32), scratch(np.uint8), scratch(np.uint32)
    n_picked, high_limit = u64(0), u32(u64(limit) >> u64(32))
    for first in range(first_row & -BLOCK, first_row + n_rows, BLOCK):
        _hash_block(first, u64(seed), highs)
        for row in range(BLOCK):
            flags[row] = highs[row] <= high_limit
        for at in range(list_flagged(flags, BLOCK, picked)):
            row = first + picked[at] - first_row
            whole = (u64(highs[picked[at]]) << u64(32)) | u64(first >> 32)
            rows[n_picked], hashes[n_picked] = row, whole
            n_picked += u64((u64(row) < u64(n_rows)) & (whole <= u64(limit)))
    return i64(n_picked)


@kernel
def draw_values(
    values: Array, validity: int, first_bit: int, rows: Array | None, hashes: Array, out: Array
) -> int:
    """Copy the finite values of some rows, or of all, and keep only their `hashes`, if there are
    `rows`. Returns their number.
    """
    n_drawn = u64(0)
    for at in range(len(out)):
        row = at if rows is None else rows[at]
        out[n_drawn] = value = values[u64(row)]
        if rows is not None:
            hashes[n_drawn] = hashes[at]
        n_drawn += u64((value - value == 0) & has_bit(validity, first_bit + row))
    return i64(n_drawn)
