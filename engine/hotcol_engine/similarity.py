"""Locality-sensitive hashes of text and of vectors."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hotcol_engine.block import Block, Piece
from hotcol_engine.buffers import bytes_of, empty, for_kernel
from hotcol_engine.columns import NESTED, Column, cut
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.hashing import MISSING_BYTES, hash_bytes
from hotcol_engine.numbers import as_floats, is_valid
from hotcol_engine.rows import Rows, checked_tokens
from hotcol_engine.states.pool import Moved
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team, tiles_of
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import BLOCK, Array
from hotcol_kernels.similarity import LANES, min_hashes, sides_by_columns, sides_of_planes

_FEW_DIMENSIONS = 8  # which would leave the lanes of `sides_of_planes` little to do


def _padded(n_hashes: int) -> int:
    return -(-n_hashes // LANES) * LANES


@lru_cache(maxsize=64)
def _lane_numbers(n_hashes: int, seed: int) -> Array:
    lanes = range(_padded(n_hashes))
    words = np.array([hash_bytes("xxh3", b"minhash %d" % n, seed) for n in lanes], np.uint64)
    return np.array([words | 1, words >> 32]).astype(np.uint32)


def min_hash(
    column: Column, n_hashes: int, sizes: Sequence[int], seed: int, team: Team
) -> list[Array]:
    """Each of the hashes for every row, computed once per distinct value."""
    vocabulary, numbers = Vocabulary(), _lane_numbers(n_hashes, seed)
    codes = vocabulary.add(column, team)
    table = empty(n_hashes * vocabulary.n_codes, np.int32).reshape(n_hashes, -1)
    levels = vocabulary.to_table()["key"].combine_chunks()
    offsets = np.frombuffer(levels.buffers()[1], np.int64, len(levels) + 1)

    def fill(offsets: Array, data: Array, first: int) -> None:
        min_hashes(for_kernel(offsets), for_kernel(data), sizes[0], sizes[1], numbers, first, table)

    data = bytes_of(levels)
    team.split(
        len(levels), lambda at: fill(offsets[at.start : at.stop + 1], data, 1 + at.start), 32
    )
    if vocabulary.missing_code:
        fill(np.arange(2), np.frombuffer(MISSING_BYTES, np.uint8), vocabulary.missing_code)
    return team.map(lambda hashes: look_up(hashes, codes, team), table, leaf=False)


class Length:
    """A state: the length of a column's first list."""

    def __init__(self, field: Field) -> None:
        self.fields, self.length = [field], 0

    def update(self, rows: Rows) -> None:
        for chunk in [] if self.length else rows.column(self.fields[0]):
            if not self.length and chunk.null_count < len(chunk):
                first = int(is_valid([chunk]).argmax())
                self.length = len(chunk[first])

    def merge(self, other: Length, moved: Moved) -> None:
        self.length = self.length or other.length


def vectors(rows: Rows, fields: Sequence[Field], lengths: Sequence[int], at: slice) -> Array:
    """Some rows of numbers and of lists of numbers, side by side as float64, NaN where missing."""
    out, start = np.empty((at.stop - at.start, sum(lengths))), 0
    for field, length in zip(fields, lengths, strict=True):
        column, own = cut(rows.column(field), at.start, at.stop), out[:, start : start + length]
        start += length
        if field.kind != NESTED:
            as_floats(column, own[:, 0])
            continue
        keys, offsets, _ = checked_tokens(field, column)
        values, found = as_floats(keys), np.diff(offsets)
        if not (whole := found == length).all():
            present = is_valid(column)
            if (present & ~whole).any():
                row = int((present & ~whole).argmax())
                raise HotcolError(
                    f"Column {show(field.name)} holds a list of {found[row]} numbers in "
                    f"{rows.batch.place(at.start + row)}, where the fit had {length}. Give all "
                    "vectors one length."
                )
            values = np.repeat(values, np.repeat(np.where(whole, 1, length), found))
        own[:] = values.reshape(own.shape)
    return out


def random_planes(n_dimensions: int, n_bits: int, seed: int) -> Array:
    """(dimensions x padded bits). NumPy keeps this generator's stream the same in every release."""
    state = np.random.RandomState([seed % 2**32, seed >> 32])
    return np.ascontiguousarray(state.standard_normal((_padded(n_bits), n_dimensions)).T)


def sim_hash(
    rows: Rows, fields: Sequence[Field], lengths: Sequence[int], planes: Array, n_bits: int
) -> tuple[Array, Array]:
    """(bits x rows), and which rows have all their numbers."""
    out = empty(n_bits * rows.n_rows, np.uint8).reshape(n_bits, rows.n_rows)
    present = empty(rows.n_rows, bool)

    def by_columns(piece: Piece, at: slice) -> None:
        piece, sums = piece.contiguous(), np.empty((n_bits, BLOCK))
        sides_by_columns(piece.places[0], planes, sums, at.start, out, present[at])

    def with_lists(at: slice) -> None:
        own = vectors(rows, fields, lengths, at)
        if len(planes) <= _FEW_DIMENSIONS:
            by_columns(Piece.of(own.T), at)
        else:
            sides_of_planes(own, planes, at.start, out, present)

    if any(field.kind == NESTED for field in fields):
        for field in fields:
            rows.column(field)  # before threads ask for it
        size = max((1 << 16) // len(planes), len(fields), 16)
        rows.team.map(with_lists, tiles_of(rows.n_rows, size))
    else:
        block = Block(rows, fields)
        block.crew.map(lambda at: by_columns(block.piece(at), at), block.tiles())
    return out, present
