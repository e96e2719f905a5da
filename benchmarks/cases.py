"""The keys that the frequency and the target benchmarks share."""

import pytest


def key_cases(many_levels_goal):
    cases = [("8-byte", 10**3, 3), ("8-byte", 10**6, many_levels_goal), ("distinct", 0, 1.5)]
    for kind, goal in [
        ("sparse-int", 2.5),
        ("long-nulls", 2.5),
        ("dense-int", 1.5),
        ("sorted", 1.5),
    ]:
        cases += [(kind, 10**3, goal), (kind, 10**6, goal)]
    params = [
        pytest.param(
            kind, levels, goal, id=f"{kind}-{levels:.0e}".replace("+0", "") if levels else kind
        )
        for kind, levels, goal in cases
    ]
    return pytest.mark.parametrize(("kind", "n_levels", "goal"), params)
