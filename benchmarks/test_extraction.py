"""500,000 rows of 50 numbers to 10, beside scikit-learn's solvers."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import cross_decomposition, decomposition, manifold
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import hotcol as hc
from benchmarks.data import N_ROWS
from benchmarks.test_job import remove, run
from hotcol.bench.race import timed

N, D, K = N_ROWS // 20, 50, 10
FULL = N_ROWS >= 10**7


@cache
def mixed():
    """Ten sources with heavy tails, their noisy mix, five targets and ten classes."""
    rng = np.random.default_rng(0)
    sources = rng.exponential(size=(N, K)) ** 1.5
    X = sources @ rng.random((K, D)) ** 3 + rng.random((N, D)) / 2
    Y = sources[:, :5] + rng.normal(size=(N, 5)) * np.arange(1, 6)
    return sources, X, Y, sources.argmax(axis=1)


def table_of(X):
    return pa.table({f"x{n}": line for n, line in enumerate(np.ascontiguousarray(X.T))})


def alike(ours):
    def check(peer, theirs):
        pairs = zip(np.array(ours).T, np.array(theirs).T, strict=False)
        assert min(abs(np.corrcoef(*pair)[0, 1]) for pair in list(pairs)[:2]) > 0.99

    return check


FORMS = {"numpy": np.asarray, "pyarrow": table_of, "pandas": pd.DataFrame}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["PCA", "LDA", "PLS", "PLS-one", "CCA"])
def test_extract(race, name, form):
    _, X, Y, classes = mixed()
    y = {"PCA": None, "LDA": classes, "PLS-one": Y[:, 0].copy()}.get(name, Y)
    k, given = {"LDA": K - 1, "CCA": 5}.get(name, K), FORMS[form](X)
    models = {
        "PCA": [decomposition.PCA(k, svd_solver="covariance_eigh")],
        "LDA": [LinearDiscriminantAnalysis(solver=solver) for solver in ("svd", "eigen")],
        "PLS": [cross_decomposition.PLSRegression(k)],
        "CCA": [cross_decomposition.CCA(k)],
    }[name[:3]]
    step = getattr(hc, name[:3])(n_components=k, dtype="float64")
    peers = {
        f"scikit-learn {getattr(m, 'solver', '')}": lambda m=m: m.fit(X, y).transform(X)
        for m in models
    }
    goal = 1 if name == "PCA" else 4
    race(lambda: step.fit_transform(given, y), peers, goal, alike(step.fit_transform(X, y)))


def test_extract_from_files(race, tmp_path):
    X = mixed()[1]
    pq.write_table(
        table_of(X), path := tmp_path / "in.parquet", row_group_size=N // 10, use_dictionary=False
    )

    def incremental():
        model = decomposition.IncrementalPCA(K)
        for batch in pq.ParquetFile(path).iter_batches(N // 10):
            model.partial_fit(batch.to_tensor().to_numpy())
        return model

    def check(peer, model):
        alike(hc.PCA(n_components=K).fit(path).transform(X))(peer, model.transform(X))

    race(lambda: hc.PCA(n_components=K).fit(path), {"IncrementalPCA": incremental}, 4, check)


def test_extract_ica(race):
    sources, X = mixed()[:2]

    def quality(made):
        return np.abs(np.corrcoef(made.T, sources.T)[:K, K:]).max(axis=0).mean()

    ours = quality((step := hc.ICA(n_components=K)).fit_transform(X))
    model = decomposition.FastICA(K, whiten_solver="eigh", random_state=0)

    def check(peer, made):
        assert not FULL or ours > quality(made) - 0.001

    note = f"mean correlation with the sources {ours:.4f}"
    race(
        lambda: step.fit_transform(X), {"FastICA": lambda: model.fit_transform(X)}, 1.5, check, note
    )


@pytest.mark.filterwarnings("ignore:Maximum number")
def test_extract_nmf(race):
    X, step = mixed()[1], hc.NMF(n_components=K)
    ours = np.linalg.norm(step.fit_transform(X) @ step.components_ - X) / np.linalg.norm(X)
    peers, errors = {}, {}
    for name, model in [
        ("NMF", decomposition.NMF(K, random_state=0)),
        ("MiniBatchNMF", decomposition.MiniBatchNMF(K, random_state=0)),
    ]:
        error = np.linalg.norm(model.fit_transform(X) @ model.components_ - X) / np.linalg.norm(X)
        errors[name] = round(float(error), 4)
        if name == "NMF" or error < 1.02 * ours:  # only solvers of equal quality race
            peers[name] = lambda model=model: model.fit_transform(X)
    assert not FULL or ours < 1.02 * min(errors.values())
    race(lambda: step.fit_transform(X), peers, 2, note=f"error {ours:.4f} against {errors}")


def test_extract_tsne(record):
    rng = np.random.default_rng(0)
    hidden = rng.normal(0, 4, (10, 5))[rng.integers(0, 10, N // 25 + 99)]
    X = (hidden + rng.normal(size=hidden.shape))[: max(N // 25, 100)] @ rng.normal(size=(5, D))
    hc.TSNE().fit_transform(X[:50])
    seconds, ours = timed(lambda: hc.TSNE().fit_transform(X))
    peer_seconds, theirs = timed(lambda: manifold.TSNE(random_state=0, n_jobs=-1).fit_transform(X))
    own, other = (manifold.trustworthiness(X[::4], made[::4]) for made in (ours, theirs))
    assert not FULL or own > other - 0.01
    record(seconds, "scikit-learn", peer_seconds, 2, note=f"trustworthiness {own:.4f}, {other:.4f}")


@pytest.mark.parametrize("use", ["PCA", "ICA"])
def test_extract_memory(tmp_path, record, use):
    (data := tmp_path / "in").mkdir()
    pq.write_table(
        table_of(mixed()[1]), tmp_path / "part", row_group_size=N // 10, use_dictionary=False
    )
    (plan := tmp_path / "plan.toml").write_text(f'[[step]]\nuse = "{use}"\nn_components = {K}')
    runs, output = {}, tmp_path / "out"
    for times in (1, 4, 10, 40) if FULL else (1,):
        for number in range(len(list(data.iterdir())), times):
            (data / f"{number}.parquet").hardlink_to(tmp_path / "part")
        runs[times] = run("hotcol", "encode", data, output, "--plan", plan, output=output)
        assert pq.read_table(output).shape == (times * N, K)
    remove(output)
    note = ", ".join(f"{times * N:,} rows {peak / 1e6:.0f} MB" for times, (_, peak) in runs.items())
    record(runs[times][0], "one part, scaled up", runs[1][0] * times, None, runs[times][1], note)
