"""ZIP codes in their commonest spellings."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, u64
from hotcol_kernels.keys import MISSING, Keys, KeyView, read_keys
from hotcol_kernels.machine import choose, scratch, word_at

ODD = -3  # a value that is spelt in another way
_ZEROS, _HYPHEN = u64(0x3030303030303030), u64(ord("-"))


@inline
def _number(word: Word, n_digits: int) -> int:
    """Of the first 1 to 7 bytes, or -1 unless they are digits."""
    digits = (word ^ _ZEROS) << u64(64 - 8 * n_digits)
    plain = (digits | (digits + u64(0x0606060606060606))) & u64(0xF0F0F0F0F0F0F0F0) == 0
    pairs = (digits * u64(10) + (digits >> u64(8))) & u64(0x00FF00FF00FF00FF)
    fours = (pairs * u64(100) + (pairs >> u64(16))) & u64(0x0000FFFF0000FFFF)
    number = (fours * u64(10000) + (fours >> u64(32))) & u64(0xFFFFFFFF)
    return i64(choose(plain, i64(number), -1))


@kernel
def read_zips(view: KeyView, start: int, least: int, missing: int, out: Array) -> None:
    """Give the rows from `start` their number, if that is at least `least` and is text of up to
    five digits, or of five, a hyphen and four.
    """
    keys = Keys(scratch(np.uint64), scratch(np.int32), scratch(np.int64))
    words, tags, addresses = keys
    for first in range(0, len(out), BLOCK):
        own = out[first : first + BLOCK]
        extent = read_keys(view, start + first, len(own), keys)
        for row in range(len(own) if extent.longest >= 10 else 0):
            if tags[row] == 10:
                last = word_at(addresses[row] + 2) >> u64(24)
                if last & u64(0xFF) == _HYPHEN and _number(last >> u64(8), 4) >= 0:
                    words[row], tags[row] = word_at(addresses[row]), 5
        for row in range(len(own)):
            number = _number(words[row], min(max(tags[row], 1), 5))
            known = (tags[row] > 0) & (tags[row] <= 5) & (number >= least)
            own[row] = choose(known, number, choose(tags[row] == MISSING, missing, ODD))
