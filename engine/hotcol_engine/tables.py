"""Tables with a row per level: filled from codes, and read back by codes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty, enlarged, zeros
from hotcol_engine.team import Team, pieces
from hotcol_kernels.gather import gather, scatter
from hotcol_kernels.jit import Array
from hotcol_kernels.tally import add_rows, tally

_PRIVATE_CELLS = 1 << 16  # up to here each piece of rows counts in a table of its own
_PACKED_AT_ONCE = 1 << 16


class Tally:
    """`width` cells per code, which count rows or, in pairs, count rows and sum their values."""

    def __init__(self, width: int, sums: bool = False) -> None:
        self._width, self._n_rows, self._n_used = width, 0, 0
        self._cells = np.zeros(0, np.float64 if sums else np.uint32)

    def add(
        self,
        codes: Array,
        n_codes: int,
        team: Team,
        cells: Array | None = None,
        values: Array | None = None,
        weights: Array | None = None,
    ) -> None:
        """Count each row in its cell, or in none if that is not below the width."""
        self._count(len(codes))
        table = self.table(n_codes).reshape(-1)

        if len(codes) <= _PRIVATE_CELLS:
            tally(codes, cells, values, weights, self._width, 0, 1, table)
        else:
            self._add_in_parts(table, codes, team, cells, values, weights)
        table[: self._width] = 0

    def _add_in_parts(self, table: Array, codes: Array, team: Team, *labels: Any) -> None:
        cells, values, weights = labels

        def count_piece(rows: slice) -> Array:
            own = zeros(len(table), table.dtype)
            parts = (None if array is None else array[rows] for array in labels)
            tally(codes[rows], *parts, self._width, 0, 1, own)  # type: ignore[call-arg,arg-type]
            return own

        n_threads = 1 + team.idle
        if len(table) <= _PRIVATE_CELLS:
            parts = pieces(len(codes))
        else:
            size = -(-len(codes) // n_threads)
            parts = [slice(n * size, (n + 1) * size) for n in range(n_threads)]
        if len(parts) > 1 and 4 * len(parts) * len(table) <= max(len(codes), 32 * _PRIVATE_CELLS):
            for own in team.map(count_piece, parts):
                table += own
        else:
            n_shares = 1 << n_threads.bit_length() - 1
            team.map(
                lambda share: tally(
                    codes, cells, values, weights, self._width, share, n_shares, table
                ),
                range(n_shares),
            )

    def merge(self, other: Tally, codes: Array, n_codes: int) -> None:
        """Add the other's cells, by the distinct `codes` that its own have here."""
        if not self._n_used and np.array_equal(codes, np.arange(len(codes))):
            vars(self).update(vars(other))
            return
        self._count(other._n_rows)
        add_rows(other.table(len(codes)), codes, self.table(n_codes))

    @property
    def level_bytes(self) -> int:
        return self._width * self._cells.itemsize

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_cells": self._cells[: self._n_used]}

    def _count(self, n_rows: int) -> None:
        self._n_rows += n_rows
        if self._n_rows >= 2**32 and self._cells.dtype == np.uint32:
            self._cells = self._cells.astype(np.uint64)

    def table(self, n_codes: int) -> Array:
        """The cells as (codes x width)."""
        if (size := n_codes * self._width) > self._n_used:
            self._cells = enlarged(self._cells, self._n_used, size)
            self._cells[self._n_used : size] = 0
            self._n_used = size
        return self._cells[:size].reshape(n_codes, self._width)


def look_up(table: Array, codes: Array, team: Team, folds: Array | None = None) -> Array:
    """Each row's entry of a table of codes, or of (codes x folds)."""
    bits = np.dtype(f"u{table.itemsize}")  # one compiled kernel serves every type of a size
    entries, out = table.reshape(-1).view(bits), empty(len(codes), bits)
    n_folds = len(entries) // max(len(table), 1)

    def copy(rows: slice) -> None:
        gather(entries, codes[rows], None if folds is None else folds[rows], n_folds, out[rows])

    team.split(len(codes), copy)
    return out.view(table.dtype)


def put_back(values: Array, places: Array, n_rows: int, team: Team) -> Array:
    """Floats at their distinct places among some rows. The other rows are NaN."""
    out = empty(n_rows, values.dtype)
    if len(places) < n_rows:
        out.fill(np.nan)
    team.split(len(places), lambda at: scatter(values[at], places[at], out))
    return out


def bits_where(values: Array, test: Callable[[Array], Array], team: Team) -> pa.Buffer:
    """A validity bitmap of the rows that pass a test."""
    if len(values) <= _PACKED_AT_ONCE:
        return pa.py_buffer(np.packbits(test(values), bitorder="little"))
    bits = empty(-(-len(values) // 8), np.uint8)

    def pack(own: slice) -> None:
        bits[own] = np.packbits(test(values[8 * own.start : 8 * own.stop]), bitorder="little")

    team.split(len(bits), pack, 8)
    return pa.py_buffer(bits)
