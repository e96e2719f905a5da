"""Outputs that are mostly zeros: their entries, and those as columns, lists or a CSR matrix."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Node
from hotcol_engine.memory import memory_bytes
from hotcol_engine.team import Team, tiles_of
from hotcol_kernels.jit import Array
from hotcol_kernels.sparse import (
    count_entries,
    merge_entries,
    place_entries,
    spread_entries,
    start_rows,
)
lazy from hotcol_engine.rows import Rows

MAX_DENSE = 2**14  # columns of indicators and hashed features in one table
_WAYS_OUT = (
    'Ask for a matrix with set_output(transform="sparse"), or for columns of lists with '
    "lists=True; or narrow it with max_levels=, min_count= or buckets=; or use a BinaryEncoder "
    "or a TargetEncoder."
)


class Entries(NamedTuple):
    """See `hotcol_kernels.sparse`. Unless it says otherwise, each row's indices rise."""

    indices: Array
    offsets: Any = None
    values: Any = None

    @property
    def n_rows(self) -> int:
        return len(self.indices) if self.offsets is None else len(self.offsets) - 1


class SparseStep(Protocol):
    """What a step adds whose nodes give entries."""

    def width(self, node: Node) -> int: ...

    def names(self, node: Node) -> list[str]: ...

    def entries(self, node: Node, rows: Rows) -> Entries: ...


def sparse_step(node: Node | None) -> SparseStep | None:
    return cast(SparseStep, node.step) if node and hasattr(node.step, "entries") else None


def is_wide(field: Field) -> bool:
    """Whether it stands for a node's columns, which are too many to be fields."""
    return bool(sparse_step(field.node)) and pa.types.is_null(field.type)


def spans_of(layout: Sequence[Field]) -> list[Field | Node]:
    """A layout in which a sparse node stands for its outputs, if it still has them all."""
    spans: list[Field | Node] = []
    for node, run in groupby(layout, lambda field: field.node):
        fields = list(run)
        spans += [node] if node and sparse_step(node) and fields == node.outputs else fields
    return spans


def width_of(span: Field | Node) -> int:
    return 1 if isinstance(span, Field) else cast(SparseStep, span.step).width(span)


def refuse_too_dense(layout: Sequence[Field], n_rows: int) -> None:
    """`n_rows` are to be in memory at once."""
    fields = [f for f in layout if sparse_step(f.node) and not pa.types.is_nested(f.type)]
    widths = {f.node: width_of(f.node) for f in fields if f.node}
    if not widths:
        return
    widest, total = max(widths, key=widths.__getitem__), sum(widths.values())
    who = f"{type(widest.step).__name__} makes {widths[widest]:,} of {show(widest.input.name)}"
    if total > MAX_DENSE:
        raise HotcolError(
            f"The result would have {total:,} dense columns ({who}), and the limit is "
            f"{MAX_DENSE:,}. {_WAYS_OUT}"
        )
    if (size := n_rows * sum(field.type.byte_width for field in fields)) > memory_bytes():
        raise HotcolError(
            f"{total:,} dense columns ({who}) of {n_rows:,} rows would take {size / 1e9:,.0f} GB, "
            f"more than there is. {_WAYS_OUT} Or write files, with to=."
        )


def _one_per_row(part: Entries, dtype: Any, team: Team) -> Entries | None:
    """If every row has one entry, nothing need move."""
    if part.offsets is not None or part.n_rows >= 2**31 - 1:
        return None
    offsets, values = empty(part.n_rows + 1, np.int32), empty(part.n_rows, dtype)

    def fill(rows: slice) -> bool:
        offsets[rows] = np.arange(rows.start, rows.stop, dtype=np.int32)
        values[rows] = 1 if part.values is None else part.values[rows]
        return bool(part.indices[rows].min() >= 0)

    offsets[-1] = part.n_rows
    return Entries(part.indices, offsets, values) if all(team.split(part.n_rows, fill, 4)) else None


def joined(parts: Sequence[Entries], shifts: Sequence[int], dtype: Any, team: Team) -> Entries:
    """Each row's entries from all parts in turn, with offsets and values, and no index of -1."""
    n_rows = parts[0].n_rows
    if list(shifts) == [0] and (full := _one_per_row(parts[0], dtype, team)):
        return full
    n_entries = sum(len(part.indices) for part in parts)
    tiles = tiles_of(n_rows, max(1, (n_rows << 17) // max(n_entries, n_rows, 1)))
    offsets = empty(n_rows + 1, np.int64)
    offsets[0], cursors = 0, offsets[1:]

    def count(rows: slice) -> int:
        cursors[rows] = 0
        for part in parts:
            count_entries(part.indices, part.offsets, rows.start, cursors[rows])
        return int(cursors[rows].sum())

    starts = [0, *accumulate(team.map(count, tiles))]
    indices, values = empty(starts[-1], np.int32), empty(starts[-1], dtype)

    def place(number: int) -> None:
        first, own = tiles[number].start, cursors[tiles[number]]
        start_rows(own, starts[number])
        for part, shift in zip(parts, shifts, strict=True):
            place_entries(*part, first, shift, own, indices, values)

    team.map(place, range(len(tiles)))
    return Entries(indices, offsets, values)


def merged(parts: Sequence[Entries], dtype: Any, add: bool, team: Team) -> Entries:
    """Parts over the same columns, whose indices may be in any order and repeat."""
    if len(parts) == 1 and parts[0].offsets is None and parts[0].values.all():
        return parts[0]
    indices, offsets, values = entries = joined(parts, [0] * len(parts), dtype, team)

    def merge(rows: slice) -> None:
        merge_entries(indices, offsets[rows.start : rows.stop + 1], values, add)

    team.split(entries.n_rows, merge, 1 + 4 * len(indices) // max(entries.n_rows, 1))
    return entries


def dense(entries: Entries, width: int, dtype: Any, team: Team) -> Array:
    """(columns x rows)"""
    out = empty(width * entries.n_rows, dtype).reshape(width, entries.n_rows)
    tiles = tiles_of(entries.n_rows, max(1 << 12, (1 << 19) // max(width * out.itemsize, 4)))
    team.map(lambda rows: spread_entries(*entries, rows.start, rows.stop, out), tiles)
    return out


def as_matrix(entries: Entries, width: int) -> Any:
    """Needs what `joined` gives."""
    from scipy.sparse import csr_matrix

    indices, offsets, values = entries
    matrix = csr_matrix((values, indices, offsets), shape=(entries.n_rows, width), copy=False)
    matrix.has_canonical_format = True
    return matrix
