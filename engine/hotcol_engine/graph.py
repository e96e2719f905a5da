"""A plan bound to a table: which step makes which column from which."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import pyarrow as pa

from hotcol_engine.cells import Shortcut
from hotcol_engine.columns import Column
lazy from hotcol_engine.rows import Rows
lazy from hotcol_engine.states.pool import States
lazy from hotcol_engine.updating import Merger

# What a step learned about a column: JSON values, NumPy arrays, Arrow tables and vocabularies. Keys
# that start with an underscore are derived from the rest, or serve the fit alone: none is saved.
type Learned = dict[str, Any]

# What a step takes, and what it gives.
CATEGORIES, QUANTITIES, WORDS, ANYTHING = "categories", "numbers", "text", "anything"
TIMES = "dates or times"
UNREAD = "columns that it never reads"
CODES, STATISTICS, VALUES = "codes", "statistics", "values"
THE_SAME = "what it takes"  # in its first output; any other is a code
CHOICE = "no column"  # it has `kept(node)`: the inputs that stay, or None until it has learned

# The fields that some `columns` mean to a step that takes this.
type Choose = Callable[[Any, str], list[Field]]


class Made(NamedTuple):
    """An output that a step announces."""

    name: str
    type: pa.DataType
    beside: int | None = 0  # the input that it replaces or follows; None is the table's end
    firm: bool = True  # the user chose the name, so it may not give way to another column's


class Step(Protocol):
    """What the engine needs of a step."""

    columns: Any
    gives: ClassVar[str]
    takes_lists: ClassVar[bool]
    any_kind: ClassVar[bool]  # its columns may change between text and numbers
    supervised: ClassVar[bool]
    drops_others: ClassVar[bool]  # a CHOICE that drops the columns that are not its inputs

    @property
    def keeps_sources(self) -> bool: ...

    @property
    def nullable(self) -> bool:
        """Whether it can give missing values."""

    @property
    def learns(self) -> bool:
        """Whether more rows would change it."""

    @property
    def roles(self) -> list[str]:
        """The columns that it reads beside the target, only while it is fitted."""

    def inputs(self, choose: Choose) -> list[list[Field]]:
        """The inputs of each of its nodes."""

    def stem(self, node: Node) -> str:
        """How the names of a node's outputs start."""

    def survey(self, states: States) -> object:
        """Ask for what must be known of the target and the roles before all else."""

    def outputs(self, node: Node, states: States | None) -> list[Made] | None:
        """None if they are known only once the node has learned. After that it needs no states."""

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        """The states to fill in a pass over the rows."""

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        """Turn those states into what `encode` needs."""

    def held(self, node: Node) -> Learned | None:
        """What else it takes to encode the training rows. None if that cannot be saved."""

    def take_up(self, node: Node, held: Learned, states: States) -> None:
        """Go on with what `held` gave in an earlier run."""

    def verify(self, node: Node) -> bool:
        """Whether what a file says was learned has the sizes and indices that kernels trust."""

    def why_not_updated(self) -> str | None:
        """What stops `combine` from being exact, if anything does."""

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        """What a fit on the rows of both would have learned. It changes neither."""

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        """Each output, for one batch."""

    def shortcut(self, node: Node) -> Shortcut | None:
        """A faster way than `encode` for a single value of its one input, if there is any."""

    def inverse_type(self, node: Node) -> pa.DataType | None:
        """None if there is no inverse. Otherwise the step has `decode(node, fields, rows)`, which
        gives the node's inputs again, in this type, from `fields` that hold its outputs.
        """


@dataclass(eq=False)
class Field:
    """A column at some point in the plan: the input's own, or an output of `node`."""

    name: str
    node: Node | None = None
    type: pa.DataType = None  # an input column has one once a step reads it
    kind: str | None = None  # None if any kind will do: the fit saw only missing values

    @property
    def roots(self) -> tuple[Field, ...]:
        """The input columns that this one comes from."""
        return self.node.roots if self.node else (self,)


@dataclass(eq=False)
class Node:
    """One step on one column, or on several that it takes together."""

    step: Step
    inputs: list[Field]
    outputs: list[Field] = dataclasses.field(default_factory=list)
    learned: Learned = dataclasses.field(default_factory=dict)

    @property
    def input(self) -> Field:
        return self.inputs[0]

    @cached_property
    def roots(self) -> tuple[Field, ...]:
        if len(self.inputs) == 1:
            return self.inputs[0].roots
        return tuple(dict.fromkeys(root for field in self.inputs for root in field.roots))

    @property
    def required(self) -> tuple[Field, ...]:
        """The input columns that a later table must have."""
        step: Any = self.step
        fields = step.kept(self) if step.gives == CHOICE else self.inputs
        return tuple(root for field in fields for root in field.roots)

    def ancestors(self) -> Iterator[Node]:
        """The nodes whose outputs reach this one."""
        for parent in dict.fromkeys(field.node for field in self.inputs if field.node):
            yield parent
            yield from parent.ancestors()

    def derived[Item](self, key: str, make: Callable[[], Item]) -> Item:
        """Something made from what was learned, when it is first needed."""
        if key not in self.learned:
            self.learned[key] = make()
        made: Item = self.learned[key]
        return made


def new_origin() -> frozenset[bytes]:
    """A mark of one fit, by which its copies and the merges that hold it are known."""
    return frozenset([os.urandom(16)])


def saved(learned: Learned) -> Learned:
    return {key: value for key, value in learned.items() if key[0] != "_"}


def learned_bytes(learned: Any, seen: set[int] | None = None) -> int:
    """About what it takes in a file. A table that is shared counts once."""
    seen = set() if seen is None else seen
    if isinstance(learned, dict | list | tuple):
        parts = learned.values() if isinstance(learned, dict) else learned
        return sum(learned_bytes(part, seen) for part in parts)
    if not hasattr(learned, "nbytes"):
        return 8
    n_bytes = 0 if id(learned) in seen else int(learned.nbytes)
    seen.add(id(learned))
    return n_bytes


@dataclass
class Graph:
    """Everything that a fit leaves behind."""

    steps: list[Step]
    inputs: dict[str, Field]
    nodes: list[Node]
    layout: list[Field]  # the output's columns, in order
    target: str | None
    keep_others: bool  # whether columns that the fit never saw pass through
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)  # how CSV files were read
    fingerprint: dict[str, Any] = dataclasses.field(
        default_factory=dict
    )  # of the rows that were counted
    named: bool = True  # whether the input's columns had names
    origins: frozenset[bytes] = dataclasses.field(default_factory=new_origin)  # not saved

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_derived"}

    def derived[Item](self, make: Callable[[Graph], Item]) -> Item:
        """Something made from the finished graph, when it is first needed. Copies lack it."""
        made: dict[Any, Item] = vars(self).setdefault("_derived", {})
        if make not in made:
            made[make] = make(self)
        return made[make]

    @property
    def fields(self) -> list[Field]:
        """The input's columns, then every node's outputs."""
        return [*self.inputs.values(), *(output for node in self.nodes for output in node.outputs)]

    @property
    def roles(self) -> set[str]:
        """The target, and the columns of weights, groups and times."""
        roles = {name for step in self.steps for name in step.roles}
        return roles if self.target is None else {self.target, *roles}

    def copy(self) -> Graph:
        """New fields and nodes, which share what was learned."""
        new, nodes = {field: replace(field) for field in self.fields}, []
        for node in self.nodes:
            inputs, outputs = ([new[f] for f in fields] for fields in (node.inputs, node.outputs))
            nodes.append(Node(node.step, inputs, outputs, saved(node.learned)))
            for output in outputs:
                output.node = nodes[-1]
        own = {name: new[field] for name, field in self.inputs.items()}
        return replace(self, inputs=own, nodes=nodes, layout=[new[f] for f in self.layout])


def roots_of(spans: Iterable[Field | Node]) -> list[Field]:
    """The input columns that any of these comes from."""
    owners = dict.fromkeys(getattr(span, "node", None) or span for span in spans)
    return list(dict.fromkeys(root for owner in owners for root in owner.roots))


def needed_nodes(graph: Graph, fields: Iterable[Field]) -> list[Node]:
    """Those that it takes to make these fields, in order."""
    last = {field.node for field in fields if field.node}
    needed = last.union(*(node.ancestors() for node in last))
    return [node for node in graph.nodes if node in needed]


def lanes_of[Item](
    items: Sequence[Item], roots: Callable[[Item], Sequence[Field]]
) -> list[list[Item]]:
    """The items in groups that share no input column, and so can be worked on apart."""
    leaders: dict[Field, Field] = {}

    def leader(root: Field) -> Field:
        while root in leaders:
            root = leaders[root]
        return root

    firsts, last = [], None
    for item in items:
        own = roots(item)
        firsts.append(own[0])
        for other in own[1:] if own is not last else ():  # a node's outputs share their roots
            if leader(other) is not leader(own[0]):
                leaders[leader(other)] = leader(own[0])
        last = own
    lanes = defaultdict(list)
    for first, item in zip(firsts, items, strict=True):
        lanes[leader(first)].append(item)
    return list(lanes.values())
