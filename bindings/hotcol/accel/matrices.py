"""Results as the libraries give them: one array of rows by columns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hotcol.accel.patching import DeclinedError
from hotcol_engine.buffers import empty
from hotcol_engine.team import Team, tiles_of
from hotcol_kernels.gather import gather, transpose
from hotcol_kernels.jit import Array


def bits_of(dtype: Any) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise DeclinedError(f"the output's type is {dtype}")
    return np.dtype(f"u{dtype.itemsize}")


def matrix(
    shape: tuple[int, int],
    dtype: Any,
    fill: Callable[[slice, Array], object],
    team: Team,
    order: str = "C",
) -> Array:
    """`fill` gets some rows, and a (columns x rows) tile to fill for them."""
    (n_rows, width), bits = shape, bits_of(dtype)
    out = empty(n_rows * width, dtype).reshape(shape if order == "C" else shape[::-1])

    def make(rows: slice) -> None:
        if width == 1:
            fill(rows, out.reshape(1, -1)[:, rows])
            return
        fill(rows, tile := empty(width * (rows.stop - rows.start), dtype).reshape(width, -1))
        if order == "C":
            transpose(tile.view(bits), rows.start, 0, out.view(bits))
        else:
            out[:, rows] = tile

    team.map(make, tiles_of(n_rows, min(max((1 << 18) // max(width, 1), 2048), 1 << 15)))
    return out if order == "C" else out.T


def gathered(
    tables: Sequence[Array],
    codes: Sequence[Array],
    team: Team,
    order: str,
    folds: Array | None = None,
) -> Array:
    """A column from each table of codes, or of (codes x folds), all of one type."""
    bits, n_folds = bits_of(tables[0].dtype), tables[0].size // len(tables[0])
    flat = [np.ascontiguousarray(table).reshape(-1).view(bits) for table in tables]

    def fill(rows: slice, tile: Array) -> None:
        for table, own, out in zip(flat, codes, tile.view(bits), strict=True):
            gather(table, own[rows], None if folds is None else folds[rows], n_folds, out)

    return matrix((len(codes[0]), len(tables)), tables[0].dtype, fill, team, order)
