"""A table of attributes by key, and their values for each row."""

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import to_arrow, values_of
from hotcol_engine.columns import NESTED, Column, decoded, is_view, kind_of, tidy
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.levels import level_type
from hotcol_engine.numbers import is_valid
from hotcol_engine.tables import bits_where, look_up
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


def _plain(column: pa.ChunkedArray) -> pa.Array:
    """One array that pyarrow can take from."""
    type_ = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    type_ = level_type(type_) if is_view(type_) else type_
    chunks = [decoded(chunk).cast(type_) for chunk in column.chunks]
    return pa.chunked_array(chunks, type_).combine_chunks()


def keyed(table: pa.Table, keep: str | None) -> pa.Table:
    """The table with one row for each key in its first column, and none for a missing key."""
    name, columns = table.column_names[0], list(map(_plain, table.columns))
    if kind_of(columns[0].type) == NESTED:
        raise HotcolError(f"The table's key {show(name)} must have one value per row.")
    codes = (vocabulary := Vocabulary()).add(tidy(columns[:1]), Team())
    rows = np.flatnonzero(codes != vocabulary.missing_code)
    if len(rows) > vocabulary.n_levels:
        rows = rows[::-1] if keep == "last" else rows
        kept = rows[np.unique(codes[rows], return_index=True)[1]]
        if keep is None:
            repeated = columns[0][int(np.setdiff1d(rows, kept)[0])].as_py()
            raise HotcolError(
                f"The table's key {show(name)} holds {show(repeated)} more than once. Remove the "
                'repeats, or tell a Lookup which to use: keep="first" or "last".'
            )
        rows = np.sort(kept)
    if len(rows) < len(codes):
        columns = [column.take(to_arrow(rows)) for column in columns]
    return pa.Table.from_arrays(columns, table.column_names)


class Attributes:
    """Needs a `keyed` table. Its rows have the codes from 1, and missing has the next."""

    def __init__(self, table: pa.Table, team: Team) -> None:
        keys, *columns = (column.combine_chunks() for column in table.columns)
        self.vocabulary = Vocabulary()
        self.vocabulary.add([*tidy([keys]), pa.nulls(1)], team)
        if self.vocabulary.n_codes != len(keys) + 2:
            raise HotcolError("The keys of a fitted table are not distinct: the file is damaged.")
        self._columns = [
            pa.concat_arrays([pa.nulls(1, c.type), c, pa.nulls(1, c.type)]) for c in columns
        ]

    def of(self, codes: Array, team: Team) -> list[Column]:
        """Each attribute for these codes."""
        last = np.uint32(self.vocabulary.missing_code - 1)
        found = bits_where(codes, lambda own: own - np.uint32(1) < last, team)
        return [self._gathered(column, codes, found, team) for column in self._columns]

    @staticmethod
    def _gathered(column: pa.Array, codes: Array, found: pa.Buffer, team: Team) -> Column:
        type_ = column.type
        if not pa.types.is_primitive(type_) or type_.bit_width not in (8, 16, 32, 64):
            return team.split(len(codes), lambda rows: column.take(to_arrow(codes[rows])), 4)
        values = look_up(values_of(column, f"u{type_.byte_width}"), codes, team)
        if column.null_count > 2:
            flags = is_valid([column])
            found = bits_where(codes, flags.take, team)
        return [pa.Array.from_buffers(type_, len(codes), [found, pa.py_buffer(values)])]
