"""Frequencies

`fit_transform` of 10 million rows in memory, by kind of key, levels and columns. At a million
levels the time goes to cache misses, and to adding new levels, which one thread does.
"""

import pytest

from benchmarks.cases import key_cases
from benchmarks.data import make_work
from hotcol.bench.categories import frequencies


@pytest.mark.parametrize("n_columns", [1, 8])
@key_cases(many_levels_goal=8)
def test_frequency(race_case, kind, n_levels, goal, n_columns):
    work = make_work(kind, n_levels, n_columns)
    race_case(frequencies(work).only("pyarrow", "np.", "Polars", "DuckDB"), work, goal)
