"""The same calls of scikit-learn and category_encoders, with the accelerator and without."""

import os
from pathlib import Path

import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import preprocessing as sk
from sklearn.base import clone
from sklearn.feature_extraction import FeatureHasher
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from benchmarks.clicklog import IDS, LEVELS, click_log
from benchmarks.data import N_ROWS
from benchmarks.test_importance import MODELS, SIZES, rows
from hotcol import accel
from tests.differential import assert_alike

N = max(N_ROWS // 10, 1000)
FEW_LEVELS = [name for name, levels in zip(IDS, LEVELS, strict=True) if levels < 30]
ENCODERS = {
    "Ordinal": sk.OrdinalEncoder(),
    "OneHot": sk.OneHotEncoder(),
    "Target": sk.TargetEncoder(),
    "ce.Ordinal": ce.OrdinalEncoder(),
    "ce.OneHot": ce.OneHotEncoder(),
    "ce.Binary": ce.BinaryEncoder(),
    "ce.Count": ce.CountEncoder(),
    "ce.Hashing": ce.HashingEncoder(),
    "ce.Target": ce.TargetEncoder(),
    "ce.MEstimate": ce.MEstimateEncoder(),
    "ce.WOE": ce.WOEEncoder(),
    "ce.LeaveOneOut": ce.LeaveOneOutEncoder(),
    "ce.CatBoost": ce.CatBoostEncoder(),
}
NUMERIC = {
    "bins": sk.KBinsDiscretizer(16, encode="ordinal"),
    "bins-one-hot": sk.KBinsDiscretizer(),
    "yeo-johnson": sk.PowerTransformer(),
    "box-cox": sk.PowerTransformer("box-cox"),
    "quantile": sk.QuantileTransformer(),
    "normal": sk.QuantileTransformer(output_distribution="normal"),
    "spline": sk.SplineTransformer(),
}


@pytest.fixture(scope="module")
def clicks():
    return click_log(N)


@pytest.fixture
def both_ways(race):
    def run(call, goal, tolerance=1e-9, strict=N_ROWS < 10**6):
        def plain():
            np.random.seed(0)
            return call()

        def patched():
            accel.install(strict=strict)
            try:
                return plain()
            finally:
                accel.uninstall()

        def check(_, theirs):
            ours = patched()
            if isinstance(ours, pd.DataFrame):  # by column, for the memory
                assert ours.dtypes.equals(theirs.dtypes)
                assert all(np.allclose(ours[n], theirs[n], tolerance, tolerance) for n in ours)
            else:
                assert_alike(ours, theirs, tolerance)

        race(patched, {"unpatched": plain}, goal, check)

    return run


def fitting(name, X, y):
    options = {"cols": list(X)} if name.startswith("ce.") else {}
    return lambda: clone(ENCODERS[name]).set_params(**options).fit_transform(X, y)


@pytest.mark.parametrize(
    ("name", "library"),
    [(n, own) for n in ENCODERS for own in ("pandas", "Polars") if own == "pandas" or "." not in n],
)
def test_accel_ids(both_ways, clicks, name, library):
    """category_encoders takes no Polars, and its one-hot holds a table of levels x levels."""
    ids = clicks.select(FEW_LEVELS if name == "ce.OneHot" else IDS)
    X = ids.to_pandas() if library == "pandas" else pl.from_arrow(ids)
    both_ways(fitting(name, X, clicks["label"].to_numpy()), 10 if "." in name else 15)


@pytest.mark.parametrize("form", ["str", "objects", "integers"])
@pytest.mark.parametrize("name", [*ENCODERS, "Label"])
def test_accel_one_column(both_ways, clicks, name, form):
    column = clicks["c6" if name == "ce.OneHot" else "c7"].to_pandas()
    if form != "str":
        column = (
            column.astype(object) if form == "objects" else column.map(lambda id_: int(id_, 16))
        )
    if name == "Label":
        both_ways(lambda: sk.LabelEncoder().fit_transform(column), 3)
    else:
        both_ways(fitting(name, column.to_frame("c"), clicks["label"].to_numpy()), 3)


@pytest.mark.parametrize("name", NUMERIC)
def test_accel_numbers(both_ways, name):
    X = np.random.default_rng(0).lognormal(size=(N, 4))
    tolerance = 1e-6 if isinstance(NUMERIC[name], sk.PowerTransformer) else 1e-9
    both_ways(lambda: clone(NUMERIC[name]).fit_transform(X), 4, tolerance)


@pytest.mark.parametrize("form", ["lists", "dicts-of-text", "dicts-of-numbers", "mixed-dicts"])
def test_accel_hasher(both_ways, clicks, form):
    ids = clicks.select(["c1", "c2", "c3", "c5", "c6", "c7"])
    records = (
        ids.append_column("n", clicks["i1"]).to_pylist() if "mixed" in form else ids.to_pylist()
    )
    if form in ("lists", "dicts-of-numbers"):
        records = [list(row.values()) for row in records]
        records = records if form == "lists" else [dict.fromkeys(row, 0.5) for row in records]
    hasher = FeatureHasher(input_type="string" if form == "lists" else "dict")
    both_ways(lambda: hasher.transform(records), 3 if form == "lists" else 1.5)


@pytest.mark.parametrize("name", ["boosting", "logistic"])
def test_accel_importance(both_ways, name):
    model, scoring, goal = MODELS[name]
    X, y = rows(SIZES["20k"], 0, classes=name == "logistic")
    model.fit(X, y)
    both_ways(lambda: permutation_importance(model, X, y, scoring=scoring), goal)


@pytest.mark.parametrize("name", [*ENCODERS, *NUMERIC])
def test_accel_100_rows(race, clicks, name):
    """Installing is outside the timing here, as it takes as long as such a call."""
    X, y = clicks[:100].select(IDS[:4]).to_pandas(), clicks["label"].to_numpy()[:100]
    numbers = np.random.default_rng(0).lognormal(size=(100, 4))
    call = (
        fitting(name, X, y)
        if name in ENCODERS
        else lambda: clone(NUMERIC[name]).fit_transform(numbers)
    )

    def often(switch):
        switch()
        return [call() for _ in range(20 if N_ROWS > 10**6 else 1)]

    race(lambda: often(accel.install), {"unpatched": lambda: often(accel.uninstall)}, 0.95)
    accel.uninstall()


def test_accel_pipeline(both_ways):
    path = Path(os.environ.get("HOTCOL_TEST_DATA", "no such folder"), "open_payments.csv.gz")
    if not path.exists():
        pytest.skip("HOTCOL_TEST_DATA names no folder")
    X = pd.read_csv(path).sample(frac=1, random_state=0)[:N].reset_index(drop=True)
    y = X.pop("status")
    model = make_pipeline(sk.TargetEncoder(), sk.QuantileTransformer(), LogisticRegression())
    both_ways(lambda: cross_val_score(model, X, y, scoring="roc_auc"), None, 1e-4, strict=False)
