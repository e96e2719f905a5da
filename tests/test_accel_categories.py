import category_encoders as library
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.differential import KINDS, lifecycle, same, tables
from tests.test_accel_sklearn import options

POLICIES = ["value", "return_nan", "error"]
SHARED = {
    "handle_unknown": POLICIES,
    "handle_missing": POLICIES,
    "drop_invariant": [False, False, True],
}
WITH_INDICATOR = SHARED | {
    key: [*POLICIES, "indicator"] for key in ("handle_unknown", "handle_missing")
}
NOISE = {"sigma": [0.1], "random_state": [3]}
ENCODERS = {
    "Ordinal": options(
        **SHARED | {"handle_unknown": [*POLICIES, -7]}, index_start=[0], min_group_size=[4]
    ),
    "OneHot": options(**WITH_INDICATOR, use_cat_names=[True]),
    "Binary": options(**WITH_INDICATOR, return_df=[False]),
    "Count": options(**SHARED, normalize=[True], min_group_size=[4]),
    "Hashing": options(n_components=[3], hash_method=["sha256"]).map(
        lambda own: own | {"max_process": 1}
    ),
    "Target": options(**SHARED, min_samples_leaf=[2]),
    "MEstimate": options(**SHARED, **NOISE, m=[0, 3], randomized=[True]),
    "WOE": options(**SHARED, **NOISE, randomized=[True]),
    "LeaveOneOut": options(**SHARED, **NOISE),
    "CatBoost": options(**SHARED, **NOISE, a=[2.5]),
}
TARGETS = st.sampled_from([int, "int8", float, bool, str])


def maker(name, frame, chosen):
    return lambda: getattr(library, f"{name}Encoder")(cols=list(frame), **chosen)


@pytest.mark.parametrize("name", ENCODERS)
@given(tables(), st.data(), TARGETS)
def test_encoders(name, data, more, target):
    train, new, y = data
    make = maker(name, train, more.draw(ENCODERS[name]))
    same(lifecycle(make, train.assign(other=1.5), new.assign(other=2.5), y.astype(target)))


@pytest.mark.parametrize("name", ENCODERS)
def test_long_columns_take_the_fast_path(name):
    picks = np.random.default_rng(0).integers(-1, 8, 33_000).tolist()
    kinds = ["str", "objects, None", "int8", "category"]
    X = pd.DataFrame({kind: KINDS[kind](picks) for kind in kinds})
    y = np.arange(len(X)) % 3 // 2
    assert same(lifecycle(maker(name, X, {}), X, X[::3], y)) - {"too small to gain"} == {"hotcol"}
