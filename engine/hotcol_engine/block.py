"""Columns of numbers side by side, as the matrix kernels read them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcol_engine.buffers import empty
from hotcol_engine.columns import Column
from hotcol_engine.deriving import out_of_domain
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import Field, roots_of
from hotcol_engine.numbers import floats_in, is_plain_floats
from hotcol_engine.rows import Rows
from hotcol_engine.team import tiles_of
from hotcol_kernels.jit import Array
from hotcol_kernels.matrices import STRIDE, Places, read_lines


def padded(size: int) -> int:
    return -(-size // 4) * 4


def as_weights(matrix: Array) -> Array:
    weights = np.zeros((padded(len(matrix)), padded(matrix.shape[1])))
    weights[: len(matrix), : matrix.shape[1]] = matrix
    return weights


def new_tile(n_lines: int) -> Array:
    """It starts at a cache line."""
    room = np.zeros(padded(n_lines) * STRIDE + 8)
    return room[-room.ctypes.data % 64 // 8 :]


class Piece(NamedTuple):
    """Some rows of a block. It keeps alive what its `places` point at."""

    places: Places
    n_rows: int
    owner: Any

    @classmethod
    def of(cls, lines: Array) -> Piece:
        """From float64 (columns x rows)."""
        addresses = lines.ctypes.data + np.arange(len(lines)) * lines.strides[0]
        return cls((addresses, lines.strides[1] // 8, False), lines.shape[1], lines)

    def contiguous(self) -> Piece:
        """With each column's values side by side, as float64."""
        if self.places[1:] == (1, False):
            return self
        return Piece.of(self.lines())

    def lines(self, centre: Array | None = None) -> Array:
        """(columns x rows), as a new array."""
        n_columns = len(self.places[0])
        out = empty(n_columns * self.n_rows, np.float64).reshape(n_columns, self.n_rows)
        centre = np.zeros(n_columns) if centre is None else centre
        read_lines(self.places, centre, new_tile(n_columns), out)
        return out


def _start_of(column: Column) -> int:
    """The address of its values, if they are float64, in one chunk and none null. Or else 0."""
    return column[0].buffers()[1].address + 8 * column[0].offset if is_plain_floats(column) else 0


class Block:
    """Some fields of a batch. One array of floats is read where it lies, in any order."""

    def __init__(self, rows: Rows, fields: Sequence[Field], who: str = "") -> None:
        """`who` is the step that a refusal names."""
        self.rows, self.fields, self.crew, self._who = rows, fields, rows.run.crew, who
        own = not any(field.node or field in rows.run.given for field in fields)
        self._cells = rows.run.source.cells([field.name for field in fields]) if own else None
        if not self._cells:
            rows.team.map(rows.column, roots_of(fields), leaf=False)
            self._columns = list(map(rows.column, fields))
            self._starts = np.array(list(map(_start_of, self._columns)), np.int64)

    def tiles(self, most_rows: int = 1 << 15) -> list[slice]:
        return tiles_of(self.rows.n_rows, max(min(most_rows, (1 << 20) // len(self.fields)), 2560))

    def piece(self, at: slice) -> Piece:
        if not self._cells:
            others = np.flatnonzero(self._starts == 0)
            lines = [floats_in(self._columns[number], at) for number in others]
            addresses = self._starts + 8 * at.start
            addresses[others] = [line.ctypes.data for line in lines]
            return Piece((addresses, 1, False), at.stop - at.start, (self._columns, lines))
        array, numbers = self._cells
        start = array[self.rows.first_row + at.start :].ctypes.data
        step, narrow = array.strides[0] // array.itemsize, array.itemsize == 4
        return Piece((start + numbers * array.strides[1], step, narrow), at.stop - at.start, array)

    def checked(self, at: slice, positive: bool = False) -> Array:
        """`Piece.lines`, with only finite values."""
        lines = self.piece(at).lines()
        if not np.isfinite(lines).all() or (positive and lines.min() < 0):
            raise self.refusal(at, positive)
        return lines

    def refusal(self, at: slice, positive: bool = False, n_columns: int = 0) -> HotcolError:
        """For the worst value of rows that gave no finite result."""
        lines, who = self.piece(at).lines()[: n_columns or None], self._who
        reasons = [
            (np.isnan(lines), f"and {who} needs every value. Put an Imputer before it"),
            (np.isinf(lines), f"and {who} needs finite values. Put a Clipper before it"),
            (
                (lines < 0) & positive,
                f"and {who} takes nothing below 0. Put a Clipper before it",
            ),
            (
                np.abs(lines) == np.abs(lines).max(),
                f"which is too large for {who}. Put a Scaler or a Clipper before it",
            ),
        ]
        bad, why = next(reason for reason in reasons if reason[0].any())
        row, column = divmod(int(bad.T.argmax()), len(lines))
        return out_of_domain(self.rows, self.fields[column], at.start + row, why)
