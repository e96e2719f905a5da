"""One row at a time, from a dict to a dict."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.frames.base import from_python
from hotcol_engine.cells import is_plain
from hotcol_engine.columns import CLOCK_TIMES, LOCAL_TIMES, NUMBERS, TEXT, ZONED_TIMES, value_type
from hotcol_engine.encoding import refuse_output_names
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Field, Graph, Node, needed_nodes, roots_of
from hotcol_engine.iso_times import from_iso
from hotcol_engine.progress import Progress
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sources.memory import MemorySource
from hotcol_engine.sparse import refuse_too_dense
from hotcol_engine.team import Team


class Server:
    """Each node takes its step's shortcut where it can, and else encodes a batch of one row."""

    def __init__(self, graph: Graph) -> None:
        refuse_too_dense(graph.layout, 1)
        self._graph = graph
        self._optional = graph.roles & {root.name for root in roots_of(graph.layout)}
        self._optional -= {f.name for n in graph.nodes for f in n.required} - {graph.target}
        self._programs: dict[frozenset[str], _Program] = {}  # by the roles that a row lacks

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(row, Mapping):
            raise HotcolError(f"transform_row takes a dict, not a {type(row).__name__}.")
        graph, absent = self._graph, frozenset(self._optional.difference(row))
        if absent not in self._programs:
            layout = [f for f in graph.layout if absent.isdisjoint(r.name for r in f.roots)]
            self._programs[absent] = _Program(graph, layout)
        if not (known := row.keys() <= graph.inputs.keys()):
            row = {str(name): value for name, value in row.items()}  # as pandas' labels are
        result = self._programs[absent](row)
        if graph.keep_others and not known:
            others = {name: value for name, value in row.items() if name not in graph.inputs}
            refuse_output_names(others, result, "")
            result |= others
        return result


class _Program:
    """The values of the input's columns and then of the nodes' outputs stand in one list."""

    def __init__(self, graph: Graph, layout: list[Field]) -> None:
        nodes = needed_nodes(graph, layout)
        roots = roots_of(layout)
        fields = [*roots, *(output for node in nodes for output in node.outputs)]
        places = {field: place for place, field in enumerate(fields)}
        self._inputs = [root.name for root in roots]
        self._times = [
            (places[root], root)
            for root in roots
            if root.kind in (LOCAL_TIMES, ZONED_TIMES, CLOCK_TIMES)
        ]
        self._nodes = [
            (node, places[node.input], node.input.kind == TEXT, _shortcut(node)) for node in nodes
        ]
        self._names, self._places = [f.name for f in layout], [places[f] for f in layout]
        self._of_missing: dict[Node, list[Any]] = {}

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not all(map(row.__contains__, self._inputs)):  # a defaultdict would make one up
            name = next(name for name in self._inputs if name not in row)
            others = row.keys() - self._inputs
            hint = f" {nearest(name, others)}" if others else ""
            raise HotcolError(f"The row has no key {show(name)} (a missing value is None).{hint}")
        values = list(map(row.__getitem__, self._inputs))
        times: dict[str, pa.Array] = {}
        for place, field in self._times:
            if isinstance(values[place], str):
                times[field.name] = from_iso(values[place], value_type(field.type), field.name)
                values[place] = times[field.name][0].as_py()
        rows: Rows | None = None
        for node, place, text, shortcut in self._nodes:
            made, value = None, values[place]
            if shortcut:
                value = value.item() if isinstance(value, _NUMPY) else value
                if is_plain(value, text):
                    try:
                        made = shortcut(value)
                    except UnicodeError:
                        made = None
                elif value is None or (type(value) is float and value != value):
                    if node not in self._of_missing:
                        self._of_missing[node] = _outputs(node, rows := rows or _batch(row, times))
                    made = self._of_missing[node]
            values += made or _outputs(node, rows := rows or _batch(row, times))
        return dict(zip(self._names, map(values.__getitem__, self._places), strict=True))


_NUMPY = (np.str_, np.float64, np.float32, np.int64, np.int32)


def _shortcut(node: Node) -> Any:
    plain = len(node.inputs) == 1 and node.input.kind in (TEXT, NUMBERS)
    return node.step.shortcut(node) if plain else None


def _batch(row: Mapping[str, Any], times: dict[str, pa.Array]) -> Rows:
    def column(name: str) -> pa.ChunkedArray:
        if name in times:
            return pa.chunked_array([times[name]])
        if type(value := row[name]) in (int, float):
            with suppress(OverflowError):
                return from_python(name, np.array([value], type(value)))
        return from_python(name, np.fromiter([value], object))

    source = MemorySource([], 1, column)
    return Rows(Run(source, Team(), Progress(), False), next(source.batches([])))


def _outputs(node: Node, rows: Rows) -> list[Any]:
    return [rows.column(field)[0].to_pylist()[0] for field in node.outputs]
