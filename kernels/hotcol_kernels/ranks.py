"""Ranks, doubled and centred so that they are whole numbers that add up to 0."""

import numpy as np

from hotcol_kernels.jit import Array, i64, kernel, stage, u64


@kernel
def number_values(values: Array, order: Array, numbers: Array) -> int:
    """Give the rows in `order`, which sorts them, their value's number from 1. Returns the last."""
    number, before = 0, values[0]
    for at in range(len(order)):
        value = values[u64(order[at])]
        number += i64((value != before) | (at == 0))
        numbers[u64(order[at])], before = number, value
    return number


@stage
def _rank_numbers(numbers: Array, others: Array, ranks: Array) -> int:
    """Rank the numbers among the rows where neither is 0. Returns how many those are."""
    for number in range(len(ranks)):
        ranks[number] = 0
    for row in range(len(numbers)):
        ranks[numbers[row]] += np.int32(others[row] != 0)
    n_rows, below = 0, 0
    for number in range(1, len(ranks)):
        n_rows += ranks[number]
    for number in range(1, len(ranks)):
        ranks[number], below = 2 * below + ranks[number] - n_rows, below + ranks[number]
    ranks[0] = 0
    return n_rows


@kernel
def rank_rows(numbers: Array, ranks: Array, out: Array) -> None:
    """`ranks` is room for each number and for 0, which is a missing value's number and rank."""
    _rank_numbers(numbers, numbers, ranks)
    for row in range(len(numbers)):
        out[row] = ranks[numbers[row]]


@kernel
def correlate_shared(
    left: Array, right: Array, left_ranks: Array, right_ranks: Array
) -> tuple[float, int]:
    """Spearman's rho of the rows that both have, and their number. See `rank_rows`."""
    n_rows = _rank_numbers(left, right, left_ranks)
    _rank_numbers(right, left, right_ranks)
    both = lefts = rights = 0.0
    for row in range(len(left)):
        x = np.float64(left_ranks[left[row]] * (right[row] != 0))
        y = np.float64(right_ranks[right[row]] * (left[row] != 0))
        both, lefts, rights = both + x * y, lefts + x * x, rights + y * y
    return both / np.sqrt(lefts * rights), n_rows
