"""Making a node for each step and column, and the output's layout."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import partial
from itertools import count
from typing import Any

from hotcol_engine.columns import kind_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import CHOICE, VALUES, Field, Graph, Made, Node, Step
from hotcol_engine.selection import Selector, as_names
from hotcol_engine.states.pool import States


def unique_names(names: Iterable[str], taken: set[str]) -> list[str]:
    """Each name, with _2, _3 and so on if it is taken. They are added to `taken`."""
    found = []
    for stem in names:
        name, numbers = stem, count(2)
        while name in taken:
            name = f"{stem}_{next(numbers)}"
        taken.add(name)
        found.append(name)
    return found


class Binder:
    """Binds steps in order. One that might choose outputs whose names are yet unknown waits."""

    def __init__(self, graph: Graph, selector: Selector, states: States, kept: str | None) -> None:
        """`kept` is the column that stays even if the others are dropped."""
        self._graph, self._selector, self._states = graph, selector, states
        self.unbound, self._kept = deque(graph.steps), kept
        self._table = list(graph.inputs.values())
        self._pending: dict[Node, Field] = {}  # each holds a place in the table
        self._taken: set[str] = set()
        self._choosing: Node | None = None  # a choice that is yet to be learned
        self._chosen: set[Field] = set()
        self._keep_others = graph.keep_others

    def bind(self) -> list[Node]:
        """Name what was learned since the last call, and return the nodes that can be made now."""
        if learned := [node for node in self._pending if node.learned]:
            self._taken = set(self._columns())
            self._replace({self._pending.pop(node): self._outputs(node) for node in learned}, [])
        first = len(self._graph.nodes)
        while self._choose() and self.unbound and not self._must_wait(self.unbound[0]):
            self._bind(self.unbound.popleft())
        self._graph.layout = [
            field
            for field in self._table
            if self._keep_others or field.node or field.name == self._kept or field in self._chosen
        ]
        return self._graph.nodes[first:]

    def _choose(self) -> bool:
        """Drop what the last step does not keep. False if that is not known yet."""
        if (node := self._choosing) is None:
            return True
        step: Any = node.step
        if (kept := step.kept(node)) is None:
            return False
        self._choosing, self._chosen = None, self._chosen.union(kept)
        self._replace({field: [] for field in set(node.inputs).difference(kept)}, [])
        if step.drops_others:
            names = self._graph.roles
            roles = [field for field in self._table if field.name in names]
            self._table, self._graph.keep_others = list(dict.fromkeys(kept + roles)), False
        return True

    def _columns(self) -> dict[str, Field]:
        return {field.name: field for field in self._table if field.node not in self._pending}

    def _must_wait(self, step: Step) -> bool:
        if step.gives == CHOICE and self._pending:
            return True
        if step.columns is None and any(node.step.gives == VALUES for node in self._pending):
            return True
        stems = [field.name for field in self._pending.values()]
        columns = self._columns() if stems else {}
        starts = [
            re.split(r"[*?[]", name)[0] for name in as_names(step.columns) if name not in columns
        ]
        return any(a.startswith(b) or b.startswith(a) for a in starts for b in stems)

    def _bind(self, step: Step) -> None:
        columns = self._columns()
        nodes = [
            Node(step, fields)
            for fields in step.inputs(partial(self._selector.select, step, columns))
        ]
        self._graph.nodes += nodes
        self._choosing = nodes[0] if nodes and step.gives == CHOICE else None
        self._taken = set(columns)
        placed: dict[Field | None, list[Field]] = defaultdict(list)
        for node in nodes:
            for field in node.inputs:
                placed[field] += [field] if step.keeps_sources else []
            made = step.outputs(node, self._states)
            if made is None:
                self._pending[node] = Field(step.stem(node), node)
                placed[node.input].append(self._pending[node])
            for output, field in zip(made or [], self._fields(node, made or []), strict=True):
                placed[None if output.beside is None else node.inputs[output.beside]].append(field)
        last = placed.pop(None, [])
        self._replace(placed, last)

    def _outputs(self, node: Node) -> list[Field]:
        return self._fields(node, node.step.outputs(node, self._states) or [])

    def _fields(self, node: Node, made: list[Made]) -> list[Field]:
        """A name that comes from the data gives way to others. One that the user chose may not."""
        given_up = set() if node.step.keeps_sources else {field.name for field in node.inputs}
        for name, type_, _, firm in made:
            if firm and name in self._taken and name not in given_up:
                raise HotcolError(
                    f"The output {show(name)} would replace a column. Change the suffix or name."
                )
            given_up.discard(name)
            [own] = (
                unique_names([name], self._taken) if name in self._taken and not firm else [name]
            )
            self._taken.add(own)
            node.outputs.append(Field(own, node, type_, kind_of(type_)))
        return node.outputs

    def _replace(self, placed: dict[Any, list[Field]], last: list[Field]) -> None:
        if placed:
            self._table = [new for old in self._table for new in placed.get(old, (old,))]
        self._table += last
