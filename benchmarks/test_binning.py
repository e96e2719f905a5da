"""Quantile bins

`fit_transform` of 10 million rows in memory, by bins and columns.
"""

import pytest

from benchmarks.data import make_work
from hotcol.bench import numbers


@pytest.mark.parametrize("n_columns", [1, 8])
@pytest.mark.parametrize(("bins", "goal"), [(16, 2), (256, 2.5)], ids=["16", "256"])
def test_bins(race_case, bins, goal, n_columns):
    work = make_work("float", 0, n_columns)
    race_case(numbers.bins(work, bins), work, goal)
