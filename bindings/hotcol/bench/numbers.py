"""The comparisons on columns of numbers. NumPy's quantiles are of a strided sample as large as
hotcol's, which is cheaper than a random one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

import hotcol as hc
from hotcol.bench.cases import (
    ALL,
    QUERY,
    Case,
    Peer,
    Work,
    by_column,
    correlated,
    in_library,
    in_numpy,
    in_polars,
    near,
)
from hotcol.bench.formats import NUMPY
from hotcol_engine.similarity import random_planes
from hotcol_kernels.jit import Array

X = pl.all()
_ROUGHLY = near(0.05, 0.98)  # samples differ, and so do the precisions


def _in_sklearn(name: str, y: Array | None = None, **options: Any) -> Peer:
    return in_library(
        f"sklearn.{name if '.' in name else f'preprocessing.{name}'}", y, NUMPY, **options
    )


def _of_all(expression: pl.Expr) -> list[Peer]:
    return in_polars(lambda rows: rows.select(expression))


def _statistic(work: Work, name: str) -> Callable[..., Any]:
    """NumPy's function of that name down the columns; its slower one only if values are missing."""
    function = getattr(np, "nan" * work.has_missing + name)
    if name == "quantile":
        return lambda x, shares: function(x[:: max(1, len(x) >> 18)], shares, axis=0)
    return lambda x: function(x, axis=0)


def _only_outputs(step: Any) -> hc.Plan:
    return hc.Plan([step], remainder="drop")


def bins(work: Work, n_bins: int = 16) -> Case:
    has_missing = work.has_missing

    def edges_of(values: Array) -> Array:
        sample = np.sort(values[:: max(1, len(values) >> 18)])
        sample = sample[: sample.searchsorted(np.nan)] if has_missing else sample
        return sample[np.arange(1, n_bins) * len(sample) // n_bins]

    def compare(values: Array) -> Array:
        edges, out = edges_of(values), np.zeros(len(values), np.uint8)
        for start in range(0, len(values), 2**17):
            block, counted = values[start : start + 2**17], out[start : start + 2**17]
            for edge in edges:
                counted += (block >= edge).view(np.uint8)
        return out

    def numpy_peer(name: str, function: Callable[[Array], Array]) -> Peer:
        def run(column: pa.Array) -> list[Any]:
            found = function(values := column.to_numpy(zero_copy_only=False))
            return [pa.array(found, mask=np.isnan(values)) if has_missing else found]

        return by_column(f"NumPy {name}", run)

    def polars_peer(name: str, expression: Callable[[pl.Expr, Array], pl.Expr]) -> Peer:
        def run(rows: pl.LazyFrame) -> pl.LazyFrame:
            def binned(series: pl.Series) -> pl.Expr:
                found = expression(own := pl.col(series.name), edges_of(series.to_numpy()))
                return (pl.when(own.is_not_null()).then(found) if has_missing else found).alias(
                    series.name
                )

            return (frame := rows.collect()).lazy().select(map(binned, frame))

        return Peer(f"Polars {name}", QUERY, run)

    def agree(ours: Array, theirs: Array) -> bool:
        """Each draws its own sample, and hotcol gives no number to a bin that ties leave empty."""
        known = ~np.isnan(ours.astype(float))
        if len(np.unique(ours[known])) == n_bins:
            return bool(
                np.abs(ours[known] - theirs[known].astype(float)).max() <= 1 + n_bins // 100
            )
        ranks = [np.sort(own[known]).searchsorted(own[known]) for own in (ours, theirs)]
        return bool(np.mean(np.abs(ranks[0] - ranks[1]) <= 2 * known.sum() / n_bins) > 0.5)

    peers = [
        numpy_peer("comparisons", compare),
        numpy_peer("searchsorted", lambda values: edges_of(values).searchsorted(values, "right")),
        polars_peer("search_sorted", lambda c, edges: pl.lit(edges).search_sorted(c, "right")),
        polars_peer(
            "comparisons", lambda c, e: pl.sum_horizontal((c >= own).cast(pl.UInt8) for own in e)
        ),
    ]
    if not has_missing:
        peers.append(
            _in_sklearn("KBinsDiscretizer", n_bins=n_bins, encode="ordinal", random_state=0)
        )
    return Case(hc.Binner(ALL, bins=n_bins), peers, agree)


def imputed(work: Work, strategy: str = "mean") -> Case:
    mean, quantile = _statistic(work, "mean"), _statistic(work, "quantile")
    ways: dict[str, Any] = {
        "mean": (mean, X.mean()),
        "median": (lambda x: quantile(x, 0.5), X.median()),
        "constant": (lambda x: 0, 0),
    }
    fill, expression = ways[strategy]
    peers = [
        in_numpy(lambda x: np.where(np.isnan(x), fill(x), x)),
        *_of_all(X.fill_null(expression)),
        _in_sklearn("impute.SimpleImputer", strategy=strategy),
    ]
    value = 0 if strategy == "constant" else None
    return Case(
        hc.Imputer(ALL, strategy=strategy, value=value),
        peers,
        _ROUGHLY if strategy == "median" else near(1e-6),
    )


def scaled(work: Work, method: str = "standard") -> Case:
    mean, std, least, most, quantile = (
        _statistic(work, name) for name in ("mean", "std", "min", "max", "quantile")
    )

    def robust(x: Array) -> Any:
        low, middle, high = quantile(x, [0.25, 0.5, 0.75])
        return (x - middle) / (high - low)

    ways: dict[str, Any] = {
        "standard": (lambda x: (x - mean(x)) / std(x), (X - X.mean()) / X.std(0), "Standard"),
        "min-max": (
            lambda x: (x - (low := least(x))) / (most(x) - low),
            (X - X.min()) / (X.max() - X.min()),
            "MinMax",
        ),
        "robust": (robust, (X - X.median()) / (X.quantile(0.75) - X.quantile(0.25)), "Robust"),
    }
    function, expression, name = ways[method]
    peers = [in_numpy(function), *_of_all(expression), _in_sklearn(f"{name}Scaler")]
    return Case(
        hc.Scaler(ALL, method=method), peers, _ROUGHLY if method == "robust" else near(1e-6)
    )


def clipped(work: Work) -> Case:
    peers = [in_numpy(lambda x: x.clip(0.5, 2)), *_of_all(X.clip(0.5, 2))]
    return Case(hc.Clipper(ALL, lower=0.5, upper=2), peers, near(0))


def winsorized(work: Work) -> Case:
    quantile = _statistic(work, "quantile")
    peers = [in_numpy(lambda x: x.clip(*quantile(x, [0.01, 0.99])))]
    peers += _of_all(X.clip(X.quantile(0.01), X.quantile(0.99)))
    return Case(hc.Clipper(ALL), peers, near(0.05, 0.97))


def logs(work: Work) -> Case:
    return Case(hc.LogTransformer(ALL), [in_numpy(np.log1p), *_of_all(X.log1p())], near(1e-6))


def powers(work: Work, method: str = "yeo-johnson") -> Case:
    peers = [_in_sklearn("PowerTransformer", method=method)]
    return Case(hc.PowerTransformer(ALL, method=method), peers, _ROUGHLY)


def quantiles(work: Work, distribution: str = "uniform") -> Case:
    options: Any = {"output_distribution": distribution, "n_quantiles": min(work.n_rows, 1000)}
    peers = [_in_sklearn("QuantileTransformer", random_state=0, **options)]
    return Case(hc.QuantileTransformer(ALL, **options), peers, _ROUGHLY)


def splines(work: Work) -> Case:
    """Needs no missing values."""
    peers = [_in_sklearn("SplineTransformer", knots="quantile", extrapolation="linear")]
    return Case(hc.Spline(ALL), peers, _ROUGHLY, like=hc.Spline(ALL, sample_size=None))


def ratios(work: Work) -> Case:
    """Of the first two columns."""
    peers = [in_numpy(lambda x: x[:, :1] / x[:, 1:2]), *in_polars([pl.col("x0") / pl.col("x1")])]
    return Case(_only_outputs(hc.Interaction("x0", "x1", "ratio")), peers, near(1e-6))


def products(work: Work) -> Case:
    """Of every pair of up to ten columns; of more, only the squares."""
    if (n_columns := len(work.names)) > 10:
        peers = [in_numpy(np.square), *_of_all(X * X)]
        return Case(_only_outputs(hc.Polynomial(ALL, interactions=False)), peers, near(1e-6))
    pairs = [(a, b) for a in range(n_columns) for b in range(a, n_columns)]
    peers = [in_numpy(lambda x: [x[:, a] * x[:, b] for a, b in pairs])]
    peers += in_polars([pl.col(f"x{a}") * pl.col(f"x{b}") for a, b in pairs])
    return Case(_only_outputs(hc.Polynomial(ALL)), peers, near(1e-6))


def _waves(work: Work, step: Any, rates: Array) -> Case:
    def waves(x: Array) -> list[Array]:
        angles = x.T.astype("f4")[:, None] * rates.astype("f4")[:, None]
        pairs = zip(*(wave(angles).reshape(-1, len(x)) for wave in (np.sin, np.cos)), strict=True)
        return [column for pair in pairs for column in pair]

    angles = [pl.col(name) * rate for name in work.names for rate in rates]
    peers = in_polars([wave for angle in angles for wave in (angle.sin(), angle.cos())])
    return Case(step, [in_numpy(waves), *peers], _ROUGHLY)


def cycles(work: Work) -> Case:
    return _waves(work, hc.CyclicEncoder(ALL, 7), np.array([2 * np.pi / 7]))


def positions(work: Work) -> Case:
    return _waves(work, hc.PositionalEncoder(ALL, 8), 10000.0 ** (-np.arange(4) / 4))


def sim_hashes(work: Work) -> Case:
    """Needs no missing values."""
    planes = random_planes(len(work.names), 8, 0)[: len(work.names), :8].T.copy()
    peers = [in_numpy(lambda x: (planes @ x.T > 0).view(np.uint8).T)]
    return Case(hc.SimHashEncoder(ALL, bits=8), peers, near(0, 0.999))


def embedded(work: Work) -> Case:
    """Needs whole numbers from 0."""
    n_vectors = 1 + max(int(np.max(column)) for column in work.table.columns)
    matrix = np.random.default_rng(0).normal(size=(n_vectors, 4)).astype("f4")
    peers = [in_numpy(lambda x: matrix.take(x, axis=0).reshape(len(x), -1))]
    return Case(hc.Embedding(ALL, matrix), peers, near(0))


def components(work: Work, kind: str = "PCA") -> Case:
    """The first. Needs no missing values."""
    path = {
        "PCA": "decomposition.PCA",
        "LDA": "discriminant_analysis.LinearDiscriminantAnalysis",
        "PLS": "cross_decomposition.PLSRegression",
        "CCA": "cross_decomposition.CCA",
    }[kind]
    solvers = {"PCA": ["covariance_eigh", "randomized"], "LDA": ["eigen"]}.get(kind, [""])
    y, peers = None if kind == "PCA" else work.labels, []
    for solver in solvers:
        options = {"PCA": {"svd_solver": solver}, "LDA": {"solver": solver}}.get(kind, {})
        peer = _in_sklearn(path, y, n_components=1, **options)
        peers.append(peer._replace(name=f"{peer.name} {solver}".strip()))
    return Case(getattr(hc, kind)(ALL, n_components=1), peers, correlated, y)
