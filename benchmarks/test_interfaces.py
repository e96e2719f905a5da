"""Each step through each interface, on shapes that the kernels were not tuned to."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.preprocessing import KBinsDiscretizer

import hotcol as hc
from benchmarks import peers
from benchmarks.cases import agrees_with
from benchmarks.data import N_ROWS, make_labels, random_strings
from tests.reference import folds_of

SHAPES = {"small": (1000, 4), "tall": (N_ROWS // 4, 4), "wide": (N_ROWS // 1000, 1000)}
LIBRARIES = {
    "pyarrow": lambda table: table,
    "Polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "categorical": lambda table: table.to_pandas(strings_to_categorical=True),
}
shapes = pytest.mark.parametrize("shape", SHAPES)


def skewed_words(shape):
    """Words of 2 to 24 letters under a power law, 3% missing."""
    (n_rows, n_columns), rng = SHAPES[shape], np.random.default_rng(0)
    words = random_strings(rng, max(n_rows // 50, 2), 2, 24)

    def column():
        ids = (len(words) ** rng.random(n_rows)).astype(int)
        return words.take(pa.array(ids, mask=rng.random(n_rows) < 0.03))

    return pa.table({f"c{n}": column() for n in range(n_columns)})


@shapes
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("step", ["hash", "frequency", "target"])
def test_words(race, step, library, shape):
    table = skewed_words(shape)
    given, labels = LIBRARIES[library](table), make_labels(len(table))
    encoder, rivals = {
        "hash": (hc.HashEncoder(), lambda: peers.xxh3_hashes(table)),
        "frequency": (hc.FrequencyEncoder(), lambda: peers.frequencies(table)),
        "target": (
            hc.TargetEncoder(),
            lambda: peers.target_means(table, labels, folds_of(len(table))),
        ),
    }[step]
    assert pa.table(encoder.fit_transform(given, labels))[0].equals(
        encoder.fit_transform(table, labels)[0]
    )
    race(lambda: encoder.fit_transform(given, labels), rivals())


@shapes
@pytest.mark.parametrize("order", ["C", "F"])
def test_numpy_bins(race, order, shape):
    matrix = np.asarray(np.random.default_rng(0).normal(size=SHAPES[shape]), "f4", order)
    table = pa.table({f"c{n}": column for n, column in enumerate(matrix.T)})
    peer = KBinsDiscretizer(10, encode="ordinal", random_state=0)
    rivals = {"scikit-learn": lambda: list(peer.fit_transform(matrix).T)}
    check = agrees_with(hc.Binner(bins=10).fit_transform(table), 1)
    race(lambda: hc.Binner(bins=10).fit_transform(matrix), rivals, check=check)


@shapes
@pytest.mark.parametrize("suffix", ["csv", "parquet", "ipc"])
def test_files(race, tmp_path, suffix, shape):
    """Frequencies of words beside numbers that pass through, from a file to a Parquet file."""
    table, path = skewed_words(shape), tmp_path / f"in.{suffix}"
    words = table.column_names[::2]
    for number in range(1, table.num_columns, 2):
        table = table.set_column(
            number, f"n{number}", pc.divide(pc.binary_length(table[number]), 8.0)
        )
    getattr(pl.from_arrow(table), f"write_{suffix}")(path)
    shares = [(pl.len().over(c) / pl.len()).cast(pl.Float32).alias(c) for c in words]

    def ours():
        hc.FrequencyEncoder(words).fit_transform(path, to=tmp_path / "a.parquet", overwrite=True)

    def in_polars():
        scan = getattr(pl, f"scan_{suffix}")(path)
        scan.with_columns(shares).sink_parquet(tmp_path / "b.parquet", compression="snappy")

    def check(*_):
        left, right = (pl.read_parquet(tmp_path / f"{name}.parquet")["c0"] for name in "ab")
        np.testing.assert_allclose(left, right, rtol=1e-6)

    race(ours, {"Polars": in_polars}, check=check)
