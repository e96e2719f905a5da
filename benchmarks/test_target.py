import pytest

import hotcol as hc
from benchmarks import peers
from benchmarks.cases import agrees_with, key_cases
from benchmarks.data import make_labels, make_table
from tests.reference import folds_of


@pytest.mark.parametrize("n_columns", [1, 8])
@key_cases(many_levels_goal=6)
def test_target(race, kind, n_levels, goal, n_columns):
    table, labels = make_table(kind, n_levels, n_columns), make_labels()
    same_smoothing = hc.TargetEncoder(smooth=peers.SMOOTH).fit_transform(table, labels)
    race(
        lambda: hc.TargetEncoder().fit_transform(table, labels),
        peers.target_means(table, labels, folds_of(len(table)), dense=kind == "dense-int"),
        goal,
        agrees_with(same_smoothing, len(table) ** -0.5),  # the peers' prior is that of all folds
    )
