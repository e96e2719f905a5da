"""MurmurHash3 x86_32, a block of keys at a time."""

import numpy as np

from hotcol_kernels.jit import Array, Word, i64, inline, stage, u32, u64
from hotcol_kernels.keys import Keys, length_of
from hotcol_kernels.machine import choose, load, word_at


@inline
def _rotate(value: Word, bits: int) -> Word:
    return u32((u32(value) << u32(bits)) | (u32(value) >> u32(32 - bits)))


@inline
def _scramble(part: Word) -> Word:
    return u32(_rotate(u32(part) * u32(0xCC9E2D51), 15) * u32(0x1B873593))


@inline
def _absorb(state: Word, part: Word) -> Word:
    return u32(_rotate(state ^ _scramble(part), 13) * u32(5) + u32(0xE6546B64))


@inline
def mix(state: Word) -> Word:
    """The finaliser: one to one, and of 32 bits, which every vector unit can multiply."""
    state = u32(u32(state ^ (state >> u32(16))) * u32(0x85EBCA6B))
    state = u32(u32(state ^ (state >> u32(13))) * u32(0xC2B2AE35))
    return u32(state ^ (state >> u32(16)))


@inline
def _finish(state: Word, tail: Word, length: int) -> Word:
    return mix(u32(state ^ _scramble(tail) ^ u32(length)))


@stage
def murmur3_block(keys: Keys, n_rows: int, longest: int, seed: Word, out: Array) -> None:
    """Hash each key, unsigned. A key with a negative tag is the eight bytes of its word."""
    words, tags, addresses = keys
    for row in range(n_rows):
        length = length_of(tags[row])
        low, high = u32(words[row]), u32(words[row] >> u64(32))
        state = choose(length >= 4, _absorb(u32(seed), low), seed)
        state = choose(length >= 8, _absorb(state, high), state)
        out[row] = _finish(state, choose(length < 4, low, choose(length < 8, high, 0)), length)
    for row in range(n_rows if longest > 8 else 0):
        key, length, state = addresses[row], i64(tags[row]), u32(seed)
        if length > 8:
            for part in range(length >> 2):
                state = _absorb(state, load(key, np.uint32, part))
            tail = word_at(key + length - 8) >> u64(32) >> u64(32 - 8 * (length & 3))
            out[row] = _finish(state, u32(tail), length)
