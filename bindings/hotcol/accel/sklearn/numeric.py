"""KBinsDiscretizer, QuantileTransformer, PowerTransformer and SplineTransformer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brent
from scipy.special import ndtri
from sklearn import get_config, preprocessing
from sklearn.preprocessing._data import BOUNDS_THRESHOLD
from sklearn.utils import check_array, resample
from sklearn.utils.validation import FLOAT_DTYPES, check_is_fitted, validate_data

from hotcol.accel.matrices import matrix
from hotcol.accel.patching import INVERSE, SMALL, DeclinedError, accelerate, team_for
from hotcol.accel.sklearn.protocol import OLDER, indicators, require_dense, stand_in, transforms
from hotcol_engine.bins import MAX_BINS, Bins
from hotcol_engine.buffers import empty, for_kernel
from hotcol_engine.curves import QuantileMap, SplineBasis, cubics_of
from hotcol_engine.powers import box_cox, box_cox_cost, yeo_johnson
from hotcol_engine.team import tiles_of
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import BROKEN, power_map

LEAST_ROWS, _LEAST_SEARCHED = 20_000, 2000
_MOST_EXPONENT = 30  # of lambda times a log: past it the library's optimiser sees mostly rounding


def _floats(values: Array) -> Array:
    return for_kernel(np.ascontiguousarray(values, float))


def _sorted_columns(X: Array) -> Array:
    """Percentiles are the same of these, and many times faster."""
    columns = np.array(X.T, order="C")
    with team_for(len(X)) as team:
        team.map(np.ndarray.sort, columns)
    return columns.T


def _like(X: Array, fill: Callable[[int, Array, Array], object]) -> Array:
    """An array laid out as X, of which `fill` makes each column from its number and float64s."""

    def tile(rows: slice, out: Array) -> None:
        for number, own in enumerate(out):
            fill(number, _floats(X[rows, number]), own)

    with team_for(len(X)) as team:
        return matrix(X.shape, X.dtype, tile, team, "F" if X.strides[0] < X.strides[1] else "C")


def _adopt(self: Any, probe: Any) -> None:
    learned = vars(probe).keys() & {"bin_edges_", "n_bins_", "_encoder", "lambdas_", "_scaler"}
    vars(self).update({name: vars(probe)[name] for name in learned})


def _fit_bins(original: Any, self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    require_dense(X)
    if sample_weight is not None or self.strategy == "kmeans":
        raise DeclinedError("the edges come from weights or from k-means")
    self._validate_params()
    X = validate_data(self, X, dtype="numeric")
    if self.subsample is not None and len(X) > self.subsample:
        X = resample(X, replace=True, n_samples=self.subsample, random_state=self.random_state)
    probe = original(stand_in(self), _sorted_columns(X) if self.strategy == "quantile" else X)
    _adopt(self, probe)
    return self


@transforms
def _bin(original: Any, self: Any, X: Any) -> Any:
    check_is_fitted(self)
    require_dense(X)
    edges = [np.asarray(own[1:-1], float) for own in self.bin_edges_]
    if not all(len(own) < MAX_BINS and (np.diff(own, prepend=-np.inf) >= 0).all() for own in edges):
        raise DeclinedError("the edges are too many, or do not rise")
    if "onehot" in self.encode and get_config()["transform_output"] != "default":
        raise DeclinedError("scikit-learn is set to give tables")
    bins = [Bins(own.tolist(), "uint16") for own in edges]
    X = validate_data(self, X, dtype=self.dtype or (np.float64, np.float32), reset=False)
    if self.encode == "ordinal":
        return _like(X, lambda n, values, out: np.copyto(out, bins[n].of_floats(values)))
    columns = empty(X.size, np.int32).reshape(X.shape[::-1])

    def fill(rows: slice) -> None:
        for number, own in enumerate(bins):
            columns[number, rows] = own.of_floats(_floats(X[rows, number]))

    with team_for(len(X)) as team:
        team.map(fill, tiles_of(len(X), 1 << 14))
        return indicators(list(columns), self.n_bins_, X.dtype, self.encode == "onehot", team)


def _fit_quantiles(
    original: Any, self: Any, X: Array, random_state: Any, sample_weight: Any = None
) -> None:
    if sample_weight is not None:
        raise DeclinedError("the quantiles come from weights")
    if self.subsample is not None and self.subsample < len(X):
        X = resample(X, replace=not OLDER, n_samples=self.subsample, random_state=random_state)
    original(self, _sorted_columns(X), random_state)


def _rank(original: Any, self: Any, X: Any, inverse: bool = False) -> Array:
    """In place, on what the library has checked and copied."""
    require_dense(X)
    quantiles, normal = self.quantiles_.T, self.output_distribution == "normal"
    if inverse:
        raise DeclinedError(INVERSE)
    if not 1 < quantiles.shape[1] < MAX_BINS or not (np.diff(quantiles) >= 0).all():
        raise DeclinedError("the quantiles are one, too many, missing or out of order")
    maps = [QuantileMap(own.astype(float), pinned=not normal) for own in quantiles]
    least = BOUNDS_THRESHOLD - np.spacing(1)

    def fill(rows: slice) -> None:
        for number, own in enumerate(maps):
            values = np.ascontiguousarray(X[rows, number])
            own(_floats(values), shares := np.empty(len(values), X.dtype))
            if normal:
                shares[values + BOUNDS_THRESHOLD > quantiles[number, -1]] = 1
                shares[values - BOUNDS_THRESHOLD < quantiles[number, 0]] = 0
                shares = ndtri(shares).clip(ndtri(least), ndtri(1 - least))
            X[rows, number] = shares

    with team_for(len(X)) as team:
        team.map(fill, tiles_of(len(X), 1 << 15))
    return X


def _most_likely(method: str, column: Array) -> float | None:
    """None for a constant, which the library deals with itself."""
    values = np.sort(column)
    values = values[: values.searchsorted(np.nan)]
    if len(values) and values[0] == values[-1]:
        return None
    if len(values) < 3:
        raise DeclinedError("a column has too few values for a lambda")
    ends = values[[0, -1]]
    if method == "box-cox":  # by SciPy's own search, to stop near where that does
        power, logs = brent(box_cox_cost(np.log(values))[0], brack=(-2.0, 2.0)), np.log(ends)
    else:
        power, logs = yeo_johnson(values, None, "plain")[0], np.log1p(np.abs(ends)) * np.sign(ends)
    exponents = np.abs(logs * np.where(ends < 0, 2 - power, power))
    if exponents.max() > _MOST_EXPONENT or np.ptp(logs) < 0.1:
        raise DeclinedError("a column's lambda is too extreme to be matched")
    return float(power)


def _fit_powers(
    original: Any, self: Any, X: Any, y: Any = None, force_transform: bool = False
) -> Any:
    """The library is given the lambdas, and the columns in the order that it is fastest on."""
    require_dense(X)
    if self.method == "box-cox" and len(X) < _LEAST_SEARCHED:
        # Even in strict mode: rounding decides the last step of SciPy's search, and
        # scikit-learn's tests hold short columns to that step, which no other sum can repeat.
        raise DeclinedError(SMALL)
    X = self._check_input(X, in_fit=True, check_positive=True)
    if X.dtype != np.float64:
        raise DeclinedError("the library's optimum in float32 is mostly rounding")
    columns = np.array(X.T, order="C")
    with team_for(len(X)) as team:
        powers = team.map(partial(_most_likely, self.method), columns)
    known = {own.ctypes.data: power for own, power in zip(columns, powers, strict=True)}
    if self.method == "box-cox" and None in powers:
        raise DeclinedError("a column is constant")

    def optimum(column: Array) -> float | None:
        return known[column.ctypes.data]

    probe = stand_in(
        self,
        copy=True,
        _check_input=lambda own, **_: own,
        _box_cox_optimize=optimum,
        _yeo_johnson_optimize=optimum,
    )
    made = original(probe, columns.T, y, force_transform)
    _adopt(self, probe)
    if force_transform:
        X[:] = made
    return X


@transforms
def _raise(original: Any, self: Any, X: Any) -> Array:
    check_is_fitted(self)
    require_dense(X)
    first = check_array(X[:1], dtype=FLOAT_DTYPES, ensure_all_finite=False)
    if first.dtype != np.float64 or self.lambdas_.dtype != np.float64:
        raise DeclinedError("the library works in float32")
    find, nothing = box_cox if self.method == "box-cox" else yeo_johnson, np.empty(0)
    powers = [find(nothing, float(power), "plain")[1] for power in self.lambdas_]
    if self.standardize:
        means, scales = self._scaler.mean_, self._scaler.scale_
        if not (scales > 1e-5 * np.abs(means)).all():
            raise DeclinedError("the standardised values are mostly rounding")
        moves = zip(powers, means, scales, strict=True)
        powers = [own.moved(1, -mean).moved(1 / scale, 0) for own, mean, scale in moves]
    sides = [np.array(own.sides) for own in powers]
    options = {"force_writeable": not self.copy, "ensure_all_finite": "allow-nan", "reset": False}
    X = validate_data(self, X, dtype=FLOAT_DTYPES, **options)

    def fill(number: int, values: Array, out: Array) -> None:
        if power_map(values, powers[number].divisor, sides[number], out) & BROKEN:
            raise DeclinedError("a value has no finite result")

    made = _like(X, fill)
    if not self.copy:
        X[:], made = made, X
    return made


def _knots(
    original: Any, X: Array, n_knots: int = 10, knots: str = "uniform", **weighted: Any
) -> Any:
    if weighted.get("sample_weight") is not None:
        raise DeclinedError("the knots come from weights")
    if knots == "quantile":
        return original(_sorted_columns(X), n_knots, knots)
    with team_for(len(X)) as team:
        ends = team.map(
            lambda n: [f.reduce(X[:, n]) for f in (np.fmin, np.fmax)], range(X.shape[1])
        )
    return original(np.array(ends).T, n_knots, knots)


def _basis(spline: Any, mode: str) -> Callable[[Array, Array], None]:
    degree, width = spline.k, spline.c.shape[1]
    knots = spline.t[degree : len(spline.t) - degree]
    if not 1 + (mode == "linear") <= degree <= 3 or not np.diff(spline.t).min() > 1e-60:
        raise DeclinedError("the degree is not from 1 to 3, or some knots are equal")
    if len(knots) >= MAX_BINS or not np.abs(spline.t).max() < 1e60:
        raise DeclinedError("the knots are too many or too large")
    n_active = width if mode == "periodic" else degree + 1
    if mode == "periodic":  # its own wrapping could round a knot into the piece before
        spline = partial(spline, extrapolate=True)
    tops, cubics = cubics_of(spline, knots, n_active, straight=mode != "continue")
    basis, (low, high) = SplineBasis(knots.tolist(), tops, cubics, width), knots[[0, -1]]

    def fill(values: Array, out: Array) -> None:
        if mode == "periodic":
            values = low + (values - low) % (high - low)
        elif mode == "constant":
            values = values.clip(low, high)
        elif mode == "error" and ((values < low) | (values > high)).any():
            raise DeclinedError("a value lies past the knots")
        if found := basis(for_kernel(values), 0, out):
            if found & BROKEN:
                raise DeclinedError("a value has no finite result")
            out[:, np.isnan(values)] = 0

    return fill


@transforms
def _expand(original: Any, self: Any, X: Any) -> Array:
    check_is_fitted(self)
    require_dense(X)
    if self.sparse_output:
        raise DeclinedError("the output is sparse")
    bases = [_basis(spline, self.extrapolation) for spline in self.bsplines_]
    X = validate_data(self, X, reset=False, ensure_all_finite=self.handle_missing != "zeros")
    n_splines, dtype = self.bsplines_[0].c.shape[1], X.dtype if X.dtype in FLOAT_DTYPES else float
    width = n_splines - (not self.include_bias)

    def fill(rows: slice, tile: Array) -> None:
        own = empty(n_splines * tile.shape[1], float).reshape(n_splines, -1)
        for number, basis in enumerate(bases):
            out = tile[number * width :][:width]
            direct = out.shape == own.shape and out.dtype == own.dtype
            basis(_floats(X[rows, number]), out if direct else own)
            if not direct:
                out[:] = own[:width]

    with team_for(len(X)) as team:
        order = self.order if self.include_bias else "F"  # as the library's choice of columns is
        return matrix((len(X), width * len(bases)), dtype, fill, team, order)


def patch() -> None:
    accelerate(preprocessing.KBinsDiscretizer, "fit", _fit_bins, LEAST_ROWS)
    accelerate(preprocessing.KBinsDiscretizer, "transform", _bin, LEAST_ROWS)
    accelerate(preprocessing.QuantileTransformer, "_dense_fit", _fit_quantiles, LEAST_ROWS, "fit")
    accelerate(preprocessing.QuantileTransformer, "_transform", _rank, LEAST_ROWS, "transform")
    accelerate(preprocessing.PowerTransformer, "_fit", _fit_powers, _LEAST_SEARCHED, "fit")
    accelerate(preprocessing.PowerTransformer, "transform", _raise, LEAST_ROWS)
    accelerate(
        preprocessing.SplineTransformer, "_get_base_knot_positions", _knots, LEAST_ROWS, "fit"
    )
    accelerate(preprocessing.SplineTransformer, "transform", _expand, LEAST_ROWS)
