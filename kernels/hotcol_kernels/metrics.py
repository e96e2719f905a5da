"""Sums over rows, for each of several predictions of them: arrays are rows x cells."""

import numpy as np

from hotcol_kernels.jit import Array, kernel, u64
from hotcol_kernels.machine import choose, scratch
from hotcol_kernels.maths import log


@kernel
def sum_errors(made: Array, truth: Array, weights: Array, squared: bool, sums: Array) -> None:
    for row in range(len(made)):
        own, target, weight = made[row], truth[row], weights[row]
        for cell in range(len(sums)):
            error = abs(own[cell] - target)
            sums[cell] += weight * error * choose(squared, error, 1.0)


@kernel
def sum_hits(scores: Array, cut: float, labels: Array, weights: Array, sums: Array) -> None:
    """Of (classes x rows x cells) scores the first highest wins; a single one, if above `cut`.

    Needs at most BLOCK cells.
    """
    gains = scratch(np.float64)
    for row in range(scores.shape[1]):
        label, weight = labels[row], weights[row]
        if len(scores) == 1:
            own, above, below = scores[0, row], weight * label, weight * (1 - label)
            for cell in range(len(sums)):
                sums[cell] += choose(own[cell] > cut, above, below)
            continue
        own = scores[u64(label), row]
        for cell in range(len(sums)):
            gains[cell] = weight
        for rival in range(len(scores)):
            other, wins_ties = scores[rival, row], rival < label
            for cell in range(len(sums)):
                beaten = (other[cell] > own[cell]) | (wins_ties & (other[cell] == own[cell]))
                gains[cell] = choose(beaten, 0.0, gains[cell])
        for cell in range(len(sums)):
            sums[cell] += gains[cell]


@kernel
def sum_log_shares(shares: Array, least: float, labels: Array, weights: Array, sums: Array) -> None:
    """Of each row's own class in (classes x rows x cells), kept `least` away from 0 and 1."""
    for row in range(shares.shape[1]):
        own, weight = shares[u64(labels[row]), row], weights[row]
        for cell in range(len(sums)):
            share = np.float64(own[cell])
            share = choose(share < least, least, choose(share > 1 - least, 1 - least, share))
            sums[cell] += weight * log(share)


@kernel
def sum_ordered_pairs(highs: Array, high_weights: Array, lows: Array, running: Array) -> float:
    """The weight of the pairs in which the high is above the low, and half that of ties.

    Both rise. `running[n]` is the weight of the first n lows.
    """
    total, tied = 0.0, False
    for ties in (False, True):
        high, low = u64(0), u64(0)
        while (high < len(highs)) & (low < len(lows)):
            equal = lows[low] == highs[high]
            passed, tied = (lows[low] < highs[high]) | (ties & equal), tied | equal
            total += choose(passed, 0.0, high_weights[high] * running[low])
            high, low = high + u64(not passed), low + u64(passed)
        for rest in range(high, len(highs)):
            total += high_weights[rest] * running[low]
        if not tied:
            return total
    return total / 2
