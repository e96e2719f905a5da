"""The elementary functions, against NumPy's."""

import numba
import numpy as np
import pytest

from hotcol_kernels import maths

RNG = np.random.default_rng(0)
SIZES = np.r_[
    10.0 ** RNG.uniform(-323, 308, 20_000), RNG.uniform(0, 3, 20_000), RNG.uniform(0, 720, 9000)
]
VALUES = np.r_[SIZES, -SIZES, 1 + RNG.normal(size=1000) * 1e-9, 0, 1, -1, np.inf, -np.inf, np.nan]


def mapped(function, *more):
    return numba.njit(lambda values: np.array([function(value, *more) for value in values]))


@pytest.mark.parametrize("name", ["log", "log1p", "expm1"])
def test_logs_and_exponentials(name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(VALUES)
    np.testing.assert_allclose(
        mapped(getattr(maths, name))(VALUES), expected, rtol=1e-15, atol=1e-322
    )


@pytest.mark.parametrize(("phase", "function"), [(0.0, np.sin), (0.25, np.cos)])
def test_sines(phase, function):
    turns = np.r_[RNG.uniform(-3, 3, 20_000), RNG.uniform(-1e9, 1e9, 1000), np.arange(-8, 8) / 8]
    expected = function(2 * np.pi * (turns - turns.round()))
    np.testing.assert_allclose(mapped(maths.sine, phase)(turns), expected, rtol=0, atol=1e-15)
