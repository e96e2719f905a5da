import pytest

import hotcol as hc
from benchmarks import peers
from benchmarks.cases import agrees_with, key_cases
from benchmarks.data import make_table


@pytest.mark.parametrize("n_columns", [1, 8])
@key_cases(many_levels_goal=8)
def test_frequency(race, kind, n_levels, goal, n_columns):
    table = make_table(kind, n_levels, n_columns)

    def ours():
        return hc.FrequencyEncoder().fit_transform(table)

    race(ours, peers.frequencies(table, dense=kind == "dense-int"), goal, agrees_with(ours(), 1e-8))
