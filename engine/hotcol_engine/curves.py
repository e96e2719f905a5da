"""Functions that are pieced together between knots: quantile maps and spline bases."""

from typing import Any

import numpy as np

from hotcol_engine.bins import Bins
from hotcol_engine.errors import HotcolError
from hotcol_kernels.expansion import cubic_pieces
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import interpolate


class QuantileMap:
    """From values to their share, by evenly spaced quantiles. A tie gets the middle of its run.

    If the ends are `pinned`, ties of the least and the greatest value get 0 and 1.
    """

    def __init__(self, quantiles: Array, pinned: bool = True) -> None:
        shares = np.linspace(0, 1, len(quantiles))
        knots, firsts, counts = np.unique(quantiles, return_index=True, return_counts=True)
        before, after = shares[firsts], shares[firsts + counts - 1]
        self._pieces = pieces = np.zeros((len(knots) + 1, 4))
        pieces[:, 0], pieces[1:, 1], pieces[1:, 2] = (
            np.append(knots[0], knots),
            (before + after) / 2,
            after,
        )
        with np.errstate(over="ignore"):
            pieces[1:-1, 3] = np.minimum((before[1:] - after[:-1]) / np.diff(knots), 1e308)
        if pinned:
            pieces[-1, 1:3], pieces[1, 1] = 1, 0
        self._bins = Bins(knots.tolist(), "uint16")

    def __call__(self, values: Array, out: Array) -> int:
        return interpolate(values, self._bins.of_floats(values), self._pieces, out)


def spline_cubics(knots: Array, degree: int, natural: bool) -> tuple[Array, Array]:
    """For the line before the knots, each span, and the line after: its first output that is not
    zero, and from there the outputs' cubics. See `cubic_pieces`.
    """
    from scipy.interpolate import BSpline, CubicSpline

    span, n_knots = knots[-1] - knots[0], len(knots)
    knots = (knots - knots[0]) / span
    if natural:
        basis = CubicSpline(knots, np.eye(n_knots), bc_type="natural")
    else:  # more knots outside, as far apart as the outermost, as in scikit-learn
        steps = np.arange(1, degree + 1)
        outside = -steps[::-1] * knots[1], 1 + steps * (1 - knots[-2])
        all_knots = np.concatenate([outside[0], knots, outside[1]])
        basis = BSpline(all_knots, np.eye(n_knots + degree - 1), degree)
    tops, cubics = cubics_of(basis, knots, n_knots if natural else degree + 1, straight=True)
    return tops, cubics / span ** np.arange(3.0, -1, -1)


def cubics_of(basis: Any, knots: Array, n_active: int, straight: bool) -> tuple[Array, Array]:
    """The same for a spline of SciPy's, which past the knots goes on `straight` or bends."""
    lefts = np.append(knots[0], knots)
    cubics = np.stack([basis(lefts, n) / (1, 1, 2, 6)[n] for n in (3, 2, 1, 0)], axis=2)
    if straight:
        cubics[[0, -1], :, :2] = 0
    tops = np.arange(-1, len(knots)).clip(0, cubics.shape[1] - n_active)
    active = tops[:, None] + np.arange(n_active)
    return tops.astype(np.int32), np.take_along_axis(cubics, active[..., None], axis=1)


class SplineBasis:
    def __init__(self, knots: list[float], tops: Array, cubics: Array, width: int) -> None:
        shaped = (
            cubics.ndim == 3 and len(tops) == len(cubics) == len(knots) + 1 and cubics.shape[2] == 4
        )
        if not shaped or tops.min() < 0 or tops.max() + cubics.shape[1] > width:
            raise HotcolError("A fitted spline does not match its knots: the file is damaged.")
        self._bins, self._tables = (
            Bins(knots, "uint16"),
            (np.array([knots[0], *knots]), tops, cubics),
        )

    def __call__(self, values: Array, first: int, out: Array) -> int:
        return cubic_pieces(values, self._bins.of_floats(values), *self._tables, first, out)
