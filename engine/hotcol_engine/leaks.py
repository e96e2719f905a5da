"""Recognising rows that were counted: `transform` would hand them their own labels."""

import os
from collections import defaultdict
from typing import Any

import xxhash

from hotcol_engine.columns import NESTED, cut
from hotcol_engine.errors import HotcolError, reading, warn
from hotcol_engine.graph import STATISTICS, Field, Graph, Node
from hotcol_engine.hashing import hash_column
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sources.base import Source
from hotcol_engine.sources.csv.source import CSVSource
from hotcol_engine.states.pool import Moved
from hotcol_engine.storage import Place
from hotcol_engine.team import Team

_END_BYTES = 1 << 16
_HEAD_ROWS, _HEAD_COLUMNS, _MOST_TABLES = 1024, 4, 256


def _out_of_fold(node: Node) -> bool:
    return node.step.supervised and node.step.gives == STATISTICS


def _file_mark(path: Place, size: int | None = None) -> str:
    """A digest of the size and of both ends, so that a moved or copied file is known too.

    With a `size`, that of the file's start.
    """
    with reading(path), path.open("rb") as file:
        size = path.stat().st_size if size is None else size
        head = file.read(min(size, _END_BYTES))
        file.seek(max(size - _END_BYTES, 0))
        return xxhash.xxh3_64_hexdigest(head + file.read(len(head)), size)


def _name_and_size(path: Place) -> tuple[str, int]:
    return xxhash.xxh3_64_hexdigest(os.fsencode(path.name)), path.stat().st_size


def _head_mark(field: Field, rows: Rows) -> str:
    head = cut(rows.column(field), 0, _HEAD_ROWS)
    return xxhash.xxh3_64_hexdigest(hash_column(head, "xxh3", "", 0, 2**31, Team()).tobytes())


class _Head:
    """A state: the number of rows, and a digest of a column's first values."""

    def __init__(self, field: Field) -> None:
        self.fields, self.mark, self.n_rows = [field], "", 0

    def update(self, rows: Rows) -> None:
        self.mark = self.mark or _head_mark(self.fields[0], rows)
        self.n_rows += rows.n_rows

    def merge(self, other: _Head, moved: Moved) -> None:
        self.mark, self.n_rows = self.mark or other.mark, self.n_rows + other.n_rows


class Fingerprint:
    """Taken while a graph is fitted: of its files and, for a target step, of its first rows."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._heads = graph, list[_Head]()

    def unfilled(self) -> list[_Head]:
        """The states to add to the next pass."""
        if self._heads:
            return []
        nodes = (node for node in self._graph.nodes if _out_of_fold(node))
        roots = dict.fromkeys(r for node in nodes for r in node.roots if r.kind != NESTED)
        self._heads = [_Head(field) for field in list(roots)[:_HEAD_COLUMNS]]
        return self._heads

    def of(self, source: Source) -> dict[str, Any]:
        heads = {head.fields[0].name: head.mark for head in self._heads}
        learns = any(step.learns for step in self._graph.steps)
        return {
            "files": {_file_mark(p): _name_and_size(p) for p in source.filled_files if learns},
            "tables": [{"n_rows": self._heads[0].n_rows, "heads": heads}] if heads else [],
        }


def joined_fingerprints(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    if set(first["files"]) & set(second["files"]):
        raise HotcolError("Both fits counted the same file. Fit them on different rows.")
    return {
        "files": first["files"] | second["files"],
        "tables": (first["tables"] + second["tables"])[-_MOST_TABLES:],
    }


def counted_file(graph: Graph, source: Source) -> Place | None:
    """A file of the source that the fit read, or a CSV file that has grown from one."""
    marks, sizes = graph.fingerprint["files"], defaultdict(set)
    for name, size in marks.values() if isinstance(source, CSVSource) else ():
        sizes[name].add(size)
    for path in source.filled_files if marks else ():
        name, size = _name_and_size(path)
        if any(_file_mark(path, n) in marks for n in {size, *sizes[name]} if n <= size):
            return path
    return None


def guard(graph: Graph, run: Run, partial: bool = False) -> None:
    """Refuse the fitted files, and warn of the fitted rows in memory, or of a `partial` start."""
    if not any(map(_out_of_fold, graph.nodes)):
        return
    source = run.source
    if path := counted_file(graph, source):
        raise HotcolError(
            f"{path} holds rows that the plan was fitted on, so its target encodings would hold "
            "each row's own label. Use fit_transform (on the command line: hotcol encode) for "
            "training rows."
        )
    start = partial and (source.n_rows or 0) >= _HEAD_ROWS
    tables = [t for t in graph.fingerprint["tables"] if start or t["n_rows"] == source.n_rows]
    if tables and (head := source.head()):
        names = list(dict.fromkeys(name for table in tables for name in table["heads"]))
        rows = Rows(run, next(head.batches(names)))
        marks = {name: _head_mark(graph.inputs[name], rows) for name in names}
        if any(table["heads"].items() <= marks.items() for table in tables):
            warn(
                "These look like the rows that were fitted, so their target encodings hold each "
                "row's own label. Use fit_transform for training rows."
            )
