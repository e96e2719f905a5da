"""The pass that applies a fitted graph, to a sparse matrix."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.binding import unique_names
from hotcol_engine.columns import NUMBERS, describe, is_vector, kind_of, tidy, value_type
from hotcol_engine.encoding import in_lanes, last_batches, output_column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Node
from hotcol_engine.numbers import as_floats
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sources.base import Batch
from hotcol_engine.sparse import (
    Entries,
    as_matrix,
    is_wide,
    joined,
    spans_of,
    sparse_step,
    width_of,
)


def column_names(layout: Sequence[Field], renamed: Mapping[str, str], container: str) -> list[str]:
    """Of a table, or of a "numpy" or "sparse" matrix. A name follows its `renamed` input's."""
    taken, names = {field.name for field in layout}, []
    for span in spans_of(layout):
        fields = [span] if isinstance(span, Field) else span.outputs
        own, step = [field.name for field in fields], sparse_step(fields[0].node)
        listed = container == "sparse" and step and pa.types.is_nested(fields[0].type)
        if step and isinstance(span, Node) and (listed or is_wide(fields[0])):
            own = unique_names(step.names(span), taken)
        elif container == "numpy" and span.roots != (span,) and is_vector(fields[0].type):
            own = unique_names((f"{own[0]}_{n}" for n in range(fields[0].type.list_size)), taken)
        olds = [root.name for root in span.roots if root.name in renamed]
        for name in own:
            old = next((old for old in olds if re.match(rf"{old}(?!\d)", name)), None)
            names.append(renamed[old] + name[len(old) :] if old else name)
    return names


def _fits_float32(run: Run, span: Field | Node) -> bool:
    if isinstance(span, Node):
        return getattr(span.step, "dtype", None) != "float64"
    type_ = value_type(span.type if span.node else run.source.type(span.name))
    if kind_of(type_) not in (NUMBERS, None):
        raise HotcolError(
            f"A sparse matrix holds numbers, but column {show(span.name)} holds {describe(type_)}. "
            'Encode it, or leave it out: Plan(remainder="drop") keeps only the outputs.'
        )
    return type_ in (pa.float32(), pa.null()) or type_.bit_width <= 16


def _entries(rows: Rows, span: Field | Node) -> Entries:
    if isinstance(span, Node):
        step = sparse_step(span)
        assert step
        return step.entries(span, rows)
    column = tidy(output_column(rows, span))
    values = as_floats(column)
    if np.abs(values).max(initial=0, where=values == values) > 2**53 and not any(
        pa.types.is_floating(value_type(chunk.type)) for chunk in column
    ):
        raise HotcolError(
            f"Column {show(span.name)} holds whole numbers past 2^53, which a sparse matrix would "
            "round. Encode it, or leave it out."
        )
    return Entries(-(values == 0).astype(np.int32), None, values)


def encode_sparse(run: Run, layout: Sequence[Field]) -> Any:
    """A CSR matrix of float32, or of float64 if a column needs that. Missing values are NaN."""
    from scipy.sparse import csr_matrix, vstack

    spans = spans_of(layout)
    dtype = np.float32 if all([_fits_float32(run, span) for span in spans]) else np.float64  # noqa: C419
    *shifts, width = [0, *accumulate(map(width_of, spans))]
    if width >= 2**31:
        raise HotcolError(f"A sparse matrix may have 2^31 - 1 columns, not {width:,}.")
    if not spans:
        raise HotcolError("There is no column to put in a matrix.")

    def encode(batch: Batch) -> Any:
        parts = in_lanes(run, batch, spans, _entries)
        return as_matrix(joined(parts, shifts, dtype, run.team), width)

    blocks = run.team.map(encode, last_batches(run, spans), leaf=False)
    if len(blocks) > 1:
        return vstack(blocks, format="csr")
    return blocks[0] if blocks else csr_matrix((0, width), dtype=dtype)
