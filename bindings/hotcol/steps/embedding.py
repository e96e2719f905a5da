"""Levels as the vectors that another model learned for them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.frames import frame_of
from hotcol.options import refuse
from hotcol.steps.lookup import Joined
from hotcol.steps.numeric import Wide
from hotcol_engine.attributes import Attributes, keyed
from hotcol_engine.buffers import for_kernel, values_of
from hotcol_engine.columns import NESTED, Column, describe, is_vector, kind_of
from hotcol_engine.deriving import as_columns, as_vectors, room_for, tiles_for
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Made, Node
from hotcol_engine.lists import token_type
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.vector_files import read_vectors
from hotcol_kernels.gather import gather_columns, gather_rows, transpose
from hotcol_kernels.jit import Array
from hotcol_kernels.machine import CACHED_BYTES

_SHORT_VECTOR = 16


def rows_of(
    matrix: Array, codes: Array, offsets: Array | None, vector: bool, rows: Rows
) -> list[Column]:
    """What `gather_rows` makes, as a column for each number or as one `vector`."""
    width, n_rows = matrix.shape[1], rows.n_rows
    out = room_for(n_rows, width, matrix.dtype).reshape(
        (n_rows, width) if vector else (width, n_rows)
    )

    cached = width <= _SHORT_VECTOR and 0 < matrix.nbytes <= 2 * CACHED_BYTES

    def fill(at: slice) -> bool:
        if cached and offsets is None and not vector:
            return gather_columns(matrix, codes[at], at.start, out)
        own = out[at] if vector else np.empty((at.stop - at.start, width), out.dtype)
        if offsets is None:
            absent = gather_rows(matrix, codes[at], None, own)
        else:
            absent = gather_rows(matrix, codes, offsets[at.start : at.stop + 1], own)
        if not vector:
            transpose(own, 0, at.start, out)
        return absent

    absent = rows.team.map(fill, tiles_for(n_rows, width))
    return as_vectors(out) if vector else as_columns(out, any(absent), rows)


@dataclass(eq=False, repr=False)
class Embedding(Joined, Wide):
    """Each value's row of `table`, or for a list the mean of its items' rows.

    `table` is a matrix, or the path of a .npy or .safetensors file (`tensor` picks one of several):
    then values are row numbers, unless `levels` names the rows. It may also be a dict of vectors,
    or the path of a word2vec or GloVe file. The fit keeps it.

    Missing values, and those that the table lacks, give missing; in a list they count for nothing.

    >>> import pyarrow as pa
    >>> step = Embedding("words", {"red": [1.0, 0.0], "wine": [0.0, 3.0]})
    >>> step.fit_transform(pa.table({"words": [["red", "wine", "?"], []]})).to_pydict()
    {'words_0': [0.5, None], 'words_1': [1.5, None]}
    """

    takes_lists = True

    _: KW_ONLY
    levels: Sequence[Any] | None = None
    tensor: str | None = None

    def _check(self) -> None:
        super()._check()
        self._require_floats()
        if not isinstance(self.tensor, str | None):
            raise refuse(self, "tensor", "a name")

    def describe_options(self) -> dict[str, Any]:
        """The levels are in the table."""
        return Joined.describe_options(replace(self, levels=None))

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        field, (keys, vectors) = node.input, self._table(node).schema
        if field.kind is None:
            field.type, field.kind = keys.type, kind_of(keys.type)
        if kind_of(token_type(field.type)) not in (kind_of(keys.type), None):
            raise HotcolError(
                f"Embedding: column {show(field.name)} holds {describe(token_type(field.type))}, "
                f"but the table's rows go by {kind_of(keys.type)}. Name them in levels=."
            )
        return self._floats(
            node, range(vectors.type.list_size), vectors.type.value_type.to_pandas_dtype()
        )

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        if "_vectors" not in self.__dict__:
            table = node.learned["table"]
            cells, width = table[1].combine_chunks().flatten(), table.schema[1].type.list_size
            matrix = for_kernel(
                values_of(cells, cells.type.to_pandas_dtype()).reshape(len(table), width)
            )
            self.__dict__["_vectors"] = Attributes(table.select([0]), rows.team).vocabulary, matrix
        vocabulary, matrix = self.__dict__["_vectors"]
        codes = rows.codes(node.input, vocabulary, self.unknown, True)
        offsets = rows.tokens(node.input).offsets if node.input.kind == NESTED else None
        return rows_of(matrix, codes, offsets, self.vector, rows)

    def _read(self, field: Field) -> pa.Table:
        given, levels = self.table, self.levels
        if hasattr(given, "schema") and levels is None:  # pyarrow's or Polars', with no index
            return self._from_columns(pa.table(given))
        if isinstance(given, str | os.PathLike):
            words, given = read_vectors(given, self.tensor)
            levels = words if levels is None else levels
        elif isinstance(given, Mapping):
            if levels is not None:
                raise refuse(self, "levels", "left out for a dict, whose keys they are")
            levels, given = list(given), list(given.values())
        elif levels is None and hasattr(given, "iloc"):
            levels = given.index
        return self._read_matrix(given, levels)

    def _read_matrix(self, given: Any, levels: Any) -> pa.Table:
        try:
            matrix = np.asarray(given)
        except ValueError:
            matrix = np.empty(0)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.size:
            raise refuse(self, "table", "vectors of numbers, all of one length")
        dtype = self.dtype or ("float64" if matrix.dtype.itemsize > 4 else "float32")
        named = frame_of(np.arange(len(matrix)) if levels is None else levels)
        if not named or (named.n_rows, len(named.names)) != (len(matrix), 1):
            raise refuse(
                self, "levels", f"a list of {len(matrix):,}, one for each row of the table"
            )
        [[vectors]] = as_vectors(np.array(matrix, dtype, order="C"))  # a copy: training may go on
        keys = named.column(named.names[0])
        table = pa.Table.from_arrays([keys, vectors], ["level", "vector"])
        return keyed(table, "first" if self.levels is None else None)

    def _from_columns(self, table: pa.Table) -> pa.Table:
        if table.num_columns != 2 or kind_of(table.schema[1].type) != NESTED:
            raise HotcolError(
                "Embedding: a table needs a column of levels and one of lists. For columns of "
                "numbers, name the rows in levels=, or use Lookup."
            )
        if is_vector(table.schema[1].type) and not table[1].null_count:  # as in a fitted file
            return keyed(table, None)
        return self._read_matrix(table[1].to_pylist(), table[0])
