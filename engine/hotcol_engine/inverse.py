"""A graph that leads from a fit's outputs back to its inputs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hotcol_engine.columns import Column, kind_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import CHOICE, VALUES, Field, Graph, Node
from hotcol_engine.rows import Rows
from hotcol_engine.sparse import spans_of

INDICES = pa.large_list(pa.int32())


@dataclass
class _Undo:
    """As much of a step as encoding needs."""

    forward: Node
    gives = VALUES
    supervised = any_kind = False
    nullable = dtype = True  # so an array has the levels' own type while none is missing

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        step: Any = self.forward.step
        columns: list[Column] = step.decode(self.forward, node.inputs, rows)
        return columns


def inverse_graph(graph: Graph, layout: list[Field], names: Collection[str], sparse: bool) -> Graph:
    """For a table with these `names` of the columns in `layout`.

    If it is `sparse`, each sparse node's first output stands for all, as a list of indices.
    """
    have: dict[Field, Field] = {}
    spans = dict.fromkeys(spans_of(layout) if sparse else layout)
    for span in spans:
        field = span if isinstance(span, Field) else span.outputs[0]
        type_ = field.type if field is span else INDICES
        if field.name in names:
            have[field] = Field(field.name, None, type_, kind_of(type_) if field.node else None)
    inputs, nodes = {field.name: field for field in have.values()}, []
    for node in reversed(graph.nodes):
        if all(field in have for field in node.inputs) or node.step.inverse_type(node) is None:
            continue
        outputs = node.outputs[:1] if node in spans else node.outputs
        if outputs and all(field in have for field in outputs):
            nodes.append(Node(_Undo(node), [have[field] for field in outputs]))  # type: ignore[arg-type]
            for field in node.inputs:
                type_ = node.step.inverse_type(node)
                nodes[-1].outputs.append(Field(field.name, nodes[-1], type_, kind_of(type_)))
                have[field] = nodes[-1].outputs[-1]
    for node in (node for node in graph.nodes if node.step.gives != CHOICE):
        for field in (f for f in node.inputs if f not in have and f.name != graph.target):
            raise _lost(graph, field, names)
    outputs = [have[field] for field in graph.inputs.values() if field in have]
    return Graph([], inputs, nodes, outputs, graph.target, graph.keep_others)


def _lost(graph: Graph, field: Field, names: Collection[str]) -> HotcolError:
    node = next(node for node in reversed(graph.nodes) if field in node.inputs)
    if node.step.gives == CHOICE:
        return HotcolError(f"Column {show(field.name)} was dropped, and cannot be restored.")
    who, absent = type(node.step).__name__, [f for f in node.outputs if f.name not in names]
    if node.step.inverse_type(node) is None:
        why = f"its {who} has no inverse. Give that step a suffix=, so that the column stays"
    elif later := [f for f in node.outputs if f not in graph.layout]:
        return _lost(graph, later[0], names)
    else:
        why = f"the table lacks {show(absent[0].name)}" if absent else "no output is left of it"
    return HotcolError(f"Column {show(field.name)} cannot be restored: {why}.")
