"""From codes or dictionary indices to the values of a small table."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, u32, u64
from hotcol_kernels.machine import (
    AHEAD,
    CACHED_BYTES,
    address_of,
    choose,
    load,
    prefetch,
    scratch,
    stay_scalar,
    unpack_bits,
)


@inline
def _place(codes: Array, folds: Array | None, n_folds: int, row: Word) -> Word:
    if folds is None:
        return u64(codes[row])
    return codes[row] * u64(n_folds) + folds[row]


@kernel
def gather(table: Array, codes: Array, folds: Array | None, n_folds: int, out: Array) -> None:
    """Copy each row's entry of a flat (codes x folds) table. Needs codes and folds in range."""
    far = table.size * table.itemsize > 16 * CACHED_BYTES
    n_early = u64(max(len(out) - AHEAD, 0) if far else 0)
    for row in range(n_early):
        ahead = _place(codes, folds, n_folds, row + u64(AHEAD))
        prefetch(address_of(table) + table.itemsize * i64(ahead))
        out[row] = table[_place(codes, folds, n_folds, row)]
    for row in range(n_early, u64(len(out))):
        stay_scalar()
        out[row] = table[_place(codes, folds, n_folds, row)]


@kernel
def scatter(values: Array, places: Array, out: Array) -> None:
    """Needs places in range."""
    for row in range(len(places)):
        prefetch(address_of(out) + out.itemsize * places[min(row + AHEAD, len(places) - 1)])
        out[u64(places[row])] = values[row]


@kernel
def gather_entries(table: Array, indices: Array, validity: int, first_bit: int, out: Array) -> None:
    """Copy each row's entry, by unsigned dictionary index. A null row takes the last entry."""
    last, flags = u64(len(table) - 1), scratch(np.int8)
    for first in range(0, len(out), BLOCK):
        block, entries = out[first : first + BLOCK], indices[first : first + BLOCK]
        if validity:
            unpack_bits(validity, first_bit + first, len(block), flags)
            for row in range(len(block)):
                stay_scalar()
                block[row] = table[min(u64(entries[row]) | u64(~i64(flags[row])), last)]
        else:
            for row in range(len(block)):
                stay_scalar()
                block[row] = table[min(u64(entries[row]), last)]


@kernel
def mark_entries(indices: Array, validity: int, first_bit: int, used: Array) -> None:
    """Set the flag of each entry that a row uses. A null row sets the last."""
    last, flags = u64(len(used) - 1), scratch(np.int8)
    for first in range(0, len(indices), BLOCK):
        entries = indices[first : first + BLOCK]
        unpack_bits(validity, first_bit + first, len(entries), flags)
        for row in range(len(entries)):
            used[choose(flags[row] != 0, min(u64(entries[row]), last), last)] = True


@kernel
def split_bits(codes: Array, first: int, out: Array) -> None:
    """Fill `out` (bits x rows), from row `first`, with each code's binary digits, highest first."""
    for start in range(0, len(codes), 8 * BLOCK):
        block = codes[start : start + 8 * BLOCK]
        for bit in range(len(out)):
            digits, mask = out[bit, first + start :], u32(1 << (len(out) - 1 - bit))
            for row in range(len(block)):
                digits[row] = u32(u32(block[row]) & mask) != 0


@kernel
def gather_rows(table: Array, codes: Array, offsets: Array | None, out: Array) -> bool:
    """Copy each code's row of a table that starts at code 1; with `offsets`, the mean of a run's.

    Other codes count for nothing. Returns whether any row had no code that counts, and is NaN.
    """
    absent, sums = False, scratch(np.float64)
    for row in range(len(out)):
        if offsets is None:
            start, stop = row, row + 1
        else:
            start, stop = offsets[row], offsets[row + 1]
        for left in range(0, table.shape[1], BLOCK):
            cells, count = out[row, left : left + BLOCK], 0
            for at in range(start, stop):
                ahead = i64(codes[min(at + 8, len(codes) - 1)]) - 1
                prefetch(address_of(table) + table.strides[0] * ahead)
                prefetch(address_of(table) + table.strides[0] * ahead + 64)
                if u64(i64(codes[at]) - 1) < u64(len(table)):
                    vector = table[u64(i64(codes[at]) - 1), left:]
                    if offsets is None:
                        for cell in range(len(cells)):
                            cells[cell] = vector[cell]
                    else:
                        for cell in range(len(cells)):
                            sums[cell] = vector[cell] + choose(count > 0, sums[cell], 0.0)
                    count += 1
            if count == 0 or offsets is not None:
                share = choose(count > 0, 1 / count, np.nan)
                for cell in range(len(cells)):
                    cells[cell] = sums[cell] * share
            absent |= count == 0
    return absent


@kernel
def gather_columns(table: Array, codes: Array, first: int, out: Array) -> bool:
    """`gather_rows` without offsets, into (numbers x rows) from row `first`. For short vectors."""
    absent, places, width = False, scratch(np.uint64), u64(table.shape[1])
    cells, nan = address_of(table), out.dtype.type(np.nan)
    for start in range(0, len(codes), BLOCK):
        block, lacking = codes[start : start + BLOCK], False
        for row in range(len(block)):
            number = u64(i64(block[row]) - 1)
            places[row] = choose(number < u64(len(table)), number, 0) * width
            lacking |= number >= u64(len(table))
        for column in range(table.shape[1]):
            own = out[column, first + start :]
            for row in range(len(block)):
                stay_scalar()
                own[row] = load(cells + table.itemsize * column, out.dtype.type, i64(places[row]))
            for row in range(len(block) if lacking else 0):
                own[row] = choose(u64(i64(block[row]) - 1) < u64(len(table)), own[row], nan)
        absent |= lacking
    return absent


@kernel
def transpose(values: Array, first_row: int, first_column: int, out: Array) -> None:
    """Write a matrix, turned, from a cell of `out`."""
    for top in range(0, len(values), 16):
        for column in range(values.shape[1]):
            cells = out[first_row + column, first_column + top :]
            for row in range(u64(min(16, len(values) - top))):
                stay_scalar()
                cells[row] = values[u64(top) + row, u64(column)]


@kernel
def take_columns(values: Array, numbers: Array, first: int, out: Array) -> None:
    """Fill `out` (numbers x rows), from row `first`, with those columns of a matrix."""
    for top in range(0, len(values), 32):
        for line in range(len(numbers)):
            cells, column = out[line, first + top :], u64(numbers[line])
            for row in range(u64(min(32, len(values) - top))):
                stay_scalar()
                cells[row] = values[u64(top) + row, column]


@kernel
def find_first_rows(codes: Array, rows: Array) -> None:
    """Needs codes in range. A code that no row has is left alone."""
    for row in range(len(codes) - 1, -1, -1):
        rows[codes[u64(row)]] = row
