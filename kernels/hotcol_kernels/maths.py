"""Elementary functions without branches or calls, so that loops over them vectorise.

Numba's own are scalar calls, and NumPy's are vectorised on few processors. Each is within a few
units in the last place.
"""

import math
from typing import Any

import numpy as np

from hotcol_kernels.jit import Array, formula, i64
from hotcol_kernels.machine import choose

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 32 bits
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # a whole number added to this stands in its low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))

# Taylor series, highest term first
_ATANH = np.array([2 / n for n in range(21, 1, -2)])
_EXP = np.array([1 / math.factorial(n) for n in range(13, 1, -1)])
_SINE = np.array([(-1) ** (n // 2) * math.tau**n / math.factorial(n) for n in range(21, 0, -2)])


@formula
def _series(terms: Array, n_terms: int, x: float) -> float:
    total: float = terms[0]
    for term in range(1, n_terms):
        total = total * x + terms[term]
    return total


@formula
def _bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@formula
def _from_bits(bits: Any) -> Any:
    return i64(bits).view(np.float64)


@formula
def log(x: float) -> Any:
    tiny = x < 2.0**-1022
    bits = _bits(x * choose(tiny, 2.0**54, 1.0))
    power = (bits - _ROOT_HALF) >> 52
    near = _from_bits(bits - (power << 52)) - 1
    twos = _from_bits(power + _ROUNDER_BITS) - _ROUNDER - choose(tiny, 54.0, 0.0)
    ratio = near / (2 + near)
    square = ratio * ratio
    rest = ratio * square * _series(_ATANH, 10, square) + twos * _LN2_LOW
    special = choose(x == 0, -np.inf, choose(x > 0, np.inf, np.nan))
    return choose((x > 0) & (x < np.inf), twos * _LN2_HIGH + (2 * ratio + rest), special)


@formula
def log1p(x: float) -> Any:
    whole = 1 + x
    lost = (x - (whole - 1)) / whole
    return log(whole) + choose(lost == lost, lost, 0.0)


@formula
def expm1(x: float) -> Any:
    bounded = choose(x < -50, -50.0, choose(x > 710, 710.0, x))
    twos = np.rint(bounded * (1 / math.log(2)))
    rest = bounded - twos * _LN2_HIGH - twos * _LN2_LOW
    near = rest + rest * rest * _series(_EXP, 12, rest)
    half = _from_bits((_bits(twos + _ROUNDER) + 1022) << 52)  # 2^1024 itself would overflow
    return 2 * (half * near + (half - 0.5))


@formula
def sine(turns: float, phase: float) -> Any:
    """Of 2 pi (turns + phase). Needs a phase from 0 to 1/4, which gives the cosine."""
    near = turns - np.rint(turns) + phase
    near = choose(near > 0.25, 0.5 - near, choose(near < -0.25, -0.5 - near, near))
    return near * _series(_SINE, 11, near * near)
