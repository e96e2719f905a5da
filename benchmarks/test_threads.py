"""Two threads against one

`fit_transform` of 10 million rows in memory, by levels and columns.
"""

import pytest

import hotcol as hc
from benchmarks.data import make_labels, make_table

WORK = {
    "hash": (hc.HashEncoder, "8-byte", 10**6),
    "frequency-1e3": (hc.FrequencyEncoder, "8-byte", 10**3),
    "frequency-1e6": (hc.FrequencyEncoder, "8-byte", 10**6),
    "target-1e3": (hc.TargetEncoder, "8-byte", 10**3),
    "target-1e6": (hc.TargetEncoder, "8-byte", 10**6),
    "bins": (hc.Binner, "float", 0),
}


@pytest.mark.parametrize(("n_columns", "goal"), [(1, 1.5), (39, 1.7)], ids=["1", "39"])
@pytest.mark.parametrize("work", WORK)
def test_two_threads(race, work, n_columns, goal):
    step, kind, n_levels = WORK[work]
    table, labels = make_table(kind, n_levels, n_columns), make_labels()

    def on(threads):
        return step(threads=threads).fit_transform(table, labels)

    def check(_, answer):
        assert answer.equals(on(2))

    race(lambda: on(2), {"one thread": lambda: on(1)}, goal, check)
