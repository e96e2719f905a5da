"""From target sums to smoothed means: (sum + m * prior) / (n + m)."""

import numpy as np

from hotcol_engine.buffers import empty, zeros
from hotcol_engine.meaning import Meaning
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array
from hotcol_kernels.target import LEVELS, N_SPREADS, add_folds, smooth_means, sum_spread

LEAST_SMOOTHING, MOST_SMOOTHING = 0.01, 1e4


def _work(table: Array) -> Array:
    return np.zeros((4, table.shape[1] + 1, LEVELS))


def _cost(table: Array) -> int:
    return 2 * table.shape[1] * table.shape[2]


def _between_rows(spread: Array, within: Array) -> Array:
    """The variance between levels if each row counts once: one-way analysis of variance."""
    n_levels, weight, total, squared_weight, explained = spread.T[:5]
    mean_square = (explained - total**2 / weight) / (n_levels - 1)
    typical_rows = (weight - squared_weight / weight) / (n_levels - 1)
    return (mean_square - within) / typical_rows


def _between_levels(spread: Array, within: Array) -> Array:
    """The variance about the prior if each level counts once.

    Chance alone adds within * (1 / n - 1 / all rows) to a mean's squared distance from the prior.
    """
    n_levels, weight, total = spread.T[:3]
    inverse, mean, squared_mean = spread.T[5:] / n_levels
    prior = total / weight
    return squared_mean - prior * (2 * mean - prior) - within * (inverse - 1 / weight)


def _estimate(spread: Array, squares: Array, n_rows: Array) -> Array:
    """m = variance within levels / the larger of two estimates of the variance between them.

    By rows, a few huge levels near the prior hide the spread of the small ones, which are those
    that m moves. By levels, the noise of many tiny ones can hide that of all the rest. Either
    failure would flatten the column, while the model that follows can discount a noisy one.
    """
    n_levels, weight, explained = spread.T[[0, 1, 4]]
    within = np.maximum(squares - explained, 0) / (n_rows - n_levels)
    between = np.fmax(_between_rows(spread, within), _between_levels(spread, within))
    known = (between > 0) & (n_rows > n_levels) & (n_levels > 1)
    unit = weight / n_rows  # so that the scale of the weights changes nothing
    rows = np.where(known, within / between / unit, np.inf)
    return rows.clip(LEAST_SMOOTHING, MOST_SMOOTHING) * unit


def fit_rules(
    table: Array, moments: Array, meaning: Meaning, output: int, smooth: float | str, team: Team
) -> Array:
    """The prior and m of each fold, from the other folds, and last from all: (folds + 1 x 2).

    `moments` is that of `Folds`. The prior is NaN where those folds hold no row with a target.
    """
    n_folds = table.shape[1]

    def add_up(levels: slice) -> Array:
        out = np.zeros((n_folds + 1, N_SPREADS))
        sum_spread(table[levels], output, meaning.n_counts, _work(table), out)
        return out

    spread = np.sum(team.split(len(table), add_up, _cost(table)), axis=0)
    squares, n_weighted = moments @ (1 - np.eye(n_folds, n_folds + 1))
    squares = spread[:, 2] if meaning.classes else squares  # of zeros and ones
    n_rows = n_weighted if n_weighted.any() else spread[:, 1]
    with np.errstate(all="ignore"):
        auto = smooth == "auto"
        weights = _estimate(spread, squares, n_rows) if auto else np.full(n_folds + 1, smooth)
        return np.column_stack([spread[:, 2] / spread[:, 1], weights])


def totals(table: Array, team: Team) -> Array:
    """A table of sums with all folds as one."""
    out = zeros(len(table) * table.shape[2], table.dtype).reshape(len(table), 1, -1)
    team.split(len(table), lambda levels: add_folds(table[levels], out[levels]), _cost(table))
    return out


def means(
    table: Array, meaning: Meaning, output: int, rules: Array, dtype: str, team: Team
) -> Array:
    """(codes x folds) means, each from the other folds. A table of one fold gives its own."""
    rule = np.empty((len(rules), 4))
    rule[:, :2], rule[:, 2:] = rules, (meaning.scale, meaning.shift)
    out = empty(len(table) * len(rule), dtype).reshape(len(table), len(rule))

    def fill(levels: slice) -> None:
        smooth_means(table[levels], output, meaning.n_counts, _work(table), rule, out[levels])

    team.split(len(table), fill, _cost(table))
    return out


def evidence(shares: Array, priors: Array) -> Array:
    """How far the log odds of smoothed shares lie from their prior's, in place. 0 for one class."""
    with np.errstate(all="ignore"):
        against = (1 - shares).clip(2**-53) * priors
        np.log(shares.clip(1e-300) * (1 - priors) / against, out=shares)
    shares[..., (priors == 0) | (priors == 1)] = 0
    return shares
