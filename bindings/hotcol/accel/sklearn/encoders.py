"""OrdinalEncoder, OneHotEncoder and LabelEncoder."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.preprocessing import LabelEncoder, OneHotEncoder, OrdinalEncoder
from sklearn.preprocessing._encoders import _BaseEncoder
from sklearn.utils import _safe_indexing, check_array, column_or_1d
from sklearn.utils._missing import is_scalar_nan
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted, validate_data

from hotcol.accel.levels import NAN, NONE, Levels, each_level, with_memory
from hotcol.accel.matrices import bits_of, gathered
from hotcol.accel.patching import DeclinedError, accelerate, replace, team_for
from hotcol.accel.sklearn.protocol import (
    ORDER,
    indicators,
    is_frame,
    require_dense,
    stand_in,
    transforms,
)
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array

LEAST_ROWS = 4000


def _is_text(column: Any) -> bool:
    """Whether it is in Arrow or in categories, and the library would make objects of it."""
    dtype = getattr(column, "dtype", None)
    if isinstance(column, getattr(sys.modules.get("polars"), "Series", ())):
        return str(dtype).startswith(("String", "Categorical", "Enum"))
    return str(getattr(getattr(dtype, "categories", None), "dtype", dtype)) in ("str", "string")


def _checked(column: Any) -> Array:
    return np.asarray(
        check_array(column, ensure_2d=False, dtype=None, ensure_all_finite="allow-nan")
    )


def columns_of(encoder: Any, X: Any) -> list[Any]:
    """Text stays as it is. The library converts the rest."""
    require_dense(X)
    if is_frame(X, "pandas") and X.shape[1]:
        return [column if _is_text(column) else _checked(column) for _, column in X.items()]
    if is_frame(X, "polars") and X.width and all(map(_is_text, X.get_columns())):
        return list(X.get_columns())
    return list(encoder._check_X(X, ensure_all_finite="allow-nan")[0])


def _values_at(column: Any, rows: Array) -> Array:
    if isinstance(column, np.ndarray):
        return column.take(rows)
    if hasattr(column, "iloc"):
        return np.asarray(column.array.take(rows), object)
    values: Array = column.gather(rows).cast(sys.modules["polars"].String).to_numpy()
    return values


def _categories(column: Any, levels: Levels) -> tuple[Array, Array]:
    """As the library sorts them, and their codes."""
    levels.require_one_spelling()
    codes = levels.ordered(by_value=True)
    categories = _values_at(column, levels.first_rows.take(codes))
    if levels.missing_code and categories.dtype == object:
        categories[-1] = {NONE: None, NAN: np.nan}[next(iter(levels.spellings))]
    levels.remember(categories, codes)
    return categories, codes


def _fit(
    original: Any,
    self: Any,
    X: Any,
    handle_unknown: str = "error",
    ensure_all_finite: Any = True,
    return_counts: bool = False,
    return_and_ignore_missing_for_infrequent: bool = False,
) -> dict[str, Any]:
    self._check_infrequent_enabled()
    given = not isinstance(self.categories, str)
    if ensure_all_finite != "allow-nan" or return_counts:
        raise DeclinedError("a subclass fits in its own way")
    columns = columns_of(self, X)

    def learn(number: int, levels: Levels) -> tuple[Any, Array | None]:
        if given:
            levels.require_one_spelling()
            return levels, None
        categories, codes = _categories(columns[number], levels)
        return categories, levels.counts(team).take(codes) if self._infrequent_enabled else None

    with team_for(len(X)) as team:
        learned, counts = map(list, zip(*each_level(columns, team, learn), strict=True))
        if given:  # the library checks them against a row of each level
            rows = np.unique(np.concatenate([levels.first_rows for levels in learned]))
            original(self, _safe_indexing(X, rows), handle_unknown, ensure_all_finite)
            if self._infrequent_enabled:
                counts = [
                    _given_counts(*pair, team)
                    for pair in zip(learned, self.categories_, strict=True)
                ]
        else:
            validate_data(self, X=X, reset=True, skip_check_array=True)
            self.n_features_in_, self.categories_ = len(columns), learned
    found: dict[str, Any] = {"n_samples": len(X)}
    if return_and_ignore_missing_for_infrequent:
        lasts = enumerate(self.categories_)
        found["missing_indices"] = {n: len(own) - 1 for n, own in lasts if is_scalar_nan(own[-1])}
    if self._infrequent_enabled:
        self._fit_infrequent_category_mapping(len(X), counts, found.get("missing_indices", {}))
    return found


def _given_counts(levels: Levels, categories: Array, team: Team) -> Array:
    places = levels.places(categories, team, spelt=True)
    return np.bincount(places + 1, levels.counts(team), len(categories) + 1)[1:].astype(np.int64)


def placed(self: Any, X: Any, team: Team, use: Callable[[int, Levels, Array], Any]) -> list[Any]:
    """What `use` makes of each column's number, its levels, and each code's category or -1."""
    columns = columns_of(self, X)
    if len(columns) != len(self.categories_):
        raise DeclinedError("the number of columns has changed")

    def place(number: int, levels: Levels) -> Any:
        categories, column = self.categories_[number], columns[number]
        levels.require_one_spelling()
        numeric = isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
        if numeric and (categories.dtype.kind not in "iuf" or is_scalar_nan(categories[0])):
            raise DeclinedError("a column holds numbers, and its categories are none")
        return use(number, levels, levels.places(categories, team, spelt=True))

    return each_level(columns, team, place)


def _frequent(self: Any, number: int, places: Array, spared: int | None) -> tuple[Array, Array]:
    """Each code's place once infrequent categories are one, and whether it counts as known."""
    known, places = places >= 0, places.clip(0)
    if self._infrequent_enabled and (rare := self._infrequent_indices[number]) is not None:
        places[~known] = rare[0]
        known |= self.handle_unknown in ("infrequent_if_exist", "warn")
        moved = places != spared
        places[moved] = self._default_to_infrequent_mappings[number].take(places[moved])
    return places, known


def _refuse_unknown(self: Any, places: Array) -> None:
    if self.handle_unknown == "error" and (places[1:] < 0).any():
        raise DeclinedError("a category is unknown")


@transforms
def _ordinals(original: Any, self: Any, X: Any) -> Array:
    check_is_fitted(self, "categories_")
    bits_of(self.dtype)

    def table(number: int, levels: Levels, places: Array) -> tuple[Array, Array]:
        _refuse_unknown(self, places)
        missing = self._missing_indices.get(number)
        places, known = _frequent(self, number, places, missing)
        values = places.astype(self.dtype)
        if missing is not None:
            values[places == missing] = self.encoded_missing_value
        if self.handle_unknown == "use_encoded_value":
            values[~known] = self.unknown_value
        return values, levels.codes

    with team_for(len(X)) as team:
        tables, codes = zip(*placed(self, X, team, table), strict=True)
        validate_data(self, X=X, reset=False, skip_check_array=True)
        return gathered(tables, codes, team, ORDER)


@transforms
def _one_hot(original: Any, self: Any, X: Any) -> Any:
    check_is_fitted(self)
    bits_of(self.dtype)
    if self.sparse_output and _get_output_config("transform", self)["dense"] != "default":
        raise DeclinedError("a table cannot be sparse")
    dropped, unknown_rows = self._drop_idx_after_grouping, list[int]()

    def column(number: int, levels: Levels, places: Array) -> Array:
        _refuse_unknown(self, places)
        unknown_rows.extend(levels.first_rows[1:][places[1:] < 0][:1].tolist())
        places, known = _frequent(self, number, places, None)
        if dropped is not None and dropped[number] is not None:
            known &= places != dropped[number]
            places -= places > dropped[number]
        return look_up(np.where(known, places, -1).astype(np.int32), levels.codes, team)

    with team_for(len(X)) as team:
        columns = placed(self, X, team, column)
        made = indicators(columns, self._n_features_outs, self.dtype, self.sparse_output, team)
    if unknown_rows and (self.drop is not None or self.handle_unknown == "warn"):
        original(stand_in(self), _safe_indexing(X, unknown_rows))  # for its warning
    else:
        validate_data(self, X=X, reset=False, skip_check_array=True)
    return made


def _labels(y: Any, dtype: Any = None) -> Any:
    require_dense(y)
    if _is_text(y) and hasattr(y, "iloc") and (dtype is None or dtype.kind == "O"):
        return y
    if np.ndim(y) != 1:
        raise DeclinedError("y is not one-dimensional")
    return column_or_1d(y, dtype=dtype)


def _fit_labels(original: Any, self: Any, y: Any) -> Any:
    with team_for(len(y)) as team:
        self.classes_ = _categories(column := _labels(y), Levels(column, team))[0]
    return self


def _fit_and_label(original: Any, self: Any, y: Any) -> Array:
    with team_for(len(y)) as team:
        levels = Levels(column := _labels(y), team)
        self.classes_ = _categories(column, levels)[0]
        return look_up(levels.places(self.classes_, team), levels.codes, team)


def _label(original: Any, self: Any, y: Any) -> Array:
    check_is_fitted(self)
    with team_for(len(y)) as team:
        (levels := Levels(_labels(y, self.classes_.dtype), team)).require_one_spelling()
        if ((places := levels.places(self.classes_, team, spelt=True))[1:] < 0).any():
            raise DeclinedError("a label is unknown")
        return look_up(places, levels.codes, team)


def patch() -> None:
    accelerate(_BaseEncoder, "_fit", _fit, LEAST_ROWS, "fit")
    for encoder, fast in ((OrdinalEncoder, _ordinals), (OneHotEncoder, _one_hot)):
        accelerate(encoder, "transform", fast, LEAST_ROWS)
        replace(encoder, "fit_transform", with_memory(encoder.fit_transform))
    accelerate(LabelEncoder, "fit", _fit_labels, LEAST_ROWS)
    accelerate(LabelEncoder, "fit_transform", _fit_and_label, LEAST_ROWS)
    accelerate(LabelEncoder, "transform", _label, LEAST_ROWS)
