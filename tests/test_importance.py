import io
import pickle
import sys

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, inspection, linear_model, preprocessing, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import hotcol as hc
from examples import correlated_features, titanic_importance
from hotcol import waiting
from hotcol.steps.expansion import Interaction
from hotcol_engine.importance import scoring as passes
from tests.layouts import shops

LGBM = {"n_estimators": 8, "verbose": -1, "n_jobs": 1}
XGB = {"n_estimators": 8, "n_jobs": 1}
FOREST = {"n_estimators": 6, "random_state": 0}


def rows(n_classes=0, n_rows=400, seed=0, gaps=False):
    """With ties, zeros and two columns that do not matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 1:3] = X[:, 1:3].round()
    y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 2] + rng.normal(size=n_rows) / 2
    X[(rng.random(X.shape) < 0.1) & gaps] = np.nan
    return X, np.digitize(y, [0, 1][: n_classes - 1]) if n_classes else np.abs(y)


def compare(model, X, y, path, tolerance=1e-9, **options):
    options = {"random_state": 3, "n_repeats": 2} | options
    before = pickle.dumps(X)
    ours = hc.permutation_importance(model, X, y, **options)
    assert pickle.dumps(X) == before
    dense = X.toarray() if sparse.issparse(X) else X
    theirs = inspection.permutation_importance(model, dense, y, **options)
    several = isinstance(ours, dict)
    for key, own in ours.items() if several else [(None, ours)]:
        assert own.path == path, own.reason
        expected = theirs[key] if several else theirs
        for name in ("importances", "importances_mean", "importances_std"):
            np.testing.assert_allclose(own[name], expected[name], rtol=0, atol=tolerance)
    return ours


TREES = [
    tree.DecisionTreeRegressor(max_depth=4),
    tree.DecisionTreeClassifier(min_samples_leaf=7),
    ensemble.RandomForestRegressor(**FOREST),
    ensemble.RandomForestClassifier(min_samples_leaf=3, **FOREST),
    ensemble.ExtraTreesClassifier(**FOREST),
    ensemble.GradientBoostingRegressor(loss="huber", **FOREST),
    ensemble.GradientBoostingClassifier(**FOREST),
    ensemble.HistGradientBoostingRegressor(max_iter=6, loss="poisson"),
    ensemble.HistGradientBoostingClassifier(max_iter=6),
    lightgbm.LGBMRegressor(objective="tweedie", zero_as_missing=True, **LGBM),
    lightgbm.LGBMRegressor(boosting_type="rf", subsample=0.5, subsample_freq=1, **LGBM),
    lightgbm.LGBMClassifier(sigmoid=0.7, **LGBM),
    xgboost.XGBRegressor(objective="count:poisson", missing=0, **XGB),
    xgboost.XGBRegressor(rate_drop=0.3, **XGB),
    xgboost.XGBClassifier(**XGB),
    xgboost.XGBRFClassifier(**XGB),
]
LINEAR = [
    linear_model.LinearRegression(),
    linear_model.Lasso(0.05),
    linear_model.PoissonRegressor(),
    linear_model.LogisticRegression(),
]
SCORINGS = {
    0: ["r2", "neg_mean_squared_error", "neg_mean_absolute_error", "neg_median_absolute_error"],
    2: ["accuracy", "neg_log_loss", "roc_auc", "f1", "average_precision"],
    3: ["accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro"],
}
CASES = [
    pytest.param(model, n, id=f"{type(model).__name__}-{number}-{n}")
    for number, model in enumerate(TREES + LINEAR)
    for n in ((2, 3) if is_classifier(model) else (0,))
]


@pytest.mark.parametrize(("model", "n_classes"), CASES)
def test_models_and_scorers_match_scikit_learn(model, n_classes):
    path, name = "linear" if model in LINEAR else "trees", type(model).__name__
    gaps = path == "trees" and not name.startswith("Gradient")
    model = clone(model).fit(*rows(n_classes, gaps=gaps))
    X, y = rows(n_classes, 300, seed=1, gaps=gaps)
    tolerance, weights = 1e-5 if "XGB" in name else 1e-9, np.arange(300) % 4
    compare(model, X, y, path, tolerance, scoring=SCORINGS[n_classes], sample_weight=weights)
    compare(model, X, y, path, tolerance, scoring=SCORINGS[n_classes][:3])


@given(st.integers(2, 90), st.integers(1, 70), st.integers(1, 16), st.integers(0, 9), st.booleans())
def test_any_shape_of_table_and_tree(n_rows, n_columns, n_repeats, depth, linear):
    rng = np.random.default_rng(n_rows)
    X, y = rng.integers(0, 4, (n_rows, n_columns)) / 3, rng.normal(size=n_rows)
    model = tree.ExtraTreeRegressor(max_depth=depth or 1, random_state=0)
    model = (linear_model.Ridge() if linear else model).fit(X, y * bool(depth))
    ours = hc.permutation_importance(model, X, y, n_repeats=n_repeats)
    slow = hc.permutation_importance(model.predict, X, y, n_repeats=n_repeats, scoring=_r2)
    assert (ours.path, slow.path) == ("linear" if linear else "trees", "general")
    np.testing.assert_allclose(ours.importances, slow.importances, atol=1e-9)


def _r2(predict, X, y):
    return 1 - ((predict(X) - y) ** 2).mean() / y.var()


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=6),
        ensemble.RandomForestClassifier(categorical_features="from_dtype", **FOREST),
        lightgbm.LGBMClassifier(min_data_per_group=5, cat_smooth=1, **LGBM),
        xgboost.XGBClassifier(enable_categorical=True, **XGB),
    ],
    ids=lambda model: type(model).__name__,
)
def test_categorical_splits(model):
    def table(seed, levels):
        frame = shops(900, seed).to_pandas()[["income", "city"]]
        y = frame["city"].str.len().fillna(1) % 2 + (frame["income"] > 30_000) == 1
        return frame.assign(city=frame["city"].astype(pd.CategoricalDtype(levels))), y.astype(int)

    levels = shops(900)["city"].drop_null().unique().to_pylist()
    model.fit(*table(0, levels))
    found = compare(model, *table(0, levels[::-1]), "trees", 1e-5, scoring="neg_log_loss")
    assert found.table["feature"][0].as_py() == "city"
    assert found.impurity[1] > 0.1


@pytest.mark.parametrize(
    ("make", "path"), [(tree.DecisionTreeRegressor, "trees"), (tree.ExtraTreeRegressor, "general")]
)
@pytest.mark.parametrize("rare", [0, 7])
def test_a_category_too_rare_for_the_rows_that_are_checked(make, path, rare):
    X = np.c_[np.random.default_rng(0).normal(size=2560), np.full(2560, 3)]
    X[1:4, 1] = rare
    y = (X[:, 0] > 0) - 10 * (X[:, 1] == rare)
    model = make(categorical_features=[1], random_state=0).fit(X, y)
    X[4:7, 1] = [5, np.nan, rare]
    compare(model, X, y, path)


def test_values_first_missing_after_the_fit_and_early_stopping():
    X, y = rows(seed=1, gaps=True)
    stopping = {"early_stopping_rounds": 2, "learning_rate": 1, "n_estimators": 50, "n_jobs": 1}
    stopped = xgboost.XGBRegressor(**stopping).fit(*rows(), eval_set=[(X, y)], verbose=False)
    compare(stopped, X, y, "trees", 1e-5)
    compare(lightgbm.LGBMRegressor(**LGBM).fit(*rows()), X, y, "trees")


@pytest.mark.parametrize("model", [ensemble.GradientBoostingRegressor(**FOREST), LINEAR[0]])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_the_model_refuses_is_refused(model, value):
    X, y = rows(n_rows=2000)
    model.fit(X, y)
    X[1001, 3] = value
    with pytest.raises(ValueError, match="Input X contains"):
        hc.permutation_importance(model, X, y)


def test_ties_survive_in_a_linear_model(monkeypatch):
    monkeypatch.setattr(passes, "KEPT_BYTES", 20_000)
    X, y = rows(2)
    model = linear_model.LogisticRegression().fit(X := (X > 0) / 3, y)
    compare(model, X, y, "linear", scoring="roc_auc", n_repeats=9)
    compare(model, sparse.csc_array(X), y, "linear", scoring="roc_auc")


def test_text_labels_several_targets_and_other_scorers():
    X, y = rows(2)
    words = np.array(["no", "yes"])[y]
    compare(
        LinearSVC().fit(X, words), X, words, "linear", scoring={"a": "roc_auc", "b": "accuracy"}
    )
    scorer = make_scorer(fbeta_score, beta=2, pos_label="no")
    compare(clone(TREES[3]).fit(X, words), X, words, "trees", scoring=scorer)
    both = np.c_[X[:, 0], X[:, 1] ** 2]
    compare(clone(TREES[2]).fit(X, both), X, both, "trees")
    compare(linear_model.Ridge().fit(X, both), X, both, "linear")
    search = GridSearchCV(LINEAR[-1], {"C": [1, 2]}, scoring="neg_log_loss").fit(X, y)
    compare(search, X, y, "linear")


class Doubled(linear_model.Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "scoring", "reason"),
    [
        (KNeighborsRegressor(), None, "no reader"),
        (Doubled(), None, "differs"),
        (linear_model.Ridge(), lambda model, X, y: {"sum": X[:9].sum()}, "scoring calls"),
        (lightgbm.LGBMRegressor(linear_tree=True, **LGBM), None, "linear leaves"),
        (make_pipeline(PCA(2), linear_model.Ridge()), None, "what PCA makes"),
    ],
)
def test_the_general_path(model, scoring, reason):
    X, y = rows()
    found = compare(model.fit(X, y), X, y, "general", scoring=scoring)
    assert reason in (found["sum"] if scoring else found).reason


def test_boosters_and_functions():
    X, y = rows(2)
    for model in (
        lightgbm.LGBMClassifier(**LGBM).fit(X, y),
        xgboost.XGBClassifier(**XGB).fit(X, y),
    ):
        booster = model.booster_ if hasattr(model, "booster_") else model.get_booster()
        for given_as, scoring, path in [
            (booster, "neg_log_loss", "trees"),
            (booster, None, "trees"),
            (model.predict_proba, "neg_log_loss", "general"),
            (model.predict, None, "general"),
        ]:
            found = hc.permutation_importance(given_as, X, y, scoring=scoring)
            expected = hc.permutation_importance(model, X, y, scoring=scoring)
            assert found.path == path
            np.testing.assert_allclose(found.importances, expected.importances, atol=1e-6)
        assert hc.impurity_importance(booster, X) == hc.impurity_importance(model, X)


@pytest.mark.parametrize("general", [False, True])
def test_every_library_gives_the_same(general):
    X, y = rows()
    model, names = clone(TREES[2]).fit(X, y), [f"x{n}" for n in range(5)]
    expected = hc.permutation_importance(model, X, y).importances
    predict = (lambda table: model.predict(np.asarray(table))) if general else model
    frame = pd.DataFrame(X, columns=names, index=np.arange(400)[::-1] // 2)
    for table in (
        X.tolist(),
        np.asfortranarray(X),
        frame,
        pl.DataFrame(frame),
        pa.table(X.T.tolist(), names),
    ):
        with pytest.MonkeyPatch.context() as patch:
            if not general and hasattr(table, "columns"):
                patch.setattr(model, "feature_names_in_", np.array(names, object), raising=False)
            found = hc.permutation_importance(predict, table, y, threads=2)
        assert (found.names, found.path == "general") == (names, general)
        np.testing.assert_allclose(found.importances, expected, atol=1e-12)


def test_a_subsample_has_its_own_baseline():
    X, y = rows()
    for model in (tree.DecisionTreeRegressor(max_depth=1), linear_model.Lasso(0.2), Doubled(1e300)):
        ours = hc.permutation_importance(model.fit(X, y), X, y, max_samples=0.4, random_state=1)
        theirs = inspection.permutation_importance(model, X, y, max_samples=0.4, random_state=1)
        assert not ours.importances[4].any()
        shift = model.score(X, y) - ours.baseline
        np.testing.assert_allclose(ours.importances + shift, theirs.importances, atol=1e-9)


def test_copies_share_their_importance_unless_they_are_grouped():
    x = np.random.default_rng(0).normal(size=5000)
    X = pd.DataFrame({"a": x, "a2": x, "b": np.roll(x, 1), "y": x})
    model = linear_model.LinearRegression().fit(X.drop(columns="y"), x)
    found = hc.permutation_importance(model, X, "y")
    np.testing.assert_allclose(found.importances_mean, [0.5, 0.5, 0], atol=0.03)
    groups = hc.correlation_clusters(X, columns=["a*", "b"]).groups
    for given_as, name in [(groups, "a, a2"), ({"x": "a*"}, "x"), ([[0, 1]], "a, a2")]:
        found = hc.permutation_importance(model, X, "y", groups=given_as)
        assert found.names == [name, "b"]
        np.testing.assert_allclose(found.importances_mean, [2, 0], atol=0.1)


@pytest.mark.parametrize("model", [TREES[2], LINEAR[0]])
def test_groups_may_overlap(model):
    X, y = rows()
    model, groups = clone(model).fit(X, y), [[0, 1], [1, 2], [4, 2, 0]]
    ours = hc.permutation_importance(model, X, y, groups=groups)
    slow = hc.permutation_importance(model.predict, X, y, groups=groups, scoring=_r2)
    np.testing.assert_allclose(ours.importances, slow.importances, atol=1e-9)


def _plan():
    mixing = [hc.Interaction("income", "brand", op="ratio"), hc.Cross(["city", "user"], buckets=9)]
    steps = [hc.Imputer(["income", "brand"]), *mixing, hc.TargetEncoder("user"), hc.OneHotEncoder()]
    return hc.Plan([*steps, hc.Imputer(), hc.DropColumns("brand")])


def _branches(**options):
    return make_column_transformer(
        (hc.OneHotEncoder(max_levels=5), ["city"]),
        (make_pipeline(hc.Imputer(), hc.Polynomial(), StandardScaler()), ["income", "brand"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=4), ["user"]),
        (make_pipeline(SimpleImputer(), FunctionTransformer(_lagged)), ["brand"]),
        **options,
    )


def _lagged(values):
    return np.roll(values, 1, axis=0)


FRONTS = {
    "plan": lambda: [_plan()],
    "matrix": lambda: [_plan().set_output(transform="numpy"), "passthrough", StandardScaler()],
    "sparse": lambda: [_plan().set_output(transform="sparse")],
    "polars": lambda: [_plan().set_output(transform="polars")],
    "branches": lambda: [_branches()],
    "two": lambda: [hc.Clipper("income"), _branches(), hc.Spline("x0", vector=True)],
}


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize(
    ("model", "path"),
    [
        (TREES[2], "trees"),
        (linear_model.Ridge(), "linear"),
        (ensemble.BaggingRegressor(**FOREST), "general"),
    ],
)
def test_a_pipeline_is_scored_by_source_column(front, model, path):
    def table(seed):
        frame = shops(400, seed).to_pandas()
        return frame, frame.pop("label") + frame["city"].str.len().fillna(0) + frame[
            "income"
        ].isna()

    pipeline = make_pipeline(*FRONTS[front](), clone(model)).fit(*table(0))
    found = compare(pipeline, *table(1), path, 1e-5 if path == "linear" else 1e-9)
    assert found.names == ["city", "brand", "user", "income"]
    if path == "trees":
        assert found.impurity.sum() == pytest.approx(1)
        assert list(hc.impurity_importance(pipeline, table(1)[0]).values()) == list(found.impurity)


@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(add_indicator=True),
        FunctionTransformer(np.negative),
        preprocessing.KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform"),
        preprocessing.SplineTransformer(),
        preprocessing.PolynomialFeatures(),
        SelectKBest(f_regression, k=2),
        ColumnTransformer([("pca", PCA(1), [0, 1])], transformer_weights={"pca": 0.1}),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps_of_scikit_learn(step):
    X, y = rows(gaps=isinstance(step, SimpleImputer))
    found = compare(make_pipeline(step, clone(TREES[2])).fit(X, y), X, y, "trees")
    assert (found.impurity is None) == hasattr(step, "transformers")


def test_default_scores_and_single_precision():
    X, y = rows()
    compare(linear_model.PoissonRegressor().fit(X, y), X, y, "linear")
    X, y = X.astype(np.float32), X[:, 0] > 0
    model = linear_model.LogisticRegression(alpha=0.01).fit(X, y)
    compare(model, X, y, "linear", 1e-4, scoring="neg_log_loss")


def test_a_function_is_judged_by_its_scoring_and_cannot_change_the_table():
    X, y = rows(2)
    model, frame = linear_model.LogisticRegression().fit(X, y), pd.DataFrame(X)

    def shares(table):
        table[4] = 0.0
        return model.predict_proba(np.asarray(table))[:, 1]

    alone, listed = (hc.permutation_importance(shares, frame, y, scoring=s) for s in ("r2", ["r2"]))
    assert alone.baseline == listed["r2"].baseline
    assert frame[4].any()
    ranked = hc.permutation_importance(model.decision_function, X, y, scoring="roc_auc")
    expected = hc.permutation_importance(model, X, y, scoring="roc_auc")
    np.testing.assert_allclose(ranked.importances, expected.importances, atol=1e-9)


def test_impurity_refuses_columns_in_another_order():
    frame = pd.DataFrame(rows()[0], columns=list("abcde"))
    with pytest.raises(hc.HotcolError, match="another order"):
        hc.impurity_importance(clone(TREES[2]).fit(frame, rows()[1]), frame[list("edcba")])


def test_only_what_mixes_columns_is_encoded_again(monkeypatch):
    X, y = rows()
    steps = [hc.Scaler("x0"), hc.Interaction("x1", "x2", op="ratio"), hc.Imputer()]
    pipeline, calls = make_pipeline(hc.Plan(steps), clone(TREES[2])).fit(X, y), []
    for kind in (hc.Scaler, Interaction):

        def encode(self, node, batch, encode=kind.encode):
            calls.extend([type(self)] * (batch.n_rows == 400))
            return encode(self, node, batch)

        monkeypatch.setattr(kind, "encode", encode)
    hc.permutation_importance(pipeline, X, y, n_repeats=3, groups=[[1, 2], [1]])
    assert calls == [hc.Scaler, *[Interaction] * 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "auc_roc"}, "There is no scoring"),
        ({"n_repeats": 0}, "n_repeats must be a whole number"),
        ({"max_samples": 401}, "max_samples"),
        ({"max_samples": 1e-9}, "max_samples"),
        ({"groups": [["x9"]]}, "no column matches 'x9'"),
        ({"groups": [[5]]}, "no name or place"),
        ({"groups": [0, 0, 1]}, "lists each group"),
        ({"groups": ["x0", "x1"]}, "lists each group"),
        ({"y": None}, "y is needed"),
        ({"groups": {"a": []}}, "has no column"),
        ({"y": [1, 2]}, "X has 400 rows"),
        ({"y": "z"}, "not a column"),
        ({"X": "train.csv"}, "table in memory"),
        ({"model": 3}, "fitted model or a function"),
    ],
)
def test_bad_arguments(options, message):
    X, y = rows()
    with pytest.raises(hc.HotcolError, match=message):
        hc.permutation_importance(**{"model": LINEAR[0].fit(X, y), "X": X, "y": y} | options)


def test_a_long_run_shows_progress(monkeypatch, capsys):
    X, y = rows()
    model = LINEAR[0].fit(X, y)
    hc.permutation_importance(model, X, y, progress=True)
    monkeypatch.setattr(waiting, "PATIENCE", 0)
    hc.permutation_importance(model, X, y)
    assert not capsys.readouterr().err
    for own in (model, model.predict):
        hc.permutation_importance(own, X, y, progress=True)
        assert "100%" in capsys.readouterr().err


def test_names_stay_text_in_the_table_and_the_plot():
    X, y = rows()
    frame = pd.DataFrame(X, columns=["$a^^$", "b\x1b[0m", "c" * 500, "_d", "e"])
    found = hc.permutation_importance(clone(TREES[2]).fit(frame, y), frame, y)
    assert found.table.column_names == ["feature", "importance", "std", "impurity"]
    assert "\x1b" not in repr(found)
    (figure := found.plot(top=4)).savefig(io.BytesIO())
    widths = [bar.get_width() for bar in figure.axes[1].patches]
    assert widths == found.table["impurity"].to_pylist()[:4]


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match=r"hotcol\[sklearn\]"):
        hc.permutation_importance(None, None, None)


def test_the_titanic_example(data):
    held_out, training = titanic_importance.importances(data / "titanic3.csv")
    assert (training.baseline, held_out.baseline) == (1, pytest.approx(0.82, abs=0.03))
    assert held_out.names[-1] in [held_out.names[n] for n in held_out.impurity.argsort()[-3:]]
    assert held_out.table["feature"][0].as_py() == "sex"
    assert (np.abs(held_out.importances_mean[-2:]) < 0.015).all()
    assert (training.importances_mean[-2:] > held_out.importances_mean[-2:] + 0.01).all()


def test_the_breast_cancer_example():
    example = correlated_features
    assert example.forest().score(example.X_test, example.y_test) == pytest.approx(0.97, abs=0.01)
    assert example.importances().importances_mean.max() < 0.015
    for threshold, n_kept in [(1, 14), (2, 8)]:
        kept, accuracy = example.selection(threshold)
        assert len(kept) == n_kept
        assert accuracy > 0.94


def test_a_big_endian_frame_scores_as_a_native_one():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=list("abc"))
    model = KNeighborsRegressor().fit(X, X["a"])
    found = [
        hc.permutation_importance(model, own, X["a"], random_state=0).importances
        for own in (X, X.astype(">f8"))
    ]
    np.testing.assert_array_equal(*found)
