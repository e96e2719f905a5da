"""What the steps on numbers share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.options import check_choice, check_integer
from hotcol.steps.base import Step
from hotcol_engine.cells import Shortcut, by_float
from hotcol_engine.columns import NUMBERS, Column, describe
from hotcol_engine.deriving import map_floats
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import QUANTITIES, VALUES, Choose, Field, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.states.sample import SAMPLE_SIZE, Sample
from hotcol_kernels.jit import Array

MAX_WIDTH = 2**14


@dataclass(eq=False, repr=False)
class Sampled(Step):
    """A step that may learn from `sample_size` rows, or with None from all."""

    _: KW_ONLY
    sample_size: int | None = SAMPLE_SIZE
    seed: int = 0

    def _check(self) -> None:
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        if self.sample_size is not None:
            self.sample_size = check_integer(self, "sample_size", 1, 2**62)

    def why_not_updated(self) -> str | None:
        return "it learns from a sample, which is not kept"

    def _sample(self, node: Node, states: States) -> Sample:
        return states.get(Sample, node.input, self.sample_size, self.seed)


@dataclass(eq=False, repr=False)
class Derived(Step):
    """Floats from numbers. Missing values stay missing."""

    takes, gives, nullable = QUANTITIES, VALUES, True

    def checked(self) -> Any:
        copy = super().checked()
        copy._require_floats()
        return copy

    def inputs(self, choose: Choose) -> list[list[Field]]:
        return [[field] for field in self._numbers(choose)]

    def _numbers(self, choose: Choose) -> list[Field]:
        for field in (fields := choose(self.columns, self.takes)):
            if field.kind != NUMBERS:
                raise HotcolError(
                    f"{type(self).__name__} needs numbers, but column {show(field.name)} holds "
                    f"{describe(field.type)}. Convert it, or leave it out of `columns`."
                )
        return fields

    @property
    def _dtype(self) -> str:
        return self.dtype or "float32"


@dataclass(eq=False, repr=False)
class Reversible(Derived):
    """One float for each number, from which that can be had again."""

    def inverse_transform(self, X: Any, *, to: Any = None, overwrite: bool = False) -> Any:
        """The numbers that an output stands for, as float64."""
        return self._invert(X, to, overwrite)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        return self._one(node, self._type("float32"))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        explain = partial(self._explain, node)
        return map_floats(rows, node.input, self._dtype, self.function(node), explain)

    def shortcut(self, node: Node) -> Shortcut:
        return by_float(self.function(node), self._dtype)

    @abstractmethod
    def function(self, node: Node) -> Callable[[Array, Array], int]:
        """What `map_floats` takes."""

    def _explain(self, node: Node, value: float) -> str | None:
        """Why a value has no result, unless it is too large."""
        return None

    def inverse_type(self, node: Node) -> pa.DataType:
        return pa.float64()

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        undo = self._inverse(node)

        def fill(results: Array, out: Array) -> int:
            with np.errstate(over="ignore"):
                out[:] = undo(results)
            return int(np.isnan(out).any())

        return map_floats(rows, fields[0], np.float64, fill)

    @abstractmethod
    def _inverse(self, node: Node) -> Callable[[Array], Array]: ...


@dataclass(eq=False, repr=False)
class Wide(Step):
    """Many floats for each row: a column for each, or with `vector` one of fixed-size lists."""

    _: KW_ONLY
    vector: bool = False

    def checked(self) -> Any:
        check_choice(self, "vector", (True, False))
        return super().checked()

    def _floats(self, node: Node, tails: Iterable[object], default: str = "float32") -> list[Made]:
        if self.vector:
            return self._one(node, pa.list_(self._type(default), len(list(tails))))
        return self._several(node, tails, self._type(default))
