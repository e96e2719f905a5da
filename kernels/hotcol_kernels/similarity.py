"""Locality-sensitive hashes: similar values agree in many of them."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, stage, u32, u64
from hotcol_kernels.machine import choose, scratch

_FEW_DIMENSIONS = 8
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


@stage
def _sides_by_rows(vectors: Array, planes: Array, first: int, out: Array, present: Array) -> None:
    """The same sums, along a block of rows: short vectors would leave the lanes little to do."""
    sums, values = scratch(np.float64), scratch(np.float64)
    size = BLOCK // len(planes)
    for start in range(0, len(vectors), size):
        block = vectors[start : start + size]
        for dimension in range(len(planes)):
            line = values[dimension * size :]
            for row in range(len(block)):
                line[row] = block[row, dimension]
        for bit in range(len(out)):
            for row in range(len(block)):
                sums[row] = 0.0
            for dimension in range(len(planes)):
                line, normal = values[dimension * size :], planes[dimension, bit]
                for row in range(len(block)):
                    sums[row] += line[row] * normal
            sides, known = out[bit, first + start :], present[first + start :]
            for row in range(len(block)):
                sides[row] = sums[row] > 0
            for row in range(len(block) if bit == 0 else 0):
                known[row] = sums[row] == sums[row]


@kernel
def sides_of_planes(vectors: Array, planes: Array, first: int, out: Array, present: Array) -> None:
    """Fill `out` (bits x rows), from row `first`, with whether each vector lies above each plane.

    `planes` is (dimensions x padded bits). The sums have one order, so no cut changes a sign.
    """
    sums = scratch(np.float64)
    if len(planes) <= _FEW_DIMENSIONS:
        _sides_by_rows(vectors, planes, first, out, present)
        return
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
