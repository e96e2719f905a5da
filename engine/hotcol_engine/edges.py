"""Where bins meet. Edges are Python numbers, so that they are exact for any integer or float."""

import heapq
import math
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from hotcol_kernels.jit import Array

_LLOYD_ROUNDS = 300


def _between(low: float, high: float, numerator: int, denominator: int) -> float:
    """The point that far from `low` to `high`, and above `low`."""
    if denominator == 2 and max(abs(low), abs(high)) < 2**52:
        edge = (low + high) / 2
    else:
        exact = Fraction(low) + (Fraction(high) - Fraction(low)) * numerator / denominator
        edge = float(exact) if abs(exact) < 2**53 else math.ceil(exact)
    return edge if edge > low else high


def uniform_edges(low: float | None, high: float | None, bins: int) -> list[float]:
    if low is None or high is None or low == high:
        return []
    return sorted({_between(low, high, part, bins) for part in range(1, bins)})


def quantile_edges(values: Array, bins: int) -> list[float]:
    """Edges at the quantiles of sorted values, halfway where one falls between two of them.

    Equal values stay together: a quantile among them moves to the nearer end of their run. A value
    that fills a bin alone gets one to itself, as far as there are bins for that.
    """
    if not (n_values := len(values)):
        return []
    places = np.arange(1, bins) * n_values // bins
    starts, stops = (values.searchsorted(values[places], side) for side in ("left", "right"))
    full = (stops - starts) * bins >= n_values
    walls = np.concatenate([starts[full], stops[full], [0, n_values]])
    cuts = np.concatenate([np.where(2 * places <= starts + stops, starts, stops), walls])
    cuts.sort()
    cuts = cuts[np.concatenate([[True], cuts[1:] > cuts[:-1]])]
    while (excess := len(cuts) - 1 - bins) > 0:
        # Join the smallest pairs of bins, walls last. Neighbours wait, as their sizes change.
        sizes = cuts[2:] - cuts[:-2] + n_values * np.isin(cuts[1:-1], walls)
        least = sizes.argsort(kind="stable")[:excess]
        cuts = np.delete(cuts, least[least % 2 == least[0] % 2] + 1)
    cuts = cuts[1:-1]
    sides = zip(cuts.tolist(), values[cuts - 1].tolist(), values[cuts].tolist(), strict=True)
    return [
        high if cut * bins % n_values else _between(low, high, 1, 2) for cut, low, high in sides
    ]


def kmeans_edges(values: Array, bins: int) -> list[float]:
    """Edges halfway between the centres of k-means clusters of sorted values.

    Clusters come from the best cut at each step, so none is empty, and then from Lloyd's rounds.
    """
    if not len(values) or values[0] == values[-1]:
        return []
    low, high = values[0].item(), values[-1].item()
    if values.dtype.kind == "f":
        # Halving keeps a huge range finite, but would make the least one zero.
        scaled = values.astype(np.float64) / (2 if math.isinf(high - low) else 1)
        points = (scaled - scaled[0]) / (scaled[-1] - scaled[0])
    else:
        points = (values.astype(np.uint64) - values[:1].astype(np.uint64)) / float(high - low)
    sums = np.concatenate([[0], np.cumsum(points)])
    cuts = _best_cuts(points, sums, bins)
    for _ in range(_LLOYD_ROUNDS):
        centres = np.diff(sums[cuts]) / np.diff(cuts)
        middles = (centres[:-1] + centres[1:]) / 2
        moved = np.concatenate([[0], points.searchsorted(middles), [len(points)]])
        if (moved == cuts).all() or (np.diff(moved) <= 0).any():
            break
        cuts = moved
    return sorted({_between(low, high, *middle.as_integer_ratio()) for middle in middles.tolist()})


def _best_cuts(points: Array, sums: Array, bins: int) -> Array:
    """Positions that bound up to `bins` clusters, from 0 to the number of points."""
    possible = np.flatnonzero(np.diff(points)) + 1
    cuts: list[int] = [0, len(points)]
    offers: list[tuple[float, int, int, int]] = []

    def offer(start: int, stop: int) -> None:
        at = possible[possible.searchsorted(start, "right") : possible.searchsorted(stop)]
        if len(at):
            left, right = at - start, stop - at
            gap = (sums[at] - sums[start]) / left - (sums[stop] - sums[at]) / right
            gains = gap**2 * left * right / (stop - start)
            heapq.heappush(offers, (-gains.max(), start, int(at[gains.argmax()]), stop))

    offer(*cuts)
    while offers and len(cuts) <= bins:
        bounds = heapq.heappop(offers)[1:]
        cuts.append(bounds[1])
        for start, stop in pairwise(bounds):
            offer(start, stop)
    return np.sort(cuts)


def quantile_of(values: Array, share: float) -> Any:
    """Of sorted values, interpolated as NumPy does it. For integers it is an exact Fraction."""
    numerator, whole = Decimal(str(share)).as_integer_ratio()
    place, part = divmod(numerator * (len(values) - 1), whole)
    (low, a), (high, b) = (
        values.item(min(at, len(values) - 1)).as_integer_ratio() for at in (place, place + 1)
    )
    exact = low * b * (whole - part) + high * a * part, a * b * whole
    return exact[0] / exact[1] if values.dtype.kind == "f" else Fraction(*exact)


def even_quantiles(values: Array, n_quantiles: int) -> Array:
    """Of sorted values, from the least to the greatest, as float64."""
    places, parts = np.divmod(np.arange(n_quantiles) * (len(values) - 1), max(n_quantiles - 1, 1))
    low, high = (
        values[np.minimum(at, len(values) - 1)].astype(float) for at in (places, places + 1)
    )
    half_step = (high / 2 - low / 2) * (parts / max(n_quantiles - 1, 1))
    return np.minimum(low + half_step + half_step, high)
