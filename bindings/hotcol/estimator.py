"""What steps and plans share: scikit-learn's protocol, read off a dataclass's fields."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from hotcol.job import Job
from hotcol.options import as_json, check_integer
from hotcol_engine import fitted_file
from hotcol_engine.destination import Destination
from hotcol_engine.errors import HotcolError, NotFittedError, nearest, show
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import Graph
from hotcol_engine.progress import Progress
from hotcol_engine.sources.paths import PathLike
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class Estimator(ABC):
    """Options are stored as given and checked by `fit`, as scikit-learn's `clone` needs."""

    classes: ClassVar[dict[str, type["Estimator"]]] = {}  # all that a file may name

    threads: int | None = field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("hotcol.") and cls.__name__ != "Step":
            Estimator.classes[cls.__name__] = cls

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table or from files. `y` is a column's name, or values by position."""
        self._fit(X, y, encode=False)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, *, to: PathLike | None = None, overwrite: bool = False
    ) -> Any:
        """Fit, and encode the same rows; target means come from the other folds.

        Returns the kind of table that came in (for files, a pyarrow Table), or with `to`, which
        names a file or a folder to write, a `Report`.
        """
        return self._fit(X, y, True, to, overwrite)

    def transform(self, X: Any, *, to: PathLike | None = None, overwrite: bool = False) -> Any:
        """Encode new rows. Returns what `fit_transform` does."""
        return self._transform(X, to, overwrite)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the fit to a file that `hotcol.load` reads."""
        graph = self._graph
        if any(type(part) not in Estimator.classes.values() for part in (self, *graph.steps)):
            raise HotcolError("A fitted file holds only hotcol's own classes. Use pickle.")
        with Destination(path, overwrite).aside() as staged:
            fitted_file.write(staged, graph, self.__dict__["_description"])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in self.checked_names(params).items():
            setattr(self, name, value)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the output's columns."""
        return np.array([output.name for output in self._graph.layout], dtype=object)

    @property
    def feature_names_in_(self) -> Array:
        return np.array(list(self._graph.inputs), dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self._graph.inputs)

    @classmethod
    def checked_names(cls, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """These options, if the class has them all."""
        known = [option.name for option in fields(cls)]
        for name in params:
            if name not in known:
                raise HotcolError(
                    f"{cls.__name__} has no option {show(name)}. {nearest(name, known)}"
                )
        return params

    def describe_options(self) -> dict[str, Any]:
        """The class and its options, as JSON."""
        return {"use": type(self).__name__, **as_json(self.get_params())}

    def __repr__(self) -> str:
        options = sorted(
            fields(self), key=lambda option: (option.kw_only, option.name == "threads")
        )
        shown = [
            f"{f'{option.name}=' if option.kw_only else ''}{value!r}"
            for option in options
            if repr(value := getattr(self, option.name)) != repr(option.default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(categorical=True, string=True, allow_nan=True),
        )

    @abstractmethod
    def _recipe(self) -> Recipe:
        """Checked copies of the steps, which later changes to this object leave alone."""

    def _defaults(self) -> tuple[str | None, Mapping[str, Any]]:
        """The target when no `y` is given, and the options for CSV files."""
        return None, {}

    def _threads(self) -> int | None:
        if self.threads is not None:
            check_integer(self, "threads", 1, 4096)
        return self.threads

    @property
    def _graph(self) -> Graph:
        if not self.__sklearn_is_fitted__():
            if "_shown" in self.__dict__:
                raise NotFittedError("A step of steps_ only shows what it learned. Use its plan.")
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
        graph: Graph = self.__dict__["_fitted"]
        return graph

    def _adopt(self, graph: Graph) -> None:
        self.__dict__.update(_fitted=graph, _description=self._as_fitted(graph).describe_options())

    def _as_fitted(self, graph: Graph) -> Any:
        """This estimator with the checked options that the fit used."""
        return replace(graph.steps[0], threads=self.threads)  # type: ignore[type-var]

    def _fit(
        self,
        X: Any,
        y: Any,
        encode: bool,
        to: PathLike | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Any:
        recipe, (target, read) = self._recipe(), self._defaults()
        job = Job(X, self._threads(), to, overwrite, progress)
        graph, result = job.fit(recipe, y, target, read, encode)
        self._adopt(graph)
        return result

    def _transform(
        self, X: Any, to: PathLike | None, overwrite: bool, progress: Progress | None = None
    ) -> Any:
        graph = self._graph
        return Job(X, self._threads(), to, overwrite, progress).transform(graph)


def from_options(options: Any, kind: type = Estimator) -> Any:
    """The estimator that `describe_options`, or a [[step]] of a plan file, describes."""
    known = [name for name, cls in Estimator.classes.items() if issubclass(cls, kind)]
    use = options.get("use") if isinstance(options, Mapping) else None
    if not isinstance(use, str):
        raise HotcolError(f'Each step needs use = "..." with one of: {", ".join(known)}.')
    if use not in known:
        raise HotcolError(f"There is no step {show(use)}. {nearest(use, known)}")
    cls = Estimator.classes[use]
    return cls(**cls.checked_names({key: value for key, value in options.items() if key != "use"}))
