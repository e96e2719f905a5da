"""The levels of a column: each distinct value has a dense code, from 1. Code 0 is unseen."""

import math
import struct
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty, enlarged, to_arrow, values_of, zeros
from hotcol_engine.cells import key_of
from hotcol_engine.columns import Column, alongside, length, take
from hotcol_engine.errors import HotcolError
from hotcol_engine.keys import (
    MISSING_KEY,
    KeyArray,
    encode_entries,
    encode_keys,
    spread_entries,
    used_entries,
)
from hotcol_engine.team import Team
from hotcol_kernels import keys
from hotcol_kernels.cells import code_of
from hotcol_kernels.jit import BLOCK, Array
from hotcol_kernels.vocabulary import (
    LOW,
    MAX_HASHED,
    MISSING_CODE,
    N_BYTES,
    N_CODES,
    N_HASHED,
    Missed,
    Table,
    add_keys,
    add_levels,
    export_levels,
    find_codes,
    index_levels,
    reset_places,
)

MAX_LEVELS = 2**31 - 2
_FIRST_ROUND, _BUSY_ROUND, _QUIET_ROUND = 1 << 11, 1 << 16, 1 << 21  # rows per thread
_FEW_ROWS = 1 << 15
_LEAST_SLOTS = 1 << 11
_NO_SLOTS, _NO_DIRECT = np.empty(0, np.uint64), np.zeros(1, np.uint32)
_LEVEL_BYTES = 72  # a key and its slots, with room to grow
_FORMATS = {keys.UNSIGNED: "<Q", keys.REAL: "<d"}

_Piece = tuple[KeyArray, int, Array]  # keys, a first row in them, and the codes from that row


class TooManyLevelsError(HotcolError):
    """A vocabulary passed its limit."""


def _room_for(n_rows: int) -> Missed:
    wide = empty(5 * n_rows, np.uint64).reshape(5, n_rows)
    narrow = wide[3:].view(np.uint32).reshape(4, n_rows)
    return Missed(wide[0], wide[1].view("i8"), wide[2], narrow[0].view("i4"), narrow[1], narrow[2])


_NO_ROOM = _room_for(0)


def _most_keys(n_slots: int) -> int:
    """While a table fits the cache, few collisions matter more than its size."""
    load = 0.125 if n_slots <= 1 << 15 else 0.25 if n_slots <= 1 << 18 else 0.5
    return int(n_slots * (load if n_slots <= 1 << 21 else 0.7))


def listed_keys(table: pa.Table) -> KeyArray:
    """The keys of a `Vocabulary.to_table` that has some."""
    [batch] = table.combine_chunks().to_batches()
    return KeyArray(batch["key"], values_of(batch["tag"], np.int8))


class Vocabulary:
    """Any number of threads may `find` at once; `add` needs the vocabulary to itself."""

    def __init__(self, limit: int = MAX_LEVELS) -> None:
        self._limit, self._round, self._n_indexed, self._expected = limit, _FIRST_ROUND, 0, 0
        self._lock = threading.Lock()
        self.column, self.level_bytes = "", _LEVEL_BYTES  # states add what they keep per level
        sizes, words, tags = (
            np.zeros(6, np.int64),
            np.empty(256, np.uint64),
            np.empty(256, np.int32),
        )
        sizes[N_CODES], words[0], tags[0] = 1, 0, 0
        self._table = Table(words, tags, np.empty(2048, np.uint8), _NO_SLOTS, _NO_DIRECT, sizes)

    @property
    def n_codes(self) -> int:
        """The levels, and code 0."""
        return int(self._table.sizes[N_CODES])

    @property
    def n_levels(self) -> int:
        """Without missing."""
        return self.n_codes - 1 - bool(self.missing_code)

    @property
    def nbytes(self) -> int:
        """About what the levels take in a file."""
        return 17 * (self.n_codes - 1) + int(self._table.sizes[N_BYTES])

    @property
    def missing_code(self) -> int:
        """0 if missing is no level."""
        return int(self._table.sizes[MISSING_CODE])

    @property
    def words(self) -> Array:
        """By code. See `hotcol_kernels.keys` for these and the tags."""
        return self._table.words[: self.n_codes]

    @property
    def tags(self) -> Array:
        return self._table.tags[: self.n_codes]

    @property
    def text(self) -> Array:
        return self._table.text

    def find(self, column: Column, team: Team) -> Array:
        """Each row's code."""
        self._restore_index()
        return encode_keys(column, self._find, np.uint32, team)

    def finder(self) -> Callable[[Any], int]:
        """A function from one plain value to its code. No level may be added after this."""
        self._restore_index()
        table = self._table
        code_of(*key_of(0), table)
        [unchecked] = code_of.overloads.values()  # type: ignore[attr-defined]
        find = unchecked.entry_point  # Numba takes longer to check a table's type than to search it
        return lambda value: find(*key_of(value), table)

    def add(self, column: Column, team: Team) -> Array:
        """Each row's code, after giving new values theirs."""
        self._restore_index()
        codes, flat = empty(length(column), np.uint32), deque[_Piece]()
        for chunk, rows in alongside(column, codes):
            if pa.types.is_dictionary(chunk.type):
                spread_entries(self._add_entries(chunk, team), chunk, rows, team)
            elif len(chunk):
                flat.append((KeyArray(chunk), 0, rows))
        self._add_pieces(flat, team)
        return codes

    def copy(self) -> Vocabulary:
        copy = Vocabulary(self._limit)
        with self._lock:
            copy._table = Table(*(array.copy() for array in self._table))
        copy._restore_index()
        return copy

    def merge(self, other: Vocabulary, team: Team) -> tuple[Vocabulary, Array]:
        """A vocabulary with our codes and then the other's new levels, and its codes' new ones."""
        both = self.copy()
        return both, both._add_table(other.to_table(), team)

    def absorb(self, other: Vocabulary, team: Team) -> Array:
        """Add the other's new levels, and return its codes' new ones. It is of no use after."""
        self.column = other.column
        if self.n_codes > 1:
            return self._add_table(other.to_table(), team)
        self._table = other._table
        self._claim(team, 0)
        return np.arange(self.n_codes, dtype=np.uint32)

    def free_index(self) -> None:
        """Give up most of the memory, until the next `find` or `add`."""
        words, tags, text, _, _, sizes = self._table
        self._table = Table(words, tags, text, _NO_SLOTS, _NO_DIRECT, sizes)

    def values(self) -> list[Any]:
        """The levels from code 1: bytes, numbers, or None for missing."""
        table = self.to_table()
        return [
            key if tag >= 0 else None if tag == keys.MISSING
            else struct.unpack(_FORMATS.get(tag, "<q"), key)[0]
            for key, tag in zip(table["key"].to_pylist(), table["tag"].to_pylist(), strict=True)
        ]  # fmt: skip

    def to_table(self) -> pa.Table:
        """The levels from code 1: each key's bytes, and a tag that is 0 if they are just bytes."""
        tags = self._table.tags[1 : self.n_codes]
        offsets = np.zeros(self.n_codes, np.int64)
        np.cumsum(np.where(tags < 0, 8, tags), dtype=np.int64, out=offsets[1:])
        data = np.empty(offsets[-1] + 8, np.uint8)
        export_levels(self._table, offsets, data)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[:-8])]
        key = pa.Array.from_buffers(pa.large_binary(), len(tags), buffers)
        return pa.Table.from_arrays(
            [key, to_arrow(np.minimum(tags, 0).astype("i1"))], ["key", "tag"]
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> Vocabulary:
        """The vocabulary that `to_table` described, with the same codes."""
        vocabulary = cls()
        vocabulary._add_table(table, Team())
        if vocabulary.n_codes != table.num_rows + 1:
            raise HotcolError("A level is listed twice.")
        return vocabulary

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the index, which the next `find` or `add` makes."""
        n_bytes = int(self._table.sizes[N_BYTES]) + 8
        arrays = self.words, self.tags, self.text[:n_bytes], self._table.sizes
        return Vocabulary, (self._limit,), (arrays, self.column, self.level_bytes)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arrays, self.column, self.level_bytes = state
        words, tags, text, sizes = map(np.array, arrays)
        self._table = Table(words, tags, text, _NO_SLOTS, _NO_DIRECT, sizes)

    def _claim(self, team: Team, n_more: int) -> None:
        n_bytes = (self.n_codes + n_more) * self.level_bytes + 3 * int(self._table.sizes[N_BYTES])
        if self.column:
            team.memory.claim(self, n_bytes, self.column)

    def _add_table(self, table: pa.Table, team: Team) -> Array:
        """The code of each row of a `to_table`, after a 0."""
        codes = zeros(table.num_rows + 1, np.uint32)
        if table.num_rows:
            self._restore_index()
            self._add_pieces(deque([(listed_keys(table), 0, codes[1:])]), team)
        return codes

    def _restore_index(self) -> None:
        with self._lock:
            if not len(self._table.slots):
                self._expected = 0
                self._index()

    def _find(self, view: keys.KeyView, start: int, codes: Array) -> None:
        find_codes(view, start, self._table, codes, _NO_ROOM)

    def _add_entries(self, chunk: pa.DictionaryArray, team: Team) -> Array:
        """The codes of a dictionary's entries. Those that no row uses are not levels."""
        entries = encode_entries(chunk, self._find, np.uint32, team)
        if chunk.null_count and not entries[-1]:
            self._add_pieces(deque([(MISSING_KEY, 0, entries[-1:])]), team)
        if not entries[:-1].all():
            new = np.flatnonzero(used_entries(chunk)[:-1] & (entries[:-1] == 0))
            entries[new] = self.add([take(chunk.dictionary, to_arrow(new))], team)
        return entries

    def _add_pieces(self, waiting: deque[_Piece], team: Team) -> None:
        """In rounds: all free threads look keys up, then this one adds those that they missed."""

        def look_up(piece: _Piece) -> tuple[Missed, int]:
            array, start, codes = piece
            missed = _room_for(len(codes))
            return missed, find_codes(array.view, start, self._table, codes, missed)

        n_left = sum(len(piece[2]) for piece in waiting)
        if n_left <= _FEW_ROWS and self.n_codes <= _FEW_ROWS:
            self._add_few(waiting, team)
        while waiting:
            pieces, slots = self._next_round(waiting, team), self._table.slots
            found, n_before = team.map(look_up, pieces), self.n_codes
            self._claim(team, min(sum(n_entries for _, n_entries in found), self.n_codes))
            for piece, (missed, n_entries) in zip(pieces, found, strict=True):
                self._add_missed(missed, n_entries, piece[2], slots)
            n_rows = sum(len(piece[2]) for piece in pieces)
            n_left -= n_rows
            self._expect((self.n_codes - n_before) / n_rows, n_left)
            # Where many keys are new, short rounds leave their slots in the cache for the adding.
            quiet = 64 * sum(n_entries for _, n_entries in found) < n_rows
            self._round = min(4 * self._round, _QUIET_ROUND if quiet else _BUSY_ROUND)
            self._index_few_numbers()

    def _index_few_numbers(self) -> None:
        """A few dense integers never fill the table, which would index them directly."""
        if 2 * self._n_indexed < self.n_codes < 4096 and keys.WHOLE in self.tags[:3].tolist():
            self._index()

    def _add_few(self, waiting: deque[_Piece], team: Team) -> None:
        """Without rounds, which would cost a short column more than its keys do."""
        while waiting:
            array, start, codes = waiting.popleft()
            n_before = self.n_codes
            n_done, tag = add_keys(array.view, start, self._table, codes)
            self._check_limit()
            if n_done < len(codes):
                waiting.appendleft((array, start + n_done, codes[n_done:]))
                self._expect((self.n_codes - n_before) / (n_done + BLOCK), len(codes) - n_done)
                self._grow(tag)
        self._claim(team, 0)
        self._index_few_numbers()

    def _expect(self, share_new: float, n_left: int) -> None:
        """Guess the final number of levels, were they equally common, to spare some rebuilding."""
        n_codes, all_levels = self.n_codes, self.n_codes / max(1 - share_new, 1e-9)
        to_come = (all_levels - n_codes) * -math.expm1(-n_left / all_levels)
        self._expected = min(int(n_codes + to_come), 32 * n_codes)

    def _next_round(self, waiting: deque[_Piece], team: Team) -> list[_Piece]:
        n_threads = 1 + team.idle if self._round >= _BUSY_ROUND // 2 else 1
        left, pieces = self._round * n_threads, []
        size = self._round if n_threads == 1 else max(_BUSY_ROUND // 2, self._round // 4)
        while waiting and left > 0:
            array, start, codes = waiting.popleft()
            if len(codes) > size:
                waiting.appendleft((array, start + size, codes[size:]))
            pieces.append((array, start, codes[:size]))
            left -= len(codes[:size])
        return pieces

    def _add_missed(self, missed: Missed, n_entries: int, codes: Array, slots: Array) -> None:
        """`slots` is the index that the keys were missed in."""
        done = 0
        while done < n_entries:
            if slots is not self._table.slots:
                reset_places(self._table, missed, done, n_entries)
                slots = self._table.slots
            done = add_levels(self._table, missed, done, n_entries, codes)
            self._check_limit()
            if done < n_entries:
                self._grow(int(missed.tags[done]))

    def _check_limit(self) -> None:
        if self.n_codes - 1 > self._limit:
            raise TooManyLevelsError(
                f"A column has more than {self._limit:,} levels. Hash it first."
            )

    def _grow(self, key_length: int) -> None:
        table, n_codes, n_bytes = self._table, self.n_codes, int(self._table.sizes[N_BYTES])
        text_needed = n_bytes + key_length + 8 if key_length > 8 else 0
        needed = max(n_codes + 1, self._expected * 9 // 8) if n_codes == len(table.words) else 0
        self._table = table._replace(
            words=enlarged(table.words, n_codes, needed),
            tags=enlarged(table.tags, n_codes, needed),
            text=enlarged(table.text, n_bytes, text_needed),
        )
        if table.sizes[N_HASHED] == table.sizes[MAX_HASHED]:
            self._index()

    def _index(self) -> None:
        """Index all levels anew: whole numbers directly if they are dense, the rest by hash."""
        n_codes, (words, tags, text, _, _, sizes) = self.n_codes, self._table
        room = max(1.25, self._expected / n_codes)
        whole = words[:n_codes][tags[:n_codes] == keys.WHOLE].view(np.int64) if n_codes > 1 else ()
        low, high = (int(np.min(whole)), int(np.max(whole))) if len(whole) else (0, 2**63)
        span, direct, n_keys = high - low + 1, _NO_DIRECT, room * (n_codes - 1)
        if span <= min(16 * len(whole) + 4096, 2**30) and low - span > -(2**63):
            sizes[LOW], direct = low - span // 4 - 1, zeros(2 * span + span // 4 + 2, np.uint32)
            n_keys = room * (n_codes - len(whole)) + n_codes // 16
        n_slots = _LEAST_SLOTS
        while _most_keys(n_slots) < n_keys:
            n_slots *= 2
        sizes[N_HASHED], sizes[MAX_HASHED] = 0, _most_keys(n_slots)
        self._table = Table(words, tags, text, zeros(2 * n_slots, np.uint64), direct, sizes)
        self._n_indexed = n_codes
        if n_codes > 1:
            index_levels(self._table)


def missing_rows(column: Column, team: Team) -> Array:
    """Whether each row is missing, in any of the ways that it can be."""
    only_missing = Vocabulary()
    only_missing.add([pa.nulls(1)], team)
    return only_missing.find(column, team) != 0
