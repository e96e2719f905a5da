"""Products of matrices, a block of rows at a time, on the caller's threads and not on BLAS's.

A tile is a flat float64 array with a line of STRIDE cells for each column, and a multiple of four
lines. Weights are (outputs x inputs), padded with zeros to multiples of four.
"""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, formula, kernel, reduction, stage, u64
from hotcol_kernels.machine import choose, load, scratch

STRIDE = BLOCK + 8  # so that lines do not share cache sets
MOST_SWEEPS, TOLERANCE = 2000, 1e-8

# Each column's address, the items from one row to the next, and whether they are float32.
Places = tuple[Array, int, bool]


@stage
def _fill(places: Places, first: int, n_rows: int, centre: Array, tile: Array) -> None:
    addresses, step, narrow = places
    for column in range(len(addresses)):
        line, at, middle = tile[column * STRIDE :], addresses[column], centre[column]
        if narrow:
            for row in range(n_rows):
                line[row] = load(at, np.float32, (first + row) * step) - middle
        elif step == 1:
            for row in range(n_rows):
                line[row] = load(at, np.float64, first + row) - middle
        else:
            for row in range(n_rows):
                line[row] = load(at, np.float64, (first + row) * step) - middle


@kernel
def read_lines(places: Places, centre: Array, tile: Array, out: Array) -> None:
    """Fill (columns x rows) with the values less the centre."""
    for first in range(0, out.shape[1], BLOCK):
        n_rows = min(BLOCK, out.shape[1] - first)
        _fill(places, first, n_rows, centre, tile)
        _store(tile, n_rows, first, out)


@stage
def _store(tile: Array, n_rows: int, first: int, out: Array) -> bool:
    """Returns whether any value is not finite where it went."""
    broken = False
    for number in range(len(out)):
        line, own = tile[number * STRIDE :], out[number, first : first + n_rows]
        for row in range(n_rows):
            own[row] = line[row]
            broken |= not abs(own[row]) < np.inf
    return broken


@formula
def _four(lines: Array, row: int) -> tuple[float, ...]:
    return lines[row], lines[row + STRIDE], lines[row + 2 * STRIDE], lines[row + 3 * STRIDE]


@reduction
def _add_products(left: Array, right: Array, n_rows: int, out: Array) -> None:
    """Of four lines with four. All sixteen sums stay in registers."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
    for row in range(n_rows):
        (a, b, c, d), (p, q, r, s) = _four(left, row), _four(right, row)
        a0, a1, a2, a3 = a0 + a * p, a1 + a * q, a2 + a * r, a3 + a * s
        b0, b1, b2, b3 = b0 + b * p, b1 + b * q, b2 + b * r, b3 + b * s
        c0, c1, c2, c3 = c0 + c * p, c1 + c * q, c2 + c * r, c3 + c * s
        d0, d1, d2, d3 = d0 + d * p, d1 + d * q, d2 + d * r, d3 + d * s
    found = (a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3)
    for number in range(16):
        out[number >> 2, number & 3] += found[number]


@reduction
def _total(line: Array, n_rows: int) -> float:
    total = 0.0
    for row in range(n_rows):
        total += line[row]
    return total


@stage
def _centre_groups(tile: Array, groups: Array, counts: Array, shifts: Array, sums: Array) -> None:
    n_columns = len(shifts)
    for row in range(len(groups)):
        if not counts[groups[row]]:
            for column in range(n_columns):
                shifts[column, groups[row]] = tile[column * STRIDE + row]
        counts[groups[row]] += 1
    for column in range(n_columns):
        line, own = tile[column * STRIDE :], shifts[column]
        for row in range(len(groups)):
            line[row] = choose(groups[row] > 0, line[row] - own[groups[row]], 0.0)
    for row in range(len(groups)):
        totals = sums[groups[row]]
        for column in range(n_columns):
            totals[column] += tile[column * STRIDE + row]


@kernel
def add_comoments(
    places: Places,
    n_rows: int,
    groups: Array,
    counts: Array,
    shifts: Array,
    sums: Array,
    products: Array,
    tile: Array,
) -> None:
    """Sums, and the lower half of the products, of each row less the first of its group.

    All outputs start as zeros. `shifts` is (columns x groups) and `sums` the reverse. Rows of group
    0 add nothing. If `groups` is empty, all rows are of group 1.
    """
    if not len(groups):
        _fill(places, 0, 1, sums[0], tile)
        for column in range(len(shifts)):
            sums[0, column] = shifts[column, 1] = tile[column * STRIDE]
        counts[1] = n_rows
    for first in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - first)
        _fill(places, first, size, sums[0], tile)
        if len(groups):
            _centre_groups(tile, groups[first : first + size], counts, shifts, sums)
        else:
            for column in range(len(shifts)):
                sums[1, column] += _total(tile[column * STRIDE :], size)
        for i in range(0, len(products), 4):
            for j in range(0, i + 1, 4):
                _add_products(tile[i * STRIDE :], tile[j * STRIDE :], size, products[i:, j:])


@kernel
def add_outer_products(lower: Array, left: Array, right: Array, out: Array) -> None:
    """Fill `out`, which may be `lower`, with the lower half of lower + left' right, mirrored."""
    for i in range(len(out)):
        own, given = out[i], lower[i]
        for j in range(i + 1):
            own[j] = given[j]
        for group in range(len(left)):
            factor, line = left[group, i], right[group]
            for j in range(i + 1):
                own[j] += factor * line[j]
    for top in range(0, len(out), 16):
        for j in range(min(top + 16, len(out))):
            for i in range(max(top, j + 1), min(top + 16, len(out))):
                out[j, i] = out[i, j]


@formula
def _dot(start: float, weights: tuple[float, ...], values: tuple[float, ...]) -> float:
    start = start + weights[0] * values[0] + weights[1] * values[1]
    return start + weights[2] * values[2] + weights[3] * values[3]


@formula
def _weights(weights: Array, i: int, j: int) -> tuple[float, ...]:
    return weights[i, j], weights[i, j + 1], weights[i, j + 2], weights[i, j + 3]


@stage
def _multiply(weights: Array, tile: Array, n_rows: int, made: Array) -> None:
    a, b, c, d = scratch(np.float64), scratch(np.float64), scratch(np.float64), scratch(np.float64)
    for i in range(0, len(weights), 4):
        for row in range(n_rows):
            a[row] = b[row] = c[row] = d[row] = 0.0
        for j in range(0, weights.shape[1], 4):
            lines, p, q = tile[j * STRIDE :], _weights(weights, i, j), _weights(weights, i + 1, j)
            r, s = _weights(weights, i + 2, j), _weights(weights, i + 3, j)
            for row in range(n_rows):
                values = _four(lines, row)
                a[row], b[row] = _dot(a[row], p, values), _dot(b[row], q, values)
                c[row], d[row] = _dot(c[row], r, values), _dot(d[row], s, values)
        lines = made[i * STRIDE :]
        for row in range(n_rows):
            lines[row], lines[row + STRIDE] = a[row], b[row]
            lines[row + 2 * STRIDE], lines[row + 3 * STRIDE] = c[row], d[row]


@kernel
def project(
    places: Places,
    n_rows: int,
    centre: Array,
    weights: Array,
    tile: Array,
    made: Array,
    start: int,
    out: Array,
) -> bool:
    """Fill (outputs x rows) from `start`. Returns whether any result is not finite."""
    broken = False
    for first in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - first)
        _fill(places, first, size, centre, tile)
        _multiply(weights, tile, size, made)
        broken |= _store(made, size, start + first, out)
    return broken


@stage
def _descend(gram: Array, n_rows: int, slopes: Array, found: Array, least: Array) -> bool:
    """One sweep over the coordinates. A row rests once its `least` step of note is infinite."""
    steps, moved = scratch(np.float64), scratch(np.float64)
    for row in range(n_rows):
        moved[row] = 0.0
    for i in range(len(gram)):
        line, own, inverse = found[i * STRIDE :], slopes[i * STRIDE :], 1 / gram[i, i]
        for row in range(n_rows):
            step = max(-line[row], -own[row] * inverse)
            steps[row] = choose(least[row] < np.inf, step, 0.0)
            line[row] += steps[row]
            moved[row] = max(moved[row], abs(steps[row]))
        for j in range(len(gram)):
            other, weight = slopes[j * STRIDE :], gram[i, j]
            for row in range(n_rows):
                other[row] += weight * steps[row]
    busy = False
    for row in range(n_rows):
        least[row] = choose(moved[row] > least[row], least[row], np.inf)
        busy |= least[row] < np.inf
    return busy


@kernel
def keep_positive(gram: Array, slopes: Array, found: Array, solved: Array) -> None:
    """Turn least-squares solutions, (unknowns x rows), into the best without a negative number.

    `gram` has a positive diagonal. `slopes` and `found` are tiles.
    """
    least = scratch(np.float64)
    for first in range(0, solved.shape[1], 64):
        size = min(64, solved.shape[1] - first)
        for row in range(size):
            least[row] = 0.0
        for i in range(len(gram)):
            line, own, given = found[i * STRIDE :], slopes[i * STRIDE :], solved[i, first:]
            for row in range(size):
                line[row], own[row] = max(given[row], 0.0), 0.0
                least[row] = max(least[row], TOLERANCE * line[row])
            for j in range(len(gram)):
                given, weight = solved[j, first:], gram[i, j]
                for row in range(size):
                    own[row] += weight * max(-given[row], 0.0)
        for _ in range(MOST_SWEEPS):
            if not _descend(gram, size, slopes, found, least):
                break
        _store(found, size, first, solved)


@kernel
def find_nearest(
    places: Places,
    centre: Array,
    points: Array,
    halves: Array,
    tile: Array,
    made: Array,
    scores: Array,
    out: Array,
) -> None:
    """Fill (rows x k) with the numbers of the nearest points, which are centred and padded.

    `halves` has half their squared lengths, `made` has 16 lines, and `scores` is (BLOCK x k).
    """
    worst, last = scratch(np.float64), out.shape[1] - 1
    for first in range(0, len(out), BLOCK):
        size = min(BLOCK, len(out) - first)
        _fill(places, first, size, centre, tile)
        for row in range(size):
            worst[row] = np.inf
            for place in range(last + 1):
                scores[row, place], out[first + row, place] = np.inf, 0
        for low in range(0, len(halves), 16):
            _multiply(points[low : low + 16], tile, size, made)
            for point in range(low, min(low + 16, len(halves))):
                line, half = made[u64((point - low) * STRIDE) :], halves[point]
                for row in range(size):
                    score = half - line[row]
                    if score < worst[row]:
                        own, numbers, place = scores[row], out[first + row], last
                        while place and own[place - 1] > score:
                            own[place], numbers[place] = own[place - 1], numbers[place - 1]
                            place -= 1
                        own[place], numbers[place] = score, point
                        worst[row] = own[last]
