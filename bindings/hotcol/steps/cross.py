"""Combinations of columns as categories of their own."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cache
from itertools import combinations
from typing import Any

import pyarrow as pa

from hotcol.facts import collision_facts
from hotcol.options import check_choice, check_integer, check_text, refuse
from hotcol.steps.base import Step
from hotcol_engine import crosses
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import CATEGORIES, Choose, Field, Graph, Learned, Made, Node
from hotcol_engine.levels import level_type, level_values
from hotcol_engine.rows import UNKNOWN, Rows
from hotcol_engine.states.pool import States
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_engine.updating import Merger
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

MAX_CROSSES = 10_000


@dataclass(eq=False, repr=False)
class Cross(Step):
    """A new last column, `name` or a_x_b, for the combination of its columns, which stay.

    Later steps take it as a category. With `order=2` there is one for each pair, and so on. Without
    `buckets` it is exact: int32 codes from 0 in sorted order, and -1 for a combination that is
    unseen. With `buckets` it is hashed, and learns nothing. Missing is a level of its own.

    >>> import pyarrow as pa
    >>> trips = pa.table({"from": ["NY", "LA", "NY"], "to": ["LA", "NY", "LA"]})
    >>> Cross(["from", "to"], name="route").fit_transform(trips)["route"].to_pylist()
    [1, 0, 1]
    """

    gives, keeps_sources = CATEGORIES, True

    _: KW_ONLY
    name: str | None = None
    buckets: int | None = None
    order: int | None = None
    seed: int = 0
    unknown: str = "encode"

    @property
    def learns(self) -> bool:
        return self.buckets is None

    def vocabulary(self, column: str | None = None) -> pa.Table:
        """The values that each code of an exact cross stands for, a row for each from 0."""
        if not self.learns:
            raise refuse(self, "buckets", "None for a cross to keep its combinations")
        [node] = self._nodes()
        number = self._chosen(column, {field.name: n for n, field in enumerate(node.outputs)})
        cross, group = node.learned["crosses"][number], self._groups(node)[number]
        order, columns = cross["places"][1:].argsort(), {}
        for own, codes in zip(group, crosses.members(cross["chain"]), strict=True):
            field, levels = node.inputs[own], node.learned["levels"][own]
            columns[field.name] = level_values(levels, codes[order], level_type(field.type))
        return pa.table(columns)

    def _check(self) -> None:
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        check_choice(self, "unknown", UNKNOWN)
        if self.name is not None:
            check_text(self, "name")
        if self.order is not None:
            self.order = check_integer(self, "order", 2, 64)
        if self.buckets is not None:
            self.buckets = check_integer(self, "buckets", 1, 2**31)
            self._require_room(self.buckets - 1)
        elif self.dtype not in (None, "int32", "int64", "float64"):
            raise refuse(self, "dtype", "int32, int64 or float64")

    def inputs(self, choose: Choose) -> list[list[Field]]:
        fields, least = choose(self.columns, self.takes), self.order or 2
        if len(fields) < least:
            raise HotcolError(f"Cross needs {least} columns or more, and has {len(fields)}.")
        if (n_crosses := math.comb(len(fields), self.order or len(fields))) > MAX_CROSSES:
            raise HotcolError(
                f"Cross would make {n_crosses:,} columns, and the limit is {MAX_CROSSES:,}. Give "
                "it fewer columns."
            )
        return [fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        names = ["_x_".join(node.inputs[n].name for n in group) for group in self._groups(node)]
        if self.name:
            names = [self.name] if len(names) == 1 else [f"{self.name}_{name}" for name in names]
        type_, firm = self._type("int32"), bool(self.name)
        return [Made(f"{name}{self.suffix or ''}", type_, None, firm) for name in names]

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        groups = tuple(zip(node.outputs, self._groups(node), strict=True))
        return (
            (states.get(crosses.Combinations, tuple(node.inputs), groups),) if self.learns else ()
        )

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        if not filled:
            return {}
        chains = [(chain, None) for chain in filled[0].chains]
        return self._numbered(node, filled[0].vocabularies, chains, states.team)

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        levels, moved = zip(
            *map(merger.vocabulary, node.learned["levels"], other["levels"], strict=True),
            strict=True,
        )
        chains = []
        for group, own, theirs in zip(
            self._groups(node), node.learned["crosses"], other["crosses"], strict=True
        ):
            chain = [vocabulary.copy() for vocabulary in own["chain"]]
            codes = [
                moved[n][c] for n, c in zip(group, crosses.members(theirs["chain"]), strict=True)
            ]
            chain[-1].add(crosses.last_pairs(chain, codes, True, merger.team), merger.team)
            chains.append((chain, own["places"]))
        if sum(chain[-1].n_codes - 1 for chain, _ in chains) > crosses.MAX_COMBINATIONS:
            raise crosses.too_many(node.outputs[-1].name)
        return self._numbered(node, list(levels), chains, merger.team)

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        groups = self._groups(node)
        if self.buckets:
            found = crosses.hashed_crosses(rows, node.inputs, groups, self.seed, self.buckets)
        else:
            found = self._exact(node, rows)
        return [[to_arrow(own.astype(self.dtype or own.dtype, copy=False))] for own in found]

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        if self.buckets:
            return collision_facts(self.buckets, [], graph)
        counts = [len(cross["places"]) - 1 for cross in node.learned["crosses"]]
        return {"combinations": counts[0] if len(counts) == 1 else counts}

    def _exact(self, node: Node, rows: Rows) -> list[Array]:
        @cache
        def codes(column: int) -> Array:
            levels: Vocabulary = node.learned["levels"][column]
            return levels.find(rows.column(node.inputs[column]), rows.team)

        def places(output: Field, group: tuple[int, ...], cross: crosses.Crossed) -> Array:
            def pairs() -> Column:
                own = list(map(codes, group))
                return crosses.last_pairs(cross["chain"], own, False, rows.team)

            found = rows.codes(output, cross["vocabulary"], self.unknown, keys=pairs)
            return look_up(cross["places"], found, rows.team)

        return list(
            map(places, node.outputs, self._groups(node), node.learned["crosses"], strict=True)
        )

    def _groups(self, node: Node) -> list[tuple[int, ...]]:
        return list(combinations(range(len(node.inputs)), self.order or len(node.inputs)))

    def _numbered(
        self, node: Node, levels: list[Vocabulary], chains: list[Any], team: Team
    ) -> Learned:
        """`chains` holds each cross's chain, and the places that it had."""
        ranks = [
            crosses.ranks(own, field.kind) for own, field in zip(levels, node.inputs, strict=True)
        ]

        def number(task: Any) -> crosses.Crossed:
            group, (chain, old) = task
            return crosses.numbered(chain, [ranks[n] for n in group], old)

        return {
            "levels": levels,
            "crosses": team.map(number, list(zip(self._groups(node), chains, strict=True))),
        }
