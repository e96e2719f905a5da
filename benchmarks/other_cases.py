"""The sweep's cases for steps that `hotcol bench` does not offer.

A peer that fits a model draws as many rows for it as hotcol does, and then transforms all.
"""

from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import hotcol as hc
from hotcol.bench.cases import ALL, Case, Peer, by_column, correlated, in_polars, near
from hotcol.bench.formats import ARROW, NUMPY

MODEL = str(Path(__file__).parent.parent / "build" / "model")


def zips(n_rows, n_columns):
    """A tenth are ZIP+4, and 5% are missing."""
    rng = np.random.default_rng(4)
    codes = rng.choice(99_000, min(max(n_rows // 200, 30), 30_000), replace=False) + 500
    typed = pa.array([f"{code:05}" + "-1234" * (n == 0) for n in range(10) for code in codes])
    return [
        typed.take(pa.array(rng.integers(0, len(typed), n_rows), mask=rng.random(n_rows) < 0.05))
        for _ in range(n_columns)
    ]


def arc(n_rows, n_columns):
    """Points near a curve, so that one number can tell where each lies."""
    rng = np.random.default_rng(5)
    along, bends = rng.random(n_rows), rng.uniform(0.7, 1.5, (n_columns, 1))
    return list(1 + along**bends + rng.normal(0, 0.002, (n_columns, n_rows)))


def places(work):
    """The peers only cut a code to five characters."""
    typed = pa.chunked_array([c for column in work.table.columns for c in column.chunks])
    keys = pc.utf8_slice_codeunits(typed.unique().drop_null(), 0, 5).unique()
    degrees, names = np.linspace(25, 49, len(keys)), work.names
    known = pa.table({"zip": keys, "latitude": degrees, "longitude": degrees - 120})
    values, other = known.drop_columns("zip"), pl.DataFrame(known).lazy()

    def found(column):
        return values.take(pc.index_in(pc.utf8_slice_codeunits(column, 0, 5), keys)).columns

    def joined(rows):
        def join(name):
            both = rows.select(zip=pl.col(name).cast(pl.String).str.head(5))
            both = both.join(other, on="zip", how="left", maintain_order="left")
            return both.select(pl.col("latitude", "longitude").name.prefix(name))

        return pl.concat(map(join, names), how="horizontal")

    return Case(
        hc.ZipEncoder(ALL, known), [by_column("pyarrow", found), *in_polars(joined)], near(1e-5)
    )


def _kept(work, step, kept):
    numbers = [work.names.index(name) for name in kept]
    peers = [
        Peer("pyarrow", ARROW, lambda table: table.select(kept)),
        Peer("NumPy", NUMPY, lambda x: x[:, numbers]),
        *in_polars(lambda rows: rows.select(kept)),
    ]
    return Case(step, peers, near(0))


def selected(work):
    return _kept(work, hc.SelectColumns(work.names[::2]), work.names[::2])


def dropped(work):
    return _kept(work, hc.DropColumns(work.names[::2]), work.names[1::2])


def uncorrelated(work):
    def run(x):
        from scipy import stats
        from scipy.cluster import hierarchy

        rho = np.corrcoef(stats.rankdata(_sample(x, 2**18), axis=0), rowvar=False)
        tree = hierarchy.complete(1 - np.abs(rho[np.triu_indices(len(rho), 1)]))
        clusters = hierarchy.fcluster(tree, 0.1, "distance")
        return x[:, np.sort(np.unique(clusters, return_index=True)[1])]

    return Case(hc.DropCorrelated(ALL), [Peer("SciPy", NUMPY, run)], near(0))


def _sample(x, size):
    return x[:: -(-len(x) // size)]


def _model(path, **options):
    module, name = path.split(".")
    return getattr(import_module(f"sklearn.{module}"), name)(random_state=0, **options)


def _one_component(kind, function, agree=correlated):
    peer = Peer("scikit-learn", NUMPY, function, "sklearn")
    return Case(getattr(hc, kind)(ALL, n_components=1), [peer], agree)


def _fitted(kind, path, agree=correlated, **options):
    size = getattr(hc, kind).sample_size

    def run(x):
        return _model(path, n_components=1, **options).fit(_sample(x, size)).transform(x)

    return _one_component(kind, run, agree)


def _in_one_order(ours, theirs):
    """Roughly: each method bends and stretches the curve in its own way."""
    return abs(np.corrcoef(*(own.argsort().argsort() for own in (ours, theirs)))[0, 1]) > 0.7


def independent(work):
    return _fitted("ICA", "decomposition.FastICA", whiten_solver="eigh")


def parts(work):
    return _fitted("NMF", "decomposition.NMF")


def unrolled(work):
    path = "manifold.LocallyLinearEmbedding"
    return _fitted("LLE", path, _in_one_order, n_neighbors=12, method="modified")


def neighbours(work):
    """scikit-learn's cannot place new rows, so it fits all."""

    def run(x):
        return _model("manifold.TSNE", n_components=1, n_jobs=-1).fit_transform(x)

    return _one_component("TSNE", run, _in_one_order)


def narrowed(work):
    def run(x):
        x = (x - x.mean(0)) / x.std(0)
        options = {"activation": "tanh", "early_stopping": True, "max_iter": 500}
        model = _model("neural_network.MLPRegressor", hidden_layer_sizes=(64, 1, 64), **options)
        model.fit(sample := _sample(x, 50_000), sample)
        for weights, biases in zip(model.coefs_[:2], model.intercepts_, strict=False):
            x = np.tanh(x @ weights + biases)
        return x

    return _one_component("Autoencoder", run, _in_one_order)


@cache
def sentence_model():
    return import_module("sentence_transformers").SentenceTransformer(MODEL, device="cpu")


def sentences(work):
    """The peer too computes each distinct text once."""

    def run(table):
        chunks = [chunk for column in table.columns for chunk in column.chunks]
        texts = pa.chunked_array(chunks).unique().drop_null()
        vectors = sentence_model().encode(texts.to_pylist(), show_progress_bar=False)
        lines = list(map(pa.array, vectors.T[:4]))
        codes = (pc.index_in(column, texts) for column in table.columns)
        return [line.take(own) for own in codes for line in lines]

    peer = Peer("sentence-transformers", ARROW, run)
    return Case(hc.TextEmbedding(ALL, MODEL, n_components=4), [peer], near(1e-4))
