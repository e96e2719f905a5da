"""From keys to dense codes: an open-addressing table that many threads read and one extends.

`find_codes` only reads, and lists the keys that it missed; `add_levels` then adds those in row
order. So codes follow first appearance, whatever the number of threads. Code 0 is no level.
"""

from typing import NamedTuple

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, stage, u32, u64
from hotcol_kernels.keys import MISSING, WHOLE, Keys, KeyView, read_keys
from hotcol_kernels.machine import (
    address_of,
    choose,
    fold_product,
    prefetch,
    scratch,
    store_word,
    word_at,
)

# Positions in `Table.sizes`
N_CODES, N_HASHED, MAX_HASHED, N_BYTES, LOW, MISSING_CODE = range(6)

_AHEAD = 24  # keys between a prefetch and its use
_CACHED_SLOTS = 1 << 15  # a table up to this size needs no prefetch
_ODD = u64(0x9E3779B97F4A7C15)
_OTHER_ODD = u64(0xD6E8FEB86659FD93)


class Table(NamedTuple):
    """The levels in order of code, and two indexes into them."""

    words: Array  # uint64 per code; for a long key, where its bytes start in `text`
    tags: Array  # int32 per code
    text: Array  # uint8: for each long key its digest, then its bytes
    slots: Array  # uint64 pairs, a power of two of them: word or digest, then tag << 32 | code
    direct: Array  # uint32: the code of whole number LOW + i, for i > 0; these have no slot
    sizes: Array  # int64


class Missed(NamedTuple):
    """Keys without a code, each with the run of rows that holds it."""

    words: Array
    addresses: Array
    tags: Array
    starts: Array
    stops: Array


@inline
def _home(word: Word, tag: int, mask: Word) -> Word:
    """The first slot to try, as an even index into `slots`."""
    state = (word ^ (word >> u64(32)) ^ (u64(tag) << u64(59))) * _ODD
    return (((state ^ (state >> u64(32))) * _OTHER_ODD) >> u64(30)) & mask


@inline
def _n_rounds(length: int, longest: int) -> int:
    """Rounds of 16 bytes. Keys up to 64 bytes all take as many, so that the branch is foreseen."""
    return (max(length, min(longest, 64)) + 15) >> 4


@inline
def _digest(key: int, length: int, longest: int) -> Word:
    state, salt = u64(length), _ODD
    for part in range(_n_rounds(length, longest)):
        low = word_at(key + min(16 * part, length - 8))
        high = word_at(key + min(16 * part + 8, length - 8))
        state += choose(16 * part < length, fold_product(low ^ salt, high ^ _OTHER_ODD), 0)
        salt = (salt ^ (salt >> u64(29))) * _ODD
    return state


@inline
def _same_bytes(left: int, right: int, length: int, longest: int) -> bool:
    """Needs a length of at least eight."""
    difference = u64(0)
    for part in range(_n_rounds(length, longest)):
        low, high = min(16 * part, length - 8), min(16 * part + 8, length - 8)
        difference |= word_at(left + low) ^ word_at(right + low)
        difference |= word_at(left + high) ^ word_at(right + high)
        if difference:
            return False
    return True


@inline
def _direct_index(table: Table, word: Word, tag: int) -> Word:
    """The key's place in `direct`, or 0 if it has none."""
    index = word - u64(table.sizes[LOW])
    return choose((index < u64(len(table.direct))) & (tag == WHOLE), index, 0)


@inline
def _probe(table: Table, word: Word, tag: int, address: int) -> Word:
    """The slot that holds the key, or the empty one where it belongs."""
    slots, mask = table.slots, u64(len(table.slots) - 2)
    at = _home(word, tag, mask)
    while True:
        entry = slots[at + u64(1)]
        if entry == u64(0):
            return at
        if slots[at] == word and u32(entry >> u64(32)) == u32(tag):
            if tag <= 8:
                return at
            stored = address_of(table.text) + i64(table.words[u32(entry)])
            if _same_bytes(stored, address, i64(tag), i64(0)):
                return at
        at = (at + u64(2)) & mask


@stage
def _find_direct(table: Table, keys: Keys, codes: Array) -> bool:
    """Look up dense whole numbers. Returns whether every key was one, or was missing."""
    words, tags, _ = keys
    places, direct = scratch(np.uint32), table.direct
    missing, n_outside = u32(table.sizes[MISSING_CODE]), u32(0)
    for row in range(len(codes)):
        places[row] = _direct_index(table, words[row], tags[row])
        n_outside = u32(n_outside + u32((places[row] == 0) & (tags[row] != MISSING)))
    for row in range(len(codes)):
        codes[row] = choose(tags[row] == MISSING, missing, direct[places[row]])
    return n_outside == 0


@stage
def _find_hashed(table: Table, keys: Keys, codes: Array) -> None:
    """Look up by word and tag, in rounds of one slot per key, so that no branch depends on data."""
    words, tags, _ = keys
    slots, mask = table.slots, u64(len(table.slots) - 2)
    places, waiting, n_waiting = scratch(np.uint64), scratch(np.uint32), u64(0)
    for row in range(len(codes)):
        places[row] = _home(words[row], tags[row], mask)
    if len(slots) > 2 * _CACHED_SLOTS:
        for row in range(len(codes)):
            prefetch(address_of(slots) + 8 * i64(places[row]))
    for row in range(len(codes)):
        word, entry = slots[places[row]], slots[places[row] + u64(1)]
        codes[row] = entry
        waiting[n_waiting] = row
        n_waiting += u64((word ^ words[row]) | ((entry >> u64(32)) ^ u32(tags[row])) != 0)
    while n_waiting:
        rows, n_waiting = waiting[: i64(n_waiting)], u64(0)
        for row in rows:
            at = (places[row] + choose(codes[row] != 0, u64(2), 0)) & mask
            word, entry = slots[at], slots[at + u64(1)]
            places[row], codes[row] = at, entry
            differs = (word ^ words[row]) | ((entry >> u64(32)) ^ u32(tags[row])) != 0
            prefetch(address_of(slots) + 8 * i64(at) + 16)
            waiting[n_waiting] = row
            n_waiting += u64(differs & (entry != 0))


@stage
def _digest_long(keys: Keys, n_rows: int, longest: int, rows: Array) -> int:
    """Replace each long key's word by its digest. Lists those rows, and returns their number."""
    words, tags, addresses = keys
    n_long = u64(0)
    for row in range(n_rows):
        rows[n_long] = row
        n_long += u64(tags[row] > 8)
    for row in rows[: i64(n_long)]:
        words[row] = _digest(addresses[row], i64(tags[row]), longest)
    return i64(n_long)


@stage
def _confirm_long(table: Table, keys: Keys, rows: Array, longest: int, codes: Array) -> None:
    """Compare the bytes of the long keys that were found by their digest."""
    words, tags, addresses = keys
    stored = scratch(np.int64)
    for row in rows:
        stored[row] = address_of(table.text) + i64(table.words[codes[row]])
    if table.sizes[N_CODES] > _CACHED_SLOTS // 4:
        for row in rows:
            prefetch(stored[row])
            prefetch(stored[row] + tags[row] - 1)
    for row in rows:
        key = addresses[row]
        if not _same_bytes(choose(codes[row] != 0, stored[row], key), key, i64(tags[row]), longest):
            codes[row] = table.slots[_probe(table, words[row], tags[row], key) + u64(1)]


@stage
def _list_missed(keys: Keys, codes: Array, first: int, missed: Missed, n_missed: int) -> int:
    """Equal neighbours share an entry, which keeps sorted keys out of the serial `add_levels`."""
    words, tags, addresses = keys
    rows, n_rows = scratch(np.uint32), u64(0)
    for row in range(len(codes)):
        rows[n_rows] = row
        n_rows += u64(codes[row] == 0)
    for row in rows[: i64(n_rows)]:
        before = u32(max(row, u32(1)) - u32(1))
        repeats = (row > 0) & (words[row] == words[before]) & (tags[row] == tags[before])
        if repeats & (tags[row] > 8):
            repeats = codes[before] == 0 and _same_bytes(
                addresses[row], addresses[before], i64(tags[row]), i64(0)
            )
        at = u64(n_missed)
        missed.words[at], missed.tags[at] = words[row], tags[row]
        missed.addresses[at], missed.starts[at] = addresses[row], first + row
        n_missed += 1 - repeats
        missed.stops[u64(n_missed - 1)] = first + row + 1
    return n_missed


@kernel
def find_codes(view: KeyView, start: int, table: Table, codes: Array, missed: Missed) -> int:
    """Give the rows from `start` their codes, 0 where there is none.

    If `missed` is not empty it needs room for every row. Returns how much of it was filled.
    """
    keys = Keys(scratch(np.uint64), scratch(np.int32), scratch(np.int64))
    long_rows, direct_codes, n_missed = scratch(np.uint32), scratch(np.uint32), i64(0)
    for first in range(0, len(codes), BLOCK):
        block = codes[first : first + BLOCK]
        _, longest = read_keys(view, start + first, len(block), keys)
        n_long = _digest_long(keys, len(block) if longest > 8 else 0, longest, long_rows)
        if len(table.direct) == 1:
            _find_hashed(table, keys, block)
        elif not _find_direct(table, keys, block):
            _find_hashed(table, keys, direct_codes[: len(block)])
            for row in range(len(block)):
                block[row] |= direct_codes[row]
        _confirm_long(table, keys, long_rows[:n_long], longest, block)
        if len(missed.words):
            lowest = block[0]
            for row in range(len(block)):
                lowest = min(lowest, block[row])
            if lowest == 0:
                n_missed = _list_missed(keys, block, first, missed, n_missed)
    return n_missed


@inline
def _prefetch_place(table: Table, word: Word, tag: int) -> None:
    index, home = _direct_index(table, word, tag), _home(word, tag, u64(len(table.slots) - 2))
    direct = address_of(table.direct) + 4 * i64(index)
    prefetch(choose(index != 0, direct, address_of(table.slots) + 8 * i64(home)))


@inline
def _fill_slot(table: Table, at: Word, word: Word, tag: int, code: Word) -> None:
    table.slots[at], table.slots[at + u64(1)] = word, (u64(tag) << u64(32)) | u64(code)
    table.sizes[N_HASHED] += 1


@inline
def _copy_long(source: int, length: int, target: int) -> None:
    for part in range(_n_rounds(length, i64(0))):
        low, high = min(16 * part, length - 8), min(16 * part + 8, length - 8)
        store_word(target + low, word_at(source + low))
        store_word(target + high, word_at(source + high))


@kernel
def add_levels(table: Table, missed: Missed, start: int, stop: int, codes: Array) -> int:
    """Give entries `start` to `stop` of `missed` codes, and write those to their rows.

    Returns where it stopped, which is early if the table must grow first.
    """
    sizes = table.sizes
    for entry in range(u64(start), u64(stop)):
        ahead = min(entry + u64(_AHEAD), u64(stop - 1))
        _prefetch_place(table, missed.words[ahead], missed.tags[ahead])
        word, tag, address = missed.words[entry], missed.tags[entry], missed.addresses[entry]
        index = _direct_index(table, word, tag)
        at = u64(0) if index else _probe(table, word, tag, address)
        code = table.direct[index] if index else u32(table.slots[at + u64(1)])
        if code == 0:
            code, text_end = u32(sizes[N_CODES]), sizes[N_BYTES] + (8 + tag if tag > 8 else 0)
            full = code == len(table.words) or sizes[N_HASHED] == sizes[MAX_HASHED]
            if full or text_end > len(table.text):
                return i64(entry)
            if index:
                table.direct[index] = code
            else:
                _fill_slot(table, at, word, tag, code)
            if tag > 8:
                store_word(address_of(table.text) + sizes[N_BYTES], word)
                word = u64(sizes[N_BYTES] + 8)
                _copy_long(address, i64(tag), address_of(table.text) + i64(word))
            elif tag == MISSING:
                sizes[MISSING_CODE] = code
            table.words[code], table.tags[code] = word, tag
            sizes[N_CODES], sizes[N_BYTES] = code + 1, text_end
        codes[missed.starts[entry]] = code
        if missed.stops[entry] - missed.starts[entry] > 1:
            for row in range(u64(missed.starts[entry]), u64(missed.stops[entry])):
                codes[row] = code
    return stop


@inline
def _indexed_word(table: Table, code: int) -> Word:
    word = table.words[code]
    return word_at(address_of(table.text) + i64(word) - 8) if table.tags[code] > 8 else word


@kernel
def index_levels(table: Table) -> None:
    """Enter every level in the indexes, which must be zeroed and large enough."""
    n_codes, mask = table.sizes[N_CODES], u64(len(table.slots) - 2)
    for code in range(1, n_codes):
        ahead = min(code + _AHEAD, n_codes - 1)
        _prefetch_place(table, _indexed_word(table, ahead), table.tags[ahead])
        word, tag = _indexed_word(table, code), table.tags[code]
        index = _direct_index(table, word, tag)
        if index:
            table.direct[index] = code
            continue
        at = _home(word, tag, mask)
        while table.slots[at + u64(1)]:
            at = (at + u64(2)) & mask
        _fill_slot(table, at, word, tag, u32(code))


@kernel
def export_levels(table: Table, offsets: Array, data: Array) -> None:
    """Write the bytes of each level from code 1 at its offset. `data` needs 8 bytes to spare."""
    for code in range(1, table.sizes[N_CODES]):
        target, tag = address_of(data) + offsets[code - 1], i64(table.tags[code])
        if tag > 8:
            _copy_long(address_of(table.text) + i64(table.words[code]), tag, target)
        else:
            store_word(target, table.words[code])
