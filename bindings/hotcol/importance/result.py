"""What `permutation_importance` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.text import as_lines
from hotcol_engine.buffers import texts, to_arrow
from hotcol_kernels.jit import Array


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """How far the score falls from `baseline` when each of `names` is shuffled, in each repeat.

    `impurity` has a tree model's shares of its gain in training. `path` is "trees", "linear" or
    "general"; for the last, `reason` says why no kernel ran the model.
    """

    names: list[str]
    importances: Array
    baseline: float
    scoring: str
    impurity: Array | None
    path: str
    reason: str | None

    @property
    def importances_mean(self) -> Array:
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> Array:
        return self.importances.std(axis=1)

    @property
    def ranking(self) -> Array:
        """Places in `names`, the most important first."""
        return np.argsort(-self.importances_mean, kind="stable")

    @property
    def table(self) -> pa.Table:
        """A row for each column or group, the most important first."""
        numbers = {"importance": self.importances_mean, "std": self.importances_std}
        numbers |= {} if self.impurity is None else {"impurity": self.impurity}
        columns = [texts(self.names), *map(to_arrow, numbers.values())]
        return pa.Table.from_arrays(columns, ["feature", *numbers]).take(to_arrow(self.ranking))

    def plot(self, top: int = 30) -> Any:
        """A matplotlib figure of the `top` rows of the table, with a dot for each repeat."""
        from hotcol.plots.importance import plot_importances

        return plot_importances(self, top)

    def __getitem__(self, name: str) -> Any:
        """As for scikit-learn's result."""
        if not isinstance(name, str) or not hasattr(self, name):
            raise KeyError(name)
        return getattr(self, name)

    def __repr__(self) -> str:
        path = f"{self.path} path{f', as {self.reason}' if self.reason else ''}"
        return f"Fall in {self.scoring} from {self.baseline:.4g} ({path})\n{as_lines(self.table)}"
