"""Words that sort as the values that they stand for."""

import numpy as np

from hotcol_kernels.jit import Array, Word, i64, inline, kernel, u64
from hotcol_kernels.machine import address_of, choose, load, swap_bytes, word_at


@inline
def _address(words: Array, tags: Array, text: Array, code: Word) -> int:
    inside = address_of(words) + 8 * i64(code)
    address: int = choose(tags[code] > 8, address_of(text) + i64(words[code]), inside)
    return address


@kernel
def sort_words(words: Array, tags: Array, text: Array, codes: Array, out: Array) -> None:
    """Give each of these levels of a vocabulary eight bytes, from the first that is not common.

    Needs levels that are all bytes, and at least one.
    """
    first = _address(words, tags, text, codes[0])
    common = i64(tags[codes[0]])
    for at in range(len(codes)):
        key, n_same = _address(words, tags, text, codes[at]), 0
        common = min(common, i64(tags[codes[at]]))
        while n_same < common and load(key, np.uint8, n_same) == load(first, np.uint8, n_same):
            n_same += 1
        if (common := n_same) == 0:
            break
    for at in range(len(codes)):
        key, length = _address(words, tags, text, codes[at]), i64(tags[codes[at]])
        start = max(min(common, length - 8), 0)  # no load passes the end of the key or its word
        half = u64(4 * (common - start))
        out[at] = swap_bytes(word_at(key + start)) << half << half


@kernel
def pack_places(words: Array, low: Word, dropped: int, n_bits: int, out: Array) -> None:
    """Each word above `low`, less its `dropped` lowest bits, and then `n_bits` for its place."""
    for at in range(len(words)):
        out[at] = ((words[at] - low) >> u64(dropped) << u64(n_bits)) | u64(at)


@kernel
def order_floats(words: Array) -> None:
    """Turn the bits of float64 into int64 that have the same order, and one zero."""
    for at in range(len(words)):
        size = words[at] & 0x7FFFFFFFFFFFFFFF
        words[at] = choose(words[at] < 0, -size, size)
