"""Numbers and times in bins."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.facts import as_times
from hotcol.options import as_json, as_number, check_choice, check_integer, is_finite, refuse
from hotcol.steps.numeric import Sampled
from hotcol_engine.bins import MAX_BINS, Bins, bin_dtype
from hotcol_engine.buffers import arrow_type, texts
from hotcol_engine.cells import Shortcut
from hotcol_engine.columns import (
    NUMBERS,
    Column,
    describe,
)
from hotcol_engine.edges import kmeans_edges, quantile_edges, uniform_edges
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import QUANTITIES, Field, Graph, Learned, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.states.extremes import Extremes
from hotcol_engine.states.pool import States
from hotcol_engine.updating import Merger


@dataclass(eq=False, repr=False)
class Binner(Sampled):
    """Each value's bin, from 0. A bin holds its left edge, and the outer two are open.

    Edges are given in `edges`, or learned for up to `bins` bins: of equal counts ("quantile"),
    of equal width ("uniform") or around cluster centres ("kmeans"). Equal values share a bin, so
    there may be fewer. Quantiles and clusters come from `sample_size` rows (None: all).

    Missing values stay missing. `labels` names the bins, and makes the output categorical.

    >>> import pyarrow as pa
    >>> people = pa.table({"income": [20_000, 35_000, None, 250_000]})
    >>> Binner("income", edges=[35_000, 100_000]).fit_transform(people)["income"].to_pylist()
    [0, 1, None, 2]
    """

    takes, nullable = QUANTITIES, True

    _: KW_ONLY
    bins: int = 16
    strategy: str = "quantile"
    edges: Sequence[Any] | None = None
    labels: Sequence[Any] | None = None

    @property
    def edges_(self) -> dict[str, list[float]]:
        """Each column's inner edges; for times, in nanoseconds (since 1970, or midnight)."""
        return {name: list(learned["edges"]) for name, learned in self._learned().items()}

    @property
    def learns(self) -> bool:
        return self.edges is None

    def _check(self) -> None:
        self.bins = check_integer(self, "bins", 2, MAX_BINS)
        super()._check()
        check_choice(self, "strategy", ("quantile", "uniform", "kmeans"))
        if self.edges is not None:
            self.edges = as_json(self.edges)
            self._kind, self._edges = self._given_edges()
            if self.bins not in (Binner.bins, len(self._edges) + 1):
                raise refuse(self, "bins", f"left out, or {len(self._edges) + 1} for these edges")
            if self.strategy != Binner.strategy:
                raise refuse(self, "strategy", "left out when there are edges")
            self.bins = len(self._edges) + 1
        if self.labels is not None:
            self.labels = labels = as_json(self.labels)
            uniform = isinstance(labels, list) and (
                all(isinstance(label, str) for label in labels) or all(map(is_finite, labels))
            )
            if not uniform or not len(labels) == len(set(labels)) == self.bins:
                each = f"one for each bin that {'edges' if self.edges else 'bins'}= asks for"
                raise refuse(self, "labels", f"{self.bins} different names, {each}")
            if self.dtype is not None:
                raise refuse(self, "dtype", "left out when there are labels")
        self._require_room(self.bins - 1)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        if self.labels is None:
            return self._one(node, self._type(bin_dtype(self.bins)))
        index = arrow_type(np.min_scalar_type(-self.bins))
        return self._one(node, pa.dictionary(index, self._labels().type, ordered=True))

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        field = node.input
        if self.edges is not None:
            # A column of another kind will do if it turns out to be all missing.
            return () if field.kind == self._kind else (states.get(Extremes, field),)
        if self.strategy == "uniform":
            return (states.get(Extremes, field),)
        return (self._sample(node, states),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        field = node.input
        if self.edges is not None:
            kind, edges = self._kind, self._edges
            if filled and (filled[0].low is not None or filled[0].infinite):
                raise HotcolError(
                    f"Binner: the edges are {kind}, but column {show(field.name)} holds "
                    f"{describe(field.type)}. Give edges of the column's kind."
                )
            field.kind = kind
        elif self.strategy == "uniform":
            return self._uniform(
                field, [end for end in (filled[0].low, filled[0].high) if end is not None]
            )
        else:
            find = quantile_edges if self.strategy == "quantile" else kmeans_edges
            edges = find(filled[0].sorted_values(), self.bins)
            if field.kind != NUMBERS:
                edges = [math.ceil(Fraction(edge) * filled[0].nanoseconds) for edge in edges]
        return self._with_edges(field, edges)

    def verify(self, node: Node) -> bool:
        return len(node.learned["edges"]) < self.bins

    def why_not_updated(self) -> str | None:
        return None if self.strategy == "uniform" else super().why_not_updated()

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        return self._uniform(node.input, node.learned["span"] + other["span"])

    def _uniform(self, field: Field, ends: list[float]) -> Learned:
        low, high = min(ends, default=None), max(ends, default=None)
        learned = self._with_edges(field, uniform_edges(low, high, self.bins))
        return learned | {"span": [low, high] if ends else []}

    def _with_edges(self, field: Field, edges: list[float]) -> Learned:
        if self.labels is not None and len(edges) + 1 < self.bins:
            raise HotcolError(
                f"Column {show(field.name)} has too many equal values for {self.bins} bins: they "
                f"make {len(edges) + 1}, so the labels would be wrong. Give edges, or fewer bins."
            )
        return {"edges": edges}

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        type_: pa.DataType = node.outputs[0].type
        chunks = self._bins(node).apply(rows.column(node.input) or [pa.nulls(0)], rows.team)
        if self.labels is None:
            return [[chunk if chunk.type == type_ else chunk.cast(type_) for chunk in chunks]]
        labels, indices = self._labels(), (chunk.cast(type_.index_type) for chunk in chunks)
        return [
            [pa.DictionaryArray.from_arrays(i, labels, ordered=True, safe=False) for i in indices]
        ]

    def shortcut(self, node: Node) -> Shortcut:
        find, as_number = self._bins(node).finder(), float if self._gives_floats else int
        labels = self.labels and self._labels().to_pylist()
        return lambda value: [labels[find(value)] if labels else as_number(find(value))]

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        edges = as_times(node.learned["edges"], node.input)
        return {"bins": len(edges) + 1, "edges": edges} | (
            {"labels": self.labels} if self.labels else {}
        )

    def _bins(self, node: Node) -> Bins:
        return node.derived("_bins", lambda: Bins(node.learned["edges"], bin_dtype(self.bins)))

    def _labels(self) -> pa.Array:
        labels = list(self.labels or [])
        return texts(labels) if isinstance(labels[0], str) else pa.array(labels)

    def _given_edges(self) -> tuple[str, list[float]]:
        """Their kind, and their values as numbers."""
        try:
            kinds, edges = zip(*map(as_number, self.edges or []), strict=True)
        except TypeError, ValueError, OverflowError:
            kinds, edges = (), ()
        if (
            len(set(kinds)) != 1
            or len(edges) >= MAX_BINS
            or any(a >= b for a, b in pairwise(edges))
        ):
            wanted = "a rising list of finite numbers or of times (the outer bins are open already)"
            raise refuse(self, "edges", wanted)
        return kinds[0], list(edges)
