"""Permutation importance beside scikit-learn at its best n_jobs, and Spearman beside SciPy."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import spearmanr
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

import hotcol as hc
from benchmarks.data import N_ROWS
from hotcol_engine.team import available_cpus

SIZES = {"20k": max(N_ROWS // 500, 60), "200k": max(N_ROWS // 50, 60)}
TREES = 100 if N_ROWS > 10**6 else 3
FOREST = {"n_estimators": TREES // 2, "max_features": "sqrt", "random_state": 0}
MODELS = {
    "forest": (ensemble.RandomForestClassifier(**FOREST), None, 10),
    "forest-r2": (ensemble.RandomForestRegressor(**FOREST), None, 10),
    "extra-trees": (ensemble.ExtraTreesClassifier(**FOREST), "roc_auc", 10),
    "boosting": (ensemble.GradientBoostingRegressor(**FOREST | {"n_estimators": TREES}), None, 10),
    "histogram": (ensemble.HistGradientBoostingClassifier(max_iter=TREES), "neg_log_loss", 10),
    "lightgbm": (LGBMRegressor(n_estimators=TREES, verbose=-1), None, 10),
    "lightgbm-auc": (LGBMClassifier(n_estimators=TREES, verbose=-1), "roc_auc", 10),
    "xgboost": (XGBClassifier(n_estimators=TREES), None, 5),
    "xgboost-r2": (XGBRegressor(n_estimators=TREES), None, 5),
    "ridge": (linear_model.Ridge(), None, 20),
    "logistic": (linear_model.LogisticRegression(), None, 20),
    "logistic-loss": (linear_model.LogisticRegression(), "neg_log_loss", 20),
    "logistic-auc": (linear_model.LogisticRegression(), "roc_auc", 20),
    "general-network": (MLPRegressor(hidden_layer_sizes=[32], max_iter=5, random_state=0), None, 1),
    "general-bayes": (GaussianNB(), None, 1),
}


def rows(n_rows, seed, classes):
    """30 features, of which ten matter, less and less."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 30))
    y = X[:, :10] @ 0.8 ** np.arange(10) + X[:, 0] * X[:, 1] + rng.normal(size=n_rows)
    return X, (y > 0).astype(int) if classes else y


def race_importance(race, model, X, y, scoring, goal):
    options = {"scoring": scoring, "random_state": 0}
    ours = hc.permutation_importance(model, X, y, **options)
    tolerance = 1e-5 if isinstance(model, XGBClassifier | XGBRegressor) else 1e-9

    def peer(n_jobs):
        return lambda: permutation_importance(model, X, y, n_jobs=n_jobs, **options)

    def check(_, theirs):
        np.testing.assert_allclose(ours.importances, theirs.importances, rtol=0, atol=tolerance)

    jobs = {1, available_cpus()} if N_ROWS > 10**6 else {1}
    peers = {f"scikit-learn, n_jobs={n}": peer(n) for n in jobs}
    race(lambda: hc.permutation_importance(model, X, y, **options), peers, goal, check, ours.path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", MODELS)
def test_importance(race, name, size):
    model, scoring, goal = MODELS[name]
    classes = model.__sklearn_tags__().estimator_type == "classifier"
    if size == "200k":  # with a fifth of the trees, or the peer would take an hour
        options = model.get_params() if goal in (5, 10) else {}
        trees = {key: options[key] for key in ("n_estimators", "max_iter") if key in options}
        model = clone(model).set_params(**{key: -(-n // 5) for key, n in trees.items()})
    model.fit(*rows(SIZES["20k"], 0, classes))
    race_importance(race, model, *rows(SIZES[size], 1, classes), scoring, goal)


def test_importance_of_a_pipeline(race):
    """pandas with text and missing values, a cross, and a model on their encodings."""

    def table(seed):
        X, y = rows(SIZES["20k"], seed, classes=True)
        frame = pd.DataFrame(np.where(X > 2, np.nan, X)).add_prefix("x")
        return frame.assign(**{f"x{n}": (X[:, n] * 9).astype(int).astype(str) for n in range(8)}), y

    plan = hc.Plan([hc.Cross(["x0", "x1"]), hc.TargetEncoder(), hc.Imputer()])
    model = make_pipeline(plan, MODELS["histogram"][0]).fit(*table(0))
    race_importance(race, model, *table(1), None, 10)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("form", ["NumPy", "Polars with ties", "pandas with gaps"])
def test_spearman(race, form, size):
    X = rows(SIZES[size], 0, False)[0].cumsum(axis=1)
    table, peers = X, {"SciPy": lambda: spearmanr(X).statistic}
    if form == "Polars with ties":
        table = pl.DataFrame(X := np.asfortranarray(X.round(1)))
    elif form == "pandas with gaps":
        table = pd.DataFrame(np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X))
        peers = {"pandas": lambda: table.corr("spearman").to_numpy()}
    ours = hc.correlation_clusters(table).correlation
    check = lambda _, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-12)  # noqa: E731
    race(lambda: hc.correlation_clusters(table).groups, peers, 5, check)
