"""Steps that keep some columns as they are, and drop others."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hotcol.clusters import Clusters
from hotcol.options import check_choice, is_finite, refuse
from hotcol.steps.base import Step
from hotcol.steps.numeric import Sampled
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import (
    CHOICE,
    QUANTITIES,
    UNREAD,
    Choose,
    Field,
    Graph,
    Learned,
    Made,
    Node,
)
from hotcol_engine.ranks import spearman
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.states.sample import RowSample

MAX_CORRELATED = 2**14


@dataclass(eq=False, repr=False)
class Choice(Step):
    takes, gives, keeps_sources = UNREAD, CHOICE, True

    def checked(self) -> Any:
        for option in ("suffix", "dtype"):
            if getattr(self, option) is not None:
                raise refuse(self, option, "None, as the columns stay as they are")
        return super().checked()

    def inputs(self, choose: Choose) -> list[list[Field]]:
        return [choose(self.columns, self.takes)]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        return []

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        return []

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        kept = set(self.kept(node) or [])
        dropped = [field.name for field in node.inputs if field not in kept]
        return {"dropped": dropped} if dropped else {}

    @abstractmethod
    def kept(self, node: Node) -> list[Field] | None: ...

    def _check(self) -> None:
        if self.columns is None:
            raise refuse(self, "columns", "a column's name, a glob, or a list of those")


@dataclass(eq=False, repr=False)
class SelectColumns(Choice):
    """Keeps these columns, in this order, and then the target and other roles. Drops all others.

    >>> import pyarrow as pa
    >>> table = pa.table({"a": [1], "b": [2], "c": [3]})
    >>> SelectColumns(["c", "a"]).fit_transform(table).to_pylist()
    [{'c': 3, 'a': 1}]
    """

    drops_others = True

    def kept(self, node: Node) -> list[Field]:
        return node.inputs


@dataclass(eq=False, repr=False)
class DropColumns(Choice):
    """Drops these columns. Unless another step reads them, later tables need not have them.

    >>> import pyarrow as pa
    >>> DropColumns("b*").fit_transform(pa.table({"a": [1], "b": [2], "b2": [3]})).to_pylist()
    [{'a': 1}]
    """

    def inputs(self, choose: Choose) -> list[list[Field]]:
        return super().inputs(choose) if self.columns else []

    def kept(self, node: Node) -> list[Field]:
        return []


@dataclass(eq=False, repr=False)
class DropCorrelated(Choice, Sampled):
    """Keeps one column of each of the `correlation_clusters`: that with the fewest missing values,
    or else the first.

    >>> import pyarrow as pa
    >>> table = pa.table({"x": [1, 2, 3, 4], "minus": [-1, -2, -3, -4], "other": [2, 4, 1, 3]})
    >>> DropCorrelated().fit_transform(table).column_names
    ['x', 'other']
    """

    takes, learns = QUANTITIES, True

    _: KW_ONLY
    threshold: float = 0.9
    method: str = "complete"

    @property
    def clusters_(self) -> Clusters:
        [node] = self._nodes()
        return self._clusters(node, node.learned)

    def _check(self) -> None:
        Sampled._check(self)
        check_choice(self, "method", ("complete", "ward"))
        ward = self.method == "ward"
        if not is_finite(self.threshold) or not 0 <= self.threshold <= (np.inf if ward else 1):
            raise refuse(self, "threshold", "a distance from 0" if ward else "from 0 to 1")
        self.threshold = float(self.threshold)

    def needs(self, node: Node, states: States) -> tuple[Any]:
        if len(node.inputs) > MAX_CORRELATED:
            raise HotcolError(
                f"Up to {MAX_CORRELATED:,} columns can be correlated, not {len(node.inputs):,}."
            )
        return (states.get(RowSample, tuple(node.inputs), self.sample_size, self.seed),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        correlation, n_present = spearman(filled[0].columns(), states.team)
        learned: Learned = {"correlation": correlation, "n_present": n_present.tolist()}
        return learned | {"kept": sorted(own[0] for own in self._clusters(node, learned).places)}

    def kept(self, node: Node) -> list[Field] | None:
        return [node.inputs[place] for place in node.learned["kept"]] if node.learned else None

    def _clusters(self, node: Node, learned: Learned) -> Clusters:
        names, rho = [field.name for field in node.inputs], learned["correlation"].copy()
        return Clusters(names, rho, np.array(learned["n_present"]), self.method, self.threshold)


def correlation_clusters(
    X: Any,
    threshold: float = 0.9,
    *,
    method: str = "complete",
    columns: Any = None,
    sample_size: int | None = None,
    threads: int | None = None,
) -> Clusters:
    """The columns of numbers, of a table or of files, in clusters by Spearman's correlation.

    Every pair in a cluster has a |rho| of at least `threshold`. With `method="ward"` the rows of
    the correlation matrix are clustered instead, up to a distance of `threshold`.

    >>> correlation_clusters([[1.0, -1.0, 2.0], [2.0, -4.0, 3.0], [3.0, -9.0, 1.0]]).groups
    [['x0', 'x1'], ['x2']]
    """
    options: Any = {"method": method, "sample_size": sample_size, "threads": threads}
    step = type("correlation_clusters", (DropCorrelated,), {})  # messages go by the class's name
    clusters: Clusters = step(columns, threshold=threshold, **options).fit(X).clusters_
    return clusters
