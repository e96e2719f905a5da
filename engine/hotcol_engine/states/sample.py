"""A sample that is the same however the input is cut: the rows whose number hashes lowest."""

import math
import threading
from functools import partial

import numpy as np

from hotcol_engine.block import Block
from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.columns import Column, length, nanoseconds, take, value_type
from hotcol_engine.graph import Field
from hotcol_engine.hashing import mixed_seed
from hotcol_engine.numbers import Numbers, as_floats, numbers_of
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
from hotcol_engine.team import Team, pieces
from hotcol_kernels.jit import Array, Word
from hotcol_kernels.rows import draw_values, pick_rows

SAMPLE_SIZE = 2**18
_ALL, _NO_HASHES = 2**64 - 1, np.empty(0, np.uint64)


class Sample:
    """The finite values of up to `size` rows, or of all. Times are in the field's own unit."""

    def __init__(self, field: Field, size: int | None, seed: int) -> None:
        self.fields, self._size, self._seed = [field], size or math.inf, mixed_seed(seed, b"sample")
        self.nanoseconds = nanoseconds(value_type(field.type))
        self._limit = _ALL  # no row that hashes higher can still be in the sample
        self._found: list[tuple[Array, Array]] = []  # hashes and values
        self._sorted, self._lock = np.empty(0), threading.Lock()

    def update(self, rows: Rows) -> None:
        tasks, first_row, n_valid = [], rows.first_row, 0
        for chunk in rows.column(self.fields[0]):
            if chunk.null_count < len(chunk):
                numbers = numbers_of(chunk)
                tasks += [(numbers, first_row, piece) for piece in pieces(len(chunk))]
            first_row, n_valid = first_row + len(chunk), n_valid + len(chunk) - chunk.null_count
        # Draw little more than this batch alone could supply; again only if NaNs left it short.
        share = _ample_share(self._size, n_valid)
        if share < 1 and tasks[0][0].values.dtype.kind == "f":
            values = tasks[0][0].values
            if (finite := np.isfinite(values[:: len(values) // 4096 + 1]).mean()) < 1:
                share /= 0.97 * max(finite, 0.1)
        takes_all = rows.run.n_rows_in_all <= self._size  # so that no hash will be compared
        while True:
            limit = min(self._limit, int(min(share, 1) * 2**64))
            found = rows.team.map(partial(self._draw, None if takes_all else limit), tasks)
            n_found = sum(len(values) for _, values in found)
            if n_found >= self._size or limit == self._limit:
                break
            share *= 1.1 * self._size / (n_found + 1) + 0.1
        self._found += found
        self._limit = limit
        n_found = sum(len(values) for _, values in self._found)
        rows.team.memory.claim(self, min(32 * n_found, 24 * self._size), self.fields[0].name)
        if n_found > 1.5 * self._size:
            self._prune()

    def merge(self, other: Sample, moved: Moved) -> None:
        self._found += other._found
        if sum(len(values) for _, values in self._found) > self._size:
            self._prune()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def sorted_values(self) -> Array:
        """Needs every batch seen. Steps that share the sample may ask at once."""
        with self._lock:
            if self._found:
                self._prune()
                self._sorted = self._found.pop()[1]
                self._sorted.sort()
        return self._sorted

    def _draw(self, limit: int | None, task: tuple[Numbers, int, slice]) -> tuple[Array, Array]:
        """Without a limit, all rows, and no hashes."""
        numbers, first_row, piece = task
        rows, hashes, stored = None, _NO_HASHES, numbers.values[piece]
        if limit is not None:
            rows, hashes = _pick(first_row + piece.start, len(stored), self._seed, limit)
        values = empty(len(stored if rows is None else rows), stored.dtype)
        first_bit = numbers.array.offset + piece.start
        n_drawn = draw_values(stored, numbers.validity, first_bit, rows, hashes, values)
        hashes, values = hashes[:n_drawn], values[:n_drawn]
        if numbers.nanoseconds != self.nanoseconds:
            values = values.astype(np.int64) * (numbers.nanoseconds // self.nanoseconds)
        return hashes, values

    def _prune(self) -> None:
        hashes, values = self._found[0]
        if len(self._found) > 1:
            hashes, values = map(np.concatenate, zip(*self._found, strict=True))
        if len(hashes) > self._size:
            # Hashes are uniform, so the excess nearly always lies in a small top part of them.
            excess = len(hashes) - int(self._size)
            top = hashes > np.uint64(self._limit * max(1 - (2 * excess + 64) / len(hashes), 0))
            high = np.flatnonzero(top) if np.count_nonzero(top) > excess else np.arange(len(hashes))
            order = hashes.take(high).argpartition(len(high) - excess - 1)[-excess - 1 :]
            self._limit, gone = int(hashes[high[order[0]]]), np.sort(high[order[1:]])
            # The last rows that stay take the places of the earlier ones that go.
            size = int(self._size)
            holes, last = gone[gone < size], np.ones(excess, bool)
            last[gone[len(holes) :] - size] = False
            hashes[holes], values[holes] = hashes[size:][last], values[size:][last]
            hashes, values = hashes[:size], values[:size]
        self._found = [(hashes, values)]


class RowSample:
    """Up to `size` whole rows of several columns, or all, in their order."""

    def __init__(self, fields: tuple[Field, ...], size: int | None, seed: int) -> None:
        self.fields, self._size, self._seed = fields, size or math.inf, mixed_seed(seed, b"sample")
        self._limit, self._hashes = _ALL, np.empty(0, np.uint64)
        self._columns: list[Column] = [[] for _ in fields]

    def update(self, rows: Rows) -> None:
        columns = rows.team.map(rows.column, self.fields, leaf=False)
        if self._size < math.inf:
            pick = partial(_pick, rows.first_row, rows.n_rows, self._seed)
            limit = min(self._limit, int(min(_ample_share(self._size, rows.n_rows), 1) * 2**64))
            picked, hashes = pick(limit)
            if len(picked) < self._size and limit < self._limit:
                picked, hashes = pick(self._limit)
            if len(picked) >= self._size:
                self._limit = int(np.partition(hashes, int(self._size) - 1)[int(self._size) - 1])
                picked, hashes = (own[hashes <= self._limit] for own in (picked, hashes))
            self._hashes = np.concatenate([self._hashes, hashes])
            if len(picked) < rows.n_rows:
                columns = rows.team.map(partial(_rows_of, picked), columns)
        self._add(columns, rows.team)

    def merge(self, other: RowSample, moved: Moved) -> None:
        self._hashes = np.concatenate([self._hashes, other._hashes])
        self._add(other._columns, moved.team)

    def _add(self, columns: list[Column], team: Team) -> None:
        self._columns = [[*old, *new] for old, new in zip(self._columns, columns, strict=True)]
        team.memory.claim(self, 20 * len(columns) * length(self._columns[0]), self.fields[0].name)
        if len(self._hashes) > 1.5 * self._size:
            self._prune(team)

    def columns(self) -> list[Column]:
        """Needs every batch seen."""
        return self._columns if len(self._hashes) <= self._size else self._kept(Team())[1]

    def _kept(self, team: Team) -> tuple[Array, list[Column]]:
        limit = np.partition(self._hashes, int(self._size) - 1)[int(self._size) - 1]
        rows = np.flatnonzero(self._hashes <= limit)
        return self._hashes.take(rows), team.map(partial(_rows_of, rows), self._columns)

    def _prune(self, team: Team) -> None:
        self._hashes, self._columns = self._kept(team)
        self._limit = int(self._hashes.max())


def _ample_share(size: float, n_rows: int) -> float:
    """A share of the rows that nearly always holds `size` of them."""
    return float((size + 6 * size**0.5 + 16) / max(n_rows, 1))


def _pick(first_row: int, n_rows: int, seed: Word, limit: int) -> tuple[Array, Array]:
    """The rows, from 0, whose number hashes to at most `limit`, and their hashes."""
    rows, hashes = empty(n_rows + 1, np.int64), empty(n_rows + 1, np.uint64)
    n_picked = pick_rows(first_row, n_rows, seed, np.uint64(limit), rows, hashes)
    return rows[:n_picked], hashes[:n_picked].copy()


def _rows_of(rows: Array, column: Column) -> Column:
    """Needs rows that rise."""
    starts = np.cumsum([0, *map(len, column)])
    parts = np.split(rows, rows.searchsorted(starts[1:-1]))
    return [
        take(chunk, to_arrow(own - start))
        for chunk, own, start in zip(column, parts, starts, strict=False)
        if len(own)
    ]


class MatrixSample:
    """A `RowSample` of numbers. Every row is checked, so that no long fit ends at a missing one."""

    def __init__(
        self, fields: tuple[Field, ...], size: int | None, seed: int, who: str, positive: bool
    ) -> None:
        self.fields, self._who, self._positive = fields, who, positive
        self._sample = RowSample(fields, size, seed)

    def update(self, rows: Rows) -> None:
        block = Block(rows, self.fields, self._who)
        block.crew.map(lambda at: block.checked(at, self._positive).size, block.tiles())
        self._sample.update(rows)

    def merge(self, other: MatrixSample, moved: Moved) -> None:
        self._sample.merge(other._sample, moved)

    def lines(self) -> Array:
        """(columns x rows)"""
        return np.array([as_floats(column) for column in self._sample.columns()])
