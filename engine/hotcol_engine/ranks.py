"""Spearman's correlation. Ties share their mean rank, and a pair uses the rows that both have."""

import numpy as np

from hotcol_engine.buffers import empty, for_kernel, zeros
from hotcol_engine.columns import Column, length
from hotcol_engine.deriving import room_for
from hotcol_engine.errors import HotcolError
from hotcol_engine.numbers import all_wide_integers, as_floats, is_valid, numbers_of
from hotcol_engine.sorting import sorting_order
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array
from hotcol_kernels.ranks import correlate_shared, number_values, rank_rows
from hotcol_kernels.sorting import order_floats

_LEAST_SHARED = 10  # rows, or half of all: any two rows correlate perfectly
MAX_ROWS = 2**30


def _numbered(column: Column, numbers: Array) -> int:
    """Number each row's value from 1, in rising order, and missing ones 0. Returns the last."""
    if all_wide_integers(column) and len({chunk.type for chunk in column}) == 1:
        keys, present = np.concatenate([numbers_of(c).values for c in column]), is_valid(column)
    else:
        present = (keys := as_floats(column)) == keys
        order_floats(keys := keys.view(np.int64))
    if present.all():
        return number_values(for_kernel(keys), sorting_order(keys), numbers)
    rows, numbers[:] = np.flatnonzero(present), 0
    return number_values(for_kernel(keys), rows.take(sorting_order(keys.take(rows))), numbers)


def spearman(columns: list[Column], team: Team) -> tuple[Array, Array]:
    """The matrix, and each column's number of values. A pair without a correlation has NaN."""
    if (n_rows := length(columns[0])) > MAX_ROWS:
        raise HotcolError(f"Up to {MAX_ROWS:,} rows can be ranked. Give a sample_size.")
    shape = (len(columns), n_rows)
    ranks, numbers = (room_for(*shape[::-1], dtype).reshape(shape) for dtype in (float, np.uint32))

    def rank(place: int) -> tuple[int, int]:
        last = _numbered(columns[place], numbers[place])
        rank_rows(numbers[place], empty(last + 1, np.int32), ranks[place])
        return last, int(np.count_nonzero(numbers[place]))

    lasts, n_present = np.array(team.map(rank, range(len(columns)))).T
    products = ranks @ ranks.T
    with np.errstate(invalid="ignore"):
        rho = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    gaps = n_present < n_rows

    def correlate(left: int) -> None:
        room = zeros(2 * (int(lasts.max()) + 1), np.int32).reshape(2, -1)
        for right in np.flatnonzero(gaps[:left] | gaps[left]):
            own = room[0, : lasts[left] + 1], room[1, : lasts[right] + 1]
            value, n_shared = correlate_shared(numbers[left], numbers[right], *own)
            enough = n_shared >= min(_LEAST_SHARED, n_rows / 2)
            rho[left, right] = rho[right, left] = value if enough else np.nan

    team.map(correlate, range(len(columns) - 1, 0, -1) if gaps.any() else [])
    return rho.clip(-1, 1), n_present
