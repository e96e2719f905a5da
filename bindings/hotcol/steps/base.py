"""What every step has."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from hotcol.estimator import Estimator
from hotcol.options import check_names, dtype_name, refuse
from hotcol_engine.buffers import arrow_type
from hotcol_engine.cells import Shortcut
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import CATEGORIES, CODES, Choose, Field, Graph, Learned, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.updating import Merger


@dataclass(eq=False, repr=False)
class Step(Estimator):
    """`columns` is a name, a glob, a list of those, or None. With a `suffix` the output stands
    beside its source; without one it takes its place. `dtype` overrides the output's type.

    The engine's `Step` protocol says what the methods below are for.
    """

    takes: ClassVar[str] = CATEGORIES
    gives: ClassVar[str] = CODES
    takes_lists: ClassVar[bool] = False
    any_kind: ClassVar[bool] = False
    supervised: ClassVar[bool] = False
    takes_many_targets: ClassVar[bool] = False
    most_rows: ClassVar[int] = 2**62  # in a batch from files
    drops_others: ClassVar[bool] = False

    columns: str | Sequence[str] | None = None
    _: KW_ONLY
    suffix: str | None = None
    dtype: Any = None

    def checked(self) -> Self:
        """A copy whose options are valid, and are plain Python values."""
        self._threads()
        self._memory_limit()
        copy = replace(self, columns=check_names(self, "columns"))
        if self.suffix is not None and not isinstance(self.suffix, str):
            raise refuse(self, "suffix", "text")
        if self.dtype is not None:
            copy.dtype = dtype_name(self.dtype)
            if copy.dtype is None:
                raise refuse(self, "dtype", "an integer type, float32 or float64")
        copy._check()
        return copy

    def other_files(self) -> list[Any]:
        """The paths that a fit reads beside its table."""
        return []

    def restore(self, nodes: Sequence[Node]) -> None:
        """After a load, take back any option that was saved with what the nodes learned."""

    def showing(self, graph: Graph) -> Self:
        """A copy of one of a plan's steps whose fitted attributes show its part of the plan."""
        copy = replace(self)
        copy.__dict__.update(_shown=graph, _original=self)
        return copy

    @property
    def keeps_sources(self) -> bool:
        return bool(self.suffix)

    @property
    def nullable(self) -> bool:
        return False

    @property
    def learns(self) -> bool:
        return False

    @property
    def roles(self) -> list[str]:
        return []

    def inputs(self, choose: Choose) -> list[list[Field]]:
        return [[field] for field in choose(self.columns, self.takes)]

    def survey(self, states: States) -> object:
        return None

    @abstractmethod
    def outputs(self, node: Node, states: States | None) -> list[Made] | None: ...

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        return ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return {}

    def shortcut(self, node: Node) -> Shortcut | None:
        return None

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        """What `describe` says that a node learned: numbers, text, and lists or dicts of those."""
        return {}

    def inverse_type(self, node: Node) -> pa.DataType | None:
        return None

    def held(self, node: Node) -> Learned | None:
        return {}

    def take_up(self, node: Node, held: Learned, states: States) -> None:
        return None

    def verify(self, node: Node) -> bool:
        return True

    def why_not_updated(self) -> str | None:
        return None

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        return node.learned

    @abstractmethod
    def encode(self, node: Node, rows: Rows) -> list[Column]: ...

    @abstractmethod
    def _check(self) -> None:
        """Refuse bad options, and make the others plain."""

    @property
    def _gives_floats(self) -> bool:
        return self.dtype in ("float32", "float64")

    def _require_floats(self) -> None:
        if self.dtype not in (None, "float32", "float64"):
            raise refuse(self, "dtype", "float32 or float64")

    def _require_room(self, largest: int) -> None:
        """`dtype` must hold every whole number up to this one."""
        if self.dtype is not None and largest > most_exact(self.dtype):
            raise refuse(self, "dtype", f"a type that holds {largest:,} exactly")

    def _type(self, default: str) -> pa.DataType:
        return arrow_type(self.dtype or default)

    def stem(self, node: Node) -> str:
        """How the names of a node's outputs start."""
        return f"{node.input.name}{self.suffix or ''}"

    def _one(self, node: Node, type_: pa.DataType) -> list[Made]:
        return [Made(self.stem(node), type_)]

    def _several(self, node: Node, tails: Iterable[object], type_: pa.DataType) -> list[Made]:
        stem = self.stem(node)
        return [Made(f"{stem}_{tail}", type_, firm=False) for tail in tails]

    def _part(self) -> tuple[Graph, list[Node]]:
        graph = self.__dict__.get("_shown") or self._graph
        own = self.__dict__.get("_original") or graph.steps[0]
        return graph, [node for node in graph.nodes if node.step is own]

    def _nodes(self) -> list[Node]:
        return self._part()[1]

    def _learned(self) -> dict[str, Learned]:
        """What this step learned about each of its columns."""
        return {field.name: node.learned for node in self._nodes() for field in node.inputs}

    def _chosen[Item](self, name: object, choices: Mapping[str, Item]) -> Item:
        """What belongs to a column that the user asks about. None will do if there is one."""
        name = next(iter(choices)) if name is None and len(choices) == 1 else str(name)
        if name not in choices:
            hint = nearest(name, choices)
            raise HotcolError(f"This {type(self).__name__} has no column {show(name)}. {hint}")
        return choices[name]

    def _recipe(self) -> Recipe:
        return Recipe([self.checked()])

    def _as_fitted(self, graph: Graph) -> Any:
        return replace(graph.steps[0], threads=self.threads, memory_limit=self.memory_limit)  # type: ignore[type-var]


def most_exact(dtype: str) -> int:
    """The end of the run of whole numbers from 0 that a type holds."""
    return 2 ** (np.finfo(dtype).nmant + 1) if "float" in dtype else int(np.iinfo(dtype).max)
