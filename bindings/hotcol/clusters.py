"""Columns in clusters, by their rank correlation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hotcol.text import printable
from hotcol_kernels.jit import Array

_ROUNDING = 1e-12  # a pair that is exactly at the threshold reaches it


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """`correlation` has Spearman's rho of the columns in `names`, and NaN where it has no value."""

    names: list[str]
    correlation: Array
    n_present: Array  # each column's values that are not missing
    method: str
    threshold: float

    @property
    def cut(self) -> float:
        """The distance up to which clusters are joined."""
        return (self.threshold if self.method == "ward" else 1 - self.threshold) + _ROUNDING

    @cached_property
    def linkage(self) -> Array:
        """As SciPy's `linkage` gives it."""
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import pdist, squareform

        known = np.nan_to_num(self.correlation)
        np.fill_diagonal(known, 1)
        ward = self.method == "ward"
        distances = pdist(known) if ward else squareform(1 - np.abs(known), checks=False)
        joins: Array = linkage(distances, self.method) if len(distances) else np.empty((0, 4))
        return joins

    @cached_property
    def places(self) -> list[list[int]]:
        """Each cluster's columns. The first has the fewest missing values, or else comes first."""
        from scipy.cluster.hierarchy import fcluster

        labels = fcluster(self.linkage, self.cut, "distance") if len(self.linkage) else [1]
        clusters: dict[int, list[int]] = {}
        for place, label in enumerate(labels):
            clusters.setdefault(label, []).append(place)
        return [sorted(own, key=lambda n: -self.n_present[n]) for own in clusters.values()]

    @property
    def groups(self) -> list[list[str]]:
        """Each cluster's names, for `permutation_importance(groups=)`."""
        return [[self.names[place] for place in own] for own in self.places]

    @property
    def kept(self) -> list[str]:
        """The first of each group, in the table's order."""
        return [self.names[place] for place in sorted(own[0] for own in self.places)]

    def plot(self) -> Any:
        """A matplotlib figure of the dendrogram, beside the correlations in its order."""
        from hotcol.plots.clusters import plot_clusters

        return plot_clusters(self)

    def __repr__(self) -> str:
        shared = [printable(", ".join(own), 100) for own in self.groups if len(own) > 1]
        lines = [f"{len(self.names):,} columns in {len(self.places):,} clusters", *shared[:30]]
        return "\n  ".join(lines + [f"and {len(shared) - 30:,} more"] * (len(shared) > 30))
