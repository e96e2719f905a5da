"""How common each level is."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from hotcol.facts import level_facts
from hotcol.options import check_choice
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.cells import Shortcut, by_code
from hotcol_engine.columns import Column
from hotcol_engine.graph import STATISTICS, Graph, Learned, Made, Node
from hotcol_engine.rows import UNKNOWN, Rows
from hotcol_engine.states.levels import Counts, Levels
from hotcol_engine.states.pool import States
from hotcol_engine.tables import look_up
from hotcol_engine.updating import Merger
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class FrequencyEncoder(Step):
    """Each level's share of the training rows, or without `normalize` its count.

    Missing is a level of its own. Unseen values get 0, or an error if `unknown="error"`.

    >>> import pyarrow as pa
    >>> encoder = FrequencyEncoder("city").fit(pa.table({"city": ["Oslo", "Oslo", "Lima", None]}))
    >>> encoder.transform(pa.table({"city": ["Oslo", None, "Pune"]}))["city"].to_pylist()
    [0.5, 0.25, 0.0]
    """

    gives, learns = STATISTICS, True

    _: KW_ONLY
    normalize: bool = True
    unknown: str = "encode"

    def _check(self) -> None:
        check_choice(self, "normalize", (True, False))
        check_choice(self, "unknown", UNKNOWN)
        if self.normalize:
            self._require_floats()

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        return self._one(node, self._type(self._dtype))

    def needs(self, node: Node, states: States) -> tuple[Counts]:
        return (states.get(Counts, states.get(Levels, node.input)),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return self._counted(filled[0].vocabulary, filled[0].counts())

    def verify(self, node: Node) -> bool:
        return bool(node.learned["counts"].shape == (node.learned["vocabulary"].n_codes,))

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        return self._counted(*merger.add(node.learned, other, "counts"))

    def _counted(self, vocabulary: Vocabulary, counts: Array) -> Learned:
        if self.dtype and not self.normalize:
            self._require_room(int(counts.max()))
        return {"vocabulary": vocabulary, "counts": counts}

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        codes = rows.codes(node.input, node.learned["vocabulary"], self.unknown)
        return [[to_arrow(look_up(self._table(node), codes, rows.team))]]

    def shortcut(self, node: Node) -> Shortcut:
        return by_code(node.learned["vocabulary"], [self._table(node)], self.unknown)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        return level_facts(node.learned["vocabulary"], node.learned["counts"], node.input.type)

    def _table(self, node: Node) -> Array:
        def table() -> Array:
            counts: Array = node.learned["counts"]
            return (counts / counts.sum(dtype=float) if self.normalize else counts).astype(
                self._dtype
            )

        return node.derived("_table", table)

    @property
    def _dtype(self) -> str:
        return self.dtype or ("float32" if self.normalize else "int64")
