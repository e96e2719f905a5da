"""One call of `inverse_transform`."""

from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.frames import frame_of
from hotcol.job import Call, Job
from hotcol.results import MATRICES, matrix_layout
from hotcol_engine.buffers import to_arrow
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import Field, Graph
from hotcol_engine.inverse import inverse_graph
from hotcol_engine.lists import as_lists
from hotcol_engine.sparse import spans_of, width_of


def _require_width(found: int, expected: int) -> None:
    if found != expected:
        raise HotcolError(f"X has {found:,} columns, but the output has {expected:,}.")


def _from_sparse(matrix: Any, layout: list[Field]) -> pa.Table:
    """Each sparse node's columns as lists of indices, under the name of its first output."""
    spans, columns = spans_of(layout), {}
    stops = list(accumulate(map(width_of, spans)))
    _require_width(matrix.shape[1], stops[-1] if stops else 0)
    matrix = matrix.tocsr()
    for span, stop in zip(spans, stops, strict=True):
        block = matrix[:, stop - width_of(span) : stop]
        if isinstance(span, Field):
            columns[span.name] = to_arrow(block.toarray().reshape(-1))
            continue
        block.sum_duplicates()
        block.eliminate_zeros()
        if span.step.inverse_type(span) is not None and (block.data != 1).any():
            raise HotcolError("Only zeros and ones can be inverted, and the matrix holds others.")
        lists = as_lists(block.indptr, block.indices.astype(np.int32))
        columns[span.outputs[0].name] = lists
    return pa.table(columns)


def invert(X: Any, graph: Graph, call: Call) -> Any:
    """The kind of table that comes in goes out; for a sparse matrix, a NumPy array."""
    layout, sparse, result = graph.layout, hasattr(X, "tocsr"), "default"
    if sparse:
        X, result = _from_sparse(X, layout := matrix_layout(graph)), "numpy"
    frame = None if hasattr(X, "dask") else frame_of(X)
    if frame and (frame.unnamed or frame.single) and set(frame.names) != {f.name for f in layout}:
        layout = matrix_layout(graph) if call.container in MATRICES else layout
        if len(frame.names) < len(layout):  # as from a table without its target
            layout = matrix_layout(graph)
        _require_width(len(frame.names), len(layout))
        frame.rename([field.name for field in layout])
    inverse = inverse_graph(
        graph, layout, frame.names if frame else [f.name for f in layout], sparse
    )
    return Job(frame or X, call._replace(container=result)).transform(inverse)
