"""Target means from only the labels that were known before each row."""

import numpy as np

from hotcol_kernels.jit import Array, Word, i64, kernel, u64
from hotcol_kernels.machine import AHEAD, address_of, choose, prefetch
from hotcol_kernels.tally import add_row


@kernel
def sweep(
    times: Array,
    codes: Array,
    row: int,
    delay: Word,
    known_times: Array,
    known_codes: Array,
    cells: Array,
    values: Array | None,
    weights: Array | None,
    known: int,
    sums: Array,
    smooth: float,
    out: Array,
) -> tuple[int, int]:
    """Encode from `row` on, after counting the labels from `known` on that are older than `delay`.

    Needs all in time order. `sums` is (codes x cells), and code 0 holds all levels together. `out`
    gets the means of the last cells, then the last one's prior: NaN before any label is known.
    Stops at the end of either run of rows, and returns how far it came in each.
    """
    width = sums.shape[1]
    n_counts, n_outputs = 1 if values is not None else width, len(out) - 1
    while row < len(times):
        while known < len(known_times) and times[row] - known_times[known] > delay:
            prefetch(address_of(sums) + 8 * width * known_codes[min(known + AHEAD, len(cells) - 1)])
            if cells[known] < width:
                add_row(sums[known_codes[known]], u64(cells[known]), values, weights, known)
                add_row(sums[0], u64(cells[known]), values, weights, known)
            known += 1
        if known == len(known_times):
            break
        prefetch(address_of(sums) + 8 * width * codes[min(row + AHEAD, len(codes) - 1)])
        code, count, total = codes[row], 0.0, 0.0
        for cell in range(n_counts):
            count, total = count + sums[code, cell], total + sums[0, cell]
        for output in range(n_outputs):
            cell = width - n_outputs + output
            prior = choose(total > 0, sums[0, cell] / total, np.nan)
            mean = (sums[code, cell] + smooth * prior) / (count + smooth)
            out[output, row], out[n_outputs, row] = choose(count > 0, mean, prior), prior
        row += 1
    return i64(row), i64(known)


@kernel
def mean_earlier(codes: Array, values: Array, sums: Array, out: Array) -> None:
    """Give each row the mean of the earlier rows of its code, whose sum and count it adds to."""
    for row in range(len(codes)):
        prefetch(address_of(sums) + 16 * codes[min(row + AHEAD, len(codes) - 1)])
        own = sums[codes[row]]
        out[row], own[0], own[1] = own[0] / own[1], own[0] + values[row], own[1] + 1
