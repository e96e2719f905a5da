"""The hashing trick."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from hotcol.facts import collision_facts
from hotcol.options import check_choice, check_integer, refuse
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.cells import Shortcut
from hotcol_engine.columns import Column
from hotcol_engine.graph import Graph, Made, Node
from hotcol_engine.hashing import ALGORITHMS, bucket_dtype, by_hash, hash_column
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States


@dataclass(eq=False, repr=False)
class HashEncoder(Step):
    """Each value's bucket, from 0 to `buckets` - 1. It keeps no vocabulary.

    The hash is salted with the column's name, or with `salt`: columns that share a salt give
    equal values the same bucket. Missing values have one bucket, and none is unseen.

    >>> import pyarrow as pa
    >>> cities = pa.table({"city": ["Oslo", "Lima", "Oslo", None]})
    >>> HashEncoder("city", buckets=100).fit_transform(cities)["city"].to_pylist()
    [57, 92, 57, 59]
    """

    _: KW_ONLY
    buckets: int = 2**20
    seed: int = 0
    salt: str | None = None
    algorithm: str = "xxh3"

    def _check(self) -> None:
        check_choice(self, "algorithm", ALGORITHMS)
        bits = ALGORITHMS[self.algorithm]
        self.buckets = check_integer(self, "buckets", 1, min(2**bits, 2**63))
        self.seed = check_integer(self, "seed", 0, 2**bits - 1)
        if self.salt is not None and not isinstance(self.salt, str):
            raise refuse(self, "salt", "text")
        self._require_room(self.buckets - 1)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        return self._one(node, self._type(bucket_dtype(self.buckets)))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        buckets = hash_column(rows.column(node.input), *self._hash(node), rows.team)
        return [[to_arrow(buckets.astype(self.dtype or buckets.dtype, copy=False))]]

    def shortcut(self, node: Node) -> Shortcut | None:
        return None if self._gives_floats else by_hash(*self._hash(node))

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        return collision_facts(self.buckets, node.inputs, graph)

    def _hash(self, node: Node) -> tuple[str, str, int, int]:
        salt = node.input.name if self.salt is None else self.salt
        return self.algorithm, salt, self.seed, self.buckets
