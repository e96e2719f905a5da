"""Many columns, tokens and weights in one hashed space."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from hotcol.facts import collision_facts
from hotcol.options import check_choice, check_integer, check_names, check_text, refuse
from hotcol.steps.sparse import Sparse
from hotcol_engine.columns import NESTED
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.features import hashed_entries
from hotcol_engine.graph import QUANTITIES, Choose, Field, Graph, Learned, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.sparse import MAX_DENSE, Entries, merged
from hotcol_engine.states.pool import States


@dataclass(eq=False, repr=False)
class FeatureHasher(Sparse):
    """All its columns in `buckets` float32 outputs: each value adds 1 to its `HashEncoder` bucket.

    If `signed`, half of the values add -1, so that collisions cancel on average. Each item of a
    list counts, and a map's values weigh its keys. `weights` names, for some columns, a column that
    weighs them. A column in `numeric` is a single feature that adds its value.

    Missing is a value with a bucket, but a missing weight is 0. Past 16,384 buckets, or with
    `lists`, a table has a column of indices and one of values. `set_output` can ask for a matrix.

    >>> import pyarrow as pa
    >>> trips = pa.table({"from": ["NY", "LA"], "to": ["LA", "NY"]})
    >>> FeatureHasher(buckets=2**20).set_output(transform="sparse").fit_transform(trips).nnz
    4
    """

    buckets: int = 2**20
    _: KW_ONLY
    signed: bool = True
    numeric: str | Sequence[str] | None = None
    weights: Mapping[str, str] | None = None
    seed: int = 0
    name: str = "hashed"
    lists: bool | None = None

    def _check(self) -> None:
        self.buckets = check_integer(self, "buckets", 1, 2**31 - 1)
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        self.numeric = check_names(self, "numeric")
        check_choice(self, "signed", (True, False))
        check_text(self, "name")
        if self.lists is not None:
            check_choice(self, "lists", (True, False))
        weights = self.weights or {}
        if not isinstance(weights, Mapping) or not all(
            isinstance(n, str) for n in (*weights, *weights.values())
        ):
            raise refuse(self, "weights", "a column of weights for each of some columns, by name")
        self.weights = dict(weights) or None
        self._require_floats()

    def inputs(self, choose: Choose) -> list[list[Field]]:
        numeric = choose(self.numeric, QUANTITIES) if self.numeric else []
        weights = {
            name: choose([weight], QUANTITIES)[0] for name, weight in (self.weights or {}).items()
        }
        try:
            chosen = choose(self.columns, self.takes)
        except HotcolError:
            if self.columns or not numeric:
                raise
            chosen = []  # the numbers alone will do
        features = [
            f for f in dict.fromkeys(chosen + numeric) if f in numeric or f not in weights.values()
        ]
        for name in weights.keys() - {feature.name for feature in features}:
            raise HotcolError(f"FeatureHasher: weights names {show(name)}, not one of its columns.")
        for own in (own for own in numeric if own.kind == NESTED or own.name in weights):
            raise HotcolError(
                f"FeatureHasher: the numeric column {show(own.name)} must hold one number per row, "
                "and have no other weight."
            )
        fields = list(dict.fromkeys([*features, *weights.values()]))
        weighed = weights | {own.name: own for own in numeric}
        self.__dict__["_weighed"] = [
            fields.index(weighed[own.name]) if own.name in weighed else None for own in features
        ]
        return [fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        lists = self.buckets > MAX_DENSE if self.lists is None else self.lists
        return self._announce(node, "float32", lists, True)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        """The first inputs are the features. Each has the number of its weight's input, if any."""
        return {"weights": self.__dict__["_weighed"]}

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        weights = node.learned["weights"]
        keyed = [field for n, field in enumerate(node.inputs[: len(weights)]) if weights[n] != n]
        return collision_facts(self.buckets, keyed, graph)

    def width(self, node: Node) -> int:
        return self.buckets

    def names(self, node: Node) -> list[str]:
        stem = self.stem(node)
        return [f"{stem}_{bucket}" for bucket in range(self.buckets)]

    def entries(self, node: Node, rows: Rows) -> Entries:
        dtype = self.dtype or "float32"
        weights = (
            None if number is None else node.inputs[number] for number in node.learned["weights"]
        )
        parts = [
            hashed_entries(rows, own, weight, self.seed, self.buckets, self.signed, dtype)
            for own, weight in zip(node.inputs, weights, strict=False)
        ]
        return merged(parts, dtype, True, rows.team)

    def stem(self, node: Node) -> str:
        return f"{self.name}{self.suffix or ''}"
