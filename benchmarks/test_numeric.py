"""The steps on numbers, against scikit-learn, NumPy and Polars."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn import impute, preprocessing

import hotcol as hc
from benchmarks.conftest import timed
from benchmarks.data import N_ROWS
from benchmarks.peers import polars_engines

X, Z = pl.col("x0"), pl.col("x1")
RATES = 10000.0 ** (-np.arange(4) / 4)


def skewed(n_rows, n_columns=1, missing=0.0):
    rng = np.random.default_rng(0)
    values = np.asfortranarray(rng.lognormal(size=(n_rows, n_columns)))
    values[rng.random(values.shape) < missing] = np.nan
    return values


def agrees(expected, tolerance):
    """Of the last output. Samples differ, and so do the precisions."""

    def check(_, answer):
        last = answer[-1] if isinstance(answer, list) else answer[:, -1]
        errors = np.abs(np.asarray(last, float) - expected) / (1 + np.abs(expected))
        assert np.mean(errors < tolerance) > 0.98

    return check


def test_table(race):
    length = max(N_ROWS * 65_536 // 10**7, 64)

    def recipe():
        rates = np.exp(np.arange(0, 512, 2, dtype="f4") * np.float32(-np.log(10000) / 512))
        angles, out = np.arange(length, dtype="f4")[:, None] * rates, np.empty((length, 512), "f4")
        out[:, 0::2], out[:, 1::2] = np.sin(angles), np.cos(angles)
        return out

    check = agrees(hc.sinusoidal_table(length, 512)[:, -1], 1e-3)
    race(lambda: hc.sinusoidal_table(length, 512), {"NumPy float32": recipe}, 6, check)


FITTED = {
    "box-cox": (
        hc.PowerTransformer(method="box-cox"),
        preprocessing.PowerTransformer("box-cox"),
        100,
    ),
    "yeo-johnson": (hc.PowerTransformer(), preprocessing.PowerTransformer(), 20),
    "spline": (
        hc.Spline(),
        preprocessing.SplineTransformer(knots="quantile", extrapolation="linear"),
        15,
    ),
    "uniform": (hc.QuantileTransformer(), preprocessing.QuantileTransformer(random_state=0), 8),
    "normal": (
        hc.QuantileTransformer(output_distribution="normal"),
        preprocessing.QuantileTransformer(output_distribution="normal", random_state=0),
        8,
    ),
}


@pytest.mark.parametrize("name", FITTED)
def test_fitted(race, name):
    (step, peer, goal), values = FITTED[name], skewed(N_ROWS)
    peers = {"scikit-learn": lambda: peer.fit_transform(values)}
    race(
        lambda: step.fit_transform(values),
        peers,
        goal,
        agrees(step.fit_transform(values)[:, -1], 0.05),
    )


def in_sample(values, shares):
    """A strided sample as large as hotcol's."""
    return np.nanquantile(values[:: max(1, len(values) >> 18)], shares)


def robust(x):
    low, middle, high = in_sample(x, [0.25, 0.5, 0.75])
    return (x - middle) / (high - low)


def min_max(x):
    low = x.min()
    return (x - low) / (x.max() - low)


def waves(x, rates):
    angles = x.astype("f4") * np.float32(rates)
    return [*np.sin(angles).T, *np.cos(angles).T]


# Each step, with its peers in NumPy, scikit-learn and Polars.
PLAIN = {
    "mean": (
        hc.Imputer(),
        lambda x: np.where(np.isnan(x), np.nanmean(x), x),
        impute.SimpleImputer(),
        [X.fill_null(X.mean())],
    ),
    "median": (
        hc.Imputer(strategy="median"),
        lambda x: np.where(np.isnan(x), in_sample(x, 0.5), x),
        impute.SimpleImputer(strategy="median"),
        [X.fill_null(X.median())],
    ),
    "constant": (
        hc.Imputer(value=0),
        lambda x: np.where(np.isnan(x), 0, x),
        impute.SimpleImputer(strategy="constant"),
        [X.fill_null(0)],
    ),
    "standard": (
        hc.Scaler(),
        lambda x: (x - x.mean()) / x.std(),
        preprocessing.StandardScaler(),
        [(X - X.mean()) / X.std()],
    ),
    "min-max": (
        hc.Scaler(method="min-max"),
        min_max,
        preprocessing.MinMaxScaler(),
        [(X - X.min()) / (X.max() - X.min())],
    ),
    "robust": (
        hc.Scaler(method="robust"),
        robust,
        preprocessing.RobustScaler(),
        [(X - X.median()) / (X.quantile(0.75) - X.quantile(0.25))],
    ),
    "clip": (hc.Clipper(lower=0.5, upper=2), lambda x: x.clip(0.5, 2), None, [X.clip(0.5, 2)]),
    "winsorize": (
        hc.Clipper(),
        lambda x: x.clip(*in_sample(x, [0.01, 0.99])),
        None,
        [X.clip(X.quantile(0.01), X.quantile(0.99))],
    ),
    "log": (hc.LogTransformer(), np.log1p, None, [X.log1p()]),
    "ratio": (hc.Interaction("x0", "x1", "ratio"), lambda x: x[:, :1] / x[:, 1:], None, [X / Z]),
    "polynomial": (
        hc.Polynomial(),
        lambda x: [x[:, a] * x[:, b] for a, b in ((0, 0), (0, 1), (1, 1))],
        preprocessing.PolynomialFeatures(include_bias=False),
        [X * X, X * Z, Z * Z],
    ),
    "cyclic": (
        hc.CyclicEncoder(period=7),
        lambda x: waves(x, 2 * np.pi / 7),
        None,
        [(X * (2 * np.pi / 7)).sin(), (X * (2 * np.pi / 7)).cos()],
    ),
    "positions": (
        hc.PositionalEncoder(dim=8),
        lambda x: waves(x, RATES),
        None,
        [wave for rate in RATES for wave in ((X * rate).sin(), (X * rate).cos())],
    ),
}


def values_for(name, n_rows):
    missing = 0.1 * isinstance(PLAIN[name][0], hc.Imputer)
    return skewed(n_rows, 1 + (name in ("ratio", "polynomial")), missing)


@pytest.mark.parametrize("library", ["NumPy", "Polars"])
@pytest.mark.parametrize("name", PLAIN)
def test_plain(race, name, library):
    (step, in_numpy, peer, expressions), values = PLAIN[name], values_for(name, N_ROWS)
    frame = pl.DataFrame({f"x{n}": column for n, column in enumerate(values.T)}, nan_to_null=True)
    if library == "Polars":
        query = frame.lazy().select(own.alias(str(n)) for n, own in enumerate(expressions))
        given, peers, goal = frame, polars_engines("Polars", query), 1
    else:
        given, goal = pa.table({f"x{n}": column for n, column in enumerate(values.T)}), 2
        peers = {"NumPy": lambda: in_numpy(values)}
        peers |= {"scikit-learn": lambda: peer.fit_transform(values)} if peer else {}
    expected = np.asarray(pa.table(step.fit_transform(given)).columns[-1])
    copying = min(timed(lambda: values.copy("F"))[0] for _ in range(5 if N_ROWS >= 10**6 else 1))
    note = f"a copy takes {copying * 1e3:.2f} ms"
    race(lambda: step.fit_transform(given), peers, goal, agrees(expected, 0.05), note)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_hours(race, zone):
    seconds = np.random.default_rng(0).integers(15 * 10**8, 17 * 10**8, N_ROWS)
    frame = pl.DataFrame(pa.table({"t": pa.array(seconds * 10**6, pa.timestamp("us", zone))}))
    step, angle = (
        hc.CyclicEncoder("t", "hour"),
        pl.col("t").dt.hour().cast(pl.Float32) * (np.pi / 12),
    )
    peers = polars_engines("Polars", frame.lazy().select(sin=angle.sin(), cos=angle.cos()))
    race(
        lambda: step.fit_transform(frame),
        peers,
        1,
        agrees(step.fit_transform(frame)[:, -1].to_numpy(), 1e-5),
    )


@pytest.mark.parametrize("form", ["ids", "lists"])
def test_embedding(race, form):
    """A tenth as many ids as other steps have values, into 50,000 vectors of 64."""
    rng = np.random.default_rng(0)
    matrix, ids = rng.normal(size=(50_000, 64)).astype("f4"), rng.integers(0, 50_000, N_ROWS // 10)
    table = pa.table({"c": ids if form == "ids" else pa.FixedSizeListArray.from_arrays(ids, 10)})
    step = hc.Embedding("c", matrix, vector=True).set_output(transform="numpy").fit(table)

    def in_numpy():
        rows = matrix.take(ids, axis=0)
        return rows if form == "ids" else rows.reshape(-1, 10, 64).mean(axis=1)

    race(
        lambda: step.transform(table),
        {"NumPy": in_numpy},
        2,
        agrees(step.transform(table)[:, -1], 1e-5),
    )


SMALL = {name: case[:2] for name, case in FITTED.items()} | {
    name: (step, peer) for name, (step, _, peer, _) in PLAIN.items() if peer
}


@pytest.mark.parametrize("name", SMALL)
def test_small(race, name):
    """100 calls of `transform` on 1,000 rows."""
    values = values_for(name, 1000) if name in PLAIN else skewed(1000)
    step, peer = (estimator.fit(values) for estimator in SMALL[name])

    def calls(estimator):
        return lambda: [estimator.transform(values) for _ in range(100)][-1]

    race(calls(step), {"scikit-learn": calls(peer)}, 1, agrees(step.transform(values)[:, -1], 0.05))
