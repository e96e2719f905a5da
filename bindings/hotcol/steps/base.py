"""What every step has."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from hotcol.estimator import Estimator
from hotcol.options import check_names, dtype_name, refuse
from hotcol_engine.columns import Column
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import Field, Graph, Learned, Node
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States


@dataclass(eq=False, repr=False)
class Step(Estimator):
    """`columns` is a name, a glob, a list of those, or None. With a `suffix` the output stands
    beside its source; without one it takes its place. `dtype` overrides the output's type.

    The engine's `Step` protocol says what the methods below are for.
    """

    numeric: ClassVar[bool] = False
    statistic: ClassVar[bool] = False
    supervised: ClassVar[bool] = False
    nullable: ClassVar[bool] = False

    columns: str | Sequence[str] | None = None
    _: KW_ONLY
    suffix: str | None = None
    dtype: Any = None

    def checked(self) -> Self:
        """A copy whose options are valid, and are plain Python values."""
        self._threads()
        copy = replace(self, columns=check_names(self, "columns"))
        if self.suffix is not None and not isinstance(self.suffix, str):
            raise refuse(self, "suffix", "text")
        if self.dtype is not None:
            copy.dtype = dtype_name(self.dtype)
            if copy.dtype is None:
                raise refuse(self, "dtype", "an integer type, float32 or float64")
        copy._check()
        return copy

    def showing(self, graph: Graph) -> Self:
        """A copy of one of a plan's steps whose fitted attributes show its part of the plan."""
        copy = replace(self)
        copy.__dict__.update(_shown=graph, _original=self)
        return copy

    def survey(self, states: States) -> object:
        return None

    @abstractmethod
    def outputs(self, states: States) -> dict[str, pa.DataType]: ...

    def needs(self, field: Field, states: States) -> tuple[Any, ...]:
        return ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return {}

    @abstractmethod
    def encode(self, node: Node, rows: Rows) -> list[Column]: ...

    @abstractmethod
    def _check(self) -> None:
        """Refuse bad options, and make the others plain."""

    def _require_floats(self) -> None:
        if self.dtype not in (None, "float32", "float64"):
            raise refuse(self, "dtype", "float32 or float64")

    def _require_room(self, largest: int) -> None:
        """`dtype` must hold every whole number up to this one."""
        if self.dtype is not None and largest > most_exact(self.dtype):
            raise refuse(self, "dtype", f"a type that holds {largest:,} exactly")

    def _type(self, default: str) -> pa.DataType:
        return pa.from_numpy_dtype(np.dtype(self.dtype or default))

    def _learned(self) -> dict[str, Learned]:
        """What this step learned about each of its columns."""
        graph = self.__dict__.get("_shown") or self._graph
        own = self.__dict__.get("_original") or graph.steps[0]
        return {node.input.name: node.learned for node in graph.nodes if node.step is own}

    def _recipe(self) -> Recipe:
        return Recipe([self.checked()])


def most_exact(dtype: str) -> int:
    """The end of the run of whole numbers from 0 that a type holds."""
    return 2 ** (np.finfo(dtype).nmant + 1) if "float" in dtype else int(np.iinfo(dtype).max)
