"""XXH3-64 with a seed, a block of keys at a time, after the xxHash specification.

`secret` is the address of the bytes that `make_secret` returns.
"""

import numpy as np

from hotcol_kernels.jit import Array, Word, i64, inline, stage, u64
from hotcol_kernels.keys import Extent, Keys, length_of, list_lengths, list_long, look_ahead
from hotcol_kernels.machine import choose, fold_product, scratch, swap_bytes, word_at

_SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221"
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb"
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
_SEEDED = len(_SECRET)  # where the seeded copy starts
_LOW = u64(0xFFFFFFFF)
_P32 = (u64(0x9E3779B1), u64(0x85EBCA77), u64(0xC2B2AE3D))
_P64 = (
    u64(0x9E3779B185EBCA87),
    u64(0xC2B2AE3D27D4EB4F),
    u64(0x165667B19E3779F9),
    u64(0x85EBCA77C2B2AE63),
    u64(0x27D4EB2F165667C5),
)
_LANES = (_P32[2], _P64[0], _P64[1], _P64[2], _P64[3], _P32[1], _P64[4], _P32[0])


def make_secret(seed: int) -> Array:
    """The standard secret, followed by its copy under this seed."""
    plain = np.frombuffer(_SECRET, np.uint64)
    seeded = plain.copy()
    seeded[0::2] += u64(seed)
    seeded[1::2] -= u64(seed)
    return np.concatenate([plain, seeded])


@inline
def _avalanche(state: Word) -> Word:
    state = (state ^ (state >> u64(37))) * u64(0x165667919E3779F9)
    return state ^ (state >> u64(32))


@inline
def _rotate(word: Word, bits: int) -> Word:
    return (word << u64(bits)) | (word >> u64(64 - bits))


@inline
def _up_to_3(word: Word, length: Word, flip: Word, empty: Word) -> Word:
    first = word & u64(0xFF)
    middle = (word >> ((length << u64(2)) & u64(8))) & u64(0xFF)
    last = (word >> (((length - u64(1)) & u64(3)) << u64(3))) & u64(0xFF)
    joined = (first << u64(16)) | (middle << u64(24)) | last | (length << u64(8))
    state = choose(length == u64(0), empty, joined ^ flip)
    state = (state ^ (state >> u64(33))) * _P64[1]
    state = (state ^ (state >> u64(29))) * _P64[2]
    return state ^ (state >> u64(32))


@inline
def _up_to_8(word: Word, length: Word, flip: Word) -> Word:
    last = (word >> (((length - u64(4)) & u64(7)) << u64(3))) & _LOW
    state = (last | (word << u64(32))) ^ flip
    state = (state ^ _rotate(state, 49) ^ _rotate(state, 24)) * u64(0x9FB21C651E98DF25)
    state = (state ^ ((state >> u64(35)) + length)) * u64(0x9FB21C651E98DF25)
    return state ^ (state >> u64(28))


@inline
def _up_to_16(key: int, length: int, secret: int, seed: Word) -> Word:
    low = word_at(key) ^ ((word_at(secret + 24) ^ word_at(secret + 32)) + seed)
    high = word_at(key + length - 8) ^ ((word_at(secret + 40) ^ word_at(secret + 48)) - seed)
    return _avalanche(u64(length) + swap_bytes(low) + high + fold_product(low, high))


@inline
def _mix(key: int, secret: int, seed: Word) -> Word:
    low, high = word_at(secret) + seed, word_at(secret + 8) - seed
    return fold_product(word_at(key) ^ low, word_at(key + 8) ^ high)


@inline
def _up_to_128(key: int, length: int, n_pairs: int, secret: int) -> Word:
    state = u64(length) * _P64[0]
    for pair in range(n_pairs):
        seeded = secret + _SEEDED + 32 * pair
        state += _mix(key + 16 * pair, seeded, u64(0))
        state += _mix(key + length - 16 * (pair + 1), seeded + 16, u64(0))
    return _avalanche(state)


@stage
def _up_to_240(key: int, length: int, secret: int, seed: Word) -> Word:
    state = u64(length) * _P64[0]
    for part in range(length >> 4):
        if part == 8:
            state = _avalanche(state)
        state += _mix(key + 16 * part, secret + (16 * part if part < 8 else 16 * part - 125), seed)
    if length < 144:
        state = _avalanche(state)
    return _avalanche(state + _mix(key + length - 16, secret + 119, seed))


@inline
def _add_stripe(lanes: Array, stripe: int, secret: int) -> None:
    for lane in range(8):
        keyed = word_at(stripe + 8 * lane) ^ word_at(secret + 8 * lane)
        lanes[lane] += word_at(stripe + 8 * (lane ^ 1)) + (keyed & _LOW) * (keyed >> u64(32))


@stage
def _any_longer(key: int, length: int, seeded: int) -> Word:
    lanes = scratch(np.uint64)
    for lane in range(8):
        lanes[lane] = _LANES[lane]
    for stripe in range((length - 1) >> 6):
        _add_stripe(lanes, key + 64 * stripe, seeded + 8 * (stripe & 15))
        if stripe & 15 == 15:
            for lane in range(8):
                mixed = lanes[lane] ^ (lanes[lane] >> u64(47)) ^ word_at(seeded + 128 + 8 * lane)
                lanes[lane] = mixed * _P32[0]
    _add_stripe(lanes, key + length - 64, seeded + 121)
    state = u64(length) * _P64[0]
    for pair in range(4):
        at = seeded + 11 + 16 * pair
        state += fold_product(lanes[2 * pair] ^ word_at(at), lanes[2 * pair + 1] ^ word_at(at + 8))
    return _avalanche(state)


@stage
def _over_64(key: int, length: int, secret: int, seed: Word) -> Word:
    if length <= 128:
        return _up_to_128(key, length, (length + 31) >> 5, secret)
    if length <= 240:
        return _up_to_240(key, length, secret, seed)
    return _any_longer(key, length, secret + _SEEDED)


@stage
def hash_long(keys: Keys, rows: Array, extent: Extent, secret: int, seed: Word, out: Array) -> None:
    """Hash the keys of these rows, from `list_long`."""
    _, tags, addresses = keys
    for at in range(len(rows)):
        look_ahead(extent, at)
        row = rows[at]
        key, length = addresses[row], i64(tags[row])
        if length <= 16:
            out[row] = _up_to_16(key, length, secret, seed)
        elif length <= 32:
            out[row] = _up_to_128(key, length, i64(1), secret)
        elif length <= 64:
            out[row] = _up_to_128(key, length, i64(2), secret)
        else:
            out[row] = _over_64(key, length, secret, seed)


@stage
def xxh3_block(
    keys: Keys, n_rows: int, extent: Extent, secret: int, seed: Word, out: Array
) -> None:
    """Hash each key. A key with a negative tag is the eight bytes of its word."""
    shortest, longest = extent.shortest, extent.longest
    words, tags, _ = keys
    flip = (word_at(secret + 8) ^ word_at(secret + 16)) - (seed ^ swap_bytes(seed & _LOW))
    if shortest == 8 and longest == 8:
        for first in range(0, n_rows, 32):  # the surplus stays within the scratch arrays
            for row in range(first, first + 32, 4):
                look_ahead(extent, row)
            own_words, own_out = words[first:], out[first:]
            for row in range(32):
                own_out[row] = _up_to_8(own_words[row], u64(8), flip)
        return
    rows = scratch(np.uint32)
    if shortest < 4:
        short_flip = ((word_at(secret) ^ (word_at(secret) >> u64(32))) & _LOW) + seed
        empty = seed ^ word_at(secret + 56) ^ word_at(secret + 64)
        for at in range(list_lengths(tags, n_rows, i64(0), i64(3), rows)):
            look_ahead(extent, 4 * at)
            out[rows[at]] = _up_to_3(words[rows[at]], u64(tags[rows[at]]), short_flip, empty)
    for at in range(list_lengths(tags, n_rows, i64(4), i64(8), rows) if shortest <= 8 else 0):
        look_ahead(extent, at)
        out[rows[at]] = _up_to_8(words[rows[at]], u64(length_of(tags[rows[at]])), flip)
    hash_long(keys, rows[: list_long(tags, n_rows, longest, rows)], extent, secret, seed, out)
