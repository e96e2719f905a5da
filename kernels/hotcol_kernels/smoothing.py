"""How far to draw each level's mean to the prior. A spread is a row of `sum_spread`'s sums."""

from hotcol_kernels.jit import Array, inline, kernel

LEAST_SMOOTHING, MOST_SMOOTHING = 0.01, 1e4


@inline
def _between_rows(spread: Array, within: float) -> float:
    """The variance between levels if each row counts once: one-way analysis of variance."""
    n_levels, weight, total, squared_weight, explained = (
        spread[0],
        spread[1],
        spread[2],
        spread[3],
        spread[4],
    )
    mean_square = (explained - total**2 / weight) / (n_levels - 1)
    typical_rows = (weight - squared_weight / weight) / (n_levels - 1)
    return float((mean_square - within) / typical_rows)


@inline
def _between_levels(spread: Array, within: float) -> float:
    """The variance about the prior if each level counts once.

    Chance alone adds within * (1 / n - 1 / all rows) to a mean's squared distance from the prior.
    """
    n_levels, weight, prior = spread[0], spread[1], spread[2] / spread[1]
    inverse, mean, squared_mean = spread[5] / n_levels, spread[6] / n_levels, spread[7] / n_levels
    return float(squared_mean - prior * (2 * mean - prior) - within * (inverse - 1 / weight))


@inline
def _estimate(spread: Array, squares: float, n_rows: float) -> float:
    """m = variance within levels / the larger of two estimates of the variance between them.

    By rows, a few huge levels near the prior hide the spread of the small ones, which are those
    that m moves. By levels, the noise of many tiny ones can hide that of all the rest. Either
    failure would flatten the column, while the model that follows can discount a noisy one.
    """
    n_levels, unit = spread[0], spread[1] / n_rows  # the scale of the weights changes nothing
    within = max(squares - spread[4], 0.0) / (n_rows - n_levels)
    by_rows, between = _between_rows(spread, within), _between_levels(spread, within)
    if by_rows > between or between != between:
        between = by_rows
    if not (between > 0 and n_rows > n_levels and n_levels > 1):
        return float(MOST_SMOOTHING * unit)
    return float(min(max(within / between / unit, LEAST_SMOOTHING), MOST_SMOOTHING) * unit)


@kernel
def find_rules(spreads: Array, moments: Array, classes: bool, smooth: float, out: Array) -> None:
    """Each spread's prior and m, which is estimated if `smooth` is below 0.

    `moments` (2 x folds) has sums of squares and, with weights, rows. Spread f leaves out fold f.
    """
    weighted = False
    for fold in range(moments.shape[1]):
        weighted |= moments[1, fold] != 0
    for own in range(len(spreads)):
        spread, squares, n_rows = spreads[own], 0.0, 0.0
        for fold in range(moments.shape[1]):
            if fold != own:
                squares, n_rows = squares + moments[0, fold], n_rows + moments[1, fold]
        squares = spread[2] if classes else squares  # of zeros and ones
        out[own, 0] = spread[2] / spread[1]
        out[own, 1] = (
            smooth if smooth >= 0 else _estimate(spread, squares, n_rows if weighted else spread[1])
        )
