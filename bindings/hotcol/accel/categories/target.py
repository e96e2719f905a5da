"""The encoders that learn from the target. The formulas stay the library's where they can."""

from typing import Any

import category_encoders as library
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from hotcol.accel.categories.frames import (
    LEAST_ROWS,
    each_column,
    level_index,
    one_of_each,
    set_columns,
    spread,
)
from hotcol.accel.levels import NAN, Levels, sums_by
from hotcol.accel.patching import SMALL, DeclinedError, accelerate, is_tiny_wanted
from hotcol_engine.buffers import empty
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_kernels.history import mean_earlier
from hotcol_kernels.jit import Array


def _floats(y: Any) -> Array:
    """Sums of them must be the library's, to rounding."""
    if not isinstance(y.dtype, np.dtype) or (y.dtype.kind not in "biu" and y.dtype != float):
        raise DeclinedError(f"the target holds {y.dtype}")
    values = np.array(y, float)
    if not np.abs(values).sum() < (np.inf if y.dtype == float else 2**53):
        raise DeclinedError("the target is missing, infinite or very large")
    return values


def _statistics(counts: Array, sums: Array, dtype: Any) -> dict[str, Array]:
    """In the types that pandas' groups give."""
    typed = sums if dtype.kind == "f" else sums.astype("u8" if dtype.kind == "u" else "i8")
    if dtype.kind in "iu" and (typed.astype(dtype) == typed).all():
        typed = typed.astype(dtype)
    return {"sum": typed, "count": counts.astype(np.int64), "mean": sums / counts}


class _Target:
    """Stands in for `y`, whose sums by ordinal code are known already."""

    def __init__(self, y: Any, X: Any, names: Any) -> None:
        values, self.sum, self.count, self.mean = _floats(y), y.sum, y.count, y.mean

        def by_code(name: Any, ordinals: Any, levels: Levels, team: Team) -> Any:
            codes = levels.ordered(by_value=True)
            counts, sums = sums_by(levels.codes, levels.n_codes, values, team)
            index = pd.Index(ordinals.to_numpy().take(levels.first_rows.take(codes)), name=name)
            return pd.DataFrame(_statistics(counts.take(codes), sums.take(codes), y.dtype), index)

        self._found = dict(zip(names, each_column(X, names, by_code, remember=False), strict=True))

    def groupby(self, ordinals: Any) -> _Target:
        self._name = ordinals.name
        return self

    def agg(self, statistics: list[str]) -> Any:
        return self._found[self._name][statistics]


def _train(original: Any, self: Any, X: Any, y: Any) -> Any:
    if getattr(self, "hierarchy", None) is not None:
        raise DeclinedError("there is a hierarchy")
    return original(self, X, _Target(y, X, self.cols))


def _mapped(self: Any, X: Any) -> list[Array]:
    def mapped(name: Any, ordinals: Any, levels: Levels, team: Team) -> Array:
        return spread(one_of_each(ordinals, levels).map(self.mapping[name]), levels, team)

    return each_column(X, self.cols, mapped, remember=False)


def _target_encode(original: Any, self: Any, X_in: Any) -> Any:
    return set_columns(X_in.copy(deep=False), self.cols, _mapped(self, X_in))


def _score(original: Any, self: Any, X: Any, y: Any) -> Any:
    columns = _mapped(self, X)
    if self.randomized and y is not None:
        noise = (
            check_random_state(self.random_state).normal(1.0, self.sigma, len(X)) for _ in columns
        )
        columns = [own * factors for own, factors in zip(columns, noise, strict=True)]
    return set_columns(X, self.cols, columns)


def _column_maps(self: Any, X: Any, y: Any, names: Any) -> dict[Any, Any]:
    """Sums and counts by value. The library orders and labels the rows, given one of each level."""
    values = _floats(y)

    def column_map(name: Any, series: Any, levels: Levels, team: Team) -> Any:
        def labelled(codes: Array) -> Any:
            rows = np.sort(levels.first_rows.take(codes))
            few = series.take(rows).reset_index(drop=True)
            return self._fit_column_map(few, pd.Series(levels.codes.take(rows), dtype=float))

        codes = levels.ordered(by_value=True)
        index = level_index(levels, series, codes, labelled(np.unique(codes[[0, -1]])).index)
        if index is None:
            table = labelled(codes)
            codes, index = table["sum"].to_numpy(int), table.index
        counts, sums = sums_by(levels.codes, levels.n_codes, values, team)
        found = _statistics(counts.take(codes), sums.take(codes), y.dtype)
        table = pd.DataFrame({key: found[key] for key in ("sum", "count")}, index)
        levels.remember(table.index, codes)
        return table

    return dict(zip(names, each_column(X, names, column_map), strict=True))


def _fit_leave_one_out(original: Any, self: Any, X_in: Any, y: Any, cols: Any = None) -> Any:
    self._mean = y.mean()
    return _column_maps(self, X_in, y, X_in.columns if cols is None else cols)


def _fit_cat_boost(original: Any, self: Any, X: Any, y: Any, **_: Any) -> None:
    self._mean, self.mapping = y.mean(), _column_maps(self, X, y, self.cols)


def _by_value(self: Any, X: Any, y: Any, mapping: Any, encode: Any) -> Any:
    """`encode` makes a column from each code's sum and count, which are NaN if it is unknown."""
    if len(X) + max(map(len, mapping.values()), default=0) < LEAST_ROWS and not is_tiny_wanted():
        raise DeclinedError(SMALL)  # the library's time grows with the levels too
    if not {self.handle_unknown, self.handle_missing} <= {"value", "return_nan", "error"}:
        raise DeclinedError("a policy is a number or a function")
    values = None if y is None else _floats(y)

    def column(name: Any, series: Any, levels: Levels, team: Team) -> Array:
        if getattr(series.dtype, "na_value", None) is pd.NA:
            raise DeclinedError(f"a column holds {series.dtype}")
        if levels.spellings - {NAN} and mapping[name].index.dtype != "str":
            raise DeclinedError("a missing value is not NaN")
        places, missing = levels.places(mapping[name].index, team), levels.missing_code
        unknown = places < 0
        sums, counts = (
            np.where(unknown, np.nan, mapping[name][key].to_numpy(float).take(places))
            for key in ("sum", "count")
        )
        fixed, fills = unknown.copy(), np.full(levels.n_codes, self._mean, float)
        fixed[0], unknown[[0, missing]] = False, False
        if self.handle_unknown == "error" and unknown.any():
            raise DeclinedError("a value is unknown")
        fills[unknown] = np.nan if self.handle_unknown == "return_nan" else self._mean
        if missing and self.handle_missing == "return_nan":
            fixed[missing], fills[missing] = True, np.nan
        with np.errstate(all="ignore"):
            made: Array = encode(self, levels, sums, counts, values, team)
        if fixed.any():
            rows = np.flatnonzero(look_up(fixed, levels.codes, team))
            made[rows] = fills.take(levels.codes.take(rows))
        return made

    columns = each_column(X, list(mapping), column)
    if self.sigma is not None and y is not None:
        random = check_random_state(self.random_state)
        columns = [own * random.normal(1.0, self.sigma, len(X)) for own in columns]
    return set_columns(X, list(mapping), columns)


def _others(self: Any, levels: Levels, sums: Array, counts: Array, y: Any, team: Team) -> Array:
    if y is None:
        return look_up(np.where(counts > 1, sums / counts, self._mean), levels.codes, team)
    made = look_up(np.where(counts > 1, sums, self._mean), levels.codes, team)
    made -= y * look_up(counts > 1, levels.codes, team)
    made /= look_up(np.where(counts > 1, counts - 1, 1), levels.codes, team)
    return made


def _earlier(self: Any, levels: Levels, sums: Array, counts: Array, y: Any, team: Team) -> Array:
    if y is None:
        means = (sums + self._mean * self.a) / (counts + self.a)
        return look_up(np.where(counts > 1, means, self._mean), levels.codes, team)
    start = np.tile(np.array([self._mean * self.a, self.a], float), (levels.n_codes, 1))
    mean_earlier(levels.codes, y, start, made := empty(len(y), float))
    return made


def _leave_one_out(original: Any, self: Any, X: Any, y: Any, mapping: Any = None) -> Any:
    return _by_value(self, X, y, mapping, _others)


def _cat_boost(original: Any, self: Any, X: Any, y: Any = None) -> Any:
    return _by_value(self, X, y, self.mapping, _earlier)


def patch() -> None:
    for encoder, fit, fast_fit, transform, fast_transform in [
        (library.TargetEncoder, "fit_target_encoding", _train, "target_encode", _target_encode),
        (library.MEstimateEncoder, "_train", _train, "_score", _score),
        (library.WOEEncoder, "_train", _train, "_score", _score),
        (
            library.LeaveOneOutEncoder,
            "fit_leave_one_out",
            _fit_leave_one_out,
            "transform_leave_one_out",
            _leave_one_out,
        ),
        (library.CatBoostEncoder, "_fit", _fit_cat_boost, "_transform", _cat_boost),
    ]:
        accelerate(encoder, fit, fast_fit, LEAST_ROWS, "fit")  # type: ignore[arg-type]
        least = 1 if fast_transform in (_leave_one_out, _cat_boost) else LEAST_ROWS
        accelerate(encoder, transform, fast_transform, least, "transform")  # type: ignore[arg-type]
