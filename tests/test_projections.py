"""PCA, LDA, PLS and CCA."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cross_decomposition, datasets, decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import NearestCentroid

import hotcol as hc
from tests.layouts import assert_same, shops

EXACT = {"dtype": "float64"}


def rows(n_rows=1500, n_columns=7, seed=0):
    """Correlated columns of unlike sizes, three targets, and classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) @ (np.eye(n_columns) + rng.random((n_columns,) * 2))
    Y = X @ rng.normal(size=(n_columns, 3)) + rng.normal(size=(n_rows, 3)) * [1, 3, 9]
    return X * np.arange(1, n_columns + 1) + 5, Y, Y.argmax(axis=1)


def assert_equal_up_to_sign(ours, theirs, tolerance=1e-7):
    signs = np.sign((ours * theirs).sum(axis=0))
    np.testing.assert_allclose(ours * signs, theirs, atol=tolerance * np.abs(theirs).max())


@given(
    st.integers(30, 1300), st.integers(3, 14), st.integers(1, 3), st.booleans(), st.integers(0, 9)
)
def test_pca_equals_scikit_learn(n_rows, n_columns, k, whiten, seed):
    X, new = rows(n_rows, n_columns, seed)[0], rows(9, n_columns, 10)[0]
    ours = hc.PCA(n_components=k, whiten=whiten, **EXACT).fit(X)
    theirs = decomposition.PCA(k, whiten=whiten, svd_solver="full").fit(X)
    np.testing.assert_allclose(made := ours.transform(new), theirs.transform(new), atol=1e-7)
    for name in ("components_", "explained_variance_", "explained_variance_ratio_", "mean_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    np.testing.assert_allclose(
        ours.inverse_transform(made), theirs.inverse_transform(made), atol=1e-7
    )


TIGHT = {"tol": 1e-24, "max_iter": 5000}
PAIRS = {
    "pca": (hc.PCA, decomposition.PCA(2, svd_solver="full"), lambda Y, c: None),
    "lda": (hc.LDA, LinearDiscriminantAnalysis(), lambda Y, c: c),
    "pls": (hc.PLS, cross_decomposition.PLSRegression(2), lambda Y, c: Y[:, 0]),
    "pls-many": (hc.PLS, cross_decomposition.PLSRegression(2, **TIGHT), lambda Y, c: Y),
    "cca": (hc.CCA, cross_decomposition.CCA(2, **TIGHT), lambda Y, c: Y),
}
FORMS = {
    "plain": lambda X: X,
    "constant": lambda X: np.c_[X, np.full(len(X), 0.25)],
    "collinear": lambda X: np.c_[X, X[:, 0] + 2 * X[:, 1], X[:, 2]],
}


@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", PAIRS)
def test_each_equals_scikit_learn(name, form, shift):
    (make, theirs, target), (X, Y, classes) = PAIRS[name], rows(40_000)
    X, y = FORMS[form](np.round(X * 1024) / 1024), target(Y, classes)
    ours = make(n_components=2, **EXACT).fit(X + shift, y)
    assert_equal_up_to_sign(ours.transform(X + shift), theirs.fit(X, y).transform(X), 1e-6)


@pytest.mark.parametrize("name", PAIRS)
def test_no_layout_split_or_row_order_changes_the_result(name, small_batches, tmp_path):
    (make, _, target), (X, Y, classes) = PAIRS[name], rows()
    X, y = X.astype("f4").astype("f8"), target(Y, classes)
    expected = make(n_components=2, **EXACT).fit_transform(X, y)
    pq.write_table(pa.table(pd.DataFrame(X)), tmp_path / "in.parquet", row_group_size=111)
    spaced = np.repeat(X, 2, axis=1)[:, ::2]
    for form in (
        X.astype("f4"),
        np.asfortranarray(X),
        spaced,
        pd.DataFrame(X),
        tmp_path / "in.parquet",
    ):
        result = make(n_components=2, **EXACT).set_output(transform="numpy").fit_transform(form, y)
        np.testing.assert_allclose(result, expected, atol=1e-9)
    backwards = make(n_components=2, **EXACT).fit(X[::-1], None if y is None else y[::-1])
    np.testing.assert_allclose(backwards.transform(X), expected, atol=1e-9)


def test_components_past_the_rank_are_zeros_and_units_hide_none():
    X = rows()[0][:, :3] * [1e6, 1, 1e-4]
    result = hc.PCA(whiten=True).fit_transform(np.c_[X, X[:, 1] * 3, np.full(len(X), 0.1)])
    np.testing.assert_allclose(result.std(axis=0, ddof=1), [1, 1, 1, 0, 0], atol=1e-4)
    for step in (hc.PCA(), hc.PLS(), hc.CCA(n_components=1), hc.LDA(), hc.ICA(), hc.NMF()):
        assert not step.fit_transform(np.zeros((9, 2)), np.arange(9) % 2).any()


def test_a_share_of_the_variance_in_a_plan(tmp_path):
    X = pd.DataFrame(rows()[0]).add_prefix("v")
    plan = hc.Plan([hc.PCA(n_components=0.95), hc.Scaler("pca_*")]).fit(X.assign(id="a"))
    plan.save(tmp_path / "fit")
    result = hc.load(tmp_path / "fit").transform(X.assign(id="a"))
    width = decomposition.PCA(0.95).fit(X).n_components_
    assert list(result) == [*(f"pca_{n}" for n in range(width)), "id"]
    np.testing.assert_allclose(result.iloc[:, :-1].std(ddof=0), 1, atol=1e-5)


def test_lda_parts_iris_better_than_two_principal_components():
    X, y = datasets.load_iris(return_X_y=True)
    made = hc.LDA().fit_transform(X, y), hc.PCA(n_components=2).fit_transform(X)
    lda, pca = (NearestCentroid().fit(own, y).score(own, y) for own in made)
    assert lda >= 0.98 > 0.94 > pca


def test_pls_needs_fewer_components_than_pca():
    X = np.random.default_rng(0).normal(size=(2000, 8)) * np.arange(8, 0, -1)
    y = X[:, 6] + X[:, 7]
    made = hc.PLS(n_components=1).fit_transform(X, y), hc.PCA(n_components=6).fit_transform(X)
    pls, pca = (LinearRegression().fit(own, y).score(own, y) for own in made)
    assert pls > 0.98 > 0.1 > pca


def test_targets_by_name_and_rows_that_lack_one(tmp_path):
    X, Y, classes = rows()
    Y[::7, 1], kinds = np.nan, np.where(np.arange(len(X)) % 7, classes.astype(str), None)
    frame, known = pd.DataFrame(np.c_[X, Y], columns=list("abcdefgxyz")), ~np.isnan(Y[:, 1])
    (tmp_path / "plan.toml").write_text('[[step]]\nuse = "CCA"\ntargets = ["x", "y", "z"]')
    plan = hc.Plan.from_toml(tmp_path / "plan.toml").fit(frame)
    expected = hc.CCA().fit(X[known], Y[known]).transform(X)
    np.testing.assert_allclose(plan.transform(frame.iloc[:, :7]), expected, atol=1e-5)
    expected = hc.LDA().fit(X[known], classes[known]).transform(X)
    np.testing.assert_allclose(hc.LDA().fit_transform(X, kinds), expected, atol=1e-5)
    with pytest.raises(hc.HotcolError, match="X holds the target 'x' too"):
        hc.PLS().fit(frame, frame[["x", "y"]])


@pytest.mark.parametrize("make", [hc.PCA, hc.PLS, hc.CCA])
def test_updates_equal_one_fit(make):
    X, Y, _ = rows()
    step = make().partial_fit(X[:1], Y[:1]).partial_fit(X[1:900], Y[1:900])
    step.merge(make().fit(X[900:], Y[900:]))
    np.testing.assert_allclose(step.transform(X), make().fit_transform(X, Y), atol=1e-4)


def test_after_other_steps_from_files_and_as_a_vector(tmp_path):
    pq.write_table(shops(), path := tmp_path / "in.parquet")
    steps = [hc.TargetEncoder(["city", "user"]), hc.Imputer(), hc.LDA(vector=True)]
    expected = hc.Plan(steps).fit_transform(shops(), "label")
    assert expected.schema.types == [pa.list_(pa.float32(), 1), pa.int64()]
    assert_same(hc.Plan(steps).fit_transform(path, "label"), expected)
    step = hc.LDA("brand").fit(filled := hc.Imputer("brand").fit_transform(path), "label")
    assert len(step.transform(filled)) == 3000  # with no warning of a leak


@pytest.mark.parametrize("make", [hc.PCA, hc.LDA, hc.PLS, hc.CCA, hc.ICA, hc.NMF, hc.LLE])
@pytest.mark.parametrize(("value", "way_out"), [(np.nan, "Imputer"), (np.inf, "Clipper")])
def test_a_value_that_is_not_finite(make, value, way_out):
    X, Y, classes = rows(200)
    X, y = np.abs(X), classes if make is hc.LDA else Y
    fitted, X[150, 4] = make().fit(X, y), value
    for call in (
        lambda: make().fit(pd.DataFrame(X).add_prefix("x"), y),
        lambda: fitted.transform(X),
    ):
        with pytest.raises(hc.HotcolError, match=f"'x4' holds .* in row 150 .*{way_out}"):
            call()


@pytest.mark.parametrize(
    ("step", "y", "message"),
    [
        (hc.PCA(n_components=8), None, "at most 7, the number of columns"),
        (hc.PCA(n_components=1.5), None, "n_components"),
        (hc.PLS(n_components=None), [0, 1] * 15, "n_components"),
        (hc.LDA(n_components=2), [0, 1] * 15, "one fewer than the classes"),
        (hc.LDA(), [0] * 30, "two classes"),
        (hc.LDA(), None, "needs a target"),
        (hc.CCA(), [0, 1] * 15, "the number of targets"),
        (hc.PLS(), ["a", "b"] * 15, "use LDA"),
        (hc.PLS(), [np.nan] * 30, "no row has a value"),
        (hc.NMF(), None, "nothing below 0"),
        (hc.LLE(n_neighbors=40), None, "42 distinct rows"),
        (hc.TSNE(n_components=4), None, "n_components"),
    ],
)
def test_refusals(step, y, message):
    with pytest.raises(hc.HotcolError, match=message):
        step.fit(rows(30)[0], y if y is None else np.array(y))


def test_no_target_becomes_a_feature_or_changes_places(tmp_path):
    X, Y, _ = rows()
    frame = pd.DataFrame(np.c_[X, Y], columns=list("abcdefgxyz"))
    frame.to_parquet(path := tmp_path / "in.parquet")
    with pytest.raises(hc.HotcolError, match="comes from the target"):
        hc.Plan([hc.Scaler("x", suffix="_z"), hc.PLS(targets="x")]).fit(frame)
    numbered = frame.set_axis(range(10), axis=1)
    for table, y in ((path, frame[["x", "y"]]), (numbered, numbered[[8, 9]])):
        with pytest.raises(hc.HotcolError, match="X holds the target"):
            hc.CCA().fit(table, y)
    step = hc.PLS().fit(X, frame[["x", "y"]])
    with pytest.raises(hc.HotcolError, match="same order"):
        step.partial_fit(X, frame[["y", "x"]])


@pytest.mark.parametrize("unit", [1, 1e9])
def test_a_few_components_of_many_columns_are_the_first_of_all(unit):
    X = np.random.default_rng(0).normal(size=(400, 210)) * np.r_[unit, np.linspace(3, 1, 209)]
    few, every = hc.PCA(n_components=3).fit(X), hc.PCA().fit(X)
    np.testing.assert_allclose(few.components_, every.components_[:3], atol=1e-8)
    np.testing.assert_allclose(few.explained_variance_ratio_, every.explained_variance_ratio_[:3])
