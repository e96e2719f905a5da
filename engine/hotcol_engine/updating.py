"""Learning that goes on: a fit's nodes on new rows, and two fits as one."""

from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import zeros
from hotcol_engine.columns import describe, kind_of
from hotcol_engine.encoding import layout_for
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.fitting import Target, learn, survey
from hotcol_engine.graph import Field, Graph, Learned, Node, new_origin
from hotcol_engine.leaks import Fingerprint, counted_file, joined_fingerprints
from hotcol_engine.numbers import as_floats
from hotcol_engine.rows import Run
from hotcol_engine.sources.files import wider_type
from hotcol_engine.sparse import is_wide, width_of
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


class Merger:
    """What the nodes of one merge share: nodes that had one vocabulary still have."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self._merged: dict[tuple[Vocabulary, Vocabulary], tuple[Vocabulary, Array]] = {}

    def vocabulary(self, own: Vocabulary, other: Vocabulary) -> tuple[Vocabulary, Array]:
        """See `Vocabulary.merge`."""
        if (own, other) not in self._merged:
            self._merged[own, other] = own.merge(other, self.team)
        return self._merged[own, other]

    def add(self, own: Learned, other: Learned, key: str) -> tuple[Vocabulary, Array]:
        """The vocabulary of both, and the sum of their tables with a row per code."""
        both, codes = self.vocabulary(own["vocabulary"], other["vocabulary"])
        table, other_table = own[key], other[key]
        dtype = np.result_type(table, other_table, np.uint64 if table.dtype.kind == "u" else float)
        shape = (both.n_codes, *table.shape[1:])
        total = zeros(int(np.prod(shape)), dtype).reshape(shape)
        total[: len(table)] = table
        total[codes] += other_table
        return both, total


def _refusal(node: Node, why: str) -> HotcolError:
    return HotcolError(
        f"The {type(node.step).__name__} of column {show(node.input.name)} cannot be updated: "
        f"{why}. Call fit on all the rows (on the command line: hotcol encode)."
    )


def _require_exact(graph: Graph) -> None:
    for node in (node for node in graph.nodes if node.step.learns):
        if why := node.step.why_not_updated():
            raise _refusal(node, why)
        for earlier in (earlier for earlier in node.ancestors() if earlier.step.learns):
            name = type(earlier.step).__name__
            raise _refusal(
                node, f"it was fitted on the output of an earlier {name}, which learns too"
            )


def updated(run: Run, graph: Graph, target: Target) -> Graph:
    """A fit that has counted the source's rows too. `graph` stays as it is."""
    _require_exact(graph)
    source, new = run.source, graph.copy()
    if path := counted_file(graph, source):
        raise HotcolError(
            f"{path} was counted already, whole or before it grew. Give only new rows."
        )
    layout_for(graph, source)  # names any column that is absent
    nodes = [node for node in new.nodes if node.step.learns]
    if source.n_rows == 0 or not nodes:
        return graph
    target.optional |= not any(node.step.supervised for node in nodes)
    for field in (field for node in nodes for field in node.inputs if not field.node):
        type_ = source.type(field.name)
        if not source.is_blank(field.name) and field.kind in (None, kind_of(type_)):
            field.type, field.kind = type_, kind_of(type_)
    states, fingerprint = survey(run, new, target), Fingerprint(new)
    learn(run, nodes, states, fingerprint, more_passes=False)
    new.fingerprint, new.origins = fingerprint.of(source), new_origin()
    return merged(graph, new, run.team)


def merged(graph: Graph, other: Graph, team: Team) -> Graph:
    """One fit for the rows of two, whose steps have equal options. Both stay as they are."""
    _require_exact(graph)
    both, merger = graph.copy(), Merger(team)
    if graph.origins & other.origins:
        raise HotcolError("Both fits hold the same rows, which would count twice.")
    both.origins = graph.origins | other.origins
    both.fingerprint = joined_fingerprints(graph.fingerprint, other.fingerprint)
    own, theirs = _by_place(both), _by_place(other)
    for key in own.keys() ^ theirs.keys():
        raise _refusal(own.get(key) or theirs[key], "only one of the fits has that column")
    for key, node in own.items():
        for field, same in zip(node.inputs, theirs[key].inputs, strict=True):
            _widen(field, same)
        if not node.step.learns:
            if not all(_equal(value, theirs[key].learned[k]) for k, value in node.learned.items()):
                raise _refusal(node, "the fits were given different orders or tables")
            continue
        before = _shape(node)
        node.learned = node.step.combine(node, theirs[key].learned, merger)
        if _shape(node) != before:
            raise _refusal(node, "the new rows would change its output columns")
        for field, made in zip(node.outputs, node.step.outputs(node, None) or [], strict=True):
            field.type = made.type
    return both


def _shape(node: Node) -> tuple[list[str], int]:
    wide = any(map(is_wide, node.outputs))
    return [made.name for made in node.step.outputs(node, None) or []], wide and width_of(node)


def _by_place(graph: Graph) -> dict[tuple[Any, ...], Node]:
    numbers = {id(step): number for number, step in enumerate(graph.steps)}
    return {(numbers[id(n.step)], *(field.name for field in n.inputs)): n for n in graph.nodes}


def _widen(field: Field, other: Field) -> None:
    """Give an input column a type that holds the levels of both fits."""
    if field.node or other.kind is None or field.type == other.type:
        field.kind = field.kind or other.kind
        return
    wider = other.type if field.kind is None else wider_type(field.type, other.type)
    if wider is None:
        raise HotcolError(
            f"Column {show(field.name)} held {describe(field.type)} when fitted, but holds "
            f"{describe(other.type)} in the new rows. Give it one type."
        )
    field.type, field.kind = wider, other.kind


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, Vocabulary):
        left, right = left.to_table(), right.to_table()
    if isinstance(left, pa.Table):
        same_shape = left.schema == right.schema and len(left) == len(right)
        return left is right or (
            same_shape and all(map(_equal, left.columns, right.columns, strict=True))
        )
    if isinstance(left, pa.ChunkedArray) and pa.types.is_floating(left.type):
        return np.array_equal(as_floats(left.chunks), as_floats(right.chunks), equal_nan=True)
    return np.array_equal(left, right) if isinstance(left, np.ndarray) else bool(left == right)
