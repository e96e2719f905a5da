"""A plan bound to a table: which step makes which column from which."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias

import pyarrow as pa

from hotcol_engine.columns import Column

if TYPE_CHECKING:
    from hotcol_engine.rows import Rows
    from hotcol_engine.states.pool import States

# What a step learned about a column: JSON values, NumPy arrays and vocabularies. Keys that start
# with an underscore are derived from the rest, or serve the fit alone, and are not saved.
Learned: TypeAlias = dict[str, Any]


class Step(Protocol):
    """What the engine needs of a step."""

    columns: Any
    suffix: str | None
    numeric: ClassVar[bool]  # it takes numbers, not categories
    statistic: ClassVar[bool]  # it gives shares or means, not codes
    supervised: ClassVar[bool]
    nullable: ClassVar[bool]  # it can give missing values

    def survey(self, states: "States") -> object:
        """Ask for what must be known of the target before the outputs are."""

    def outputs(self, states: "States") -> dict[str, pa.DataType]:
        """What each output adds to the column's name, and its type."""

    def needs(self, field: "Field", states: "States") -> tuple[Any, ...]:
        """The states to fill in a pass over the rows."""

    def learn(self, node: "Node", states: "States", *filled: Any) -> Learned:
        """Turn those states into what `encode` needs."""

    def encode(self, node: "Node", rows: "Rows") -> list[Column]:
        """Each output, for one batch."""


@dataclass(eq=False)
class Field:
    """A column at some point in the plan: the input's own, or an output of `node`."""

    name: str
    node: "Node | None" = None
    type: pa.DataType | None = None  # an input column has one once a step reads it
    kind: str | None = None  # None if any kind will do: the fit saw only missing values

    @property
    def root(self) -> "Field":
        """The input column that this one comes from."""
        return self.node.input.root if self.node else self


@dataclass(eq=False)
class Node:
    """One step on one column."""

    step: Step
    input: Field
    outputs: list[Field] = field(default_factory=list)
    learned: Learned = field(default_factory=dict)


@dataclass
class Graph:
    """Everything that a fit leaves behind."""

    steps: list[Step]
    inputs: dict[str, Field]
    nodes: list[Node]
    layout: list[Field]  # the output's columns, in order
    target: str | None
    keep_others: bool  # whether columns that the fit never saw pass through
    reading: dict[str, Any] = field(default_factory=dict)  # how CSV files were read
    fingerprint: dict[str, Any] = field(default_factory=dict)  # of the rows behind target means

    @property
    def fields(self) -> list[Field]:
        """The input's columns, then every node's outputs."""
        return [*self.inputs.values(), *(output for node in self.nodes for output in node.outputs)]
