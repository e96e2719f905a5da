"""The columns that the benchmarks encode."""

import os

import numpy as np
import pyarrow as pa

from hotcol.bench.cases import Work
from hotcol.bench.data import random_strings

N_ROWS = int(os.environ.get("HOTCOL_BENCH_ROWS", 10_000_000))


def hex_strings(ids, missing=None):
    """A string of eight hex digits for each id."""
    digits = (ids * 2654435761 % 2**32).astype(">u4").tobytes().hex().encode()
    offsets = np.arange(0, len(digits) + 1, 8, dtype=np.int32)
    validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(digits)]
    return pa.Array.from_buffers(pa.string(), len(ids), buffers)


def _long_with_nulls(rng, n_rows, n_levels):
    ids = pa.array(rng.integers(0, n_levels, n_rows), mask=rng.random(n_rows) < 0.1)
    return random_strings(rng, n_levels, 10, 60).take(ids)


KINDS = {
    "8-byte": lambda rng, n, k: hex_strings(rng.integers(0, k, n)),
    "1-to-60-byte": lambda rng, n, k: random_strings(rng, n, 1, 60),
    "long-nulls": _long_with_nulls,
    "sparse-int": lambda rng, n, k: rng.integers(0, 2**62, k)[rng.integers(0, k, n)],
    "dense-int": lambda rng, n, k: rng.integers(0, k, n),
    "sorted": lambda rng, n, k: hex_strings(np.sort(rng.integers(0, k, n))),
    "distinct": lambda rng, n, k: hex_strings(rng.permutation(n)),
    "float": lambda rng, n, k: rng.lognormal(size=n),
}


def make_table(kind, n_levels, n_columns, n_rows=N_ROWS):
    rng = np.random.default_rng(0)
    return pa.table({f"c{n}": KINDS[kind](rng, n_rows, n_levels) for n in range(n_columns)})


def make_work(*options):
    return Work(make_table(*options).columns)


def make_labels(n_rows=N_ROWS):
    return (np.random.default_rng(1).random(n_rows) < 0.25).astype(np.int8)
