"""Several steps as one, and the plan file."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from hotcol.estimator import Estimator, from_options
from hotcol.options import check_choice, check_names, refuse
from hotcol.steps.base import Step
from hotcol_engine.errors import HotcolError, InputNotFoundError, reading
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import Graph
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.paths import PathLike


@dataclass(eq=False, repr=False)
class Plan(Estimator):
    """Steps in order. Each sees the table as the steps before it left it.

    `categorical` names the numbers that are ids. `remainder="drop"` keeps only the outputs and
    the target. `target` stands in for `y`, and `read` holds options for CSV files.

    >>> import pyarrow as pa, hotcol as hc
    >>> plan = Plan([hc.FrequencyEncoder("city", suffix="_share"), hc.Binner(edges=[0.5])])
    >>> plan.fit_transform(pa.table({"city": ["Oslo", "Oslo", "Lima"]})).to_pydict()
    {'city': ['Oslo', 'Oslo', 'Lima'], 'city_share': [1, 1, 0]}
    """

    steps: Sequence[Step]
    _: KW_ONLY
    categorical: str | Sequence[str] | None = None
    remainder: str = "passthrough"
    target: str | None = None
    read: Mapping[str, Any] | None = None

    @classmethod
    def from_toml(cls, path: PathLike) -> "Plan":
        """The plan that a TOML file describes."""
        if not (file := Path(path).expanduser()).exists():
            raise InputNotFoundError(f"There is no plan file {path}.")
        try:
            with reading(path):
                options = tomllib.loads(file.read_text("utf-8-sig"))
            steps = options.pop("step", None)
            if not steps or not isinstance(steps, list) or "steps" in options:
                raise HotcolError("A plan needs a [[step]] table for each step.")
            steps = [from_options(step, Step) for step in steps]
            plan = cls(steps, **cls.checked_names(options))
            plan._recipe()
        except ValueError as error:
            raise HotcolError(f"{path}: {error}") from None
        return plan

    @property
    def steps_(self) -> list[Any]:
        """Fitted copies of the steps, for looking at what each learned."""
        return [step.showing(self._graph) for step in self._graph.steps]  # type: ignore[attr-defined]

    def _recipe(self) -> Recipe:
        steps = self.steps
        if (
            not isinstance(steps, list | tuple)
            or not steps
            or not all(isinstance(s, Step) for s in steps)
        ):
            raise refuse(self, "steps", "a list of hotcol's steps")
        check_choice(self, "remainder", ("passthrough", "drop"))
        if self.target is not None and not isinstance(self.target, str):
            raise refuse(self, "target", "a column's name")
        if not isinstance(self.read or {}, Mapping):
            raise refuse(self, "read", "a table of CSV options")
        ReadOptions.of(self.read or {})
        categorical = check_names(self, "categorical") or []
        return Recipe([step.checked() for step in steps], categorical, self.remainder != "drop")

    def _as_fitted(self, graph: Graph) -> Any:
        return replace(self, steps=graph.steps)  # type: ignore[arg-type]

    def _defaults(self) -> tuple[str | None, Mapping[str, Any]]:
        return self.target, self.read or {}

    def _threads(self) -> int | None:
        """The plan's own limit, or else the lowest of its steps'."""
        limits = [step.threads for step in self.steps if step.threads]
        return super()._threads() or min(limits, default=None)
