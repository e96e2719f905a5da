import pytest

import hotcol as hc
from benchmarks import peers
from benchmarks.cases import agrees_with
from benchmarks.data import make_table


@pytest.mark.parametrize("n_columns", [1, 8])
@pytest.mark.parametrize(("bins", "goal"), [(16, 2), (256, 2.5)], ids=["16", "256"])
def test_bins(race, bins, goal, n_columns):
    table = make_table("float", 0, n_columns)

    def ours():
        return hc.Binner(bins=bins).fit_transform(table)

    # Each draws its own sample, so a value near an edge may land next door.
    race(ours, peers.quantile_bins(table, bins), goal, agrees_with(ours(), 1 + bins // 100))
