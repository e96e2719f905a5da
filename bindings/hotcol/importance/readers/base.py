"""What the readers share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hotcol.frames import frame_of
from hotcol.importance.tables import is_sparse
from hotcol_engine.columns import NUMBERS, kind_of, tidy
from hotcol_engine.importance.model import Head, Model
from hotcol_engine.numbers import as_floats
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

_MOST_DENSE_CELLS = 1 << 27


class UnreadableError(Exception):
    """Why a model takes the general path."""


class Reading(NamedTuple):
    path: str
    model: Model
    head: Head
    matrix: Callable[[Any], Any]  # a table as the model sees it, column for column


def as_matrix(
    table: Any, dtype: Any, categories: Mapping[int, Any] | None = None, absent: float = 0.0
) -> Array:
    """In C order. `categories` lists the levels of the columns that are coded by them."""
    with np.errstate(over="ignore"):
        if isinstance(table, np.ndarray):
            return np.ascontiguousarray(table, dtype)
        if is_sparse(table):
            if np.prod(table.shape) > _MOST_DENSE_CELLS:
                raise UnreadableError("the sparse matrix is too large to be made dense")
            entries, matrix = table.tocoo(), np.full(table.shape, absent, dtype)
            matrix[entries.row, entries.col] = entries.data
            return matrix
        frame = frame_of(table)
        assert frame
        if len(frame.position) < len(frame.names):
            return np.ascontiguousarray(table, dtype)
        columns = np.empty((len(frame.names), frame.n_rows), dtype)
        for number, name in enumerate(frame.names):
            columns[number] = _floats(frame.column(name), (categories or {}).get(number))
        return np.ascontiguousarray(columns.T)


def _floats(column: pa.ChunkedArray, levels: Any) -> Array:
    if levels is None:
        if kind_of(column.type) not in (NUMBERS, None):
            raise UnreadableError("a column holds no numbers")
        return as_floats(tidy(column.chunks))
    (vocabulary := Vocabulary()).add(tidy([pa.array(levels)]), Team())
    codes = vocabulary.find(tidy(column.chunks), Team())
    return np.where(codes == 0, np.nan, codes - 1.0)


def members(words: Any) -> Array:
    """The numbers of the set bits of some uint32."""
    bits = np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits)


def classes_of(model: Any) -> Array | None:
    classes = getattr(model, "classes_", None)
    if isinstance(classes, list):
        raise UnreadableError("the model has several targets")
    return None if classes is None else np.asarray(classes)
