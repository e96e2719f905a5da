import pytest

import hotcol as hc
from benchmarks import peers
from benchmarks.data import make_table
from tests.reference import bucket


@pytest.mark.parametrize("n_columns", [1, 8])
@pytest.mark.parametrize(
    ("kind", "rivals", "goal"),
    [
        pytest.param("8-byte", peers.polars_hashes, 1.5, id="8-byte"),
        pytest.param("1-to-60-byte", peers.xxh3_hashes, 2, id="1-to-60-byte"),
        pytest.param("sparse-int", peers.polars_hashes, 1, id="int64"),
    ],
)
def test_hash(race, kind, rivals, goal, n_columns):
    table = make_table(kind, 10**6, n_columns)
    head = hc.HashEncoder().fit_transform(table)["c0"][-1000:].to_pylist()
    assert head == [bucket(value, "c0") for value in table["c0"][-1000:].to_pylist()]
    race(lambda: hc.HashEncoder().fit_transform(table), rivals(table), goal)
