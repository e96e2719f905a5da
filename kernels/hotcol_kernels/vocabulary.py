"""From keys to dense codes: an open-addressing table that many threads read and one extends.

`find_codes` only reads, and lists the keys that it missed; `add_levels` then adds those in row
order. So codes follow first appearance, whatever the number of threads. Code 0 is no level.
"""

from typing import NamedTuple

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, i64, inline, kernel, stage, u32, u64
from hotcol_kernels.keys import (
    MISSING,
    WHOLE,
    Extent,
    Keys,
    KeyView,
    list_long,
    look_ahead,
    read_keys,
)
from hotcol_kernels.machine import (
    AHEAD,
    CACHED_BYTES,
    address_of,
    choose,
    list_flagged,
    load,
    prefetch,
    scratch,
    stay_scalar,
    store_word,
    word_at,
)
from hotcol_kernels.xxh3 import hash_long, make_secret

# Positions in `Table.sizes`
N_CODES, N_HASHED, MAX_HASHED, N_BYTES, LOW, MISSING_CODE = range(6)

_SECRET = make_secret(0)  # a long key's digest is its XXH3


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
    places: Array  # the empty slot at which the search ended
    tags: Array
    starts: Array
    stops: Array


@inline
def _home(table: Table, word: Word, tag: int) -> Word:
    """The first slot to try, as an even index into `slots`."""
    # Products of 32-bit halves, which every vector unit has.
    state = u32(word) * u64(0x9E3779B1) + (word >> u64(32)) * u64(0xC2B2AE3D) + u32(tag)
    state = u32(state ^ (state >> u64(32))) * u64(0x85EBCA77)
    return ((state ^ (state >> u64(32))) << u64(1)) & u64(len(table.slots) - 2)


@inline
def _next_slot(table: Table, at: Word) -> Word:
    return (at + u64(2)) & u64(len(table.slots) - 2)


@inline
def _differ_16(left: int, right: int, at: int) -> Word:
    low = word_at(left + at) ^ word_at(right + at)
    return low | (word_at(left + at + 8) ^ word_at(right + at + 8))


@inline
def _same_bytes(left: int, right: int, length: int) -> bool:
    """Needs a length of at least eight. Branches only between the classes of `list_long`."""
    if length <= 16:
        last = word_at(left + length - 8) ^ word_at(right + length - 8)
        return bool((word_at(left) ^ word_at(right)) | last == 0)
    difference = _differ_16(left, right, i64(0)) | _differ_16(left, right, length - 16)
    if length > 32:
        difference |= _differ_16(left, right, i64(16)) | _differ_16(left, right, length - 32)
    if length > 64:
        for at in range(32, length - 32, 16):
            difference |= _differ_16(left, right, at)
    return bool(difference == 0)


@inline
def _direct_index(table: Table, word: Word, tag: int) -> Word:
    """The key's place in `direct`, or 0 if it has none."""
    index = word - u64(table.sizes[LOW])
    return choose((index < u64(len(table.direct))) & (tag == WHOLE), index, 0)


@inline
def _probe(table: Table, at: Word, word: Word, tag: int, address: int) -> Word:
    """From slot `at` on, the one that holds the key, or the empty one where it belongs."""
    while table.slots[at + u64(1)]:
        entry = table.slots[at + u64(1)]
        if (table.slots[at] == word) & (u32(entry >> u64(32)) == u32(tag)):
            stored = address_of(table.text) + i64(table.words[u32(entry)]) if tag > 8 else 0
            if tag <= 8 or _same_bytes(stored, address, i64(tag)):
                break
        at = _next_slot(table, at)
    return at


@stage
def _find_direct(table: Table, keys: Keys, extent: Extent, codes: Array) -> bool:
    """Look up dense whole numbers. Returns whether every key was one, or was a known missing."""
    words, tags, _ = keys
    places, direct = scratch(np.uint32), table.direct
    missing, n_outside = u32(table.sizes[MISSING_CODE]), u32(0)
    for row in range(len(codes)):
        places[row] = _direct_index(table, words[row], tags[row])
        n_outside = u32(n_outside + u32(places[row] == 0))
    for row in range(len(codes)):
        prefetch(extent.next_values + row * extent.width)
        codes[row] = direct[places[row]]
    if n_outside and missing:
        for row in range(len(codes)):
            codes[row] = choose(tags[row] == MISSING, missing, codes[row])
            n_outside = u32(n_outside - u32(tags[row] == MISSING))
    return bool(n_outside == 0)


@stage
def _find_hashed(table: Table, keys: Keys, extent: Extent, places: Array, codes: Array) -> None:
    """Look up by word and tag, in rounds of one slot per key, so that no branch depends on data."""
    words, tags, _ = keys
    slots, flags, waiting = table.slots, scratch(np.uint8), scratch(np.uint32)
    far = 8 * len(slots) > CACHED_BYTES
    pairs, n_rows = scratch(np.complex128), (len(codes) + 3) & -4
    for row in range(n_rows):
        places[row] = _home(table, words[row], tags[row])
    for row in range(AHEAD if far else 0):
        prefetch(address_of(slots) + 8 * i64(places[row]))
    for first in range(0, n_rows, 4):
        look_ahead(extent, first)
        for step in range(4):
            row = u64(first + step)
            if far:
                prefetch(address_of(slots) + 8 * i64(places[row + u64(AHEAD)]))
            pairs[row] = load(address_of(slots) + 8 * i64(places[row]), np.complex128, 0)
    for row in range(len(codes)):
        word = load(address_of(pairs), np.uint64, 2 * row)
        entry = load(address_of(pairs), np.uint64, 2 * row + 1)
        difference = (word ^ words[row]) | ((entry >> u64(32)) ^ u32(tags[row]))
        codes[row], flags[row] = entry, (difference != 0) & (entry != 0)
    n_waiting = list_flagged(flags, len(codes), waiting)
    for number in range(n_waiting if far else 0):
        prefetch(address_of(slots) + 8 * i64(places[waiting[number]]) + 48)
    while n_waiting:
        n_left = u64(0)
        for number in range(n_waiting):
            row = waiting[number]
            at = _next_slot(table, places[row])
            word, entry = slots[at], slots[at + u64(1)]
            places[row], codes[row] = at, entry
            differs = (word ^ words[row]) | ((entry >> u64(32)) ^ u32(tags[row])) != 0
            prefetch(address_of(slots) + 8 * i64(at) + 48)
            waiting[n_left] = row
            n_left += u64(differs & (entry != 0))
        n_waiting = i64(n_left)


@stage
def _confirm_long(table: Table, keys: Keys, rows: Array, places: Array, codes: Array) -> None:
    """Compare the bytes of the long keys that were found by their digest."""
    words, tags, addresses = keys
    stored, far = scratch(np.int64), table.sizes[N_BYTES] > CACHED_BYTES
    for at in range(len(rows) if far else 0):
        prefetch(address_of(table.words) + 8 * i64(codes[rows[at]]))
    for at in range(len(rows)):
        stay_scalar()
        code = codes[rows[at]]
        own = address_of(table.text) + i64(table.words[code])
        stored[at] = choose(code != 0, own, addresses[rows[at]])
    for at in range(len(rows) if far else 0):
        prefetch(stored[at])
        prefetch(stored[at] + tags[rows[at]] - 1)
    for at in range(len(rows)):
        row = rows[at]
        if not _same_bytes(stored[at], addresses[row], i64(tags[row])):
            places[row] = _probe(table, places[row], words[row], tags[row], addresses[row])
            codes[row] = table.slots[places[row] + u64(1)]


@stage
def _list_missed(
    keys: Keys, places: Array, codes: Array, first: int, missed: Missed, n_missed: int
) -> int:
    """Equal neighbours share an entry, which keeps sorted keys out of the serial `add_levels`."""
    words, tags, addresses = keys
    repeats, flags, n_rows = scratch(np.uint8), scratch(np.uint8), len(codes)
    starts, lasts = scratch(np.uint32), scratch(np.uint32)
    repeats[0] = repeats[n_rows] = 0
    for row in range(n_rows - 1):
        same = (words[row + 1] == words[row]) & (tags[row + 1] == tags[row])
        repeats[row + 1] = same & (codes[row + 1] | codes[row] == 0)
    for row in range(n_rows):
        flags[row] = (repeats[row] != 0) & (tags[row] > 8)
    for at in range(list_flagged(flags, n_rows, starts)):
        row = starts[at]
        repeats[row] = _same_bytes(addresses[row], addresses[row - u32(1)], i64(tags[row]))
    for row in range(n_rows):
        flags[row] = (codes[row] == 0) & (repeats[row + 1] == 0)
    list_flagged(flags, n_rows, lasts)
    for row in range(n_rows):
        flags[row] = (codes[row] == 0) & (repeats[row] == 0)
    n_runs = list_flagged(flags, n_rows, starts)
    for at in range(n_runs):
        stay_scalar()
        row, entry = starts[at], u64(n_missed + at)
        missed.words[entry], missed.tags[entry] = words[row], tags[row]
        missed.addresses[entry], missed.places[entry] = addresses[row], places[row]
        missed.starts[entry], missed.stops[entry] = first + row, first + lasts[at] + 1
    return n_missed + n_runs


@kernel
def find_codes(view: KeyView, start: int, table: Table, codes: Array, missed: Missed) -> int:
    """Give the rows from `start` their codes, 0 where there is none.

    If `missed` is not empty it needs room for every row. Returns how much of it was filled.
    """
    keys = Keys(scratch(np.uint64), scratch(np.int32), scratch(np.int64))
    long_rows, hashed_codes, places = scratch(np.uint32), scratch(np.uint32), scratch(np.uint64)
    n_missed = i64(0)
    for first in range(0, len(codes), BLOCK):
        block = codes[first : first + BLOCK]
        extent = read_keys(view, start + first, len(block), keys)
        rows = long_rows[: list_long(keys.tags, len(block), extent.longest, long_rows)]
        hash_long(keys, rows, extent, address_of(_SECRET), u64(0), keys.words)
        if len(table.direct) == 1:
            _find_hashed(table, keys, extent, places, block)
        elif not _find_direct(table, keys, extent, block):
            _find_hashed(table, keys, extent, places, hashed_codes[: len(block)])
            for row in range(len(block)):
                block[row] |= hashed_codes[row]
        _confirm_long(table, keys, rows, places, block)
        if len(missed.words):
            lowest = block[0]
            for row in range(len(block)):
                lowest = min(lowest, block[row])
            if lowest == 0:
                n_missed = _list_missed(keys, places, block, first, missed, n_missed)
    return n_missed


@inline
def _prefetch_place(table: Table, index: Word, slot: Word) -> None:
    direct = address_of(table.direct) + 4 * i64(index)
    prefetch(choose(index != 0, direct, address_of(table.slots) + 8 * i64(slot)))


@inline
def _fill_slot(table: Table, at: Word, word: Word, tag: int, code: Word) -> None:
    table.slots[at], table.slots[at + u64(1)] = word, (u64(tag) << u64(32)) | u64(code)
    table.sizes[N_HASHED] += 1


@inline
def _copy_long(source: int, length: int, target: int) -> None:
    for word in range((length + 7) >> 3):
        at = min(8 * word, length - 8)
        store_word(target + at, word_at(source + at))


@kernel
def reset_places(table: Table, missed: Missed, start: int, stop: int) -> None:
    """Point these entries of `missed` into an index that was rebuilt since they were listed."""
    for entry in range(u64(start), u64(stop)):
        missed.places[entry] = _home(table, missed.words[entry], missed.tags[entry])


@kernel
def add_levels(table: Table, missed: Missed, start: int, stop: int, codes: Array) -> int:
    """Give entries `start` to `stop` of `missed` codes, and write those to their rows.

    Returns where it stopped, which is early if the table must grow first.
    """
    sizes = table.sizes
    for entry in range(u64(start), u64(stop)):
        ahead = min(entry + u64(AHEAD), u64(stop - 1))
        index = _direct_index(table, missed.words[ahead], missed.tags[ahead])
        _prefetch_place(table, index, missed.places[ahead])
        word, tag, address = missed.words[entry], missed.tags[entry], missed.addresses[entry]
        index = _direct_index(table, word, tag)
        at = u64(0) if index else _probe(table, missed.places[entry], word, tag, address)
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


@kernel
def add_keys(view: KeyView, start: int, table: Table, codes: Array) -> tuple[int, int]:
    """`find_codes` and `add_levels` in turn, block by block, for a thread that works alone.

    Returns the number of rows done and, if the table must grow first, the next new key's tag.
    """
    words, places = scratch(np.uint64), scratch(np.uint64)
    starts, stops = scratch(np.uint32), scratch(np.uint32)
    missed = Missed(words, scratch(np.int64), places, scratch(np.int32), starts, stops)
    for first in range(0, len(codes), BLOCK):
        block = codes[first : first + BLOCK]
        n_missed = find_codes(view, start + first, table, block, missed)
        n_added = add_levels(table, missed, i64(0), n_missed, block)
        if n_added < n_missed:
            return first, i64(missed.tags[n_added])
    return len(codes), i64(0)


@inline
def _indexed_word(table: Table, code: int) -> Word:
    word = table.words[code]
    return word_at(address_of(table.text) + i64(word) - 8) if table.tags[code] > 8 else word


@inline
def _empty_slot(table: Table, at: Word) -> Word:
    while table.slots[at + u64(1)]:
        at = _next_slot(table, at)
    return at


@kernel
def index_levels(table: Table) -> None:
    """Enter every level in the indexes, which must be zeroed and large enough."""
    n_codes = u64(table.sizes[N_CODES])
    for code in range(u64(1), n_codes):
        ahead = min(code + u64(AHEAD), n_codes - u64(1))
        word, tag = _indexed_word(table, ahead), table.tags[ahead]
        _prefetch_place(table, _direct_index(table, word, tag), _home(table, word, tag))
        word, tag = _indexed_word(table, code), table.tags[code]
        index = _direct_index(table, word, tag)
        if index:
            table.direct[index] = code
        else:
            _fill_slot(table, _empty_slot(table, _home(table, word, tag)), word, tag, u32(code))


@kernel
def export_levels(table: Table, offsets: Array, data: Array) -> None:
    """Write the bytes of each level from code 1 at its offset. `data` needs 8 bytes to spare."""
    for code in range(1, table.sizes[N_CODES]):
        target, tag = address_of(data) + offsets[code - 1], i64(table.tags[code])
        if tag > 8:
            _copy_long(address_of(table.text) + i64(table.words[code]), tag, target)
        else:
            store_word(target, table.words[code])
