"""From target sums to smoothed means: (sum + m * prior) / (n + m)."""

from functools import reduce

import numpy as np

from hotcol_engine.buffers import empty, zeros
from hotcol_engine.meaning import Meaning
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array
from hotcol_kernels.smoothing import find_rules
from hotcol_kernels.target import LEVELS, N_SPREADS, add_folds, smooth_means, sum_spread


def _work(table: Array) -> Array:
    return np.zeros((4, table.shape[1] + 1, LEVELS))


def _cost(table: Array) -> int:
    return 2 * table.shape[1] * table.shape[2]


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

    spread, rules = (
        reduce(np.add, team.split(len(table), add_up, _cost(table))),
        np.empty((n_folds + 1, 2)),
    )
    find_rules(
        spread, moments, bool(meaning.classes), -1.0 if smooth == "auto" else float(smooth), rules
    )
    return rules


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
