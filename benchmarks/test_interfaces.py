"""Other libraries' tables, against peers that need not convert

Words of 2 to 24 letters under a power law, 3% missing, in tables that are small (1,000 x 4), tall
(2.5 million x 4) and wide (10,000 x 1,000). hotcol starts from the named library's table and
returns to it, while each peer has the table in its own form.
"""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.data import N_ROWS
from hotcol.bench import categories
from hotcol.bench.cases import Work
from hotcol.bench.data import random_strings

SHAPES = {"small": (1000, 4), "tall": (N_ROWS // 4, 4), "wide": (N_ROWS // 1000, 1000)}
LIBRARIES = {
    "pyarrow": lambda table: table,
    "Polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "categorical": lambda table: table.to_pandas(strings_to_categorical=True),
}
shapes = pytest.mark.parametrize("shape", SHAPES)


def skewed_words(shape):
    """Words of 2 to 24 letters under a power law, 3% missing."""
    (n_rows, n_columns), rng = SHAPES[shape], np.random.default_rng(0)
    words = random_strings(rng, max(n_rows // 50, 2), 2, 24)

    def column():
        ids = (len(words) ** rng.random(n_rows)).astype(int)
        return words.take(pa.array(ids, mask=rng.random(n_rows) < 0.03))

    return Work(column() for _ in range(n_columns))


@shapes
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("step", ["hashes", "frequencies", "target_means"])
def test_words(race_case, step, library, shape):
    case = getattr(categories, step)(work := skewed_words(shape))
    given = LIBRARIES[library](work.table)
    theirs, ours = (case.step.fit_transform(own, case.y) for own in (given, work.table))
    assert pa.table(theirs)[0].equals(ours[0])
    case.only("polars-hash", "pyarrow", "Polars,", *["DuckDB"] * (shape != "wide"))
    race_case(case, work, given=given)
