"""The scores of a linear model, with one term changed at a time."""

from hotcol_kernels.jit import Array, i64, kernel, u64
from hotcol_kernels.machine import address_of, prefetch

_AHEAD = 12  # rows


@kernel
def change_terms(
    values: Array, source: Array, column: int, weights: Array, scores: Array, orders: Array,
    first: int, out: Array,
) -> None:  # fmt: skip
    """Fill (rows x 1 + orders x terms): each row's score, then for each order its score if one
    term took its value from the source's row that the order names. The terms start at `column`.
    """
    n_terms, n_bytes = len(weights), len(weights) * source.itemsize
    for row in range(len(out)):
        own, score, cells = values[first + row, column:], scores[first + row], out[row]
        cells[0], later = score, min(first + row + _AHEAD, orders.shape[1] - 1)
        for lane in range(len(orders)):
            ahead = address_of(source) + i64(orders[lane, later]) * source.strides[0]
            for byte in range(0, n_bytes + 63, 64):
                prefetch(ahead + column * source.itemsize + byte)
            other, changed = (
                source[u64(orders[lane, first + row]), column:],
                cells[1 + lane * n_terms :],
            )
            for term in range(n_terms):
                changed[term] = score + weights[term] * (other[term] - own[term])
