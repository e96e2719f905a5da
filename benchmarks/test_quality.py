"""Held-out scores of two models on public tables, with each library's default target encoding."""

import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from category_encoders import CatBoostEncoder, TargetEncoder
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import preprocessing
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import hotcol as hc
from benchmarks.data import N_ROWS

SMOKE = "HOTCOL_BENCH_ROWS" in os.environ
MARGIN = 0.003
# Split seeds count from 0; the smoothing rule was chosen on those from 100. Salaries is small, and
# its boosted scores differ by chance about 0.008 a split.
SPLITS = {"Amazon access": 10, "salaries": 50, "open payments": 10, "Adult": 10}
ENCODERS = {
    "hotcol": lambda kind: hc.TargetEncoder(),
    # Left to guess, it would take whole-number targets for classes.
    "scikit-learn": lambda kind: preprocessing.TargetEncoder(target_type=kind),
    "ce.Target": lambda kind: TargetEncoder(),
    "ce.CatBoost": lambda kind: CatBoostEncoder(),
}
PACKAGES = ["hotcol", "scikit-learn", "category_encoders", "lightgbm"]


def load(name):
    """A table's categorical columns as text, its numeric columns, and its target."""
    folder = Path(os.environ.get("HOTCOL_TEST_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("HOTCOL_TEST_DATA names no folder")
    if name == "Amazon access":
        X = pd.read_csv(folder / "amazon_access_train.csv.gz", dtype=str)
        y = X.pop("ACTION") == "1"
    elif name == "salaries":
        X = pd.read_csv(folder / "employee_salaries.csv.gz").drop(columns="date_first_hired")
        y = X.pop("current_annual_salary")
    elif name == "open payments":
        X = pd.read_csv(folder / "open_payments.csv.gz")
        y = X.pop("status") == "allowed"
    else:
        X = pd.read_csv(folder / "adult.data.gz", header=None, skipinitialspace=True)
        X, y = X.drop(columns=14).add_prefix("x"), X[14] == ">50K"
    rows = np.random.default_rng(0).permutation(len(y))[: N_ROWS // 10] if SMOKE else slice(None)
    X, y = X.iloc[rows], y.to_numpy()[rows]
    return X.select_dtypes(exclude="number").fillna("missing"), X.select_dtypes("number"), y


def split(y, seed):
    """Shuffled row numbers, as CatBoostEncoder needs: 75% to train on and the rest to score."""
    return train_test_split(np.arange(len(y)), test_size=0.25, random_state=seed)


def held_out_scores(encoder, levels, numbers, y, seed):
    """The boosted and the linear model's AUC, or R2 for a numeric target."""
    binary, (train, test) = y.dtype == bool, split(y, seed)
    y = y.astype(int) if binary else y
    np.random.seed(seed)  # scikit-learn's default folds draw from it
    step = ENCODERS[encoder]("binary" if binary else "continuous")
    fitted = step.fit_transform(levels.iloc[train].reset_index(drop=True), y[train])
    X = np.column_stack([fitted, numbers.iloc[train]])
    new = np.column_stack([step.transform(levels.iloc[test]), numbers.iloc[test]])
    boosted = (LGBMClassifier if binary else LGBMRegressor)(n_jobs=1, verbose=-1)
    linear = LogisticRegression(max_iter=1000) if binary else Ridge()
    models = [boosted, make_pipeline(preprocessing.StandardScaler(), linear)]
    if binary:
        return [roc_auc_score(y[test], m.fit(X, y[train]).predict_proba(new)[:, 1]) for m in models]
    return [r2_score(y[test], m.fit(X, y[train]).predict(new)) for m in models]


def compare(name):
    """Each encoder's mean score by model, and hotcol's lead over the best peer, split by split."""
    table, seeds = load(name), range(1 if SMOKE else SPLITS[name])
    scores = np.array([[held_out_scores(e, *table, seed) for e in ENCODERS] for seed in seeds])
    for model, by_split in zip(("boosted", "linear"), np.moveaxis(scores, 2, 0), strict=True):
        by_split = pd.DataFrame(by_split, columns=list(ENCODERS))
        means = by_split.mean()
        leads = by_split["hotcol"] - by_split[means.drop("hotcol").idxmax()]
        yield f"{name}, {model}", {**means, "lead": leads.mean(), "std. error": leads.sem()}


def show(capsys, title, text):
    with capsys.disabled():
        print(f"\n\n{title}\n{text}\n")


def test_quality_of_default_target_encoding(capsys):
    cases = pd.DataFrame(dict(case for name in SPLITS for case in compare(name))).T
    means = cases[list(ENCODERS)].mean()
    lead = means["hotcol"] - means.drop("hotcol").max()
    table = pd.concat([cases, pd.DataFrame({**means, "lead": lead}, index=["mean"])])
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    text = table.to_string(float_format="{:.4f}".format, na_rep="")
    show(capsys, f"Held-out AUC (salaries: R2) and the lead over the best peer; {versions}", text)
    assert (cases["hotcol"] > 0.5).all()
    if not SMOKE:
        assert lead > 0
        assert cases["lead"].min() > -MARGIN
