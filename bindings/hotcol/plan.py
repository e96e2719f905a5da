"""Several steps as one, and the plan file."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from types import MappingProxyType
from typing import Any, Self, cast

from hotcol.estimator import Estimator, from_options
from hotcol.options import check_choice, check_names, refuse
from hotcol.plan_file import as_toml
from hotcol.steps.base import Step
from hotcol_engine.errors import HotcolError, InputNotFoundError, nearest, reading, show
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import Graph
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.storage import PathLike, expand_home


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

    # Of a plan that `suggest` made: why it has each step, and what it found of other columns.
    reasons = cast(Mapping[Step, str], MappingProxyType({}))
    notes = cast(Sequence[tuple[str, list[str]]], ())

    def to_toml(self) -> str:
        """The plan as a file that `from_toml` reads. That of `suggest` has comments."""
        self._recipe()
        return as_toml(self)

    @classmethod
    def from_toml(cls, path: PathLike) -> Plan:
        """The plan that a TOML file describes."""
        if not (file := expand_home(path)).exists():
            raise InputNotFoundError(f"There is no plan file {path}.")
        try:
            with reading(path):
                options = tomllib.loads(file.read_text("utf-8-sig"))
            steps = options.pop("step", None)
            for key in options.keys() - {option.name for option in fields(cls)}:
                known = ["step", *(own.name for own in fields(cls) if own.name != "steps")]
                raise HotcolError(f"Plan has no option {show(key)}. {nearest(key, known)}")
            if not isinstance(steps, list) or "steps" in options:
                raise HotcolError("A plan needs a [[step]] table for each step.")
            steps = [from_options(step, Step) for step in steps]
            for step in (step for step in steps if isinstance(getattr(step, "table", None), str)):
                if "://" not in step.table:
                    step.table = file.parent / expand_home(step.table)
            plan = cls(steps, **options)
            plan._recipe()
        except ValueError as error:
            raise HotcolError(f"{path}: {error}") from None
        return plan

    @property
    def steps_(self) -> list[Any]:
        """Fitted copies of the steps, for looking at what each learned."""
        return [step.showing(self._graph) for step in self._graph.steps]  # type: ignore[attr-defined]

    def inverse_transform(
        self, X: Any, *, to: PathLike | None = None, overwrite: bool = False
    ) -> Any:
        """The input again. A step that has no inverse must have left its columns, by a suffix."""
        return self._invert(X, to, overwrite)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """`deep` adds each step, named as by `make_pipeline`, and its options as step__option."""
        params = super().get_params()
        for name, step in self._named_steps().items() if deep else ():
            params |= {name: step} | {f"{name}__{k}": v for k, v in step.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """A step may also be named by its position, as in steps__0__folds."""
        own = super().get_params()
        super().set_params(**{name: params.pop(name) for name in own if name in params})
        names = list(self._named_steps())
        numbers = {name: n for n, name in enumerate(names)}
        numbers |= {f"steps__{n}": n for n in range(len(names))}
        for key in sorted(params, key=lambda key: key not in numbers):
            name, _, option = (key, "", "") if key in numbers else key.rpartition("__")
            if name not in numbers:
                hint = nearest(key, self.get_params())
                raise HotcolError(f"Plan has no option {show(key)}. {hint}")
            if option:
                self.steps[numbers[name]].set_params(**{option: params[key]})
            else:
                self.steps = [
                    params[key] if n == numbers[name] else s for n, s in enumerate(self.steps)
                ]
        return self

    def _named_steps(self) -> dict[str, Step]:
        steps = self.steps if isinstance(self.steps, list | tuple) else []
        if not all(isinstance(step, Step) for step in steps):
            return {}
        names = [type(step).__name__.lower() for step in steps]
        return {
            f"{name}-{names[: n + 1].count(name)}" if names.count(name) > 1 else name: step
            for n, (name, step) in enumerate(zip(names, steps, strict=True))
        }

    def _needs_y(self) -> bool:
        return self.target is None and any(s.supervised for s in self._named_steps().values())

    def _recipe(self) -> Recipe:
        steps = self.steps
        if not isinstance(steps, list | tuple) or not all(isinstance(s, Step) for s in steps):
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

    def _memory_limit(self) -> float | None:
        limits = filter(None, (step._memory_limit() for step in self.steps))
        return super()._memory_limit() or min(limits, default=None)
