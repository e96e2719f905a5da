"""scikit-learn's protocol, read off a dataclass's fields. Importing that library costs a second."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np

from hotcol.results import CONTAINERS, MATRICES, matrix_layout
from hotcol_engine.errors import HotcolError, UnknownOptionError, nearest, not_fitted, show
from hotcol_engine.graph import Graph
from hotcol_engine.matrix import column_names
from hotcol_engine.storage import shown
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class Transformer:
    """Options are stored as given and checked by `fit`, as scikit-learn's `clone` needs."""

    threads: int | None = field(default=None, kw_only=True)
    memory_limit: int | str | None = field(default=None, kw_only=True)

    def __new__(cls, *_: Any, **options: Any) -> Self:
        if "__dataclass_fields__" in vars(cls):  # and not a subclass with an __init__ of its own
            cls.checked_names(options)
        return super().__new__(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in self.checked_names(params).items():
            setattr(self, name, value)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return "pandas", "polars" or "arrow" tables, a "numpy" array or a "sparse" CSR matrix.

        The "default" is the kind of table that came in. The last two hold only the features: not
        the target, weights, groups or times.
        """
        if transform is not None:
            if transform not in CONTAINERS:
                hint = nearest(str(transform), CONTAINERS)
                raise HotcolError(f"There is no output {show(transform)}. {hint}")
            self._output = transform
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the output's columns. `input_features` names those of a fitted array."""
        graph = self._graph
        layout = matrix_layout(graph) if self._container in MATRICES else graph.layout
        new = self._renamed(input_features)
        container = "numpy" if self._container == "default" and not graph.named else self._container
        return np.array(column_names(layout, new, container), dtype=object)

    @property
    def feature_names_in_(self) -> Array:
        if not self._graph.named:
            raise AttributeError("The fitted columns had no names.")
        return np.array(list(self._graph.inputs), dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self._graph.inputs)

    @classmethod
    def checked_names(cls, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """These options, if the class has them all."""
        known = _option_names(cast(Any, cls)) if params else ()
        for name in params:
            if name not in known:
                raise UnknownOptionError(
                    f"{cls.__name__} has no option {show(name)}. {nearest(name, known)}"
                )
        return params

    def __repr__(self) -> str:
        options = sorted(
            fields(self),
            key=lambda option: (option.kw_only, option.name in ("threads", "memory_limit")),
        )
        given = [
            f"{f'{option.name}=' if option.kw_only or number else ''}{_shown(value)}"
            for number, option in enumerate(options)
            if _shown(value := getattr(self, option.name)) != repr(option.default)
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        params = {name: clone(value, safe=False) for name, value in self.get_params(False).items()}
        return type(self)(**params).set_output(transform=self.__dict__.get("_output"))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=self._needs_y()),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(categorical=True, string=True, allow_nan=True),
        )

    def _needs_y(self) -> bool:
        return False

    @property
    def _graph(self) -> Graph:
        if not self.__sklearn_is_fitted__():
            if "_shown" in self.__dict__:
                raise not_fitted("A step of steps_ only shows what it learned. Use its plan.")
            raise not_fitted(f"This {type(self).__name__} is not fitted. Call fit first.")
        graph: Graph = self.__dict__["_fitted"]
        return graph

    @property
    def _container(self) -> str:
        """What `set_output` chose, or else scikit-learn's own setting."""
        if "_output" in self.__dict__:
            return self._output
        get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
        return str(get_config()["transform_output"]) if get_config else "default"

    def _renamed(self, input_features: Any) -> dict[str, str]:
        graph = self._graph
        names = list(graph.inputs if input_features is None else map(str, input_features))
        if len(names) != len(graph.inputs):
            raise HotcolError(
                f"input_features should have length equal to number of features "
                f"({len(graph.inputs)}), got {len(names)}."
            )
        if graph.named and names != list(graph.inputs):
            raise HotcolError("input_features is not equal to feature_names_in_.")
        return {old: new for old, new in zip(graph.inputs, names, strict=True) if old != new}


@lru_cache(256)
def _option_names(cls: Any) -> tuple[str, ...]:
    return tuple(option.name for option in fields(cls))


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return repr(shown(value))
    shape: Any = getattr(value, "shape", ())
    return f"<table of {shape[0]:,} rows>" if len(shape) == 2 else repr(value)
