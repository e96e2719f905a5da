"""Recognising the training rows, whose labels `transform` would hand back to them."""

from pathlib import Path
from typing import Any

import xxhash

from hotcol_engine.columns import cut
from hotcol_engine.errors import HotcolError, reading, warn
from hotcol_engine.graph import Field, Graph
from hotcol_engine.hashing import hash_column
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sources.base import Source
from hotcol_engine.team import Team

_END_BYTES = 1 << 16
_HEAD_ROWS, _HEAD_COLUMNS = 1024, 4


def _file_mark(path: Path) -> str:
    """A digest of the size and of both ends, so that a moved or copied file is known too."""
    with reading(path), path.open("rb") as file:
        size, head = path.stat().st_size, file.read(_END_BYTES)
        file.seek(max(size - _END_BYTES, 0))
        return xxhash.xxh3_64_hexdigest(head + file.read(), size)


def _head_mark(field: Field, rows: Rows) -> str:
    head = cut(rows.column(field), 0, _HEAD_ROWS)
    return xxhash.xxh3_64_hexdigest(hash_column(head, "xxh3", "", 0, 2**31, Team()).tobytes())


class _Head:
    """A state: the number of rows, and a digest of a column's first values."""

    def __init__(self, field: Field) -> None:
        self.field, self.mark, self.n_rows = field, "", 0

    def update(self, rows: Rows) -> None:
        self.mark = self.mark or _head_mark(self.field, rows)
        self.n_rows += rows.n_rows


class Fingerprint:
    """Taken while a graph with a target step is fitted."""

    def __init__(self, graph: Graph) -> None:
        roots = dict.fromkeys(node.input.root for node in graph.nodes if node.step.supervised)
        self.states = [_Head(field) for field in list(roots)[:_HEAD_COLUMNS]]

    def of(self, source: Source) -> dict[str, Any]:
        return {
            "files": sorted({_file_mark(path) for path in source.filled_files}),
            "n_rows": self.states[0].n_rows,
            "heads": {head.field.name: head.mark for head in self.states},
        }


def guard(graph: Graph, run: Run) -> None:
    """Refuse the fitted files, and warn of the fitted rows in memory."""
    if not (known := graph.fingerprint):
        return
    source, marks = run.source, set(known["files"])
    for path in source.filled_files if marks else []:
        if _file_mark(path) in marks:
            raise HotcolError(
                f"{path} is a file that the plan was fitted on, so its target encodings would hold "
                "each row's own label. Use fit_transform (on the command line: hotcol encode) for "
                "training rows."
            )
    if source.in_memory and source.n_rows == known["n_rows"]:
        rows = Rows(run, next(source.batches(list(known["heads"]))))
        if all(_head_mark(graph.inputs[name], rows) == m for name, m in known["heads"].items()):
            warn(
                "These look like the rows that were fitted, so their target encodings hold each "
                "row's own label. Use fit_transform for training rows."
            )
