"""Linear extractions that are solved from one pass of co-moments."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hotcol.options import check_choice, check_names, check_text, refuse
from hotcol.steps.extraction.base import Compression, Extraction, mixing
from hotcol_engine.columns import NUMBERS, describe
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.extraction import solving
from hotcol_engine.extraction.applying import Mapping
from hotcol_engine.extraction.solving import first
from hotcol_engine.graph import Field, Learned, Made, Node
from hotcol_engine.selection import as_names
from hotcol_engine.states.comoments import Comoments, Scatter
from hotcol_engine.states.pool import States
from hotcol_engine.states.target import TargetSurvey
from hotcol_engine.updating import Merger
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class Exact(Extraction):
    @property
    def components_(self) -> Array:
        """(components x columns). An output is its row's weights on the distances from `mean_`."""
        return self._array("weights")

    @property
    def mean_(self) -> Array:
        return self._array("mean")

    def needs(self, node: Node, states: States) -> tuple[Comoments]:
        return (states.get(Comoments, self._who, tuple(node.inputs), *self._beside(states)),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return self._from(node, filled[0].result()) | {"targets": states.target_names}

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        own, theirs = Scatter(*node.learned["scatter"]), Scatter(*other["scatter"])
        names, others = node.learned["targets"], other["targets"]
        if own.products.shape != theirs.products.shape or (names and others and names != others):
            raise HotcolError(f"{self._who} needs the same targets, in the same order, to go on.")
        return self._from(node, own.joined(theirs)) | {"targets": names or others}

    def _from(self, node: Node, scatter: Scatter) -> Learned:
        return {"scatter": list(scatter), **self._solved(node, scatter)}

    def _beside(self, states: States) -> tuple[Any, ...]:
        """The targets, and the classes."""
        return ()

    @abstractmethod
    def _solved(self, node: Node, scatter: Scatter) -> Learned: ...


@dataclass(eq=False, repr=False)
class PCA(Exact, Compression):
    """Principal components: the directions of the most variance. Columns are centred, not scaled.

    `n_components` is a number, None for all, or a share of the variance such as 0.95. `whiten`
    gives each output a variance of 1.

    >>> import pyarrow as pa
    >>> table = pa.table({"a": [-3.0, 0.0, 3.0], "b": [-4.0, 0.0, 4.0]})
    >>> PCA(n_components=1).fit_transform(table).to_pydict()
    {'pca_0': [-5.0, 0.0, 5.0]}
    """

    n_components: int | float | None = None
    _: KW_ONLY
    whiten: bool = False
    name: str = "pca"

    @property
    def components_(self) -> Array:
        """(components x columns), each of length 1, or 0 past the data's rank."""
        return self._array("components")

    @property
    def explained_variance_(self) -> Array:
        return self._array("variances")

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._array("shares")

    def plot(self, X: Any = None, color: Any = None) -> Any:  # type: ignore[override]
        """A figure of the explained variance or, given rows, of their first two outputs."""
        from hotcol.plots.projection import plot_variance

        return plot_variance(self._array("shares")) if X is None else super().plot(X, color)

    @property
    def _by_share(self) -> bool:
        return isinstance(share := self.n_components, float | np.floating) and bool(0 < share < 1)

    def _check(self) -> None:
        check_choice(self, "whiten", (True, False))
        check_text(self, "name") if self._by_share else super()._check()

    def why_not_updated(self) -> str | None:
        return "a share of the variance decides its outputs" if self._by_share else None

    def outputs(self, node: Node, states: States | None) -> list[Made] | None:
        return None if self._by_share and not node.learned else super().outputs(node, states)

    def _width(self, node: Node, states: States | None) -> int:
        return len(node.learned["weights"]) if self._by_share else super()._width(node, states)

    def _solved(self, node: Node, scatter: Scatter) -> Learned:
        covariance, n_wanted = scatter.covariance, 0 if self._by_share else self.n_components or 0
        directions, variances = solving.principal(covariance, int(n_wanted))
        shares = variances / (covariance.trace() or 1)
        if self._by_share:
            width = 1 + int((shares.cumsum()[:-1] <= (self.n_components or 0)).sum())
        else:
            width = self._width(node, None)
        weights = directions / np.sqrt(variances)[:, None] if self.whiten else directions
        found = {"components": directions, "variances": variances, "shares": shares}
        found = {key: first(own, width) for key, own in (found | {"weights": weights}).items()}
        return found | {"mean": scatter.means[0]}

    def _shapes(self, learned: Learned, d: int, k: int) -> list[tuple[Array, tuple[int, ...]]]:
        own = [(learned["components"], (k, d)), (learned["variances"], (k,))]
        return [*super()._shapes(learned, d, k), *own]

    def _inverse(self, learned: Learned) -> Mapping:
        scale = np.sqrt(learned["variances"])[:, None] if self.whiten else 1
        return mixing(learned["components"] * scale, learned["mean"])


@dataclass(eq=False, repr=False)
class LDA(Exact):
    """Linear discriminants: the directions that best part the target's classes.

    Within a class each output has a variance of 1. `n_components` defaults to all there are: one
    fewer than the classes, or the number of columns.

    >>> import pyarrow as pa
    >>> table = pa.table({"x": [0, 2, 10, 12], "kind": list("aabb")})
    >>> LDA().fit_transform(table, "kind")["lda_0"].to_pylist()
    [-6.0, -4.0, 4.0, 6.0]
    """

    supervised = True

    n_components: int | None = None
    _: KW_ONLY
    name: str = "lda"

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each output's share of the variance between the classes."""
        return self._array("shares")

    def survey(self, states: States) -> TargetSurvey:
        return states.get(TargetSurvey, states.target, True)

    def why_not_updated(self) -> str | None:
        return "the classes decide its outputs"

    def _needs_y(self) -> bool:
        return True

    def _beside(self, states: States) -> tuple[Any, ...]:
        return (), self.survey(states)

    def _most(self, node: Node, states: States | None) -> tuple[int, str]:
        if states is None:
            return len(node.learned["weights"]), "as fitted"
        survey = self.survey(states)
        if (n_classes := len(survey.meaning.classes or [])) < 2:
            raise HotcolError(f"LDA needs two classes, but {show(survey.field.name)} has 1 class.")
        return min((n_classes - 1, "one fewer than the classes"), super()._most(node, states))

    def _solved(self, node: Node, scatter: Scatter) -> Learned:
        if scatter.counts.max() < 2:
            raise HotcolError(
                "LDA needs classes, but no two rows share one. For a quantity, use PLS."
            )
        mean, directions, shares = solving.discriminants(scatter)
        width = self.n_components or min(
            int(np.count_nonzero(scatter.counts)) - 1, len(node.inputs)
        )
        return {"mean": mean, "weights": first(directions, width), "shares": first(shares, width)}


@dataclass(eq=False, repr=False)
class Paired(Exact):
    """Directions of the columns that go with some numeric targets."""

    _: KW_ONLY
    targets: str | Sequence[str] | None = None
    scale: bool = True

    takes_many_targets = True

    @property
    def supervised(self) -> bool:  # type: ignore[override]
        return self.targets is None

    @property
    def roles(self) -> list[str]:
        return as_names(self.targets)

    def _check(self) -> None:
        super()._check()
        check_choice(self, "scale", (True, False))
        self.targets = check_names(self, "targets")
        if self.targets is not None and not self.targets:
            raise refuse(self, "targets", "the names of some columns")

    def _needs_y(self) -> bool:
        return self.supervised

    def _targets(self, states: States) -> tuple[Field, ...]:
        fields = [states.run.role(name, "target") for name in self.roles] or states.targets
        for field in (field for field in fields if field.kind != NUMBERS):
            raise HotcolError(
                f"{self._who} needs targets of numbers, but {show(field.name)} holds "
                f"{describe(field.type)}. For classes, use LDA. Name several columns in targets=."
            )
        return tuple(fields)

    def _beside(self, states: States) -> tuple[Any, ...]:
        return (self._targets(states),)

    def _solved(self, node: Node, scatter: Scatter) -> Learned:
        d, width, covariance = len(node.inputs), self.n_components, scatter.covariance
        scale = solving.deviations_of(covariance) if self.scale else np.ones(len(covariance))
        found = self._directions(covariance / scale / scale[:, None], d, scale)
        return {key: first(own, width) for key, own in found.items()} | {
            "mean": scatter.means[0, :d]
        }

    @abstractmethod
    def _directions(self, covariance: Array, d: int, scale: Array) -> dict[str, Array]:
        """From the covariance of d columns and then the targets, divided by `scale`."""


@dataclass(eq=False, repr=False)
class PLS(Paired):
    """Partial least squares: the directions of the most covariance with the targets.

    Those are `y`, of one column or several, or else the columns in `targets`. With `scale`, every
    column first gets a variance of 1.
    """

    _: KW_ONLY
    name: str = "pls"

    def _directions(self, covariance: Array, d: int, scale: Array) -> dict[str, Array]:
        return {"weights": solving.least_squares(covariance, d, self.n_components) / scale[:d]}


@dataclass(eq=False, repr=False)
class CCA(Paired):
    """Canonical correlation: the directions most correlated with some mix of the targets.

    It takes those as `PLS` does, and needs at least `n_components` of them.
    """

    _: KW_ONLY
    name: str = "cca"

    @property
    def correlations_(self) -> Array:
        return self._array("correlations")

    @property
    def target_components_(self) -> Array:
        """(components x targets): the mix of the targets that each output goes with."""
        return self._array("target_weights")

    def _most(self, node: Node, states: States | None) -> tuple[int, str]:
        most = super()._most(node, states)
        return min(most, (len(self._targets(states)), "the number of targets")) if states else most

    def _directions(self, covariance: Array, d: int, scale: Array) -> dict[str, Array]:
        own, theirs, correlations = solving.canonical(covariance, d)
        found = {"weights": own / scale[:d], "target_weights": theirs / scale[d:]}
        return found | {"correlations": correlations}
