"""From a table of target sums per level and fold to smoothed means.

The table is (codes x folds x cells). For classes a cell counts each class; for numbers the two
cells are a count and a sum. `output` is the cell whose mean is wanted, and the first `n_counts`
cells add up to the rows. The kernels also take `work`, float64 (4 x folds + 1 x LEVELS).
"""

from hotcol_kernels.jit import Array, i64, kernel, reduction, stage
from hotcol_kernels.machine import choose, stay_scalar
from hotcol_kernels.tally import weight_of

LEVELS = 128  # per block, which is turned so that loops run along the levels and vectorise
N_SPREADS = 8  # the sums that `sum_spread` takes


@kernel
def place_cells(codes: Array, offsets: Array, folds: Array, n_cells: int, out: Array) -> None:
    """Each row's cell among its level's: its fold's first, plus the offset of its class code."""
    for row in range(len(out)):
        out[row] = folds[row] * n_cells + offsets[codes[row]]


@kernel
def place_numbers(
    values: Array,
    weights: Array | None,
    factor: float,
    shift: float,
    folds: Array,
    out: Array,
    squares: Array,
) -> None:
    """Rescale `values`, and add up each fold's squares. NaN gets a cell past the last."""
    for row in range(len(out)):
        values[row] = values[row] * factor - shift
        out[row] = 2 * choose(values[row] == values[row], i64(folds[row]), len(squares))
    for row in range(len(out)):
        square = values[row] ** 2 * weight_of(weights, row)
        squares[folds[row]] += choose(square == square, square, 0.0)


@kernel
def count_weighted(weights: Array, folds: Array, cells: Array, width: int, counts: Array) -> None:
    """Count each fold's rows that have a target and some weight."""
    for row in range(len(weights)):
        counts[folds[row]] += (weights[row] > 0) & (cells[row] < width)


@kernel
def add_folds(table: Array, out: Array) -> None:
    """Add all folds of the table to `out`, which is (codes x 1 x cells)."""
    for first in range(0, len(table), LEVELS):
        block, totals = table[first : first + LEVELS], out[first : first + LEVELS]
        for fold in range(table.shape[1]):
            for cell in range(table.shape[2]):
                for level in range(len(block)):
                    stay_scalar()
                    totals[level, 0, cell] += block[level, fold, cell]


@stage
def _leave_out(own: Array, n_folds: int, others: Array) -> None:
    """Row f of `others` is the sum of all folds but f; the last is the sum of all.

    The total less a fold's own would let an outlier in it cancel the other folds' digits.
    """
    for level in range(LEVELS):
        others[0, level] = 0.0
    for fold in range(n_folds):
        for level in range(LEVELS):
            others[fold + 1, level] = others[fold, level] + own[fold, level]
    for fold in range(n_folds - 1, 0, -1):
        for level in range(LEVELS):
            others[fold - 1, level] += own[fold, level]
            own[fold - 1, level] += own[fold, level]


@stage
def _read_levels(block: Array, output: int, n_counts: int, work: Array) -> None:
    """Put a block's counts in work[2] and sums in work[3]: without each fold, then with all."""
    own_counts, own_sums, n_folds = work[0], work[1], block.shape[1]
    cells = work[3, 0]
    for fold in range(n_folds):
        counts, sums = own_counts[fold], own_sums[fold]
        for cell in range(block.shape[2]):
            if cell < n_counts or cell == output:
                for level in range(len(block)):
                    stay_scalar()
                    cells[level] = block[level, fold, cell]
                for level in range(LEVELS if cell < n_counts else 0):
                    counts[level] = cells[level] + (counts[level] if cell else 0.0)
                for level in range(LEVELS if cell == output else 0):
                    sums[level] = cells[level]
    _leave_out(own_counts, n_folds, work[2])
    _leave_out(own_sums, n_folds, work[3])


@reduction
def _add_spread(counts: Array, sums: Array, n_levels: int, out: Array) -> None:
    present = rows = total = squared_rows = explained = inverses = means = squared_means = 0.0
    for level in range(n_levels):
        count = counts[level]
        seen, divisor = choose(count > 0, 1.0, 0.0), choose(count > 0, count, 1.0)
        mean = sums[level] / divisor
        present += seen
        rows += count
        total += sums[level]
        squared_rows += count * count
        explained += sums[level] * mean
        inverses += seen / divisor
        means += mean
        squared_means += mean * mean
    out[0] += present
    out[1] += rows
    out[2] += total
    out[3] += squared_rows
    out[4] += explained
    out[5] += inverses
    out[6] += means
    out[7] += squared_means


@kernel
def sum_spread(table: Array, output: int, n_counts: int, work: Array, out: Array) -> None:
    """Add to `out` (folds + 1 x N_SPREADS) sums over the levels that have rows.

    With n rows and a sum s, they are of 1, n, s, n^2, s^2 / n, 1 / n, s / n and (s / n)^2.
    """
    counts, sums = work[2], work[3]
    for first in range(0, len(table), LEVELS):
        block = table[first : first + LEVELS]
        _read_levels(block, output, n_counts, work)
        for fold in range(len(out)):
            _add_spread(counts[fold], sums[fold], len(block), out[fold])


@kernel
def smooth_means(
    table: Array, output: int, n_counts: int, work: Array, rule: Array, out: Array
) -> None:
    """Fill `out` (codes x n) from the last n of: without each fold in turn, then with all.

    `rule` (n x 4) holds for each the prior, the smoothing, and the scale and shift that lead back
    to the target's units.
    """
    skipped = 1 if table.shape[1] == 1 else 0
    means, counts, sums = work[0], work[2], work[3]
    for first in range(0, len(table), LEVELS):
        block = table[first : first + LEVELS]
        _read_levels(block, output, n_counts, work)
        for fold in range(len(rule)):
            prior, smooth, scale, shift = rule[fold, 0], rule[fold, 1], rule[fold, 2], rule[fold, 3]
            for level in range(LEVELS):
                count, total = counts[fold + skipped, level], sums[fold + skipped, level]
                mean = choose(count > 0, (total + smooth * prior) / (count + smooth), prior)
                means[fold, level] = mean * scale + shift
        rows = out[first : first + LEVELS]
        for fold in range(len(rule)):
            for level in range(len(rows)):
                stay_scalar()
                rows[level, fold] = means[fold, level]
