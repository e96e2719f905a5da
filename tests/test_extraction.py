"""The extractions that are fitted on a sample, and the plots of all."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, spatial, stats
from sklearn import datasets, manifold
from sklearn.neighbors import KNeighborsClassifier

import hotcol as hc
from hotcol_engine.extraction.applying import between_neighbours


def test_ica_separates_what_pca_does_not():
    sources = np.random.default_rng(0).standard_t(3, (20_000, 2))
    X = sources @ [[1, 1], [0, 2]]
    made = (ica := hc.ICA(sample_size=5000)).fit_transform(X), hc.PCA().fit_transform(X)
    found, mixed = (np.abs(np.corrcoef(own.T, sources.T)[:2, 2:]).max(axis=1).min() for own in made)
    assert found > 0.99 > 0.9 > mixed
    np.testing.assert_allclose(ica.inverse_transform(made[0]), X, atol=1e-3)
    np.testing.assert_allclose(ica.components_ @ ica.mixing_, np.eye(2), atol=1e-9)


@pytest.mark.filterwarnings("ignore:Maximum number")
@pytest.mark.parametrize("k", [1, 3, 6])
def test_nmf_gives_each_row_its_best_amounts(k):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(900, 3)) ** 2 @ rng.random((3, 9)) ** 3
    step, new = hc.NMF(n_components=k, dtype="float64").fit(X), rng.random((200, 9)) ** 4
    amounts, parts = step.transform(new), step.components_
    errors = np.linalg.norm(amounts @ parts - new, axis=1)
    np.testing.assert_allclose(
        errors, [optimize.nnls(parts.T, row)[1] for row in new], atol=1e-3 if k > 3 else 1e-7
    )
    assert min(amounts.min(), parts.min()) >= 0
    assert k < 3 or np.abs(step.inverse_transform(step.transform(X)) - X).mean() < 0.02 * X.mean()


def test_lle_unrolls_a_swiss_roll():
    X, along = datasets.make_swiss_roll(4000, random_state=0)
    made = hc.LLE(sample_size=1500).fit_transform(X), hc.PCA(n_components=2).fit_transform(X)
    lle, pca = (max(abs(stats.spearmanr(line, along)[0]) for line in own.T) for own in made)
    assert lle > 0.99 > 0.5 > pca


def test_tsne_on_digits():
    X, y = datasets.load_digits(return_X_y=True)
    (train, new), (labels, truth) = ((own[::2], own[1::2]) for own in (X, y))
    ours = (step := hc.TSNE()).fit_transform(train)
    theirs = manifold.TSNE(random_state=0).fit_transform(train)
    assert manifold.trustworthiness(train, ours) > manifold.trustworthiness(train, theirs) - 0.01
    assert KNeighborsClassifier().fit(ours, labels).score(step.transform(new), truth) > 0.95


@pytest.mark.parametrize("n_columns", [2, 9, 30])
@pytest.mark.parametrize("n_points", [5, 77])
def test_rows_land_between_their_nearest(n_columns, n_points):
    rng = np.random.default_rng(0)
    points, new = (rng.normal(1e6, 1, (n, n_columns)) for n in (n_points, 700))
    place = between_neighbours(points, embedding := rng.normal(size=(n_points, 2)))
    distances = spatial.distance.cdist(new, points)
    weights = distances**-4 * (distances <= np.sort(distances)[:, 4:5])
    expected = weights @ embedding / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(place(new.T.copy()).T, expected, atol=1e-9)
    np.testing.assert_array_equal(place(points.T.copy()).T, embedding)


def test_an_autoencoder_beats_pca_on_a_curve():
    t = np.random.default_rng(0).uniform(0, 1.5 * np.pi, 3000)
    X = stats.zscore(np.c_[t, np.sin(t), np.cos(t)])
    steps = hc.Autoencoder(n_components=1).fit(X[:2000]), hc.PCA(n_components=1).fit(X[:2000])
    ours, flat = (np.mean((s.inverse_transform(s.transform(X)) - X)[2000:] ** 2) for s in steps)
    assert ours < flat / 10
    assert steps[0].reconstruction_error_ == pytest.approx(ours, rel=0.5)


WITHOUT_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "openTSNE", "sentence_transformers"]))
import numpy as np, hotcol as hc
X = np.load("X.npy")
np.save("made.npy", hc.load("fit").transform(X))
for step in (hc.ICA(), hc.TSNE(), hc.TextEmbedding()):
    try:
        step.fit(X.astype(str) if isinstance(step, hc.TextEmbedding) else X)
    except ImportError as error:
        print(error)
"""


@pytest.mark.filterwarnings("ignore")
def test_a_saved_fit_needs_no_library_and_a_new_one_names_it(tmp_path):
    np.save(tmp_path / "X.npy", X := np.random.default_rng(0).random((60, 3)))
    steps = [make("x?", suffix="_") for make in (hc.ICA, hc.NMF, hc.LLE, hc.TSNE, hc.Autoencoder)]
    (plan := hc.Plan(steps).fit(X)).save(tmp_path / "fit")
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_LIBRARIES], cwd=tmp_path, text=True
    )
    np.testing.assert_allclose(np.load(tmp_path / "made.npy"), plan.transform(X), rtol=1e-6)
    assert all(f'pip install "hotcol[{extra}]"' in printed for extra in ("sklearn", "tsne", "text"))


def test_plots(tmp_path):
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    X.assign(kind=np.array(["_a", "$b$", None])[y]).to_parquet(path := tmp_path / "iris.parquet")
    step = hc.PCA().fit(X)
    heights = [bar.get_height() for bar in step.plot().axes[0].patches]
    np.testing.assert_allclose(heights, step.explained_variance_ratio_)
    figure = step.plot(path, "kind")
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == [r"\$b\$", "_a", "other or missing"]
    np.testing.assert_allclose(
        figure.axes[0].collections[1].get_offsets(), step.transform(X).iloc[:50, :2], atol=1e-5
    )
    assert len(step.plot(X, X.columns[0]).axes) == 2  # with a colour bar
    hc.LDA(n_components=1).fit(X, y).plot(X, pd.Series(y)).savefig(tmp_path / "plot.png")


def test_a_huge_column_hides_no_neighbour():
    points = np.random.default_rng(0).normal(size=(100, 10))
    points[:, 0] = np.arange(100) % 3 * 1e9
    places = np.arange(100.0)[:, None]
    np.testing.assert_array_equal(between_neighbours(points, places)(points.T.copy()).T, places)


def test_a_plot_shows_the_outputs_even_beside_their_sources():
    X = np.random.default_rng(0).normal(size=(50, 4))
    drawn = hc.PCA(suffix="_p").fit(X).plot(X).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(drawn, hc.PCA().fit_transform(X)[:, :2], atol=1e-6)
