"""From target sums to smoothed means: (sum + m * prior) / (n + m)."""

import numpy as np

from hotcol_engine.buffers import empty, zeros
from hotcol_engine.states.target import Meaning, TargetSums
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array
from hotcol_kernels.target import LEVELS, add_folds, smooth_means, sum_spread

LEAST_SMOOTHING, MOST_SMOOTHING = 0.01, 1e4


def _work(table: Array) -> Array:
    return np.zeros((4, table.shape[1] + 1, LEVELS))


def _cost(table: Array) -> int:
    return 2 * table.shape[1] * table.shape[2]


def _by_anova(spread: Array, squares: Array) -> Array:
    """m = variance within levels / variance between them, by one-way analysis of variance."""
    n_levels, n_rows, total, squared_rows, explained = spread.T
    within = np.maximum(squares - explained, 0) / (n_rows - n_levels)
    mean_square = (explained - total**2 / n_rows) / (n_levels - 1)
    typical_rows = (n_rows - squared_rows / n_rows) / (n_levels - 1)
    between = (mean_square - within) / typical_rows
    known = (between > 0) & (n_rows > n_levels) & (n_levels > 1)
    return np.where(known, within / between, np.inf).clip(LEAST_SMOOTHING, MOST_SMOOTHING)


def fit_rules(sums: TargetSums, output: int, smooth: float | str, team: Team) -> Array:
    """The prior and m of each fold, from the other folds, and last from all: (folds + 1 x 2).

    The prior is NaN where those folds hold no row with a target.
    """
    table, meaning, n_folds = sums.table(), sums.folds.meaning, sums.folds.n_folds

    def add_up(levels: slice) -> Array:
        out = np.zeros((n_folds + 1, 5))
        sum_spread(table[levels], output, meaning.n_counts, _work(table), out)
        return out

    spread = np.sum(team.split(len(table), add_up, _cost(table)), axis=0)
    if meaning.classes:
        squares = spread[:, 2]  # of zeros and ones
    else:
        squares = (1 - np.eye(n_folds + 1, n_folds)) @ sums.folds.squares()
    with np.errstate(all="ignore"):
        weights = _by_anova(spread, squares) if smooth == "auto" else np.full(n_folds + 1, smooth)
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
