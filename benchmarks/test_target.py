"""Five-fold target means

The same keys. The peers are handed their folds and a fixed smoothing, while hotcol makes both.
"""

import pytest

from benchmarks.cases import key_cases
from benchmarks.data import make_work
from hotcol.bench.categories import target_means


@pytest.mark.parametrize("n_columns", [1, 8])
@key_cases(many_levels_goal=6)
def test_target(race_case, kind, n_levels, goal, n_columns):
    work = make_work(kind, n_levels, n_columns)
    case = target_means(work).only("pyarrow", "np.", "Polars", "DuckDB")
    case.step.memory_limit = case.like.memory_limit = "20 GB"  # whatever the peers hold
    race_case(case, work, goal)
