"""Locality-sensitive hashes: similar values agree in many of them."""

from typing import Any

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, u32, u64
from hotcol_kernels.machine import choose, load, scratch

LANES = 32  # hashes that are made together; their numbers are padded to a multiple
_FACTOR = u64(0x9E3779B97F4A7C15)


@inline
def _lower(least: Array, state: Word, factors: Array, addends: Array) -> None:
    gram = u32(((state ^ (state >> u64(32))) * _FACTOR) >> u64(32))
    for lane in range(LANES):
        least[lane] = min(least[lane], u32(u32(gram * factors[lane]) + addends[lane]))


@kernel
def min_hashes(
    offsets: Array, data: Array, shortest: int, longest: int, numbers: Array, first: int, out: Array
) -> None:
    """Fill `out` (hashes x values), from value `first`, with the least hash of any n-gram.

    A value with no n-gram is one itself. `numbers` is uint32 (2 x padded hashes): odd factors, and
    addends.
    """
    least = scratch(np.uint32)
    for lanes in range(0, len(out), LANES):
        factors, addends = numbers[0, lanes:], numbers[1, lanes:]
        for value in range(len(offsets) - 1):
            start, stop, n_grams = u64(offsets[value]), u64(offsets[value + 1]), 0
            for lane in range(LANES):
                least[lane] = 0xFFFFFFFF
            while True:
                state, at, n_characters = u64(0), start, 0
                while at < stop and n_characters < longest:
                    state = (state + u64(data[at]) + u64(1)) * _FACTOR
                    state, at = state ^ (state >> u64(29)), at + u64(1)
                    if at == stop or data[at] & 0xC0 != 0x80:
                        n_characters += 1
                        start = choose(n_characters == 1, at, start)
                        if n_characters >= shortest:
                            _lower(least, state, factors, addends)
                            n_grams += 1
                if n_grams == 0:
                    _lower(least, state, factors, addends)
                if n_characters < shortest:
                    break
            for lane in range(min(LANES, len(out) - lanes)):
                out[lanes + lane, first + value] = least[lane] >> u32(1)


@inline
def _float(address: int, row: int) -> Any:
    return load(address, np.float64, row)


@kernel
def sides_by_columns(
    addresses: Array, planes: Array, sums: Array, first: int, out: Array, present: Array
) -> None:
    """`sides_of_planes`, for the rows of `present`, with each dimension's float64 at an address.

    `sums` is (bits x BLOCK).
    """
    for start in range(0, len(present), BLOCK):
        n_rows, n_fours = min(BLOCK, len(present) - start), len(addresses) & -4
        for bit in range(len(out)):
            for row in range(n_rows):
                sums[bit, row] = 0.0
        for j in range(0, n_fours, 4):
            a, b, c, d = addresses[j], addresses[j + 1], addresses[j + 2], addresses[j + 3]
            for bit in range(len(out)):
                own, p, q = sums[bit], planes[j, bit], planes[j + 1, bit]
                r, s = planes[j + 2, bit], planes[j + 3, bit]
                for row in range(n_rows):
                    at = start + row
                    total = own[row] + _float(a, at) * p + _float(b, at) * q
                    own[row] = total + _float(c, at) * r + _float(d, at) * s
        for bit in range(len(out)):
            own, sides = sums[bit], out[bit, first + start :]
            for j in range(n_fours, len(addresses)):
                a, p = addresses[j], planes[j, bit]
                for row in range(n_rows):
                    own[row] += _float(a, start + row) * p
            for row in range(n_rows):
                sides[row] = own[row] > 0
        own, known = sums[0], present[start:]
        for row in range(n_rows):
            known[row] = own[row] == own[row]


@kernel
def sides_of_planes(vectors: Array, planes: Array, first: int, out: Array, present: Array) -> None:
    """Fill `out` (bits x rows), from row `first`, with whether each vector lies above each plane.

    `planes` is (dimensions x padded bits). The sums have one order, so no cut changes a sign.
    """
    sums = scratch(np.float64)
    for row in range(len(vectors)):
        for lanes in range(0, len(out), LANES):
            for lane in range(LANES):
                sums[lane] = 0.0
            for dimension in range(len(planes)):
                value, normals = vectors[row, dimension], planes[dimension, u64(lanes) :]
                for lane in range(LANES):
                    sums[lane] += value * normals[lane]
            for lane in range(min(i64(LANES), len(out) - lanes)):
                out[lanes + lane, first + row] = sums[lane] > 0
        present[first + row] = sums[0] == sums[0]
