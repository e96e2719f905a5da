"""The last pass, into the kind of table or matrix that the caller wants."""

from typing import Any

import pyarrow as pa
from pyarrow.types import is_dictionary, is_nested, is_primitive

from hotcol.frames import empty_frame
from hotcol.frames.base import Frame, Output
from hotcol_engine.columns import is_vector
from hotcol_engine.encoding import encode_table, in_lanes, last_batches, output_column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Graph
from hotcol_engine.matrix import encode_sparse
from hotcol_engine.rows import Run
from hotcol_engine.sources.base import Batch
from hotcol_engine.sparse import MAX_DENSE, refuse_too_dense

MATRICES, _NUMPY_BASED = ("numpy", "sparse"), ("numpy", "pandas")
CONTAINERS = ("default", "pandas", "polars", "arrow", *MATRICES)


def matrix_layout(graph: Graph) -> list[Field]:
    """A matrix's columns are known by position, so they may not depend on what a table has."""
    roles = graph.roles
    told = {node for node in graph.nodes if any(root.name == graph.target for root in node.roots)}
    return [f for f in graph.layout if (f.node not in told if f.node else f.name not in roles)]


def encode_to(
    container: str, run: Run, graph: Graph, layout: list[Field], frame: Frame | None
) -> Any:
    """`frame` is the input, if that is a table in memory."""
    if container in MATRICES:
        present, layout = set(layout), matrix_layout(graph)
        for field in (field for field in layout if field not in present):
            raise HotcolError(
                f"Column {show(field.name)} was in the fit, but is absent{run.source.where}. A "
                "matrix needs all its columns."
            )
    if container == "sparse":
        return encode_sparse(run, layout)
    refuse_too_dense(layout, run.source.n_rows or 0)
    if frame is None:
        table = encode_table(run, layout)
        if container in ("default", "arrow"):
            return table
        columns, n_rows = dict(zip(layout, table.columns, strict=True)), len(table)
    else:
        made = [field for field in layout if field.node]
        run.keeps_nans = (frame.container if container == "default" else container) in _NUMPY_BASED
        batch = next(last_batches(run, made), None) or Batch(0, 0, [])
        chunks = zip(made, in_lanes(run, batch, made, output_column), strict=True)
        columns, n_rows = {f: pa.chunked_array(own, f.type) for f, own in chunks}, frame.n_rows
    if frame is None or not frame.gives(container):
        columns |= {f: _passed(frame, f.name, container) for f in layout if frame and not f.node}
        frame = empty_frame(container, n_rows)
    if frame.container == "pandas":
        _refuse_unasked_lists(layout)
    outputs = [Output(f.name, columns.get(f), _nullable(f, columns.get(f), frame)) for f in layout]
    return frame.rebuild(outputs, run.team)


def _passed(frame: Frame, name: str, container: str) -> pa.ChunkedArray:
    """A column for another library's table. A write into either table must not reach the other."""
    column = frame.column(name)
    writable = frame.container in _NUMPY_BASED or container in _NUMPY_BASED
    if not writable or not any(
        is_(column.type) for is_ in (is_primitive, is_dictionary, is_vector)
    ):
        return column
    return pa.chunked_array([pa.concat_arrays([chunk]) for chunk in column.chunks], column.type)


def _nullable(field: Field, values: pa.ChunkedArray | None, frame: Frame) -> bool:
    """An array of a type that was asked for turns to floats only for a missing value."""
    step: Any = field.node and field.node.step
    if not step or (step.dtype and frame.container == "numpy"):
        return bool(values and values.null_count)
    return bool(step.nullable)


def _refuse_unasked_lists(layout: list[Field]) -> None:
    """In pandas they are objects, which no model takes."""
    for field in layout:
        if field.node and getattr(field.node.step, "lists", True) is None and is_nested(field.type):
            raise HotcolError(
                f"{type(field.node.step).__name__} has more than {MAX_DENSE:,} buckets, too many "
                'for dense columns. Ask for a matrix with set_output(transform="sparse"), or for '
                "columns of lists with lists=True; or give fewer buckets."
            )
