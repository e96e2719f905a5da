"""Columns to compare on, when the user brings none."""

from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_kernels.jit import Array


def random_strings(rng: Any, n_strings: int, shortest: int, longest: int) -> pa.Array:
    offsets = np.cumsum(np.r_[0, rng.integers(shortest, longest + 1, n_strings)], dtype=np.int32)
    letters = rng.integers(ord("a"), ord("z") + 1, offsets[-1], dtype=np.uint8)
    return pa.StringArray.from_buffers(n_strings, pa.py_buffer(offsets), pa.py_buffer(letters))


def words(n_rows: int, n_columns: int, n_levels: int, missing: float = 0.05) -> list[pa.Array]:
    """Of 3 to 18 letters. A level's share falls as the root of its rank."""
    rng = np.random.default_rng(2)
    levels = random_strings(rng, n_levels, 3, 18)

    def column() -> pa.Array:
        ids = (n_levels * rng.random(n_rows) ** 2).astype(np.int32)
        return levels.take(pa.array(ids, mask=rng.random(n_rows) < missing))

    return [column() for _ in range(n_columns)]


def amounts(n_rows: int, n_columns: int, missing: float = 0) -> list[Array]:
    """Skewed, above 0 and with a factor in common. NaN where missing."""
    rng = np.random.default_rng(3)
    common = rng.gamma(4, 0.25, n_rows)
    values = rng.gamma(2, 1.5, (n_columns, n_rows)) * common
    if missing:
        values[rng.random(values.shape) < missing] = np.nan
    return list(values)
