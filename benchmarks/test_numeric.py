"""Numbers

`fit_transform` of 10 million values; for embeddings, `transform`. Past 2^18 values hotcol finds
lambda on its sample, and scikit-learn on all rows. For the plain steps the goal is 2x NumPy and
scikit-learn and 1x Polars, or else at most 1.5 times a copy of the input. The small cases are 100
calls of `transform` on a NumPy array of 1,000 rows.
"""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn import impute, preprocessing

import hotcol as hc
from benchmarks.data import N_ROWS
from hotcol.bench import numbers
from hotcol.bench.cases import Case, Work, in_polars, near
from hotcol.bench.race import timed


def skewed(n_rows, n_columns=1, missing=0.0):
    rng = np.random.default_rng(0)
    values = np.asfortranarray(rng.lognormal(size=(n_rows, n_columns)))
    values[rng.random(values.shape) < missing] = np.nan
    return values


def agrees(expected, tolerance):
    """Of the last output."""
    return lambda _, answer: near(tolerance, 0.98)(expected[:, -1], answer[:, -1])


def test_sinusoid_table(race):
    length = max(N_ROWS * 65_536 // 10**7, 64)

    def recipe():
        rates = np.exp(np.arange(0, 512, 2, dtype="f4") * np.float32(-np.log(10000) / 512))
        angles, out = np.arange(length, dtype="f4")[:, None] * rates, np.empty((length, 512), "f4")
        out[:, 0::2], out[:, 1::2] = np.sin(angles), np.cos(angles)
        return out

    check = agrees(hc.sinusoidal_table(length, 512), 1e-3)
    race(
        lambda: hc.sinusoidal_table(length, 512),
        {"NumPy float32": recipe},
        6,
        check,
        "65,536 x 512",
    )


FITTED = {
    "box-cox": (partial(numbers.powers, method="box-cox"), 100),
    "yeo-johnson": (numbers.powers, 20),
    "spline": (numbers.splines, 15),
    "uniform quantiles": (numbers.quantiles, 8),
    "normal quantiles": (partial(numbers.quantiles, distribution="normal"), 8),
}
PLAIN = {
    **{
        f"impute {own}": partial(numbers.imputed, strategy=own)
        for own in ("mean", "median", "constant")
    },
    **{own: partial(numbers.scaled, method=own) for own in ("standard", "min-max", "robust")},
    "clip": numbers.clipped,
    "winsorize": numbers.winsorized,
    "log": numbers.logs,
    "ratio": numbers.ratios,
    "polynomial": numbers.products,
    "cyclic": numbers.cycles,
    "positions": numbers.positions,
}


@pytest.mark.parametrize("name", FITTED)
def test_fitted(race_case, name):
    (case, goal), values = FITTED[name], skewed(N_ROWS)
    race_case(case(work := Work(values.T)), work, goal, values)


def values_for(name, n_rows):
    return skewed(n_rows, 1 + (name in ("ratio", "polynomial")), 0.1 * ("impute" in name))


@pytest.mark.parametrize("library", ["NumPy", "Polars"])
@pytest.mark.parametrize("name", PLAIN)
def test_plain(race_case, name, library):
    work = Work((values := values_for(name, N_ROWS)).T)
    copying = min(timed(lambda: values.copy("F"))[0] for _ in range(5 if N_ROWS >= 10**6 else 1))
    case, note = PLAIN[name](work), f"a copy takes {copying * 1e3:.1f} ms"
    if library == "Polars":
        race_case(case.only("Polars"), work, 1, pl.DataFrame(work.table), note)
    else:
        given = pa.table(list(values.T), work.names)  # with NaN, as the peers have it
        race_case(case.only("NumPy", "scikit-learn"), work, 2, given, note)


@pytest.mark.parametrize("zone", [None, "America/New_York"], ids=["local", "zoned"])
def test_hours(race_case, zone):
    seconds = np.random.default_rng(0).integers(15 * 10**8, 17 * 10**8, N_ROWS)
    work = Work([pa.array(seconds * 10**6, pa.timestamp("us", zone))])
    angle = pl.col("x0").dt.hour().cast(pl.Float32) * (np.pi / 12)
    case = Case(hc.CyclicEncoder("x0", "hour"), in_polars([angle.sin(), angle.cos()]), near(1e-5))
    race_case(case, work, 1, pl.DataFrame(work.table))


@pytest.mark.parametrize("form", ["ids", "lists"])
def test_embedding(race, form):
    rng = np.random.default_rng(0)
    matrix, ids = rng.normal(size=(50_000, 64)).astype("f4"), rng.integers(0, 50_000, N_ROWS // 10)
    table = pa.table({"c": ids if form == "ids" else pa.FixedSizeListArray.from_arrays(ids, 10)})
    step = hc.Embedding("c", matrix, vector=True).set_output(transform="numpy").fit(table)

    def in_numpy():
        rows = matrix.take(ids, axis=0)
        return rows if form == "ids" else rows.reshape(-1, 10, 64).mean(axis=1)

    check, note = agrees(step.transform(table), 1e-5), "a million ids, into 50,000 x 64"
    race(lambda: step.transform(table), {"NumPy": in_numpy}, 2, check, note)


SMALL = {
    "yeo-johnson": (hc.PowerTransformer(), preprocessing.PowerTransformer()),
    "spline": (
        hc.Spline(),
        preprocessing.SplineTransformer(knots="quantile", extrapolation="linear"),
    ),
    "quantiles": (hc.QuantileTransformer(), preprocessing.QuantileTransformer()),
    "impute mean": (hc.Imputer(), impute.SimpleImputer()),
    "standard": (hc.Scaler(), preprocessing.StandardScaler()),
    "robust": (hc.Scaler(method="robust"), preprocessing.RobustScaler()),
    "polynomial": (hc.Polynomial(), preprocessing.PolynomialFeatures(include_bias=False)),
}


@pytest.mark.parametrize("name", SMALL)
def test_small(race, name):
    values = values_for(name, 1000)
    step, peer = (estimator.fit(values) for estimator in SMALL[name])

    def calls(estimator):
        return lambda: [estimator.transform(values) for _ in range(100)][-1]

    race(calls(step), {"scikit-learn": calls(peer)}, 1, agrees(step.transform(values), 0.05))
