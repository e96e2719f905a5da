"""Write a synthetic click log shaped like Criteo's: python -m benchmarks.clicklog FOLDER ROWS

A label, 13 skewed counts (i1..i13) and 26 ids of eight hex digits (c1..c26), with nulls. The ids
follow a power law, and the label depends on c1, c2 and i1.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.data import hex_strings

IDS = [f"c{n}" for n in range(1, 27)]
COUNTS = [f"i{n}" for n in range(1, 14)]
LEVELS = (
    1500, 600, 10_000_000, 2_000_000, 300, 24, 12_000, 600, 3, 90_000, 5700, 8_000_000, 3200,
    27, 15_000, 5_000_000, 10, 5600, 2200, 4, 7_000_000, 18, 15, 280_000, 100, 140_000,
)  # fmt: skip
ROWS_PER_FILE = 1_000_000


def click_log(n_rows, seed=0, part=0, names=(*COUNTS, *IDS)):
    """The label, and those of the other columns that are named."""
    rng, needed = np.random.default_rng([seed, part]), {*names, "c1", "c2", "i1"}
    counts = {
        name: rng.lognormal(1 + n / 3, 1.5, n_rows).astype(np.int32)
        for n, name in enumerate(COUNTS)
        if name in needed
    }
    ids = {
        name: ((levels + 1) ** rng.random(n_rows)).astype(np.int64)
        for name, levels in zip(IDS, LEVELS, strict=True)
        if name in needed
    }
    logit = np.sin(ids["c1"]) + np.cos(ids["c2"]) + 0.3 * np.log1p(counts["i1"]) - 1.5
    table = {"label": (rng.logistic(size=n_rows) < logit).astype(np.int8)}
    for n, name in enumerate(COUNTS):
        if name in names:
            table[name] = pa.array(counts[name], mask=rng.random(n_rows) < 0.2 * (n % 3))
    for n, name in enumerate(IDS):
        if name in names:
            table[name] = hex_strings(ids[name], missing=rng.random(n_rows) < 0.1 * (n % 4 == 3))
    return pa.table(table)


def write_click_log(folder, n_rows, seed=0, names=(*COUNTS, *IDS)):
    def write(part):
        table = click_log(min(ROWS_PER_FILE, n_rows - part * ROWS_PER_FILE), seed, part, names)
        pq.write_table(table, folder / f"part-{part:05}.parquet")

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(min(os.cpu_count(), 4)) as pool:
        list(pool.map(write, range(-(-n_rows // ROWS_PER_FILE))))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    write_click_log(Path(sys.argv[1]), *map(int, sys.argv[2:]))
