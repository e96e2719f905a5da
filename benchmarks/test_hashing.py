"""Hashes

`fit_transform` of 10 million rows in memory, by kind of key and columns. Polars' own hash does less
work on a short key than XXH3, and may change between its versions.
"""

import pytest

import hotcol as hc
from benchmarks.data import make_work
from hotcol.bench.categories import hashes
from tests.reference import bucket


@pytest.mark.parametrize("n_columns", [1, 8])
@pytest.mark.parametrize(
    ("kind", "rival", "goal"),
    [
        pytest.param("8-byte", "Polars hash", 1.5, id="8-byte"),
        pytest.param("1-to-60-byte", "polars-hash", 2, id="1-to-60-byte"),
        pytest.param("sparse-int", "Polars hash", 1, id="int64"),
    ],
)
def test_hash(race_case, kind, rival, goal, n_columns):
    work = make_work(kind, 10**6, n_columns)
    last = hc.HashEncoder().fit_transform(work.table)[0][-1000:].to_pylist()
    assert last == [bucket(value, "x0") for value in work.table[0][-1000:].to_pylist()]
    race_case(hashes(work).only(rival), work, goal)
