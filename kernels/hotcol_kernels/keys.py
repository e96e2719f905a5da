"""Every Arrow layout, read into one form of key. No other kernel knows a layout of keys.

A key is a word and a tag. For bytes the tag is their length, and the word holds them if there
are at most eight; longer ones are found at an address. For anything else the tag is negative and
says what the word means.
"""

from typing import Any, NamedTuple

import numpy as np

from hotcol_kernels.jit import Array, Word, i64, inline, stage, u32, u64
from hotcol_kernels.machine import (
    address_of,
    choose,
    list_flagged,
    load,
    prefetch,
    scratch,
    unpack_bits,
    word_at,
)

# Tags. Fitted files hold them, so they never change.
MISSING = -1
WHOLE = -2  # an int64; times are nanoseconds
UNSIGNED = -3  # a whole number from 2^63 to 2^64 - 1
REAL = -4  # the bits of any other float64
FAR = -5  # a time beyond int64 nanoseconds: microseconds, then (-6) milliseconds, (-7) seconds

# Layouts
NULLS, BITS, SIGNED_INTS, UNSIGNED_INTS, FLOATS, OFFSETS, VIEWS = range(7)

_INT64_MAX = 2**63 - 1


class KeyView(NamedTuple):
    """The addresses of one Arrow array. Whoever holds the view keeps the array alive."""

    layout: int
    width: int  # bytes per value, offset or view
    offset: int  # rows that a slice skips in its buffers
    validity: int  # 0 when no row is null
    values: int
    data: int  # OFFSETS: the bytes. VIEWS: an int64 table of buffer addresses, never empty
    data_end: int
    nanoseconds: int  # per unit of a time; 1 for anything else
    tags: int  # if not 0, an int8 per row: a negative one is the tag of that row's eight bytes


class Keys(NamedTuple):
    """A block of keys."""

    words: Array
    tags: Array
    addresses: Array


class Extent(NamedTuple):
    """Bounds on the lengths in a block, a number's being 8, and where the next block lies."""

    shortest: int
    longest: int
    next_values: int
    width: int
    next_data: int
    stride: int


@inline
def look_ahead(extent: Extent, row: int) -> None:
    """Start loading this row of the next block. Called from a busy loop, it hides the wait.

    Every fourth row will do for keys of up to 16 bytes.
    """
    prefetch(extent.next_values + row * extent.width)
    prefetch(extent.next_data + row * extent.stride)


@inline
def length_of(tag: int) -> int:
    length: int = choose(tag >= 0, tag, 8)
    return length


@inline
def _widen(values: int, dtype: Any, n_rows: int, words: Array) -> None:
    for row in range(n_rows):
        words[row] = load(values, dtype, row)


@stage
def _read_integers(view: KeyView, values: int, n_rows: int, words: Array, tags: Array) -> None:
    width, signed = view.width, view.layout == SIGNED_INTS
    if width == 8:
        _widen(values, np.int64, n_rows, words)
    elif width == 4:
        _widen(values, np.int32, n_rows, words)
    elif width == 2:
        _widen(values, np.int16, n_rows, words)
    else:
        _widen(values, np.int8, n_rows, words)
    if signed:
        for row in range(n_rows):
            tags[row] = WHOLE
    else:
        own_bits = ~u64(0) >> u64(64 - 8 * width)
        for row in range(n_rows):
            words[row] &= own_bits
            tags[row] = choose(i64(words[row]) < 0, UNSIGNED, WHOLE)


@stage
def _read_floats(values: int, width: int, n_rows: int, words: Array, tags: Array) -> None:
    reals = scratch(np.float64)
    if width == 8:
        _widen(values, np.float64, n_rows, reals)
    else:
        _widen(values, np.float32, n_rows, reals)
    for row in range(n_rows):
        value = reals[row]
        whole = (value == np.floor(value)) & (value >= -(2.0**63)) & (value < 2.0**64)
        high = value >= 2.0**63
        integer = i64(choose(whole, choose(high, value - 2.0**64, value), 0.0))
        word = choose(whole, u64(integer), load(address_of(reals), np.uint64, row))
        tag = choose(whole, choose(high, UNSIGNED, WHOLE), REAL)
        words[row] = choose(value == value, word, 0)
        tags[row] = choose(value == value, tag, MISSING)


@stage
def _to_instants(nanoseconds: int, n_rows: int, words: Array, tags: Array) -> None:
    """Give each time in the finest unit that an int64 can hold it in."""
    limit = _INT64_MAX // nanoseconds
    for row in range(n_rows):
        value, scale = i64(words[row]), nanoseconds
        if not -limit <= value <= limit:
            scale, tags[row] = scale // 1000, FAR
            while scale > 1 and not -(_INT64_MAX // scale) <= value <= _INT64_MAX // scale:
                scale, tags[row] = scale // 1000, tags[row] - 1
        words[row] = value * scale


@inline
def _first_bytes(word: Word, length: int) -> Word:
    half = u64(4 * min(length, 8))  # a shift by all 64 bits at once is undefined
    return word & ~(~u64(0) << half << half)


@inline
def _length_range(tags: Array, n_rows: int) -> tuple[int, int]:
    shortest = longest = length_of(tags[0])
    for row in range(n_rows):
        shortest, longest = min(shortest, length_of(tags[row])), max(longest, length_of(tags[row]))
    return i64(shortest), i64(longest)


@stage
def _read_offsets(
    view: KeyView, offsets: int, dtype: Any, n_rows: int, keys: Keys
) -> tuple[int, int, int, int]:
    """Returns the least and the greatest length, and where the block's bytes start and end."""
    words, tags, addresses = keys
    for row in range(n_rows):
        tags[row] = load(offsets, dtype, row + 1) - load(offsets, dtype, row)
    shortest, longest = _length_range(tags, n_rows)
    first, end = view.data + load(offsets, dtype, 0), view.data + load(offsets, dtype, n_rows)
    if shortest == 8 and longest == 8:
        _widen(first, np.uint64, n_rows, words)
        return shortest, longest, first, end
    for row in range(n_rows):
        addresses[row] = view.data + load(offsets, dtype, row)
    n_safe = n_rows  # rows whose first eight bytes lie inside the buffer
    while end + 8 > view.data_end and n_safe and addresses[n_safe - 1] + 8 > view.data_end:
        n_safe -= 1
        words[n_safe] = 0
        for byte in range(tags[n_safe]):
            words[n_safe] |= u64(load(addresses[n_safe], np.uint8, byte)) << u64(8 * byte)
    if shortest <= 8:
        for row in range(n_safe):
            words[row] = word_at(addresses[row])
        for row in range(n_safe):
            words[row] = _first_bytes(words[row], tags[row])
    return shortest, longest, first, end


@stage
def _read_views(views: int, n_rows: int, words: Array, tags: Array) -> tuple[int, int]:
    for row in range(n_rows):
        low, high = load(views, np.uint64, 2 * row), load(views, np.uint64, 2 * row + 1)
        length = low & u64(0x7FFFFFFF)
        words[row] = _first_bytes((low >> u64(32)) | (high << u64(32)), i64(length))
        tags[row] = length
    return _length_range(tags, n_rows)


@stage
def _locate_views(views: int, buffers: int, n_rows: int, keys: Keys) -> tuple[int, int]:
    """Needs the tags of null rows set: their views hold garbage.

    Returns where the bytes outside the views start and end, if they lie together.
    """
    _, tags, addresses = keys
    end = n_bytes = 0
    for row in range(n_rows):
        view, outside = views + 16 * row, tags[row] > 12
        buffer = load(buffers, np.int64, choose(outside, load(view, np.int32, 2), 0))
        addresses[row] = choose(outside, buffer + load(view, np.int32, 3), view + 4)
        end = choose(outside, addresses[row], end)
        n_bytes += choose(outside, tags[row], 0)
    return end - n_bytes, end


@stage
def read_keys(view: KeyView, start: int, n_rows: int, keys: Keys) -> Extent:
    """Read 1 to BLOCK rows."""
    words, tags, _ = keys
    first, shortest, longest = view.offset + start, 8, 8
    values, masks = view.values + first * view.width, scratch(np.int8)
    data = end = address_of(masks)  # harmless to prefetch, where there are no bytes
    if view.layout == OFFSETS and view.width == 4:
        shortest, longest, data, end = _read_offsets(view, values, np.int32, n_rows, keys)
    elif view.layout == OFFSETS:
        shortest, longest, data, end = _read_offsets(view, values, np.int64, n_rows, keys)
    elif view.layout == VIEWS:
        shortest, longest = _read_views(values, n_rows, words, tags)
    elif view.layout == FLOATS:
        _read_floats(values, view.width, n_rows, words, tags)
    elif view.layout == BITS:
        unpack_bits(view.values, first, n_rows, masks)
        for row in range(n_rows):
            words[row], tags[row] = masks[row] & 1, WHOLE
    elif view.layout == NULLS:
        for row in range(n_rows):
            words[row], tags[row] = 0, MISSING
    else:
        _read_integers(view, values, n_rows, words, tags)
    if view.nanoseconds > 1:
        _to_instants(view.nanoseconds, n_rows, words, tags)
    if view.tags:
        for row in range(n_rows):
            tag = load(view.tags, np.int8, start + row)
            tags[row] = choose(tag < 0, np.int32(tag), tags[row])
    if view.validity:
        unpack_bits(view.validity, first, n_rows, masks)
        for row in range(n_rows):
            words[row] &= u64(i64(masks[row]))
            tags[row] |= ~np.int32(masks[row])  # MISSING has every bit set
        if shortest != longest:
            shortest, longest = _length_range(tags, n_rows)
    if view.layout == VIEWS and longest > 8:
        data, end = _locate_views(values, view.data, n_rows, keys)
    stride = (end - data + n_rows - 1) // n_rows
    return Extent(shortest, longest, values + n_rows * view.width, view.width, end, stride)


@stage
def list_lengths(tags: Array, n_rows: int, least: int, most: int, rows: Array) -> int:
    """List the rows whose key has from `least` to `most` bytes, and return their number."""
    flags = scratch(np.uint8)
    for row in range(n_rows):
        flags[row] = u32(length_of(tags[row]) - least) <= u32(most - least)
    return list_flagged(flags, n_rows, rows)


@stage
def list_long(tags: Array, n_rows: int, longest: int, rows: Array) -> int:
    """List the rows of keys over eight bytes, and return their number.

    They come by length, up to 16, 32, 64 bytes and over, so that a branch on it is foreseen.
    """
    found, least = 0, 9
    while least <= longest:
        most = 2 * (least - 1) if least < 65 else longest
        found += list_lengths(tags, n_rows, least, most, rows[found:])
        least = most + 1
    return found
