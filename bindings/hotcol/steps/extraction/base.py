"""What the steps that make a few columns of many share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from hotcol.options import check_integer, check_text, refuse
from hotcol.steps.numeric import Derived, Wide
from hotcol_engine.block import Block
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError
from hotcol_engine.extraction.applying import Linear, Mapping, applied
from hotcol_engine.graph import Choose, Field, Graph, Learned, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_kernels.jit import Array

MAX_COLUMNS = 2**13


@dataclass(eq=False, repr=False)
class Extraction(Derived, Wide):
    """Its outputs, `<name>_0` and so on, take the place of all its columns together."""

    nullable, learns = False, True
    most_rows = 1 << 17  # it holds all its columns at once, where other steps take them in turn
    positive: ClassVar[bool] = False  # whether it refuses numbers below 0

    n_components: Any = 2

    def plot(self, X: Any = None, color: Any = None) -> Any:  # type: ignore[override]
        """A matplotlib figure of the first two outputs, for a sample of a table or of files.

        `color` is a column's name, or values by position.
        """
        from hotcol.plots.projection import plot_projection

        return plot_projection(self, X, color)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.positive_only = False, self.positive
        return tags

    def _check(self) -> None:
        check_text(self, "name")
        if not (self.n_components is None and type(self).n_components is None):
            self.n_components = check_integer(self, "n_components", 1, MAX_COLUMNS)

    def inputs(self, choose: Choose) -> list[list[Field]]:
        if len(fields := self._numbers(choose)) > MAX_COLUMNS:
            raise HotcolError(
                f"{self._who} takes up to {MAX_COLUMNS:,} columns, not {len(fields):,}."
            )
        return [fields]

    def outputs(self, node: Node, states: States | None) -> list[Made] | None:
        return self._floats(node, range(self._width(node, states)))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        mapping = self._mapping(node.learned)
        block, width = Block(rows, node.inputs, self._who), self._width(node, None)
        return applied(block, mapping, width, self._dtype, self.vector, self.positive)

    def verify(self, node: Node) -> bool:
        shapes = self._shapes(node.learned, len(node.inputs), self._width(node, None))
        return all(array.shape == shape and array.dtype == float for array, shape in shapes)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        names = {"shares": "shares of the variance", "correlations": "correlations"}
        return {
            name: node.learned[key].tolist() for key, name in names.items() if key in node.learned
        }

    def _most(self, node: Node, states: States | None) -> tuple[int, str]:
        """How many components there can be, and what sets that."""
        return len(node.inputs), "the number of columns"

    def _width(self, node: Node, states: States | None) -> int:
        most, why = self._most(node, states)
        if (self.n_components or 0) > most:
            raise refuse(self, "n_components", f"at most {most}, {why}")
        return int(self.n_components or most)

    def _mapping(self, learned: Learned) -> Mapping:
        return Linear(learned["weights"], learned["mean"])

    def _shapes(self, learned: Learned, d: int, k: int) -> list[tuple[Array, tuple[int, ...]]]:
        """The arrays that kernels read, with their shapes for d inputs and k outputs."""
        return [(learned["weights"], (k, d)), (learned["mean"], (d,))]

    def stem(self, node: Node) -> str:
        return f"{vars(self)['name']}{self.suffix or ''}"

    @property
    def _who(self) -> str:
        return type(self).__name__

    def _array(self, key: str) -> Array:
        [node] = self._nodes()
        return np.array(node.learned[key])


@dataclass(eq=False, repr=False)
class Compression(Extraction):
    """An extraction from whose outputs the columns can be had again, roughly."""

    def inverse_transform(self, X: Any, *, to: Any = None, overwrite: bool = False) -> Any:
        """The columns that these outputs stand for, as float64."""
        return self._invert(X, to, overwrite)

    def inverse_type(self, node: Node) -> pa.DataType | None:
        return None if self.vector else pa.float64()

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        mapping = self._inverse(node.learned)
        return applied(Block(rows, fields, self._who), mapping, len(node.inputs), float, False)

    @abstractmethod
    def _inverse(self, learned: Learned) -> Mapping: ...


def mixing(components: Array, mean: Array) -> Mapping:
    """To the mean plus these components, in the amounts given."""
    product = Linear(components.T)
    return lambda lines: product(lines) + mean[:, None]
