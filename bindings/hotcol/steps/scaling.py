"""Numbers on another scale: moved and stretched, as logs, raised to a power, or by rank."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from hotcol.options import check_choice, check_integer, is_finite, refuse
from hotcol.steps.numeric import Reversible, Sampled
from hotcol_engine.curves import QuantileMap
from hotcol_engine.edges import even_quantiles, quantile_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Graph, Learned, Node
from hotcol_engine.powers import Power, box_cox, yeo_johnson
from hotcol_engine.states.extremes import Positive
from hotcol_engine.states.moments import Moments, Summary
from hotcol_engine.states.pool import States
from hotcol_engine.updating import Merger
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import power_map, scale, take_logs

_NOT_POSITIVE = 'but Box-Cox needs values above 0. Yeo-Johnson takes any: method="yeo-johnson"'
_LEAST_SHARE = 1e-7 - np.spacing(1)  # scikit-learn's, which bounds a normal output at 5.2


@dataclass(eq=False, repr=False)
class Scaler(Reversible, Sampled):
    """(value - center) / scale: by the mean and standard deviation ("standard"), the least value
    and the range ("min-max"), or the median and the interquartile range ("robust").

    They come from the finite values, and a scale of 0 counts as 1. Missing values stay missing.

    >>> import pyarrow as pa
    >>> Scaler("n").fit_transform(pa.table({"n": [1, None, 3]}))["n"].to_pylist()
    [-1.0, None, 1.0]
    """

    learns = True

    _: KW_ONLY
    method: str = "standard"

    @property
    def center_(self) -> dict[str, float]:
        return {name: learned["center"] for name, learned in self._learned().items()}

    @property
    def scale_(self) -> dict[str, float]:
        return {name: learned["scale"] for name, learned in self._learned().items()}

    def _check(self) -> None:
        super()._check()
        check_choice(self, "method", ("standard", "min-max", "robust"))

    def needs(self, node: Node, states: States) -> tuple[Any]:
        robust = self.method == "robust"
        return (self._sample(node, states) if robust else states.get(Moments, node.input),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        if self.method != "robust":
            return self._from_summary(node, filled[0].summary)
        values = filled[0].sorted_values()
        low, middle, high = (
            quantile_of(values, q) if len(values) else 0 for q in (0.25, 0.5, 0.75)
        )
        return self._line(node, middle, high - low)

    def why_not_updated(self) -> str | None:
        return super().why_not_updated() if self.method == "robust" else None

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        both = Summary(*node.learned["summary"]).joined(Summary(*other["summary"]))
        return self._from_summary(node, both)

    def function(self, node: Node) -> Callable[[Array, Array], int]:
        center, unit = node.learned["center"], node.learned["scale"]
        return lambda values, out: scale(values, center, unit, out)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        return {key: node.learned[key] for key in ("center", "scale")}

    def _inverse(self, node: Node) -> Callable[[Array], Array]:
        return lambda results: results * node.learned["scale"] + node.learned["center"]

    def _from_summary(self, node: Node, found: Summary) -> Learned:
        standard = self.method == "standard"
        line = (found.mean, found.deviation) if standard else (found.low, found.high - found.low)
        return self._line(node, *line) | {"summary": list(found)}

    def _line(self, node: Node, center: float, unit: float) -> Learned:
        if not is_finite(unit):
            raise HotcolError(f"The range of column {show(node.input.name)} has no float. Clip it.")
        rounding = unit <= 4 * math.ulp(center)  # as between 0.3 and 0.1 + 0.2
        return {"center": float(center), "scale": 1.0 if rounding else float(unit)}


@dataclass(eq=False, repr=False)
class LogTransformer(Reversible):
    """log(1 + value). A value of -1 or less is an error, and missing values stay missing.

    >>> import pyarrow as pa
    >>> LogTransformer("n").fit_transform(pa.table({"n": [0, None, 1]}))["n"].to_pylist()
    [0.0, None, 0.6931471824645996]
    """

    def _check(self) -> None:
        pass

    def function(self, node: Node) -> Callable[[Array, Array], int]:
        return take_logs

    def _explain(self, node: Node, value: float) -> str:
        return "but log(1 + x) needs values above -1. Put a Clipper(lower=0) before it"

    def _inverse(self, node: Node) -> Callable[[Array], Array]:
        return np.expm1


@dataclass(eq=False, repr=False)
class PowerTransformer(Reversible, Sampled):
    """The "yeo-johnson" or, for values above 0, the "box-cox" transform, towards a normal shape.

    `lmbda` is the most likely, unless it is given. `standardize` gives mean 0 and deviation 1.
    Without it, Box-Cox may be `geometric`: divided by g^(lambda - 1), for the geometric mean g.
    Missing values stay missing.

    >>> import pyarrow as pa
    >>> step = PowerTransformer("n", method="box-cox", lmbda=0.5, standardize=False)
    >>> step.fit_transform(pa.table({"n": [1, 4, None, 9]}))["n"].to_pylist()
    [0.0, 2.0, None, 4.0]
    """

    _: KW_ONLY
    method: str = "yeo-johnson"
    standardize: bool = True
    lmbda: float | None = None
    geometric: bool = False

    @property
    def lambdas_(self) -> dict[str, float]:
        return {name: learned["lambda"] for name, learned in self._learned().items()}

    @property
    def learns(self) -> bool:
        return self.lmbda is None or self.standardize or self.geometric

    def _check(self) -> None:
        super()._check()
        check_choice(self, "method", ("box-cox", "yeo-johnson"))
        check_choice(self, "standardize", (True, False))
        check_choice(self, "geometric", (True, False))
        if self.geometric and (self.standardize or self.method != "box-cox"):
            raise refuse(self, "geometric", 'False, unless method="box-cox" and standardize=False')
        if self.lmbda is not None and not is_finite(self.lmbda):
            raise refuse(self, "lmbda", "a number")
        self.lmbda = None if self.lmbda is None else float(self.lmbda)

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        if self.learns and self.method == "box-cox":
            states.get(Positive, node.input, _NOT_POSITIVE)
        return (self._sample(node, states),) if self.learns else ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        values = filled[0].sorted_values().astype(float) if filled else np.empty(0)
        form = "standard" if self.standardize else "geometric" if self.geometric else "plain"
        find = box_cox if self.method == "box-cox" else yeo_johnson
        power, transform = find(values, self.lmbda, form)
        if form != "standard" and not transform.keeps_apart(values, self._dtype):
            raise HotcolError(
                f"With lambda {power:.4g}, the values of column {show(node.input.name)} run "
                f"together in {self._dtype}, or overflow it. Use standardize=True."
            )
        return {"lambda": power, "power": list(transform)}

    def function(self, node: Node) -> Callable[[Array, Array], int]:
        divisor, sides = node.learned["power"]
        sides = node.derived("_sides", lambda: np.array(sides, float).reshape(2, 4))
        return lambda values, out: power_map(values, divisor, sides, out)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        return {"lambda": node.learned["lambda"]}

    def _explain(self, node: Node, value: float) -> str | None:
        if node.learned["power"][0] and value <= 0:
            return _NOT_POSITIVE
        large = f"whose power {node.learned['lambda']:.4g} is too large. Use standardize=True"
        return None if self.standardize else large

    def _inverse(self, node: Node) -> Callable[[Array], Array]:
        return Power(*node.learned["power"]).invert


@dataclass(eq=False, repr=False)
class QuantileTransformer(Reversible, Sampled):
    """Each value's share of the way through the training values: "uniform" from 0 to 1, or as the
    "normal" deviate of that. It runs straight between `n_quantiles` quantiles, and flat beyond.

    Missing values stay missing.

    >>> import pyarrow as pa
    >>> step = QuantileTransformer("n").fit(pa.table({"n": [1, 10, 1000]}))
    >>> step.transform(pa.table({"n": [0, 10, 505, None]}))["n"].to_pylist()
    [0.0, 0.5, 0.75, None]
    """

    learns = True

    _: KW_ONLY
    output_distribution: str = "uniform"
    n_quantiles: int = 1000

    @property
    def quantiles_(self) -> dict[str, Array]:
        return {name: learned["quantiles"].copy() for name, learned in self._learned().items()}

    def _check(self) -> None:
        super()._check()
        check_choice(self, "output_distribution", ("uniform", "normal"))
        self.n_quantiles = check_integer(self, "n_quantiles", 2, 2**16 - 1)

    def needs(self, node: Node, states: States) -> tuple[Any]:
        return (self._sample(node, states),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        values = filled[0].sorted_values()
        values = values if len(values) else np.zeros(1)
        return {"quantiles": even_quantiles(values, min(self.n_quantiles, len(values)))}

    def verify(self, node: Node) -> bool:
        quantiles = node.learned["quantiles"]
        return bool(quantiles.ndim == 1 and 0 < len(quantiles) <= self.n_quantiles)

    def function(self, node: Node) -> Callable[[Array, Array], int]:
        shares = node.derived("_map", lambda: QuantileMap(node.learned["quantiles"]))
        return partial(_deviates, shares) if self.output_distribution == "normal" else shares

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        quantiles = node.learned["quantiles"]
        return {"quantiles": len(quantiles), "quartiles": even_quantiles(quantiles, 5).tolist()}

    def _inverse(self, node: Node) -> Callable[[Array], Array]:
        from scipy.special import ndtr

        quantiles = node.learned["quantiles"]

        def values(results: Array) -> Array:
            if self.output_distribution == "normal":
                results = ndtr(results)
                results = np.where(np.abs(results - 0.5) > 0.5 - 1.01e-7, results.round(), results)
            found = np.interp(results, np.linspace(0, 1, len(quantiles)), quantiles)
            return np.where(np.isnan(results), np.nan, found)

        return values


def _deviates(shares: QuantileMap, values: Array, out: Array) -> int:
    from scipy.special import ndtri

    found = shares(values, own := np.empty(len(values)))
    out[:] = ndtri(own.clip(_LEAST_SHARE, 1 - _LEAST_SHARE, out=own), out=own)
    return found
