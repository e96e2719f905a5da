"""Hashes that agree more often the more alike two values are."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hotcol.options import as_json, check_choice, check_integer, check_text, refuse
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import NESTED, Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import QUANTITIES, WORDS, Choose, Field, Learned, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.similarity import Length, min_hash, random_planes, sim_hash
from hotcol_engine.states.pool import States
from hotcol_engine.tables import bits_where

MAX_HASHES = 4096


@dataclass(eq=False, repr=False)
class MinHashEncoder(Step):
    """`n_components` int32 hashes of a text. Two texts agree in each with the chance of the Jaccard
    similarity of their sets of character n-grams, whose lengths are in `ngram_range`.

    A text too short for any n-gram is one itself. Missing has hashes of its own; nothing is unseen.

    >>> import pyarrow as pa
    >>> jobs = pa.table({"job": ["Police Officer II", "Police Officer III", "Librarian"]})
    >>> first, second, third = MinHashEncoder("job").fit_transform(jobs).to_pylist()
    >>> len(first.items() & second.items()) > 25, len(first.items() & third.items())
    (True, 0)
    """

    takes = WORDS

    _: KW_ONLY
    n_components: int = 30
    ngram_range: Sequence[int] = (2, 4)
    seed: int = 0

    def _check(self) -> None:
        self.n_components = check_integer(self, "n_components", 1, MAX_HASHES)
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        self.ngram_range = sizes = as_json(self.ngram_range)
        pair = isinstance(sizes, list) and list(map(type, sizes)) == [int, int]
        if not pair or not 1 <= sizes[0] <= sizes[1] <= 64:
            raise refuse(self, "ngram_range", "the least and the greatest length, from 1 to 64")
        self._require_room(2**31 - 1)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        return self._several(node, range(self.n_components), self._type("int32"))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        column = rows.column(node.input)
        hashes = min_hash(column, self.n_components, self.ngram_range, self.seed, rows.team)
        return [[to_arrow(own.astype(self.dtype or "int32", copy=False))] for own in hashes]


@dataclass(eq=False, repr=False)
class SimHashEncoder(Step):
    """`bits` uint8 columns for the vector that its columns, of numbers or of lists, make together.

    Each says on which side of a random plane the vector lies, so two vectors at an angle a differ
    in a share a / pi. `packed` joins up to 63 in one int64. A missing number makes all missing.

    >>> import pyarrow as pa
    >>> points = pa.table({"v": [[1.0, 2.0], [2.0, 4.0], [-1.0, -2.0]]})
    >>> same, scaled, opposite = SimHashEncoder("v", bits=8, packed=True).fit_transform(points)[0]
    >>> same == scaled, same.as_py() ^ opposite.as_py()
    (True, 255)
    """

    takes, takes_lists, nullable = QUANTITIES, True, True

    _: KW_ONLY
    bits: int = 32
    packed: bool = False
    seed: int = 0
    name: str = "simhash"

    def _check(self) -> None:
        check_choice(self, "packed", (True, False))
        self.bits = check_integer(self, "bits", 1, 63 if self.packed else MAX_HASHES)
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        check_text(self, "name")
        self._require_room(2**self.bits - 1 if self.packed else 1)

    def inputs(self, choose: Choose) -> list[list[Field]]:
        return [choose(self.columns, self.takes)]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        if self.packed:
            return self._one(node, self._type("int64"))
        return self._several(node, range(self.bits), self._type("uint8"))

    def needs(self, node: Node, states: States) -> tuple[Length, ...]:
        return tuple(states.get(Length, field) for field in node.inputs if field.kind == NESTED)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        found = {state.fields[0]: state.length for state in filled}
        for field in (field for field, length in found.items() if not length):
            raise HotcolError(f"SimHashEncoder: column {show(field.name)} starts with no vector.")
        return {"lengths": [found.get(field, 1) for field in node.inputs]}

    def verify(self, node: Node) -> bool:
        pairs = zip(node.inputs, node.learned["lengths"], strict=True)
        return all(n == 1 or (n > 1 and field.kind == NESTED) for field, n in pairs)

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        lengths = node.learned["lengths"]
        planes = node.derived("_planes", lambda: random_planes(sum(lengths), self.bits, self.seed))
        bits, present = sim_hash(rows, node.inputs, lengths, planes, self.bits)
        validity = None if present.all() else bits_where(present, np.asarray, rows.team)
        if self.packed:
            bits, digits = np.zeros((1, rows.n_rows), np.int64), bits
            for digit in digits:
                bits <<= 1
                bits |= digit
        return [
            [to_arrow(own.astype(self.dtype or own.dtype, copy=False), validity)] for own in bits
        ]

    def stem(self, node: Node) -> str:
        return f"{self.name}{self.suffix or ''}"
