"""Rows of entries. Row r has those from offsets[r], or without offsets entry r alone.

An entry is a column's index, or -1 for none, and a value, which is 1 without `values`.
"""

import numpy as np

from hotcol_kernels.jit import Array, Word, i64, inline, kernel, stage, u32, u64
from hotcol_kernels.machine import choose, scratch

_RANKED = 64  # the most entries of a row that are sorted by counting the smaller ones


@inline
def _span(offsets: Array | None, row: Word) -> tuple[Word, Word]:
    if offsets is None:
        return u64(row), u64(row + 1)
    return u64(offsets[row]), u64(offsets[row + 1])


@inline
def _value(values: Array | None, at: Word) -> float:
    if values is None:
        return 1.0
    return np.float64(values[at])


@kernel
def count_entries(indices: Array, offsets: Array | None, first: int, counts: Array) -> None:
    """Add to `counts` the number of entries of each row from `first`."""
    for row in range(len(counts)):
        start, stop = _span(offsets, first + row)
        for at in range(start, stop):
            counts[row] += indices[at] >= 0


@kernel
def start_rows(counts: Array, start: int) -> None:
    """Turn each row's number of entries into the place of its first."""
    for row in range(len(counts)):
        counts[row], start = start, start + counts[row]


@kernel
def place_entries(
    indices: Array,
    offsets: Array | None,
    values: Array | None,
    first: int,
    shift: int,
    cursors: Array,
    out_indices: Array,
    out_values: Array,
) -> None:
    """Copy each row from `first` to its cursor, which moves on. `shift` is added to indices."""
    for row in range(len(cursors)):
        start, stop = _span(offsets, first + row)
        cursor = u64(cursors[row])
        for at in range(start, stop):
            if indices[at] >= 0:
                out_indices[cursor], out_values[cursor] = indices[at] + shift, _value(values, at)
                cursor += u64(1)
        cursors[row] = cursor


@kernel
def spread_entries(
    indices: Array, offsets: Array | None, values: Array | None, first: int, last: int, out: Array
) -> None:
    """Fill rows `first` to `last` of `out`, which is (columns x rows)."""
    for column in range(len(out)):
        cells = out[column, first:last]
        for row in range(len(cells)):
            cells[row] = 0
    for row in range(first, last):
        start, stop = _span(offsets, row)
        for at in range(start, stop):
            if indices[at] >= 0:
                out[u32(indices[at]), u64(row)] = _value(values, at)


@inline
def _sift(indices: Array, values: Array, at: int, stop: int) -> None:
    index, value = indices[at], values[at]
    while 2 * at + 1 < stop:
        child = 2 * at + 1
        child += i64(indices[min(child + 1, stop - 1)] > indices[child])
        if indices[child] <= index:
            break
        indices[at], values[at], at = indices[child], values[child], child
    indices[at], values[at] = index, value


@stage
def _heap_sort(indices: Array, values: Array) -> None:
    for at in range(len(indices) // 2 - 1, -1, -1):
        _sift(indices, values, at, len(indices))
    for last in range(len(indices) - 1, 0, -1):
        indices[0], indices[last] = indices[last], indices[0]
        values[0], values[last] = values[last], values[0]
        _sift(indices, values, i64(0), last)


@kernel
def merge_entries(indices: Array, offsets: Array, values: Array, add: bool) -> None:
    """Sort each row, and make one entry of those with one index: with their sum, or one's value.

    An entry whose value is then 0 is none.
    """
    keys, held = scratch(np.int64), scratch(np.float64)
    for row in range(len(offsets) - 1):
        own, own_values = (
            indices[offsets[row] : offsets[row + 1]],
            values[offsets[row] : offsets[row + 1]],
        )
        if len(own) > _RANKED:
            _heap_sort(own, own_values)
        else:
            for at in range(len(own)):
                keys[at], held[at] = i64(own[at]) * _RANKED + at, own_values[at]
            for at in range(len(own), len(own) + 8):
                keys[at] = 2**62
            for at in range(len(own)):
                rank = 0
                for eight in range(0, len(own), 8):
                    for other in range(8):
                        rank += keys[u64(eight + other)] < keys[at]
                own[u64(rank)], own_values[u64(rank)] = keys[at] >> 6, held[at]
        for at in range(len(own)):
            if at + 1 < len(own) and own[at] == own[at + 1]:
                own_values[at + 1] += own_values[at] if add else 0
                own[at] = -1
            own[at] = choose(own_values[at] != 0, own[at], -1)


@kernel
def sign_hashes(hashes: Array, buckets: Word, signed: bool, indices: Array, values: Array) -> None:
    """Give each uint64 hash its bucket, and if `signed`, turn its value by the hash's top bit."""
    if buckets & (buckets - u64(1)):
        for at in range(len(hashes)):
            indices[at] = hashes[at] % buckets
    else:
        for at in range(len(hashes)):
            indices[at] = hashes[at] & (buckets - u64(1))
    for at in range(len(hashes) if signed else 0):
        values[at] = choose(i64(hashes[at]) < 0, -values[at], values[at])
