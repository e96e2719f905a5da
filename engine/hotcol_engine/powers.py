"""Box-Cox and Yeo-Johnson, in a form that does not overflow, and their lambda."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hotcol_engine.buffers import for_kernel
from hotcol_engine.states.moments import summary_of
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import power_map, raise_logs

_LEAST_POWER = 1e-100  # stands in for 0: expm1(p * u) / p is then u
_MOST_EXPONENT = 300.0  # whose exponential can still be squared


def _nonzero(power: float) -> float:
    return power if abs(power) > _LEAST_POWER else _LEAST_POWER


class Power(NamedTuple):
    """See `power_map`. Each side is its power, origin, factor and offset."""

    divisor: float
    sides: list[list[float]]

    def moved(self, factor: float, offset: float) -> Power:
        """The transform times `factor`, plus `offset`."""
        sides = [[p, origin, a * factor, b * factor + offset] for p, origin, a, b in self.sides]
        return Power(self.divisor, sides)

    def standardised(self, values: Array) -> Power:
        if not len(values):
            return self
        power_map(
            for_kernel(values), self.divisor, np.array(self.sides), out := np.empty(len(values))
        )
        found = summary_of(for_kernel(out))
        return self.moved(1, -found.mean).moved(1 / (found.deviation or 1), 0)

    def keeps_apart(self, values: Array, dtype: str) -> bool:
        """Whether the results for the ends of sorted values are finite, and not nearly equal."""
        if not len(values) or values[0] == values[-1]:
            return True
        ends = np.empty(2, dtype)
        power_map(for_kernel(values[[0, -1]]), self.divisor, np.array(self.sides), ends)
        low, high = ends.tolist()
        return bool(math.isfinite(high - low) and high - low > 1000 * np.spacing(abs(ends).max()))

    def invert(self, results: Array) -> Array:
        """A result that no value has comes back as the end of the range that it lies past."""
        sides = np.array(self.sides)
        with np.errstate(all="ignore"):
            at_zero = sides[0, 2] * np.expm1(-sides[0, 0] * sides[0, 1]) + sides[0, 3]
            below = (results < at_zero) & (not self.divisor)
            power, origin, factor, offset = sides[below.astype(np.intp)].T
            logs = np.log1p(np.maximum((results - offset) / factor, -1)) / power + origin
            if self.divisor:
                return np.exp(logs) * self.divisor
            return np.expm1(logs) * np.where(below, -1, 1)


def _least(cost: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    options = {"xatol": (high - low) * 1e-12}
    return float(minimize_scalar(cost, bounds=(low, high), method="bounded", options=options).x)


def _log_variance(values: Array) -> float:
    values -= values.mean()
    return math.log(float(np.square(values, out=values).mean()) or 5e-324)


def box_cox_cost(logs: Array) -> tuple[Callable[[float], float], float]:
    """For sorted logs: what the most likely power makes least, and how large that may be."""
    logs = logs - logs.mean()
    out, most = np.empty(len(logs)), _MOST_EXPONENT / max(-logs[0], logs[-1])

    def cost(power: float) -> float:
        origin = logs[-1 if power > 0 else 0]  # the end that keeps the powers small
        raise_logs(logs, _nonzero(power), origin, most, out)
        return _log_variance(out) + 2 * power * float(origin)

    return cost, most


def _best_power(logs: Array) -> float:
    cost, most = box_cox_cost(logs)
    return _least(cost, -most, most)


def box_cox(values: Array, power: float | None, form: str) -> tuple[float, Power]:
    """Lambda and the transform, from sorted values: "plain", "geometric" or "standard"."""
    varies = len(values) and values[0] != values[-1]
    mean = (
        float(np.exp(np.log(values).mean())) if varies else float(values[0]) if len(values) else 1.0
    )
    if power is None:
        power = _best_power(np.log(values / mean)) if varies else 1.0
    own = _nonzero(power)
    transform = Power(1.0 if form == "plain" else mean, [[own, 0.0, 1 / own, 0.0]] * 2)
    if form == "geometric":
        with np.errstate(over="ignore"):
            return power, transform.moved(
                mean, float(-mean * np.expm1(-own * math.log(mean)) / own)
            )
    return power, transform.standardised(values) if form == "standard" else transform


def yeo_johnson(values: Array, power: float | None, form: str) -> tuple[float, Power]:
    """The same, but for "geometric". Values of one sign are Box-Cox's, of 1 + |value|."""
    logs, n_below = np.log1p(np.abs(values)), int(values.searchsorted(0))
    one_sign = len(values) and (n_below == 0 or values[-1] <= 0)
    if power is None:
        if not len(values) or (one_sign and logs[0] == logs[-1]):
            power = 1.0
        elif one_sign:
            power = 2 - _best_power(logs[::-1]) if n_below else _best_power(logs)
        else:
            power = _best_mixed_power(logs[:n_below], logs[n_below:])
    powers = _nonzero(power), _nonzero(2 - power)
    sides = [[powers[0], 0.0, 1 / powers[0], 0.0], [powers[1], 0.0, -1 / powers[1], 0.0]]
    if form == "plain":
        return power, Power(0.0, sides)
    if (
        one_sign and logs[0] != logs[-1]
    ):  # measure from a typical value, as Box-Cox does from the geometric mean
        own, other = sides[::-1] if n_below else sides
        own[1] = float(logs.mean())
        exponent = min(-own[0] * own[1], _MOST_EXPONENT)
        other[2:] = other[2] * math.exp(exponent), own[2] * math.expm1(exponent)
    return power, Power(0.0, sides).standardised(values)


def _best_mixed_power(below: Array, above: Array) -> float:
    out, balance = np.empty(len(below) + len(above)), float(above.sum() - below.sum())
    largest = float(max(below[0], above[-1]))

    def cost(power: float) -> float:
        raise_logs(below, _nonzero(2 - power), 0.0, -1 / largest, out[: len(below)])
        raise_logs(above, _nonzero(power), 0.0, 1 / largest, out[len(below) :])
        return _log_variance(out) - 2 * power * balance / len(out)

    most = _MOST_EXPONENT / largest
    return _least(cost, min(2 - most, 0), max(most, 2)) if most >= 2 else 1.0
